"""Tables with a row for each bar."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._common._arrays import Floats, Integers, as_lists, list_lengths, market_at, places, ragged
from ._frame import Histories, as_frame, market_index
from ._optional import are_dates, to_seconds

_SAMPLED_MARKETS, _SAMPLED_BARS = 32, 128
_UNITS = {"d": 86400, "h": 3600, "min": 60, "s": 1}
_USUAL_SECONDS, _FEWEST_BARS = np.array([1, 10, 60, 600, 3600, 14_400, 86_400]), 30


def _bar_index(markets: "pd.Index[Any]", rows: Integers, bars: Integers) -> pd.MultiIndex:
    """The levels of `markets` at these rows, then ``bar``."""
    outer = markets if isinstance(markets, pd.MultiIndex) else pd.MultiIndex.from_arrays([markets])
    levels: list[Any] = [*outer.levels, np.arange(bars.max(initial=-1) + 1)]
    codes: list[Any] = [*(np.asarray(level)[rows] for level in outer.codes), bars]
    return pd.MultiIndex(levels, codes, names=[*outer.names, "bar"])


def bar_times(frame: pd.DataFrame, lengths: Integers, rows: Integers, bars: Integers) -> Any:
    """The times of these bars, or None unless X has a list of them for each market."""
    if "time" not in frame or (lists := as_lists(frame["time"])) is None:
        return None
    counts = list_lengths(lists)
    if (wrong := np.flatnonzero((counts != lengths) & (counts > 0))).size:
        first = wrong[0]
        raise ValueError(
            f"{market_at(market_index(frame), wrong)}: {lengths[first]} prices need as many times, not {counts[first]}"
        )
    positions = pa.array((np.cumsum(counts) - counts)[rows] + bars, mask=counts[rows] == 0)
    return lists.flatten().take(positions).to_pandas().array


def bar_table(
    table: pd.DataFrame, frame: pd.DataFrame, lengths: Integers, rows: Integers, bars: Integers
) -> pd.DataFrame:
    """`table`, indexed by these rows of X and these bars, and with their times if X has them."""
    table.index = _bar_index(market_index(frame), rows, bars)
    if (times := bar_times(frame, lengths, rows, bars)) is not None:
        table.insert(0, "time", times, allow_duplicates=True)
    return table


def one_market(X: Histories, market: Hashable) -> pd.DataFrame:
    """The row of X with this label, or its only row."""
    frame = as_frame(X)
    rows = np.arange(len(frame)) if market is None else np.flatnonzero(market_index(frame).isin([market]))
    if len(rows) != 1:
        found = f"X has {len(rows)} markets" + ("" if market is None else f" called {market!r}")
        raise ValueError(f"{found}; market= must name one of its index")
    return frame.iloc[rows]


def by_bar(table: pd.DataFrame) -> pd.DataFrame:
    """One market's table, indexed by ``bar`` alone."""
    return table.set_axis(table.index.get_level_values("bar"))


def bar_volumes(row: pd.DataFrame, bars: int) -> Floats:
    """The volume that came with the move to each bar: 0 for the first, and where it is unknown."""
    given = ragged(row["volume"]).values if "volume" in row else np.empty(0)
    volumes = np.zeros(bars)
    if len(given):
        volumes[1:] = given[len(given) - (bars - 1) :]
    return volumes


def usual_width(spans: Floats) -> Integers:
    """The widest usual bar that fits 30 times into each span, both in seconds."""
    return _USUAL_SECONDS[np.searchsorted(_USUAL_SECONDS[1:] * _FEWEST_BARS, spans, side="right")]


def bar_width(frame: pd.DataFrame) -> str | None:
    """The gap between most of the bars, such as "2h", from the times of a sample of the markets. None without one."""
    if "time" not in frame:
        return None
    try:
        lists = as_lists(frame["time"].iloc[:: len(frame) // _SAMPLED_MARKETS + 1])
    except (pa.ArrowException, TypeError):  # Cells of mixed types.
        return None
    sample = None if lists is None else pc.list_slice(lists, 0, _SAMPLED_BARS)
    seconds = None if sample is None else to_seconds(sample.flatten())
    if seconds is None or not (pa.types.is_temporal(lists.type.value_type) or are_dates(seconds)):
        return None
    gaps = np.diff(seconds)[places(list_lengths(sample))[1:] > 0]
    widths, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if 2 * counts.max(initial=0) <= counts.sum():
        return None
    width = widths[counts.argmax()]
    return next((f"{width // size:.0f}{unit}" for unit, size in _UNITS.items() if width % size == 0), None)
