"""CSV and its kin: find the header and the separator, then hand over to a library's reader."""

import csv
import io
import re

import polars as pl

from ._limits import MAX_COLUMNS
from ._names import KNOWN, NAMES, name_key
from ._reading import ReadError, Reading
from ._table import Table

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 2**20
_HEADER_WITHIN_LINES = 50
_LETTER = re.compile(r"[^\W\d]")
_UNIT = re.compile(r"(?i)[\s(\[]*([-$€£]|usd|dollars|utc|shares|contracts)?[\s)\]]*")
_FOOTER = re.compile(r"(?i)\s*((grand )?totals?:?|sum|```)\s*")


def read_delimited(name: str, data: bytes, reading: Reading) -> Table:
    """Read UTF-8 `data` with every cell as text, so that ids keep their zeros and digits."""
    head = data[:_HEAD_BYTES].decode(errors="ignore")  # The cut may fall within a character.
    if "\r" in head and re.search(r"\r(?!\n|$)", head):
        data, head = re.sub(rb"\r+\n?", b"\n", data), re.sub(r"\r+\n?", "\n", head)
    lines = head.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
    skipped, separator = _find_header(lines, reading)
    reading.note("lines above the header skipped", skipped)
    records = csv.reader(io.StringIO(head.split("\n", skipped)[-1]), delimiter=separator, skipinitialspace=True)
    header = next(records, [])
    if not 0 < len(header) <= MAX_COLUMNS:
        raise ReadError(f"{name}: the header has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")

    # polars is fast but takes only well-formed CSV. The csv module also takes spaces before a quote, stray
    # quotes and surplus separators, and can name the line that is at fault.
    schema = {str(position): pl.String for position in range(len(header))}
    frame = None
    if ' "' not in head or not re.search(rf'{re.escape(separator)} +"', head):
        frame = _read_strictly(data, separator, skipped + records.line_num, schema)
    if frame is None:
        cells = _read_leniently(name, data, separator, skipped + records.line_num, len(header))
        frame = pl.DataFrame(cells, schema=schema, orient="row").select(pl.all().replace("", None))
    frame = _drop_furniture(frame.with_row_index("row", skipped + 2), header, reading)

    positions: dict[str, str] = {}
    for position, column in enumerate(map(str.strip, header)):
        if column:
            positions[f"{column} ({position + 1})" if column in positions else column] = str(position)
    table = Table(name, reading, list(positions), lambda column: frame[positions[column]], frame["row"])
    table.separator = separator
    return table


def _find_header(lines: list[str], reading: Reading) -> tuple[int, str]:
    """Return the line and separator that give names alone, with a time and a price; else the most known names."""
    known = KNOWN | {name_key(name) for role in reading.columns for name in reading.chosen(role)}

    best, merit = (0, ","), (-1, 0)
    for number, line in enumerate(lines):
        for mark in filter(line.__contains__, _SEPARATORS):
            cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])
            words = {name_key(cell) for cell in cells[:MAX_COLUMNS] if _LETTER.search(cell)}
            if (
                not words.isdisjoint(NAMES["time"])
                and not words.isdisjoint(NAMES["price"])
                and len(words) == len(cells)
            ):
                return number, mark
            if (len(words & known), len(words)) > merit:
                best, merit = (number, mark), (len(words & known), len(words))
    return best


def _read_strictly(
    data: bytes, separator: str, skipped: int, schema: dict[str, type[pl.String]]
) -> pl.DataFrame | None:
    try:
        return pl.read_csv(data, has_header=False, separator=separator, skip_lines=skipped, schema=schema)
    except pl.exceptions.PolarsError:
        return None


def _read_leniently(name: str, data: bytes, separator: str, skipped: int, width: int) -> list[list[str]]:
    body = "".join(data.decode().split("\n", skipped)[skipped:])
    records = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True)
    rows = []
    for row, cells in enumerate(records, skipped + 1):
        if any(cell.strip() for cell in cells[width:]):
            raise ReadError(
                f"{name}, row {row}: {len(cells)} cells under a header of {width}; "
                f"put quotes around any value that holds {separator!r}"
            )
        rows.append(cells[:width] + [""] * (width - len(cells)))
    if rows and any(cell.endswith("\n") for cell in rows[-1]):
        raise ReadError(f"{name}, row {skipped + len(rows)}: a quote is opened and never closed")
    return rows


def _drop_furniture(frame: pl.DataFrame, header: list[str], reading: Reading) -> pl.DataFrame:
    """Drop blank rows, the repeated headers of joined files, a row of units and a row of totals."""
    last = frame[str(len(header) - 1)]
    is_suspect = (last < "!") | (last == header[-1])  # Looking at one cell of each row keeps clean files quick.
    if is_suspect.has_nulls() or is_suspect.any():
        cells = [pl.col(str(position)).fill_null("").str.strip_chars(" \t\ufeff") for position in range(len(header))]
        is_blank = pl.all_horizontal(cells[0].str.contains("^(# .*)?$"), *(cell == "" for cell in cells[1:]))
        is_header = pl.all_horizontal(cell == column.strip() for cell, column in zip(cells, header, strict=True))
        dropped = frame.filter(is_suspect.fill_null(True)).filter(is_blank | is_header)["row"]
        reading.note("blank rows, comments and repeated headers skipped", len(dropped))
        frame = frame.filter(~pl.col("row").is_in(dropped.implode()))
    if frame.height > 1 and all(_UNIT.fullmatch(cell or "") for cell in frame.row(0)[1:]):
        reading.note("rows of units or totals skipped", 1)
        frame = frame.slice(1)
    if frame.height > 1 and _FOOTER.fullmatch(label := frame["0"][-1] or "") and label != frame["0"][-2]:
        could_be_an_id = name_key(header[0]) not in NAMES["time"] and all(frame.row(-1))
        if not could_be_an_id:
            reading.note("rows of units or totals skipped", 1)
            frame = frame.head(-1)
    return frame
