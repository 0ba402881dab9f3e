"""Files that hold other files: gzip, bz2, zip and tar, and workbooks, whose sheets are read as CSV."""

import bz2
import csv
import gzip
import io
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from typing import IO, Any

from ...downloading._store import MANIFEST
from .._limits import FREE_SHEET_CELLS, FREELY_PACKED_BYTES, MAX_PACKING, MAX_SHEET_CELLS, MAX_TEXT_BYTES
from .._reading import EmptyError, ReadError, Reading
from .sources import EXTENSION, HIDDEN

_CHUNK_BYTES = 2**20


def read_all(name: str, stream: Any, packed_bytes: Callable[[], int] | None = None) -> bytes:
    """Read a stream whose size shows only at its end. It waits on disk, so that one past the limit costs no memory."""
    with tempfile.SpooledTemporaryFile(FREELY_PACKED_BYTES) as spool:
        while spool.write(stream.read(_CHUNK_BYTES)):
            _check_size(name, spool.tell(), packed_bytes() if packed_bytes else spool.tell())
        spool.seek(0)
        return spool.read()


def _check_size(name: str, size: int, packed: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise ReadError(f"{name}: is past the limit of {MAX_TEXT_BYTES:,} bytes of text; split it or use Parquet")
    if size > max(FREELY_PACKED_BYTES, MAX_PACKING * packed):
        raise ReadError(f"{name}: unpacks past the limit of {MAX_PACKING} times its size; unpack it first")


def decompressed(name: str, head: bytes, stream: IO[bytes]) -> bytes | None:
    """Return what a gzip or bz2 file holds, and None for any other."""
    if not re.match(rb"\x1f\x8b|BZh\d", head):
        return None
    with bz2.BZ2File(stream) if head.startswith(b"BZh") else gzip.GzipFile(fileobj=stream) as content:
        return read_all(name, content, stream.tell)


def members(name: str, stream: IO[bytes], reading: Reading) -> dict[str, Callable[[], bytes]] | None:
    """Return a way to load each table of an archive or workbook, and None for any other file."""
    head, _ = stream.read(262), stream.seek(0)
    if re.search(r"(?i)\.tar\.(gz|bz2)$", name) and (data := decompressed(name, head, stream)) is not None:
        head, stream = data[:262], io.BytesIO(data)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise ReadError(f"{name}: is an old or encrypted workbook; save it as .xlsx or CSV")
    if head.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(stream)
        entries = archive.infolist()
        _check_size(name, sum(entry.file_size for entry in entries), stream.seek(0, io.SEEK_END))
        if any(entry.flag_bits & 1 or entry.compress_type not in (0, 8, 12, 14) for entry in entries):
            raise ReadError(f"{name}: is encrypted, or packed by an unusual method; unpack it first")
        if "xl/workbook.xml" in archive.namelist():
            return _sheets(name, archive, stream, reading)
        found = {entry.filename: partial(archive.read, entry) for entry in entries}
    elif head[257:] == b"ustar":
        bundle = tarfile.open(fileobj=stream, mode="r:")  # noqa: SIM115 (The caller closes the stream.)
        files = (entry for entry in bundle if entry.isfile())
        found = {entry.name: partial(read_all, name, bundle.extractfile(entry)) for entry in files}
    else:
        return None
    if any(path.endswith(MANIFEST) for path in found):
        raise ReadError(f"{name}: holds a folder from pmbip download; unpack it first")
    tables = {path: load for path, load in found.items() if EXTENSION.search(path) and not HIDDEN.search(f"/{path}")}
    if not tables:
        raise EmptyError(f"{name}: holds no CSV, JSON or Parquet files")
    return dict(tables)


def _sheets(name: str, archive: zipfile.ZipFile, stream: IO[bytes], reading: Reading) -> dict[str, Callable[[], bytes]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    for entry in archive.infolist():
        with archive.open(entry) as sheet:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
        area = int(corner[2]) * sum((c - 64) * 26**i for i, c in enumerate(corner[1][::-1])) if corner else 0
        # The library makes room for every cell up to the farthest, and a cell that is filled takes several bytes.
        if corner and area > min(MAX_SHEET_CELLS, max(FREE_SHEET_CELLS, entry.file_size // 4)):
            raise ReadError(
                f"{name}: has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, which is far beyond its "
                f"table or past the limit of {MAX_SHEET_CELLS:,} cells; delete any stray cells, or save it as CSV"
            )
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=True) for title in shown}
    except CalamineError as error:
        raise ReadError(f"{name}: is a damaged workbook ({error})") from None
    reading.note("hidden sheets passed over", len(book.sheet_names) - len(shown), surprise=True)
    if not (sheets := {title: sheet for title, sheet in sheets.items() if sheet.height}):
        raise EmptyError(f"{name}: is empty")
    return {title: partial(_to_csv, sheet) for title, sheet in sheets.items()}


def _to_csv(sheet: Any) -> bytes:
    def spell(cell: Any) -> Any:
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

    rows, text = sheet.to_python(skip_empty_area=False), io.StringIO()
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():  # Such as a market's name beside all its rows.
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    csv.writer(text).writerows(map(spell, row) for row in rows)
    return text.getvalue().encode()
