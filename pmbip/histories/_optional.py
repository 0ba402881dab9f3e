"""The quotes and times that X may hold. A column of one of their names that holds something else is not read."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .._common._arrays import Floats, Integers, Ragged, as_lists, is_list, list_column, list_lengths, market_at, ragged

QUOTES = ("bid", "ask", "bid_size", "ask_size")
SCHEDULE = ("close_time", "event_time", "withdrawn_time")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def to_seconds(times: Any) -> Floats | None:
    """An Arrow array of timestamps, dates, durations or numbers, in seconds since 1970; None for other types."""
    if pa.types.is_date(times.type):
        times = times.cast(pa.timestamp("ms"))
    per_second: float = 1
    if pa.types.is_timestamp(times.type) or pa.types.is_duration(times.type):
        times, per_second = times.view(pa.int64()), _PER_SECOND[times.type.unit]
    if not (pa.types.is_integer(times.type) or pa.types.is_floating(times.type) or pa.types.is_null(times.type)):
        return None
    values = times.to_numpy(zero_copy_only=False)
    return np.asarray(values if per_second == 1 else values / per_second, float)


def moments_in_seconds(moments: Any, errors: Any = "raise") -> Floats:
    """A sequence of numbers, timestamps or ISO 8601 text, in seconds since 1970. A time without a zone is in UTC."""
    values = pd.Index(moments).infer_objects()
    if isinstance(values, pd.DatetimeIndex):
        return np.asarray(to_seconds(pa.array(values)))
    if pd.api.types.is_numeric_dtype(values):
        return np.asarray(values.to_numpy(float, na_value=np.nan))
    return np.asarray(to_seconds(pa.array(pd.to_datetime(values, utc=True, errors=errors, format="ISO8601"))))


def quotes(frame: pd.DataFrame) -> dict[str, Ragged]:
    """The list columns ``bid`` and ``ask``, and their sizes."""
    return {name: ragged(frame[name]) for name in QUOTES if name in frame and holds_lists(frame[name])}


def mids(bid: Ragged, ask: Ragged, index: "pd.Index[Any]") -> Any:
    """A column of prices for histories of quotes alone. A bar that lacks a quote keeps the mid before it."""
    lengths = bid.stops - bid.starts
    if (unequal := lengths != ask.stops - ask.starts).any():
        raise ValueError(f"{market_at(index, unequal)}: bid and ask must be equally long")
    mid = pd.Series((bid.values + ask.values) / 2).groupby(np.repeat(np.arange(len(lengths)), lengths)).ffill()
    return list_column(mid.to_numpy(), lengths)


def holds_lists(column: "pd.Series[Any]") -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        return is_list(column.dtype.pyarrow_dtype)
    present = np.flatnonzero(column.notna()) if column.dtype == object else np.arange(0)
    return len(present) > 0 and np.ndim(column.iloc[present[0]]) > 0


def times(frame: pd.DataFrame, bars: Integers) -> dict[str, Ragged]:
    """The list column ``time``. A market's times are unknown unless it has one for each of its `bars`."""
    try:
        lists = as_lists(frame["time"]) if "time" in frame else None
    except (pa.ArrowException, TypeError):  # Cells of mixed types.
        return {}
    if lists is None or not hasattr(lists, "value_lengths") or (seconds := to_seconds(lists.flatten())) is None:
        return {}
    lengths = list_lengths(lists)
    starts = np.cumsum(lengths) - lengths
    return {"time": Ragged(seconds, starts, starts + np.where(lengths == bars, lengths, 0))}


def schedule(frame: pd.DataFrame) -> dict[str, Floats]:
    """The columns that give each market one time, NaN where it is unknown."""
    names = [name for name in SCHEDULE if name in frame and not holds_lists(frame[name])]
    found = {name: moments_in_seconds(frame[name], errors="coerce") for name in names}
    if "withdrawn_time" in found:
        given, seconds = frame["withdrawn_time"], found["withdrawn_time"]
        # False and 0 would read as 1970, and so withdraw a contract that they were meant to keep.
        if (bad := given.notna().to_numpy() & (np.isnan(seconds) | np.isin(seconds, (0, 1)))).any():
            raise ValueError(
                f"withdrawn_time must hold timestamps, ISO 8601 text or seconds, or None, not {given[bad].iloc[0]!r}"
            )
    return found
