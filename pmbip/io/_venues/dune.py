"""Dune's hourly candles for Kalshi and Polymarket, its hourly prices, and its daily report of Kalshi's trades."""

import numpy as np

from .._meaning.numbers import price_cells, read_numbers
from .._meaning.plan import Kind, Plan, usual_plan
from .._meaning.rows import Rows
from .._meaning.times import HOUR, NAT, in_utc, read_times
from .._reading import KindError
from .._tables.table import Table
from .long import PAYOUTS_DROPPED


def histories(table: Table) -> Plan | None:
    if table.has("hour", "close", "volumecontracts") or table.has("hour", "conditionid", "tokenid", "price"):
        return _hourly(table)
    if table.has("tickername", "date", "contractstraded", "price"):
        plan = usual_plan(table, "Dune's Kalshi trade report", volume=table.named("contractstraded"), size=None)
        plan.kind, plan.unit, plan.is_fixed, plan.finish = Kind.BARS, "cents", True, _daily_means
        plan.facts["venue"] = "kalshi"
        return plan
    if table.has("tickername", "date", "dailyvolume", "high", "low") and not table.find("price"):
        problem = "is Dune's Kalshi market report, which has each day's high and low but no price; use its trade report"
        raise table.error(problem, KindError)
    return None


def _hourly(table: Table) -> Plan:
    hour = read_times(table, str(table.named("hour")))
    end = table.derive("the hour's end", in_utc(np.where(hour == NAT, NAT, hour + HOUR)))
    plan = usual_plan(table, "Dune's hourly prices", time=end, token=table.find("token") or table.named("tokenid"))
    plan.unit, plan.is_fixed, plan.stamp = "probability", bool(plan.ids), "end"
    is_polymarkets = all(name.startswith("0x") for name in table.head(next(iter(plan.ids), None)))
    plan.facts |= {"venue": "polymarket" if is_polymarkets else "kalshi"} if plan.ids else {}
    # Once a market has ended, its hours are filled with the payout. No contract trades at 0 or 1.
    plan.skipped[PAYOUTS_DROPPED] = np.isin(price_cells(table, plan.roles["price"])[0], (0, 1))
    if volume := plan.roles.get("volume"):
        if ended := table.named("marketendtime"):
            has_ended = (hour >= (times := read_times(table, ended, strict=False))) & (times != NAT)
            plan.skipped[PAYOUTS_DROPPED] |= has_ended & (read_numbers(table, volume) == 0)
        # Each token has its own candles. An hour's volume is that of both, and its price that of the busier.
        plan.kind, plan.is_stream, plan.roles["sequence"] = Kind.UPDATES, True, volume
        plan.finish = _without_stale_closes
    return plan


def _without_stale_closes(_: Plan, rows: Rows) -> Rows:
    """A token that did not trade repeats its last close, which the other token's trades may have left behind."""
    rows["price"] = np.where((rows["volume"] == 0) & ~rows.is_first, np.nan, rows["price"])
    return rows


def _daily_means(_: Plan, rows: Rows) -> Rows:
    """A day has a row for each price traded at, in no order, so its price is their mean, weighted by volume."""
    starts, weight = np.flatnonzero(~rows.is_tie()), np.maximum(rows["volume"], 1e-9)
    price = np.add.reduceat(weight * rows["price"], starts) / np.add.reduceat(weight, starts)
    days = rows.take(starts)
    days.columns |= {"price": price.round(12), "volume": np.add.reduceat(rows["volume"], starts)}
    return days
