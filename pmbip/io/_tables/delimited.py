"""CSV and its kin: find the header and the separator, then hand over to Arrow's reader."""

import csv
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._common._arrays import Flags
from .._limits import MAX_COLUMNS
from .._names import KNOWN, NAMES, name_key
from .._reading import WANTED, KindError, ReadError, Reading
from .table import Table

_HEAD_BYTES, _HEADER_WITHIN_LINES = 2**20, 50
_BLOCK_BYTES = 2**22
_LETTER = re.compile(r"[^\W\d]")
_VALUE = re.compile(r"\s*(\d{1,4}([-/.]\d{1,4}){2}([ T].*)?|\d{9,}|\$?\d*[.,]\d+)\s*")
_UNIT = re.compile(r"(?i)[\s(\[]*([-$€£%¢]|usd|cents|dollars|utc|shares|contracts)?[\s)\]]*")
_FOOTER = re.compile(r"(?i)\s*((grand )?totals?:?|sum|```)\s*")


def read_delimited(name: str, data: bytes, reading: Reading) -> Table:
    """Read UTF-8 `data` with every cell as text, so that ids keep their zeros and digits."""
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)[:_HEADER_WITHIN_LINES]
    skipped, separator, header = _find_header([line.decode(errors="ignore") for line in lines], reading)
    if not 0 < len(header) <= MAX_COLUMNS:
        raise ReadError(f"{name}: the header has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    if _holds_values(header):
        raise KindError(f"{name}: has no header. {WANTED}")
    reading.note("lines above the header skipped", skipped)
    data = data[sum(map(len, lines[:skipped])) :] + b"\n" * (not data.endswith(b"\n"))
    if re.search(b"[" + separator.encode() + b'] +"[^"]', data[:_HEAD_BYTES]):
        data = re.sub(b'("[^"]*")|(?<=[' + separator.encode() + b']) +(?=")', rb"\1", data)
    cells = _parse(name, data, separator, len(header), skipped)
    if b'"' in data and data.count(b'"') % 2:  # Arrow lets a stray quote swallow every row up to the next.
        has_lines = np.any([pc.match_substring_regex(text, "[\r\n]").fill_null(False) for text in cells.columns], 0)
        if has_lines.any():
            raise ReadError(f"{name}, row {skipped + 1 + has_lines.argmax()}: a quote is opened and never closed")

    header, cells = [(column[0].as_py() or "").strip() for column in cells.columns], cells.slice(1)
    is_data = ~_is_layout(cells, header, reading)
    if not is_data.all():
        cells = cells.filter(is_data)
    columns: dict[str, Any] = {}
    for position, column in enumerate(header):
        if column:
            columns[f"{column} ({position + 1})" if column in columns else column] = cells.column(position)
    table = Table(name, reading, list(columns), columns.__getitem__, len(cells), np.flatnonzero(is_data) + skipped + 2)
    table.separator = separator
    return table


def _holds_values(cells: list[str]) -> bool:
    """Tell a row of data from a header, in which dates or numbers may name markets but a known name is there too."""
    values, wholes = sum(bool(_VALUE.fullmatch(cell)) for cell in cells), sum(cell.strip().isdigit() for cell in cells)
    return values > 0 and values + wholes >= min(2, len(cells)) and set(NAMES["time"]).isdisjoint(map(name_key, cells))


def _find_header(lines: list[str], reading: Reading) -> tuple[int, str, list[str]]:
    """Return the line and separator that give names alone, with a time and a price; else the most known names."""
    known = KNOWN | {name_key(name) for role in reading.columns for name in reading.chosen(role)}
    best, merit = (0, ",", lines[:1]), (-1, 0)
    for number, line in enumerate(lines):
        for mark in list(filter(line.__contains__, ",;\t|")) or ([","] if name_key(line) in known else []):
            cells = next(csv.reader(lines[number:], delimiter=mark, skipinitialspace=True), [])
            words = {name_key(cell) for cell in cells[:MAX_COLUMNS] if _LETTER.search(cell)}
            if len(words) == len(cells) and all(not words.isdisjoint(NAMES[role]) for role in ("time", "price")):
                return number, mark, cells
            if len(cells) > 1 and _holds_values(cells) and merit[0] <= 0 and len(best[2]) != len(cells):
                best, merit = (number, mark, cells), (0, MAX_COLUMNS)  # With no known name above it, data comes first.
            elif (len(words & known), len(words)) > merit and not _holds_values(cells):
                best, merit = (number, mark, cells), (len(words & known), len(words))
    return best


def _parse(name: str, data: bytes, separator: str, width: int, skipped: int) -> pa.Table:
    names, ragged = list(map(str, range(width))), []

    def parse(text: bytes, on_ragged: Any = None) -> pa.Table:
        is_parallel = on_ragged is None and len(text) > _BLOCK_BYTES
        return pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                use_threads=is_parallel, block_size=min(len(text) + 1, _BLOCK_BYTES), column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip"

    try:
        return parse(data)
    except pa.ArrowInvalid:  # Short rows are padded, and surplus separators at a row's end are cut.
        sound = parse(data, set_aside)
    mended = []
    for row in ragged:
        text, surplus = row.text.rstrip(" \r\n"), row.actual_columns - width
        if "\n" in row.text[-1:] or (text.count('"') % 2 and "\n" in text):
            raise ReadError(f"{name}, row {skipped + row.number}: a quote is opened and never closed")
        if not text.endswith(separator * surplus):
            raise ReadError(
                f"{name}, row {skipped + row.number}: {row.actual_columns} cells under a header of {width}; "
                f"add the name that the header lacks, put quotes around a value that holds {separator!r} or, if "
                "another table begins here, move it to a file of its own"
            )
        mended.append((text[:-surplus] if surplus > 0 else text + separator * -surplus) + "\n")
    rows = pa.concat_tables([sound, parse("".join(mended).encode())])
    is_ragged = np.isin(np.arange(1, len(rows) + 1), [row.number for row in ragged])
    return rows.take(np.where(is_ragged, len(sound) + is_ragged.cumsum(), (~is_ragged).cumsum()) - 1)


def _is_layout(cells: pa.Table, header: list[str], reading: Reading) -> Flags:
    """Find blank rows, comments, the repeated headers of joined files, a row of units and a row of totals."""
    found = np.zeros(len(cells), bool)
    last = cells.columns[-1]  # Looking at one cell of each row keeps clean files quick.
    is_suspect = pc.or_(pc.less(last, "!"), pc.equal(last, header[-1])).fill_null(True)
    if len(suspects := np.flatnonzero(is_suspect)):
        texts = [pc.utf8_trim(column.fill_null(""), " \t\ufeff") for column in cells.take(suspects).columns]
        is_blank = [pc.match_substring_regex(texts[0], "^(# .*)?$"), *(pc.equal(text, "") for text in texts[1:])]
        is_header = [pc.equal(text, column) for text, column in zip(texts, header, strict=True)]
        found[suspects] = np.all(is_blank, axis=0) | np.all(is_header, axis=0)
        reading.note("blank rows, comments and repeated headers skipped", found.sum())
    if len(rows := np.flatnonzero(~found)) > 1:
        first, before, final = (
            [column[int(row)].as_py() or "" for column in cells.columns] for row in rows[[0, -2, -1]]
        )
        could_be_an_id = name_key(header[0]) not in NAMES["time"] and all(final)
        found[rows[0]] = all(map(_UNIT.fullmatch, first))
        found[rows[-1]] = bool(_FOOTER.fullmatch(final[0])) and final[0] != before[0] and not could_be_an_id
        reading.note("rows of units or totals skipped", found[rows[[0, -1]]].sum())
    return found
