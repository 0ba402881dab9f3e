"""Move each bar's time to when its price was known."""

import re

import numpy as np
import pandas as pd

from ..._common._arrays import Integers
from .._names import DAYS, NAMES, name_key, word_set, words_of
from .plan import Kind, Plan
from .rows import Rows
from .times import DAY, HOUR, from_wall_clock, to_wall_clock, zone_of

RESTAMPED = "bars restamped from their start to their end"
_CLOCK_WORDS = word_set("time timestamp datetime ts")
_TIME_OF_DAY = re.compile(r"\d[:T]\d|\d{9}|\de\+?\d")


def stamp_at_ends(plan: Plan, rows: Rows) -> Rows:
    """Candles are stamped at their start by custom, and a day's price is known at the day's end.

    Where that is wrong, as for pmxt's Kalshi candles, a price counts one bar late, which can never leak the future.
    """
    reading = plan.table.reading
    stamp = (None if plan.kind == Kind.TRADES else reading.stamp) or plan.stamp
    if stamp == "end" or (stamp is None and _names_moments(plan)):
        return rows
    zone, time = zone_of(plan.table, plan.roles["time"], plan.zone), rows["time"]
    wall = to_wall_clock(time, zone)
    if stamp is None:  # A `date` with a time of day is a moment, and one without is a whole day.
        is_midnight = wall % DAY == 0
        width = DAY * (is_midnight & rows.spread(2 * rows.sum(is_midnight) >= rows.sizes))
    else:
        width = rows.spread(_widths(rows, wall))
    ends = time + width
    if zone != "UTC":  # A day may have 23 or 25 hours.
        ends = np.where((width > 0) & (width % DAY == 0), from_wall_clock(wall + width, zone, False), ends)
    reading.note(RESTAMPED, np.count_nonzero(width))
    plan.units["time"] += ", moved to the bar's end" * bool(width.any())
    return Rows(rows.ids, rows.columns | {"time": ends})


def _names_moments(plan: Plan) -> bool:
    """Under `time` a midnight is a moment, if it is written with its time of day or as an epoch time.

    A date alone, or a midnight under `date` or an unknown name such as `Datum`, may be a whole day.
    """
    column = plan.roles["time"]
    key, has_hours = name_key(column), any(map(_TIME_OF_DAY.search, plan.table.head(column)))
    return key not in DAYS and (
        plan.is_fixed or (has_hours and (key in NAMES["time"] or bool(words_of(column) & _CLOCK_WORDS)))
    )


def _widths(rows: Rows, wall: Integers) -> Integers:
    """Each market's commonest gap, which neither a stray row nor a missing bar changes.

    With no gap twice, it is the longest period that all the stamps lie on: a day, if they are a day or more apart.
    """
    gaps = wall - np.roll(wall, 1)
    is_gap = (gaps > 0) & ~rows.is_first
    shortest = rows.reduce(np.minimum, np.where(is_gap, gaps, 1000 * DAY))
    aligned = np.gcd(rows.reduce(np.gcd, wall % DAY), DAY)
    widths = np.where((shortest >= 23 * HOUR) & (aligned % HOUR == 0), DAY, aligned)
    widths[shortest == 7 * DAY] *= 7

    codes, distinct = pd.factorize(gaps[is_gap], sort=True)
    pairs, counts = np.unique(codes + len(distinct) * rows["market"][is_gap].astype(np.int64), return_counts=True)
    market, codes = np.divmod(pairs[counts > 1], len(distinct))
    rising = np.lexsort((-codes, counts[counts > 1]))
    widths[market[rising]] = distinct[codes[rising]]  # Each market's last stays: its commonest, and then its shortest.
    return widths
