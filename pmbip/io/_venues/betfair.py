"""Betfair's historical stream: a market change message a line. Each runner is a market, priced at 1 / odds."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from math import nan
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._common._arrays import Integers
from .._meaning.listing import NOT_BINARY, VOID, listed_records
from .._meaning.plan import Kind, Plan, usual_plan
from .._meaning.rows import Rows
from .._meaning.times import NAT, read_times
from .._reading import EmptyError, ReadError
from .._tables.table import Record, Table, to_array

# Offers to back and to lay: by odds in the full ladder, and by depth in the best few, with or without virtual bets.
_LADDERS = (("atb", "atl"), ("batb", "batl"), ("bdatb", "bdatl"))
_REMOVED = ("REMOVED", "REMOVED_VACANT")
_OFFERS = frozenset(chain.from_iterable(_LADDERS))
_NO_QUOTES = (nan,) * 4
_STATE = ("price", "bid", "bid_size", "ask", "ask_size", "size")


@dataclass(slots=True)
class _Runner:
    status: str = "ACTIVE"
    odds: float = nan
    has_last_price: bool = False
    total: float = 0.0
    traded: dict[float, float] = field(default_factory=dict)
    #: The (odds, size) at each place of each ladder of offers.
    ladders: dict[str, dict[float, tuple[float, float]]] = field(default_factory=lambda: defaultdict(dict))
    last: tuple[float, ...] = ()

    def update(self, change: Record) -> float:
        """Apply a runner change, and return the amount newly matched."""
        if change.get("ltp"):
            self.odds, self.has_last_price = change["ltp"], True
        elif change.get("trd") and not self.has_last_price:  # A subscription may leave it out; the ladder shows it.
            rise, odds = max((size - self.traded.get(odds, 0), odds) for odds, size in change["trd"])
            self.odds = odds if rise > 0 else self.odds
        for name, levels in change.items():
            if name in _OFFERS:
                ladder = self.ladders[name]
                for level in levels or ():
                    if level[-1]:
                        ladder[level[0]] = level[-2], level[-1]
                    else:
                        ladder.pop(level[0], None)
        before = self.total
        if change.get("trd"):  # Beside the ladder, `tv` is a total only in some files.
            self.traded.update(change["trd"])
            self.total = sum(self.traded.values())
        elif change.get("tv") and not self.traded:
            self.total = change["tv"]
        # Totals dip with exchange rates, and are zeroed at the end.
        return round(self.total - before, 2) if self.total > before else 0.0

    def quotes(self) -> tuple[float, ...]:
        """The odds and size of the bid, and then of the ask. To back at the best odds is to buy YES at the ask."""
        for back, lay in _LADDERS if self.ladders else ():
            if back in self.ladders or lay in self.ladders:
                backs, lays = self.ladders[back].values(), self.ladders[lay].values()
                return (min(lays) if lays else (nan, nan)) + (max(backs) if backs else (nan, nan))
        return _NO_QUOTES


@contextmanager
def _checked(table: Table) -> Iterator[None]:
    try:
        yield
    except ReadError:
        raise
    except (TypeError, LookupError, AttributeError, ArithmeticError, ValueError) as error:
        raise table.error(f"is not a sound Betfair stream ({type(error).__name__}: {str(error)[:80]})") from None


def _changes(table: Table) -> Iterator[tuple[int, Record]]:
    return ((row, change) for row, message in enumerate(table.objects("mc")) for change in message)


def _id(market: str, runner: Record) -> str:
    name = f"{market}:{int(runner['id'])}"
    return f"{name}:{float(runner['hc'])}" if runner.get("hc") else name


def histories(table: Table) -> Plan | None:
    if not {"pt", "mc"} <= set(table.columns):
        return None
    table = table.where(table.words(table.named("op")).is_in(("mcm", "")), table.named("op"))
    with _checked(table):
        facts = _definitions(table)
        others = {name for name, fact in facts.items() if fact["reason"] == NOT_BINARY}
        states = [state for state in _replay(table) if state[1] not in others]
        table.reading.note("runners left out that are not yes/no markets", len(others), surprise=True)
        if not states:
            raise table.error(f"is a Betfair stream with no prices{' of a yes/no market' * bool(others)}", EmptyError)
        origins, ids, is_removal, *fields = zip(*states, strict=True)
        values = np.array(fields, float)
    values[[0, 1, 3]] = 1 / values[[0, 1, 3]]
    runners, rows = pa.array(ids).dictionary_encode(), np.array(origins)
    columns: Record = {name: column for name, column in zip(_STATE, values, strict=True) if (column > 0).any()}
    columns |= {"market_id": runners, "pt": table.raw("pt").take(rows), "price": values[0]}
    described = [facts.get(name, {}) for name in runners.dictionary.to_pylist()]
    for role in ("title", "event_id", "event_kind", "event_time"):
        if any(cells := [fact.get(role) for fact in described]):
            columns[role] = to_array(cells).take(runners.indices)
    plan = usual_plan(table.reshaped(columns, rows), "Betfair's stream", time="pt")
    plan.kind, plan.unit, plan.is_fixed, plan.is_stream = Kind.TRADES, "probability", True, True
    removals = pd.Series(np.where(is_removal, read_times(table, "pt")[rows], NAT))
    final = removals.groupby(runners.indices.to_numpy()).transform("last")
    plan.finish = partial(_with_withdrawals, np.where(is_removal, removals, final))
    return plan


def _replay(table: Table) -> Iterator[tuple[Any, ...]]:
    """Yield (row, runner, whether it is removed, *its state) at each change, and at a runner's removal or return."""
    markets: dict[str, dict[str, _Runner]] = defaultdict(lambda: defaultdict(_Runner))
    for row, change in _changes(table):
        runners = markets[market := change["id"]]
        for runner in runners.values() if change.get("img") else ():  # An image replaces all that went before.
            runner.ladders.clear()
            runner.traded.clear()
        definition = change.get("marketDefinition") or {}
        for entry in definition.get("runners", ()):
            runner = runners[name := _id(market, entry)]
            was_removed, runner.status = runner.status in _REMOVED, entry.get("status", "ACTIVE")
            # At the close, a runner is removed only to refund its bets.
            if runner.last and was_removed != (runner.status in _REMOVED) and definition.get("status") != "CLOSED":
                yield row, name, not was_removed, nan, *_NO_QUOTES, 0.0
        for entry in change.get("rc") or ():
            runner = runners[name := _id(market, entry)]
            volume = runner.update(entry) * bool(runner.last or not change.get("img"))
            state = (runner.odds, *runner.quotes())
            if runner.status == "ACTIVE" and (volume or state != runner.last):
                # Odds that have not been matched again may date from before a removal.
                is_fresh = volume or state[:1] != runner.last[:1]
                yield row, name, False, runner.odds if is_fresh else nan, *state[1:], volume
                runner.last = state


