"""An event's distribution now, and its course over time."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .._common._arrays import Floats
from .._common._pickles import public
from .._common._run import RandomState
from ..histories._contracts import contracts_of
from ..histories._frame import Histories, OutcomePrior, as_frame, market_index
from ..inference._events import Realised, event_distribution, event_summary
from ..inference._periods import posterior_path
from ..models._source import ModelSource
from ._common import FORECAST, POSTERIOR, PRICE, abscissa, legend, make_axes, type_colour
from ._labels import ELLIPSIS, cut, short_labels, split_names
from ._svg import Picture, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 14
_MOST_LINES = 6
#: The density's axis leaves out the ranges beyond this much probability, where far strikes rest at the lowest tick.
_HIDDEN_TAIL = 0.015
_BEFORE_A_STRIKE = rf"(?:[\s:,-]+(?:be|above|below|over|under|between|at least|at most|\w+ than))*[\s:,<>$-]*{ELLIPSIS}"


def _one_event(X: Histories, event: Hashable) -> tuple[pd.DataFrame, float]:
    """The event's rows, and its step in the units of its axis."""
    frame = as_frame(X)
    if (contracts := contracts_of(frame, market_index(frame))) is None:
        raise ValueError("no market of X has an event_kind")
    codes = np.unique(contracts.codes[contracts.kinds > 0])
    found = codes if event is None else codes[contracts.labels[codes].isin([event])]
    if len(found) != 1:
        count = f"X has {len(found)} events" + ("" if event is None else f" called {event!r}")
        raise ValueError(f"{count}; event= must name one of its event_id")
    rows = np.flatnonzero((contracts.codes == found[0]) & (contracts.kinds > 0))
    return frame.iloc[rows], np.fmin.reduce(contracts.step[rows]) / (86400 if contracts.dated else 1)


def shared_title(rows: pd.DataFrame) -> tuple[str, dict[Any, str]]:
    """The words that the contracts' titles share, and a short label for each contract."""
    markets = market_index(rows)
    if "title" not in rows or not all(isinstance(title, str) and title for title in rows["title"]):
        return "", dict(zip(markets, short_labels(markets), strict=True))
    stem, rests = split_names([title[:300] for title in rows["title"]])
    if stem.startswith(ELLIPSIS) and 2 * len(stem) < min(map(len, rests)):  # A shared last word or two is no title.
        stem = ""
    title = re.sub(_BEFORE_A_STRIKE, f" {ELLIPSIS}", stem).strip(f" ?{ELLIPSIS}")
    return title, dict(zip(markets, short_labels(rests if rows["title"].is_unique else markets), strict=True))


def _positions(values: "pd.Series[Any]") -> Floats:
    """Numbers as they are, and times in matplotlib's days."""
    if values.dtype.kind == "M":
        values = (values - pd.Timestamp(0, tz=values.dt.tz)) / pd.Timedelta(days=1)
    return values.to_numpy(float)


