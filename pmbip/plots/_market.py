"""A market's price, posterior, volume and types."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from .._common._arrays import ragged
from .._common._pickles import public
from .._common._run import RandomState
from ..histories._bars import bar_volumes, by_bar, one_market
from ..histories._frame import Histories, OutcomePrior
from ..inference._periods import posterior_path, type_probabilities
from ..models._source import ModelSource
from ._common import FAIR, FORECAST, POSTERIOR, PRICE, QUOTES, abscissa, legend, make_axes, name_of, type_colour
from ._fan import draw_fan, price_fans
from ._pooling import largest_moves

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More moves than this would have stripes thinner than a pixel, so each run of them shows its largest.
_MOST_STRIPES = 250
#: A posterior that stays this near the fair price would hide it.
_UNSEEN = 1e-3


@public
@dataclass(eq=False, repr=False, kw_only=True)
class MarketDisplay:
    """One market over time: its price, quotes, fair price, posterior and volume, the types behind its moves, and the
    fan of its later prices.

    Parameters
    ----------
    path : DataFrame indexed by bar
        The columns of `posterior_path`, ``volume``, and any of ``bid`` and ``ask``.
    types : DataFrame indexed by bar
        A column for each type, as from `type_probabilities`.
    name : str
    fan : DataFrame, optional
        Rows of `price_forecast` from the last bar on, with ``bar`` and its default quantiles.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of three Axes
    """

    path: pd.DataFrame
    types: pd.DataFrame
    name: str = ""
    fan: pd.DataFrame | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: ModelSource,
        X: Histories,
        market: Hashable = None,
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
        market : label of X's index
            It may be left out if there is one market.
        outcome_prior, random_state
            As for `posterior_path`.
        ax : three Axes, optional
        """
        row = one_market(X, market)
        path = by_bar(posterior_path(row, estimator, outcome_prior=outcome_prior, random_state=random_state))
        types = by_bar(type_probabilities(row, estimator, outcome_prior=outcome_prior, random_state=random_state))
        path["volume"] = bar_volumes(row, len(path))
        for side in ("bid", "ask"):
            if side in row and len(quotes := ragged(row[side]).values) == len(path):
                path[side] = quotes
        fan = price_fans(row, estimator, outcome_prior)
        return cls(path=path, types=types.iloc[:, int("time" in path) :], name=name_of(row), fan=fan).plot(ax)

    def plot(self, ax: "Sequence[Axes] | None" = None) -> Self:
        """Draw on three axes, or on a new figure."""
        top, middle, bottom = self.axes_ = make_axes(ax, (2.8, 0.9, 1.1), self.name)
        self.figure_ = top.figure
        path, x = self.path, abscissa(self.path, bottom)

        top.step(x, path["price"], where="post", color=PRICE, linewidth=1, label="Price", zorder=3)
        if "fair_price" in path:
            low, high = path["fair_lower"], path["fair_upper"]
            top.step(x, path["fair_price"], where="post", color=FAIR, linewidth=1.8, label="Fair price")
            top.fill_between(x, low, high, step="post", color=FAIR, alpha=0.2, linewidth=0, label="Its 90% interval")
        if "fair_price" not in path or not np.allclose(path["posterior"], path["fair_price"], rtol=0, atol=_UNSEEN):
            top.step(x, path["posterior"], where="post", color=POSTERIOR, linewidth=1.8, label="Posterior")
        if path["log_bf_se"].any():
            low, high = (expit(logit(path["posterior"]) + side * path["log_bf_se"]) for side in (-2, 2))
            top.fill_between(
                x, low, high, step="post", color=POSTERIOR, alpha=0.2, linewidth=0, label="Monte Carlo error"
            )
        quoted = [side for side in ("bid", "ask") if side in path and path[side].notna().any()]
        for side, label in zip(quoted, ("Quotes", None), strict=False):
            top.step(x, path[side], where="post", color=QUOTES, linewidth=0.7, label=label, zorder=1)
        if "probability" in path:
            top.step(x, path["probability"], where="post", color=FORECAST, linewidth=1.2, label="Forecast")
        if self.fan is not None:
            draw_fan(top, self.fan, x[-1])
        top.set(ylabel="Probability of YES", ylim=(-0.02, 1.02))
        legend(top)

        middle.vlines(x, 0, path["volume"], color="0.45", linewidth=np.clip(300 / len(x), 0.6, 5))
        middle.set(ylabel="Volume", ylim=(0, None))
        if not (path["volume"] > 0).any():
            middle.set_yticks([])
            middle.text(0.5, 0.5, "No volume reported", ha="center", color="0.45", transform=middle.transAxes)

        bottom.set(ylabel="Type of move", ylim=(0, 1))
        if len(self.types):
            runs = np.arange(len(self.types)) * _MOST_STRIPES // max(len(self.types), _MOST_STRIPES)
            shares = self.types.iloc[largest_moves(runs, self.types.index.to_numpy(), path["price"].to_numpy())]
            bars = self.types.index.to_series().groupby(runs)
            # Each stripe is centred on its bars, as their volumes are.
            halves = np.diff(x) / 2
            borders = np.append(x[:-1] + halves, x[-1] + halves[-1])
            left, right = borders[bars.min().to_numpy() - 1], borders[bars.max().to_numpy()]
            edges = np.column_stack([left, left, right, right]).ravel()
            heights = np.kron(shares.to_numpy().T, [0, 1, 1, 0])
            colours = [type_colour(position) for position in range(shares.shape[1])]
            bottom.stackplot(edges, heights, labels=list(shares.columns), colors=colours, linewidth=0)
            legend(bottom)
        return self
