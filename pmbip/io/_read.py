"""The public readers."""

import sys
from dataclasses import dataclass
from typing import Unpack

import pandas as pd
import polars as pl
import pyarrow as pa

from ._bars import Frequency, parse_width
from ._clean import clean
from ._cutoffs import Until, names_column, with_cutoffs
from ._fork import fork_safe
from ._gather import gather_histories, gather_labels
from ._names import name_key
from ._parquet import ParquetTable, check_unchanged, holds_histories, stored_histories
from ._paths import to_pandas
from ._reading import ReadError, Reading, ReadOptions
from ._sources import Source, expand
from ._venues import FACTS
from ._venues._common import OPEN, SPLIT, VOID

_REASONS_KEPT = 100  # pandas copies `attrs` at every operation.


@dataclass(frozen=True)
class Labels:
    """A table of markets that has been read already, to serve every batch."""

    table: pa.Table


@fork_safe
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
    source : path, glob, folder, frame, or a list of them
        Downloads from Kalshi, Polymarket, Manifold, PredictIt or Intrade, or any long table of bars or trades
        as CSV, JSON, Parquet, or a pandas or polars frame. The content tells which. All make one table.
        Parquet that already has a row a market, as from ``X.to_parquet``, comes back as it was stored.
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
        for a market that has none, and absent if none has any. ``attrs["notes"]`` counts everything that was
        dropped, merged, flipped or rescaled.

    Raises
    ------
    ReadError
        If the input is damaged, ambiguous or past a limit.
    """
    reading, items = start(until, options), expand(source)
    if holds_histories(items[0], reading):
        stored = ParquetTable(items, reading)
        check_unchanged(stored, reading, freq=freq, until=until, markets=markets)
        return next(stored_histories(stored.pieces, stored.layout, sys.maxsize))
    X, _ = read_aligned(items, markets, freq, until, reading, resolved_only=False)
    X.attrs["notes"] = reading.report()
    return X


@fork_safe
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
    labels = gather_labels(source, reading)
    _check_columns(reading)
    y = _to_outcomes(labels.drop_nulls("outcome"), labels, reading)
    y.attrs["notes"] = reading.report()
    return y


@fork_safe
def read_markets(
    histories: Source,
    outcomes: Source | None = None,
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
    outcomes : path, glob, folder, frame, or a list of them, optional
        As for `read_outcomes`. By default, the outcomes are in `histories` too.
    freq : str or timedelta, optional
        As for `read_histories`.
    until : time, mapping of market id to time, column name or None, default "auto"
        As for `read_histories`. "auto" cuts at `event_time` if there is such a column, since later prices
        give the outcome away. None keeps everything.
    **options
        See `pmbip.io.ReadOptions`.

    Returns
    -------
    X : pandas.DataFrame
        The markets that have both a history and an outcome. It gains `event_id`, `title`, `event_time`,
        `close_time` and `prior`, as far as the outcomes' table has them.
    y : pandas.Series
        Their outcomes, under the same index.
    """
    reading, items = start(until, options), expand(histories)
    X, labels = read_aligned(items, items if outcomes is None else outcomes, freq, until, reading, resolved_only=True)
    y = _to_outcomes(labels.filter("has_history"), labels, reading)
    X.attrs["notes"] = y.attrs["notes"] = reading.report()
    return X, y


