"""The backtest: from histories and settings to held-out forecasts."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._common._arguments import count
from .._common._arrays import Flags, Floats, Integers, market_at
from .._common._run import RandomState, to_seed
from ..forecast._costs import FeeLike, check_share, to_fee
from ..histories._decided import Decided, SafeEnds, check_decided, safe_ends
from ..histories._frame import Histories, as_frame, market_index, pack
from ..histories._labels import encode_outcomes, event_codes, events_of, one_for_each
from ..histories._timeline import Timeline
from . import _folds
from ._design import Design
from ._forecasts import Forecaster, as_classifier, for_folds, market_estimators_in, yes_column
from ._horizons import Cut, Horizon, Prices, cut_at, cuts_along
from ._result import BacktestResult

#: Far more than a history has distinct states worth scoring.
MAX_CUTS = 1000


def backtest(
    estimator: Any,
    X: Histories,
    y: ArrayLike,
    *,
    groups: ArrayLike | str | None = None,
    cluster: Literal["day", "event"] = "day",
    split: Literal["event", "forward"] = "event",
    n_splits: int = 5,
    n_repeats: int = 1,
    horizons: Horizon | Iterable[Horizon] | None = None,
    n_cuts: int = 10,
    decided: Decided = "cut",
    fee: FeeLike = "kalshi",
    spread: float | None = None,
    min_edge: float = 0.0,
    clip: float = 0.005,
    random_state: RandomState = 0,
) -> BacktestResult:
    """Score an estimator on held-out events against the market's own prices, and trade on its forecasts.

    Parameters
    ----------
    estimator : classifier, LatentTypeModel or None
        Anything with ``predict_proba``, such as a pipeline. It is cloned for each fold, and fitted on outcomes as 1
        and 0. A model, or None, stands for ``MarketOutcomeEstimator(model)``.
    X : histories
        Bars after an event's ``event_time``, if X has that column and ``time``, are never used.
    y : array-like of shape (n_markets,)
        YES is found as by `MarketOutcomeEstimator`, with the estimator's ``pos_label``.
    groups : array-like or the name of a column, optional
        Each market's event; by default the estimator's ``event`` column.
    cluster : {"day", "event"}
        What is independent, for the folds and the intervals. Events that resolve on one day share its surprises, so
        choose ``"event"`` only if you know that yours do not.
    split : {"event", "forward"}
        ``"event"`` deals days or events at random into folds, and checks any win forward in time. ``"forward"`` fits
        only on events that had ended before each forecast was made, so the earliest are not scored.
    n_splits : int
    n_repeats : int
        How many times they are dealt afresh. Each market's losses are averaged over the repeats.
    horizons : one or several, optional
        A number is a share of each event's life. A duration, such as ``"1D"``, is the time before its
        ``event_time``, or else before its last bar. Every list column is cut, for training and scoring alike; other
        columns are passed as they are. A market with no price by then is left out.
    n_cuts : int
        Without ``horizons``, each fold is fitted once and scored at this many even cuts along each history.
    decided : {"cut", "keep"}
        Where the last prices look decided, ``"cut"`` uses only the part of each history that does not.
    fee, spread
        As for `expected_value`.
    min_edge : float
        A market is traded once, at the first cut where the expected profit on a contract is above this.
    clip : float
        All probabilities are scored within [clip, 1 - clip].
    random_state : int, generator or None

    Returns
    -------
    BacktestResult
    """
    n_splits, n_repeats = count("n_splits", n_splits, 2), count("n_repeats", n_repeats, 1)
    _check_settings(cluster, split, n_repeats, n_cuts, clip)
    check_decided(decided)
    check_share("spread", spread)
    check_share("min_edge", min_edge)
    fee, seed = to_fee(fee), to_seed(random_state)

    estimator = as_classifier(estimator)
    inner = next(reversed(market_estimators_in(estimator)), None)
    column = "event_id" if inner is None else inner.event
    frame = as_frame(X)
    if "event_id" not in frame and "event_id" in frame.index.names:
        frame = frame.assign(event_id=frame.index.get_level_values("event_id"))
    names, events = _events(frame, groups, column or "event_id")
    pack(frame)
    outcomes, classes, yes = encode_outcomes(frame, y, None if inner is None else inner.pos_label)
    clock = "event_id" if "event_id" in frame else column if column in frame else None
    # The model and the baseline must weigh the markets alike, or the weights would pass for the history's gain.
    weighed_by = events_of(frame, column) if column is None or column in frame else events
    if inner is not None and column is not None and column not in frame:
        frame = frame.assign(**{column: events})
    timeline = Timeline(frame, clock)
    if timeline.has_dates and not timeline.is_timed.all():
        raise ValueError(f"{market_at(market_index(frame), ~timeline.is_timed)}: there must be one time for each price")
    if split == "forward" and not timeline.has_dates:
        raise ValueError("split='forward' needs a column 'time' of timestamps in X")

    limits, notes = safe_ends(timeline, outcomes) if decided == "cut" else SafeEnds(timeline.ends, [])
    plans = _plans(timeline, horizons, n_cuts, limits)
    clusters = _folds.resolution_days(timeline, events) if cluster == "day" else events
    units = clusters if _folds.can_deal_by(clusters, events) else events
    forecaster = Forecaster(
        for_folds(estimator),
        timeline,
        Prices(timeline, limits),
        outcomes,
        yes_column(estimator, classes[yes]),
        weighed_by,
    )
    facts = {"event": events, "event_id": names, "cluster": clusters, "outcome": outcomes.astype(int)}

    def folds(is_used: Flags, is_forward: bool) -> Iterator[_folds.Fold]:
        if is_forward:
            return _folds.forward_folds(units, is_used, n_splits, timeline.ends)
        if (n_events := len(np.unique(events[is_used]))) < n_splits:
            raise ValueError(
                f"{n_splits} folds need at least {n_splits} events, but there are {n_events}; lower n_splits"
            )
        return _folds.random_folds(units, is_used, n_splits, n_repeats, np.random.default_rng(seed))

    def predictions(is_forward: bool) -> pd.DataFrame | None:
        pieces = forecaster.run((cuts, folds(cuts[-1].kept > 0, is_forward)) for cuts in plans)
        return _table(pieces, plans, timeline, facts) if pieces else None

    table = predictions(split == "forward")
    _require_scored(table, plans, split == "forward")
    assert table is not None
    design = Design(
        unit="day" if clusters.max() < events.max() else "event",
        is_along=horizons is None,
        is_forward=split == "forward",
        folds_share_a_day=units is not clusters and split != "forward",
        ends_depend_on_outcomes=decided == "cut" and _folds.ends_depend_on_outcomes(timeline, outcomes),
        notes=tuple(notes),
        fee=fee,
        spread=spread,
        min_edge=min_edge,
    )
    contracts = _contracts(timeline)
    result = BacktestResult(table, len(frame), clip, design, contracts)
    if split != "forward" and timeline.has_dates and result._claims_a_win():
        return BacktestResult(table, len(frame), clip, design, contracts, forward=predictions(True))
    return result


def _check_settings(cluster: str, split: str, n_repeats: int, n_cuts: int, clip: float) -> None:
    if cluster not in {"day", "event"}:
        raise ValueError(f"cluster must be 'day' or 'event', not {cluster!r}")
    if split not in {"event", "forward"}:
        raise ValueError(f"split must be 'event' or 'forward', not {split!r}")
    if split == "forward" and n_repeats > 1:
        raise ValueError("split='forward' has one set of folds, so n_repeats must be 1")
    if count("n_cuts", n_cuts, 1) > MAX_CUTS:
        raise ValueError(f"n_cuts must be at most {MAX_CUTS:,}, not {n_cuts:,}")
    if not 0 < clip < 0.5:
        raise ValueError(f"clip must lie strictly between 0 and 0.5, not {clip!r}")


def _events(frame: pd.DataFrame, groups: ArrayLike | str | None, column: str) -> tuple[Any, Integers]:
    """Each market's event as the user names it, and as a code. Without events, each market is its own."""
    if groups is not None and not isinstance(groups, str):
        names = one_for_each(frame, groups, "groups")
        return names, event_codes(names)
    name = column if groups is None else groups
    codes = events_of(frame, name, optional="event_id" if groups is None else None)
    return (frame[name] if name in frame else market_index(frame)).to_numpy(), codes


