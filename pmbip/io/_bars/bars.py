"""Gather trades, or finer bars, into bars of one width. A bar covers (end - width, end]."""

import re
from datetime import timedelta

import numpy as np

from ..._common._arrays import Flags, Integers
from ...histories._bars import usual_width
from ...histories._optional import QUOTES
from .._limits import MAX_BARS, MAX_BARS_A_MARKET
from .._meaning.rows import Rows
from .._meaning.times import SECOND
from .._reading import ReadError, Reading

Frequency = str | timedelta | None

AS_GIVEN = 0
_UNIT_SECONDS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hours?|hourly": 3600,
    "d|days?|daily": 86_400,
    "w|weeks?|weekly": 604_800,
}
_MOST_SPAN_RATIO = 1000  # It keeps a long market among short ones within the limit on bars.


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


def spell_width(width: int) -> str:
    """Return the one spelling of a width that `parse_width` reads back: 60min and "hourly" are both "1h"."""
    for unit, seconds in {"d": 86_400, "h": 3600, "min": 60, "s": 1}.items():
        if width % (seconds * SECOND) == 0:
            return f"{width // (seconds * SECOND)}{unit}" if width else "trade"
    return f"{width / SECOND}s"


def default_widths(rows: Rows, is_trades: Flags, reading: Reading, *, are_shared: bool) -> Integers:
    """Give each market of trades the usual width for its span.

    A market's span hints at its outcome, so markets that are read with their outcomes share the median one's width.
    """
    span, has_trades = rows.last(rows["time"]) - rows.first(rows["time"]), is_trades & (rows.sizes > 0)
    if are_shared and has_trades.any():
        span[:] = max(np.median(span[has_trades]), span[has_trades].max() / _MOST_SPAN_RATIO)
    widths = usual_width(span / SECOND) * SECOND
    for width, count in zip(*np.unique(widths[has_trades], return_counts=True), strict=True):
        reading.note(f"markets given {spell_width(width)} bars", count)
    return np.where(is_trades, widths, AS_GIVEN)


def with_openings(rows: Rows, widths: Integers) -> Rows:
    """Put each market's price before its first trade, where known, at the start of that trade's bar."""
    is_known = rows.is_first & ~np.isnan(rows["price_before"])
    opened = rows.take(np.arange(len(rows)).repeat(1 + is_known))
    at = np.flatnonzero(is_known) + np.arange(is_known.sum())
    width = np.maximum(widths[opened["market"][at]], 1000)
    opened["time"][at] = (opened["time"][at] - 1) // width * width
    opened["price"][at] = opened.columns.pop("price_before")[at]
    for name in {"volume", "signed_volume"} & set(opened.columns):
        opened[name][at] = 0
    return opened


def to_bars(rows: Rows, widths: Integers, is_stream: Flags, reading: Reading) -> Rows:
    """Give each bar its total volume and its last of everything else.

    An empty bar keeps the price before it. It keeps the quotes only in a stream, where silence means no change.
    """
    is_kept, divisor = (widths == AS_GIVEN) | (rows.sizes == 0), np.maximum(widths, 1)
    first, last = ((time - 1) // divisor for time in (rows.first(rows["time"]), rows.last(rows["time"])))
    counts = np.where(is_kept, rows.sizes, last - first + 1)
    _check_size(counts * ~is_kept, rows.ids)
    shift, n_bars = np.cumsum(counts) - counts - first, counts.sum()
    bars = Rows(rows.ids, {"market": np.arange(len(counts), dtype=np.int32).repeat(counts)})
    bar = rows["time"] - 1
    bar //= rows.spread(divisor)
    bar += rows.spread(shift)
    bars["time"] = np.arange(1, n_bars + 1)
    bars["time"] -= bars.spread(shift)
    bars["time"] *= bars.spread(divisor)
    if (is_kept & (counts > 0)).any():
        bar[rows.spread(is_kept)] = np.flatnonzero(bars.spread(is_kept))
        bars["time"][bars.spread(is_kept)] = rows["time"][rows.spread(is_kept)]
    sizes = np.bincount(bar, minlength=n_bars)
    reading.note("rows merged into bars with others", len(rows) - np.count_nonzero(sizes))
    reading.note("empty bars given the previous price", n_bars - np.count_nonzero(sizes))
    is_gap = (sizes == 0) & ~bars.spread(is_stream) if "bid" in rows else None
    closing = np.cumsum(sizes, out=sizes)
    closing -= 1
    for name, values in rows.columns.items():
        if name in ("volume", "signed_volume"):
            bars[name] = np.bincount(bar, values, n_bars)
            if (is_absent := np.isnan(rows.reduce(np.fmax, values))).any():
                bars[name][bars.spread(is_absent)] = np.nan
        elif name not in bars:
            bars[name] = rows.closing(name, closing)
            if name in QUOTES:
                bars[name][is_gap] = np.nan
    return bars


def _check_size(counts: Integers, ids: list[str]) -> None:
    longest, total = int(counts.argmax()), counts.sum(dtype=np.float64)
    if counts[longest] > MAX_BARS_A_MARKET:
        problem = f"market {ids[longest]!r} would have {counts[longest]:,} bars; the limit is {MAX_BARS_A_MARKET:,}"
    elif total > MAX_BARS:
        problem = f"the markets would have {total:,.0f} bars in all; the limit is {MAX_BARS:,}"
    else:
        return
    raise ReadError(f'{problem}. Use wider bars, such as freq="1h", or freq="trade"')
