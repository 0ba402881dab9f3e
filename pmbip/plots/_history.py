"""A history of any length in a small picture: its price, its volume and what is marked on them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._common import FORECAST, GRID, POSTERIOR, PRICE, QUIET, QUOTES, abscissa, type_colour
from ._fan import draw_fan
from ._pooling import columns_of, extremes, first_in_each
from ._svg import Picture, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The bars are pooled into this many columns, so the picture's size does not grow with the history.
_COLUMNS = 120
#: The price axis spans at least this much, so that a small move looks small.
_LEAST_SPAN = 0.1


def _line(ax: "Axes", x: Any, values: "pd.Series[float]", **style: Any) -> None:
    kept = extremes(columns_of(x, _COLUMNS), np.asarray(values, float))
    ax.step(x[kept], values.to_numpy()[kept], where="post", **style)


def _band(ax: "Axes", x: Any, low: "pd.Series[float]", high: "pd.Series[float]", **style: Any) -> None:
    """Each column shows its median ends. The band breaks off where either is unknown."""
    columns = columns_of(x, _COLUMNS)
    lows, highs = (side.groupby(columns).median().to_numpy() for side in (low, high))
    edges = np.append(x[first_in_each(columns)], x[-1])
    ax.fill_between(edges, np.append(lows, lows[-1]), np.append(highs, highs[-1]), step="post", linewidth=0, **style)


def _volume(ax: "Axes", x: Any, volume: "pd.Series[float]") -> None:
    from matplotlib.ticker import EngFormatter

    columns = columns_of(x, _COLUMNS)
    totals = volume.groupby(columns).sum().to_numpy()
    middles = x[first_in_each(columns)][totals > 0]
    # One line that rises and returns is drawn much faster than a collection of bars.
    heights = np.kron(totals[totals > 0], [0, 1, np.nan])
    width = np.clip(2 * np.diff(np.unique(columns)).min(initial=_COLUMNS), 2, 8)
    ax.plot(middles.repeat(3), heights, color=QUIET, linewidth=width, solid_capstyle="butt", label="Contracts traded")
    ax.set(ylim=(0, totals.max()), yticks=[float(f"{0.5 * totals.max():.1g}")])
    ax.yaxis.set_major_formatter(EngFormatter(sep=""))


def draw_history(
    top: "Axes",
    bottom: "Axes | None" = None,
    *,
    bars: pd.DataFrame,
    others: Mapping[str, pd.DataFrame] | None = None,
    marked: Sequence[tuple[int, int]] = (),
    fan: pd.DataFrame | None = None,
) -> None:
    """Prices in cents on `top`, and volume on `bottom`.

    `bars` is indexed by bar. It has ``price``, and any of ``time``, ``volume``, ``estimate``, ``bid`` and ``ask``.
    `others` are markets to draw beside it, and `marked` holds the first and last bars of the stretches to shade.
    `fan` has its rows of `price_fans`.
    """
    for label, other in (others or {}).items():
        _line(top, abscissa(other, top), other["price"], color=type_colour(0), linewidth=1.4, label=label)
    x = abscissa(bars, bottom or top)
    if "bid" in bars and "ask" in bars and (bars["ask"] - bars["bid"]).notna().any():
        _band(top, x, bars["bid"], bars["ask"], color=QUOTES, alpha=0.35, label="Best bid to best offer")
    if "estimate" in bars:
        _line(top, x, bars["estimate"], color=POSTERIOR, linewidth=1.8, label="Estimate")
    _line(top, x, bars["price"], color=PRICE, linewidth=1 if "estimate" in bars else 1.6, label="Price")
    top.plot(x[-1:], bars["price"].iloc[-1:], "o", color=PRICE, markersize=3)
    for number, stretch in enumerate(marked):
        left, right = x[bars.index.get_indexer(pd.Index(stretch))]
        top.axvspan(left, right, color=FORECAST, alpha=0.15, linewidth=3, label=None if number else "Episode", zorder=0)
    if fan is not None:
        draw_fan(top, fan, x[-1])
    if bottom is not None:
        _volume(bottom, x, bars["volume"])

    low, high = top.dataLim.intervaly
    room = max(_LEAST_SPAN - (high - low), 0) / 2 + 0.02
    top.set_ylim(max(low - room, -0.01), min(high + room, 1.01))
    top.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    top.yaxis.set_major_formatter(lambda price, _: f"{100 * price:.0f}\N{CENT SIGN}")
    top.grid(axis="y", color=GRID, linewidth=0.6)
    top.set_axisbelow(True)
    for ax in filter(None, (top, bottom)):
        ax.margins(x=0.02)
        ax.spines["left"].set_visible(False)
        ax.xaxis.offsetText.set_visible(False)
        if "time" in bars:  # The text beside the picture gives the year and the time zone.
            ax.set_xlabel("")


def history_picture(bars: pd.DataFrame, spare: dict[Any, Any] | None = None, **marks: Any) -> Picture:
    """`draw_history` for a page. A market with no volume gets no panel for it."""
    heights = (150, 32) if bars["volume"].any() else (170,)
    return picture(partial(draw_history, bars=bars, **marks), heights, (38, 18 if "time" in bars else 34), spare)
