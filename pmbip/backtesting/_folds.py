"""Which markets are independent, which train and which are scored. An event is never on both sides."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._common._arrays import Flags, Floats, Integers
from ..histories._decided import settling_times
from ..histories._labels import event_codes
from ..histories._timeline import Timeline

_DAY = 86400
#: A day that holds more of the events than this leaves too few others to fit on.
_LARGEST_FOLD = 0.75
#: Standard errors at which the lengths of histories plainly depend on their outcomes.
_PLAINLY = 3.5


class Fold(NamedTuple):
    repeat: int
    number: int
    train: Flags
    test: Flags
    #: The fold scores the forecasts that are made after the first of these moments, and by the second.
    period: tuple[float, float] = (-np.inf, np.inf)


def _last_in(groups: Integers, values: Floats) -> Floats:
    """For each market, the greatest known value in its group."""
    last = np.full(groups.max() + 1, np.nan)
    np.fmax.at(last, groups, values)
    return last[groups]


def resolution_days(timeline: Timeline, events: Integers) -> Integers:
    """A code for the day on which each market's event resolved, in time order. An undated event has its own."""
    moments = timeline.dates("event_time")
    if np.isnan(moments).any():
        others = settling_times(timeline) if timeline.has_dates else timeline.dates("close_time", "coerce")
        moments = np.where(np.isnan(moments), others, moments)
    moments = _last_in(events, moments)
    is_dated = ~np.isnan(moments)
    if not is_dated.any():
        return events
    # A day begins in the longest stretch of the clock in which no event ends, so that one night is not cut in two.
    clock = np.unique(moments[is_dated] % _DAY)
    gaps = np.diff(clock, append=clock[0] + _DAY)
    days = (moments - clock[gaps.argmax()] - gaps.max() / 2) // _DAY
    return event_codes(np.where(is_dated, days, np.nanmax(days) + 1 + events))


def can_deal_by(clusters: Integers, events: Integers) -> bool:
    sizes = np.bincount(clusters[np.unique(events, return_index=True)[1]])
    return bool(sizes.max() <= _LARGEST_FOLD * sizes.sum())


def random_folds(
    units: Integers, is_used: Flags, n_splits: int, n_repeats: int, random: np.random.Generator
) -> Iterator[Fold]:
    """Days or events dealt at random into folds, each scored after a fit on the others."""
    known = np.unique(units[is_used])
    for repeat in range(n_repeats):
        dealt = np.full(units.max() + 1, -1)
        dealt[known] = random.permutation(len(known)) % n_splits
        for number in range(min(n_splits, len(known))):
            is_held_out = dealt[units] == number
            yield Fold(repeat, number, is_used & ~is_held_out, is_used & is_held_out)


def forward_folds(units: Integers, is_used: Flags, n_splits: int, ends: Floats) -> Iterator[Fold]:
    """A fit at `n_splits` dates, on what had ended by each. A forecast comes from the last fit before it is made."""
    ends = _last_in(units, ends)
    in_order = np.sort(ends[is_used])
    dates = np.unique(in_order[np.maximum(len(in_order) * np.arange(1, n_splits + 1) // (n_splits + 1) - 1, 0)])
    for number, (start, stop) in enumerate(zip(dates, [*dates[1:], np.inf], strict=True)):
        yield Fold(0, number, is_used & (ends <= start), is_used & (ends > start), (start, stop))


def ends_depend_on_outcomes(timeline: Timeline, outcomes: Flags) -> bool:
    """Whether markets without an ``event_time`` ended sooner under one outcome, as "by this date" markets do.

    A cut that is placed from such an end knows something of the outcome, and a right price then looks biased.
    """
    chosen = ~timeline.is_stated
    lives = pd.Series((timeline.ends - timeline.starts)[chosen]).rank().to_numpy()
    first = timeline.prices[timeline.firsts][chosen]
    if len(np.unique(lives)) < 2:
        return False
    surprises = outcomes[chosen] - first
    terms = np.bincount(timeline.events[chosen], (lives - lives.mean()) * (surprises - surprises.mean()))
    return bool(abs(terms.sum()) > _PLAINLY * np.sqrt((terms**2).sum()))
