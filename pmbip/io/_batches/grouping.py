"""Cut a table into batches that each hold whole markets and events, in bounded memory, whatever its order."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..._common._arrays import Integers
from .._reading import Reading
from .._tables.labels import Labels
from .._tables.open import open_frame
from .._tables.sources import ROW
from .._venues import fills
from .parquet import Layout, ParquetTable, chunks

_MOST_KEYS = 2**23  # That the search for a split market may hold, at 16 bytes each.


class Units:
    """Tells the rows that must be read together: an event's where it has a kind, and else a market's."""

    def __init__(self, layout: Layout, reading: Reading) -> None:
        self.layout, self.reading = layout, reading
        self.columns = list(dict.fromkeys((layout.assets or layout.ids) + layout.event))
        #: Whether `learn` must first see every row, since a market may name its event in only some.
        self.must_learn = bool(layout.event) and not layout.holds_histories
        listed = () if reading.listing is None else reading.listing.markets.columns
        #: Whether a unit may hold several markets.
        self.joins_markets = bool(layout.event or reading.event_kind or "event_kind" in listed)
        self._events: dict[str, str] = {}

    def _markets(self, rows: pa.Table) -> tuple[Labels, Labels]:
        table = open_frame("the table", rows, self.reading)
        if self.layout.assets:
            markets = fills.markets_of(fills.tokens_of(table)[0], self.reading)[0]
        else:
            markets = table.joined(self.layout.ids or ["market_id"])
        return markets, table.labels(next(iter(self.layout.event), None))

    def learn(self, rows: pa.Table) -> None:
        markets, events = self._markets(rows)
        pairs = pd.DataFrame({"market": markets.codes, "event": events.codes}).drop_duplicates().to_numpy().tolist()
        self._events |= {markets.names[market]: events.names[event] for market, event in pairs if events.names[event]}

    def keys(self, rows: pa.Table) -> NDArray[np.uint64]:
        """A hash of each row's unit. A collision does no harm."""
        markets, events = self._markets(rows)
        if self.layout.holds_histories:
            return np.where(events.is_in([""]), _hashes(markets), _hashes(events))
        reading, names = self.reading, markets.names
        if reading.event_kind:  # Markets with no event of their own make one together.
            names = [""] * len(names)
        elif len(self.layout.ids) > 1 and not reading.chosen("market_id"):  # Contracts stay with their market.
            names = [name.partition(":")[0] for name in names]
        names = [self._events.get(market, name) for market, name in zip(markets.names, names, strict=True)]
        if reading.listing is not None and self.joins_markets and "event_id" in (listed := reading.listing.markets):
            at = reading.listing.positions(markets.names)
            found = listed["event_id"].take(at).where(at >= 0).tolist()
            names = [event if isinstance(event, str) else own for event, own in zip(found, names, strict=True)]
        return _hashes(Labels(markets.codes, names))


def _hashes(labels: Labels) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_array(np.array(labels.names, object), categorize=False)[labels.codes])


def whole_units(source: ParquetTable, units: Units, size: int) -> Iterator[pa.Table]:
    """Yield about `size` prices at a time. The rows keep their order if those of each unit are together."""
    tables, cuts = chunks(source.pieces, source.layout, max(size // 4, 1)), source.even_cuts(size)
    if (bounds := unit_bounds(source, units, max(size // 4, 1), cuts)) is None:
        return _regroup(tables, units, len(cuts) - 1)
    return _cut(tables, np.diff(bounds).tolist())


def unit_bounds(source: ParquetTable, units: Units, size: int, cuts: Integers) -> Integers | None:
    """Move each cut on to a row that starts a unit, or to the table's end.

    Return None if a unit has two runs of rows, or if there are too many to check.
    """
    for chunk in chunks(source.pieces, source.layout, size, units.columns) if units.must_learn else ():
        units.learn(chunk)
    heads, starts, last, count = [], [], None, 0
    for chunk in chunks(source.pieces, source.layout, size, units.columns):
        keys = units.keys(chunk)
        is_head = np.concatenate([[keys[0] != last], keys[1:] != keys[:-1]])
        heads.append(keys[is_head])
        starts.append(chunk[ROW].to_numpy()[is_head])
        last, count = keys[-1], count + len(heads[-1])
        if count > _MOST_KEYS or not pd.Index(heads[-1]).is_unique:
            return None
    bounds = np.append(np.concatenate(starts), source.n_rows)
    return np.unique(bounds[np.searchsorted(bounds, cuts)]) if np.diff(np.sort(np.concatenate(heads))).all() else None


def _cut(tables: Iterator[pa.Table], sizes: list[int]) -> Iterator[pa.Table]:
    held = next(tables)
    for size in sizes:
        while len(held) < size:
            held = pa.concat_tables([held, next(tables)])
        yield held[:size]
        held = held[size:]


def _regroup(tables: Iterable[pa.Table], units: Units, n_batches: int) -> Iterator[pa.Table]:
    """Share the rows out by key through one Arrow file. It has no name, so that nothing outlives the process."""
    owners = []
    with tempfile.TemporaryFile() as spill:
        writer, options = None, pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        for table in tables:
            writer = writer or pa.ipc.new_file(spill, table.schema, options=options)
            keys = units.keys(table.select(units.columns or ["market_id"]))
            batch = (keys % np.uint64(n_batches)).astype(np.min_scalar_type(n_batches))
            (rows,) = table.take(np.argsort(batch, kind="stable")).combine_chunks().to_batches()
            numbers, sizes = np.unique(batch, return_counts=True)
            for start, size in zip((sizes.cumsum() - sizes).tolist(), sizes.tolist(), strict=True):
                writer.write_batch(rows.slice(start, size))
            owners.append(numbers)
        assert writer is not None
        writer.close()
        reader, owner = pa.ipc.open_file(spill), np.concatenate(owners)
        for parts in pd.Series(owner).groupby(owner).indices.values():
            yield pa.Table.from_batches([reader.get_batch(part) for part in np.asarray(parts).tolist()])
