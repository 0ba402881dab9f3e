"""What tables of bars need beyond their columns: settlement rows out, and each bar stamped at its end."""

import polars as pl

from .._names import BAR_ENDS, BAR_STARTS, DAYS
from .._table import Table
from .._times import DAY
from ._common import PAYOUTS_DROPPED, RESTAMPED, by_market, drop

_ZERO = r"^\W*0[.,0]*([eE][+-]?0+)?\W*$"


def without_settlements(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """Handle candles whose range is all zeros: Intrade's settlement row, and pmxt's stand-in for no price."""
    columns = [table.named(name, name + "price", name + "shareprice") for name in ("open", "high", "low")]
    if None in columns or not (is_hollow := table.text(columns[1]).str.contains(_ZERO)).any():
        return frame
    for column in columns:
        is_hollow = (is_hollow & table.text(column).str.contains(_ZERO)).fill_null(False)
    is_last = by_market(frame, pl.col("time") == pl.col("time").max())
    is_settlement = is_hollow & ((frame["price"] > 0) | is_last)
    frame = frame.with_columns(price=frame["price"].set(is_hollow, None))
    return drop(table, frame, is_settlement, PAYOUTS_DROPPED)


def stamp_at_ends(table: Table, frame: pl.DataFrame, time_key: str, is_candles: bool, zone: str) -> pl.DataFrame:
    """Move each bar's time to when its price was known.

    Candles are stamped at their start by custom, and a day's price is known at the day's end. Where that is
    wrong, as for pmxt's Kalshi candles, a price counts one bar late, which can never leak the future.
    """
    stamp = table.reading.stamp
    if stamp is None and time_key not in BAR_ENDS and (is_candles or time_key in BAR_STARTS):
        stamp = "start"
    if stamp == "end" or (stamp is None and time_key not in DAYS):
        return frame

    time = pl.col("time")
    wall = time.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone).dt.replace_time_zone(None)
    is_daily = by_market(frame, (wall.dt.epoch("us") % DAY == 0).all())
    gaps = time.sort().diff()
    width = by_market(frame, gaps.filter(gaps > 0).min())
    width = width.fill_null(width.min() or 0)
    if stamp is None:
        width *= 0  # A `date` with a time of day is a moment, and one without is a whole day.
    days = pl.duration(days=pl.lit((width / DAY).round().clip(1).cast(pl.Int64)))
    day_end = (wall + days).dt.replace_time_zone(zone, ambiguous="latest", non_existent="null").dt.epoch("us")
    ends = frame.select(pl.coalesce(pl.when(pl.lit(is_daily)).then(day_end), time + pl.lit(width))).to_series()
    table.reading.note(RESTAMPED, (ends != frame["time"]).sum())
    return frame.with_columns(time=ends)
