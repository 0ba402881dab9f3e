"""Read Parquet that is larger than memory, a batch of markets at a time."""

import copy
from collections.abc import Iterator
from operator import index
from pathlib import Path
from typing import Unpack

import pandas as pd
import pyarrow as pa

from .._common._run import progress_bar
from ._align import Labels, read_aligned, start
from ._bars import Frequency
from ._cutoffs import Until
from ._fork import fork_safe
from ._grouping import KEY, whole_markets
from ._listings import gather_labels
from ._parquet import ROW, Layout, ParquetTable, changes_asked, check_roles, stored_histories
from ._reading import ReadError, Reading, ReadOptions
from ._sources import Excerpt, Files, Source, expand

BATCH_SIZE = 2**20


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
    batch_size : int
        About how many prices a batch holds. A market is never divided.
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
        self.until: Until = until
        self.labels: Labels | None = None
        listings = [] if markets is None else expand(markets)
        self.listing_paths = [item for item in listings if isinstance(item, Path)]
        self.reading: Reading = start(until, options)
        self.reading.pending = {}
        if listings:
            self.labels, self.reading = _read_labels(listings, self.reading)

    def open(self, source: Source) -> ParquetTable:
        table = ParquetTable(expand(source, self.listing_paths), self.reading)
        if table.layout.holds_histories:
            self.require_no_changes(table.files.name)
            check_roles(table, self.reading)
        else:
            require_ids(table.layout, table.files.name)
        return table

    def require_no_changes(self, name: str) -> None:
        for option in changes_asked(self.reading, freq=self.freq, until=self.until, markets=self.labels):
            raise ReadError(f"{name}: holds whole histories, and in batches {option}= applies only to a long table")

    def batches(self, source: ParquetTable) -> Iterator[pd.DataFrame]:
        if source.layout.holds_histories:
            frames = stored_histories(source.pieces, source.layout, self.size)
            parts = ((X, len(X)) for X in frames)
        else:
            parts = ((self.read(rows, source.files), len(rows)) for rows in whole_markets(source, self.size))
        done = 0
        with progress_bar("row") as show:
            for X, n_rows in parts:
                if len(X):
                    yield X
                done += n_rows
                if show is not None:
                    show(done, source.n_rows)
        self.finish()

    def read(self, rows: pa.Table, files: Files) -> pd.DataFrame:
        """Turn all the rows of some markets, with their `ROW` and `KEY`, into histories."""
        before = self.reading.notes.copy()
        excerpt = Excerpt(rows.drop_columns([ROW, KEY]), rows[ROW], files)
        X, self.reading = _read_excerpt(excerpt, self.labels, self.freq, self.until, self.reading)
        X.attrs["notes"] = dict(self.reading.notes - before)
        return X

    def finish(self) -> None:
        """Raise or warn of what only the batches together can show."""
        for complaint in filter(None, (self.reading.pending or {}).values()):
            raise ReadError(complaint)
        self.reading.report()

    def read_alone(self, rows: pa.Table, files: Files) -> pd.DataFrame:
        """As `read` and `finish`, for a batch that never meets the others. It may prove to hold no market."""
        reader = copy.copy(self)
        reader.reading = copy.deepcopy(self.reading)
        if len(X := reader.read(rows, files)):
            reader.finish()
        return X


def require_ids(layout: Layout, name: str) -> None:
    if not layout.ids:
        raise ReadError(f'{name}: has no known column of market ids; name it with columns={{"market_id": "NAME"}}')


@fork_safe
def _read_labels(markets: Source, reading: Reading) -> tuple[Labels, Reading]:
    return Labels(gather_labels(markets, reading, need_outcome=False).to_arrow()), reading


@fork_safe
def _read_excerpt(
    excerpt: Excerpt, labels: Labels | None, freq: Frequency, until: Until, reading: Reading
) -> tuple[pd.DataFrame, Reading]:
    return read_aligned(excerpt, labels, freq, until, reading, resolved_only=False)[0], reading
