"""Parquet files as one table that is read a little at a time, however large its row groups."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._common._arrays import Integers, is_list, list_lengths, pandas_dtype
from .._names import CONTRACTS, NAMES, VALUES
from .._reading import ReadError, Reading
from .._tables.open import blaming, folder_columns
from .._tables.sources import ROW, Excerpt, Item, name_of, runs
from .._tables.table import MISSING, Table

#: Where pandas keeps a frame's `attrs` in the footer.
ATTRS = b"PANDAS_ATTRS"

_BUFFER_BYTES = 2**20


@dataclass(frozen=True)
class Piece:
    """One row group."""

    path: Path
    group: int
    first_row: int
    n_rows: int
    #: About how many prices it holds.
    n_values: int
    #: The labels of its rows, should the table have no column of ids.
    labels: range


class Layout:
    """What a table's columns mean: whether a row is a whole history or a bar, and which of them name the market."""

    def __init__(self, schema: pa.Schema, reading: Reading) -> None:
        self.schema = schema
        found = Table("the table", reading.fork(seen_columns={}), schema.names, lambda _: pa.nulls(0), 0).exact
        self.roles = {role: found(reading.chosen(role)) for role in reading.columns}
        levels = [name for role in ("price", "log_odds") for name in self.roles.get(role) or found([role])]
        self.levels = [name for name in levels if is_list(schema.types[schema.names.index(name)])]
        self.holds_histories = bool(self.levels)
        token_ids = [] if found(NAMES["token"]) else found(["tokenid"])
        usual = found(NAMES["market_id"])[:1] + found(CONTRACTS)[:1] or token_ids
        self.ids = self.roles.get("market_id") or (usual[:1] if self.holds_histories else usual)
        if self.holds_histories and not self.ids:
            self.ids = found(name for name in _pandas_index(schema) if isinstance(name, str))
        #: The columns that name the token of an on-chain fill.
        self.assets = found(["makerassetid", "takerassetid"])
        #: The column of event ids, if events are read as wholes.
        has_kinds = reading.event_kind or self.roles.get("event_kind") or found(["eventkind"])
        self.event = (self.roles.get("event_id") or found(NAMES["event_id"]))[:1] if has_kinds else []


class ParquetTable:
    """Files with the same columns. Only their footers have been read."""

    def __init__(self, items: Sequence[Item], reading: Reading) -> None:
        paths = [item for item in items if is_parquet(item)]
        if len(paths) < len(items):
            other = next(item for item in items if not is_parquet(item))
            raise ReadError(f"{name_of(other)} is not a Parquet file; read_histories takes the other formats")
        self.pieces: list[Piece] = []
        schemas, starts, self.n_rows = [], [], 0
        for path in paths:
            with blaming(path), _open(path) as file:
                footer, schema = file.metadata, file.schema_arrow
                schemas.append(_plain_schema(schema, path))
                labels = _labels(schema, self.n_rows, footer.num_rows)
                self.pieces += _pieces(path, file, self.n_rows, labels, Layout(schema, reading).levels)
            if set(schemas[-1].names) != set(schemas[0].names):
                raise ReadError(f"{path}: has other columns than {paths[0]}; read them separately")
            starts.append(self.n_rows)
            self.n_rows += footer.num_rows
        name = str(paths[0]) if len(paths) == 1 else os.path.commonpath([path.absolute() for path in paths])
        self.name, self.excerpt = name, partial(Excerpt, name, list(map(str, paths)), starts)
        try:
            self.layout = Layout(pa.unify_schemas(schemas, promote_options="permissive"), reading)
        except pa.ArrowException as error:
            raise ReadError(f"{name}: the files' columns differ in type ({error})") from None
        if not self.n_rows:
            raise ReadError(f"{name}: holds no rows")
        for role, names in self.layout.roles.items() if self.layout.holds_histories else ():
            if len(names) < len(reading.chosen(role)):
                raise ReadError(f"{name}: has no column {reading.columns[role]!r} to serve as {role}")

    def even_cuts(self, size: int) -> Integers:
        """The rows that divide it evenly, since a short last batch might leave its units or dates in doubt."""
        n_batches = min(max(round(sum(piece.n_values for piece in self.pieces) / size), 1), self.n_rows)
        return np.arange(n_batches + 1, dtype=np.int64) * self.n_rows // n_batches


def _open(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True)


def is_parquet(item: Item) -> TypeGuard[Path]:
    if not isinstance(item, Path) or not item.is_file():
        return False
    with open(item, "rb") as stream:
        return stream.read(4) == b"PAR1"


def holds_histories(item: Item, reading: Reading) -> bool:
    """Tell whether this is a Parquet file with a row a market."""
    if not is_parquet(item):
        return False
    try:
        return Layout(pq.read_schema(item), reading).holds_histories
    except (OSError, ValueError):  # The reader of long tables names the damage.
        return False


