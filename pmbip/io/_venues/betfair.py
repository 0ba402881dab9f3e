"""Betfair's historical stream: a market change message a line. Each runner is a market, priced at 1 / odds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from .._meaning.listing import NOT_BINARY, VOID, listed
from .._meaning.plan import Kind, Plan, usual_plan
from .._meaning.times import NAT, read_times
from .._reading import EmptyError
from .._tables.table import Table

# Offers to back and to lay: by odds in the full ladder, and by depth in the best few, with or without virtual bets.
_LADDERS = (("atb", "atl"), ("batb", "batl"), ("bdatb", "bdatl"))


@dataclass
class _Runner:
    price: float = nan
    has_last_price: bool = False
    total: float = 0.0
    ladders: dict[str, dict[float, float]] = field(default_factory=dict)
    last: tuple[float, ...] = ()

    def update(self, change: dict[str, Any]) -> float:
        """Apply a runner change, and return the amount newly matched."""
        if change.get("ltp"):
            self.price, self.has_last_price = 1 / change["ltp"], True
        elif change.get("trd") and not self.has_last_price:  # A subscription may leave it out; the ladder shows it.
            rise, odds = max((size - self.ladders.get("trd", {}).get(odds, 0), odds) for odds, size in change["trd"])
            self.price = 1 / odds if rise > 0 else self.price
        for name, levels in change.items():
            if isinstance(levels, list) and name not in ("spb", "spl"):
                ladder = self.ladders.setdefault(name, {})
                for *place, size in levels:
                    if size:
                        ladder[place[0]] = size if name == "trd" else place[-1]
                    else:
                        ladder.pop(place[0], None)
        if "trd" not in change:
            return 0.0
        # `tv` is a total only in some files. The ladder's sum dips with exchange rates, and is zeroed at the end.
        before, self.total = self.total, sum(self.ladders["trd"].values())
        return round(max(self.total - before, 0.0), 2)

    def quotes(self) -> tuple[float, float]:
        """To back at the best odds is to buy YES at the ask."""
        for back, lay in _LADDERS:
            if back in self.ladders or lay in self.ladders:
                backs, lays = (self.ladders.get(name, {}).values() for name in (back, lay))
                return 1 / min(lays) if lays else nan, 1 / max(backs) if backs else nan
        return nan, nan


@contextmanager
def _checked(table: Table) -> Iterator[None]:
    try:
        yield
    except (TypeError, LookupError, AttributeError, ArithmeticError, ValueError) as error:
        raise table.error(f"is not a sound Betfair stream ({type(error).__name__}: {str(error)[:80]})") from None


def _changes(table: Table) -> Iterator[tuple[int, dict[str, Any]]]:
    return ((row, change) for row, message in enumerate(table.objects("mc")) for change in message)


def _id(market: str, runner: dict[str, Any]) -> str:
    return f"{market}:{int(runner['id'])}" + (f":{runner['hc']}" if runner.get("hc") else "")


def _is_yes_or_no(definition: dict[str, Any]) -> bool:
    """A line's or a range's prices are scores, not odds, and an each-way bet pays in part for a place."""
    return definition.get("bettingType") not in ("LINE", "RANGE") and definition.get("marketType") != "EACH_WAY"


def histories(table: Table) -> Plan | None:
    if not {"pt", "mc"} <= set(table.columns):
        return None
    runners: dict[str, dict[str, _Runner]] = {}
    found: list[tuple[Any, ...]] = []
    is_over: set[str] = set()
    others: set[str] = set()
    with _checked(table):
        for row, change in _changes(table):
            own = runners.setdefault(market := change["id"], {})
            for runner in own.values() if change.get("img") else ():  # An image replaces all that went before.
                runner.ladders.clear()
            if not _is_yes_or_no(definition := change.get("marketDefinition", {})):
                others.add(market)
            if market in others:
                continue
            for entry in definition.get("runners", ()):
                if entry.get("status", "ACTIVE") != "ACTIVE":
                    is_over.add(_id(market, entry))
            for entry in change.get("rc") or ():
                is_new = (name := _id(market, entry)) not in own
                runner = own[name] = _Runner() if is_new else own[name]
                volume = runner.update(entry) * (not (is_new and change.get("img")))
                state = (runner.price, *runner.quotes())
                if name not in is_over and (volume or state != runner.last):
                    found.append((row, name, *state, volume))
                    runner.last = state
        facts = _definitions(table)
    table.reading.note("line, range and each-way markets left out", len(others), surprise=True)
    if not found:
        raise table.error(f"is a Betfair stream with no prices{' of a yes/no market' * bool(others)}", EmptyError)
    origins, ids, price, bid, ask, sizes = map(list, zip(*found, strict=True))
    columns = {"market_id": ids, "pt": table.raw("pt").take(origins), "price": price}
    columns |= {} if np.isnan([bid, ask]).all() else {"bid": bid, "ask": ask}
    columns |= {"size": sizes} if any(sizes) else {}  # The BASIC plan has none.
    for role in ("title", "event_id", "event_kind", "event_time"):
        if any(fact[role] for fact in facts.values()):
            columns[role] = [facts[name][role] if name in facts else None for name in ids]
    plan = usual_plan(table.reshaped(columns, np.array(origins)), "Betfair's stream", time="pt")
    plan.kind, plan.unit, plan.is_fixed = Kind.TRADES, "probability", True
    return plan


def _definitions(table: Table) -> dict[str, dict[str, Any]]:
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
        runners, places = definition.get("runners", ()), definition.get("numberOfWinners")
        starts = [pd.Timestamp(due).value // 1000 for due in [definition.get("marketTime")] if due]
        start = min([*starts, *([in_play[market]] if market in in_play else [])], default=None)
        is_dead_heat = bool(places) and sum(runner.get("status") == "WINNER" for runner in runners) > places
        is_exclusive = places == 1 and definition.get("bettingType", "ODDS") == "ODDS"
        payouts, reason = {"WINNER": 0.5 if is_dead_heat else 1, "LOSER": 0}, None
        if not _is_yes_or_no(definition):
            payouts, reason = {}, NOT_BINARY
        for runner in runners:
            facts[_id(market, runner)] = {
                "row": row,
                "title": runner.get("name"),
                "event_id": market,
                "event_kind": "exclusive" if is_exclusive else None,
                "event_time": start,
                "payout": payouts.get(runner.get("status"), nan),
                "reason": VOID if runner.get("status") in ("REMOVED", "REMOVED_VACANT") else reason,
            }
    return facts


def outcomes(table: Table) -> pd.DataFrame | None:
    if not {"pt", "mc"} <= set(table.columns):
        return None
    with _checked(table):
        facts = _definitions(table)
    if not facts:
        raise table.error("is a Betfair stream with no market definition", EmptyError)
    columns = {key: [fact[key] for fact in facts.values()] for key in next(iter(facts.values()))}
    payout, reason = np.array(columns.pop("payout"), float), np.array(columns.pop("reason"), object)
    runners = table.reshaped(columns | {"market_id": list(facts)}, np.array(columns.pop("row")))
    return listed(runners, runners.labels("market_id"), payout, reason)
