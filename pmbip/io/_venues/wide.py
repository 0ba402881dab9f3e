"""A time column and a column of prices for each market, as Kalshi's and Polymarket's sites download them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._meaning.plan import Plan, find_time, usual_plan
from .._meaning.times import is_period_number
from .._names import KNOWN, NAMES, name_key, word_set
from .._tables.labels import Labels
from .._tables.table import MISSING, Table

_MEASURE = re.compile(
    r"(?i)([\w.]*[_.])?(price|px|bid|ask|spread|odds|volume|vol|size|turnover|liquidity)([_.]\w*)?|.*[_.](back|lay)"
)
_PRICE = re.compile(r"(?!-|\d{3}(?<!100))\W*\d[\d.,eE+-]*\W*")
_NUMBER = re.compile(r"\W*\d[\d.,eE+-]*\W*")
_SUMMARIES = word_set("total sum spread diff difference lead margin gap overround")


def _names_a_measure(column: str) -> bool:
    """Tell a long table's column, such as "best_bid", from a market's name, such as "B" or "Price above 5"."""
    key, spaced = name_key(column), re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)
    return (len(key) > 1 and key in KNOWN and key != "yesno") or bool(_MEASURE.fullmatch(spaced))


def _is_summary(column: str, head: list[str]) -> bool:
    """Tell a column that is worked out from the markets' prices, or that counts rows or days."""
    steps = set(np.diff(list(map(int, head)))) if len(head) > 9 and all(map(str.isdecimal, head)) else set()
    return name_key(column) in _SUMMARIES or steps in ({1}, {-1})


def histories(table: Table) -> Plan | None:
    is_long = table.named(*NAMES["price"]) or table.reading.columns.keys() & {"market_id", "price", "no_price", "bid"}
    if is_long or (time := find_time(table)) is None or is_period_number(table, time):
        return None
    others = [column for column in table.columns if column != time and name_key(column) not in NAMES["time"]]
    heads = {column: table.head(column) or table.labels(column).names[-1:] for column in others}
    numeric = [column for column in others if any(map(_NUMBER.fullmatch, heads[column]))]
    texts = [column for column in others if column not in numeric]
    markets = [column for column in numeric if not _is_summary(column, heads[column])]
    markets = markets if len(markets) > 1 else numeric
    if not markets or any(map(_names_a_measure, markets + texts)):
        return None
    if any(2 * sum(bool(_PRICE.fullmatch(cell)) for cell in heads[column]) < len(heads[column]) for column in markets):
        return None
    if table.count_distinct(time) < table.height and any(table.count_distinct(column) > 1 for column in texts):
        return None  # That column may name the markets of a long table.
    table.reading.note("columns with no prices skipped", len(others) - len(markets))
    table.reading.note("columns read as one market each", len(markets))

    price = pa.concat_arrays([table.text(column).cast(pa.large_string()) for column in markets])
    is_given = pc.invert(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(price.fill_null(""))), pa.array(MISSING)))
    market, origins = np.divmod(np.flatnonzero(is_given), table.height)
    columns = {"market": Labels(market, markets).to_arrow(), time: table.raw(time).take(origins)}
    columns["price"] = price.filter(is_given)
    plan = usual_plan(table.reshaped(columns, origins), "a column for each market", time=time)
    plan.has_local_ids = True
    return plan
