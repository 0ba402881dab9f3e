"""Polymarket: price histories (both versions), trades, the web download, and Gamma and CLOB markets."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._common._arrays import Flags, Floats
from .._meaning.listing import NOT_BINARY, listed
from .._meaning.numbers import read_numbers
from .._meaning.plan import Plan, find_ids, join_columns, usual_plan
from .._meaning.rows import Rows
from .._meaning.stamps import RESTAMPED
from .._meaning.times import SECOND, is_period_number, read_times
from .._reading import KindError
from .._tables.table import Labels, Table
from . import long, wide


def histories(table: Table) -> Plan | None:
    plan: Plan | None
    if table.has("resolutionseconds", "timestamp", "price"):
        plan = usual_plan(table, "Polymarket prices, v2", resolution=table.named("resolutionseconds"))
        plan.finish = partial(_at_bucket_ends, plan)
    elif table.has("outcomeindex", "price") and table.find("size"):
        return _trades(table)
    elif table.has("t", "p") and len(table.columns) <= 3 and not table.find("volume") and not table.find("size"):
        if is_period_number(table, str(table.named("t"))):
            return None
        plan = usual_plan(table, "Polymarket prices")
        plan.finish = partial(_without_payouts, plan)
    elif {"date (utc)", "timestamp (utc)"} <= set(map(str.lower, table.columns)) and (plan := wide.histories(table)):
        plan.venue, plan.finish = "Polymarket's web download", partial(_without_payouts, plan)
    else:
        return None
    plan.unit = "probability"
    return plan


def _without_payouts(plan: Plan, rows: Rows) -> Rows:
    """Drop a closing run of exact 0s or 1s, at which no token trades."""
    last_quote = rows.reduce(np.maximum, np.where(np.isin(rows["price"], (0, 1)), -1, np.arange(len(rows))))
    return plan.drop(rows, np.arange(len(rows)) > rows.spread(last_quote), long.PAYOUTS_DROPPED)


def _bucket_widths(table: Table) -> Floats:
    seconds = read_numbers(table, column := str(table.named("resolutionseconds")))
    table.flag(column, is_bad := ~((seconds >= 0) & (seconds <= 1e8)), "which is not a bucket's width")
    return np.where(is_bad, 0, seconds)


def _is_payout(is_last_tick: Flags, price: Floats) -> Flags:
    """The oracle pays 0, 1/2 or 1. A last tick at exactly 1/2 cannot be told from a payout."""
    return is_last_tick & np.isin(price, (0, 0.5, 1))


def _at_bucket_ends(plan: Plan, rows: Rows) -> Rows:
    width, time = (_bucket_widths(plan.table)[rows["index"]] * SECOND).astype(np.int64), rows["time"]
    is_last_tick = (width == 0) & (time == rows.spread(rows.reduce(np.maximum, time)))
    is_payout = _is_payout(is_last_tick, rows["price"])
    # A bucket that was still open at the last tick would be stamped after that fresher price.
    tick = rows.reduce(np.minimum, np.where(is_last_tick & ~is_payout, time, np.iinfo(np.int64).max))
    is_stale = (width > 0) & (time + width >= rows.spread(tick))
    plan.table.reading.note("open buckets replaced by the last tick", is_stale.sum())
    plan.table.reading.note(RESTAMPED, ((width > 0) & ~is_stale).sum())
    plan.table.reading.note(long.PAYOUTS_DROPPED, is_payout.sum())
    return Rows(rows.ids, rows.columns | {"time": time + width}).take(~(is_stale | is_payout)).sorted()


def _trades(table: Table) -> Plan:
    by_label = table.words(table.named("outcome")).map(lambda word: {"yes": 0, "no": 1}.get(word, np.nan), float)
    index = np.where(np.isnan(by_label), read_numbers(table, table.named("outcomeindex")), by_label)
    token = table.derive("outcomeIndex as YES or NO", pa.DictionaryArray.from_arrays((index == 1) * 1, ["yes", "no"]))
    # There is no trade id. Within one transaction, the trader, side and token tell the rows apart.
    transaction = table.text(table.named("transactionhash", "txhash")).cast(pa.string())
    within = (
        table.text(table.named(name)).fill_null("").cast(pa.string())
        for name in ("proxywallet", "side", "outcomeindex")
    )
    trade_id = table.derive("transaction and trader", pc.binary_join_element_wise(transaction, *within, ""))
    sources = set(table.fetched)
    plan = long.histories(table, "Polymarket trades", token=token, trade_id=trade_id, size=table.find("size"))
    plan.ids = table.chosen("market_id") or list(filter(None, [table.named("conditionid")])) or plan.ids
    plan.unit, plan.is_fixed, plan.is_newest_first, plan.sources = "probability", bool(plan.ids), True, sources
    plan.skipped["trades in an unknown token dropped"] = ~np.isin(index, (0, 1))
    plan.finish = partial(_without_makers, plan, transaction)
    return plan


def _without_makers(plan: Plan, transactions: Any, rows: Rows) -> Rows:
    """Drop the rows that takerOnly=false adds: in one transaction, they sum to the taker's size."""
    is_tie = rows.is_tie()
    if not len(at := np.flatnonzero(is_tie | np.roll(is_tie, -1))):
        return rows
    trades = pd.DataFrame({name: rows[name][at] for name in ("market", "price", "volume")}, at)
    trades["transaction"], trades["id"] = (
        np.asarray(transactions.take(rows["index"][at])),
        np.asarray(rows["trade_id"].take(at)),
    )
    trades = trades.dropna().sort_values("volume", ascending=False, kind="stable")
    trades["distinct"] = trades["volume"] * ~trades.duplicated()
    together = trades.groupby(["market", "transaction"], sort=False)
    taker, totals = together[["id", "volume"]].transform("first"), together[["volume", "distinct"]].transform("sum")
    is_paired = totals.sub(2 * taker["volume"], axis=0).abs().min(axis=1) <= 1e-4 * taker["volume"]
    is_maker = np.isin(np.arange(len(rows)), trades.index[is_paired & (trades["id"] != taker["id"])])
    return plan.drop(rows, is_maker, "makers' sides of trades dropped")


