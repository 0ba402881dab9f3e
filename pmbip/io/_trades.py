"""Read the trades themselves, with their sides and accounts, where the other readers make bars of them."""

from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from ._bars.cutoffs import Cutoffs, Until
from ._bars.gather import gather_listing
from ._bars.histories import read_until, to_public
from ._bars.repeats import drop_repeats
from ._folder import downloaded
from ._meaning.listing import market_error
from ._meaning.plan import Kind
from ._meaning.rows import Rows
from ._names import ACCOUNTS
from ._reading import ReadError, Reading, ReadOptions, columns_option
from ._tables.sources import Source, expand

_FAULTS_KEPT = 100  # pandas copies `attrs` at every operation.


def read_trades(
    source: Source, markets: Source | None = None, *, until: Until = None, **options: Unpack[ReadOptions]
) -> pd.DataFrame:
    """Read trades, one row a trade, with who made them where the source says.

    Parameters
    ----------
    source : path, glob, folder, frame, parsed JSON, or a list of them
        Polymarket's trades or on-chain fills, Manifold's bets, Kalshi's trades, a folder that `download` wrote, or any
        table of trades. Markets that come as bars or quotes are left out, with a warning.
    markets : path, glob, folder, frame, or a list of them, optional
        A table of markets that supplies `event_id`, the markets of on-chain tokens, and the column that `until` names.
    until : time, mapping of market id to time, or column name, optional
        Keep only the trades made by then.
    **options
        See `pmbip.io.ReadOptions`. The roles "trader" and "maker" name unusual columns of accounts.

    Returns
    -------
    pandas.DataFrame
        In order of ``market_id`` and ``time`` (UTC). ``price`` is that of YES, ``size`` is in contracts, and
        ``taker_side`` is "yes" if the taker bought YES or sold NO, and "no" otherwise. A size or side that the source
        lacks is missing. ``trader`` (the taker), ``maker``, ``event_id`` and ``price_after`` (where a bet left
        Manifold's probability) are there only if the source tells them. ``attrs["notes"]`` counts everything that was
        dropped or changed. With ``on_error="status"``, ``attrs["left_out"]`` has the first 100 markets' faults.

    Raises
    ------
    ReadError
        If the input holds no trades, or is damaged, ambiguous or past a limit.
    """
    reading = Reading(**options)
    trades = trades_and_markets(source, markets, until, reading)[0]
    trades.attrs["notes"] = reading.report()
    return trades


def trades_and_markets(
    source: Source, markets: Source | None, until: Until, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the trades, and the facts of their markets, which have an `outcome` if there is a table of markets."""
    reading.lists_trades = True
    cutoffs, listings = Cutoffs(until, reading), [] if markets is None else expand(markets)
    items = expand(source, listings)
    if listings or downloaded(items):
        reading.listing = gather_listing([*listings, *downloaded(items)], reading, need_outcome=False)
    part, facts, times = read_until(items, None, cutoffs, reading)
    is_trades = part.traits["kind"] == Kind.TRADES
    if not is_trades.any():
        option = columns_option(size="NAME", trader="NAME")
        raise ReadError(f"{part.paths[0]}: holds bars or quotes, not trades; if its rows are trades, give {option}")
    reading.note("markets that have bars or quotes but no trades left out", (~is_trades).sum(), surprise=True)
    faults = {facts.index[market]: text for market, text in part.faults.items()}
    rows = part.rows.take(part.rows.spread(is_trades & ~facts.index.isin(faults)))
    if faults and (reading.on_error == "raise" or not len(rows)):
        raise market_error(faults)
    reading.note("markets that could not be read", len(faults), surprise=True)
    if len(rows):
        rows = drop_repeats(rows, part, False, reading)
        rows = rows.drop(rows.columns.get("volume", np.ones(len(rows))) == 0, "rows with a size of 0 dropped", reading)
        rows = rows.drop(np.isnan(rows["price"]), "trades with no price dropped", reading, surprise=True)
    if not len(rows):
        raise ReadError(f"{part.paths[0]}: no market has a trade{'' if times is None else ' by the cut-off'}")
    facts = to_public(facts, facts.index)
    trades = _to_frame(rows, facts, part.has_clock, reading)
    trades.attrs["left_out"] = dict(sorted(faults.items())[:_FAULTS_KEPT])
    return trades, facts


def _to_frame(rows: Rows, facts: pd.DataFrame, has_clock: bool, reading: Reading) -> pd.DataFrame:
    unknown = np.full(len(rows), np.nan)
    direction = np.nan_to_num(rows.columns.get("direction", unknown)).astype(np.int8)
    columns = {
        "market_id": pa.array(rows.ids).take(rows["market"]),
        "time": pa.array(rows["time"]).view(pa.timestamp("us", "UTC")) if has_clock else None,
        "price": rows["price"],
        "size": rows.columns.get("volume", unknown),
        "taker_side": pa.array(["no", None, "yes"]).take(direction + 1),
    }
    known = {name: rows.columns.get(name) for name in (*ACCOUNTS, "price_after")}
    known |= {name: rows.columns.get(f"keep {name}") for name in reading.keep}
    for name in facts.columns.intersection(["event_id", *reading.keep]):
        known[name] = pa.array(facts[name]).take(rows["market"])
    table = pa.table({name: values for name, values in (known | columns).items() if values is not None})
    names = [name for name in columns | known if name in table.column_names]
    names = [name for name in names if name in columns or table[name].null_count < len(rows)]
    return pd.DataFrame(table.select(names).to_pandas(split_blocks=True))
