"""An event's distribution over its outcomes, and its summary."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._common._arrays import Floats, Integers, places
from .._common._run import RandomState, running, to_seed
from ..histories._bars import bar_times
from ..histories._contracts import warn_of_contradictions
from ..histories._frame import Histories, OutcomePrior, Packed, as_frame
from ..histories._optional import check_one_clock, moments_in_seconds
from ..histories._timeline import Timeline
from ..models._source import ModelSource, Source, resolve_source
from ._infer import make_options

QUANTILES = (0.05, 0.25, 0.75, 0.95)
#: The most numbers that one call of `event_cdf` may be asked for.
_MOST_PROBABILITIES = 200_000_000
_SCORES = ["surprise", "pit", "crps"]

Realised: TypeAlias = "pd.Series[Any] | Mapping[Any, Any] | None"
Known: TypeAlias = dict[int, tuple[float, float]]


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


def _pipeline(source: Source, random_state: RandomState, path: bool) -> _core.Forecaster:
    """An estimator keeps its settings, so that its forecasts are those of ``predict_proba``."""
    if path:
        return source.pipeline(make_options("smc", random_state=random_state))
    return source.pipeline(None if source.forecaster else make_options(random_state=random_state))


def _numbers(values: Any, name: str, events: Events) -> Floats:
    """Values of the quantity, as the core takes them."""
    given = pd.Index(values).infer_objects()
    try:
        if events.dated:
            return moments_in_seconds(given)
        if given.dtype.kind not in "mM":
            return np.asarray(given.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} must hold {'times' if events.dated else 'numbers'}, as the strikes do")


def _in_units(values: Floats, events: Events) -> Any:
    if not events.dated:
        return values
    return pd.to_datetime(np.where(abs(values) < 9e9, values.round(), np.nan), unit="s", utc=True).array


def _differences(values: Floats, events: Events) -> Any:
    return pd.to_timedelta(np.where(abs(values) < 9e9, values.round(), np.nan), "s").array if events.dated else values


def _outcome_names(rows: NDArray[Any], markets: "pd.Index[Any]", events: Events) -> NDArray[np.object_]:
    """A contract's id; for a range that is no contract, its one value or its bounds in words; and else "another"."""
    names = np.full(len(rows), "another", object)
    is_contract = rows["market"] >= 0
    names[is_contract] = markets.to_numpy(object)[rows["market"][is_contract]]
    is_range = ~is_contract & ~np.isnan(rows["lower"])
    ends = np.where(np.isnan(rows["value"]), [rows["lower"], rows["upper"]], rows["value"])[:, is_range]
    bounds, at = np.unique(ends, return_inverse=True)
    shown = [
        str(bound).removesuffix("+00:00").removesuffix(" 00:00:00") if events.dated else f"{bound:.12g}"
        for bound in _in_units(bounds, events)
    ]

    def spell(lower: int, upper: int) -> str:
        if np.isinf(bounds[lower]) or np.isinf(bounds[upper]):
            return f"up to {shown[upper]}" if np.isinf(bounds[lower]) else f"above {shown[lower]}"
        return shown[lower] if lower == upper else f"{shown[lower]} to {shown[upper]}"

    codes, pairs = pd.factorize(np.array([len(bounds), 1]) @ at.reshape(2, -1))
    names[is_range] = np.array([spell(*divmod(pair, len(bounds))) for pair in pairs.tolist()], object)[codes]
    return names


def _times(frame: pd.DataFrame, packed: Packed, markets: NDArray[Any], bars: NDArray[Any]) -> Any:
    return bar_times(frame, packed.lengths, markets.astype(np.int64), bars.astype(np.int64))


def _warn_of_latest(rows: NDArray[Any], events: Events) -> None:
    """A young event's prices often contradict each other, so a path warns only of its end."""
    latest = rows[np.diff(rows["event"], append=-1) != 0]
    warn_of_contradictions(events.labels, latest["event"], latest["status"])


