"""The cleaning that every venue's rows go through: cut, sort, drop repeats, fill gaps, and make bars."""

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from .._arrays import Integers
from ._bars import AS_GIVEN, default_widths, to_bars, with_openings
from ._gather import Gathered, market_error
from ._paths import Paths, to_frame
from ._reading import ReadError, Reading

_MARKET, _TIME, _PRICE = pl.col("market"), pl.col("time"), pl.col("price")


def clean(gathered: Gathered, width: int | None, reading: Reading) -> tuple[pd.DataFrame, pl.Series]:
    """Return the histories, and their positions in `gathered.markets`.

    That table may have a `cutoff` column, and a `wanted` one.
    """
    frame, markets = gathered.frame, gathered.markets
    if not gathered.has_clock and ("cutoff" in markets.columns or width):
        raise ReadError("until= and freq= need times, and the table has only an order; give until=None")
    n_wanted = markets.height
    if "wanted" in markets.columns:
        frame, n_wanted = (
            frame.filter(markets["wanted"].gather(frame["market"])),
            int(markets["wanted"].sum()),
        )
    if "cutoff" in markets.columns:
        is_late = (frame["time"] > markets["cutoff"].dt.epoch("us").gather(frame["market"])).fill_null(False)
        reading.note("rows after the cut-off dropped", is_late.sum())
        frame = frame.filter(~is_late)

    faults: list[pl.DataFrame] = []
    frame = _set_aside(_fault_mixed(_set_aside(frame, faults), gathered), faults)
    frame = _set_aside(_drop_repeats(_sorted(frame), gathered, width, reading), faults)
    frame = _set_aside(_fill_prices(frame, gathered, reading), faults)
    bad = pl.concat(faults).sort("market") if faults else pl.DataFrame(schema={"market": pl.UInt32, "fault": pl.String})
    if bad.height and reading.on_error == "raise":
        raise market_error(markets["market"].gather(bad["market"]), bad["fault"])
    reading.note("markets that could not be read", bad.height, surprise=True)

    codes = frame["market"].to_numpy()
    starts = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1]])[: len(codes)])
    good = frame["market"].gather(starts)
    kept = pl.concat([good.to_frame(), bad], how="diagonal").sort("market")
    reading.note("markets with no price, or none by the cut-off, left out", n_wanted - kept.height, surprise=True)
    when = " by the cut-off" if "cutoff" in markets.columns else ""
    reading.require_any("price", kept.height > 0, f"{gathered.names[0]}: no market has a price{when}")
    if not kept.height:
        return pd.DataFrame(), kept["market"]
    paths = _to_paths(frame, starts, gathered, width, reading)
    facts = markets.drop("cutoff", "wanted", strict=False)[kept["market"]]
    if reading.on_error == "status":
        facts = facts.with_columns(read_error=kept["fault"])
    return to_frame(paths, facts, gathered.has_clock, reading), kept["market"]


def _set_aside(frame: pl.DataFrame, faults: list[pl.DataFrame]) -> pl.DataFrame:
    """Take out every market that has a row with a fault, adding its first fault to `faults`."""
    if "fault" not in frame.columns:
        return frame
    faults.append(frame.select("market", "fault").drop_nulls().unique("market", keep="first"))
    return frame.drop("fault").filter(~_MARKET.is_in(faults[-1]["market"].implode()))


def _place(gathered: Gathered, shift: int = 0) -> pl.Expr:
    name = pl.lit(pl.Series(gathered.names)).gather(pl.col("file").shift(shift))
    return pl.format("{}, row {}", name, pl.col("row").shift(shift))


def _is_trade(gathered: Gathered) -> pl.Expr:
    if len(set(gathered.is_trades)) == 1:
        return pl.lit(gathered.is_trades[0])
    return pl.lit(pl.Series(gathered.is_trades)).gather(pl.col("file"))


def _fault_mixed(frame: pl.DataFrame, gathered: Gathered) -> pl.DataFrame:
    if len(set(gathered.is_trades)) == 1:
        return frame
    is_trade = _is_trade(gathered)
    problem = pl.format("{}: the market comes as both trades and bars, which would count it twice", _place(gathered))
    return frame.with_columns(fault=pl.when(is_trade & ~is_trade.all().over("market")).then(problem))


