"""Histories as packed arrays, and their conversion to the public frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from .._common._arrays import Integers, list_column
from ._reading import Reading


@dataclass
class Paths:
    """The rows of every market in time order. Market `i` holds rows `offsets[i]` to `offsets[i + 1]`.

    `values` has `price`, and may have `log_odds` and `volume`, in which NaN is unknown. No market is empty.
    """

    offsets: Integers
    time: Integers
    values: dict[str, NDArray[np.float64]]

    @property
    def starts(self) -> Integers:
        return self.offsets[:-1]

    @property
    def lasts(self) -> Integers:
        return self.offsets[1:] - 1


def to_frame(paths: Paths, markets: pl.DataFrame, has_clock: bool, reading: Reading) -> pd.DataFrame:
    """Build the public frame on the arrays' own memory. Markets with a `read_error` hold no rows."""
    is_bad = np.zeros(markets.height, bool)
    if "read_error" in markets.columns:
        is_bad = markets["read_error"].is_not_null().to_numpy()
    lengths = np.zeros(markets.height, np.int64)
    lengths[~is_bad] = np.diff(paths.offsets)
    lists: dict[str, Any] = {
        name: list_column(pa.array(paths.values[name]), lengths, is_bad)
        for name in ("price", "log_odds", "bid", "ask", "signed_volume")
        if name in paths.values
    }
    volume, lacks_volume = _settle_volume(paths, reading)
    if volume is not None:
        is_null = is_bad.copy()
        is_null[~is_bad] = lacks_volume
        if lacks_volume.any():  # A null cell must span no values.
            volume = volume[np.repeat(~lacks_volume, lengths[~is_bad])]
        lists["volume"] = list_column(pa.array(volume), lengths * ~is_null, is_null)
    if has_clock:
        lists["time"] = list_column(pa.array(paths.time).view(pa.timestamp("us", "UTC")), lengths, is_bad)
    return to_pandas(markets, **lists)


def to_pandas(markets: pl.DataFrame, **first: Any) -> pd.DataFrame:
    """Index a table of markets by id, after any other columns."""
    columns = {column.name: column.to_pandas().array for column in markets}
    index = pd.Index(columns.pop("market"), name="market_id")
    return pd.DataFrame(first | columns, index=index, copy=False)


def _settle_volume(paths: Paths, reading: Reading) -> tuple[NDArray[np.float64] | None, NDArray[np.bool_]]:
    """Return the volumes, or None if no market has any, and which markets lack them."""
    volume, price, starts = paths.values.get("volume"), paths.values["price"], paths.starts
    if volume is None or not len(starts):
        reading.note("markets with no volume, read from prices alone", len(starts))
        return None, np.ones(len(starts), bool)
    moved = np.concatenate([[False], price[1:] != price[:-1]])
    moved[starts] = False
    is_absent = np.zeros(len(starts), bool)
    if (is_unknown := np.isnan(volume)).any():
        is_absent = np.logical_and.reduceat(is_unknown, starts)
        is_blank = is_unknown & ~moved & ~np.repeat(is_absent, np.diff(paths.offsets))
        volume = np.where(is_blank, 0.0, volume)
        is_blank[starts] = False  # The first volume is unused.
        reading.note("blank volumes taken as 0 where the price did not move", is_blank.sum(), surprise=True)
    peak = np.maximum.reduceat(volume, starts)
    has_gaps = np.isnan(peak) & ~is_absent
    is_all_zero = (peak == 0) & np.logical_or.reduceat(moved, starts)
    reading.note("markets with no volume, read from prices alone", is_absent.sum())
    reading.note("markets with gaps in their volume, read from prices alone", has_gaps.sum(), surprise=True)
    reading.note("markets that move on all-zero volume, taken as missing", is_all_zero.sum(), surprise=True)
    lacks = is_absent | has_gaps | is_all_zero
    return (None if lacks.all() else volume), lacks
