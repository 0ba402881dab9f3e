"""Which markets are independent, which train and which are scored. An event is never on both sides."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._common._arrays import Flags, Floats, Integers
from ..histories._labels import event_codes
from ..histories._optional import are_dates, schedule
from ..histories._timeline import Timeline, last_in

_DAY = 86400
#: A day that holds more of the events than this leaves too few others to fit on.
_LARGEST_FOLD = 0.75
#: A price this near to 0 or 1 may show the result.
_NEAR = 0.0301


class Fold(NamedTuple):
    repeat: int
    number: int
    train: Flags
    test: Flags
    #: The fold scores the forecasts that are made after the first of these moments, and by the second.
    period: tuple[float, float] = (-np.inf, np.inf)


def _settling_times(timeline: Timeline) -> Floats:
    """When each event's prices came to rest near 0 or 1 for good, or else its last bar."""
    in_doubt = np.where(np.abs(timeline.prices - 0.5) < 0.5 - _NEAR, np.arange(len(timeline.prices)), -1)
    last_in_doubt = np.maximum.reduceat(in_doubt, timeline.firsts)
    settled = np.clip(last_in_doubt + 1, timeline.firsts, timeline.firsts + timeline.bars - 1)
    times = timeline.latest(np.where(last_in_doubt < 0, np.nan, timeline.times[settled]))
    return np.where(np.isnan(times), timeline.ends, times)


def resolution_days(timeline: Timeline, ends: Floats, events: Integers) -> Integers:
    """A code for the day on which each market's event resolved, in time order. An undated event has its own.

    `ends` is NaN where no column says when that was.
    """
    if timeline.has_dates:
        moments = np.where(np.isnan(ends), _settling_times(timeline), ends)
    else:
        dates = [
            times for name, times in schedule(timeline.frame).items() if name != "withdrawn_time" and are_dates(times)
        ]
        moments = np.fmin.reduce([np.full(len(events), np.nan), *dates])
    moments = last_in(events, moments)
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
    ends = last_in(units, ends)
    in_order = np.sort(ends[is_used])
    dates = np.unique(in_order[np.maximum(len(in_order) * np.arange(1, n_splits + 1) // (n_splits + 1) - 1, 0)])
    for number, (start, stop) in enumerate(zip(dates, [*dates[1:], np.inf], strict=True)):
        yield Fold(0, number, is_used & (ends <= start), is_used & (ends > start), (start, stop))