def _label_quantity(axis: Any, values: "pd.Series[Any]", label: str) -> None:
    from matplotlib.dates import AutoDateLocator, DateFormatter

    axis.set_label_text(label, parse_math=False)
    if values.dtype.kind == "M":
        axis.set_major_locator(AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        axis.set_major_formatter(DateFormatter("%d %b %Y"))  # type: ignore[no-untyped-call]
    else:
        axis.set_major_formatter(lambda value, _: f"{round(value, 12) + 0:,.10g}")


@public
@dataclass(eq=False, repr=False, kw_only=True)
class EventDisplay:
    """One event: its distribution now and, below, a fan chart of its quantity or else its favourites over time.

    Parameters
    ----------
    distribution : DataFrame indexed by outcome
        The columns of `event_distribution`.
    path : DataFrame
        For a quantity, the columns of ``event_summary(path=True)``. Else ``market_id``, ``probability`` and, if there
        are times, ``time``, indexed by bar.
    name : str
        The title.
    quantity : str
        The label of the quantity's axes.
    step : float, optional
        The grid on which the quantity is published, in days if it is a time.
    labels : dict, optional
        What to call each contract, by ``market_id``.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of two Axes
    """

    distribution: pd.DataFrame
    path: pd.DataFrame
    name: str = ""
    quantity: str = "Quantity"
    step: float = np.nan
    labels: dict[Any, str] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: ModelSource,
        X: Histories,
        event: Hashable = None,
        *,
        realised: Realised = None,
        outcome_prior: OutcomePrior | None = None,
        random_state: RandomState = 0,
        ax: "Sequence[Axes] | None" = None,
    ) -> Self:
        """Compute and draw.

        Parameters
        ----------
        estimator : LatentTypeModel, fitted MarketOutcomeEstimator, or None for the default model
        X : histories
        event : an ``event_id``
            It may be left out if there is one event.
        realised : Series or dict, optional
            As for `event_summary`. The event's value is marked in both panels.
        outcome_prior, random_state
            As for `event_distribution`.
        ax : two Axes, optional
        """
        rows, step = _one_event(X, event)
        settings: dict[str, Any] = {"outcome_prior": outcome_prior, "random_state": random_state}
        distribution = event_distribution(rows, estimator, **settings)
        event = distribution.index[0][0]
        distribution = distribution.droplevel("event_id")
        if distribution["upper"].nunique() > 1:
            own = None if realised is None else pd.Series(realised).loc[lambda values: values.index == event]
            path = event_summary(rows, estimator, realised=own, path=True, **settings).droplevel("event_id")
        else:
            points = posterior_path(rows, estimator, **settings)
            path = points.filter(["time"]).assign(
                market_id=points.droplevel("bar").index.to_numpy(),
                probability=points.get("probability", points["posterior"]),
            )
            path.index = points.index.get_level_values("bar")
        title, labels = shared_title(rows)
        is_named = str(event) in title or len(f"{title}{event}") > 65
        name = f"Event {event}" if not title else title if is_named else f"{title} ({event})"
        quantity = cut(title, 40) or str(event)
        display = cls(distribution=distribution, path=path, name=name, quantity=quantity, step=step, labels=labels)
        return display.plot(ax)

    def plot(self, ax: "Sequence[Axes] | None" = None) -> Self:
        """Draw on two axes, or on a new figure."""
        top, bottom = self.axes_ = make_axes(ax, (2.85, 2.85), self.name, width=9, sharex=False)
        self.figure_ = top.figure
        if "median" in self.path:
            self._draw_density(top)
            self._draw_fan(bottom)
        else:
            markets = self.path["market_id"].unique()
            labels = self.labels or dict(zip(markets, short_labels(markets), strict=True))
            self._draw_outcomes(top, labels)
            self._draw_favourites(bottom, labels)
        legend(top)
        legend(bottom)
        return self

    def _edges(self) -> tuple[Floats, Floats, float]:
        """Where each outcome's bar begins and ends, missing at an open end, and the step, which points may imply."""
        table = self.distribution
        lower, upper, value = (_positions(table[name]) for name in ("lower", "upper", "value"))
        points = value[~np.isnan(value)]
        step = np.fmin(self.step, np.diff(points).min()) if len(points) > 1 else self.step
        if np.isnan(step):
            return lower, upper, step
        origin = points[0] if len(points) else 0
        lower, upper = (origin + step * (np.floor((end - origin) / step + 1e-4) + 0.5) for end in (lower, upper))
        return np.where(np.isnan(value), lower, value - step / 2), upper, step

    def _draw_density(self, ax: "Axes") -> None:
        """Each bar's area is its probability. An open range is drawn hatched, as wide as is usual."""
        table = self.distribution
        lower, upper, step = self._edges()
        is_open = np.isnan(lower) | np.isnan(upper)
        usual = np.quantile(widths, 0.25, method="higher") if len(widths := (upper - lower)[upper > lower]) else 1.0
        width = np.where(is_open, usual, np.where(upper > lower, upper - lower, usual / 10))
        left = np.where(np.isnan(lower), upper - usual, lower)
        now, before = (table[name].to_numpy() / width * np.nan_to_num(step, nan=1) for name in ("probability", "prior"))
        bars = ax.bar(left, now, width, align="edge", color=POSTERIOR, edgecolor="white", linewidth=0.5)
        through = table["probability"].cumsum().to_numpy()
        shown = (through > _HIDDEN_TAIL) & (through - table["probability"].to_numpy() < 1 - _HIDDEN_TAIL)
        for at in np.flatnonzero(is_open):
            bars[at].set(facecolor="white", edgecolor=POSTERIOR, hatch="///")
            if shown[at]:
                bars[at].set_label(f"{'Lower' if at == 0 else 'Upper'} tail, {table['probability'].iloc[at]:.0%}")
        bars[int(np.argmin(is_open))].set_label("Now")
        ax.hlines(before, left, left + width, color=PRICE, linewidth=1, label="At the start")
        ax.set_xlim(left[shown][0] - usual, (left + width)[shown][-1] + usual)
        ax.set_ylim(0, 1.15 * max(now.max(), min(before[shown].max(), 2 * now.max())))
        if (value := self._realised()) is not None:
            ax.axvline(value, color=FORECAST, linewidth=1.5, label="Realised")
            ax.set_xlim(min(ax.get_xlim()[0], value - usual), max(ax.get_xlim()[1], value + usual))
        ax.set_ylabel("Probability density" if np.isnan(step) else "Probability of each value")
        _label_quantity(ax.xaxis, table["upper"], self.quantity)
        if usual < 1.5 * step and table["upper"].dtype.kind != "M":  # Ticks belong on the values.
            stride = step * (1 + np.ptp(ax.get_xlim()) // (_MOST_LABELS * step))
            ax.set_xticks(np.arange(left[shown][0] + step / 2, ax.get_xlim()[1], stride))

    def _realised(self) -> float | None:
        if "realised" not in self.path or pd.isna(self.path["realised"].iloc[-1]):
            return None
        return float(_positions(self.path["realised"])[-1])

    def _draw_fan(self, ax: "Axes") -> None:
        """Each half of a band is drawn alone, so it stays where the prices do not determine the other half."""
        x = abscissa(self.path, ax)
        q = {name: _positions(self.path[name]) for name in ("q5", "q25", "median", "q75", "q95")}
        halves = (("q5", "q25", "90%"), ("q75", "q95", None), ("q25", "median", "50%"), ("median", "q75", None))
        for low, high, label in halves:
            style: dict[str, Any] = {"alpha": 0.45 if "median" in (low, high) else 0.18, "label": label}
            lows, highs = (q[name].repeat(2)[:-1] for name in (low, high))
            ax.fill_between(x.repeat(2)[1:], lows, highs, color=POSTERIOR, linewidth=0, **style)
        ax.step(x, q["median"], where="post", color=POSTERIOR, linewidth=1.8, label="Median")
        if (value := self._realised()) is not None:
            ax.plot(x[-1:], [value], "o", color=FORECAST, label="Realised")
        strikes = _positions(self.distribution["upper"].dropna())
        if not np.isnan(list(q.values())).all():  # A far strike must not set the scale.
            ax.set_ylim(ax.get_ylim())
        ax.hlines(strikes[[0, -1]], x[0], x[-1], color=PRICE, linewidth=0.7, linestyle=":", label="Outermost strikes")
        if np.isnan(list(q.values())).any():
            ax.plot([], [], " ", label="Blank: the prices\ndo not determine it")
        _label_quantity(ax.yaxis, self.distribution["upper"], self.quantity)

    def _draw_outcomes(self, ax: "Axes", labels: dict[Any, str]) -> None:
        table = self.distribution
        if len(table) > _MOST_LABELS:
            rest = table[["probability", "prior"]].iloc[_MOST_LABELS - 1 :]
            table = pd.concat([table.iloc[: _MOST_LABELS - 1], rest.sum().to_frame(f"{len(rest)} others").T])
        x = np.arange(len(table))
        ax.bar(x, table["probability"], color=POSTERIOR, label="Now")
        ax.hlines(table["prior"], x - 0.4, x + 0.4, color=PRICE, linewidth=1, label="At the start")
        names = [str(labels.get(name, name)) for name in table.index]
        if len(names) <= _MOST_LINES:
            ax.set_xticks(x, [fill(name, 70 // len(names)) for name in names], parse_math=False)
        else:
            ax.set_xticks(x, names, parse_math=False, rotation=30, ha="right")
        ax.set_ylabel("Probability")

    def _draw_favourites(self, ax: "Axes", labels: dict[Any, str]) -> None:
        x = abscissa(self.path, ax)
        groups = self.path.reset_index(drop=True).groupby("market_id", sort=False)["probability"]
        for position, market in enumerate(groups.last().nlargest(_MOST_LINES).index):
            line = groups.get_group(market)
            ax.step(x[line.index], line, where="post", color=type_colour(position), label=labels.get(market, market))
        ax.set(ylabel="Probability", ylim=(-0.02, 1.02))


def density_picture(contracts: pd.DataFrame, distribution: pd.DataFrame) -> Picture:
    """The display's top panel for a page, from one event's histories and its rows of `event_distribution`."""
    step = _one_event(contracts, None)[1]

    def draw(ax: "Axes") -> None:
        now = distribution.assign(prior=distribution["probability"])
        EventDisplay(distribution=now, path=pd.DataFrame(), quantity="", step=step)._draw_density(ax)
        ax.collections[0].remove()  # The lines of the prior.
        ticks = [tick for tick in ax.get_xticks() if ax.get_xlim()[0] <= tick <= ax.get_xlim()[1]]
        most = 3 if distribution["upper"].dtype.kind == "M" else 5
        ax.set(xticks=ticks[:: (len(ticks) - 1) // most + 1 or 1], yticks=[], ylabel="")
        ax.spines["left"].set_visible(False)

    return picture(draw, (100,), margins=(24, 18))._replace(legend=[])
