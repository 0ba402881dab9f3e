"""Gather trades, or finer bars, into bars of one width. A bar covers (end - width, end]."""

import re
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ._limits import MAX_BARS, MAX_BARS_A_MARKET
from ._paths import Integers, Paths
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


def default_widths(paths: Paths, is_trades: NDArray[np.bool_], reading: Reading) -> Integers:
    """Give each market of trades the widest usual bar that it spans 30 times, whatever the others get."""
    ladder = np.array(list(_DEFAULT_SECONDS.values())) * SECOND
    span = paths.time[paths.lasts] - paths.time[paths.starts]
    rung = np.maximum(np.searchsorted(ladder * _DEFAULT_MIN_BARS, span, side="right") - 1, 0)
    for name, count in zip(_DEFAULT_SECONDS, np.bincount(rung[is_trades], minlength=len(ladder)), strict=True):
        reading.note(f"markets given {name} bars", count)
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
    bar = (paths.time - 1) // (divisor[0] if (divisor == divisor[0]).all() else np.repeat(divisor, rows))
    if is_kept.any():
        bar = np.where(np.repeat(is_kept, rows), np.arange(len(bar)), bar)
    first = bar[paths.starts]
    counts = bar[paths.lasts] - first + 1
    _check_size(counts * ~is_kept, ids)

    offsets = np.concatenate([[0], np.cumsum(counts)])
    bar += np.repeat(offsets[:-1] - first, rows)  # Now a position in the result.
    source = np.cumsum(np.bincount(bar, minlength=offsets[-1]))
    source -= 1  # The last row at or before each bar's end.
    occupied = np.count_nonzero(bar[1:] != bar[:-1]) + 1
    reading.note("rows merged into bars with others", len(bar) - occupied)
    reading.note("empty bars given the previous price", offsets[-1] - occupied)

    time = np.repeat(divisor, counts)
    time[offsets[:-1]] = np.diff((first + counts) * divisor, prepend=0) - (counts - 1) * divisor
    np.cumsum(time, out=time)
    if is_kept.any():
        time = np.where(np.repeat(is_kept, counts), paths.time[source], time)
    values = {name: column[source] for name, column in paths.values.items() if name != "volume"}
    if (volume := paths.values.get("volume")) is not None:
        values["volume"] = np.asarray(np.bincount(bar, volume, offsets[-1]), np.float64)
        if (is_absent := np.logical_and.reduceat(np.isnan(volume), paths.starts)).any():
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
