"""The columns of X that hold the user's own forecasts, and the bar at which each value became known."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._common._arrays import Floats, Integers, Ragged, as_lists, list_lengths, places, ragged
from . import _optional

Outside: TypeAlias = str | Sequence[str] | None

_DAY = 86_400
_RESERVED = {"price", "log_odds", "volume", "time", *_optional.QUOTES}


def outside_names(outside: Outside) -> list[str]:
    """The argument ``outside`` as a list of columns."""
    is_many = isinstance(outside, Iterable) and not isinstance(outside, str)
    names = [] if outside is None else list(outside) if is_many else [outside]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"outside takes the names of columns of X, not a {type(name).__name__}")
        if name in _RESERVED or f"{name}_time" in _optional.SCHEDULE:
            raise ValueError(f"an outside forecast cannot be called {name!r}, which X uses for the market's own data")
    return names  # type: ignore[return-value]


def require_outside(frame: pd.DataFrame, names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in frame and len(frame)]:
        raise ValueError(
            f"the model reads the outside forecast {missing[0]!r}, but X has the columns {list(frame.columns)}. The "
            f"readers carry it with keep=[{missing[0]!r}]; if there is no forecast, fill the column with NaN"
        )


def outside_lists(frame: pd.DataFrame, names: Sequence[str], lists: Mapping[str, Ragged]) -> dict[str, Ragged]:
    """Those of these forecasts that X has, a value a bar. `lists` has the prices and any times."""
    return {
        name: (_from_list if _optional.holds_lists(frame[name]) else _from_one_value)(frame, name, lists)
        for name in names
        if name in frame
    }


def outside_by_row(frame: pd.DataFrame, names: Sequence[str], times: Floats | None) -> dict[str, Floats]:
    """The same from a table with a row for each bar."""
    return {
        name: np.where(made_at(frame, name, times) > (np.nan if times is None else times), np.nan, _values(frame[name]))
        for name in names
        if name in frame
    }


def _values(column: "pd.Series[float]") -> Floats:
    try:
        if column.dtype.kind in "mM":
            raise TypeError("it holds times")
        return np.asarray(column.to_numpy(float, na_value=np.nan), float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the outside forecast {column.name!r} must hold one probability for each market, or a list of them for "
            f"each: {error}"
        ) from None


def made_at(frame: pd.DataFrame, name: str, times: Floats | None = None) -> Floats:
    """The latest that each forecast may have been made, on the clock of the bars' `times`; NaN where X does not say.

    A midnight is taken for a date, and so stands for the end of that day.
    """
    if (column := f"{name}_time") not in frame:
        return np.full(len(frame), np.nan)
    try:
        made = _optional.moments_in_seconds(given := frame[column])
        # A bar's number, or a date as 20260213, would read as a time in 1970, and so be known at every bar.
        if times is not None and _optional.are_dates(times) and (np.abs(made) < _optional.EARLIEST).any():
            raise ValueError("the bars have dates, so give timestamps, ISO 8601 text or seconds since 1970")
    except (TypeError, ValueError) as error:
        raise ValueError(f"the column {column!r} must hold the time at which each forecast was made: {error}") from None
    is_zoned = isinstance(given.dtype, pd.DatetimeTZDtype)
    on_wall = _optional.moments_in_seconds(given.dt.tz_localize(None)) if is_zoned else made
    is_date = ((made % _DAY == 0) | (on_wall % _DAY == 0)) & (np.abs(made) >= _optional.EARLIEST)
    return np.where(is_date, made + _DAY, made)


def _from_list(frame: pd.DataFrame, name: str, lists: Mapping[str, Ragged]) -> Ragged:
    """A value is passed over at a bar before its time, which X may give for each market or for each value."""
    given = ragged(frame[name])
    if (column := f"{name}_time") not in frame or (times := lists.get("time")) is None:
        return given
    counts = given.stops - given.starts
    if (stated := as_lists(frame[column])) is None:
        made = np.repeat(made_at(frame, name, times.values), counts)
    elif (list_lengths(stated) == counts).all():
        made = made_at(stated.flatten().to_pandas().to_frame(column), name, times.values)
    else:
        raise ValueError(f"the lists in {column!r} need a time for each value of {name!r}")
    # A list that is shorter than the history ends with it.
    bars = np.repeat(times.stops - counts, counts) + places(counts)
    seen = np.append(times.values, np.nan)[np.where(bars >= np.repeat(times.starts, counts), bars, -1)]
    return given._replace(values=np.where(made > seen, np.nan, given.values))


def _from_one_value(frame: pd.DataFrame, name: str, lists: Mapping[str, Ragged]) -> Ragged:
    """A forecast is known from the first bar at or after its time.

    With no time stated it may have been made as late as any forecast could be. It is then known from the last bar, or
    from the last one by the event_time.
    """
    _, starts, stops = lists.get("log_odds") or lists["price"]
    bars, values = stops - starts, _values(frame[name])
    times = lists.get("time", Ragged(np.empty(0), 0 * bars, 0 * bars))
    made = made_at(frame, name, times.values)
    is_timed, is_stated = times.stops - times.starts == bars, ~np.isnan(made + values)
    if (is_stated & ~is_timed).any():
        raise ValueError(f"the column '{name}_time' needs a time for each bar, in the list column 'time'")
    event = _optional.schedule(frame).get("event_time", np.full(len(frame), np.nan))
    first = np.where(is_timed & ~np.isnan(event), _count_bars(times, event, np.less_equal), bars) - 1
    first = np.where(is_stated, _count_bars(times, made, np.less), first)
    if late := np.count_nonzero(is_stated & (first >= bars)):
        warnings.warn(
            f"in {late:,} markets the forecast {name!r} was made after the last bar, by '{name}_time', so it is not "
            "used. Without that column, a forecast counts from the last bar",
            stacklevel=2,
        )
    known = np.where(places(bars) >= np.repeat(first, bars), np.repeat(values, bars), np.nan)
    return Ragged(known, np.cumsum(bars) - bars, np.cumsum(bars))


def _count_bars(times: Ragged, moments: Floats, is_before: np.ufunc) -> Integers:
    """How many bars each market has up to its last one with a time before its moment."""
    lengths = times.stops - times.starts
    market, place = np.repeat(np.arange(len(lengths)), lengths), places(lengths)
    passes = is_before(times.values[times.starts[market] + place], moments[market])
    counts = np.zeros(len(lengths), np.int64)
    np.maximum.at(counts, market[passes], place[passes] + 1)
    return counts
