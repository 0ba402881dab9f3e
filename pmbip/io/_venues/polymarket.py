"""Polymarket: price histories (both versions), trades, the web download, and Gamma and CLOB markets."""

import numpy as np
import polars as pl

from .._numbers import read_numbers, read_prices, read_volumes
from .._table import Table
from .._times import SECOND, is_period_number
from . import wide
from ._common import (
    PAYOUTS_DROPPED,
    RESTAMPED,
    Rows,
    as_yes,
    by_market,
    drop,
    labels,
    lookup,
    market_columns,
    read_facts,
    read_ids,
    read_objects,
    required_times,
)

_HISTORY_IDS = ("marketid", "market", "conditionid", "tokenid", "slug", "ticker")


def histories(table: Table) -> Rows | None:
    if table.has("resolutionseconds", "timestamp", "price"):
        return Rows(_history_v2(table)[0])
    if table.has("outcomeindex") or table.has("conditionid", "outcome", "size"):
        return _trades(table)
    if table.has("t", "p") and len(table.columns) <= 3 and not table.find("volume") and not table.find("size"):
        is_timed = not is_period_number(table, table.require("time", "t"))
        return Rows(_without_payouts(table, _points(table, "t", "p"))) if is_timed else None
    is_web_download = {"date (utc)", "timestamp (utc)"} <= {column.lower() for column in table.columns}
    if is_web_download and (rows := wide.histories(table, "probability")) is not None:
        rows.frame = _without_payouts(table, rows.frame)
        return rows
    return None


def outcomes(table: Table) -> pl.DataFrame | None:
    if table.has("resolutionseconds", "timestamp", "price"):
        _, payout = _history_v2(table)
        return labels(table, read_ids(table, *_HISTORY_IDS), payout)
    if table.has("outcomeindex", "size"):
        raise table.error("holds Polymarket trades, whose 'outcome' is the token traded; use Gamma markets")
    if table.has("outcomeprices"):
        return _gamma_markets(table)
    if table.has("tokens", "conditionid"):
        return _clob_markets(table)
    return None


def _points(table: Table, time: str, price: str) -> pl.DataFrame:
    return table.frame(
        market=read_ids(table, *_HISTORY_IDS),
        time=required_times(table, table.require("time", time)),
        price=read_prices(table, table.require("price", price), "probability"),
    )


