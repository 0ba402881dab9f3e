"""Gather trades, or finer bars, into bars of one width. A bar covers (end - width, end]."""

import re
from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._common._arrays import Integers
from ._limits import MAX_BARS, MAX_BARS_A_MARKET
from ._paths import Paths
from ._reading import ReadError, Reading
from ._times import SECOND

Frequency = str | timedelta | None

AS_GIVEN = 0
_UNIT_SECONDS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hours?|hourly": 3600,
    "d|days?|daily": 86_400,
    "w|weeks?|weekly": 604_800,
}
_DEFAULT_SECONDS = {"1s": 1, "10s": 10, "1min": 60, "10min": 600, "1h": 3600, "4h": 14_400, "1d": 86_400}
_DEFAULT_MIN_BARS = 30
_GIVEN = "markets given {} bars"
_SLAB_ROWS = 2**15


def parse_width(freq: Frequency) -> int | None:
    """Return a bar's width in microseconds; `AS_GIVEN` for "trade", and None for the default."""
    if freq is None or freq == "trade":
        return None if freq is None else AS_GIVEN
    seconds = freq.total_seconds() if isinstance(freq, timedelta) else 0.0
    if isinstance(freq, str) and not freq.endswith("M"):  # pandas means months by that.
        for unit, size in _UNIT_SECONDS.items():
            if match := re.fullmatch(rf"(?i)\s*(\d+\.?\d*)?\s*({unit})\s*", freq):
                seconds = float(match[1] or 1) * size
    if not 1e-3 <= seconds <= 1e9:
        raise ValueError(f'freq must be a width such as "30s", "5min", "1h" or "1d", or "trade"; not {freq!r}')
    return round(seconds * SECOND)


def width_attrs(width: int | None, reading: Reading) -> dict[str, str | list[str]]:
    """What X records of its bars' width, for an estimator to check: the one asked for, or else those chosen."""
    if width is not None:
        return {"freq": _spell_width(width)}
    chosen = [name for name in _DEFAULT_SECONDS if _GIVEN.format(name) in reading.notes]
    return {"default_freqs": chosen} if chosen else {}


def _spell_width(width: int) -> str:
    """Return the one spelling of a width that `parse_width` reads back: 60min and "hourly" are both "1h"."""
    for unit, seconds in {"d": 86_400, "h": 3600, "min": 60, "s": 1}.items():
        if width % (seconds * SECOND) == 0:
            return f"{width // (seconds * SECOND)}{unit}" if width else "trade"
    return f"{width / SECOND}s"


def default_widths(paths: Paths, is_trades: NDArray[np.bool_], reading: Reading) -> Integers:
    """Give each market of trades the widest usual bar that it spans 30 times, whatever the others get."""
    ladder = np.array(list(_DEFAULT_SECONDS.values())) * SECOND
    span = paths.time[paths.lasts] - paths.time[paths.starts]
    rung = np.maximum(np.searchsorted(ladder * _DEFAULT_MIN_BARS, span, side="right") - 1, 0)
    for name, count in zip(_DEFAULT_SECONDS, np.bincount(rung[is_trades], minlength=len(ladder)), strict=True):
        reading.note(_GIVEN.format(name), count)
    return np.where(is_trades, ladder[rung], AS_GIVEN)


def with_openings(paths: Paths, price_before: NDArray[np.float64], widths: Integers) -> Paths:
    """Put each market's price before its first trade, where known, at the start of that trade's bar."""
    is_known = ~np.isnan(price_before)
    at, width = paths.starts[is_known], np.maximum(widths[is_known], 1000)
    time = np.insert(paths.time, at, (paths.time[at] - 1) // width * width)
    values = {
        name: np.insert(column, at, price_before[is_known] if name == "price" else 0.0)
        for name, column in paths.values.items()
    }
    return Paths(paths.offsets + np.concatenate([[0], np.cumsum(is_known)]), time, values)


def to_bars(paths: Paths, widths: Integers, ids: pl.Series, reading: Reading) -> Paths:
    """Give each bar its last price and total volume. An empty bar keeps the price before it."""
    rows = np.diff(paths.offsets)
    is_kept = widths == AS_GIVEN
    divisor = np.maximum(widths, 1)
    first, last = ((paths.time[at] - 1) // divisor for at in (paths.starts, paths.lasts))
    counts = np.where(is_kept, rows, last - first + 1)
    _check_size(counts * ~is_kept, ids)
    offsets = np.concatenate([[0], np.cumsum(counts)])

    time = np.empty(offsets[-1], np.int64)
    values = {name: np.empty(offsets[-1]) for name in paths.values}
    occupied = 0
    # A slab of markets at a time, so that the intermediate arrays stay in the cache.
    bounds = np.unique([0, *np.searchsorted(paths.offsets, np.arange(0, len(paths.time), _SLAB_ROWS)), len(rows)])
    for begin, end in pairwise(bounds):
        markets, slab = slice(begin, end), slice(paths.offsets[begin], paths.offsets[end])
        bars = slice(offsets[begin], offsets[end])
        n_bars, shift = bars.stop - bars.start, offsets[markets] - bars.start - first[markets]
        bar = (paths.time[slab] - 1) // np.repeat(divisor[markets], rows[markets]) + np.repeat(shift, rows[markets])
        ends = np.arange(1, n_bars + 1) - np.repeat(shift, counts[markets])
        time[bars] = ends * np.repeat(divisor[markets], counts[markets])
        if is_kept[markets].any():
            is_row_kept, is_bar_kept = (np.repeat(is_kept[markets], n[markets]) for n in (rows, counts))
            bar[is_row_kept] = np.flatnonzero(is_bar_kept)
            time[bars][is_bar_kept] = paths.time[slab][is_row_kept]
        sizes = np.bincount(bar, minlength=n_bars)
        closing = np.cumsum(sizes) - 1  # The last row at or before each bar's end.
        occupied += int(np.count_nonzero(sizes))
        for name, column in paths.values.items():
            values[name][bars] = np.bincount(bar, column[slab], n_bars) if "volume" in name else column[slab][closing]
    reading.note("rows merged into bars with others", len(paths.time) - occupied)
    reading.note("empty bars given the previous price", offsets[-1] - occupied)

    if "volume" in values and np.isnan(values["volume"][offsets[:-1]]).any():
        is_absent = np.logical_and.reduceat(np.isnan(paths.values["volume"]), paths.starts)
        values["volume"][np.repeat(is_absent, counts)] = np.nan
    return Paths(offsets, time, values)


def _check_size(counts: Integers, ids: pl.Series) -> None:
    longest, total = int(counts.argmax()), counts.sum(dtype=np.float64)
    if counts[longest] > MAX_BARS_A_MARKET:
        problem = f"market {ids[longest]!r} would have {counts[longest]:,} bars; the limit is {MAX_BARS_A_MARKET:,}"
    elif total > MAX_BARS:
        problem = f"the markets would have {total:,.0f} bars in all; the limit is {MAX_BARS:,}"
    else:
        return
    raise ReadError(f'{problem}. Use wider bars, such as freq="1h", or freq="trade"')
