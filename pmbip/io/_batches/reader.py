"""Read Parquet that is larger than memory, a batch of markets at a time."""

import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from operator import index
from typing import Unpack

import pandas as pd
import pyarrow as pa

from ..._common._run import progress_bar
from .._bars.bars import Frequency
from .._bars.cutoffs import Cutoffs, Until
from .._bars.gather import gather_listing
from .._bars.histories import read_aligned
from .._bars.values import may_show_totals, show_totals
from .._folder import downloaded, event_batches
from .._reading import ReadError, Reading, ReadOptions, columns_option
from .._tables.sources import Excerpt, Item, Source, expand, runs
from .grouping import Units, whole_units
from .parquet import Layout, ParquetTable, changes_asked, chunks, stored_histories, to_histories

BATCH_SIZE = 2**20
HEAD_ROWS = 2**16


def iter_histories(
    source: Source,
    *,
    batch_size: int = BATCH_SIZE,
    freq: Frequency = None,
    until: Until = None,
    markets: Source | None = None,
    **options: Unpack[ReadOptions],
) -> Iterator[pd.DataFrame]:
    """Read Parquet of any size in bounded memory, as batches of whole markets.

    Parameters
    ----------
    source : path, glob, folder, or a list of them
        Parquet files with the same columns: a row a market with list columns, or a long table of bars or trades.
        If a long table's markets are interleaved, as in time order, it is regrouped through temporary files.
        A folder from `pmbip.download` is read a few events at a time.
    batch_size : int
        About how many prices a batch holds. A market is never divided, nor an event that has an `event_kind`.
    freq, until, markets, **options
        As for `read_histories`. The table of `markets` is held in memory.

    Returns
    -------
    iterator of pandas.DataFrame
        Each as from `read_histories`, with its own ``attrs["notes"]``. Every market is in exactly one.

    Examples
    --------
    >>> pmbip.write_parquet(map(estimator.evidence, pmbip.iter_histories("bars/")), "forecasts.parquet")
    """
    reader = BatchReader(batch_size=batch_size, freq=freq, until=until, markets=markets, **options)
    if (downloads := reader.open_download(source)) is not None:
        return reader.downloaded_batches(downloads)
    return reader.batches(reader.open(source))


class BatchReader:
    """The settings of `iter_histories`, and the tally of its batches so far. It pickles, for a cluster's workers."""

    def __init__(
        self,
        *,
        batch_size: int = BATCH_SIZE,
        freq: Frequency = None,
        until: Until = None,
        markets: Source | None = None,
        **options: Unpack[ReadOptions],
    ) -> None:
        if index(batch_size) < 1:
            raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}")
        self.size: int = batch_size
        self.freq: Frequency = freq
        self.reading: Reading = Reading(**options)
        self.reading.pending = {}
        self.cutoffs: Cutoffs = Cutoffs(until, self.reading)
        self.listings: list[Item] = [] if markets is None else expand(markets)
        if self.listings:
            self.reading.listing = gather_listing(self.listings, self.reading, need_outcome=False)

    def open_download(self, source: Source) -> list[list[Item]] | None:
        """Return the records of each batch's events, or None if the source is no download."""
        if (items := expand(source, self.listings)) != downloaded(items):
            return None
        self.reading.listing = gather_listing(self.listings, self.reading, need_outcome=False, histories=items)
        return [[path.absolute() for path in batch] for batch in event_batches(downloaded(items), self.size)]

    def open(self, source: Source) -> ParquetTable:
        table = ParquetTable(expand(source, self.listings), self.reading)
        if table.layout.holds_histories:
            self.require_no_changes(table.name)
        else:
            require_ids(table.layout, table.name)
            self.reading.has_totals = self._has_totals(table)
        return table

    def _has_totals(self, source: ParquetTable) -> bool:
        """Judge the volume on the whole table, as one call does. Its first rows mostly spare that pass."""
        head = next(runs(chunks(source.pieces, source.layout, HEAD_ROWS), HEAD_ROWS, len))
        if not may_show_totals(self.volume_signs(source.excerpt(pa.concat_tables(head)))):
            return False
        units = whole_units(source, Units(source.layout, self.reading), self.size)
        return show_totals(sum((self.volume_signs(source.excerpt(rows)) for rows in units), Counter()))

    def volume_signs(self, rows: Excerpt) -> Counter[str]:
        """What these rows show of running totals."""
        trial = self.reading.fork(on_error="status", pending={}, volume_signs=Counter())
        with suppress(ReadError):  # The batch that holds the fault will raise it.
            read_aligned([rows], self.freq, self.cutoffs, trial)
        return trial.volume_signs

    def require_no_changes(self, name: str) -> None:
        requests = {"freq": self.freq, "until": self.cutoffs.until, "markets": self.reading.listing}
        for option in changes_asked(self.reading, **requests):
            raise ReadError(f"{name}: holds whole histories, and in batches {option}= applies only to a long table")

    def batches(self, source: ParquetTable) -> Iterator[pd.DataFrame]:
        layout = source.layout
        if layout.holds_histories and not layout.event:
            parts = ((X, len(X)) for X in stored_histories(source.pieces, layout, self.size))
        else:
            tables = whole_units(source, Units(layout, self.reading), self.size)
            parts = ((self.read([source.excerpt(rows)], layout), len(rows)) for rows in tables)
        done = 0
        with progress_bar("row") as show:
            for X, n_rows in parts:
                if len(X):
                    yield X
                done += n_rows
                if show is not None:
                    show(done, source.n_rows)
        self.finish()

    def downloaded_batches(self, batches: list[list[Item]]) -> Iterator[pd.DataFrame]:
        yield from filter(len, map(self.read, batches))
        self.finish()

    def read(self, items: list[Item], layout: Layout | None = None) -> pd.DataFrame:
        """Turn all the rows of some markets into histories. They are one excerpt, or else a download's events."""
        if isinstance(rows := items[0], Excerpt) and layout is not None and layout.holds_histories:
            return to_histories(rows.table, layout)
        before = self.reading.notes.copy()
        X = read_aligned(items, self.freq, self.cutoffs, self.reading)[0]
        X.attrs["notes"] = dict(self.reading.notes - before)
        return X

    def finish(self) -> None:
        """Raise or warn of what only the batches together can show."""
        for complaint in filter(None, (self.reading.pending or {}).values()):
            raise ReadError(complaint)
        self.reading.report()

    def read_alone(self, items: list[Item], layout: Layout | None = None) -> pd.DataFrame:
        """As `read` and `finish`, for a batch that never meets the others. It may prove to hold no market."""
        reader = copy.copy(self)
        reader.reading = self.reading.fork(pending={})
        if len(X := reader.read(items, layout)):
            reader.finish()
        return X


def require_ids(layout: Layout, name: str) -> None:
    if not layout.ids and not layout.assets:
        raise ReadError(f"{name}: has no known column of market ids; name it with {columns_option(market_id='NAME')}")
