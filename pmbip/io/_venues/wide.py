"""A time column and a column of prices for each market, as Kalshi's and Polymarket's sites download them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._meaning.plan import Plan, find_ids, find_time, price_columns, usual_plan
from .._meaning.times import is_period_number
from .._names import KNOWN, NAMES, name_key, word_set
from .._tables.table import MISSING, Table

_MEASURE = re.compile(r"(?i)([\w.]*[_.])?(price|px|bid|ask|spread|odds|volume|vol|size|turnover|liquidity)([_.]\w*)?")
_NUMBER = re.compile(r"\W*\d[\d.,eE+-]*\W*")
_COUNT = re.compile(r"[0-9]{1,9}")
_SUMMARIES = word_set("total sum spread diff difference lead margin gap overround")
_PRICE_PART = re.compile(r"(?i)^(close|price|prob|probability)[_ .]|[_ .](close|price|prob|probability)$")


def _names_a_measure(column: str) -> bool:
    """Tell a long table's column, such as "best_bid", from a market's name, such as "B" or "Price above 5"."""
    key = name_key(column)
    return (len(key) > 1 and key in KNOWN and key != "yesno") or bool(
        _MEASURE.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column))
    )


def _is_summary(column: str, head: list[str]) -> bool:
    """Tell a column that is worked out from the markets' prices, or that counts rows or days."""
    steps = set(np.diff(np.array(head, np.int64))) if len(head) > 9 and all(map(_COUNT.fullmatch, head)) else set()
    return name_key(column) in _SUMMARIES or steps in ({1}, {-1})


def histories(table: Table) -> Plan | None:
    is_long = table.find("price") or any(table.chosen(role) for role in ("market_id", "volume", "size", "log_odds"))
    if is_long or (time := find_time(table)) is None or is_period_number(table, time):
        return None
    others = [column for column in table.columns if column != time and name_key(column) not in NAMES["time"]]
    n_columns = len(others)
    heads = {column: table.head(column) or table.labels(column).names[-1:] for column in others}
    numeric = [column for column in others if any(map(_NUMBER.fullmatch, heads[column]))]
    if len(kept := [column for column in numeric if not _is_summary(column, heads[column])]) > 1:
        others, numeric = [column for column in others if column in kept or column not in numeric], kept
    is_repeated = pc.count_distinct(table.text(time)).as_py() < table.height
    if is_repeated and any(len(table.labels(column).names) > 1 for column in others if column not in numeric):
        return None  # That column may name the markets of a long table.

    # Columns such as close_A and volume_A, or else those that bear a market's name alone.
    priced = (column for column in price_columns(table) if column in numeric and _PRICE_PART.search(column))
    markets = {_PRICE_PART.sub("", column): column for column in priced}
    has_parts = len(markets) > 1 and not find_ids(table) and any(map(_names_a_measure, others))
    if not has_parts:
        if not numeric or any(map(_names_a_measure, others)):
            return None
        markets = {column: column for column in numeric}
    if any(
        sum(bool(re.match(r"-|\d{3}", cell)) and cell[:3] != "100" for cell in heads[column]) > len(heads[column]) / 2
        for column in markets.values()
    ):
        return None  # These are not all prices.
    table.reading.note("columns with no prices skipped", 0 if has_parts else n_columns - len(markets))
    table.reading.note("columns read as one market each", len(markets))

    def stack(columns: list[str | None]) -> pa.Array:
        return pa.concat_arrays([table.text(column).cast(pa.large_string()) for column in columns])

    price = stack(list(markets.values()))
    is_given = ~np.asarray(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(price.fill_null(""))), pa.array(MISSING)))
    market, origins = np.divmod(np.flatnonzero(is_given), table.height)
    is_close = has_parts and "close" in next(iter(markets.values())).lower()
    columns = {
        "market": pa.DictionaryArray.from_arrays(market, list(markets)),
        time: table.raw(time).take(origins),
        "close" if is_close else "price": price.filter(pa.array(is_given)),
    }
    for part in ("volume", "bid", "ask") if has_parts else ():
        if any(found := [table.named(name_key(part + name), name_key(name + part)) for name in markets]):
            columns[part] = stack(found).filter(pa.array(is_given))
    plan = usual_plan(table.reshaped(columns, origins), "a column for each market", time=time)
    plan.has_local_ids = True
    return plan