def outcomes(table: Table) -> pd.DataFrame | None:
    if table.has("resolutionseconds", "timestamp", "price"):
        own = join_columns(table, columns := find_ids(table))
        time, price = read_times(table, str(table.named("timestamp"))), read_numbers(table, table.named("price"))
        is_last = time == pd.Series(time).groupby(own.codes).transform("max").to_numpy()
        markets = listed(table, own, np.where(_is_payout(is_last & (_bucket_widths(table) == 0), price), price, np.nan))
        return markets if columns else markets.assign(market=None)
    if table.has("outcomeindex", "size"):
        raise table.error("holds Polymarket trades, whose 'outcome' is the token traded; use Gamma markets", KindError)
    if table.has("tokens") and table.named("conditionid", "id"):
        tokens = [[token for token in cell if isinstance(token, dict)] for cell in table.objects(table.named("tokens"))]
        ids, names, won = (
            [[token.get(key) for token in cell] for cell in tokens] for key in ("token_id", "outcome", "winner")
        )
        paid = [[(flag is True) / flags.count(True) if True in flags else None for flag in flags] for flags in won]
        return _markets(table, names, paid, ids, np.ones(table.height, bool))
    if not table.named("outcomeprices", "clobtokenids"):
        return None
    names, paid, positions = (table.objects(table.named(name)) for name in ("outcomes", "outcomeprices", "positionids"))
    ids = table.objects(table.named("clobtokenids", "tokenids"))
    if column := table.named("outcomes"):
        is_odd = [bool(prices) and len(prices) != len(labels) for labels, prices in zip(names, paid, strict=True)]
        table.flag(column, np.array(is_odd), "which does not match outcomePrices")
    status = table.words(table.named("umaresolutionstatus")).map(str)
    status = np.where(status == "", table.words(table.named("resolutionstatus")).map(str), status)
    # Markets from before the status field have only `closed`.
    is_final = np.isin(status, ("resolved", "settled")) | (table.is_true("closed") & (status == ""))
    return _markets(
        table, names, paid, [a or b for a, b in zip(ids, positions, strict=True)], is_final, status == "disputed"
    )


def _markets(
    table: Table, names: list[Any], paid: list[Any], tokens: list[Any], is_final: Flags, is_disputed: Any = False
) -> pd.DataFrame:
    """YES is the token so named, else the first, such as the first of two teams."""
    is_swapped = [len(cell) > 1 and str(cell[1]).lower() == "yes" for cell in names]

    def pairs(cells: list[Any]) -> Any:
        ordered = ([*cell, None, None][:2][:: -1 if swap else 1] for cell, swap in zip(cells, is_swapped, strict=True))
        return np.array([[None if item is None else str(item) for item in pair] for pair in ordered], object).T

    yes, no = (pd.to_numeric(side, errors="coerce").astype(float).clip(-1, 2) for side in pairs(paid))
    is_binary = np.array([len(cell) <= 2 for cell in paid])
    is_payout = np.isin(yes.round(4), (0, 0.5, 1)) & (abs(yes + no - 1) < 1e-3)  # Old ones are within rounding of it.
    payout = np.where(is_final & is_binary & is_payout, yes.round(4), np.nan)
    reason = np.where(is_binary, np.where(is_disputed, "disputed", None), NOT_BINARY)  # type: ignore[call-overload]

    def text(*keys: str) -> Any:
        return table.labels(table.named(*keys)).map(lambda cell: cell or None)

    # Trades name a market by its condition; a history's file may be named by its slug, id or YES token.
    own = (
        text("conditionid")
        if not table.chosen("market_id")
        else join_columns(table, table.chosen("market_id")).map(str)
    )
    ids = Labels(np.arange(table.height), []).renamed(
        a or b or "" for a, b in zip(own, text("id", "marketid", "slug"), strict=True)
    )
    events = [
        next((e.get("slug") for e in cell if isinstance(e, dict)), None)
        for cell in table.objects(table.named("events"))
    ]
    # Of the markets that share a neg-risk id, at most one pays.
    groups = text("negriskmarketid")
    event_id = np.array([str(a) if a else b for a, b in zip(events, groups, strict=True)], object)
    more = dict(zip(("yes_token", "no_token", "yes_name", "no_name"), (*pairs(tokens), *pairs(names)), strict=True))
    more |= {"alias": text("id"), "slug": text("slug", "marketslug"), "event_id": event_id, "exclusive_group": groups}
    more["event_kind"] = np.where(table.is_true("negrisk"), "exclusive", None)  # type: ignore[call-overload]
    if table.has("gamestarttime", "eventstarttime"):
        more["event_time"] = read_times(table, str(table.named("eventstarttime"))).view("M8[us]")
    return listed(table, ids, payout, reason, **more)
