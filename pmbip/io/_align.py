"""Histories matched to a table of markets, and cut at its times."""

from dataclasses import dataclass

import pandas as pd
import polars as pl
import pyarrow as pa

from ._bars import Frequency, parse_width, width_attrs
from ._clean import clean
from ._cutoffs import Until, names_column, with_cutoffs
from ._gather import gather_histories
from ._listings import gather_labels
from ._reading import ReadError, Reading, ReadOptions
from ._sources import Source
from ._venues import FACTS


@dataclass(frozen=True)
class Labels:
    """A table of markets that has been read already, to serve every batch."""

    table: pa.Table


def start(until: Until, options: ReadOptions) -> Reading:
    reading = Reading(**options)
    if names_column(until) and until not in ("auto", *FACTS):
        reading.columns = {**reading.columns, "cutoff": str(until)}
    return reading


def read_aligned(
    source: Source,
    listings: Source | Labels | None,
    freq: Frequency,
    until: Until,
    reading: Reading,
    *,
    resolved_only: bool,
) -> tuple[pd.DataFrame, pl.DataFrame, pl.Series]:
    """Return the histories, every market in the source with its label if any, and the histories' rows there."""
    width = parse_width(freq)
    gathered = gather_histories(source, reading)
    markets = gathered.markets
    if isinstance(listings, Labels):
        markets = _join(markets, pl.DataFrame(listings.table), resolved_only, reading)
    elif listings is not None:
        markets = _join(markets, gather_labels(listings, reading, need_outcome=resolved_only), resolved_only, reading)
    reading.check_columns()
    if isinstance(until, str) and until == "auto":
        until = "event_time" if "event_time" in markets.columns and gathered.has_clock else None
        reading.note("markets with no event_time to cut at, kept whole", 0 if until else markets.height)
    if resolved_only:
        markets = markets.with_columns(wanted=pl.col("outcome").is_not_null())
        if not markets["wanted"].any():
            raise ReadError(f"no market has an outcome: {markets['market'][0]!r} is {markets['reason'][0]}")
    gathered.markets = with_cutoffs(markets.drop("outcome", "reason", strict=False), until, reading)
    X, kept = clean(gathered, width, reading)
    X.attrs |= width_attrs(width, reading)
    return X, markets, kept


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
