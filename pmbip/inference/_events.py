"""An event's distribution over its outcomes, and its summary."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Floats, places
from .._common._run import RandomState, running
from ..histories._bars import bar_times
from ..histories._contracts import warn_of_contradictions
from ..histories._frame import Histories, OutcomePrior, Packed, as_frame
from ..models._source import ModelSource, Source, resolve_source
from ._infer import make_options

QUANTILES = (0.05, 0.25, 0.75, 0.95)


class Events(NamedTuple):
    """How tables show the core's events."""

    #: By the core's codes.
    labels: "pd.Index[Any]"
    #: Whether the strikes are times.
    dated: bool = False


def _prepare(frame: pd.DataFrame, source: Source) -> tuple[Packed, Events]:
    packed = source.pack(frame)
    if packed.contracts is not None:
        return packed, Events(packed.contracts.labels, packed.contracts.dated)
    if len(frame):
        raise ValueError(
            "no market of X has an event_kind; give the columns event_id and event_kind ('exclusive' or 'nested'), "
            "or read the files with event_kind="
        )
    return packed, Events(pd.Index([], name="event_id"))


def _pipeline(source: Source, random_state: RandomState) -> _core.Forecaster:
    """An estimator keeps its settings, so that its forecasts are those of ``predict_proba``."""
    return source.pipeline(None if source.forecaster else make_options(random_state=random_state))


def _in_units(values: Floats, events: Events) -> Any:
    if not events.dated:
        return values
    return pd.to_datetime(np.where(abs(values) < 9e9, values.round(), np.nan), unit="s", utc=True).array


def _outcome_names(rows: NDArray[Any], markets: "pd.Index[Any]", events: Events) -> NDArray[np.object_]:
    """A contract's id; for a range that is no contract, its bounds in words; and else "another"."""
    names = np.full(len(rows), "another", object)
    is_contract = rows["market"] >= 0
    names[is_contract] = markets.to_numpy(object)[rows["market"][is_contract]]
    is_range = ~is_contract & ~np.isnan(rows["lower"])
    bounds, at = np.unique([rows["lower"][is_range], rows["upper"][is_range]], return_inverse=True)
    shown = [
        str(bound).removesuffix("+00:00").removesuffix(" 00:00:00") if events.dated else f"{bound:.12g}"
        for bound in _in_units(bounds, events)
    ]
    is_open = np.isinf(bounds).tolist()
    names[is_range] = [
        f"up to {shown[upper]}"
        if is_open[lower]
        else f"above {shown[lower]}"
        if is_open[upper]
        else f"{shown[lower]} to {shown[upper]}"
        for lower, upper in zip(*at.reshape(2, -1).tolist(), strict=True)
    ]
    return names


