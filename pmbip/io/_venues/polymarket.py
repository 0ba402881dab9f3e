"""Polymarket: price histories (both versions), trades, the web download, and Gamma and CLOB markets."""

import re
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._common._arrays import Flags, Floats, Integers
from .._meaning.events import BOUNDS, by_event, named_brackets
from .._meaning.listing import NOT_BINARY, listed
from .._meaning.numbers import read_numbers
from .._meaning.plan import Kind, Plan, find_ids, usual_plan
from .._meaning.rows import Rows
from .._meaning.stamps import RESTAMPED
from .._meaning.times import SECOND, is_period_number, read_times
from .._names import words_of
from .._reading import KindError
from .._tables.labels import Labels
from .._tables.table import Table
from . import long, wide

_WEB_TIMES = {words_of("Date (UTC)"), words_of("Timestamp (UTC)")}
#: A range begins with its number or its comparison. "March 1-7" and "Blues 2-1" are not ranges of a quantity.
_RANGE = re.compile(r"[\W\d]|(no change|under|over|above|below|between|at least|at most|\w+ than)\b", re.IGNORECASE)


def histories(table: Table) -> Plan | None:
    plan: Plan | None
    if table.has("resolutionseconds", "timestamp", "price"):
        plan = usual_plan(table, "Polymarket prices, v2", token=None)
        widths, plan.skipped[long.PAYOUTS_DROPPED] = _buckets(table)
        plan.kind, plan.finish = Kind.UPDATES, partial(_at_bucket_ends, widths)
    elif table.has("outcomeindex", "price") and table.find("size"):
        return _trades(table)
    elif table.has("t", "p") and len(table.columns) <= 3 and not table.find("volume") and not table.find("size"):
        if is_period_number(table, str(table.named("t"))):
            return None
        plan = usual_plan(table, "Polymarket prices")
        plan.finish = _without_payouts
    elif _WEB_TIMES.issubset(map(words_of, table.columns)) and (plan := wide.histories(table)):
        plan.layout, plan.finish = "Polymarket's web download", _without_payouts
    else:
        return None
    plan.unit = "probability"
    return plan


def _without_payouts(plan: Plan, rows: Rows) -> Rows:
    """Drop a closing run of exact 0s or 1s, at which no token trades."""
    last_quote = rows.reduce(np.maximum, np.where(np.isin(rows["price"], (0, 1)), -1, np.arange(len(rows))))
    return rows.drop(np.arange(len(rows)) > rows.spread(last_quote), long.PAYOUTS_DROPPED, plan.table.reading)


def _buckets(table: Table) -> tuple[Integers, Flags]:
    """Return each point's width, and whether it is the payout, with which a settled market ends every window.

    Ticks and payouts have no width. No token trades at 0 or 1, and Polymarket puts a payout in part on a bucket's edge
    past the last bucket. A last tick at exactly 1/2 cannot be told from a payout.
    """
    seconds = read_numbers(table, column := str(table.named("resolutionseconds")))
    table.flag(column, is_bad := ~((seconds >= 0) & (seconds <= 1e8)), "which is not a bucket's width")
    widths, markets = (np.where(is_bad, 0, seconds) * SECOND).astype(np.int64), table.joined(find_ids(table))
    time, price = read_times(table, str(table.named("timestamp"))), read_numbers(table, table.named("price"))
    order = np.lexsort((widths, time, markets.codes))
    rows = Rows(markets.names, {"market": markets.codes[order]})
    ends_window = np.roll(rows.is_first | (widths[order] > 0), -1)
    width, end = (rows.carried(np.where(widths > 0, x, np.nan)[order]) for x in (widths, time + widths))
    is_on_edge = (time[order] >= end) & ((time[order] - end) % width == 0)
    is_payout = np.isin(price, (0, 1))
    is_payout[order] |= ends_window & (is_on_edge | (price[order] == 0.5))
    return widths, is_payout & (widths == 0)


def _at_bucket_ends(widths: Integers, plan: Plan, rows: Rows) -> Rows:
    width, time = widths[rows["index"]], rows["time"]
    # A bucket that was still open at the last tick would be stamped after that fresher price.
    is_last_tick = (width == 0) & (time == rows.spread(rows.reduce(np.maximum, time)))
    tick = rows.reduce(np.minimum, np.where(is_last_tick, time, np.iinfo(np.int64).max))
    is_stale = (width > 0) & (time + width >= rows.spread(tick))
    plan.table.reading.note(RESTAMPED, ((width > 0) & ~is_stale).sum())
    rows["time"] = time + width
    return rows.drop(is_stale, "open buckets replaced by the last tick", plan.table.reading).sorted()


