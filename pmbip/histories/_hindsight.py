"""Tests of whether the ends of markets depend on what happened, as no schedule can."""

from typing import Any

import numpy as np
import pandas as pd

from .._common._arrays import Flags, Floats, Integers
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


def ends_foretell(timeline: Timeline, ends: Floats, pools: Integers, outcomes: Flags, events: Integers) -> bool:
    """Whether the time left to these ends foretells how far a price is from the outcome. An end may be NaN.

    These are the score tests of an intercept and a slope that vary with the rank of the time left at each cut.
    """
    scheduled = timeline.closes - timeline.starts
    lives = (ends - timeline.starts) / np.where(scheduled > 0, scheduled, 1)
    points = timeline.spread(_TESTED_CUTS, pools, False)
    steps, rows = np.nonzero(points["is_open"] & ~points["is_decided"] & ~np.isnan(lives))
    price = timeline.last_of(timeline.prices, points["bars"])[steps, rows]
    peers = pd.Series(lives[rows].round(9)).groupby((2 * pools + (scheduled > 0))[rows] * _TESTED_CUTS + steps)
    ranks = (peers.rank() - 0.5) / peers.transform("size") - 0.5
    terms = ranks.to_numpy() * (outcomes[rows] - price)
    sums = np.array([np.bincount(events[rows], part) for part in (terms, terms * (2 * price - 1))])
    return bool((np.abs(sums.sum(axis=1)) > _PLAINLY * np.sqrt((sums**2).sum(axis=1))).any())


def review_closes(timeline: Timeline, *facts: Any) -> tuple[Flags, Timeline]:
    """The markets that have a result only because they ended early, and the timeline that is fair to cut.

    That one lacks ``close_time`` if the column was moved to early results, as some venues do. `facts` are the pools,
    outcomes and events.
    """
    closes = timeline.closes
    is_undue = closes - timeline.times.max(initial=-np.inf) > _NOT_DUE * (closes - timeline.starts)
    is_undue &= is_undue.any() and ends_foretell(timeline, timeline.ends, *facts)
    if np.isnan(closes).all():
        return is_undue, timeline
    plain = Timeline(timeline.frame.drop(columns="close_time"), timeline.event)
    return is_undue, plain if ends_foretell(plain, np.where(is_undue, np.nan, closes), *facts) else timeline
