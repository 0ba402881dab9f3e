"""The quotes and times that X may hold. A column of one of their names that holds something else is not read."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .._common._arrays import Floats, Integers, Ragged, as_lists, is_list, list_column, list_lengths, market_at, ragged

QUOTES = ("bid", "ask", "bid_size", "ask_size")
SCHEDULE = ("close_time", "event_time", "withdrawn_time")
_BLANKS, _SAMPLED_WORDS = {"", "nat", "nan"}, 100
#: Such dates are refused even where one order alone is possible, or a feed would be read for only part of each month.
_DAY_OR_MONTH_FIRST = r"(?:^|[\s,])\d\d?[-/. ]+\d\d?[-/. ]+\d\d"
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
#: Seconds since 1970 from 1979 to 2286. A thousand or a million times as much is a finer unit, and less is no date.
EARLIEST, _LATEST = 3e8, 1e10


def are_dates(seconds: Floats) -> bool:
    return bool((np.abs(seconds) >= EARLIEST).any())


def from_epoch(values: Floats) -> Floats:
    """Numbers in seconds, where their size shows them to be milli-, micro- or nanoseconds since 1970."""
    top = np.fmax.reduce(values, axis=None, initial=0)
    per_second = next((size for size in _PER_SECOND.values() if EARLIEST <= top / size < _LATEST), 1)
    return values if per_second == 1 else values / per_second


def _holds_times(kind: Any) -> bool:
    types = pa.types
    tests = types.is_timestamp, types.is_floating, types.is_integer, types.is_date, types.is_duration, types.is_null
    return any(test(kind) for test in tests)


def to_seconds(times: Any) -> Floats | None:
    """An Arrow array of timestamps, dates, durations or numbers, in seconds since 1970; None for other types."""
    if not _holds_times(times.type):
        return None
    if pa.types.is_date(times.type):
        times = times.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(times.type) or pa.types.is_duration(times.type):
        return np.asarray(times.view(pa.int64()).to_numpy(zero_copy_only=False) / _PER_SECOND[times.type.unit], float)
    return from_epoch(np.asarray(times.to_numpy(zero_copy_only=False), float))


def moments_in_seconds(moments: Any, errors: Any = "raise") -> Floats:
    """A sequence of numbers, timestamps or text, in seconds since 1970. A time without a zone is in UTC."""
    values: Any = moments if isinstance(moments, pd.Series) else pd.Index(moments)
    if values.dtype == object:
        values = pd.Index(values, dtype=object).infer_objects()
    if isinstance(times := values.array, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return np.asarray(np.asarray(times.view("i8")).view(f"m8[{times.unit}]") / np.timedelta64(1, "s"), float)
    if pd.api.types.is_numeric_dtype(values):
        return from_epoch(values.to_numpy(float, na_value=np.nan))
    codes, distinct = pd.factorize(pd.Index(values, dtype=object))
    seconds = np.array(to_seconds(pa.array(pd.to_datetime(distinct, "coerce", utc=True, format="ISO8601"))))
    if len(rest := np.flatnonzero(np.isnan(seconds))):
        words = distinct[rest].astype(str)
        if len(unclear := words[words.str.contains(_DAY_OR_MONTH_FIRST)]):
            raise ValueError(
                f"dates such as {unclear[0]!r} do not say whether the day or the month comes first. Write them as "
                "2026-02-13, or convert them with pandas.to_datetime and a format"
            )
        numbers = pd.to_numeric(words, errors="coerce").to_numpy(float)
        others = pd.to_datetime(distinct[rest].where(np.isnan(numbers)), errors, utc=True, format="mixed")
        seconds[rest] = np.where(np.isnan(numbers), np.asarray(to_seconds(pa.array(others))), from_epoch(numbers))
    return np.asarray(np.append(seconds, np.nan)[codes])


def _time_lists(column: "pd.Series[Any]") -> Any:
    try:
        return as_lists(column)
    except (pa.ArrowException, TypeError):  # Cells of mixed types.
        return None


def with_timestamps(frame: pd.DataFrame) -> pd.DataFrame:
    """With timestamps in place of times that are written as text, so that they are parsed once."""
    if "time" not in frame or not len(frame):
        return frame
    # The first cell spares a column of Python's own timestamps a slow conversion.
    column = frame["time"]
    first = np.ravel(column.iloc[0])[:1] if column.dtype == object else ()
    if any(value is not None and not isinstance(value, str) for value in first):
        return frame
    if (lists := _time_lists(column)) is None or _holds_times((text := lists.flatten()).type):
        return frame
    words = text.to_numpy(zero_copy_only=False)
    try:
        if np.isnan(moments_in_seconds(words[:_SAMPLED_WORDS], "coerce")).all():
            return frame
        seconds = moments_in_seconds(words)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the column time must hold times: {str(error).splitlines()[0]}") from None
    stamps = pa.array(np.rint(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False)
    return frame.assign(time=list_column(stamps.cast(pa.timestamp("us", "UTC")), list_lengths(lists)))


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
    lists = _time_lists(frame["time"]) if "time" in frame else None
    if lists is None or not hasattr(lists, "value_lengths") or (seconds := to_seconds(lists.flatten())) is None:
        return {}
    lengths = list_lengths(lists)
    starts = lengths.cumsum() - lengths
    return {"time": Ragged(seconds, starts, starts + np.where(lengths == bars, lengths, 0))}


def schedule(frame: pd.DataFrame) -> dict[str, Floats]:
    """The columns that give each market one time, NaN where it is unknown."""
    found = {}
    for name in SCHEDULE:
        if name not in frame or holds_lists(given := frame[name]):
            continue
        seconds = found[name] = moments_in_seconds(given, errors="coerce")
        # To ignore another than the close would let a result be seen. False and 0 would read as 1970, and so withdraw a
        # contract that they were meant to keep.
        is_unread = np.isnan(seconds) | ((seconds == 0) | (seconds == 1)) & (name == "withdrawn_time")
        if name == "close_time" or not is_unread.any():
            continue
        for value in given.array[is_unread & ~given.array.isna()]:
            if str(value).strip().lower() not in _BLANKS:
                raise ValueError(f"{name} must hold timestamps, ISO 8601 text or seconds, or None, not {value!r}")
    return found


def check_one_clock(frame: pd.DataFrame) -> None:
    """Raises if ``event_time`` cannot be placed among the times of the bars, so that it would cut nothing."""
    events = schedule(frame).get("event_time", np.empty(0))
    if np.isnan(events).all() or "time" not in frame or not holds_lists(frame["time"]):
        return
    seconds = None if (lists := _time_lists(frame["time"])) is None else to_seconds(lists.flatten())
    if seconds is None or are_dates(seconds) != are_dates(events):
        raise ValueError(
            "event_time cannot be placed among the bars. Give both it and time as timestamps, "
            "ISO 8601 text or seconds since 1970"
        )
