"""Open paths, globs, folders and frames as tables, telling the format from the content."""

import codecs
import csv
import glob
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ._delimited import read_delimited
from ._json import read_json, to_series
from ._limits import MAX_TEXT_BYTES
from ._reading import ReadError, Reading
from ._table import Files, Table


@dataclass(frozen=True)
class Excerpt:
    """Some rows of a table that is too large to read at once, with their numbers in it, from 1."""

    table: pa.Table
    rows: pa.ChunkedArray
    files: Files


Item = Path | pd.DataFrame | pl.DataFrame | pl.LazyFrame | Excerpt
OneSource = str | os.PathLike[str] | Item
Source = OneSource | Iterable[OneSource]

_EXTENSION = re.compile(r"(?i)\.(csv|tsv|txt|json|jsonl|ndjson|parquet|pq)(\.gz)?$")


def expand(source: Source) -> list[Item]:
    """List the files and frames of a source, each file once."""
    if isinstance(source, pd.DataFrame | pl.DataFrame | pl.LazyFrame | Excerpt):
        return [source]
    if isinstance(source, str | os.PathLike):
        return list(_matching_files(Path(source).expanduser()))
    if not isinstance(source, Iterable) or isinstance(source, bytes | dict | pd.Series | io.IOBase):
        raise TypeError(f"expected a path, a frame or a list of them, not {type(source).__name__}")
    items = [item for member in source for item in expand(member)]
    if not items:
        raise ReadError("no files were given")
    return list({os.path.abspath(i) if isinstance(i, Path) else id(i): i for i in items}.values())


def _matching_files(path: Path) -> list[Path]:
    if path.is_dir():
        inside = (file for file in path.rglob("*") if _EXTENSION.search(file.name))
        files = [file for file in inside if not re.search(r"(^|/)[._]", file.relative_to(path).as_posix())]
    elif path.exists():
        return [path]
    else:
        files = [Path(file) for file in glob.glob(str(path), recursive=True)]
    if not (files := sorted(file for file in files if file.is_file())):
        raise FileNotFoundError(2, "No such file" if not path.is_dir() else "No data files in", str(path))
    return files


def default_ids(items: list[Item]) -> list[str]:
    """Name each item for use as a market id: by its file's name, or by its path where names repeat."""
    paths = [os.path.abspath(item) if isinstance(item, Path) else None for item in items]
    frame_names = ["market"] if len(items) == 1 else [f"market{n + 1}" for n in range(len(items))]
    names = [_EXTENSION.sub("", Path(p).name) if p else name for p, name in zip(paths, frame_names, strict=True)]
    if len(set(names)) == len(names):
        return names
    root = os.path.commonpath([os.path.dirname(path) for path in paths if path])
    names = [Path(p).relative_to(root).as_posix() if p else name for p, name in zip(paths, names, strict=True)]
    stems = [_EXTENSION.sub("", name) for name in names]
    return stems if len(set(stems)) == len(stems) else names


@contextmanager
def opened(item: Item, reading: Reading) -> Iterator[Table]:
    """Yield an item's table. Columns load lazily, so the libraries' errors are translated for the block."""
    name = str(item) if isinstance(item, Path) else item.files.name if isinstance(item, Excerpt) else "the frame"
    try:
        if isinstance(item, Path):
            table = _open_file(item, reading)
        elif isinstance(item, pd.DataFrame):
            table = _open_pandas(name, item, reading)
        elif isinstance(item, Excerpt):
            table = _open_polars(name, pl.DataFrame(item.table), reading)
            table.rows, table.files = pl.Series(item.rows), item.files if len(item.files.paths) > 1 else None
        else:
            table = _open_polars(name, item, reading)
        if not table.height:
            raise EmptyError(f"{name}: holds no rows")
        yield table
    except UnicodeError:
        raise ReadError(
            f'{name}: is not {reading.encoding} text; give its encoding, such as encoding="utf-16" or encoding="cp1252"'
        ) from None
    except (
        *(pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException),
        *(csv.Error, gzip.BadGzipFile, zlib.error, EOFError),
    ) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise ReadError(f"{name}: is damaged or holds values of the wrong kind ({cause})") from error


class EmptyError(ReadError):
    """A file holds no rows, as the last page of a download may."""


def _open_file(path: Path, reading: Reading) -> Table:
    name = str(path)
    too_large = f"{name}: is past the limit of {MAX_TEXT_BYTES:,} bytes of text; split it or use Parquet"
    with open(path, "rb") as stream:
        magic = stream.peek(4)[:4]
        if magic == b"PAR1":
            return _open_parquet(path, path if path.is_file() else io.BytesIO(stream.read()), reading)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            raise ReadError(f"{name}: is a workbook or a zip archive; save the sheet as CSV, or unpack it")
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise ReadError(too_large)
        if path.is_file() and not magic.startswith(b"\x1f\x8b"):
            data = path.read_bytes()
        else:  # The size of a pipe or a compressed file shows only as it is read.
            content = gzip.GzipFile(fileobj=stream) if magic.startswith(b"\x1f\x8b") else stream
            buffer = io.BytesIO()
            while buffer.write(content.read(2**24)):
                if buffer.tell() > MAX_TEXT_BYTES:
                    raise ReadError(too_large)
            data = buffer.getvalue()
    if reading.encoding != "utf-8":
        data = data.decode(reading.encoding).encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if not re.search(rb"\S", data):
        raise EmptyError(f"{name}: is empty")
    is_json = re.match(rb'\s*(\{|\[\s*[\[\]{"\d-])', data) or re.search(r"(?i)\.(nd)?jsonl?$", name)
    return (read_json if is_json else read_delimited)(name, data, reading)


def _open_parquet(path: Path, file: Path | io.BytesIO, reading: Reading) -> Table:
    try:  # Arrow raises on a damaged footer, where polars may panic.
        pq.read_schema(file)
    except (OSError, ValueError) as error:
        raise pa.ArrowInvalid(str(error)) from error
    return _open_polars(str(path), pl.scan_parquet(file, glob=False, hive_partitioning=isinstance(file, Path)), reading)


def _open_polars(name: str, frame: pl.DataFrame | pl.LazyFrame, reading: Reading) -> Table:
    columns: dict[str, pl.Expr] = {}
    for position, (column, dtype) in enumerate(frame.collect_schema().items()):
        if isinstance(dtype, pl.Struct):
            for index, field in enumerate(dtype.fields):
                columns[f"{column}.{field.name}"] = pl.nth(position).struct[index]
        else:
            columns[column] = pl.nth(position)

    def fetch(column: str) -> pl.Series:
        if isinstance(frame, pl.DataFrame):
            return frame.select(columns[column]).to_series()
        return frame.select(columns[column]).collect().to_series()

    height = frame.height if isinstance(frame, pl.DataFrame) else frame.select(pl.len()).collect().item()
    return Table(name, reading, list(columns), fetch, height)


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
