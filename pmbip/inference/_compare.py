"""Models ranked by their evidence."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._run import RandomState, running
from ..histories._frame import Histories, OutcomePrior, as_frame, pack
from ..histories._labels import events_of, one_for_each, to_outcomes
from ..models._source import ModelSource, resolve_source
from ._infer import MAX_DRAWS, N_PARTICLES, TOL, Method, make_options


def compare_models(
    models: Mapping[Any, ModelSource] | Sequence[ModelSource],
    X: Histories,
    y: ArrayLike | None = None,
    *,
    event: str | None = "event_id",
    by_market: bool = False,
    outcome_prior: OutcomePrior = "first_price",
    method: Method = "auto",
    tol: float = TOL,
    n_particles: int = N_PARTICLES,
    max_draws: int = MAX_DRAWS,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """Rank models by their evidence on a set of markets.

    A market's evidence is log p(history, outcome), or log p(history) where ``y`` is not given, with the
    parameters integrated out. It measures how well a model explains the moves. `backtest` measures forecasts.

    Parameters
    ----------
    models : mapping of name to model, or sequence of models
        Each is a LatentTypeModel or a fitted MarketOutcomeEstimator. Compare an estimator on markets that it was
        not fitted to.
    X : histories
    y : array-like of 0 and 1, optional
        The outcomes, where they are known.
    event : str or None
        The column of X that groups dependent contracts, for ``difference_se``. If the default column is absent,
        each market is its own event.
    by_market : bool
        Return each market's log evidence, with a column for each model, in place of the ranking.
    outcome_prior, method, tol, n_particles, max_draws, n_jobs, random_state
        As for `infer`, and the same for every model.

    Returns
    -------
    DataFrame indexed by model, best first
        ``rank``; ``log_evidence``, summed over markets, and its ``monte_carlo_se``; its ``difference`` from the
        best, and that difference's standard error over events, ``difference_se``; with ``y``, the ``log_loss`` of
        the posterior; and ``n_doubtful``, the markets where the method doubts its own result.
    """
    if isinstance(models, str) or not isinstance(models, Mapping | Sequence):
        raise TypeError(f"models must be a mapping of names to models, or a list, not {type(models).__name__}")
    named: dict[Hashable, ModelSource] = dict(models if isinstance(models, Mapping) else enumerate(models))
    resolved = [resolve_source(model).model for model in named.values()]
    cores = [model._core for model in resolved]
    options = make_options(method, tol, n_particles, max_draws, random_state)
    frame = as_frame(X)
    packed = pack(frame, outcome_prior, covariates=[name for model in resolved for name in model._columns], events=True)
    outcomes: ArrayLike = [] if y is None else to_outcomes(one_for_each(frame, y, "y"), len(frame))
    with running(n_jobs) as run:
        scores = _core.compare_models(cores, packed.core, outcomes, events_of(frame, event), options, run)

    table = pd.DataFrame(scores, index=pd.Index(list(named), name="model", tupleize_cols=False))
    if by_market:
        return pd.DataFrame(np.column_stack(table["by_market"].tolist()), index=packed.index, columns=table.index)
    unused = ["by_market", "log_loss"] if y is None else ["by_market"]
    return table.drop(columns=unused).sort_values("rank", kind="stable")
