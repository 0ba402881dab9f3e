"""Cut a long table into batches that each hold whole markets, in bounded memory, whatever the order of its rows."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ._parquet import ParquetTable, chunks, runs

#: The column of `market_keys`.
KEY = "__pmbip_key__"

_MOST_KEYS = 2**23  # That the search for a split market may hold, at 8 bytes each.
_MOST_OPEN_FILES = 128


def market_keys(table: pa.Table, ids: list[str]) -> NDArray[np.uint64]:
    """A hash of each row's market. The spellings that the reader may merge share one, and a collision does no harm."""
    keys = np.zeros(table.num_rows, np.uint64)
    for name in ids:
        values = table[name].combine_chunks()
        values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        encoded = pc.dictionary_encode(values, null_encoding="encode")
        texts = pc.utf8_lower(pc.utf8_normalize(encoded.dictionary.cast(pa.string()).fill_null(""), "NFKC"))
        texts = pc.utf8_trim(texts, " \t\r\n.\0\ufeff\u200b").to_numpy(zero_copy_only=False)
        keys = keys * np.uint64(31) + pd.util.hash_array(texts, categorize=False)[encoded.indices.to_numpy()]
    return keys


def whole_markets(source: ParquetTable, size: int) -> Iterator[pa.Table]:
    """Yield about `size` rows at a time. Markets keep their order if the rows of each are together."""
    step, ids = max(size // 4, 1), source.layout.ids
    keyed = (
        chunk.append_column(KEY, [market_keys(chunk, ids)]) for chunk in chunks(source.pieces, source.layout, step)
    )
    if _are_together(market_keys(chunk, ids) for chunk in chunks(source.pieces, source.layout, step, ids)):
        return _cut(keyed, size)
    return _deal(keyed, source.n_rows, size)


def _are_together(key_chunks: Iterable[NDArray[np.uint64]]) -> bool:
    """Tell whether no market has two runs of rows. With too many markets to check, the answer is no."""
    heads, last, count = [], None, 0
    for keys in key_chunks:
        heads.append(keys[np.concatenate([[keys[0] != last], keys[1:] != keys[:-1]])])
        last, count = keys[-1], count + len(heads[-1])
        if count > _MOST_KEYS or _has_repeats(heads[-1]):
            return False
    return not _has_repeats(np.concatenate(heads))


def _has_repeats(keys: NDArray[np.uint64]) -> bool:
    keys = np.sort(keys)
    return bool((keys[1:] == keys[:-1]).any())


def _cut(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Hold rows back, so that the last batch is not so small that its units and date order are in doubt."""
    held: list[pa.Table] = []
    count, enough = 0, size
    for table in tables:
        held.append(table)
        count += table.num_rows
        if count < enough * 3 // 2:
            continue
        rows = pa.concat_tables(held)
        keys = rows[KEY].to_numpy()
        starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
        starts = starts[(starts >= size // 2) & (starts <= count - size // 2)]
        if len(starts):
            yield rows.slice(0, starts[-1])
            held, count, enough = [rows.slice(starts[-1])], count - starts[-1], size
        else:  # One market fills the batch.
            enough *= 2
    yield pa.concat_tables(held)


def _deal(tables: Iterable[pa.Table], n_rows: int, size: int, dealt: int = 1) -> Iterator[pa.Table]:
    """Deal the markets to temporary files by the next digit of their keys, and again any file that is too large."""
    n_files = min(math.ceil(n_rows / size), _MOST_OPEN_FILES)
    if n_rows <= size * 3 // 2 or dealt * n_files >= 2**64:
        yield pa.concat_tables(tables)
        return
    with tempfile.TemporaryDirectory(prefix="pmbip-") as folder:
        paths = [Path(folder, str(number)) for number in range(n_files)]
        counts = _write_hands(tables, paths, dealt)
        for path, count in zip(paths, counts.tolist(), strict=True):
            if count:
                with pa.OSFile(str(path)) as stream:
                    batches = (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(stream))
                    # A file that got every row holds one huge market, as a rule, and cannot be divided.
                    yield from _deal(_joined(batches, size // 4), count * (count < n_rows), size, dealt * n_files)
                path.unlink()


def _write_hands(tables: Iterable[pa.Table], paths: list[Path], dealt: int) -> NDArray[np.int64]:
    counts = np.zeros(len(paths), np.int64)
    writers: dict[int, pa.ipc.RecordBatchStreamWriter] = {}
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with ExitStack() as stack:
        for table in tables:
            hands = (table[KEY].to_numpy() // np.uint64(dealt) % np.uint64(len(paths))).astype(np.uint8)
            ordered, sizes = table.take(np.argsort(hands, kind="stable")), np.bincount(hands, minlength=len(paths))
            starts = np.cumsum(sizes) - sizes
            for hand in np.flatnonzero(sizes).tolist():
                if hand not in writers:
                    stream = stack.enter_context(pa.OSFile(str(paths[hand]), "wb"))
                    writers[hand] = stack.enter_context(pa.ipc.new_stream(stream, table.schema, options=options))
                writers[hand].write_table(ordered.slice(starts[hand], sizes[hand]))
            counts += sizes
    return counts


def _joined(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    return (pa.concat_tables(run).combine_chunks() for run in runs(tables, size, len))
