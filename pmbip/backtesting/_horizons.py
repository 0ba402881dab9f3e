"""Histories as they stood at a horizon."""

from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from .._common._arrays import Integers, as_lists, list_column, list_lengths, market_at, places
from ..histories._frame import pack

Horizon: TypeAlias = float | str | timedelta


class Cut(NamedTuple):
    """The markets that had a price by the horizon."""

    rows: Integers
    histories: pd.DataFrame
    #: When each forecast is made, in nanoseconds; None for histories without times.
    made_at: Integers | None


def _nanoseconds(values: Any) -> Integers:
    """NaT becomes the least integer."""
    return pd.DatetimeIndex(pd.to_datetime(values, utc=True)).as_unit("ns").to_numpy("datetime64[ns]").view(np.int64)


def _lead(horizon: Horizon) -> int:
    try:
        lead = pd.Timedelta(horizon)
    except (TypeError, ValueError):
        lead = None
    if not isinstance(lead, pd.Timedelta) or lead < pd.Timedelta(0) or str(horizon).replace(".", "").isdigit():
        raise ValueError(f"a horizon is a share in (0, 1] or a time before the event, such as '1D', not {horizon!r}")
    return lead.as_unit("ns").value


class Timeline:
    """Where each market's bars lie in time. No cut keeps a bar from after the market's ``event_time``."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._bars = pack(frame).lengths
        self._starts = np.cumsum(self._bars) - self._bars
        self._lists = {name: lists for name, column in frame.items() if (lists := as_lists(column)) is not None}
        self._times: Integers | None = None
        #: When each outcome began to be known: its ``event_time``, or else its last bar. None without times.
        self.ends: Integers | None = None
        stamps = self._lists.get("time")
        if stamps is None or not pa.types.is_temporal(stamps.type.value_type):
            return
        if (uneven := list_lengths(stamps) != self._bars).any():
            raise ValueError(f"{market_at(frame.index, uneven)}: there must be one time for each price")
        self._times = _nanoseconds(stamps.flatten().to_pandas())
        unordered = (self._times < np.roll(self._times, 1)) & (places(self._bars) > 0)
        if (faulty := np.logical_or.reduceat(unordered | (self._times == pd.NaT.value), self._starts)).any():
            raise ValueError(f"{market_at(frame.index, faulty)}: its times are missing or out of order")
        self.ends = self._times[self._starts + self._bars - 1]
        if "event_time" in frame:
            stated = _nanoseconds(frame["event_time"])
            self.ends = np.where(stated == pd.NaT.value, self.ends, stated)

    def cut(self, horizon: Horizon) -> Cut:
        if isinstance(horizon, Real) and not isinstance(horizon, np.timedelta64):
            if not 0 < float(horizon) <= 1:
                raise ValueError(f"a horizon that is a number is a share of the bars, in (0, 1], not {horizon!r}")
            available = self._bars if self.ends is None else self._bars_by(self.ends)
            kept = np.ceil(np.round(available * float(horizon), 9)).astype(np.int64)
            made_at = self.ends if horizon == 1 or self._times is None else self._times[self._starts + kept - 1]
        else:
            lead = _lead(horizon)
            if self.ends is None:
                raise ValueError(f"the horizon {horizon!r} needs a column 'time' of timestamps in X")
            made_at = self.ends - lead
            kept = self._bars_by(made_at)
        rows = np.flatnonzero(kept)
        if len(rows) == 0:
            raise ValueError(f"no market has a price by the horizon {horizon!r}")
        return Cut(rows, self._shortened(kept).iloc[rows], None if made_at is None else made_at[rows])

    def _bars_by(self, moments: Integers) -> Integers:
        assert self._times is not None
        return np.add.reduceat(self._times <= np.repeat(moments, self._bars), self._starts, dtype=np.int64)

    def _shortened(self, kept: Integers) -> pd.DataFrame:
        """Cuts every list column that has a value for each bar or for each move."""
        frame = self._frame.copy(deep=False)
        if (kept == self._bars).all():
            return frame
        for name, lists in self._lists.items():
            lengths = list_lengths(lists)
            if np.isin(self._bars - lengths, (0, 1))[lengths > 0].all():
                shorter = np.maximum(lengths - (self._bars - kept), 0)
                values = lists.flatten().filter(pa.array(places(lengths) < np.repeat(shorter, lengths)))
                frame[name] = list_column(values, shorter)
        return frame
