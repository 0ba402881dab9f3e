"""Rows that share a time: those that overlapping pages repeat, and successive updates."""

import numpy as np
import pandas as pd

from ..._common._arrays import Flags
from .._meaning.checks import LEAP
from .._meaning.plan import Kind
from .._meaning.read import Part
from .._meaning.rows import Rows
from .._meaning.tokens import levels
from .._reading import Reading


def drop_repeats(rows: Rows, part: Part, has_width: bool, reading: Reading) -> Rows:
    are_events = (part.traits["kind"] == Kind.TRADES) | part.traits["is_stream"]
    if are_events.all() and "file" not in rows and "trade_id" not in rows:
        return rows  # Two like trades in one file are two trades.
    if not (is_tie := rows.is_tie()).any():
        return rows
    at = np.flatnonzero(is_tie | np.roll(is_tie, -1))
    key = [name for name in ("market", "time", "price", "log_odds", "volume", "bid", "ask") if name in rows]
    tied = pd.DataFrame({name: rows[name][at] for name in key})
    tied["id"] = (
        rows["trade_id"].take(at).dictionary_encode().indices.fill_null(-1).to_numpy() if "trade_id" in rows else -1
    )
    like = tied.groupby([*key, "id"], sort=False, dropna=False).ngroup()
    file, instant = rows["file"][at] if "file" in rows else np.zeros(len(at), int), np.cumsum(~is_tie[at])
    is_trade = (are_events | (part.traits["kind"] == Kind.STORED))[tied["market"]]
    if has_width:  # With freq=, bars that contradict each other within a file are trades.
        contradicts = like.groupby([instant, file]).transform("nunique") > 1
        is_bar = part.traits["kind"][tied["market"]] == Kind.BARS
        is_trade |= is_bar & contradicts.groupby([tied["market"], file]).transform("any").to_numpy()
    nth = like.groupby([like, file]).cumcount() * (is_trade & (tied["id"] < 0))
    both = pd.DataFrame({"like": like, "nth": nth})
    is_repeat = np.where(is_trade, both.duplicated(), both.duplicated(keep="last"))
    reading.note("repeated rows dropped", is_repeat.sum(), surprise=True)

    # A page's last bar may have been unfinished when it was fetched: the fuller version wins.
    order = np.lexsort((file, np.nan_to_num(tied.get("volume", file)), ~is_repeat))
    best = np.zeros(instant[-1] + 1, file.dtype)
    best[instant[order]] = file[order]
    is_superseded = ~is_trade & ~is_repeat & (file != best[instant])
    reading.note("bars replaced by another file's version", is_superseded.sum(), surprise=True)
    return rows.take(np.delete(np.arange(len(rows)), at[is_repeat | is_superseded]))


def merge_updates(rows: Rows, part: Part, is_updated: Flags, has_width: bool, reading: Reading) -> Rows:
    """Of a market's updates at one time, the last holds. Bars that share a time are a fault."""
    if (part.traits["kind"] == Kind.TRADES).all() or not (is_tie := rows.is_tie()).any():
        return rows
    clash = 'but other values; delete one, add a column of market ids or, if the rows are trades, give freq="1h"'
    is_clash = is_tie & rows.spread((part.traits["kind"] == Kind.BARS) & ~is_updated & (not has_width))
    part.fault(rows, is_clash, lambda at: f" has the time of {part.place(rows, at - 1)} {clash}")
    is_apart = (abs(np.diff(levels(rows), prepend=0)) > LEAP) & rows.spread(is_updated & ~part.traits["is_stream"])
    reading.note("prices far apart at one time, as if of two markets", (is_tie & is_apart).sum(), surprise=True)
    starts = np.flatnonzero(~(is_tie & rows.spread(is_updated)))
    reading.note("updates merged with others at the same time", len(rows) - len(starts))
    lasts = np.append(starts[1:], len(rows)) - 1
    merged = Rows(rows.ids, {name: rows.closing(name, lasts) for name in rows.columns})
    merged["price"] = np.where(lasts > starts, rows.carried(rows["price"])[lasts], merged["price"])
    merged.columns |= {
        name: np.add.reduceat(rows[name], starts) for name in ("volume", "signed_volume") if name in rows
    }
    return merged
