"""Dune's hourly candles for Kalshi and Polymarket, and its daily report of Kalshi's trades."""

import numpy as np

from .._meaning.numbers import read_numbers
from .._meaning.plan import Kind, Plan, usual_plan
from .._meaning.rows import Rows
from .._meaning.times import HOUR, NAT, read_times
from .._reading import KindError
from .._tables.table import Table
from .long import PAYOUTS_DROPPED


def histories(table: Table) -> Plan | None:
    if table.has("hour", "close", "volumecontracts"):
        return _candles(table)
    if not table.has("tickername", "date"):
        return None
    if table.has("contractstraded", "price"):
        plan = usual_plan(table, "Dune's Kalshi trade report", volume=table.named("contractstraded"), size=None)
        plan.kind, plan.unit, plan.is_fixed, plan.finish = Kind.BARS, "cents", True, _daily_means
        return plan
    if table.has("dailyvolume", "high", "low") and not table.find("price"):
        problem = "is Dune's Kalshi market report, which has each day's high and low but no price; use its trade report"
        raise table.error(problem, KindError)
    return None


def _candles(table: Table) -> Plan:
    plan = usual_plan(table, "Dune's hourly candles", time=table.named("hour"))
    plan.unit, plan.is_fixed, plan.stamp = "probability", bool(plan.ids), "end"
    hour = read_times(table, plan.roles["time"])
    plan.sources.add(plan.roles["time"])
    plan.roles["time"] = table.derive("the hour's end", np.where(hour == NAT, NAT, hour + HOUR).view("M8[us]"))
    # Once a market has ended, its candles are filled with the payout. No contract trades at 0 or 1.
    plan.skipped[PAYOUTS_DROPPED] = np.isin(read_numbers(table, plan.roles["price"]), (0, 1))
    return plan


def _daily_means(rows: Rows) -> Rows:
    """A day has a row for each price traded at, in no order, so its price is their mean, weighted by volume."""
    is_first = ~rows.is_tie()
    starts, weight = np.flatnonzero(is_first), np.maximum(rows["volume"], 1e-9)
    price = np.add.reduceat(weight * rows["price"], starts) / np.add.reduceat(weight, starts)
    days = rows.take(starts)
    days.columns |= {"price": price.round(12), "volume": np.add.reduceat(rows["volume"], starts)}
    return days
