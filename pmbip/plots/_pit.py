"""Whether implied distributions were right: a histogram of the probability integral transform."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from .._common._arguments import count
from .._common._pickles import public
from .._common._run import RandomState
from ..histories._frame import Histories, OutcomePrior
from ..inference._events import Realised, event_summary
from ..models._source import ModelSource
from ._common import POSTERIOR, PRICE, QUIET, legend, make_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@public
@dataclass(eq=False, repr=False, kw_only=True)
class PitDisplay:
    """A histogram of where realised values fell in their implied distributions. It is flat if those were right.

    A U shape means that the distributions were too narrow, a hump that they were too wide, and a slope that they were
    biased. The band holds 95% of the bars that right distributions of independent events give.

    Parameters
    ----------
    pit : sequence of numbers from 0 to 1
        The column ``pit`` of `event_summary`, with one value for each event. Missing values are left out.
    bins : int, optional
        By default there is one for every eight events, but at least 4 and at most 10.
    name : str

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of one Axes
    """

    pit: ArrayLike
    bins: int | None = None
    name: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: ModelSource,
        X: Histories,
        realised: Realised = None,
        *,
        bins: int | None = None,
        outcome_prior: OutcomePrior | None = None,
        random_state: RandomState = 0,
        ax: "Axes | None" = None,
    ) -> Self:
        """Compute and draw.

        Parameters
        ----------
        estimator : LatentTypeModel, fitted MarketOutcomeEstimator, or None for the default model
        X : histories
            They should end before the values came out.
        realised, outcome_prior, random_state
            As for `event_summary`.
        bins : int, optional
        ax : Axes, optional
        """
        summary = event_summary(X, estimator, realised=realised, outcome_prior=outcome_prior, random_state=random_state)
        return cls(pit=summary.get("pit", []), bins=bins).plot(ax)

    def plot(self, ax: "Axes | None" = None) -> Self:
        """Draw on these axes, or on a new figure."""
        from scipy.stats import binom, kstest

        pit = np.asarray(self.pit, float)
        if not len(pit := pit[~np.isnan(pit)]):
            raise ValueError("no event has both a quantity and a realised value, so there is no PIT to draw")
        if pit.min() < 0 or pit.max() > 1:
            raise ValueError("pit must lie between 0 and 1")
        bins = min(max(len(pit) // 8, 4), 10) if self.bins is None else count("bins", self.bins)
        name = self.name or f"PIT of {len(pit):,} events (Kolmogorov-Smirnov p = {kstest(pit, 'uniform').pvalue:.2g})"
        (ax,) = self.axes_ = make_axes(ax, (3.2,), name)
        self.figure_ = ax.figure
        ax.hist(pit, bins, range=(0, 1), color=POSTERIOR, edgecolor="white", label="Observed")
        ax.axhline(len(pit) / bins, color=PRICE, linewidth=1, label="Uniform")
        low, high = binom.interval(0.95, len(pit), 1 / bins)
        ax.axhspan(low, high, color=QUIET, alpha=0.25, linewidth=0, label="95% band")
        ax.set(xlim=(0, 1), xlabel="Probability integral transform", ylabel="Events")
        legend(ax)
        return self
