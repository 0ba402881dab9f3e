"""Write a table for a person, or as CSV, JSON or Parquet for a program."""

import errno
import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO

import polars as pl

from .._common._atomic import atomic_write
from ..io._write import write_arrow
from ._messages import printable

_EXTENSIONS = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".pq": "parquet", ".txt": "table"}


def choose_format(path: str | None, chosen: str | None, default: str) -> str:
    extension = Path(path or "").suffix.lower()
    if chosen is None and extension and extension not in _EXTENSIONS:
        raise ValueError(f"{path}: cannot write {extension} files; name a .csv, .json, .parquet or .txt file")
    form = chosen or _EXTENSIONS.get(extension, default)
    if form == "parquet" and path in (None, "-") and sys.stdout.isatty():
        raise ValueError("Parquet is not for a terminal; name a file with -o")
    return form


def check_destinations(outputs: Iterable[str | None], inputs: Iterable[str | Path]) -> None:
    """Fail before the work starts if a result could not be written, or would replace an input or another result."""
    taken = {os.path.realpath(path) for path in inputs}
    for path in outputs:
        if path is None or path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
            continue
        target = os.path.realpath(path)
        if os.path.isdir(target):
            raise IsADirectoryError(errno.EISDIR, "Is a folder", path)
        if not os.path.isdir(os.path.dirname(target)):
            raise FileNotFoundError(errno.ENOENT, "No such folder", os.path.dirname(path))
        if target in taken:
            raise ValueError(f"{path} is also an input or another output of this command; choose a new name")
        taken.add(target)


@contextmanager
def destination(path: str | None) -> Iterator[BinaryIO]:
    if path is None or path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with atomic_write(path) as stream:
            yield stream


def write_table(frame: pl.DataFrame, stream: BinaryIO, form: str) -> None:
    write_tables([frame], stream, form)


def write_tables(frames: Iterable[pl.DataFrame], stream: BinaryIO, form: str) -> None:
    """Write the parts of one table, each once the next has come, so that a job of one part fails with no output."""
    parts = (frame for frame, _ in pairwise(chain(frames, [None])) if frame is not None)
    if form == "parquet":
        write_arrow((frame.to_arrow() for frame in parts), stream)
        return
    for number, frame in enumerate(parts):
        if form == "csv":
            _write_csv(frame, stream, has_header=number == 0)
        elif form == "json":
            stream.write((b"," if number else b"[") + frame.write_json().encode()[1:-1])
        else:
            stream.write(aligned(frame).encode())
    if form == "json":
        stream.write(b"]\n")


def _write_csv(frame: pl.DataFrame, stream: BinaryIO, has_header: bool) -> None:
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe marks it as text.
    texts = pl.col(pl.String)
    is_formula = texts.str.contains(r"^(\s*[=+\-@]|[\t\r])") & ~texts.str.contains(r"^[+-]?\d+\.?\d*$")
    safe = frame.with_columns(pl.when(is_formula).then("'" + texts).otherwise(texts).name.keep())
    for number, chunk in enumerate(safe.iter_slices(2**18)):
        stream.write(chunk.write_csv(include_header=has_header and number == 0, datetime_format="%FT%TZ").encode())


def aligned(frame: pl.DataFrame) -> str:
    """Lay a table out in columns: text to the left, and numbers to the right."""
    columns = []
    for series in frame:
        spell = "{:.4f}".format if series.dtype.is_float() else lambda cell: printable(str(cell))
        cells = [series.name, *("-" if cell is None else spell(cell) for cell in series)]
        widths = list(map(_width, cells))
        widest, is_number = max(widths), series.dtype.is_numeric()
        pads = (" " * (widest - width) for width in widths)
        columns.append([pad + cell if is_number else cell + pad for cell, pad in zip(cells, pads, strict=True)])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