def _with_withdrawals(removals: Integers, plan: Plan, rows: Rows) -> Rows:
    """`removals` has each row's own time if it is a removal, and else that of its runner's final removal, if any."""
    withdrawn = rows.last(removals[rows["index"]])
    plan.facts["withdrawn_time"] = np.where(rows.sizes > 0, withdrawn, NAT).view("M8[us]")
    return rows


def _definitions(table: Table) -> dict[str, Record]:
    """Each runner's facts, from its market's last definition. The event starts when due, or when play does."""
    in_play: dict[str, int] = {}
    latest, times = {}, read_times(table, "pt")
    for row, change in _changes(table):
        if definition := change.get("marketDefinition"):
            latest[change["id"]] = row, definition
            if definition.get("inPlay") and times[row] != NAT:
                in_play.setdefault(change["id"], int(times[row]))
    facts = {}
    for market, (row, definition) in latest.items():
        starts = [pd.Timestamp(due).value // 1000 for due in [definition.get("marketTime")] if due]
        start = min([*starts, *([in_play[market]] if market in in_play else [])], default=None)
        is_exclusive = definition.get("numberOfWinners") == 1 and definition.get("bettingType", "ODDS") == "ODDS"
        event = {"event_id": market, "event_kind": "exclusive" if is_exclusive else None, "event_time": start}
        for runner in definition.get("runners", ()):
            payout, reason = _result(definition, runner)
            name, own = _id(market, runner), {"title": runner.get("name"), "payout": payout, "reason": reason}
            facts[name] = {"row": row, "market_id": name} | event | own
    return facts


def _result(definition: Record, runner: Record) -> tuple[float, str | None]:
    """What a runner paid, or the reason that it has no payout."""
    # A line's or a range's prices are scores, and each-way bets and quarter handicaps may pay in part.
    is_score = definition.get("bettingType") in ("LINE", "RANGE")
    if is_score or definition.get("marketType") == "EACH_WAY" or (runner.get("hc") or 0) % 0.5:
        return nan, NOT_BINARY
    if runner.get("status") in _REMOVED:
        return nan, VOID
    places = definition.get("numberOfWinners") or 0
    is_dead_heat = bool(places) and sum(other.get("status") == "WINNER" for other in definition["runners"]) > places
    if is_dead_heat and places > 1:  # The stream does not say who tied, and to keep the losers alone would bias a fit.
        return nan, "in a place market with a dead heat"
    return {"WINNER": 0.5 if is_dead_heat else 1, "LOSER": 0}.get(runner.get("status", ""), nan), None


def outcomes(table: Table) -> pd.DataFrame | None:
    if not {"pt", "mc"} <= set(table.columns):
        return None
    with _checked(table):
        facts = _definitions(table)
    if not facts:
        raise table.error("is a Betfair stream with no market definition", EmptyError)
    return listed_records(table, list(facts.values()))
