"""A window of each history, from bar numbers or times."""

from typing import Any

import numpy as np
import pandas as pd

from .._common._arrays import Integers, market_at, places
from ..histories._bars import bar_times
from ..histories._frame import market_index


def bar_windows(frame: pd.DataFrame, lengths: Integers, start: Any, stop: Any) -> Integers:
    """For each market, the first bar of its window and the one after the last."""
    first, after = _first_bar(frame, lengths, "start", start), _first_bar(frame, lengths, "stop", stop)
    outside = (first <= after) & ((first >= lengths) | (after == 0))  # The core refuses a backwards window.
    if len(frame) and outside.all():  # A mistyped date would seem to change nothing.
        raise ValueError("the window from start to stop lies outside every history")
    return np.column_stack([first, after])


def _first_bar(frame: pd.DataFrame, lengths: Integers, name: str, given: Any) -> Integers:
    """The first bar at or after each market's position."""
    if isinstance(given, pd.Series) and not given.index.equals(frame.index):
        given = given.reindex(market_index(frame))
    if np.ndim(given) > 1 or np.size(given) not in {1, len(frame)}:
        raise ValueError(f"{name} must be one value or {len(frame)}, but has shape {np.shape(given)}")
    values = pd.Index(given if np.ndim(given) else [given]).repeat(len(frame) if np.size(given) == 1 else 1)
    if values.hasnans:
        raise ValueError(f"{name} is missing for {market_at(market_index(frame), values.isna())}")
    if pd.api.types.is_numeric_dtype(values):
        if not pd.api.types.is_integer_dtype(values) or (values < 0).any():
            raise ValueError(f"{name} must be a time or a bar number of at least 0, not {given!r}")
        return np.asarray(values, np.int64)

    rows = np.repeat(np.arange(len(frame)), lengths)
    found = bar_times(frame, lengths, rows, places(lengths))
    if found is None or not pd.api.types.is_datetime64_any_dtype(found) or found.isna().any():
        raise ValueError(f"{name} is a time, but X lacks the times of its bars; give a bar number")
    times, limits = pd.DatetimeIndex(found), pd.DatetimeIndex(values)
    limits = limits.tz_localize(times.tz) if limits.tz is None else limits.tz_convert(times.tz)
    return np.bincount(rows[times < limits[rows]], minlength=len(frame))
