"""Betfair's historical stream: a market change message a line. Each runner is a market, priced at 1 / odds."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from .._meaning.listing import NOT_BINARY, VOID, listed_records
from .._meaning.plan import Kind, Plan, usual_plan
from .._meaning.rows import Rows
from .._meaning.times import NAT, read_times
from .._reading import EmptyError, ReadError
from .._tables.table import Record, Table

# Offers to back and to lay: by odds in the full ladder, and by depth in the best few, with or without virtual bets.
_LADDERS = (("atb", "atl"), ("batb", "batl"), ("bdatb", "bdatl"))
_REMOVED = ("REMOVED", "REMOVED_VACANT")
_LEAST_WIN_FACTOR = 0.025  # In a win market, Betfair applies no smaller reduction.
_STATE = ("price", "bid", "bid_size", "ask", "ask_size", "size")


@dataclass
class _Runner:
    status: str = "ACTIVE"
    #: The share by which its removal cut the odds of the others.
    factor: float = 0.0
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
            if isinstance(levels, list) and name not in ("trd", "spb", "spl"):
                ladder = self.ladders[name]
                for level in levels:
                    ladder[level[0]] = level[-2], level[-1]
                    if not level[-1]:
                        del ladder[level[0]]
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
        for back, lay in _LADDERS:
            if back in self.ladders or lay in self.ladders:
                backs, lays = self.ladders[back].values(), self.ladders[lay].values()
                return (min(lays) if lays else (nan, nan)) + (max(backs) if backs else (nan, nan))
        return (nan,) * 4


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
    return f"{market}:{int(runner['id'])}" + (f":{float(runner['hc'])}" if runner.get("hc") else "")


def histories(table: Table) -> Plan | None:
    if not {"pt", "mc"} <= set(table.columns):
        return None
    table = table.where(table.words(table.named("op")).is_in(("mcm", "")), table.named("op"))
    with _checked(table):
        facts = _definitions(table)
        others = {name for name, fact in facts.items() if fact["reason"] == NOT_BINARY}
        states, notices = _replay(table)
        states = [state for state in states if state[1] not in others]
        priced = {state[1] for state in states}
        notices = [notice for notice in notices if notice[1] in priced]
        values = np.array([state[2:] for state in states], float)
    table.reading.note("runners left out that are not yes/no markets", len(others), surprise=True)
    if not states:
        raise table.error(f"is a Betfair stream with no prices{' of a yes/no market' * bool(others)}", EmptyError)
    # A notice is a row, so that a cut-off hides it as it hides a later price.
    origins, ids = ([entry[part] for entry in states + notices] for part in (0, 1))
    values[:, [0, 1, 3]] = 1 / values[:, [0, 1, 3]]
    values = np.vstack([values, np.full((len(notices), len(_STATE)), nan)]).T
    columns: Record = {name: column for name, column in zip(_STATE, values, strict=True) if (column > 0).any()}
    columns |= {"market_id": ids, "pt": table.raw("pt").take(origins), "price": values[0]}
    for role in ("title", "event_id", "event_kind", "event_time"):
        if any(fact[role] for fact in facts.values()):
            columns[role] = [facts[name][role] if name in facts else None for name in ids]
    plan = usual_plan(table.reshaped(columns, np.array(origins)), "Betfair's stream", time="pt")
    plan.kind, plan.unit, plan.is_fixed, plan.is_stream = Kind.TRADES, "probability", True, True
    plan.finish = partial(_apply_notices, len(states), notices)
    return plan


def _replay(table: Table) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    """Return (row, runner, *its state) at each change, and (row, runner, *a notice) at each removal or return."""
    markets: dict[str, dict[str, _Runner]] = defaultdict(lambda: defaultdict(_Runner))
    states, notices = [], []
    for row, change in _changes(table):
        runners = markets[change["id"]]
        for runner in runners.values() if change.get("img") else ():  # An image replaces all that went before.
            runner.ladders.clear()
            runner.traded.clear()
        if definition := change.get("marketDefinition"):
            notices += [(row, *notice) for notice in _notices(change["id"], definition, runners)]
        for entry in change.get("rc") or ():
            runner = runners[name := _id(change["id"], entry)]
            volume = runner.update(entry) * bool(runner.last or not change.get("img"))
            state = (runner.odds, *runner.quotes())
            if runner.status == "ACTIVE" and (volume or state != runner.last):
                # Odds that have not been matched again may date from before a removal.
                is_fresh = volume or state[:1] != runner.last[:1]
                states.append((row, name, runner.odds if is_fresh else nan, *state[1:], volume))
                runner.last = state
    return states, notices


def _notices(market: str, definition: Record, runners: dict[str, _Runner]) -> Iterator[tuple[Any, ...]]:
    """Update the statuses, and yield (runner, whether it is removed, what scales its earlier odds, what part stays).

    When a runner is removed, Betfair cuts the odds of all bets on the others by its adjustment factor. In a place
    market it cuts only the winnings, which are the odds less 1.
    """
    is_win = definition.get("numberOfWinners") == 1
    for entry in definition.get("runners", ()):
        runner = runners[name := _id(market, entry)]
        was_removed, runner.status = runner.status in _REMOVED, entry.get("status", "ACTIVE")
        if (is_removed := runner.status in _REMOVED) == was_removed:
            continue
        if is_removed:
            factor = min(entry.get("adjustmentFactor") or 0, 99) / 100
            # Where the others' odds make a full book without it, they have been cut already.
            book = sum(1 / other.odds for other in runners.values() if other.status == "ACTIVE")
            runner.factor = 0 if is_win and (factor < _LEAST_WIN_FACTOR or abs(book - 1) < factor / 4) else factor
        scale = 1 - runner.factor if is_removed else 1 / (1 - runner.factor)
        yield name, is_removed, 1, 0
        yield from ((other, None, scale, 1 - is_win) for other in runners if other != name and runner.factor)


def _apply_notices(n_states: int, notices: list[Any], plan: Plan, rows: Rows) -> Rows:
    """Restate the odds from before each removal as Betfair pays them, and stamp the removed runners."""
    is_notice = rows["index"] >= n_states
    withdrawn = np.full(len(rows.ids), NAT)
    for at in np.flatnonzero(is_notice):
        market, (*_, is_removed, scale, stake) = rows["market"][at], notices[rows["index"][at] - n_states]
        if is_removed is not None:
            withdrawn[market] = rows["time"][at] if is_removed else NAT
            continue
        for name in {"price", "bid", "ask"} & set(rows.columns):
            earlier = rows[name][rows.offsets[market] : at]
            earlier[:] = 1 / np.maximum(stake + (1 / earlier - stake) * scale, 1.01)
        plan.table.reading.note("runners whose earlier odds were cut for a non-runner", scale < 1)
    plan.facts["withdrawn_time"] = withdrawn.view("M8[us]")
    rows["price"] = rows.carried(rows["price"])
    return rows.take(~is_notice)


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
            own = {
                "row": row,
                "market_id": _id(market, runner),
                "title": runner.get("name"),
                "payout": payout,
                "reason": reason,
            }
            facts[own["market_id"]] = event | own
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