def _sorted(frame: pl.DataFrame) -> pl.DataFrame:
    market, time = frame["market"].to_numpy(), frame["time"].to_numpy()
    falls = np.flatnonzero(time[1:] < time[:-1])
    is_in_order = frame["market"].is_sorted() and (market[falls] != market[falls + 1]).all()
    return frame if is_in_order else frame.sort("market", "time", maintain_order=True)


def _drop_repeats(frame: pl.DataFrame, gathered: Gathered, width: int | None, reading: Reading) -> pl.DataFrame:
    """Drop the rows that overlapping pages repeat, and fault markets whose rows contradict each other."""
    is_trade = _is_trade(gathered)
    has_ids = "trade_id" in frame.columns
    if gathered.is_trades == [True] and not has_ids:
        return frame  # Two like trades in one file are two trades.
    follows_tie = ((_TIME.shift() == _TIME) & (_MARKET.shift() == _MARKET)).fill_null(False)
    is_tied = frame.select(follows_tie | follows_tie.shift(-1, fill_value=False)).to_series()
    if not is_tied.any():
        return frame

    tied = frame.filter(is_tied).with_columns(position=is_tied.arg_true())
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
    clash = pl.format(
        "{} has the time of {} but other values; if rows are trades give a width such as "
        'freq="1h", and if they are several markets name the column with columns={}',
        _place(gathered),
        _place(gathered, 1),
        pl.lit('{"market_id": "NAME"}'),
    )
    return frame.with_columns(fault=pl.when(follows_tie & ~is_trade).then(clash))


def _fill_prices(frame: pl.DataFrame, gathered: Gathered, reading: Reading) -> pl.DataFrame:
    """Give a quiet bar the price before it. A missing price where something traded is a fault."""
    if not frame["price"].has_nulls() and not frame["price"].is_nan().any():
        return frame
    volume = pl.col("volume") if "volume" in frame.columns else pl.lit(None, pl.Float64)
    is_fault = (_PRICE.is_null() & (volume > 0)) | (_PRICE.is_nan() & volume.ne_missing(0))
    problem = (
        pl.when(_PRICE.is_nan()).then(pl.lit("NaN")).otherwise(pl.format("missing, though the volume is {}", volume))
    )
    filled = frame.with_columns(
        price=_PRICE.fill_nan(None).forward_fill().over("market"),
        fault=pl.when(is_fault).then(pl.format("{}: the price is {}", _place(gathered), problem)),
    )
    is_sound, was_missing = filled["fault"].is_null(), frame["price"].fill_nan(None).is_null()
    is_leading = filled["price"].is_null() & is_sound
    reading.note("rows before a market's first price dropped", is_leading.sum())
    reading.note("quiet bars given the previous price", (was_missing & is_sound & ~is_leading).sum())
    return filled.filter(~is_leading)


def _to_paths(frame: pl.DataFrame, starts: Integers, gathered: Gathered, width: int | None, reading: Reading) -> Paths:
    if "log_odds" in frame.columns:  # Only some of the files may have them.
        logit = (_PRICE / (1 - _PRICE)).log()
        frame = frame.with_columns(pl.col("log_odds").fill_null(logit)) if frame["log_odds"].has_nulls() else frame
    values: dict[str, NDArray[np.float64]] = {
        name: frame[name].to_numpy() for name in ("price", "log_odds", "volume") if name in frame.columns
    }
    paths = Paths(np.append(starts, frame.height), frame["time"].to_numpy(), values)
    if not frame.height:
        return paths
    firsts = frame[starts]
    if width is None and gathered.has_clock:
        widths = default_widths(paths, np.array(gathered.is_trades)[firsts["file"].to_numpy()], reading)
    else:
        widths = np.full(len(starts), width or AS_GIVEN)
    if "price_before" in frame.columns:
        paths = with_openings(paths, firsts["price_before"].to_numpy(), widths)
    if not widths.any():
        return paths
    markets = gathered.markets[firsts["market"]]
    paths = to_bars(paths, widths, markets["market"], reading)
    if "cutoff" in markets.columns:  # A bar that the cut-off falls in ends there.
        cutoffs = markets["cutoff"].dt.epoch("us").fill_null(np.iinfo(np.int64).max).to_numpy()
        paths.time[paths.lasts] = np.minimum(paths.time[paths.lasts], cutoffs)
    return paths
