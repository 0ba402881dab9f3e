"""Any long table of bars or trades, which covers PredictIt, Intrade and pmxt; and any table of outcomes."""

import re

import numpy as np
import pandas as pd

from ...histories._labels import OUTCOME_WORDS
from .._meaning.listing import VOID, listed
from .._meaning.numbers import read_volumes
from .._meaning.plan import Kind, Plan, find_ids, find_time, usual_plan
from .._names import BAR_STARTS, CLOSES, FILLED, MESSAGE_KINDS, NAMES, ODDS, name_key, word_set
from .._reading import KindError, columns_option
from .._tables.table import MISSING, Table
from . import kalshi

PAYOUTS_DROPPED = "payouts kept out of the prices"
TRADES = ("trade", "last_trade_price")

_NOT_TRADES = word_set(
    "redeem redemption merge split reward conversion deposit withdrawal yield failed rejected reverted busted"
)
_PAYOUTS = OUTCOME_WORDS | dict.fromkeys(("mkt", "scalar", "split", "50-50", "50/50"), 0.5)
_INTRADE = ["date", "open", "low", "high", "close", "volume"]  # Most others put the high before the low.
_VOID = ("void", "voided", "cancel", "canceled", "cancelled", "invalid", "annulled", "refunded", "removed")
_OPEN = (*MISSING, "open", "active", "pending", "unresolved", "unknown", "tbd", "?")


def histories(table: Table, layout: str = "a long table", **given: str | None) -> Plan:
    if _lists_markets(table):
        problem = "lists markets, not their histories; give it apart from those, as markets= or outcomes="
        raise table.error(problem, KindError)
    if not table.find("price") and "price" not in given:
        given |= {"price": table.named("c")} if table.has("o", "h", "l", "c") else _price_from_amounts(table)
    plan = usual_plan(table, layout, **given)
    if name_key(plan.roles.get("price", "")) in ODDS:
        plan.unit = "odds"
    if name_key(plan.roles.get("price", "")) in CLOSES:
        _recognise_candles(plan)
    if plan.kind == Kind.TRADES:
        _skip_other_rows(plan)
    return plan


def _skip_other_rows(plan: Plan) -> None:
    """Leave out what is no trade. Among rows that are labelled as trades, one with quotes and no size may stay."""
    table, size = plan.table, plan.roles.get("size", plan.roles.get("volume"))
    for column in filter(None, map(table.named, (*MESSAGE_KINDS, "activitytype", "action", "status"))):
        kinds = table.words(column)
        for kind in sorted(_NOT_TRADES.intersection(kinds.names)):
            plan.skipped[f"rows dropped whose {column} is {kind!r}"] = kinds.is_in([kind])
        if name_key(column) != "status" and not set(kinds.names).isdisjoint(TRADES):
            is_quote = ("bid" in plan.roles) & table.labels(size).is_in(MISSING)
            plan.skipped[f"rows of an unknown {column} dropped"] = ~kinds.is_in((*TRADES, "")) & ~is_quote
    if size and name_key(size) in FILLED:
        plan.skipped["orders that were not filled dropped"] = ~(abs(read_volumes(table, size, is_signed=True)) > 0)


def _price_from_amounts(table: Table) -> dict[str, str]:
    """Polymarket's download of an account's history has the cash and the tokens of each trade."""
    cash, tokens = table.named("usdcamount", "usdcsize"), table.named("tokenamount", "shares", "size")
    if cash is None or tokens is None:
        return {}
    price = read_volumes(table, cash, is_signed=True) / read_volumes(table, tokens, is_signed=True)
    return {"price": table.derive(f"{cash} / {tokens}", abs(price).round(6))}


def _lists_markets(table: Table) -> bool:
    """A venue's table of markets has a latest price and a time of creation, which would pass for a bar."""
    if table.chosen("time"):
        return False
    time = table.find("time")
    if not (time or table.find("price") or table.find("log_odds")):
        return bool(table.find("outcome") or table.named("tokens", "payouts", "outcomesyes", "outcomeprices"))
    is_venues = table.has("ticker", "status", "result") or table.named("outcomeprices", "outcometype", "tokens")
    if not is_venues or table.find("size"):
        return False
    return name_key(find_time(table) or "createdat") in ("createdtime", "createdat") or not time


