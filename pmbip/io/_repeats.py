"""Rows that would count twice: those that overlapping pages repeat, and bars beside their own trades."""

import numpy as np
import polars as pl

from ._gather import Gathered
from ._reading import Reading

_MARKET, _TIME = pl.col("market"), pl.col("time")


def fault_mixed(frame: pl.DataFrame, gathered: Gathered) -> pl.DataFrame:
    if len(set(gathered.is_trades)) == 1:
        return frame
    is_trade = gathered.is_trade()
    problem = pl.format("{}: the market comes as both trades and bars, which would count it twice", gathered.place())
    return frame.with_columns(fault=pl.when(is_trade & ~is_trade.all().over("market")).then(problem))


def drop_repeats(frame: pl.DataFrame, gathered: Gathered, width: int | None, reading: Reading) -> pl.DataFrame:
    """Drop the repeats among sorted rows, and fault markets whose rows contradict each other."""
    is_trade = gathered.is_trade()
    has_ids = "trade_id" in frame.columns
    if gathered.is_trades == [True] and not has_ids:
        return frame  # Two like trades in one file are two trades.
    market, time = frame["market"].to_numpy(), frame["time"].to_numpy()
    ties = np.flatnonzero(time[1:] == time[:-1])
    if not len(ties := ties[market[ties] == market[ties + 1]]):
        return frame

    is_tied = np.zeros(frame.height, bool)
    is_tied[ties] = is_tied[ties + 1] = True
    tied = frame.filter(is_tied).with_columns(position=np.flatnonzero(is_tied))
    key = [name for name in ("market", "time", "price", "log_odds", "volume", "trade_id") if name in frame.columns]
    if width is not None:  # With freq=, bars that contradict each other within a file are trades.
        is_trade |= (pl.struct(key).n_unique() > _TIME.n_unique()).over("market", "file")
    is_anonymous = is_trade & (pl.col("trade_id").is_null() if has_ids else True)
    nth_in_file = pl.when(is_anonymous).then(pl.int_range(pl.len()).over(*key, "file")).otherwise(0)
    is_repeat = tied.select(~pl.struct(*key, nth=nth_in_file).is_first_distinct()).to_series()
    reading.note("repeated rows dropped", is_repeat.sum(), surprise=True)
    dropped, bars = tied["position"].filter(is_repeat), tied.filter(~pl.lit(is_repeat) & ~is_trade)

    # A page's last bar may have been unfinished when it was fetched: the fuller version wins.
    fullness = [pl.col("volume").fill_null(0)] if "volume" in frame.columns else []
    best_file = pl.col("file").sort_by([*fullness, "file"]).last().over("market", "time")
    is_superseded = bars.select(pl.col("file") != best_file).to_series()
    reading.note("bars replaced by another file's version", is_superseded.sum(), surprise=True)
    dropped = pl.concat([dropped, bars["position"].filter(is_superseded)])
    frame = frame.filter(pl.repeat(True, frame.height, eager=True).scatter(dropped, False))
    if width is not None or not bars.height:
        return frame
    follows_tie = (_TIME.shift() == _TIME) & (_MARKET.shift() == _MARKET)
    clash = pl.format(
        "{} has the time of {} but other values; if rows are trades give a width such as "
        'freq="1h", and if they are several markets name the column with columns={}',
        gathered.place(),
        gathered.place(1),
        pl.lit('{"market_id": "NAME"}'),
    )
    return frame.with_columns(fault=pl.when(follows_tie & ~is_trade).then(clash))
