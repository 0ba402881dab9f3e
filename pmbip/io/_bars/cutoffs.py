"""Turn `until=` into a time for each market."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._common._arrays import Integers
from .._meaning.times import NAT, read_times
from .._names import FACTS
from .._reading import ReadError, Reading
from .._tables.table import Table

Moment = str | date | np.datetime64 | float
Until = Moment | Mapping[str, Moment] | pd.Series | None

NEVER = np.iinfo(np.int64).max


class Cutoffs:
    def __init__(self, until: Until, reading: Reading) -> None:
        self.until = until
        self.by_id: dict[str, int] | None = None
        self.moment: int | None = None
        if isinstance(until, str) and sum(map(str.isdigit, until)) < 4:  # A time holds a year at least.
            reading.cut_at = "event_time" if until == "auto" else until if until in FACTS else "cutoff"
            if reading.cut_at == "cutoff":
                reading.columns = {**reading.columns, "cutoff": until}
        elif isinstance(until, Mapping | pd.Series):
            moments = until if isinstance(until, pd.Series) else pd.Series(list(until.values()), list(until), object)
            self.by_id = dict(zip(map(str, moments.index), _read(moments, reading).tolist(), strict=True))
            if len(self.by_id) < len(moments):
                raise ReadError("until= must be keyed by distinct market ids")
        elif until is not None:
            self.moment = int(_read(pd.Series([until], dtype=object), reading)[0])

    def early(self, ids: list[str], file_id: str, reading: Reading) -> Integers | None:
        """The cut-offs of one file's markets, as far as they are known before all the files have been read."""
        names = [name or file_id for name in ids]
        listing, column = reading.listing, reading.cut_at
        if self.by_id is not None:
            return np.array([self.by_id.get(name, self.by_id.get(f"{file_id}:{name}", NEVER)) for name in names])
        if listing is not None and column in listing.markets and listing.markets[column].dtype.kind == "M":
            return np.append(_times(listing.markets[column]), NEVER)[listing.positions(names)]
        return None if self.moment is None else np.full(len(ids), self.moment)

    def final(self, markets: pd.DataFrame, has_clock: bool, reading: Reading) -> Integers | None:
        """The cut-off of each of these markets, or None if nothing is to be cut."""
        ids = markets.index.tolist()
        if self.until is None:
            return None
        if isinstance(self.until, str) and self.until == "auto" and not ("event_time" in markets and has_clock):
            reading.note("markets with no event_time to cut at, kept whole", len(markets))
            return None
        if reading.cut_at is not None:
            if reading.cut_at not in markets or markets[reading.cut_at].dtype.kind != "M":
                raise ReadError(
                    f"until={self.until!r} is neither a time nor a column of times in a table given as markets="
                )
            times = _times(markets[reading.cut_at])
        elif self.by_id is not None:
            complaint = f"until= must be keyed by distinct market ids, such as {ids[0]!r}"
            reading.require_any("until", not self.by_id.keys().isdisjoint(ids), complaint)
            times = np.array([self.by_id.get(name, NEVER) for name in ids])
        else:
            times = np.full(len(ids), self.moment)
        reading.note("markets with no cut-off, kept whole", (times == NEVER).sum())
        return times


def _read(moments: pd.Series, reading: Reading) -> Integers:
    cells = pa.array(moments) if moments.dtype.kind == "M" else [None if pd.isna(m) else str(m) for m in moments]
    table = Table("until=", reading, ["until"], lambda _: cells, len(moments))
    times = read_times(table, "until") if len(moments) else np.zeros(0, np.int64)
    if table.faults is not None:
        raise ReadError(f"until={moments.iloc[table.faults.argmax()]!r} is not a date or time")
    return np.where(times == NAT, NEVER, times)


def _times(column: pd.Series) -> Integers:
    return np.where(column.isna(), NEVER, column.to_numpy("M8[us]").view(np.int64))
