"""The posterior's path, and which type made each move."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._arrays import places
from .._common._run import RandomState, running
from ..histories._bars import bar_table
from ..histories._frame import Histories, OutcomePrior, as_frame
from ..histories._labels import outcomes_of
from ..models._source import ModelSource, resolve_source
from ._infer import FAIR_COLUMNS, MAX_DRAWS, N_PARTICLES, TOL, Method, make_options, status_column


def posterior_path(
    X: Histories,
    model: ModelSource = None,
    *,
    outcome_prior: OutcomePrior | None = None,
    n_particles: int = N_PARTICLES,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """The posterior after every bar of every market, in one pass of Algorithm 1.

    The posterior at a bar uses nothing after it, and is what `OnlinePosterior` gives with the same
    ``n_particles`` and ``random_state``. Where X has an ``event_kind``, it also uses the siblings' bars up to it.
    An event of K > 32 contracts is read again after every K / 32 new bars, and at its end. In between, a contract
    follows its own bars and keeps the correction that its siblings last gave it.

    Parameters
    ----------
    X : histories
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    n_particles, n_jobs, random_state
        As for `infer`.

    Returns
    -------
    DataFrame indexed by market and ``bar``, from 0 to T
        ``time`` if X has it, ``price``, ``posterior``, ``log_bf``, its Monte Carlo standard error ``log_bf_se``,
        ``information_gain`` (nats), ``fair_price``, ``fair_lower`` and ``fair_upper``.
        An estimator adds its forecast, ``probability``, and a model with free parameters the particles' ``status``.
    """
    source = resolve_source(model, outcome_prior)
    options = make_options("smc", n_particles=n_particles, random_state=random_state)
    frame = as_frame(X)
    packed = source.pack(frame)
    with running(n_jobs) as run:
        points = source.pipeline(options).path(packed.core, run)
    packed.warn(points["status"][np.cumsum(packed.lengths) - 1])
    forecast = ["probability"] if source.forecaster else []
    names = ("price", *forecast, "posterior", "log_bf", "log_bf_se", "information_gain", *FAIR_COLUMNS)
    table = pd.DataFrame({name: points[name] for name in names})
    if source.model._core.dimension:
        table["status"] = status_column(points["status"], packed)
    rows = np.repeat(np.arange(len(packed)), packed.lengths)
    return bar_table(table, frame, packed.lengths, rows, places(packed.lengths))


def type_probabilities(
    X: Histories,
    model: ModelSource = None,
    *,
    outcome: ArrayLike | None = None,
    outcome_prior: OutcomePrior | None = None,
    method: Method = "auto",
    tol: float = TOL,
    n_particles: int = N_PARTICLES,
    max_draws: int = MAX_DRAWS,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """The probability that each trader type made each move, given the market's whole history.

    A type is a regime of price moves. A high probability says nothing about anyone's conduct.

    Parameters
    ----------
    X : histories
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
    outcome : 0, 1 or one for each market, optional
        The outcome, where it is known. By default it is averaged over its posterior.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    method, tol, n_particles, max_draws, n_jobs, random_state
        As for `infer`.

    Returns
    -------
    DataFrame indexed by market and the ``bar`` at which the move ends
        ``time`` if X has it, and a column for each type. Bars that the model skips, as the default model skips
        those with no trade or quote, have no row.
    """
    source = resolve_source(model, outcome_prior)
    options = make_options(method, tol, n_particles, max_draws, random_state)
    frame = as_frame(X)
    packed = source.pack(frame)
    outcomes: ArrayLike = [] if outcome is None else outcomes_of(frame, outcome)
    with running(n_jobs) as run:
        records, bars, values = _core.type_probabilities(source.model._core, packed.core, outcomes, options, run)
    names = [trader.name for trader in source.model.types]
    rows = np.repeat(np.arange(len(packed)), records["n_periods"].astype(np.int64))
    table = pd.DataFrame(values.reshape(-1, len(names)), columns=names)
    return bar_table(table, frame, packed.lengths, rows, bars)
