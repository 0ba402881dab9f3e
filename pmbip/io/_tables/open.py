"""Open each file or frame as a table, telling the format from the content."""

import csv
import io
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .._limits import MAX_JSON_BYTES, MAX_TEXT_BYTES
from .._reading import EmptyError, KindError, ReadError, Reading
from . import archives
from .delimited import read_delimited
from .records import read_json
from .sources import ROW, STDIN, Excerpt, Item, default_ids, name_of
from .table import Table, fields_of

_JSON_NAME, _JSON_START = re.compile(r"(?i)\.(nd)?jsonl?$"), re.compile(rb'\s*(\{|\[\s*[\[\]{"\d-])')
_DAMAGE = (
    *(pa.ArrowException, csv.Error, zlib.error, zipfile.BadZipFile, tarfile.TarError),
    *(EOFError, OSError, UnicodeError, OverflowError),
)


@dataclass(frozen=True)
class File:
    """A file, a frame, or a member of an archive or workbook."""

    name: str
    #: The market of its rows, should they name none.
    default_id: str
    is_member: bool
    opener: Callable[[], Table]

    def open(self) -> Table:
        """Columns load lazily, so the table's whole use belongs under `blaming`."""
        if not (table := self.opener()).height:
            raise table.error("holds no rows", EmptyError)
        return table


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Turn the libraries' complaints about a file's content into a `ReadError` that names the file."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        cause = str(error).strip().partition("\n")[0][:200]
        raise ReadError(f"{name}: is damaged or holds values of the wrong kind ({cause})") from error


def files_of(items: list[Item], reading: Reading) -> Generator[File, None, None]:
    """Yield each table of the items. One must be used before the next is asked for."""
    paths = [str(item) if isinstance(item, Path) else None for item in items]
    for item, default_id in zip(items, default_ids(paths), strict=True):
        name = name_of(item)
        if not isinstance(item, Path):
            yield File(name, default_id, False, partial(open_frame, name, item, reading))
            continue
        with ExitStack() as stack, blaming(name):
            if not item.is_file() and name not in reading.cache:  # A pipe can be read only once.
                pipe = sys.stdin.buffer if item == STDIN else stack.enter_context(open(item, "rb"))
                reading.cache[name] = archives.read_all(name, pipe)
            stream = io.BytesIO(reading.cache[name]) if name in reading.cache else stack.enter_context(open(item, "rb"))
            if (members := archives.members(name, stream, reading)) is None:
                yield File(name, default_id, False, partial(_open_stream, name, stream, reading))
                continue
            for (member, load), own_id in zip(members.items(), default_ids(list(members)), strict=True):
                inner = f"{name}/{member}"
                own_id = own_id if len(items) == 1 else f"{default_id}/{own_id}"
                opener = partial(_open_stream, inner, load, reading)
                yield File(inner, default_id if len(members) == 1 else own_id, len(members) > 1, opener)


def folder_columns(path: Path) -> dict[str, str | None]:
    """The columns that folders such as venue=kalshi stand for."""
    pairs = (unquote(part).partition("=") for part in path.parent.parts if "=" in part)
    return {key: None if text == "__HIVE_DEFAULT_PARTITION__" else text for key, _, text in pairs}


def _open_stream(name: str, source: IO[bytes] | Callable[[], bytes], reading: Reading) -> Table:
    stream = io.BytesIO(source()) if callable(source) else source
    size, _, head, _ = stream.seek(0, io.SEEK_END), stream.seek(0), stream.read(256), stream.seek(0)
    if head.startswith(b"PAR1"):
        return _open_parquet(name, stream, reading)
    if (data := archives.decompressed(name, head, stream)) is not None:
        size, head = len(data), data[:256]
    if head.startswith(b"PK\x03\x04"):
        raise KindError(f"{name}: is an archive or a workbook within another; unpack the outer one")
    is_json = _JSON_NAME.search(name) or _JSON_START.match(re.sub(rb"[\0\x80-\xff]", b"", head))
    if size > (limit := MAX_JSON_BYTES if is_json else MAX_TEXT_BYTES):
        raise ReadError(f"{name}: is past the limit of {limit:,} bytes of text; split it or use Parquet")
    data = _to_utf8(name, stream.read() if data is None else data, reading.encoding)
    if not re.search(rb"\S", data):
        raise EmptyError(f"{name}: is empty")
    return (read_json if is_json else read_delimited)(name, data, reading)