def event_distribution(
    X: Histories,
    model: ModelSource = None,
    *,
    outcome_prior: OutcomePrior | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """The probability of each outcome of each event, as of the event's latest bar. They sum to one in each event.

    Parameters
    ----------
    X : histories
        With the columns ``event_id`` and ``event_kind``, and for strikes and brackets ``lower`` and ``upper``. Markets
        with no kind are left out.
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        An estimator gives its forecast, and a model its posterior.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    n_jobs, random_state
        As for `infer`.

    Returns
    -------
    DataFrame indexed by ``event_id`` and ``outcome``
        An outcome is an exclusive contract, named by its market; a range between strikes, such as "3.5 to 3.6"; or
        "another", if the contracts leave room for one. Ranges come in rising order, and other contracts from the
        favourite down. The columns are ``probability``; the ``prior``, from the contracts' priors; ``market_id``,
        for a contract; the range's ``lower`` and ``upper``, missing at an open end; and ``separated``, which is true
        once the odds on the likeliest outcome against this one are over 19 to 1.

    Examples
    --------
    >>> X = {"price": [[0.6, 0.65], [0.4, 0.45]], "event_id": ["cup"] * 2, "event_kind": ["exclusive"] * 2}
    >>> float(event_distribution(X)["probability"].sum().round(9))
    1.0
    """
    source = resolve_source(model, outcome_prior)
    packed, events = _prepare(as_frame(X), source)
    with running(n_jobs) as run:
        rows = _core.event_distribution(_pipeline(source, random_state), packed.core, run)
    return distribution_table(rows, packed.index, events)


def distribution_table(rows: NDArray[Any], markets: "pd.Index[Any]", events: Events) -> pd.DataFrame:
    warn_of_contradictions(events.labels, rows["event"], rows["status"])
    names = _outcome_names(rows, markets, events)
    codes, outcomes = pd.factorize(names)
    levels: list[Any] = [events.labels, pd.Index(outcomes, dtype=object, tupleize_cols=False)]
    places_in_levels: list[Any] = [rows["event"], codes]
    columns = {name: rows[name] for name in ("probability", "prior")}
    columns["market_id"] = np.where(rows["market"] >= 0, names, np.array(None))
    columns |= {end: _in_units(np.where(np.isinf(rows[end]), np.nan, rows[end]), events) for end in ("lower", "upper")}
    index = pd.MultiIndex(levels, places_in_levels, names=["event_id", "outcome"], verify_integrity=False)
    return pd.DataFrame(columns | {"separated": rows["separated"]}, index=index)


def event_summary(
    X: Histories,
    model: ModelSource = None,
    *,
    quantiles: Sequence[float] = QUANTILES,
    path: bool = False,
    outcome_prior: OutcomePrior | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """Each event's implied quantity, and how much its history has settled: now, or after every bar.

    Between strikes the distribution function is a monotone cubic. Each open tail is that of a normal law through the
    two outermost strikes. No price confirms that, so ``lower_tail`` and ``upper_tail`` say how much lies there.

    Parameters
    ----------
    X, model, outcome_prior, n_jobs, random_state
        As for `event_distribution`.
    quantiles : sequence of probabilities
        Each gives a column, as 0.05 gives ``q5`` and 0.975 gives ``q97.5``.
    path : bool
        Whether to give a row for each moment at which a bar of the event ended, from the bars up to it. An event of
        more than 32 contracts has a row only for the moments at which `posterior_path` reads it.

    Returns
    -------
    DataFrame indexed by ``event_id``, and with ``path=True`` by ``step``
        ``time``, if X has it. For an event with at least two strikes: ``mean``, ``median``, ``sd``, the quantiles,
        ``lower_tail`` and ``upper_tail``. For every event: the ``entropy`` of its outcomes, the ``entropy_removed``
        since the priors, and ``information_gain``, the divergence from them, all in nats; ``n_unseparated``, the
        outcomes that are not yet ``separated``; and ``n_contracts``.
    """
    source = resolve_source(model, outcome_prior)
    frame = as_frame(X)
    packed, events = _prepare(frame, source)
    levels = np.append(0.5, np.asarray(quantiles, float))
    pipeline = (
        source.pipeline(make_options("smc", random_state=random_state)) if path else _pipeline(source, random_state)
    )
    with running(n_jobs) as run:
        rows, values = (_core.event_summary_path if path else _core.event_summary)(pipeline, packed.core, levels, run)
    times = bar_times(frame, packed.lengths, rows["market"].astype(np.int64), rows["bar"].astype(np.int64))
    return summary_table(rows, values, levels, times, events, path)


def summary_table(
    rows: NDArray[Any], values: Floats, levels: Floats, times: Any, events: Events, path: bool = False
) -> pd.DataFrame:
    """`values` holds each row's quantiles at `levels`, the first of which is the median's."""
    latest = rows[np.diff(rows["event"], append=-1) != 0]
    warn_of_contradictions(events.labels, latest["event"], latest["status"])
    median, *others = (_in_units(column, events) for column in values.reshape(-1, len(levels)).T)
    columns = {
        **({} if times is None else {"time": times}),
        "mean": _in_units(rows["mean"], events),
        "median": median,
        "sd": pd.to_timedelta(rows["sd"].round(), "s").array if events.dated else rows["sd"],
        **{f"q{100 * level:.10g}": column for level, column in zip(levels[1:], others, strict=True)},
        **{name: rows[name] for name in ("lower_tail", "upper_tail", "entropy")},
        "entropy_removed": rows["prior_entropy"] - rows["entropy"],
        "information_gain": rows["information_gain"],
        **{name: rows[name].astype(np.int64) for name in ("n_unseparated", "n_contracts")},
    }
    if not path:
        return pd.DataFrame(columns, index=events.labels[rows["event"]])
    steps = places(np.bincount(pd.factorize(rows["event"])[0]))
    named: list[Any] = [events.labels, np.arange(steps.max(initial=-1) + 1)]
    codes: list[Any] = [rows["event"], steps]
    return pd.DataFrame(columns, index=pd.MultiIndex(named, codes, names=["event_id", "step"]))
