"""The public readers."""

import re
import sys
from collections import Counter
from typing import Any, Unpack

import pandas as pd

from ._bars.bars import Frequency
from ._bars.cutoffs import Cutoffs, Until
from ._bars.gather import gather_listing
from ._bars.histories import read_aligned, to_public
from ._batches.parquet import ParquetTable, changes_asked, holds_histories, stored_histories
from ._folder import downloaded
from ._meaning.listing import OPEN, SPLIT, VOID
from ._reading import Reading, ReadOptions
from ._tables.sources import Source, expand

_REASONS_KEPT = 100  # pandas copies `attrs` at every operation.


def read_histories(
    source: Source,
    *,
    freq: Frequency = None,
    until: Until = None,
    markets: Source | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read price and volume histories, one row a market.

    Parameters
    ----------
    source : path, glob, folder, frame, parsed JSON, or a list of them
        A venue's downloads, or any long table of bars, trades or quotes, as CSV, JSON, Parquet, a workbook, an
        archive, or a pandas, polars or Arrow frame. The content tells which. All make one table.
        Parquet that already has a row a market, as from ``X.to_parquet``, comes back as it was stored,
        unless another argument asks for a change.
    freq : str or timedelta, optional
        The width of a bar, such as "1h"; or "trade" for a period a row. By default bars stay as they are, and
        a market's trades get the widest of 1d, 4h, 1h, 10min, 1min, 10s and 1s that it spans 30 times.
    until : time, mapping of market id to time, or column name, optional
        Keep only what was known by then. A date with no time of day means that day's start.
    markets : path, glob, folder, frame, or a list of them, optional
        A table of markets, resolved or not, that supplies `event_id`, `title` and the like, and the column
        that `until` names.
    **options
        See `pmbip.io.ReadOptions`.

    Returns
    -------
    pandas.DataFrame
        Indexed by `market_id`, in order of id. The list columns `price` (of YES), `volume` and `time` (UTC,
        at which the price was known) have T + 1 values each, and the first volume is unused. `volume` is null
        for a market that has none, and absent if none has any. The lists `bid`, `ask`, `bid_size`, `ask_size` and
        `signed_volume`, and the values `venue` and `withdrawn_time`, are there only if the source tells them.
        ``attrs["notes"]`` counts everything that was
        dropped, merged, flipped or rescaled, and ``attrs["freq"]`` has `freq` if it was given.

    Raises
    ------
    ReadError
        If the input is damaged, ambiguous or past a limit.
    """
    reading = Reading(**options)
    X = histories_of(source, freq, until, markets, reading)
    X.attrs["notes"] = reading.report()
    return X


def histories_of(
    source: Source, freq: Frequency, until: Until, markets: Source | None, reading: Reading
) -> pd.DataFrame:
    cutoffs, listings = Cutoffs(until, reading), [] if markets is None else expand(markets)
    items = expand(source, listings)
    if not changes_asked(reading, freq=freq, until=until, markets=markets) and holds_histories(items[0], reading):
        stored = ParquetTable(items, reading)
        return next(stored_histories(stored.pieces, stored.layout, sys.maxsize))
    if listings or downloaded(items):
        reading.listing = gather_listing(listings, reading, need_outcome=False, histories=items)
    return read_aligned(items, freq, cutoffs, reading)[0]


def read_outcomes(source: Source, **options: Unpack[ReadOptions]) -> "pd.Series[int]":
    """Read the outcomes of resolved markets.

    Parameters
    ----------
    source : path, glob, folder, frame, or a list of them
        Kalshi, Polymarket or Manifold markets, or any table with a market id and an outcome.
    **options
        See `pmbip.io.ReadOptions`.

    Returns
    -------
    pandas.Series
        1 for YES and 0 for NO, indexed by `market_id`. Open, void and split markets are left out.
        ``attrs["notes"]`` counts them by reason, and ``attrs["left_out"]`` maps the first 100 to their
        reasons; `read_market_facts` lists them all.
    """
    reading = Reading(**options)
    markets = gather_listing(expand(source), reading, need_outcome=True).markets
    reading.check_columns()
    y = _to_outcomes(markets, markets["outcome"].dropna(), reading)
    y.attrs["notes"] = reading.report()
    return y


def read_markets(
    histories: Source,
    outcomes: "Source | pd.Series[Any] | None" = None,
    *,
    freq: Frequency = None,
    until: Until = "auto",
    **options: Unpack[ReadOptions],
) -> tuple[pd.DataFrame, "pd.Series[int]"]:
    """Read the histories and outcomes of resolved markets, aligned for fitting or scoring.

    Parameters
    ----------
    histories : path, glob, folder, frame, or a list of them
        As for `read_histories`.
    outcomes : path, glob, folder, frame, a list of them, or a Series by market id, optional
        As for `read_outcomes`. By default, the outcomes are in `histories` too.
    freq : str or timedelta, optional
        As for `read_histories`, but by default all trades get one width, that of the median market. A width that
        followed each market's own life would hint at its outcome.
    until : time, mapping of market id to time, column name or None, default "auto"
        As for `read_histories`. "auto" cuts at `event_time` if there is such a column, since later prices
        give the outcome away. None keeps everything.
    **options
        See `pmbip.io.ReadOptions`.

    Returns
    -------
    X : pandas.DataFrame
        The markets that have both a history and an outcome. It gains `event_id`, `event_kind`, `lower`, `upper`,
        `step`, `realised`, `title`, `event_time`, `close_time` and `prior`, as far as the outcomes' table has them.
    y : pandas.Series
        Their outcomes, under the same index.
    """
    if isinstance(outcomes, pd.Series):
        outcomes = outcomes.rename_axis("market_id").to_frame("outcome")
    reading, listings = Reading(**options), [] if outcomes is None else expand(outcomes)
    cutoffs, items = Cutoffs(until, reading), expand(histories, listings)
    reading.has_own_outcomes = outcomes is None
    reading.listing = gather_listing(listings or items, reading, need_outcome=True, histories=items)
    X, markets = read_aligned(items, freq, cutoffs, reading, resolved_only=True)
    y = _to_outcomes(markets, markets["outcome"][X.index], reading)
    X.attrs["notes"] = y.attrs["notes"] = reading.report()
    return X, y


def read_market_facts(source: Source, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Read a table of markets whole: each one's `outcome`, or the `reason` that it has none, and its facts.

    The arguments are those of `read_outcomes`.
    """
    reading = Reading(**options)
    markets = gather_listing(expand(source), reading, need_outcome=False).markets
    facts = to_public(markets, markets.index).astype({"outcome": "Int64"})
    reading.check_columns()
    facts.attrs["notes"] = reading.report()
    return facts


def _to_outcomes(markets: pd.DataFrame, outcomes: "pd.Series[float]", reading: Reading) -> "pd.Series[int]":
    left_out = markets["reason"].dropna()
    counts = Counter("unreadable" if re.search(r"row \d|one file", why) else why for why in left_out)
    for reason, count in sorted(counts.items()):
        reading.note(f"markets left out as {reason}", count, surprise=reason not in (OPEN, SPLIT, VOID))
    y = to_public({"outcome": outcomes.astype("int64")}, outcomes.index)["outcome"]
    y.attrs["left_out"] = left_out.head(_REASONS_KEPT).to_dict()
    return y
