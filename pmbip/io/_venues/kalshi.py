"""Kalshi: candlesticks in three dialects, trades and markets. Its web download is a `wide` table."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._common._arrays import Floats
from .._meaning.events import BOUNDS, Strike, bounds, by_event, decimals, stated_value
from .._meaning.listing import VOID, listed
from .._meaning.numbers import coalesced, from_cents, read_amounts, read_numbers, read_volumes
from .._meaning.plan import Kind, Plan, usual_plan
from .._meaning.times import read_times
from .._names import name_key
from .._tables.labels import Labels
from .._tables.table import Table, fields_of

_IDS = ("ticker", "marketticker", "marketid", "market")
_CANDLE = ("priceclose", "priceprevious", "yesbidclose", "yesaskclose")
#: A game's ticker has a series such as KXNBAGAME, or a date that is followed by two teams.
_GAME = re.compile(r"[^-]*(GAME|MATCH|FIGHT)|[^-]*-\d\d[A-Z]{3}\d\d(\d{4})?[A-Z]{4}")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_GAME_LENGTH = np.timedelta64(3, "h")


def histories(table: Table) -> Plan | None:
    if table.chosen("price"):
        return None
    if table.has("endperiodts") and "".join(table.head(table.named("price"))).startswith("{"):  # As pandas saves them.
        cells = {name: fields_of(table.objects(name, dict)) for name in table.exact(["price", "yes_bid", "yes_ask"])}
        fields = {f"{name}.{key}": values for name in cells for key, values in cells[name].items()}
        others = {name: table.raw(name) for name in table.columns if name not in cells}
        table = table.reshaped(fields | others, np.arange(table.height))
    is_flattened = name_key(table.find("price") or "priceclose").removesuffix("dollars") != "priceclose"
    if table.has("endperiodts") and not is_flattened and table.named(*_CANDLE, *(name + "dollars" for name in _CANDLE)):
        close, previous, bid, ask = _prices(table, *_CANDLE)
        table.reading.note("quiet bars given the previous price", (np.isnan(close) & ~np.isnan(previous)).sum())
        volume = _count(table, "volumefp", "volume")
        has_traded = read_amounts(table, volume) > 0
        price = np.where(np.isnan(close) & ~has_traded, previous, close)
        price_column = table.derive("price.close, else price.previous", price)
        given: dict[str, str | None] = {"price": price_column, "volume": volume}
        if not np.isnan(bid).all() or not np.isnan(ask).all():
            given["bid"] = table.derive("yes_bid.close in dollars", bid)
            given["ask"] = table.derive("yes_ask.close in dollars", ask)
        plan = usual_plan(table, "Kalshi candlesticks", token=None, **given)
        has_quotes_alone = not table.named("priceclose", "priceclosedollars") and has_traded.any()
        plan.kind = Kind.UPDATES if has_quotes_alone else Kind.BARS
    elif table.has("createdtime") and table.named("yesprice", "yespricedollars"):
        price_column = table.derive("yes_price in dollars", _prices(table, "yesprice")[0])
        size = _count(table, "countfp", "count", "size", "volume")
        given = {"time": table.named("createdtime")}
        if table.has("takeroutcomeside", "takerside"):  # The second is being phased out, and may be null.
            sides = (table.text(table.named(name)).cast(pa.string()) for name in ("takeroutcomeside", "takerside"))
            given["taker_side"] = table.derive("the taker's side", pc.coalesce(*sides))
        plan = usual_plan(table, "Kalshi trades", price=price_column, size=size, token=None, **given)
        plan.skipped["block trades, which are made off the book, dropped"] = table.is_true("isblocktrade")
        plan.kind, plan.is_newest_first = Kind.TRADES, True
    else:
        return None
    plan.ids = table.chosen("market_id") or list(filter(None, [table.named(*_IDS)])) or plan.ids
    plan.unit, plan.is_fixed = "probability", bool(table.named(*_IDS))
    return plan


def _prices(table: Table, *fields: str) -> list[Floats]:
    """Read `field_dollars`, else `field`: whole cents in old files, and dollars from /historical.

    The two share a name, and a CSV round trip loses the JSON type, so the values decide: those of the row, and
    where they are all 0 or 1 those of the table. With nothing else to go by, 1 is a cent unless spelt "1.0000".
    """
    columns = [table.named(field) for field in fields]
    values = np.array([read_numbers(table, column) for column in columns])
    is_dollars, is_large = ((values > 0) & (values < 1)).any(axis=0), (values > 1).any(axis=0)
    if (is_open := (values == 1).any(axis=0) & ~is_dollars & ~is_large).any():
        is_spelt = np.any([table.labels(column).is_in(["1.0000"]) for column in columns], axis=0)
        is_dollars |= is_open & (is_spelt | (is_dollars.any() and not is_large.any()))
    is_cents = (values > 1) | ((values == 1) & ~is_dollars)
    exact = (table.named(field + "dollars") for field in fields)  # For some months of 2025 these held [0, 0].
    dollars = np.array([read_numbers(table, None if table.holds_lists(column) else column) for column in exact])
    table.reading.note("prices rescaled from cents or percent", (is_cents & np.isnan(dollars))[:2].any(axis=0).sum())
    return list(np.where(np.isnan(dollars), np.where(is_cents, from_cents(values), values), dollars))


def _count(table: Table, *names: str) -> str | None:
    if len(columns := list(filter(None, map(table.named, names)))) < 2:
        return next(iter(columns), None)
    return table.derive(", else ".join(columns), coalesced(read_volumes(table, column) for column in columns))


def outcomes(table: Table) -> pd.DataFrame | None:
    if not (table.has("ticker", "status", "result") or table.has("ticker", "striketype")) or table.chosen("outcome"):
        return None
    result = table.words(table.named("result"))
    if not set(result.names) <= {"yes", "no", "scalar", "void", ""}:
        return None
    is_disputed = table.words(table.named("status")).is_in(["disputed"])
    payout = result.map(lambda word: {"yes": 1, "no": 0, "scalar": 0.5}.get(word, np.nan), float)
    reason = np.where(is_disputed, "disputed", result.map({"void": VOID}.get))
    ids = table.labels(table.find("market_id", *_IDS))
    kinds, ends = _events(table, ids.map(str).tolist())
    payout = np.where(is_disputed, np.nan, payout)
    facts = {"event_kind": kinds, **dict(zip(BOUNDS, ends.T, strict=True)), "event_time": starts(table, ids)}
    return listed(table, ids, payout, reason, None, **facts, realised=_realised(table, ends, payout))


def _realised(table: Table, ends: Floats, payout: Floats) -> Floats:
    """`expiration_value` is free text, and may be in other units. It counts if the results bear it out."""
    values = table.labels(table.named("expirationvalue")).map(stated_value, float)
    values[np.isnan(ends[:, :2]).all(axis=1)] = np.nan
    pays = ~(values <= ends[:, 0]) & ~(values > ends[:, 1])
    events = table.labels(table.find("event_id")).codes
    is_doubtful = np.isin(events, events[~np.isnan(values) & (payout == ~pays)]) & ~np.isnan(values)
    table.reading.note("realised values left out, as the results contradict them", is_doubtful.sum())
    return np.where(is_doubtful, np.nan, values)


def starts(table: Table, tickers: Labels) -> np.ndarray:
    """For a game, `occurrence_datetime` is the expected end, which Kalshi puts three hours after the start.

    So is `expected_expiration_time`. Where the two differ, the earlier keeps more of the game out.
    """
    if (column := table.named("occurrencedatetime")) is None:
        return np.full(table.height, "NaT", "M8[us]")
    occurs = read_times(table, column).view("M8[us]")
    expires = read_times(table, table.named("expectedexpirationtime") or column, strict=False).view("M8[us]")
    is_game = tickers.map(lambda ticker: bool(_GAME.match(ticker)), bool)
    return np.where(is_game & ~np.isnat(occurs), np.fmin(occurs, expires) - _GAME_LENGTH, occurs)


def _meant(strike: float, digits: int) -> float:
    """Kalshi gives some strikes a millionth too low, such as 4.099999 for the contract "T4.1: Above 4.1%"."""
    return rounded if abs((rounded := round(strike, digits)) - strike) < 2e-5 * min(abs(strike), 0.1) else strike


def _events(table: Table, tickers: list[str]) -> tuple[np.ndarray, Floats]:
    """An event is exclusive if it says so or has brackets, and nested if its strikes are all on one quantity."""
    types = table.words(table.named("striketype")).map(str)
    floors, caps = (read_amounts(table, table.named(name)).tolist() for name in ("floorstrike", "capstrike"))
    stated = table.words(table.named("mutuallyexclusive")).map(_FLAGS.get)
    kinds, ends = np.where(stated.astype(bool), "exclusive", None), np.full((table.height, 3), np.nan)  # type: ignore[call-overload]
    for event in by_event(table.labels(table.find("event_id")).map(lambda name: name or None).tolist()):
        # A ladder's tickers spell its strikes in full. A bracket's spells its middle.
        has_brackets = "between" in types[event]
        digits = 0 if has_brackets else max(decimals(tickers[at]) for at in event)
        found = bounds([Strike(types[at], _meant(floors[at], digits), caps[at], digits) for at in event])
        is_open = np.isnan(found[:, :2])
        # The strikes of two teams or players share an event, but not the letters before their tickers' numbers.
        stems = {re.sub(r"-?[TB]?N?-?[\d.]+$", "", tickers[at][-80:]) for at in event}
        if is_open.all(axis=1).any() or (len(stems) > 1 and not has_brackets):
            continue
        if stated[event[0]] or (has_brackets and stated[event[0]] is None):
            kinds[event], ends[event] = "exclusive", found
        # A strike that recurs is one of several deadlines, and strikes both ways may be on a high and on a low.
        elif not has_brackets and is_open.all(axis=0).any() and len(set(np.nansum(found[:, :2], 1))) == len(event):
            kinds[event], ends[event] = "nested", found
    return kinds, ends
