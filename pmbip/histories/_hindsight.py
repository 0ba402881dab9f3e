"""Tests of whether the ends of markets depend on what happened, as no schedule can."""

from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._common._arrays import Flags, Floats, Integers
from ._bars import usual_width
from ._frame import price_lists
from ._timeline import Timeline

#: The standard errors at which a dependence is plain, and the cuts that are tested.
_PLAINLY, _TESTED_CUTS = 3, 10
#: An event was not yet due if more than this share of its scheduled life lay ahead when the data end.
_NOT_DUE = 0.1
EARLY_CLOSES = (
    "The time to close_time foretells the outcomes, so that column is not used. It must hold the end that was "
    "scheduled, and not the time at which an early result closed the market."
)
UNDUE = "{:,} markets were to close well after the last bar of X, so they have a result only because they ended early."


def _foretells(
    timeline: Timeline, values: Floats, kinds: Flags, pools: Integers, outcomes: Flags, events: Integers
) -> bool:
    """Whether a value for each market, which may be NaN, foretells how far its price is from the outcome.

    These are the score tests of an intercept and a slope that vary with the value's rank at each cut, among the
    markets of one pool and kind.
    """
    points = timeline.spread(_TESTED_CUTS, pools, False)
    steps, rows = np.nonzero(points["is_open"] & ~points["is_decided"] & ~np.isnan(values))
    price = timeline.last_of(timeline.prices, points["bars"])[steps, rows]
    peers = pd.Series(values[rows].round(9)).groupby((2 * pools + kinds)[rows] * _TESTED_CUTS + steps)
    ranks = (peers.rank() - 0.5) / peers.transform("size") - 0.5
    terms = ranks.to_numpy() * (outcomes[rows] - price)
    sums = np.array([np.bincount(events[rows], part) for part in (terms, terms * (2 * price - 1))])
    return bool((np.abs(sums.sum(axis=1)) > _PLAINLY * np.sqrt((sums**2).sum(axis=1))).any())


def ends_foretell(timeline: Timeline, ends: Floats, *facts: Any) -> bool:
    """Whether the time left to these ends foretells the outcomes. `facts` are the pools, outcomes and events."""
    scheduled = timeline.closes - timeline.starts
    return _foretells(timeline, (ends - timeline.starts) / np.where(scheduled > 0, scheduled, 1), scheduled > 0, *facts)


def check_widths(
    frame: pd.DataFrame, core: _core.Histories, event: str | None, outcomes: Flags, events: Integers
) -> None:
    """Refuse bars whose widths were chosen from how long each market lived, if they foretell the outcomes."""
    (times, is_timed), (_, firsts, stops) = core.bar_times(), price_lists(frame)
    rows = np.flatnonzero(is_timed & (stops - firsts > 2))  # A cut-off can shorten the last bar.
    starts = times[firsts[rows]]
    gaps, spans = (times[firsts[rows] + 1] - starts).round(), times[stops[rows] - 1] - starts
    # The span of a market's trades is within two bars of the span of its bars.
    follow_spans = ((usual_width(spans - 2 * gaps) <= gaps) & (gaps <= usual_width(spans + 2 * gaps))).all()
    if follow_spans and len(np.unique(gaps)) > 1:
        widths = np.full(len(frame), np.nan)
        widths[rows] = gaps
        if _foretells(Timeline(frame, event), widths, is_timed > 0, np.zeros_like(events), outcomes, events):
            raise ValueError(
                "the widths of the bars foretell the outcomes, because markets that ended sooner have narrower bars. "
                'Give them one width: read the trades with read_markets, or with a freq such as freq="1h"'
            )


def review_closes(timeline: Timeline, *facts: Any) -> tuple[Flags, Timeline]:
    """The markets that have a result only because they ended early, and the timeline that is fair to cut.

    That one lacks ``close_time`` if the column was moved to early results, as some venues do.
    """
    closes = timeline.closes
    is_undue = closes - timeline.times.max(initial=-np.inf) > _NOT_DUE * (closes - timeline.starts)
    is_undue &= is_undue.any() and ends_foretell(timeline, timeline.ends, *facts)
    if np.isnan(closes).all():
        return is_undue, timeline
    plain = Timeline(timeline.frame.drop(columns="close_time"), timeline.event)
    return is_undue, plain if ends_foretell(plain, np.where(is_undue, np.nan, closes), *facts) else timeline
