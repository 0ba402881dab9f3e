"""Where each market's bars lie in time, and the histories as they stood at earlier moments."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._common._arrays import Flags, Floats, Integers, as_lists, list_column, list_lengths
from . import _optional
from ._frame import price_lists
from ._labels import events_of

#: Seconds since 1970 are rounded by less than this.
_ROUNDING = 1e-6


class Timeline:
    """The clock of histories that `pack` has checked. The contracts of an event share one.

    Times are in seconds. A market without times has a clock of its own, which counts its bars.
    """

    def __init__(self, frame: pd.DataFrame, event: str | None) -> None:
        self.frame = frame
        self.prices, self.firsts, stops = prices = price_lists(frame)
        self.bars = stops - self.firsts
        lists = {"price": prices} | _optional.times(frame, self.bars)
        self.times, is_timed = _core.Histories(len(frame), lists, None, {}).bar_times()
        self.is_timed: Flags = is_timed > 0
        #: Whether the times are timestamps, and not plain numbers.
        self.has_dates = bool(self.is_timed.any()) and pa.types.is_temporal(as_lists(frame["time"]).type.value_type)
        self.events = events_of(frame, event if event in frame else None)
        self._clocks = np.where(self.is_timed, self.events, len(frame) + np.arange(len(frame)))
        stated = self.earliest(np.where(self.is_timed, self._event_times(), np.nan))
        #: Whether the market's event has an ``event_time`` to cut at.
        self.is_stated: Flags = ~np.isnan(stated)
        self.starts = self.earliest(self.times[self.firsts])
        #: The event's earliest ``event_time``, or else its last bar.
        self.ends: Floats = np.where(self.is_stated, stated, self.latest(self.times[stops - 1]))

    def _event_times(self) -> Floats:
        """On the clock of the bars. Dates cannot be placed among bars whose times are plain numbers."""
        if "event_time" in self.frame and pd.api.types.is_numeric_dtype(self.frame["event_time"]):
            return _optional.moments_in_seconds(self.frame["event_time"])
        return self.dates("event_time") if self.has_dates else np.full(len(self.frame), np.nan)

    def dates(self, name: str, errors: Any = "raise") -> Floats:
        """A column of dates, in seconds; NaN where there is none."""
        if name not in self.frame or pd.api.types.is_numeric_dtype(self.frame[name]):
            return np.full(len(self.frame), np.nan)
        try:
            return _optional.moments_in_seconds(pd.to_datetime(self.frame[name], errors, utc=True, format="mixed"))
        except (TypeError, ValueError) as error:
            raise ValueError(f"the column {name} must hold times: {error}") from None

    def earliest(self, values: Floats) -> Floats:
        """For each market, the least known value among those on its clock."""
        least = np.full(2 * len(values), np.nan)
        np.fmin.at(least, self._clocks, values)
        return least[self._clocks]

    def latest(self, values: Floats) -> Floats:
        return -self.earliest(-values)

    def at_share(self, share: float, ends: Floats | None = None) -> Floats:
        """The moments that lie this share of the way from each event's first bar to its end."""
        ends = self.ends if ends is None else ends
        return np.minimum(ends - (1 - share) * (ends - self.starts), ends)

    def bars_by(self, moments: Floats) -> Integers:
        """How many bars each market had by its moment. One bisection runs on all the markets at once."""
        low, high = np.zeros_like(self.bars), self.bars
        while (is_open := low < high).any():
            middle = (low + high - 1) // 2
            is_known = self.times[self.firsts + middle] <= moments + _ROUNDING
            low, high = np.where(is_open & is_known, middle + 1, low), np.where(is_open & ~is_known, middle, high)
        return low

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


def _positions(firsts: Integers, lengths: Integers) -> Integers:
    return np.arange(lengths.sum()) + np.repeat(firsts - np.cumsum(lengths) + lengths, lengths)