def _trades(table: Table) -> Plan:
    by_label = table.words(table.named("outcome")).map(lambda word: {"yes": 0, "no": 1}.get(word, np.nan), float)
    index = np.where(np.isnan(by_label), read_numbers(table, table.named("outcomeindex")), by_label)
    token = table.derive("outcomeIndex as YES or NO", Labels((index == 1) * 1, ["yes", "no"]).to_arrow())
    # There is no trade id. Within one transaction, the trader, side and token tell the rows apart.
    transaction = table.text(table.named("transactionhash", "txhash")).cast(pa.string())
    within = (
        table.text(table.named(*names)).fill_null("").cast(pa.string())
        for names in (("proxywallet", "wallet"), ["side"], ["outcomeindex"])
    )
    trade_id = table.derive("transaction and trader", pc.binary_join_element_wise(transaction, *within, ""))
    plan = long.histories(table, "Polymarket trades", token=token, trade_id=trade_id, size=table.find("size"))
    plan.ids = table.chosen("market_id") or list(filter(None, [table.named("conditionid")])) or plan.ids
    plan.unit, plan.is_fixed, plan.is_newest_first = "probability", bool(plan.ids), True
    plan.skipped["trades in an unknown token dropped"] = ~np.isin(index, (0, 1))
    plan.finish = partial(_without_makers, transaction)
    return plan


def _without_makers(transactions: Any, plan: Plan, rows: Rows) -> Rows:
    """Drop the rows that takerOnly=false adds: in one transaction, they sum to the taker's size.

    A list of trades keeps those rows in place of the taker's, since each is one fill and names its maker.
    """
    is_tie = rows.is_tie()
    if not len(at := np.flatnonzero(is_tie | np.roll(is_tie, -1))):
        return rows
    trades = pd.DataFrame({name: rows[name][at] for name in ("market", "price", "volume")}, at)
    trades["transaction"] = np.asarray(transactions.take(rows["index"][at]))
    trades["id"] = np.asarray(rows["trade_id"].take(at))
    trades = trades.dropna().sort_values("volume", ascending=False, kind="stable")
    trades["distinct"] = trades["volume"] * ~trades.duplicated()
    together = trades.groupby(["market", "transaction"], sort=False)
    taker, totals = together[["id", "volume"]].transform("first"), together[["volume", "distinct"]].transform("sum")
    is_paired = totals.sub(2 * taker["volume"], axis=0).abs().le(1e-4 * taker["volume"], axis=0)
    is_taker, own = trades["id"] == taker["id"], np.arange(len(rows))
    is_maker = np.isin(own, makers := trades.index[is_paired.any(axis=1) & ~is_taker])
    if "trader" not in rows or not len(makers):
        return rows.drop(is_maker, "makers' sides of trades dropped", plan.table.reading)
    takers = own.copy()
    takers[makers] = trades.index.to_series().groupby(together.ngroup()).transform("first")[makers]
    rows["maker"], rows["trader"] = rows["trader"].take(pa.array(own, mask=~is_maker)), rows["trader"].take(takers)
    # Like fills that all count toward the taker's size are not repeats.
    rows["trade_id"] = rows["trade_id"].take(pa.array(own, mask=np.isin(own, trades.index[is_paired["volume"]])))
    rows["is_makers"] = is_maker
    is_whole_order = np.isin(own, trades.index[is_paired.any(axis=1) & is_taker])
    return rows.drop(is_whole_order, "takers' orders replaced by their fills", plan.table.reading)


