"""Weighted draws of each market's parameters."""

import inspect
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Floats, sigmoid
from .._common._pickles import public
from .._common._run import RandomState, running, to_seed
from ..histories._frame import Histories, OutcomePrior
from ..histories._labels import to_outcomes
from ..models._model import LatentTypeModel
from ..models._source import ModelSource, resolve_source
from ._infer import MAX_DRAWS, N_PARTICLES, TOL, Method, evidence_table, make_options

# Under market(), 4 GB; under paper(), 12 GB. Larger studies go in batches.
_MAX_TOTAL_DRAWS = 10**8


@public
class PosteriorDraws:
    """Weighted draws of the parameters of each market, under each outcome. `posterior_draws` makes it.

    In every method, ``market`` is a label of X's index, and may be left out if there is one market. ``outcome``
    is 0 or 1 for the posterior given that outcome, or None for both, weighted by their posterior probabilities.

    Attributes
    ----------
    model : LatentTypeModel
    evidence : DataFrame
        The table of `infer`. Its ``status`` holds for the draws too.
    """

    def __init__(
        self,
        model: LatentTypeModel,
        evidence: pd.DataFrame,
        log_odds: Floats,
        samples: list[tuple[NDArray[np.float32], Floats, float]],
    ) -> None:
        self.model = model
        self.evidence = evidence
        self._probabilities = sigmoid(np.outer(log_odds, [-1, 1]))
        self._samples = samples
        self._columns = model._theta.free_columns
        self._names = [model._theta.names[i] for i in self._columns]

    def theta(self, market: Hashable = None, outcome: int | None = None) -> dict[str, Floats]:
        """One market's draws by name, as `LatentTypeModel.log_likelihood` and `simulate` take them."""
        return self.model._theta.unpack(self._draws(self._row(market), outcome)[0])

    def weights(self, market: Hashable = None, outcome: int | None = None) -> Floats:
        """The weights of the draws that `theta` gives. They sum to 1."""
        return self._draws(self._row(market), outcome)[1]

    def summary(self, outcome: int | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Each market's free parameters: ``mean``, ``sd``, ``median`` and the central interval at ``level``.

        ``effective_size`` is about how many independent draws these are worth. It allows for uneven weights, and for
        draws that resampling has made alike.
        """
        records, sizes = [], []
        for row in range(len(self.evidence)):
            vectors, weights, outcomes = self._draws(row, outcome)
            records.append(_core.summarize(vectors[:, self._columns], weights, level))
            dependence = [sum(sample[2:]) for sample in self._samples[2 * row : 2 * row + 2]]  # Old pickles have none.
            sizes.append(1 / (weights @ weights + np.bincount(outcomes, weights, 2) ** 2 @ dependence))
        table = pd.DataFrame(np.concatenate(records or [_core.summarize([], [1], level)]))
        table["effective_size"] = np.repeat(sizes, len(self._names))
        table.index = self.evidence.index.repeat(len(self._names))
        return table.set_index(pd.Index(self._names * len(sizes), name="parameter"), append=True)

    def to_frame(self, outcome: int | None = None) -> pd.DataFrame:
        """A row for each draw, indexed by its market: ``outcome``, ``weight`` and the free parameters."""
        whole = (self._draws(row, outcome) for row in range(len(self.evidence)))
        draws = [(vectors[:, self._columns], weights, outcomes) for vectors, weights, outcomes in whole]
        if not draws:
            return pd.DataFrame(columns=["outcome", "weight", *self._names], index=self.evidence.index)
        vectors, weights, outcomes = (np.concatenate(part) for part in zip(*draws, strict=True))
        index = self.evidence.index.repeat([len(one[1]) for one in draws])
        table = pd.DataFrame(vectors, index=index, columns=self._names, copy=False)
        table.insert(0, "weight", weights, allow_duplicates=True)
        table.insert(0, "outcome", outcomes, allow_duplicates=True)
        return table

    def resample(
        self,
        market: Hashable = None,
        outcome: int | None = None,
        *,
        n_draws: int = 1000,
        random_state: RandomState = 0,
    ) -> dict[str, NDArray[Any]]:
        """Equally weighted draws of one market's parameters and ``outcome``, by systematic resampling."""
        _check_count(n_draws)
        vectors, weights, outcomes = self._draws(self._row(market), outcome)
        generator = np.random.default_rng(to_seed(random_state))
        cumulative = np.cumsum(weights)
        marks = (generator.permutation(n_draws) + generator.random()) / n_draws
        picks = np.searchsorted(cumulative[:-1], marks * cumulative[-1], side="right")
        return {**self.model._theta.unpack(vectors[picks]), "outcome": outcomes[picks]}

    def to_arviz(
        self,
        market: Hashable = None,
        outcome: int | None = None,
        *,
        n_draws: int = 1000,
        random_state: RandomState = 0,
    ) -> Any:
        """The draws of `resample` as one chain: an ``InferenceData``, or from ArviZ 1.0 on a ``DataTree``.

        They are no Markov chain, so take their effective size from `summary`, not from ArviZ.
        """
        try:
            import arviz
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("to_arviz needs ArviZ: pip install arviz") from error

        draws = self.resample(market, outcome, n_draws=n_draws, random_state=random_state)
        groups: dict[str, Any] = {"posterior": {name: values[np.newaxis] for name, values in draws.items()}}
        labels: dict[str, Any] = {
            "coords": {"type": [trader.name for trader in self.model.types]},
            "dims": {"omega": ["type"]},
        }
        if "posterior" in inspect.signature(arviz.from_dict).parameters:
            return arviz.from_dict(**groups, **labels)
        return arviz.from_dict(groups, **labels)

    def _row(self, market: Hashable) -> int:
        index = self.evidence.index
        if market is None:
            if len(index) != 1:
                raise ValueError(f"there are {len(index)} markets: say which, by its label in the index of X")
            return 0
        if market not in index:
            raise KeyError(f"no market is labelled {market!r}")
        rows = np.atleast_1d(np.arange(len(index))[index.get_loc(market)])
        if len(rows) != 1:
            raise ValueError(f"{len(rows)} markets are labelled {market!r}")
        return int(rows[0])

    def _draws(self, row: int, outcome: int | None) -> tuple[Floats, Floats, NDArray[np.int64]]:
        """Parameter vectors, their weights and their outcomes."""
        shares = dict(enumerate(self._probabilities[row]))
        if outcome is not None:
            shares = {int(to_outcomes(outcome, 1)[0]): 1}
        samples = {y: self._samples[2 * row + y] for y in shares}
        points = np.concatenate([sample[0] for sample in samples.values()])
        weights = np.concatenate([shares[y] * sample[1] for y, sample in samples.items()])
        outcomes = np.concatenate([np.full(len(sample[1]), y) for y, sample in samples.items()])
        return self.model._parameters_at(points, len(weights)), weights, outcomes

    def __repr__(self) -> str:
        return f"<PosteriorDraws of {', '.join(self._names) or 'no parameter'} for {len(self.evidence)} markets>"


def _check_count(n_draws: int) -> None:
    if not isinstance(n_draws, Integral) or not 0 < n_draws <= _core.MAX_KEPT_DRAWS:
        raise ValueError(f"n_draws must be an integer in [1, {_core.MAX_KEPT_DRAWS:,}], not {n_draws!r}")


def posterior_draws(
    X: Histories,
    model: ModelSource = None,
    *,
    n_draws: int = 1000,
    outcome_prior: OutcomePrior | None = None,
    method: Method = "auto",
    tol: float = TOL,
    n_particles: int = N_PARTICLES,
    max_draws: int = MAX_DRAWS,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> PosteriorDraws:
    """Weighted draws of each market's parameters, under each outcome and overall.

    Parameters
    ----------
    X : histories
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
    n_draws : int
        The draws kept for each market and outcome. The method runs as often as it takes for them to be worth
        about half as many independent ones, unless its status is ``budget`` or ``unreliable``.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    method, tol, n_particles, max_draws, n_jobs, random_state
        As for `infer`.

    Examples
    --------
    >>> X, _ = pmbip.simulate(3, random_state=0)
    >>> pmbip.posterior_draws(X, pmbip.LatentTypeModel.paper()).summary().shape
    (42, 6)
    """
    _check_count(n_draws)
    source = resolve_source(model, outcome_prior)
    options = make_options(method, tol, n_particles, max_draws, random_state)
    packed = source.pack(X)
    if len(packed) * n_draws > _MAX_TOTAL_DRAWS:
        raise ValueError(
            f"{n_draws:,} draws for each of {len(packed):,} markets pass the limit of {_MAX_TOTAL_DRAWS:,}; use batches"
        )
    with running(n_jobs) as run:
        records, samples = _core.posterior_draws(source.model._core, packed.core, n_draws, options, run)
    return PosteriorDraws(
        source.model, evidence_table(records, packed, source.model, method), records["posterior_log_odds"], samples
    )