def chunks(pieces: Iterable[Piece], layout: Layout, size: int, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Yield the rows in order, about `size` values at a time, with their numbers in `ROW`."""
    fields = [layout.schema.field(name) for name in columns or layout.schema.names]
    path, file = None, None
    for piece in pieces:
        with blaming(piece.path):
            if file is None or piece.path != path:
                path, file = piece.path, _open(piece.path)
            stored = [field.name for field in fields if field.name in file.schema_arrow.names]
            rows = min(max(size * piece.n_rows // piece.n_values, 1), piece.n_rows)
            done = 0
            for batch in file.iter_batches(rows, [piece.group], stored, use_threads=False):
                batch.validate(full=True)
                count = batch.num_rows
                given = {name: pa.repeat(text, count) for name, text in folder_columns(piece.path).items()}
                given |= {name: batch[name] for name in stored}
                values = {field.name: given[field.name].cast(field.type) for field in fields}
                if layout.holds_histories and not layout.ids:
                    labels = piece.labels[done : done + count]
                    values["market_id"] = np.arange(labels.start, labels.stop, labels.step)
                yield pa.table(values | {ROW: np.arange(count) + piece.first_row + done})
                done += count
            if done != piece.n_rows:
                raise ReadError(f"{piece.path}: is damaged: a row group has {done:,} of its {piece.n_rows:,} rows")


def stored_histories(pieces: Iterable[Piece], layout: Layout, size: int) -> Iterator[pd.DataFrame]:
    """Yield the rows of a table of whole histories, about `size` prices at a time."""

    def n_prices(chunk: pa.Table) -> int:
        return int(max(chunk.num_rows, pc.sum(pc.list_value_length(chunk[layout.levels[0]]), min_count=0).as_py()))

    for run in runs(chunks(pieces, layout, max(size // 4, 1)), size, n_prices):
        yield to_histories(pa.concat_tables(run), layout)


def to_histories(table: pa.Table, layout: Layout) -> pd.DataFrame:
    """Rows that are whole histories, as the frame that `read_histories` gives."""
    ids = [table[name] for name in layout.ids or ["market_id"]]
    index = ids[0] if len(ids) == 1 else pc.binary_join_element_wise(*(part.cast(pa.string()) for part in ids), ":")
    renamed = {names[0]: role for role, names in layout.roles.items() if role != "market_id"}
    kept = {name: table[name] for name in table.column_names if name not in (ROW, "market_id", *layout.ids)}
    kept |= {role: kept.pop(name) for name, role in renamed.items()}
    kinds = {str(kind).strip().lower() for kind in kept["event_kind"].unique()} if "event_kind" in kept else set()
    if kinds - MISSING and kinds.isdisjoint(VALUES["event_kind"]):  # The column is the user's own.
        del kept["event_kind"]
    frame: pd.DataFrame = pa.table(kept).to_pandas(types_mapper=pandas_dtype, use_threads=False)
    frame.index = pd.Index(index.to_pandas(), name="market_id")
    frame.attrs = json.loads((layout.schema.metadata or {}).get(ATTRS, "{}")) | {"notes": {}}
    return frame


def changes_asked(reading: Reading, **requests: Any) -> list[str]:
    """Name the options under which whole histories cannot be taken as they were stored."""
    requests |= {"price_unit": reading.price_unit, "market_id": reading.market_id, "event_kind": reading.event_kind}
    return [name for name, value in requests.items() if value is not None]


def _plain_schema(schema: pa.Schema, path: Path) -> pa.Schema:
    """With no dictionaries, which differ from chunk to chunk, and with the folders' columns."""
    kinds = {
        field.name: field.type.value_type if pa.types.is_dictionary(field.type) else field.type for field in schema
    }
    return pa.schema(kinds | {key: pa.string() for key in folder_columns(path) if key not in kinds}, schema.metadata)


def _pandas_index(schema: pa.Schema) -> list[Any]:
    return list((schema.pandas_metadata or {}).get("index_columns", ()))


def _labels(schema: pa.Schema, first_row: int, n_rows: int) -> range:
    """pandas keeps a range index, as of a slice of markets, in the footer alone."""
    for index in _pandas_index(schema):
        if isinstance(index, dict) and (index["start"], index["step"]) != (0, 1):
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == n_rows:
                return labels
    return range(first_row, first_row + n_rows)


def _pieces(path: Path, file: pq.ParquetFile, first_row: int, labels: range, levels: list[str]) -> list[Piece]:
    """The lists' length comes from their first few, since Arrow aborts when asked about a damaged column's footer."""
    sample = next(file.iter_batches(32, columns=levels[:1], use_threads=False), None) if levels else None
    length = 1 if sample is None else max(int(list_lengths(sample[0]).mean()), 1)
    sizes = [file.metadata.row_group(number).num_rows for number in range(file.num_row_groups)]
    return [
        Piece(path.absolute(), number, first_row + offset, size, size * length, labels[offset : offset + size])
        for number, (size, offset) in enumerate(zip(sizes, accumulate(sizes, initial=0), strict=False))
        if size
    ]
