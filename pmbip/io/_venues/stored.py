"""pmbip's own histories, with a row a market, read as a long table so that they can be cut, resampled and labelled."""

from typing import Any

import numpy as np
import polars as pl

from ..._common._arrays import list_lengths, places
from .._table import Table
from . import long
from ._common import Rows


def histories(table: Table) -> Rows | None:
    level = table.find("log_odds") or table.find("price")
    if level is None or not _holds_lists(table.raw(level)):
        return None
    table.judge_files_apart()
    if long.read_market_ids(table, is_trades=False, is_listing=True) is None:
        table.require("market_id")
    lengths = list_lengths(_lists(table, level))
    table.reading.note("stored markets with no history left out", np.count_nonzero(lengths == 0), surprise=True)
    owner, period = np.arange(table.height).repeat(lengths), places(lengths)

    def fetch(column: str) -> pl.Series:
        if column not in table.columns:
            return pl.Series(period)
        if column not in map(table.find, ("time", "price", "log_odds", "volume", "bid", "ask", "signed_volume")):
            return table.raw(column).gather(owner)
        if not _holds_lists(table.raw(column)):
            raise table.error(f"column {column!r} must hold lists, as {level!r} does")
        lists = _lists(table, column)
        counts = list_lengths(lists)
        lacking = lengths - counts
        is_volume = column == table.find("volume")  # It may be missing, or leave out the unused first value.
        if (is_odd := (lacking != 0) & ~(is_volume & ((lacking == 1) | (counts == 0)))).any():
            raise table.error(f"{table.describe(column, pl.Series(is_odd))}, which differs in length from {level!r}")
        position = pl.Series((np.cumsum(counts) - lengths)[owner] + period)
        return pl.Series(lists.flatten()).gather(position.set(pl.Series(period < lacking[owner]), None))

    columns = table.columns if table.find("time") else [*table.columns, "period"]
    return long.histories(Table(table.name, table.reading, columns, fetch, table.rows.gather(owner)))


def _holds_lists(cells: pl.Series) -> bool:
    """In JSON and CSV, a list is text."""
    if cells.dtype == pl.String:
        return bool(cells.head(100).str.starts_with("[").any())
    return isinstance(cells.dtype, pl.List | pl.Array)


def _lists(table: Table, column: str) -> Any:
    cells = table.raw(column)
    if cells.dtype != pl.String:
        return cells.to_arrow()
    try:  # Python writes NaN and Infinity bare, which is not JSON.
        return cells.str.replace_all(r"NaN|-?Infinity", '"$0"').str.json_decode(pl.List(pl.String)).to_arrow()
    except pl.exceptions.PolarsError:
        raise table.error(
            f"column {column!r} holds lists as they are printed, which loses values; store histories with to_parquet"
        ) from None
