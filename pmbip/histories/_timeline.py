"""Where each market's bars lie in time, and the histories as they stood at earlier moments."""

from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._common._arrays import Flags, Floats, Integers, as_lists, list_column, list_lengths
from . import _optional
from ._frame import pack, price_lists
from ._labels import events_of

Decided: TypeAlias = Literal["cut", "keep"]
#: The column in which a backtest hands its ``groups`` to an estimator. They share a weight, but no clock.
GROUPS = "_groups"


def check_decided(decided: str) -> None:
    if decided not in {"cut", "keep"}:
        raise ValueError(f"decided must be 'cut' or 'keep', not {decided!r}")


def clocks_of(frame: pd.DataFrame, event: str | None) -> Integers:
    """Codes for the markets that are cut together: those with one ``event_id``, or else one value of `event`."""
    return events_of(frame, event if "event_id" not in frame and event in frame and event != GROUPS else "event_id")


class Timeline:
    """The clock of histories, which it checks. The contracts of an event share one.

    Times are in seconds, and markets without times count their bars. The core's calendar places the cuts. It gives
    each market at a cut as a record of its ``moment``, its ``bars`` by then, ``is_open`` and ``is_decided``.
    """

    def __init__(self, frame: pd.DataFrame, event: str | None) -> None:
        self.frame, self.event = frame, event
        self.core = pack(frame).core
        self.prices, self.firsts, stops = price_lists(frame)
        self.bars = stops - self.firsts
        self.times = self.core.bar_times()[0]
        self.events = clocks_of(frame, event)
        self._calendar = _core.Calendar(self.core, self.events, False)
        lives = self._calendar.lifetimes()
        self._clocks = lives["clock"]
        self.is_timed: Flags = lives["is_timed"]
        #: Whether the times are dates, and not a count from some other start.
        self.has_dates = bool(self.is_timed.any()) and (
            _optional.are_dates(self.times) or pa.types.is_temporal(as_lists(frame["time"]).type.value_type)
        )
        #: Whether the market's event has an ``event_time`` to cut at.
        self.is_stated: Flags = ~np.isnan(lives["event"])
        #: The event's first bar, its last before any ``event_time``, and its scheduled close.
        self.starts, self.lasts, self.closes = lives["start"], lives["last"], lives["close"]
        #: The event's earliest ``event_time``, or else its last bar.
        self.ends: Floats = np.where(self.is_stated, lives["event"], self.lasts)

    def latest(self, values: Floats) -> Floats:
        """For each market, the greatest known value among those on its clock."""
        return last_in(self._clocks, values)

    def at(self, moments: Floats) -> Any:
        """The markets at one moment each. No bar after ``event_time`` counts."""
        return self._calendar.at(moments)

    def spread(self, n_cuts: int, pools: Integers, is_after: bool) -> Any:
        """A row for each cut at a common age, before ``event_time`` or after it."""
        calendar = _core.Calendar(self.core, self.events, True) if is_after else self._calendar
        return calendar.spread(n_cuts, pools).reshape(n_cuts, -1)

    def for_fitting(self, keeps_decided: bool) -> Any:
        """A row for each of the fewest cuts that a fit can learn from."""
        return self._calendar.for_fitting(keeps_decided).reshape(-1, len(self.frame))

    def last_of(self, values: Any, kept: Integers) -> Floats:
        """Of `values`, which has one for every bar, each market's at its last kept bar; NaN where none is kept."""
        return np.where(kept > 0, values[self.firsts + kept - 1], np.nan)

    def histories(self, rows: Integers, kept: Integers) -> pd.DataFrame:
        """These rows of X, with the first `kept` bars of each in every list column that follows the bars."""
        frame, bars = self.frame.iloc[rows], self.bars[rows]
        if (kept == bars).all():
            return frame
        frame = frame.copy(deep=False)
        for name, (values, firsts, lengths) in self._lists.items():
            shorter = np.minimum(lengths[rows], kept - (lengths[rows] == bars - 1))
            frame[name] = list_column(pc.take(values, _positions(firsts[rows], shorter), boundscheck=False), shorter)
        return frame

    @cached_property
    def _lists(self) -> dict[Any, tuple[Any, Integers, Integers]]:
        """The list columns in which most markets have a value for each bar or for each move."""
        found = {}
        for name, column in self.frame.items():
            if (lists := as_lists(column)) is not None:
                lengths = list_lengths(lists)
                fits = np.isin(self.bars - lengths, (0, 1))[lengths > 0]
                if 2 * fits.sum() > len(fits):
                    found[name] = lists.flatten(), np.cumsum(lengths) - lengths, lengths
        return found


def last_in(groups: Integers, values: Floats) -> Floats:
    """For each market, the greatest known value in its group."""
    last = np.full(groups.max(initial=0) + 1, np.nan)
    np.fmax.at(last, groups, values)
    return last[groups]


def _positions(firsts: Integers, lengths: Integers) -> Integers:
    return np.arange(lengths.sum()) + np.repeat(firsts - np.cumsum(lengths) + lengths, lengths)
