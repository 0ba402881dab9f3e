"""Open a file or frame as a table, telling the format from the content."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ._delimited import read_delimited
from ._json import read_json, to_series
from ._limits import MAX_TEXT_BYTES
from ._reading import ReadError, Reading
from ._sources import Document, Excerpt, Item, name_of
from ._table import Table

_FEW_CELLS = 2**15  # Arrow reads this many whole in less time than polars takes to plan a query for each column.
_LIBRARY_ERRORS = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException),
    *(csv.Error, zlib.error, EOFError, OSError, UnicodeError),
)


class EmptyError(ReadError):
    """A file holds no rows, as the last page of a download may."""


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Turn the libraries' complaints about a file's content into a `ReadError` that names the file."""
    try:
        yield
    except _LIBRARY_ERRORS as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        cause = str(error).strip().partition("\n")[0][:200]
        raise ReadError(f"{name}: is damaged or holds values of the wrong kind ({cause})") from error


def open_table(item: Item, reading: Reading) -> Table:
    """Columns load lazily, so their use too belongs under `blaming`."""
    name = name_of(item)
    with blaming(name):
        if isinstance(item, Path):
            table = _open_file(item, reading)
        elif isinstance(item, pd.DataFrame):
            table = _open_pandas(name, item, reading)
        elif isinstance(item, Document):
            table = read_json(name, item.text, reading)
        elif isinstance(item, Excerpt):
            table = _open_excerpt(item, reading)
        else:
            table = _open_polars(name, item, item.lazy().select(pl.len()).collect().item(), reading)
    if not table.height:
        raise EmptyError(f"{name}: holds no rows")
    return table


def folder_columns(path: Path) -> dict[str, str | None]:
    """The columns that folders such as venue=kalshi stand for."""
    pairs = (unquote(part).partition("=") for part in path.parent.parts if "=" in part)
    return {key: None if text == "__HIVE_DEFAULT_PARTITION__" else text for key, _, text in pairs}


def _open_file(path: Path, reading: Reading) -> Table:
    name, is_pipe = str(path), not path.is_file()
    too_large = f"{name}: is past the limit of {MAX_TEXT_BYTES:,} bytes of text; split it or use Parquet"
    with open(path, "rb") as stream:
        magic = stream.peek(4)[:4]
        if magic == b"PAR1":
            return _open_parquet(path, io.BytesIO(stream.read()) if is_pipe else path, reading)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            raise ReadError(f"{name}: is a workbook or a zip archive; save the sheet as CSV, or unpack it")
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise ReadError(too_large)
        is_gzip = magic.startswith(b"\x1f\x8b")
        if not is_pipe and not is_gzip:
            return _open_text(name, path.read_bytes(), reading)
        # The size of a pipe or a compressed file shows only as it is read.
        content, buffer = gzip.GzipFile(fileobj=stream) if is_gzip else stream, io.BytesIO()
        while buffer.write(content.read(2**20)):
            if buffer.tell() > MAX_TEXT_BYTES:
                raise ReadError(too_large)
    return _open_text(name, buffer.getvalue(), reading)


def _open_text(name: str, data: bytes, reading: Reading) -> Table:
    if reading.encoding != "utf-8" or not data.isascii():
        try:
            data = data.decode(reading.encoding).removeprefix("\ufeff").encode()
        except UnicodeError:
            raise ReadError(
                f"{name}: is not {reading.encoding} text; give its encoding, such as "
                'encoding="utf-16" or encoding="cp1252"'
            ) from None
    if b"\0" in data[:4]:
        raise ReadError(f'{name}: starts with zero bytes; if it is text, give its encoding, such as encoding="utf-16"')
    if not re.search(rb"\S", data):
        raise EmptyError(f"{name}: is empty")
    is_json = re.match(rb'\s*(\{|\[\s*[\[\]{"\d-])', data) or re.search(r"(?i)\.(nd)?jsonl?$", name)
    return (read_json if is_json else read_delimited)(name, data, reading)


def _open_parquet(path: Path, source: Path | io.BytesIO, reading: Reading) -> Table:
    frame: pl.DataFrame | pl.LazyFrame
    with pq.ParquetFile(source) as file:  # Arrow raises on a damaged footer, where polars may panic.
        height, names = file.metadata.num_rows, file.schema_arrow.names
        if height * len(names) <= _FEW_CELLS:
            frame = pl.DataFrame(file.read(use_threads=False))
            height = frame.height
        else:
            frame = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    if given := {key: pl.lit(text, pl.String) for key, text in folder_columns(path).items() if key not in names}:
        frame = frame.with_columns(**given)
    return _open_polars(str(path), frame, height, reading)


def _open_excerpt(excerpt: Excerpt, reading: Reading) -> Table:
    files, rows = excerpt.files, excerpt.rows.to_numpy()
    table = _open_polars(files.name, pl.DataFrame(excerpt.table), len(rows), reading)
    file = np.searchsorted(files.starts, rows, side="right") - 1
    table.rows = pl.Series(rows - np.array(files.starts)[file] + 1)
    if len(files.paths) > 1:
        table.paths, table.file = files.paths, pl.Series(file, dtype=pl.UInt32)
    return table


def _open_polars(name: str, frame: pl.DataFrame | pl.LazyFrame, height: int, reading: Reading) -> Table:
    schema = frame.collect_schema()
    places: dict[str, tuple[str, int | None]] = {}
    for column, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            places |= {f"{column}.{field.name}": (column, index) for index, field in enumerate(dtype.fields)}
        else:
            places[column] = (column, None)

    def fetch(column: str) -> pl.Series:
        outer, index = places[column]
        if isinstance(frame, pl.DataFrame):
            values = frame.get_column(outer)
        else:
            values = frame.select(pl.nth(schema.names().index(outer))).collect().to_series()
        return values if index is None else values.struct[index]

    return Table(name, reading, list(places), fetch, height)


def _open_pandas(name: str, frame: pd.DataFrame, reading: Reading) -> Table:
    columns: dict[str, pd.Series | pd.Index] = {}
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if label is not None or isinstance(values, pd.DatetimeIndex):
            columns["time" if label is None else str(label)] = values
    if not frame.columns.is_unique:
        raise ReadError(f"{name}: has two columns named {frame.columns[frame.columns.duplicated()][0]!r}")
    for label, series in frame.items():
        if len(series) and isinstance(series.iloc[0], dict):
            inner = pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in series])
            columns |= {f"{label}.{field}": cells for field, cells in inner.items()}
        else:
            columns[str(label)] = series

    def fetch(column: str) -> pl.Series:
        values = columns[column]
        try:
            return pl.Series(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Python objects of several types.
            return to_series([None if gap else cell for cell, gap in zip(values, values.isna(), strict=True)])

    return Table(name, reading, list(columns), fetch, len(frame))
