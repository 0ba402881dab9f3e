"""Put every file of a source through one conversion, with small files that are alike stacked into one table.

Recognising and checking a table costs a millisecond or more whatever its size, so a folder of one-market downloads
pays that once a stack. A stack that raises any doubt is read again a file at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from ._open import blaming, open_table
from ._reading import ReadError, Reading
from ._sources import Source, default_ids, expand
from ._table import Table

R = TypeVar("R")

_STACK_CELLS, _STACK_FILES = 2**18, 2**9
# JSON has one kind of number, and Kalshi spells the same field as a number or as text.
_COMMON_TYPES: dict[frozenset[pl.DataType], pl.DataType] = {
    frozenset({pl.Int64(), wider}): wider for wider in (pl.Float64(), pl.String())
}


@dataclass(frozen=True)
class File:
    #: Its place in the source.
    position: int
    name: str
    #: The market of its rows, should they name none.
    default_id: str


@dataclass(frozen=True)
class Part(Generic[R]):
    """What a table became. In a frame made from it, `file` is a position in `files`, and is absent if there is one."""

    files: list[File]
    result: R


def convert_files(source: Source, reading: Reading, convert: Callable[[Table], R]) -> Iterator[Part[R | ReadError]]:
    """Yield each table's result, or a file's error, in no set order."""
    items = expand(source)
    held: list[tuple[list[File], Table]] = []
    n_cells = 0
    for position, (item, default_id) in enumerate(zip(items, default_ids(items), strict=True)):
        try:
            table = open_table(item, reading)
        except ReadError as error:
            yield Part([File(position, default_id, default_id)], error)
            continue
        files = [File(position, path, reading.market_id or default_id) for path in table.paths]
        if (size := table.height * len(table.columns)) >= _STACK_CELLS:
            yield Part(files, _attempt(convert, table))
            del table  # Before the next one is opened.
            continue
        held.append((files, table))
        n_cells += size
        if n_cells >= _STACK_CELLS or len(held) == _STACK_FILES:
            yield from _convert_held(held, convert)
            held, n_cells = [], 0
    yield from _convert_held(held, convert)


def _convert_held(held: list[tuple[list[File], Table]], convert: Callable[[Table], R]) -> Iterator[Part[R | ReadError]]:
    groups: dict[object, list[tuple[list[File], Table]]] = {}
    for files, table in held:
        groups.setdefault((table.separator, *table.columns), []).append((files, table))
    for group in groups.values():
        if len(group) > 1:
            result = _attempt(convert, _stack([table for _, table in group]))
            if not isinstance(result, ReadError):
                yield Part([file for files, _ in group for file in files], result)
                continue
        for files, table in group:
            yield Part(files, _attempt(convert, table))


def _attempt(convert: Callable[[Table], R], table: Table) -> R | ReadError:
    reading = table.reading
    before = reading.notes.copy(), reading.surprises.copy()
    try:
        with blaming(table.name):
            return convert(table)
    except ReadError as error:
        reading.notes, reading.surprises = before
        return error


def _stack(tables: list[Table]) -> Table:
    def fetch(column: str) -> pl.Series:
        parts = [table.raw(column) for table in tables]
        dtypes = [part.dtype for part in parts]
        if dtypes.count(dtypes[0]) < len(dtypes):
            given = frozenset(part.dtype for part in parts if part.count()) or frozenset(dtypes[:1])
            if (common := next(iter(given)) if len(given) == 1 else _COMMON_TYPES.get(given)) is None:
                raise stack.error(f"the files differ in the type of {column!r}")
            parts = [part.cast(common) for part in parts]
        return pl.concat(parts, rechunk=True)

    first, heights = tables[0], [table.height for table in tables]
    stack = Table(first.name, first.reading, first.columns, fetch, pl.concat([table.rows for table in tables]))
    stack.separator, stack.paths, stack.is_stack = first.separator, [table.name for table in tables], True
    stack.file = pl.Series(np.arange(len(tables), dtype=np.uint32).repeat(heights))
    return stack
