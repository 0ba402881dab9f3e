"""Turn `until=` into a time for each market."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pandas as pd
import polars as pl

from ._json import to_series
from ._reading import ReadError, Reading
from ._table import Table
from ._times import read_times

Moment = str | date | np.datetime64 | float
Until = Moment | Mapping[str, Moment] | pd.Series | None


def names_column(until: Until) -> bool:
    """Tell "event_time" or "t0" from a time, which holds a year at least."""
    return isinstance(until, str) and sum(map(str.isdigit, until)) < 4


def with_cutoffs(markets: pl.DataFrame, until: Until, reading: Reading) -> pl.DataFrame:
    """Add a `cutoff` column, null for a market that is not cut."""
    if until is None:
        return markets
    if names_column(until):
        column = "cutoff" if "cutoff" in markets.columns else str(until)
        if not isinstance(markets.schema.get(column), pl.Datetime):
            raise ReadError(f"until={until!r} is neither a time nor a column of times in a table given as markets=")
        markets = markets.with_columns(cutoff=column)
    elif isinstance(until, Mapping | pd.Series):
        ids = pl.Series([str(market) for market in until.keys()], dtype=pl.String)  # noqa: SIM118
        complaint = f"until= must be keyed by distinct market ids, such as {markets['market'][0]!r}"
        if ids.is_duplicated().any():
            raise ReadError(complaint)
        reading.require_any("until", ids.is_in(markets["market"].implode()).any(), complaint)
        times = _read([time for _, time in until.items()], reading)
        markets = markets.with_columns(cutoff=pl.col("market").replace_strict(ids, times, default=None))
    else:
        markets = markets.with_columns(cutoff=pl.lit(_read([until], reading)).first())
    reading.note("markets with no cut-off, kept whole", markets["cutoff"].null_count())
    return markets


def _read(moments: list[Moment], reading: Reading) -> pl.Series:
    cells = to_series([None if pd.isna(moment) else str(moment) for moment in moments])
    table = Table("until=", reading, ["until"], lambda _: cells, len(cells))
    times = read_times(table, "until")
    if table.faults is not None:
        raise ReadError(f"until={moments[table.faults.is_not_null().arg_true()[0]]!r} is not a date or time")
    return times.cast(pl.Datetime("us", "UTC"))
