"""Tables with a row for each bar: the posterior's path, and which type made each move."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._histories import Histories, OutcomePrior, as_frame, pack
from ._infer import MAX_DRAWS, N_PARTICLES, TOL, Method, make_options
from ._labels import check_aligned
from ._model import to_outcomes
from ._run import RandomState, running
from ._source import ModelSource, resolve_source

Integers = NDArray[np.int64]


def _bar_index(markets: "pd.Index[Any]", rows: Integers, bars: Integers) -> pd.MultiIndex:
    """The levels of `markets` at these rows, then ``bar``."""
    outer = markets if isinstance(markets, pd.MultiIndex) else pd.MultiIndex.from_arrays([markets])
    levels: list[Any] = [*outer.levels, np.arange(bars.max(initial=-1) + 1)]
    codes: list[Any] = [*(np.asarray(level)[rows] for level in outer.codes), bars]
    return pd.MultiIndex(levels, codes, names=[*outer.names, "bar"])


def _times(frame: pd.DataFrame, lengths: Integers, rows: Integers, bars: Integers) -> Any:
    """The times of these bars, or None unless X has a list of them for each market."""
    if "time" not in frame or frame.empty:
        return None
    lists = pa.array(frame["time"], from_pandas=True)
    if not pa.types.is_nested(lists.type):
        return None
    counts = pc.list_value_length(lists).fill_null(0).to_numpy()
    if (wrong := np.flatnonzero((counts != lengths) & (counts > 0))).size:
        first = wrong[0]
        raise ValueError(
            f"market {frame.index[[first]].tolist()[0]!r}: {lengths[first]} prices need as many times, "
            f"not {counts[first]}"
        )
    positions = pa.array((np.cumsum(counts) - counts)[rows] + bars, mask=counts[rows] == 0)
    return pc.list_flatten(lists).take(positions).to_pandas().array


def _bar_table(
    table: pd.DataFrame, frame: pd.DataFrame, lengths: Integers, rows: Integers, bars: Integers
) -> pd.DataFrame:
    table.index = _bar_index(frame.index, rows, bars)
    if (times := _times(frame, lengths, rows, bars)) is not None:
        table.insert(0, "time", times, allow_duplicates=True)
    return table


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
    ``n_particles`` and ``random_state``.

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
        and ``information_gain`` (nats). An estimator adds its forecast, ``probability``.
    """
    source = resolve_source(model, outcome_prior)
    options = make_options("smc", n_particles=n_particles, random_state=random_state)
    frame = as_frame(X)
    packed = pack(frame, source.outcome_prior)
    with running(n_jobs) as run:
        points = _core.posterior_path(source.model._core, packed.core, options, run)
    table = pd.DataFrame(
        {name: points[name] for name in ("price", "posterior", "log_bf", "log_bf_se", "information_gain")}
    )
    if source.forecaster is not None:
        table.insert(
            1, "probability", _core.forecast(source.forecaster, points["posterior_log_odds"], points["log_odds"])
        )
    rows = np.repeat(np.arange(len(packed)), packed.lengths)
    bars = np.arange(len(rows)) - (np.cumsum(packed.lengths) - packed.lengths)[rows]
    return _bar_table(table, frame, packed.lengths, rows, bars)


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
        those with no move, have no row.
    """
    source = resolve_source(model, outcome_prior)
    options = make_options(method, tol, n_particles, max_draws, random_state)
    frame = as_frame(X)
    packed = pack(frame, source.outcome_prior)
    if isinstance(outcome, pd.Series):
        check_aligned(frame, outcome, "outcome")
    outcomes: ArrayLike = [] if outcome is None else to_outcomes(outcome, len(packed))
    with running(n_jobs) as run:
        records, bars, values = _core.type_probabilities(source.model._core, packed.core, outcomes, options, run)
    names = [trader.name for trader in source.model.types]
    rows = np.repeat(np.arange(len(packed)), records["n_periods"].astype(np.int64))
    table = pd.DataFrame(values.reshape(-1, len(names)), columns=names)
    return _bar_table(table, frame, packed.lengths, rows, bars)
