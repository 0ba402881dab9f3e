"""A time column and one column of prices a market, as Kalshi's and Polymarket's sites download them."""

import re

import numpy as np
import polars as pl

from .._names import KNOWN, NAMES, name_key
from .._numbers import read_prices
from .._table import MISSING, Table
from .._times import is_period_number
from ._common import Rows, by_market, market_columns, required_times

_MEASURE = re.compile(r"(?i)(\w*_)?(price|px|bid|ask|spread|odds|volume|vol|turnover|liquidity)(_\w*)?")


def _names_a_measure(column: str) -> bool:
    """Tell a long table's column, such as "best_bid", from a market's name, such as "B" or "Price above 5"."""
    key = name_key(column)
    return (len(key) > 1 and key in KNOWN) or bool(_MEASURE.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)))


def histories(table: Table, unit: str | None = None) -> Rows | None:
    time_column = table.find("time")
    others = [c for c in table.columns if c != time_column and name_key(c) not in NAMES["time"]]
    is_long = any(map(_names_a_measure, others))
    is_long |= any(table.chosen(role) for role in ("market_id", "volume", "size", "log_odds"))
    if is_long or table.find("price") or time_column is None or is_period_number(table, time_column):
        return None

    cells = {column: table.text(column) for column in others if column}
    if not cells:
        return None
    frame = table.frame(time=required_times(table, time_column))
    frame = pl.concat([frame] * len(cells)).with_columns(
        market=pl.Series(list(cells)).gather(np.arange(len(cells)).repeat(table.height)),
        price=pl.concat(list(cells.values())).str.strip_chars(),
    )
    frame = frame.filter(~pl.col("price").str.to_lowercase().is_in([*MISSING, "nan"]))
    is_market = by_market(frame, pl.col("price").str.contains(r"^\W*\d[\d.,eE+-]*\W*$").any())
    frame = frame.filter(is_market)
    n_markets = frame.n_unique(market_columns(frame))
    if not n_markets:
        return None
    n_skipped = len(cells) * len(table.paths) - n_markets
    table.reading.note("columns with no prices skipped", n_skipped, surprise=not is_market.all())
    table.reading.note("columns read as one market each", n_markets)

    melted = table.reshaped(frame)
    price = read_prices(melted, "price", unit, frame["market"])
    if (price > 1).sum() > 0.2 * table.height:
        table.require("price")  # These columns are not all prices: it is a long table with unusual names.
    return Rows(melted.frame(market=frame["market"], time=frame["time"], price=price), has_local_ids=True)