def outcomes(table: Table) -> pd.DataFrame | None:
    if table.has("resolutionseconds", "timestamp", "price"):
        price, is_payout = read_numbers(table, table.named("price")), _buckets(table)[1]
        markets = listed(table, table.joined(ids := find_ids(table)), np.where(is_payout, price, np.nan))
        return markets if ids else markets.assign(market=None)
    if table.has("outcomeindex", "size"):
        raise table.error("holds Polymarket trades, whose 'outcome' is the token traded; use Gamma markets", KindError)
    if table.has("outcomesyes", "outcomesno"):  # Polymarket's own client groups the fields of a Gamma market.
        table = table.unwrapped("state", "resolution", "sports")
    if (tokens := _tokens(table)) is None:
        return None
    names, paid, ids = tokens
    # YES is the token so named, else the first, such as the first of two teams.
    is_swapped = [len(cell) > 1 and str(cell[1]).lower() == "yes" for cell in names]

    def pairs(cells: list[Any]) -> Any:
        ordered = ([*cell, None, None][:2][:: -1 if swap else 1] for cell, swap in zip(cells, is_swapped, strict=True))
        return np.array([[None if item is None else str(item) for item in pair] for pair in ordered], object).T

    statuses = (
        table.words(table.named(name)).map(str) for name in ("umaresolutionstatus", "resolutionstatus", "status")
    )
    status = reduce(lambda first, second: np.where(first == "", second, first), statuses)
    # Markets from before the status field have only `closed`, and only a settled market's token is a winner.
    is_closed = table.is_true("resolved", "closed") & np.isin(status, ("", "closed"))
    is_final = np.isin(status, ("resolved", "settled")) | is_closed | table.has("tokens")
    yes, no = (pd.to_numeric(side, errors="coerce").astype(float).clip(-1, 2) for side in pairs(paid))
    is_binary = np.array([len(cell) <= 2 for cell in paid])
    is_payout = np.isin(yes.round(4), (0, 0.5, 1)) & (abs(yes + no - 1) < 1e-3)  # Old ones are within rounding of it.
    payout = np.where(is_final & is_binary & is_payout, yes.round(4), np.nan)
    reason = np.where(is_binary, np.where(status == "disputed", "disputed", None), NOT_BINARY)  # type: ignore[call-overload]

    def text(*keys: str) -> Any:
        return table.labels(table.named(*keys)).map(lambda cell: cell or None)

    # Trades name a market by its condition; a history's file may be named by its slug, id or YES token.
    own = table.joined(table.chosen("market_id")).map(str) if table.chosen("market_id") else text("conditionid")
    named = [a or b or "" for a, b in zip(own, text("id", "marketid", "slug"), strict=True)]
    parents = table.objects(table.named("events"))
    events = [next((event.get("slug") for event in cell if isinstance(event, dict)), None) for cell in parents]
    # Of the markets that share a neg-risk id, at most one pays.
    groups = text("negriskmarketid")
    event_id = np.array([str(a) if a else b for a, b in zip(events, groups, strict=True)], object)
    more = dict(zip(("yes_token", "no_token", "yes_name", "no_name"), (*pairs(ids), *pairs(names)), strict=True))
    more |= {"alias": text("id"), "slug": text("slug", "marketslug"), "event_id": event_id, "exclusive_group": groups}
    more["event_kind"] = np.where(table.is_true("negrisk"), "exclusive", None)  # type: ignore[call-overload]
    more |= dict(zip(BOUNDS, _brackets(table, zip(event_id, groups, more["event_kind"], strict=True)).T, strict=True))
    if table.has("gamestarttime", "eventstarttime"):
        more["event_time"] = read_times(table, str(table.named("eventstarttime"))).view("M8[us]")
    return listed(table, Labels(np.arange(table.height), []).renamed(named), payout, reason, **more)


def _brackets(table: Table, memberships: Iterable[tuple[Any, Any, Any]]) -> Floats:
    """An exclusive market's short title may be a range, such as "72-73°F" or "25 bps decrease"."""
    titles, ends = table.strings("groupitemtitle"), np.full((table.height, len(BOUNDS)), np.nan)
    for rows in by_event([f"{event} {group}" if kind else None for event, group, kind in memberships]):
        if all(map(_RANGE.match, titles[rows])) and (found := named_brackets(titles[rows].tolist())) is not None:
            ends[rows] = found
    return ends


def _tokens(table: Table) -> list[list[Any]] | None:
    """Return the names, the payouts or prices, and the ids of each market's tokens, whichever route listed them."""

    def lists(*keys: str) -> list[Any]:
        return table.objects(table.named(*keys))

    def fields(markets: list[Any], *keys: str) -> list[Any]:
        return [[[token.get(key) for token in own if isinstance(token, dict)] for own in markets] for key in keys]

    none: list[Any] = lists()
    if table.has("tokens") and table.named("conditionid", "id"):
        names, won, ids = fields(lists("tokens"), "outcome", "winner", "token_id")
        return [names, [[(flag is True) / own.count(True) for flag in own] if True in own else [] for own in won], ids]
    if table.has("conditionid", "payouts"):  # They are in millionths.
        return [none, [list(pd.to_numeric(pd.Series(cell), errors="coerce") / 1e6) for cell in lists("payouts")], none]
    if table.has("tokenid", "oppositetokenid", "finalprice"):  # A row is a token, and tells the other's payout too.
        steps = [-1 if index == "1" else 1 for index in table.strings("outcomeindex", "clobindex")]
        price, other = read_numbers(table, table.named("finalprice")), table.strings("oppositetokenid")
        named, numbered = (table.strings("outcome"), [None] * table.height), (table.strings("tokenid"), other)
        columns = named, (price, 1 - price), numbered
        return [[pair[::step] for *pair, step in zip(*both, steps, strict=True)] for both in columns]
    if table.has("outcomesyes", "outcomesno"):
        sides = zip(*(table.objects(table.named(name), dict) for name in ("outcomesyes", "outcomesno")), strict=True)
        names, paid, ids, positions = fields(list(sides), "label", "price", "token_id", "position_id")
    elif table.named("outcomeprices", "clobtokenids"):
        names, paid, positions = lists("outcomes"), lists("outcomeprices"), lists("positionids")
        ids = lists("clobtokenids", "tokenids")
        if column := table.named("outcomes"):
            is_odd = [bool(prices) and len(prices) != len(labels) for labels, prices in zip(names, paid, strict=True)]
            table.flag(column, np.array(is_odd), "which does not match outcomePrices")
    else:
        return None
    # A market of version 2 trades under its position ids.
    versions = zip(ids, positions, table.strings("version"), strict=True)
    ids = [new if any(new) and (version == "v2" or not any(old)) else old for old, new, version in versions]
    return [names, paid, ids]