def _without_payouts(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """Drop a closing run of exact 0s or 1s, at which no token trades."""
    if not np.isin(frame["price"].to_numpy(), (0, 1)).any():
        return frame
    last_quote = pl.col("time").filter(~pl.col("price").is_in([0.0, 1.0])).max()
    return drop(
        table,
        frame,
        by_market(frame, pl.col("time") > last_quote.fill_null(0)) & frame["price"].is_not_null(),
        PAYOUTS_DROPPED,
    )


def _history_v2(table: Table) -> tuple[pl.DataFrame, pl.Series]:
    """Return the prices, each at its bucket's end, and for each row the payout if it holds one."""
    column = table.named("resolutionseconds")
    seconds = read_numbers(table, column)
    table.flag(str(column), ~seconds.is_between(0, 1e8).fill_null(False), "which is not a bucket's width")
    width = (seconds * SECOND).cast(pl.Int64, strict=False)
    frame = _points(table, "timestamp", "price").with_columns(width=width)

    # The oracle pays 0, 1/2 or 1. A last tick at exactly 1/2 cannot be told from a payout, so it goes too.
    time, price = pl.col("time"), pl.col("price")
    is_last_tick = (pl.col("width") == 0) & (time == time.max())
    is_payout = by_market(frame, is_last_tick & price.is_in([0.0, 0.5, 1.0])).fill_null(False)
    payout = frame["price"].set(~is_payout, None)
    frame = drop(table, frame, is_payout, PAYOUTS_DROPPED)
    # A bucket that was still open at the last tick would be stamped after that fresher price.
    is_stale = (pl.col("width") > 0) & (time + pl.col("width") >= time.filter(is_last_tick).max())
    frame = drop(table, frame, by_market(frame, is_stale), "open buckets replaced by the last tick")
    table.reading.note(RESTAMPED, (frame["width"] > 0).sum())
    return frame.with_columns(time + pl.col("width")).drop("width"), payout


def _trades(table: Table) -> Rows:
    by_label = lookup(table.words(table.named("outcome")), {"yes": 0.0, "no": 1.0})
    token = by_label.fill_null(read_numbers(table, table.named("outcomeindex")))
    price_column = table.require("price", "price")
    price = as_yes(table, read_prices(table, price_column, "probability"), token.eq_missing(1))
    volume = read_volumes(table, table.require("size", "size"), price_column)
    transaction = table.text(table.named("transactionhash"))
    # There is no trade id. Within one transaction, the trader, side and token tell the rows apart.
    within = [table.text(table.named(name)).fill_null("") for name in ("proxywallet", "side", "outcomeindex")]
    frame = table.frame(
        market=read_ids(table, "conditionid", "marketid", "market", "slug"),
        time=required_times(table, table.require("time", "timestamp")),
        price=price,
        volume=volume,
        trade_id=transaction + within[0] + within[1] + within[2],
        transaction=transaction,
        **read_facts(table),
    )
    is_unknown = ~token.is_in([0.0, 1.0]).fill_null(False)
    frame = drop(table, frame, is_unknown, "trades in an unknown token dropped", surprise=True)
    if frame["transaction"].drop_nulls().is_duplicated().any():
        frame = drop(table, frame, _is_maker(frame), "makers' sides of trades dropped")
    return Rows(frame.drop("transaction"), is_trades=True, is_newest_first=True)


def _is_maker(frame: pl.DataFrame) -> pl.Series:
    """Find the rows that takerOnly=false adds: in one transaction, they sum to the taker's size."""
    size, trade = pl.col("volume"), pl.col("trade_id")
    distinct = size.filter(pl.struct("trade_id", "volume", "price").is_first_distinct())
    is_paired = ((distinct.sum() - 2 * size.max()).abs() <= 1e-4 * size.max()) | (
        (size.sum() - 2 * size.max()).abs() <= 1e-4 * size.max()
    )
    is_maker = is_paired & (trade != trade.get(size.fill_null(0).arg_max()))
    return frame.select(is_maker.over("transaction", *market_columns(frame))).to_series()


def _gamma_markets(table: Table) -> pl.DataFrame:
    names, prices, tokens = (_items(table, name) for name in ("outcomes", "outcomeprices", "clobtokenids"))
    status = table.words(table.named("umaresolutionstatus")).replace("", None)
    status = status.fill_null(table.words(table.named("resolutionstatus")))
    is_resolved = status.is_in(["resolved", "settled"])
    table.flag(
        str(table.named("outcomes")),
        (prices.list.len() > 0) & (names.list.len() != prices.list.len()),
        "which does not match outcomePrices",
    )
    yes = _yes_position(names)
    paid = prices.list.get(yes, null_on_oob=True).cast(pl.Float64, strict=False)
    other = prices.list.get(1 - yes, null_on_oob=True).cast(pl.Float64, strict=False)
    # Markets from before the status field have only `closed`; their payouts are within rounding of 0 or 1.
    paid = paid.round(4)
    is_payout = paid.is_in([0.0, 0.5, 1.0]) & ((paid + other - 1).abs() < 1e-3)
    is_final = (is_resolved | (table.is_true("closed") & (status == ""))) & is_payout
    is_binary = (prices.list.len() <= 2).fill_null(True)
    reason = lookup(status, {"disputed": "disputed"}).set(~is_binary, "not a yes/no market")
    payout = paid.set(~(is_final & is_binary).fill_null(False), None)
    return _market_labels(table, payout, reason, tokens.list.get(yes, null_on_oob=True))


def _clob_markets(table: Table) -> pl.DataFrame:
    fields = ("token_id", "outcome", "winner")
    tokens = read_objects(table, table.named("tokens") or "", *fields)
    ids, names, won = (tokens.list.eval(pl.element().struct.field(field)) for field in fields)
    won = won.list.eval(pl.element() == "true")
    yes = _yes_position(names)
    payout = (won.list.get(yes, null_on_oob=True).cast(pl.Float64) / won.list.sum()).fill_nan(None)
    return _market_labels(table, payout, None, ids.list.get(yes, null_on_oob=True))


def _market_labels(table: Table, payout: pl.Series, reason: pl.Series | None, token: pl.Series) -> pl.DataFrame:
    """Trades name a market by its condition; a history's file may be named by its slug, id or YES token."""
    others = [pl.lit(table.text(table.named(name))) for name in ("id", "slug", "marketslug")]
    facts = read_facts(table, "closedtime", "enddate", "enddateiso")
    facts["aliases"] = pl.select(pl.concat_list(*others, pl.lit(token))).to_series()
    if "event_id" not in facts and (events := table.named("events")) and table.raw(events).dtype == pl.String:
        facts["event_id"] = table.text(events).str.json_path_match("$[0].slug")
    ids = read_ids(table, "conditionid", "id", "marketid", "slug")
    if ids is not None:
        ids = ids.replace("", None).fill_null(table.text(table.named("id")))
    return labels(table, ids, payout, reason, **facts)


def _yes_position(names: pl.Series) -> pl.Series:
    """YES is the token so named, else the first, such as the first of two teams."""
    return names.list.get(1, null_on_oob=True).str.to_lowercase().eq_missing("yes").cast(pl.Int64)


def _items(table: Table, name: str) -> pl.Series:
    """Read a list that may be JSON inside a string, or Python's spelling of it after a trip through CSV."""
    column = table.named(name)
    if column is not None and isinstance(table.raw(column).dtype, pl.List):
        return table.raw(column).cast(pl.List(pl.String))
    items = table.text(column).str.extract_all(r""""(?:[^"\\]|\\.)*"|'[^']*'|[^\s,\[\]]+""")
    return items.list.eval(pl.element().str.strip_chars("\"'"))
