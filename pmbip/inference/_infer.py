"""The posterior on each market's outcome, equations (5) to (7)."""

from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._common._arguments import count, number
from .._common._run import RandomState, running, to_seed
from ..histories._frame import Histories, OnError, OutcomePrior, Packed
from ..models._model import LatentTypeModel, resolve_model
from ..models._source import Source

Method: TypeAlias = Literal["auto", "smc", "laplace", "vi"]

TOL = 0.05
N_PARTICLES = 1000
MAX_DRAWS = 2**20

_COLUMNS = ("posterior", "last_price", "log_bf", "log_bf_se", "log_m1", "log_m0", "prior", "information_gain")
FAIR_COLUMNS = ("fair_price", "fair_lower", "fair_upper")


def make_options(
    method: Method = "auto",
    tol: float = TOL,
    n_particles: int = N_PARTICLES,
    max_draws: int = MAX_DRAWS,
    random_state: RandomState = 0,
    on_error: OnError = "raise",
) -> _core.Options:
    """The core's options, checked."""
    return _core.Options(
        str(method),
        number("tol", tol),
        count("max_draws", max_draws),
        count("n_particles", n_particles),
        to_seed(random_state),
        str(on_error),
    )


def status_column(codes: NDArray[Any], packed: Packed) -> Any:
    """Each market's doubts in words, or its fault."""
    distinct = np.flatnonzero(np.bincount(codes))
    places = distinct.searchsorted(codes)
    places[list(packed.faults)] = len(distinct) + np.arange(len(packed.faults))
    words = [*map(_core.describe_status, distinct.tolist()), *(f"invalid: {fault}" for fault in packed.faults.values())]
    return pd.Index(words or [""]).array.take(places)


def evidence_table(
    records: NDArray[Any], packed: Packed, model: LatentTypeModel, method: Method = "auto"
) -> pd.DataFrame:
    """The table of `infer`, from the core's Evidence records."""
    columns = {name: records[name].copy() for name in (*_COLUMNS, *FAIR_COLUMNS)}
    if method == "vi":
        columns["elbo_difference"] = records["elbo1"] - records["elbo0"]
    columns.update(n_periods=records["n_periods"].astype(np.int64), status=status_column(records["status"], packed))
    if model._core.dimension:
        columns.update({name: records[name].copy() for name in ("pareto_k", "effective_size")})
    return pd.DataFrame(columns, index=packed.index, copy=False)


def run_pipeline(source: Source, packed: Packed, options: _core.Options | None, n_jobs: int | None) -> NDArray[Any]:
    """The core's Forecast records."""
    with running(n_jobs) as run:
        forecasts = source.pipeline(options).predict(packed.core, run)
    packed.warn(forecasts["evidence"]["status"])
    return forecasts


def forecast_table(forecasts: NDArray[Any], packed: Packed, source: Source, method: Method = "auto") -> pd.DataFrame:
    """The table of `infer`, to which a fitted estimator adds ``probability``."""
    table = evidence_table(forecasts["evidence"], packed, source.model, method)
    if source.forecaster is not None:
        table.insert(0, "probability", forecasts["probability"])
    return table


def infer(
    X: Histories,
    model: LatentTypeModel | None = None,
    *,
    outcome_prior: OutcomePrior = "first_price",
    method: Method = "auto",
    tol: float = TOL,
    n_particles: int = N_PARTICLES,
    max_draws: int = MAX_DRAWS,
    on_error: OnError = "raise",
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """The posterior probability that each market resolves YES. No outcomes are needed.

    Parameters
    ----------
    X : histories
        A pandas or polars frame with one row for each market and the list columns ``price`` (or ``log_odds``) and
        ``volume``, and if there are any ``bid``, ``ask`` and ``time``; a sequence of (T + 1, 2) arrays or frames of
        price and volume; or a 3-D array of them. Prices are clipped to [1e-6, 1 - 1e-6]. Markets that have an
        ``event_kind`` are read together with the others of their ``event_id``, so their results are coherent.
    model : LatentTypeModel, optional
        ``LatentTypeModel.market()`` by default.
    outcome_prior : "first_price", a probability or the name of a column
        The probability of YES before the first price, to which all the market's moves are added. To pool a forecast of
        your own with the market, use ``outside`` of `MarketOutcomeEstimator`.
    method : {"auto", "smc", "laplace", "vi"}
        ``"auto"`` is adaptive importance sampling, the most efficient. ``"smc"`` and ``"vi"`` are the paper's
        Algorithms 1 and 2. The default model has nothing to integrate, so every method gives its exact answer.
    tol : float
        ``"auto"`` runs until ``log_bf_se`` is at most this.
    n_particles : int
        For ``"smc"``.
    max_draws : int
        The budget of ``"auto"`` for each market. If it ends first, the status says ``budget``.
    on_error : {"raise", "status"}
        With ``"status"``, a faulty history gets NaNs and a status that names the fault, and the rest carry on.
    n_jobs : int, optional
        Threads; by default as many as OpenMP, cgroups and threadpoolctl allow.
    random_state : int, generator or None
        A market's result is the same whatever the threads, the row order or the markets outside its event.

    Returns
    -------
    DataFrame with the index of X
        ``posterior`` (equation 7), ``last_price``, ``log_bf``, its Monte Carlo standard error ``log_bf_se``,
        ``log_m1``, ``log_m0``, ``prior``, ``information_gain`` (nats), ``fair_price`` with its 90% interval
        ``fair_lower`` and ``fair_upper``, ``n_periods``, and ``status``: ``"ok"``, or
        what is doubtful. ``"vi"`` adds ``elbo_difference``. A model with free parameters adds the
        weights' tail index ``pareto_k``, and their ``effective_size``.
    """
    options = make_options(method, tol, n_particles, max_draws, random_state, on_error)
    source = Source(resolve_model(model), outcome_prior)
    packed = source.pack(X, on_error)
    return forecast_table(run_pipeline(source, packed, options, n_jobs), packed, source, method)
