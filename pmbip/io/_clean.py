"""The cleaning that every venue's rows go through: cut, sort, drop repeats, fill gaps, and make bars."""

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from .._common._arrays import Integers
from ._bars import AS_GIVEN, default_widths, to_bars, with_openings
from ._gather import Gathered
from ._ids import market_error
from ._paths import Paths, to_frame
from ._reading import ReadError, Reading
from ._repeats import drop_repeats, fault_mixed
from ._runs import rows_of_runs, run_offsets

_MARKET, _PRICE = pl.col("market"), pl.col("price")


def clean(gathered: Gathered, width: int | None, reading: Reading) -> tuple[pd.DataFrame, pl.Series]:
    """Return the histories, and their positions in `gathered.markets`.

    That table may have a `cutoff` column, and a `wanted` one.
    """
    frame, markets = gathered.frame, gathered.markets
    if not gathered.has_clock and ("cutoff" in markets.columns or width):
        raise ReadError("until= and freq= need times, and the table has only an order; give until=None")
    n_wanted = int(markets["wanted"].sum()) if "wanted" in markets.columns else markets.height
    if n_wanted < markets.height:
        frame = frame.filter(markets["wanted"].gather(frame["market"]))
    if "cutoff" in markets.columns:
        is_late = (frame["time"] > markets["cutoff"].dt.epoch("us").gather(frame["market"])).fill_null(False)
        reading.note("rows after the cut-off dropped", is_late.sum())
        frame = frame.filter(~is_late)

    faults: list[pl.DataFrame] = []
    frame = _set_aside(fault_mixed(_set_aside(frame, faults), gathered), faults)
    frame = _set_aside(drop_repeats(_sorted(frame), gathered, width, reading), faults)
    frame = _set_aside(_fill_prices(frame, gathered, reading), faults)
    bad = pl.concat(faults).sort("market") if faults else pl.DataFrame(schema={"market": pl.UInt32, "fault": pl.String})
    if bad.height and reading.on_error == "raise":
        raise market_error(markets["market"].gather(bad["market"]), bad["fault"])
    reading.note("markets that could not be read", bad.height, surprise=True)

    starts = run_offsets(frame["market"].to_numpy())[:-1]
    kept = frame["market"].gather(starts).to_frame()
    if faults or reading.on_error == "status":
        kept = pl.concat([kept, bad], how="diagonal").sort("market")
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


def _sorted(frame: pl.DataFrame) -> pl.DataFrame:
    """Order the rows by market and time. If they come as long runs that need only be rearranged, do just that."""
    market, time = frame["market"].to_numpy(), frame["time"].to_numpy()
    falls = np.flatnonzero(time[1:] < time[:-1])
    if (market[falls] != market[falls + 1]).all():
        if frame["market"].is_sorted():
            return frame
        if len(offsets := run_offsets(market)) <= frame.height / 4:
            order = np.argsort(market[offsets[:-1]], kind="stable")
            lasts, nexts = offsets[1:][order[:-1]] - 1, offsets[order[1:]]
            if ((market[lasts] != market[nexts]) | (time[lasts] <= time[nexts])).all():
                return frame[rows_of_runs(offsets, order)]
    return frame.sort(["market", "time"] if len(falls) else "market", maintain_order=True)


def _fill_prices(frame: pl.DataFrame, gathered: Gathered, reading: Reading) -> pl.DataFrame:
    """Give a quiet bar the price before it. A missing price where something traded is a fault."""
    if not np.isnan(frame["price"].to_numpy()).any():
        return frame
    volume = pl.col("volume") if "volume" in frame.columns else pl.lit(None, pl.Float64)
    is_fault = (_PRICE.is_null() & (volume > 0)) | (_PRICE.is_nan() & volume.ne_missing(0))
    problem = (
        pl.when(_PRICE.is_nan()).then(pl.lit("NaN")).otherwise(pl.format("missing, though the volume is {}", volume))
    )
    filled = frame.with_columns(
        price=_PRICE.fill_nan(None).forward_fill().over("market"),
        fault=pl.when(is_fault).then(pl.format("{}: the price is {}", gathered.place(), problem)),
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
        name: frame[name].to_numpy()
        for name in ("price", "log_odds", "volume", "bid", "ask", "signed_volume")
        if name in frame.columns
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
