"""The backtest: from histories and settings to held-out forecasts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._common._arguments import count
from .._common._run import RandomState, to_seed
from ..forecast._costs import FeeLike, check_share, fees_of
from ..histories._frame import Histories
from ..histories._hindsight import check_widths
from ..histories._labels import events_of
from ..histories._optional import moments_in_seconds
from ..histories._outside import outside_names
from ..histories._timeline import GROUPS, Decided, Timeline
from . import _folds
from ._design import Design
from ._forecasts import Forecaster, as_classifier, for_folds, market_estimators_in, yes_column
from ._horizons import Cut, Horizon
from ._outside import OutsideForecasts, names_in
from ._result import BacktestResult
from ._study import Study, frame_of, named_events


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
    fee: FeeLike = "venue",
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
        and 0. A model, or None, stands for ``MarketOutcomeEstimator(model)``. With ``outside`` forecasts, the same
        fit without them is one more baseline, ``market_alone``.
    X : histories
        Bars after an event's ``event_time`` are never fitted on, and are scored apart, in the result's ``after``.
        Rows with one ``market_id`` are one market.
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
        A number is a share of each event's life, and a duration, such as ``"1D"``, is the time before its end. That
        is its ``event_time``, or else its last bar; but its ``close_time`` where those depend on what happened. Every
        list column is cut, for training and scoring alike; other columns are passed as they are. If every outside
        forecast has one value for each market and no time, the default is 1.0, where alone they are known.
    n_cuts : int
        Without ``horizons``, each fold is fitted once and scored at this many ages that all events share, among the
        markets that are still open then.
    decided : {"cut", "keep"}
        ``"cut"`` leaves an event out of any cut at which all its prices are next to 0 or 1.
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
    if split not in {"event", "forward"}:
        raise ValueError(f"split must be 'event' or 'forward', not {split!r}")
    if split == "forward" and n_repeats > 1:
        raise ValueError("split='forward' has one set of folds, so n_repeats must be 1")
    if not 0 < clip < 0.5:
        raise ValueError(f"clip must lie strictly between 0 and 0.5, not {clip!r}")
    check_share("spread", spread)
    check_share("min_edge", min_edge)
    seed, is_forward = to_seed(random_state), split == "forward"

    estimator = as_classifier(estimator)
    inner = next(reversed(market_estimators_in(estimator)), None)
    column = "event_id" if inner is None else inner.event
    outside = OutsideForecasts(frame_of(X), outside_names(names_in(estimator)))
    frame = outside.frame
    if horizons is None and outside.names and outside.undated == outside.names:
        horizons = 1.0
    fees = fees_of(frame, fee)
    names, events = named_events(frame, groups, column or "event_id")
    # The model and the baseline must weigh the markets alike, or the weights would pass for the history's gain.
    weighed_by = events_of(frame, column) if column is None or column in frame else events
    timeline = Timeline(frame, column)
    settings: dict[str, str] = {"decided": decided}
    if inner is not None and groups is not None and column is not None and column not in frame:
        timeline.frame, settings["event"] = frame.assign(**{GROUPS: events}), GROUPS
    study = Study(timeline, y, None if inner is None else inner.pos_label, (names, events), cluster, decided)
    check_widths(frame, timeline.core, column, study.outcomes, events)
    if is_forward and not timeline.has_dates:
        raise ValueError("split='forward' needs a column 'time' of timestamps in X")
    if (n_events := len(np.unique(events))) < n_splits and not is_forward:
        raise ValueError(f"{n_splits} folds need at least {n_splits} events, but there are {n_events}; lower n_splits")

    plans = study.plans(horizons, n_cuts)
    later_cuts = study.spread(n_cuts, is_after=True) if horizons is None else []
    units = study.clusters if _folds.can_deal_by(study.clusters, events) else events
    forecaster = Forecaster(
        for_folds(estimator, settings), study, yes_column(estimator, study.yes), weighed_by, outside
    )

    def folds(cuts: list[Cut], is_forward: bool) -> Iterator[_folds.Fold]:
        is_used = np.any([cut.kept > 0 for cut in cuts + later_cuts], axis=0) | (horizons is None)
        if is_forward:  # Markets that end early are no fair sample, so each waits for its scheduled end.
            return _folds.forward_folds(units, is_used, n_splits, np.maximum(study.ends, timeline.ends))
        return _folds.random_folds(units, is_used, n_splits, n_repeats, np.random.default_rng(seed))

    def predictions(is_forward: bool) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
        return forecaster.run(((cuts, folds(cuts, is_forward)) for cuts in plans), later_cuts, horizons is None)

    table, later_table = predictions(is_forward)
    lacking = (
        "no fold has both outcomes to learn from" + "; too few events end before later forecasts are made" * is_forward
    )
    if table is None:
        raise ValueError(lacking)
    scored = set(table["horizon"].unique())
    unscored = [cuts[0].horizon for cuts in plans if scored.isdisjoint(cut.horizon for cut in cuts)]
    design = Design(
        unit=study.unit,
        is_along=horizons is None,
        is_forward=is_forward,
        folds_share_a_day=units is not study.clusters and not is_forward,
        has_hindsight=study.has_hindsight,
        notes=(
            *study.notes,
            *outside.notes(timeline, [cut for cuts in plans for cut in cuts]),
            *(f"At the horizon {horizon} {lacking}." for horizon in unscored),
        ),
        fee=fees,
        spread=spread,
        min_edge=min_edge,
    )
    contracts = _contracts(timeline)

    def results(forward: pd.DataFrame | None, later_forward: pd.DataFrame | None) -> BacktestResult:
        result = BacktestResult(table, len(frame), clip, design, contracts, forward)
        if later_table is not None:
            later_design = replace(design, is_after=True)
            result.after = BacktestResult(later_table, len(frame), clip, later_design, contracts, later_forward)
        return result

    result = results(None, None)
    claims_a_win = result._claims_a_win() or (result.after is not None and result.after._claims_a_win())
    return results(*predictions(True)) if claims_a_win and timeline.has_dates and not is_forward else result


def _contracts(timeline: Timeline) -> pd.DataFrame:
    """Each market's place in its event. Bounds that are dates are counted in days."""
    table = timeline.frame.reindex(columns=["event_kind", "lower", "upper"])
    table["event_kind"] = table["event_kind"].astype("string").fillna("").str.strip().str.lower().astype(object)
    for name in ("lower", "upper"):
        if pd.api.types.is_datetime64_any_dtype(table[name]):
            table[name] = moments_in_seconds(table[name]) / 86400
        bounds = pd.to_numeric(table[name], errors="coerce").astype(float)
        table[name] = np.where(np.isfinite(bounds), bounds, np.nan)
    return table.assign(siblings=timeline.events)