def _to_utf8(name: str, data: bytes, encoding: str | None) -> bytes:
    if data.isascii() and encoding is None:
        return data
    from charset_normalizer import from_bytes, utils

    # Of the encodings that fit, the first counts: UTF-8 always fits Windows-1252 too.
    encodings = ["utf_8", "utf_16", utils.iana_name(encoding or "cp1252", strict=False)]
    matches = from_bytes(data, cp_isolation=encodings, threshold=np.inf, preemptive_behaviour=False)
    for match in (match for known in encodings for match in matches if known in match.could_be_from_charset):
        if "\0" not in (text := str(match))[:4]:
            return text.removeprefix("\ufeff").encode()
    raise ReadError(f'{name}: is not text in a usual encoding; name its own, such as encoding="shift_jis"')


def _open_parquet(name: str, stream: IO[bytes], reading: Reading) -> Table:
    source = pa.BufferReader(stream.getvalue()) if isinstance(stream, io.BytesIO) else name
    file = pq.ParquetFile(source, page_checksum_verification=True)
    schema, height = file.schema_arrow, file.metadata.num_rows
    columns = [inner.name for field in schema for inner in field.flatten()]  # A struct gives "outer.inner" columns.
    given = {key: text for key, text in folder_columns(Path(name)).items() if key not in columns}
    whole = file.read(use_threads=False).flatten() if height * len(schema) <= 2**15 else None
    if whole is None:  # Text is far quicker to read and to group as a dictionary.
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
        file = pq.ParquetFile(source, metadata=file.metadata, read_dictionary=texts, page_checksum_verification=True)

    def fetch(column: str) -> Any:
        if column in given:
            return pa.repeat(pa.scalar(given[column], pa.string()), height)
        values = file.read([column]).flatten()[0] if whole is None else whole[columns.index(column)]
        if len(values) != height:
            raise ReadError(f"{name}: is damaged: {column!r} has {len(values):,} of {height:,} rows")
        values.validate(full=True)
        return values

    return Table(name, reading, [*columns, *given], fetch, height)


def open_frame(name: str, frame: Any, reading: Reading) -> Table:
    if isinstance(frame, bytes):
        return read_json(name, frame, reading)
    if isinstance(frame, pd.DataFrame):
        return _open_pandas(name, frame, reading)
    if not isinstance(frame, Excerpt):
        return Table(name, reading, (flat := frame.flatten()).column_names, flat.column, flat.num_rows)
    table, rows = open_frame(name, frame.table.drop_columns(ROW), reading), frame.table[ROW].to_numpy()
    file = np.searchsorted(frame.starts, rows, side="right") - 1
    table.numbers = rows - np.array(frame.starts)[file] + 1
    table.paths, table.file = frame.paths, file if len(frame.paths) > 1 else None
    return table


def _open_pandas(name: str, frame: pd.DataFrame, reading: Reading) -> Table:
    columns: dict[str, Any] = {}
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if label is not None or isinstance(values, pd.DatetimeIndex):
            columns["time" if label is None else str(label)] = values
    if not frame.columns.is_unique:
        raise ReadError(f"{name}: has two columns named {frame.columns[frame.columns.duplicated()][0]!r}")
    for label, series in frame.items():
        if len(series) and series.dtype == object and isinstance(series.iloc[0], dict):
            inner = fields_of([cell if isinstance(cell, dict) else {} for cell in series])
            columns |= {f"{label}.{field}": cells for field, cells in inner.items()}
        else:
            columns[str(label)] = series

    def fetch(column: str) -> Any:
        values = columns[column]
        try:
            return values if isinstance(values, list) else pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Python objects of several types.
            return [None if gap else cell for cell, gap in zip(values, values.isna(), strict=True)]

    return Table(name, reading, list(columns), fetch, len(frame))
