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
    r"(?i)([\w.]*[_.])?(price|px|bid|ask|spread|odds|volume|vol|size|turnover|liquidity)([_.]\w*)?|(.*[_.])?(back|lay)"
)
_NUMBER, _PRICE = (re.compile(rf"{guard}\W*\d[\d.,eE+-]*\W*") for guard in ("", r"(?!-|\d{3}(?<!100))"))
#: These columns number the rows, or are worked out from the markets' prices.
_SUMMARIES = word_set("unnamed0 total sum spread diff difference lead margin gap overround")
#: Readings of these can pass for prices in cents, and nothing but the name shows the difference.
_QUANTITIES = word_set("temperature temp humidity dewpoint windspeed rainfall precipitation score rank age")
_KALSHI_TIME = re.compile(r"[\d-]{10}[T ]\d\d:\d\d:00(Z|[+-][\d:]+)")
_RANGES = (("h", "l"), ("hi", "lo"), ("max", "min"))


def _names_a_measure(column: str) -> bool:
    """Tell a long table's column, such as "best_bid", from a market's name, such as "B" or "Price above 5"."""
    key, spaced = name_key(column), re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)
    return (len(key) > 1 and key in KNOWN and key != "yesno") or bool(_MEASURE.fullmatch(spaced))


def _is_counter(head: list[str]) -> bool:
    """Tell a column that counts rows or days."""
    return len(head) > 9 and all(map(str.isdecimal, head)) and set(np.diff(list(map(int, head)))) in ({1}, {-1})


def histories(table: Table) -> Plan | None:
    is_long = table.named(*NAMES["price"]) or table.reading.columns.keys() & {"market_id", "price", "no_price", "bid"}
    is_candles = any(table.has(*ends) for ends in _RANGES)
    if is_long or is_candles or (time := find_time(table)) is None or is_period_number(table, time):
        return None
    others = [name for name in table.columns if name != time and name_key(name) not in (*NAMES["time"], *_SUMMARIES)]
    kept = table.exact(table.reading.keep)
    heads = {name: table.head(name) or table.labels(name).names[-1:] for name in others if name not in kept}
    markets = [name for name, head in heads.items() if any(map(_NUMBER.fullmatch, head)) and not _is_counter(head)]
    if not markets or any(map(_names_a_measure, others)):
        return None
    pattern = _NUMBER if table.reading.price_unit == "odds" else _PRICE
    if any(2 * sum(bool(pattern.fullmatch(cell)) for cell in heads[name]) < len(heads[name]) for name in markets):
        return None
    has_labels = any(table.count_distinct(column) > 1 for column in others if column not in markets)
    if has_labels and table.count_distinct(time) < table.height:
        return None  # They may name the markets of a long table.
    for name in (name for name in markets if name_key(name) in _QUANTITIES):
        problem = f"has a column for each market, but {name!r} seems to hold measurements and not prices"
        raise table.error(f'{problem}; remove it, carry it with keep="{name}" or, if it is a market, rename it')
    table.reading.note("columns with no prices skipped", len(set(table.columns) - {time, *markets, *kept}))
    table.reading.note("columns read as one market each", len(markets))

    price = pa.concat_arrays([table.text(column).cast(pa.large_string()) for column in markets])
    is_given = pc.invert(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(price.fill_null(""))), pa.array(MISSING)))
    market, origins = np.divmod(np.flatnonzero(is_given), table.height)
    columns = {name: table.raw(name).take(origins) for name in (time, *kept)}
    columns |= {"market": Labels(market, markets).to_arrow(), "price": price.filter(is_given)}
    plan = usual_plan(table.reshaped(columns, origins), "a column for each market", time=time)
    plan.has_local_ids = True
    # Kalshi's site writes cents to two places, so that its long shots look like decimal odds.
    if name_key(time) == "timestamp" and all(map(_KALSHI_TIME.fullmatch, table.head(time))):
        cents = pc.match_substring_regex(columns["price"], r"^\s*[3-9]\d[.,]\d\d\s*$")
        plan.unit = "cents" if pc.any(cents).as_py() else None
    return plan
