"""How few traders were behind each episode."""

from typing import Any

import numpy as np
import pandas as pd

from .._common._arrays import Integers
from ..histories._optional import moments_in_seconds


def market_rows(trades: pd.DataFrame, markets: "pd.Index[Any]") -> Integers:
    """Check trades that are to be matched with X. Return the row of each one's market, or -1 if X lacks it."""
    if not isinstance(trades, pd.DataFrame):
        raise TypeError(f"trades must be a DataFrame, as read_trades gives, not {type(trades).__name__}")
    if missing := [name for name in ("market_id", "time", "trader") if name not in trades]:
        raise ValueError(f"trades has no column {missing[0]!r}; it has {list(trades.columns)}")
    if not (names := markets.map(str)).is_unique:
        raise ValueError("to be matched with trades, each market of X needs an id of its own")
    codes, ids = pd.factorize(trades["market_id"], use_na_sentinel=False)
    rows = names.get_indexer(ids.map(str))[codes]
    if len(trades) and len(markets) and rows.max() < 0:
        raise ValueError(f"no trade's market_id is in X: trades has {ids[0]!r}, and X has {markets[0]!r}")
    return rows


def concentration(
    trades: pd.DataFrame, markets: "pd.Index[Any]", rows: Integers, after: Any, first: Any, until: Any
) -> pd.DataFrame:
    """For each of these rows of `markets`, the takers of its trades later than `after` and no later than `until`.

    Those at the time of the `first` bar count even if the bar before shares it, as when one order sweeps the book.
    Without sizes, each trade counts once. A trade with no trader counts toward the total alone.
    """
    owners = market_rows(trades, markets)
    if markets.empty:
        after = first = until = []
    if after is None:
        raise ValueError("to be matched with trades, X needs a list of times for each market")
    trades, owners = trades[np.isin(owners, rows)], owners[np.isin(owners, rows)]
    times = moments_in_seconds(trades["time"])
    order = np.lexsort((times, owners))
    owners, times = owners[order], times[order]
    takers, names = pd.factorize(trades["trader"].iloc[order])
    sizes = trades["size"].to_numpy(float, na_value=np.nan)[order] if "size" in trades else np.ones(len(order))
    if (sizes < 0).any():
        raise ValueError(f"the size of a trade cannot be negative, but one is {np.nanmin(sizes):g}")

    found: list[tuple[Any, Any, float]] = []
    after = np.minimum(moments_in_seconds(after), np.nextafter(moments_in_seconds(first), -np.inf))
    for row, *ends in zip(rows, after, moments_in_seconds(until), strict=True):
        start, stop = owners.searchsorted([row, row + 1])
        during = slice(*(start + times[start:stop].searchsorted(ends, "right")))
        known = takers[during] >= 0
        if np.isnan(ends).any() or not known.any():
            found.append((None, None, np.nan))
            continue
        weights = np.nan_to_num(sizes[during]) if np.nansum(sizes[during]) > 0 else np.ones(len(known))
        present, places = np.unique(takers[during][known], return_inverse=True)
        taken = np.bincount(places, weights[known])
        found.append((len(present), names[present[taken.argmax()]], taken.max() / weights.sum()))
    table = pd.DataFrame(found, columns=["n_traders", "top_trader", "top_share"], dtype=object)
    return table.astype({"n_traders": "Int64", "top_share": float})