def _contracts(timeline: Timeline) -> pd.DataFrame:
    """Each market's place in its event. Bounds that are dates are counted in days."""
    table = timeline.frame.reindex(columns=["event_kind", "lower", "upper"])
    table["event_kind"] = table["event_kind"].astype("string").fillna("").str.strip().str.lower().astype(object)
    for name in ("lower", "upper"):
        is_dated = pd.api.types.is_datetime64_any_dtype(table[name])
        bounds = timeline.dates(name) / 86400 if is_dated else pd.to_numeric(table[name], errors="coerce").astype(float)
        table[name] = np.where(np.isfinite(bounds), bounds, np.nan)
    return table.assign(siblings=timeline.events)


def _plans(timeline: Timeline, horizons: Any, n_cuts: int, limits: Floats) -> list[list[Cut]]:
    """The cuts that each fit is scored at."""
    if horizons is None:
        return [cuts_along(timeline, n_cuts, limits)]
    chosen = dict.fromkeys(horizons) if isinstance(horizons, Iterable) and not isinstance(horizons, str) else [horizons]
    if not chosen:
        raise ValueError("horizons is empty")
    return [[cut_at(timeline, horizon, limits)] for horizon in chosen]


def _table(pieces: list[Any], plans: list[list[Cut]], timeline: Timeline, facts: dict[str, Any]) -> pd.DataFrame:
    order = {cut.horizon: place for place, cut in enumerate(cut for cuts in plans for cut in cuts)}
    pieces = sorted(pieces, key=lambda piece: order[piece["horizon"][0]])
    columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    rows, moments = columns["row"], columns.pop("moment")
    first = {name: columns.pop(name) for name in ("horizon", "repeat", "fold", "row")}
    first |= {name: values[rows] for name, values in facts.items()}
    if timeline.has_dates:
        first["time"] = pd.to_datetime(np.rint(moments * 1e6).astype(np.int64), unit="us", utc=True).array
        first["hours_left"] = (timeline.ends[rows] - moments) / 3600
    table = pd.DataFrame(first | columns, index=market_index(timeline.frame)[rows])
    return table.assign(horizon=table["horizon"].infer_objects())


def _require_scored(table: pd.DataFrame | None, plans: list[list[Cut]], is_forward: bool) -> None:
    scored = set() if table is None else set(table["horizon"].unique())
    for cuts in plans:
        if scored.isdisjoint(cut.horizon for cut in cuts):
            raise ValueError(
                f"at the horizon {cuts[-1].horizon!r} no fold has both outcomes to learn from"
                + ("; too few events end before later forecasts are made" if is_forward else "")
            )
