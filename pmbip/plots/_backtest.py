"""A backtest's charts: its reliability, its gain by time left, and its profit; and the return at each price."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._common import FORECAST, POSTERIOR, PRICE, QUIET, legend, make_axes, type_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Each forecast's colour and marker.
_STYLES = {
    "model": (FORECAST, "o"),
    "market_alone": (type_colour(2), "D"),
    "recalibration": (POSTERIOR, "s"),
    "price": (PRICE, "^"),
    "mid": (type_colour(0), "v"),
}
_MOST_TICKS, _MOST_POINTS, _MOST_INSIDE = 7, 2000, 5


def _estimates(ax: "Axes", name: str, label: str, x: Any, y: Any, lower: Any, upper: Any) -> None:
    """Marked points with their intervals. The first forecast to be drawn stays on top."""
    colour, marker = _STYLES.get(name, (type_colour(len(ax.lines)), "D"))
    style: dict[str, Any] = {"color": colour, "zorder": 20 - len(ax.lines)}
    ax.plot(x, y, marker=marker, markersize=4, linewidth=1.2, label=label, **style)
    ax.vlines(x, lower, upper, alpha=0.35, **style)


def draw_reliability(bins: pd.DataFrame, labels: Mapping[str, str], title: str, ax: "Axes | None") -> "Axes":
    """`bins` is indexed by forecast and bin, and has ``probability``, ``frequency``, ``lower`` and ``upper``."""
    (ax,) = make_axes(ax, (4.7,), title, width=5.5 if len(labels) <= _MOST_INSIDE else 8.5)
    ax.plot([0, 1], [0, 1], color=QUIET, linestyle=":", label="Perfect calibration")
    for name, label in labels.items():
        _estimates(ax, name, label, *bins.xs(name)[["probability", "frequency", "lower", "upper"]].to_numpy().T)
    ax.set(xlabel="Forecast probability of YES", ylabel="Share that resolved YES", aspect="equal")
    legend(ax, inside=len(labels) <= _MOST_INSIDE)
    return ax


def draw_returns(bins: pd.DataFrame, labels: Mapping[str, str], column: str, ax: "Axes | None") -> "Axes":
    """`bins` is as for `draw_reliability`, and has this column with its bounds."""
    (ax,) = make_axes(ax, (3.2,), "The return from buying YES" + ", after costs" * (column == "net_return"))
    ax.axhline(0, color=QUIET, linestyle=":", label="Breaking even")
    for name, label in labels.items():
        x, *returns = bins.xs(name)[["probability", column, f"{column}_lower", f"{column}_upper"]].to_numpy().T
        _estimates(ax, name, label, x, *(100 * values for values in returns))
    # A longshot's upper bound can be many times its price, and would flatten all the rest.
    top = min(ax.get_ylim()[1], max(100, 110 * bins[column].max()))
    ax.set(xlabel="Price", ylabel="Return (%)", xlim=(0, 1), ylim=(max(ax.get_ylim()[0], -105), top))
    legend(ax)
    return ax


def draw_gain(
    ratios: Mapping[str, pd.DataFrame], labels: Mapping[str, str], cuts: Sequence[str], xlabel: str, ax: "Axes | None"
) -> "Axes":
    """Each baseline's table has a row for each cut, with the ratio and the two ends of its interval."""
    (ax,) = make_axes(ax, (3.2,), "The model's log loss over each baseline's")
    places = np.arange(len(cuts))
    ax.axhline(1, color=QUIET, linestyle=":", label="No gain")
    for number, (name, table) in enumerate(ratios.items()):
        x = places + 0.08 * (number - (len(ratios) - 1) / 2)  # Side by side, so that the intervals show.
        _estimates(ax, name, f"Over the {labels[name].lower()}", x, *table.to_numpy().T)
    stride = (len(cuts) - 1) // _MOST_TICKS + 1
    ax.set_xticks(places[::stride], cuts[::stride])
    ax.set(xlabel=xlabel, ylabel="Ratio (below 1 is a gain)", xlim=(-0.5, len(cuts) - 0.5))
    legend(ax)
    return ax


def draw_profit(trades: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """The running totals of ``claimed`` and ``realised``."""
    title = "Profit after costs" + (", at an assumed spread" if trades["assumed"].any() else "")
    (ax,) = make_axes(ax, (3.2,), title if len(trades) else "No trades")
    ax.axhline(0, color=QUIET, linestyle=":", label="Breaking even")
    shown = np.unique(np.linspace(0, len(trades), _MOST_POINTS).round().astype(int))
    for name, colour in (("claimed", POSTERIOR), ("realised", FORECAST)):
        ax.plot(shown, np.append(0, trades[name].cumsum())[shown], color=colour, linewidth=1.2, label=name.capitalize())
    ax.set_xlabel("Trades of one contract" + (", in time order" if "time" in trades else ""))
    ax.set_ylabel("Total profit (a contract pays 1)")
    legend(ax)
    return ax
