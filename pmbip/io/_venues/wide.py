"""A time column and one column of prices a market, as Kalshi's and Polymarket's sites download them."""

import polars as pl

from .._names import KNOWN, NAMES, name_key
from .._numbers import read_prices
from .._table import Table
from .._times import is_period_number
from ._common import Rows, required_times


def histories(table: Table, unit: str | None = None) -> Rows | None:
    time_column = table.find("time")
    others = [c for c in table.columns if c != time_column and name_key(c) not in NAMES["time"]]
    is_long = any(len(key := name_key(column)) > 1 and key in KNOWN for column in others)
    if (
        time_column is None
        or is_long
        or table.find("price")
        or table.chosen("market_id")
        or table.chosen("volume")
    ):
        return None
    is_numeric = {
        c: table.text(c).drop_nulls().head(20).str.contains(r"^\W*\d[\d.,eE+-]*\W*$") for c in others
    }
    markets = [column for column in others if is_numeric[column].any()]
    if not markets or is_period_number(table, time_column):
        return None
    table.reading.note(
        "columns with no prices skipped",
        len(others) - len(markets),
        surprise=any(len(is_numeric[c]) for c in others if c not in markets),
    )

    frame = table.frame(time=required_times(table, time_column))
    cells = pl.concat(
        frame.with_columns(market=pl.lit(market), price=table.text(market)).filter(
            pl.col("price").str.strip_chars() != ""
        )
        for market in markets
    )
    stacked = Table(table.name, table.reading, ["price"], cells.get_column, cells["row"])
    stacked.faults = cells.get_column("fault", default=None)
    price = read_prices(stacked, "price", unit, cells["market"])
    if (price > 1).sum() > 0.2 * table.height and unit is None:
        table.require("price")  # These columns are not all prices: it is a long table with unusual names.
    table.reading.note("columns read as one market each", len(markets))
    return Rows(stacked.frame(market=cells["market"], time=cells["time"], price=price), has_local_ids=True)