def _recognise_candles(plan: Plan) -> None:
    """Tell a venue's candles by their columns, and by dates that no spreadsheet has respelt."""
    table, dates = plan.table, plan.table.head(plan.roles.get("time"))
    if table.has("closeshareprice") or table.has("contractsymbol", "closeprice"):
        plan.layout, plan.facts["venue"], plan.zone = "PredictIt", "predictit", "America/New_York"
        plan.dayfirst = False if all(date.endswith("M") for date in dates) else None
        market, contract = table.named(*NAMES["market_id"]), table.named("contractname")
        plan.has_local_ids = not market and not table.chosen("market_id") and bool(contract)
        # A market's contracts are an event, of no known kind: in some several can pay, and no file says which.
        if set(table.words(contract).names) - MISSING and not table.chosen("market_id"):
            plan.facts["event_id"] = None if market else ""  # An empty id is the file's.
            plan.roles |= {"event_id": market} if market and "event_id" not in plan.roles else {}
    if table.has("priceclose", "pricemean", "openinterest") and name_key(plan.roles.get("time", "")) not in BAR_STARTS:
        plan.layout, plan.facts["venue"], plan.stamp = "Kalshi candlesticks, flattened", "kalshi", None
    is_intrades = all(re.fullmatch(r"\w{3}\s\d\d?,\s(200\d|201[0-3])", date) for date in dates)
    if is_intrades and [key for key in map(name_key, table.columns) if key in _INTRADE] == _INTRADE:
        plan.layout, plan.facts["venue"], plan.unit = "Intrade", "intrade", "cents"

    # A candle whose range is all zeros, and which yet has a close or a volume, is the settlement.
    def is_zero(column: str | None) -> np.ndarray:
        return table.labels(column).map(lambda text: bool(re.fullmatch(r"\W*0[.,0]*(e.?0+)?\W*", text)), bool)

    columns = [table.named(name, name + "price", name + "shareprice") for name in ("high", "low", "open")]
    if all(columns) and (is_hollow := is_zero(columns[0])).any():
        is_idle = is_zero(plan.roles["price"]) & (is_zero(plan.roles["volume"]) if "volume" in plan.roles else True)
        plan.skipped[PAYOUTS_DROPPED] = is_hollow & is_zero(columns[1]) & is_zero(columns[2]) & ~is_idle


def outcomes(table: Table, need_outcome: bool) -> pd.DataFrame:
    column, is_history = table.find("outcome"), bool(table.find("price") and find_time(table))
    option = columns_option(outcome="NAME")
    if need_outcome and column is None:
        where = "give a table of the markets' results as outcomes=, or name the column" if is_history else "name it"
        raise table.error(f"has no outcome column; {where} with {option}", KindError)
    ids = find_ids(table, is_listing=True)
    if not ids and table.height > 1 and not table.find("price"):
        raise table.error(f"has no column of market ids; name it with {columns_option(market_id='NAME')}", KindError)
    words = table.words(column)
    payout = words.map(_payout, float)
    is_bad = ~((payout >= 0) & (payout <= 1)) & ~words.is_in((*_VOID, *_OPEN))
    table.flag(column or "", is_bad, "which is not an outcome such as 1, 0, yes, no, void or an empty cell")
    if column and not is_history and not table.chosen("outcome"):  # An export may hold 0 for what is not yet known.
        is_open = table.words(table.named("status")).is_in(set(_OPEN) - MISSING)
        is_open |= table.words(table.named("resolved", "isresolved")).is_in(("false", "0"))
        doubt = "though the row says that the market is open; blank it, or confirm it with "
        table.flag(column, is_open & (payout == 0), doubt + columns_option(outcome=column))
    labels, reason = table.joined(ids), words.map(lambda word: VOID if word in _VOID else None)
    markets = listed(table, labels, payout, reason, event_time=kalshi.starts(table, labels))
    return markets if ids else markets.assign(market=None)


def _payout(word: str) -> float:
    try:
        return _PAYOUTS[word] if word in _PAYOUTS else float(word.replace(",", "."))
    except ValueError:
        return np.nan