@fork_safe
def read_market_facts(source: Source, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Read a table of markets whole: each one's `outcome`, or the `reason` that it has none, and its facts.

    The arguments are those of `read_outcomes`.
    """
    reading = Reading(**options)
    labels = gather_labels(source, reading, need_outcome=False)
    _check_columns(reading)
    facts = to_pandas(labels.drop("aliases", strict=False)).astype({"outcome": "Int64"})
    facts.attrs["notes"] = reading.report()
    return facts


def start(until: Until, options: ReadOptions) -> Reading:
    reading = Reading(**options)
    if names_column(until) and until not in ("auto", *FACTS):
        reading.columns = {**reading.columns, "cutoff": str(until)}
    return reading


def _check_columns(reading: Reading) -> None:
    for role in reading.columns:
        for name in reading.chosen(role):
            if role != "cutoff" and name_key(name) not in reading.seen_columns:
                known = ", ".join(map(repr, list(reading.seen_columns.values())[:20]))
                raise ReadError(f"there is no column {name!r} to serve as {role}; the columns are {known}")


def read_aligned(
    source: Source,
    described: Source | Labels | None,
    freq: Frequency,
    until: Until,
    reading: Reading,
    *,
    resolved_only: bool,
) -> tuple[pd.DataFrame, pl.DataFrame]:
    """Return the histories, and a row for every market in the source with its label, if any."""
    width = parse_width(freq)
    gathered = gather_histories(source, reading)
    markets = gathered.markets
    if isinstance(described, Labels):
        markets = _join(markets, pl.DataFrame(described.table), resolved_only, reading)
    elif described is not None:
        markets = _join(markets, gather_labels(described, reading, need_outcome=resolved_only), resolved_only, reading)
    _check_columns(reading)
    if isinstance(until, str) and until == "auto":
        until = "event_time" if "event_time" in markets.columns and gathered.has_clock else None
        reading.note("markets with no event_time to cut at, kept whole", 0 if until else markets.height)
    if resolved_only:
        markets = markets.with_columns(wanted=pl.col("outcome").is_not_null())
        if not markets["wanted"].any():
            raise ReadError(f"no market has an outcome: {markets['market'][0]!r} is {markets['reason'][0]}")
    gathered.markets = with_cutoffs(markets.drop("outcome", "reason", strict=False), until, reading)
    X, kept = clean(gathered, width, reading)
    return X, markets.with_columns(has_history=pl.int_range(pl.len()).is_in(kept.cast(pl.Int64).implode()))


def _join(markets: pl.DataFrame, labels: pl.DataFrame, resolved_only: bool, reading: Reading) -> pl.DataFrame:
    """Give each market its row of `labels`, matched by id or by one of the venue's other names for it."""
    names = labels.with_row_index("label").select("label", "market")
    if "aliases" in labels.columns:
        aliases = labels.with_row_index("label").select("label", market="aliases").explode("market")
        names = pl.concat([names, aliases]).unique("market", keep="first")
    label = markets.join(names, on="market", how="left", maintain_order="left")["label"]
    reading.require_any(
        "markets",
        label.null_count() < len(label),
        f"no market id is in both tables: the histories have {markets['market'][0]!r}, and the markets "
        f'{labels["market"][0]!r}. Choose the id with columns={{"market_id": "NAME"}}',
    )
    if resolved_only:
        reading.note("listed markets with no history", labels.height - label.drop_nulls().n_unique())
    else:
        reading.note("markets missing from the markets' table", label.null_count(), surprise=True)
    matched = labels.drop("market", "aliases", strict=False).select(pl.all().gather(label))
    matched = matched.with_columns(matched["reason"].set(label.is_null(), "not listed"))
    both = [pl.coalesce(name, pl.lit(markets[name])) for name in matched.columns if name in markets.columns]
    return markets.with_columns(matched.with_columns(both))


def _to_outcomes(kept: pl.DataFrame, labels: pl.DataFrame, reading: Reading) -> "pd.Series[int]":
    left_out = labels.select("market", "reason").drop_nulls()
    for reason, count in (
        left_out["reason"].str.replace(r"(?s).*row \d.*", "unreadable").value_counts().sort("reason").rows()
    ):
        reading.note(f"markets left out as {reason}", count, surprise=reason not in (OPEN, SPLIT, VOID))
    y = to_pandas(kept.select("market", "outcome"))["outcome"]
    y.attrs["left_out"] = dict(left_out.head(_REASONS_KEPT).rows())
    return y
