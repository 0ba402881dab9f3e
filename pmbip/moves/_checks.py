"""Predictive checks of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .. import _core
from .._common._arguments import number
from .._common._display import Block, Table, as_html, as_text
from .._common._pickles import public
from .._common._run import RandomState, running
from ..histories._frame import Histories, OutcomePrior, pack
from ..inference._infer import make_options
from ..models._source import ModelSource, resolve_source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: In the order of the core's CheckTable::Kind.
CHECKS = ("uniformity", "tails", "direction", "clustering", "reversals")
#: For a model with free parameters. A forecast of one move needs fewer than a Bayes factor does.
_PARTICLES = 128


def _finding(name: str, observed: float, expected: float) -> str:
    return {
        "uniformity": f"{observed:.0%} of moves are too small or too large for its forecasts",
        "tails": f"{observed:.1%} of moves are extreme, where it expects {expected:.0%}",
        "direction": f"surprises {'run on' if observed > 0 else 'alternate'} in sign (correlation {observed:.2f})",
        "clustering": f"the size of a surprise foretells the next (correlation {observed:.2f})",
        "reversals": f"{observed:.1%} of moves are exactly undone, where it expects {expected:.1%}",
    }[name]


@public
@dataclass(frozen=True, eq=False)
class ModelCheck:
    """What `check_model` found. ``print`` gives it in words.

    Attributes
    ----------
    checks : DataFrame indexed by check
        For the whole set: ``observed``, ``expected``, ``p_value`` and ``fits``.
    markets : DataFrame with the index of X
        ``fits``, ``n_periods``, and for each check its observed value and its p-value, as in ``tails`` and ``tails_p``.
    ranks : Series
        The count of ranks in each twentieth of [0, 1], by its upper end. They are level if the model is right.
    """

    checks: pd.DataFrame
    markets: pd.DataFrame
    ranks: "pd.Series[int]"

    @property
    def fits(self) -> bool:
        """Whether the set passes every check. A set with few periods passes for want of evidence."""
        return bool(self.checks["fits"].all())

    @property
    def findings(self) -> list[str]:
        """Each check that the set fails, in words."""
        failed = self.checks[~self.checks["fits"]]
        return list(map(_finding, failed.index, failed["observed"], failed["expected"]))

    def _blocks(self) -> list[Block]:
        periods, failing = self.ranks.sum(), (~self.markets["fits"]).sum()
        if periods == 0:
            return ["These histories have no period to check the model on."]
        verdict = "passes its checks" if self.fits else "does not fit"
        return [
            f"The model {verdict} on {periods:,} periods. {failing:,} of {len(self.markets):,} markets fail alone.",
            *(f"- {finding}" for finding in self.findings),
            Table(self.checks, "{:.3g}"),
        ]

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())

    def plot(self, ax: "Sequence[Axes] | None" = None) -> "ModelCheckDisplay":
        """Draw on three axes, or on a new figure."""
        return ModelCheckDisplay(check=self).plot(ax)


@public
@dataclass(eq=False, repr=False, kw_only=True)
class ModelCheckDisplay:
    """The ranks of the surprises, the rates of extreme and of undone moves, and serial dependence by market.

    What fails its check is orange.

    Parameters
    ----------
    check : ModelCheck

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of three Axes
    """

    check: ModelCheck

    @classmethod
    def from_estimator(cls, estimator: ModelSource, X: Histories, *, ax: "Sequence[Axes] | None" = None) -> Self:
        """Run `check_model` and draw. ``estimator`` is a model, a fitted estimator, or None for the default."""
        return cls(check=check_model(X, estimator)).plot(ax)

    def plot(self, ax: "Sequence[Axes] | None" = None) -> Self:
        """Draw on three axes, or on a new figure."""
        from ..plots._checks import draw_checks

        self.axes_ = draw_checks(self.check.checks, self.check.markets, self.check.ranks, ax)
        self.figure_ = self.axes_[0].figure
        return self


def check_model(
    X: Histories,
    model: ModelSource = None,
    level: float = 0.01,
    *,
    outcome_prior: OutcomePrior | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> ModelCheck:
    """Check that the histories' moves look like those that the model expects. No outcomes are needed.

    The default model, fitted or not, is judged by its `price_forecast` one bar ahead, all along each history.

    A period's *rank* is the model's probability of a smaller surprise. If the model is right, ranks are independent
    and uniform. The checks are of their ``uniformity``, their ``tails``, their serial dependence in ``direction`` and
    in size (``clustering``), and the rate of exact ``reversals``.

    Parameters
    ----------
    X : histories
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
    level : float
        The most often that a right model fails. A check fails only if its departure is also large enough to matter:
        0.05 in the ranks' distribution function, 0.1 in a correlation, or a factor of 2 in a rate.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    n_jobs, random_state
        As for `infer`.
    """
    source = resolve_source(model, outcome_prior)
    packed = pack(X, source.outcome_prior, covariates=source.model._columns, events=source.model.preparation.fair_price)
    options = make_options("smc", n_particles=_PARTICLES, random_state=random_state)
    with running(n_jobs) as run:
        whole, each = _core.check_model(source.pipeline(options), packed.core, number("level", level), run)
    columns: dict[str, Any] = {
        "fits": each["checks"]["fits"].all(axis=1),
        "n_periods": each["n_periods"].astype(np.int64),
    }
    for name, check in zip(CHECKS, each["checks"].T, strict=True):
        columns |= {name: check["observed"], f"{name}_p": check["p_value"]}
    counts = whole["rank_counts"][0].astype(np.int64)
    return ModelCheck(
        pd.DataFrame(whole["checks"][0], index=pd.Index(CHECKS, name="check")),
        pd.DataFrame(columns, index=packed.index),
        pd.Series(counts, pd.Index(np.arange(1, len(counts) + 1) / len(counts), name="rank"), name="count"),
    )
