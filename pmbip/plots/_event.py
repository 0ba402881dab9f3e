"""An event's distribution now, and its course over time."""

import re
from collections.abc import Hashable, Sequence
from os.path import commonprefix
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .._common._extras import matplotlib
from .._common._pickles import public
from .._common._run import RandomState
from ..histories._contracts import contracts_of
from ..histories._frame import Histories, OutcomePrior, as_frame, market_index
from ..inference._events import event_distribution, event_summary
from ..inference._periods import posterior_path
from ..models._source import ModelSource
from ._common import POSTERIOR, PRICE, abscissa, legend, make_axes, type_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 14
_MOST_LINES = 6
_LONGEST = 28


def _one_event(X: Histories, event: Hashable) -> pd.DataFrame:
    frame = as_frame(X)
    if (contracts := contracts_of(frame, market_index(frame))) is None:
        raise ValueError("no market of X has an event_kind")
    codes = np.unique(contracts.codes[contracts.kinds > 0])
    found = codes if event is None else codes[contracts.labels[codes].isin([event])]
    if len(found) != 1:
        count = f"X has {len(found)} events" + ("" if event is None else f" called {event!r}")
        raise ValueError(f"{count}; event= must name one of its event_id")
    return frame.iloc[np.flatnonzero((contracts.codes == found[0]) & (contracts.kinds > 0))]


def _short_names(markets: "pd.Index[Any]") -> dict[Any, str]:
    """Long ids lose the words that they all begin with, and then their ends."""
    names = [str(market) for market in markets]
    start = commonprefix(names)  # noqa: RUF071, as these are no paths.
    shared = re.sub(r"[^\W_]*$", "", start) if max(map(len, names), default=0) > _LONGEST else ""
    rests = (name.removeprefix(shared) for name in names)
    return dict(
        zip(markets, (rest[: _LONGEST - 1] + "…" if len(rest) > _LONGEST else rest for rest in rests), strict=True)
    )


def _label(name: str, lower: Any, upper: Any) -> str:
    """A range is shown by its bounds, though it may be a contract."""
    if pd.isna(lower) and pd.isna(upper):
        return name
    low, high = (
        "" if pd.isna(end) else format(end, "%Y-%m-%d" if isinstance(end, pd.Timestamp) else ",.12g")
        for end in (lower, upper)
    )
    return f"{low} to {high}" if low and high else f"> {low}" if low else f"≤ {high}"


@public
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

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of two Axes
    """

    def __init__(self, *, distribution: pd.DataFrame, path: pd.DataFrame, name: str = "") -> None:
        self.distribution = distribution
        self.path = path
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: ModelSource,
        X: Histories,
        event: Hashable = None,
        *,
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
        outcome_prior, random_state
            As for `event_distribution`.
        ax : two Axes, optional
        """
        rows = _one_event(X, event)
        settings: dict[str, Any] = {"outcome_prior": outcome_prior, "random_state": random_state}
        distribution = event_distribution(rows, estimator, **settings)
        name = f"Event {distribution.index[0][0]}"
        distribution = distribution.droplevel("event_id")
        if distribution["upper"].nunique() > 1:
            path = event_summary(rows, estimator, path=True, **settings).droplevel("event_id")
        else:
            points = posterior_path(rows, estimator, **settings)
            path = points.filter(["time"]).assign(
                market_id=points.droplevel("bar").index.to_numpy(),
                probability=points.get("probability", points["posterior"]),
            )
            path.index = points.index.get_level_values("bar")
        return cls(distribution=distribution, path=path, name=name).plot(ax)

    def plot(self, ax: "Sequence[Axes] | None" = None) -> Self:
        """Draw on two axes, or on a new figure."""
        if ax is None:  # The panels share no axis.
            ax = matplotlib("pyplot").subplots(2, figsize=(9, 6.5), layout="constrained")[1]
        top, bottom = self.axes_ = make_axes(ax, (1, 1), self.name)
        self.figure_ = top.figure
        self._draw_outcomes(top)
        if "median" in self.path:
            self._draw_fan(bottom)
        else:
            self._draw_favourites(bottom)
        legend(top)
        legend(bottom)
        return self

    def _draw_outcomes(self, ax: "Axes") -> None:
        table = self.distribution
        if table["upper"].isna().all() and len(table) > _MOST_LABELS:
            rest = table[["probability", "prior"]].iloc[_MOST_LABELS - 1 :]
            table = pd.concat([table.iloc[: _MOST_LABELS - 1], rest.sum().to_frame(f"{len(rest)} others").T])
        x = np.arange(len(table))
        ax.bar(x, table["probability"], color=POSTERIOR, label="Now")
        ax.hlines(table["prior"], x - 0.4, x + 0.4, color=PRICE, linewidth=1, label="At the start")
        names = _short_names(pd.Index(self.distribution["market_id"].dropna()))
        labels = list(map(_label, (names.get(name, name) for name in table.index), table["lower"], table["upper"]))
        stride = (len(table) - 1) // _MOST_LABELS + 1
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, labels[::stride])) > 45 else {}
        ax.set_xticks(x[::stride], labels[::stride], parse_math=False, **slant)
        ax.set_ylabel("Probability")

    def _draw_fan(self, ax: "Axes") -> None:
        path, x = self.path, abscissa(self.path, ax)
        for low, high, alpha, label in (("q5", "q95", 0.18, "90%"), ("q25", "q75", 0.35, "50%")):
            style: dict[str, Any] = {"color": POSTERIOR, "alpha": alpha, "linewidth": 0, "label": label}
            ax.fill_between(x, path[low], path[high], step="post", **style)
        ax.step(x, path["median"], where="post", color=POSTERIOR, linewidth=1.8, label="Median")
        strikes = self.distribution["upper"].dropna()
        ax.axhline(strikes.min(), color=PRICE, linewidth=0.7, linestyle=":", label="Outermost strikes")
        ax.axhline(strikes.max(), color=PRICE, linewidth=0.7, linestyle=":")
        ax.set_ylabel("Quantity")

    def _draw_favourites(self, ax: "Axes") -> None:
        x = abscissa(self.path, ax)
        names = _short_names(pd.Index(self.path["market_id"].unique()))
        groups = self.path.reset_index(drop=True).groupby("market_id", sort=False)["probability"]
        for position, market in enumerate(groups.last().nlargest(_MOST_LINES).index):
            line = groups.get_group(market)
            ax.step(x[line.index], line, where="post", color=type_colour(position), label=names[market])
        ax.set(ylabel="Probability", ylim=(-0.02, 1.02))
