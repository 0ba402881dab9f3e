"""Kalshi: candlesticks in three dialects, trades and markets. Its web download is a `wide` table."""

import polars as pl

from .._numbers import flag_improbable, from_cents, read_numbers, read_volumes
from .._table import Table
from ._common import VOID, Rows, labels, lookup, read_facts, read_ids, required_times

_IDS = ("ticker", "marketticker", "marketid", "market")


def histories(table: Table) -> Rows | None:
    if table.has("endperiodts") and not table.chosen("price") and not table.named("close", "price"):
        return _candles(table)
    if table.has("createdtime") and table.named("yesprice", "yespricedollars") and not table.chosen("price"):
        return _trades(table)
    return None


def outcomes(table: Table) -> pl.DataFrame | None:
    if not table.has("ticker", "status", "result") or table.chosen("outcome"):
        return None
    result, status = table.words(table.named("result")), table.words(table.named("status"))
    if not result.is_in(["yes", "no", "scalar", "void", ""]).all():
        table.judge_files_apart()
        return None
    is_disputed = status == "disputed"
    payout = lookup(result, {"yes": 1.0, "no": 0.0, "scalar": 0.5}).set(is_disputed, None)
    reason = lookup(result, {"void": VOID}).set(is_disputed, "disputed")
    return labels(table, read_ids(table, *_IDS), payout, reason, **read_facts(table, "closetime"))


def _candles(table: Table) -> Rows:
    fields = ("priceclose", "priceprevious")
    if not any(table.named(field, field + "dollars") for field in fields):
        raise table.error(f"these Kalshi candles hold no trade prices, only {table.listing()}")
    close, previous = (_price(table, field) for field in fields)
    volume = _count(table, "volumefp", "volume")
    if volume is not None and (column := table.named("volumefp", "volume")):
        table.flag(column, close.is_null() & (volume > 0), "but the candle has no closing price")
    table.reading.note("quiet bars given the previous price", (close.is_null() & previous.is_not_null()).sum())
    time = required_times(table, table.require("time", "endperiodts"))
    return Rows(table.frame(market=read_ids(table, *_IDS), time=time, price=close.fill_null(previous), volume=volume))


def _trades(table: Table) -> Rows:
    frame = table.frame(
        market=read_ids(table, *_IDS),
        time=required_times(table, table.require("time", "createdtime")),
        price=_price(table, "yesprice"),
        volume=_count(table, "countfp", "count", "size", "volume"),
        trade_id=table.text(table.named("tradeid")),
    )
    return Rows(frame, is_trades=True, is_newest_first=True)


def _price(table: Table, field: str) -> pl.Series:
    """Read `field_dollars`, else `field`: whole cents in old files, and dollars from /historical.

    The two share a name, and a CSV round trip loses the JSON type, so the value decides. Contracts trade
    below a dollar and old prices are whole cents: 1 is a cent, unless it is spelt as dollars are, "1.0000".
    """
    dollar_column, column = table.named(field + "dollars"), table.named(field)
    prices = read_numbers(table, dollar_column)
    if dollar_column is not None:
        flag_improbable(table, dollar_column, prices)
    if column is not None and prices.has_nulls():
        values = read_numbers(table, column).set(prices.is_not_null(), None)
        may_be_cents = table.raw(column).dtype.is_integer() or table.text(column) != "1.0000"
        values = from_cents(table, values, (values >= 1) & may_be_cents)
        flag_improbable(table, column, values)
        prices = prices.fill_null(values)
    return prices


def _count(table: Table, *names: str) -> pl.Series | None:
    columns = table.chosen("volume") or table.chosen("size") or list(filter(None, map(table.named, names)))
    counts = [pl.lit(read_volumes(table, column)) for column in columns]
    return pl.select(pl.coalesce(counts)).to_series() if counts else None