def event_distribution(
    X: Histories,
    model: ModelSource = None,
    *,
    path: bool = False,
    outcome_prior: OutcomePrior | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """The probability of each outcome of each event, now or after every bar. They sum to one in each event.

    Parameters
    ----------
    X : histories
        With the columns ``event_id`` and ``event_kind``, and for strikes and brackets ``lower`` and ``upper``. If the
        quantity is published on a grid, ``step`` gives it. Markets with no kind are left out.
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        An estimator gives its forecast, and a model its posterior.
    path : bool
        Whether to give the rows of each moment at which a bar of the event ended, from the bars up to it. An event of
        more than 32 contracts has rows only for the moments at which `posterior_path` reads it.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    n_jobs, random_state
        As for `infer`.

    Returns
    -------
    DataFrame indexed by ``event_id``, with ``path=True`` by ``step``, and by ``outcome``
        An outcome is an exclusive contract, named by its market; a range between strikes, such as "3.5 to 3.7", or the
        one value that it holds; or "another", if the contracts leave room for one. Ranges come in rising order, and
        other contracts from the favourite down. The columns are ``probability``; the ``prior``, from the contracts'
        priors; ``market_id``, for a contract; the range's ``lower`` and ``upper``, missing at an open end; its
        ``value``, if it holds just one; and ``separated``, which is true once the odds on the likeliest outcome
        against this one are over 19 to 1. A path begins with ``time``, if X has it.

    Examples
    --------
    >>> X = {"price": [[0.6, 0.65], [0.4, 0.45]], "event_id": ["cup"] * 2, "event_kind": ["exclusive"] * 2}
    >>> float(event_distribution(X)["probability"].sum().round(9))
    1.0
    """
    source = resolve_source(model, outcome_prior)
    frame = as_frame(X)
    packed, events = _prepare(frame, source)
    work = _core.event_distribution_path if path else _core.event_distribution
    with running(n_jobs) as run:
        rows = work(_pipeline(source, random_state, path), packed.core, run)
    table = distribution_table(rows, packed.index, events, path)
    if path and (times := _times(frame, packed, rows["latest_market"], rows["latest_bar"])) is not None:
        table.insert(0, "time", times)
    return table


def distribution_table(
    rows: NDArray[Any], markets: "pd.Index[Any]", events: Events, path: bool = False
) -> pd.DataFrame:
    _warn_of_latest(rows, events)
    names = _outcome_names(rows, markets, events)
    codes, outcomes = pd.factorize(names)
    steps = rows["moment"].astype(np.int64)
    levels: list[Any] = [
        events.labels,
        np.arange(steps.max(initial=-1) + 1),
        pd.Index(outcomes, dtype=object, tupleize_cols=False),
    ]
    places_in_levels: list[Any] = [rows["event"], steps, codes]
    index = pd.MultiIndex(levels, places_in_levels, names=["event_id", "step", "outcome"], verify_integrity=False)
    columns = {name: rows[name] for name in ("probability", "prior")}
    columns["market_id"] = np.where(rows["market"] >= 0, names, np.array(None))
    for name in ("lower", "upper", "value"):
        columns[name] = _in_units(np.where(np.isinf(rows[name]), np.nan, rows[name]), events)
    return pd.DataFrame(columns | {"separated": rows["separated"]}, index=index if path else index.droplevel("step"))


def event_summary(
    X: Histories,
    model: ModelSource = None,
    *,
    quantiles: Sequence[float] = QUANTILES,
    realised: Realised = None,
    path: bool = False,
    outcome_prior: OutcomePrior | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """Each event's implied quantity, and how much its history has settled: now, or after every bar.

    A price at the lowest tick is read as "at most this". A number that the prices do not determine is missing, and
    ``status`` says why.

    Parameters
    ----------
    X, model, path, outcome_prior, n_jobs
        As for `event_distribution`.
    quantiles : sequence of probabilities
        Each gives a column, as 0.05 gives ``q5`` and 0.975 gives ``q97.5``.
    realised : Series or dict, by ``event_id``, optional
        The values that the quantities turned out to have. By default they are X's column ``realised``, which the
        readers fill where the venue gives them. Later prices know the value, so a row after the event's ``event_time``
        has the scores of the distribution at that time. With no ``event_time``, end the histories before the release.
    random_state : int, optional
        As for `infer`. It also seeds the randomised ``pit``.

    Returns
    -------
    DataFrame indexed by ``event_id``, and with ``path=True`` by ``step``
        ``time``, if X has it. Of the quantity: ``mean``, ``median``, ``sd``, ``skew`` and the quantiles, and in
        ``lower_tail`` and ``upper_tail`` the probability beyond the outermost strikes. With realised values:
        ``realised``; the ``surprise``, which is that less the mean; ``pit``, the randomised probability integral
        transform; and ``crps``, the continuous ranked probability score. For every event: the ``entropy`` of its
        outcomes, the ``entropy_removed`` since the priors, and ``information_gain``, the divergence from them, all in
        nats; ``n_unseparated``, the outcomes that are not yet ``separated``; ``n_contracts``; and ``status``, which is
        "ok" or words joined by "+", such as "continuous" where X gives no ``step``.

    Examples
    --------
    >>> X = pd.DataFrame({"price": [[0.99], [0.8], [0.2], [0.01]], "lower": [4.0, 4.1, 4.2, 4.3]})
    >>> X = X.assign(event_id="jobs", event_kind="nested", step=0.1)
    >>> event_summary(X, realised={"jobs": 4.3}).loc["jobs", ["median", "surprise"]].astype(float).round(2).tolist()
    [4.2, 0.1]
    """
    source = resolve_source(model, outcome_prior)
    frame = as_frame(X)
    packed, events = _prepare(frame, source)
    if realised is None and "realised" in frame and packed.contracts is not None:
        is_given = (packed.contracts.kinds > 0) & frame["realised"].notna().to_numpy()
        realised = frame["realised"][is_given].set_axis(events.labels[packed.contracts.codes[is_given]])
    known = realised_by_event(realised, events, random_state)
    query = _core.EventQuery(np.append(0.5, quantiles), [], known)
    rows, values, _ = _summarise(source, packed, query, path, n_jobs, random_state)
    if known:
        check_one_clock(frame)
    if (is_late := rows["status"] & _core.AFTER_EVENT_TIME > 0).any():
        timeline = Timeline(frame, None)
        kept = timeline.at(timeline.ends)["bars"].astype(np.int64)
        earlier = source.pack(timeline.histories(np.flatnonzero(kept), kept[kept > 0]))
        scores = _scores(source, earlier, events, known, n_jobs, random_state).reindex(rows["event"][is_late])
        for name in _SCORES:
            rows[name][is_late] = scores[name]
    table = summary_table(rows, values, quantiles, realised is not None, events, path)
    if (times := _times(frame, packed, rows["market"], rows["bar"])) is not None:
        table.insert(0, "time", times)
    return table


def event_cdf(
    X: Histories,
    values: ArrayLike,
    model: ModelSource = None,
    *,
    path: bool = False,
    outcome_prior: OutcomePrior | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """The probability that each event's quantity is at most each of these values.

    Parameters
    ----------
    X, model, path, outcome_prior, n_jobs, random_state
        As for `event_distribution`.
    values : number or sequence of numbers
        They are times if the strikes are.

    Returns
    -------
    DataFrame indexed by ``event_id``, and with ``path=True`` by ``step``
        A column for each value. It is missing for an event with no quantity, and for a value beyond the outermost
        strike if more than a fifth of the probability lies there. The rows are those of `event_summary`.

    Examples
    --------
    >>> X = pd.DataFrame({"price": [[0.8], [0.3]], "lower": [4.1, 4.2], "event_id": "jobs", "event_kind": "nested"})
    >>> event_cdf(X.assign(step=0.1), [4.1, 4.15, 4.2, 4.3]).round(2).loc["jobs"].tolist()
    [0.2, 0.2, 0.7, nan]
    """
    source = resolve_source(model, outcome_prior)
    packed, events = _prepare(as_frame(X), source)
    columns, query = cdf_query(values, events, int(packed.lengths.sum()) if path else len(events.labels))
    rows, _, found = _summarise(source, packed, query, path, n_jobs, random_state)
    return cdf_table(rows, found, columns, events, path)


def _summarise(
    source: Source, packed: Packed, query: _core.EventQuery, path: bool, n_jobs: int | None, random_state: RandomState
) -> tuple[NDArray[Any], Floats, Floats]:
    work = _core.event_summary_path if path else _core.event_summary
    with running(n_jobs) as run:
        return work(_pipeline(source, random_state, path), packed.core, query, run)


def _scores(
    source: Source, part: Packed, events: Events, known: Known, n_jobs: int | None, random_state: RandomState
) -> pd.DataFrame:
    """The scores of a part of X, which may lack some of its `events`, indexed by their codes in the whole."""
    if part.contracts is None:
        return pd.DataFrame(columns=_SCORES, dtype=float)
    codes = events.labels.get_indexer(part.contracts.labels)
    query = _core.EventQuery([], [], {own: known[code] for own, code in enumerate(codes.tolist()) if code in known})
    rows = _summarise(source, part, query, False, n_jobs, random_state)[0]
    return pd.DataFrame({name: rows[name] for name in _SCORES}, codes[rows["event"]])


def realised_by_event(realised: Realised, events: Events, random_state: RandomState) -> Known:
    """By the position of each event's label: its value, and a uniform draw that depends on the label and seed alone."""
    if realised is None:
        return {}
    if not isinstance(realised, pd.Series | Mapping):
        raise TypeError(f"realised must be a Series or a dict, by event_id, not {type(realised).__name__}")
    given = pd.Series(realised, dtype=None if len(realised) else float)
    positions = events.labels.get_indexer(given.index)
    if len(given) and len(events.labels) and (positions < 0).all():
        raise ValueError(
            f"realised names no event of X: it begins with {given.index[0]!r}, and X with {events.labels[0]!r}"
        )
    values = pd.Series(_numbers(given, "realised", events), positions)[positions >= 0].dropna().groupby(level=0)
    if (is_unclear := values.nunique() > 1).any():
        raise ValueError(
            f"event {events.labels[is_unclear.index[is_unclear]].tolist()[0]!r} has more than one realised value"
        )
    first, seed = values.first(), to_seed(random_state)
    keys = np.array([f"{seed} {label}" for label in events.labels[first.index]], object)
    draws = pd.util.hash_array(keys) / 2.0**64
    return dict(zip(first.index.tolist(), zip(first.tolist(), draws.tolist(), strict=True), strict=True))


def cdf_query(values: ArrayLike, events: Events, most_rows: int) -> tuple["pd.Index[Any]", _core.EventQuery]:
    """The columns of `event_cdf`, and what to ask the core."""
    given: Any = values if np.ndim(values) else [values]
    columns = pd.Index(given, name="value")
    if most_rows * len(columns) > _MOST_PROBABILITIES:
        raise ValueError(
            f"{len(columns):,} values in up to {most_rows:,} rows pass the limit of {_MOST_PROBABILITIES:,} "
            "probabilities; ask for fewer values or events at a time"
        )
    return columns, _core.EventQuery([], _numbers(columns, "values", events), {})


def _row_index(codes: Integers, events: Events, path: bool) -> "pd.Index[Any]":
    if not path:
        return events.labels[codes]
    steps = places(np.bincount(pd.factorize(codes)[0]))
    levels: list[Any] = [events.labels, np.arange(steps.max(initial=-1) + 1)]
    places_in_levels: list[Any] = [codes, steps]
    return pd.MultiIndex(levels, places_in_levels, names=["event_id", "step"])


def cdf_table(
    rows: NDArray[Any], values: Floats, columns: "pd.Index[Any]", events: Events, path: bool = False
) -> pd.DataFrame:
    _warn_of_latest(rows, events)
    return pd.DataFrame(values.reshape(len(rows), len(columns)), _row_index(rows["event"], events, path), columns)


def summary_table(
    rows: NDArray[Any], values: Floats, levels: Sequence[float], is_scored: bool, events: Events, path: bool = False
) -> pd.DataFrame:
    """`values` holds each row's median, and then its quantiles at `levels`."""
    _warn_of_latest(rows, events)
    median, *others = (_in_units(column, events) for column in values.reshape(-1, 1 + len(levels)).T)
    scores = {
        "realised": _in_units(rows["realised"], events),
        "surprise": _differences(rows["surprise"], events),
        "pit": rows["pit"],
        "crps": _differences(rows["crps"], events),
    }
    codes, statuses = pd.factorize(rows["status"])
    columns = {
        "mean": _in_units(rows["mean"], events),
        "median": median,
        "sd": _differences(rows["sd"], events),
        "skew": rows["skew"],
        **{f"q{100 * level:.10g}": column for level, column in zip(levels, others, strict=True)},
        **(scores if is_scored else {}),
        **{name: rows[name] for name in ("lower_tail", "upper_tail", "entropy")},
        "entropy_removed": rows["prior_entropy"] - rows["entropy"],
        "information_gain": rows["information_gain"],
        **{name: rows[name].astype(np.int64) for name in ("n_unseparated", "n_contracts")},
        "status": np.array(list(map(_core.describe_event_status, statuses.tolist())), object)[codes],
    }
    return pd.DataFrame(columns, index=_row_index(rows["event"], events, path))
