"""Write a table for a person, or as CSV, JSON or Parquet for a program."""

import errno
import json
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._common._atomic import atomic_write
from ..io._write import write_arrow
from ._messages import UNPRINTABLE, printable, with_flags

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


def write_table(frame: pd.DataFrame, stream: BinaryIO, form: str) -> None:
    write_tables([frame], stream, form)


def write_summary(result: object, stream: BinaryIO) -> None:
    """What ``print`` gives for a result of the library, in the command line's terms."""
    stream.write("".join(f"{printable(with_flags(line))}\n" for line in str(result).split("\n")).encode())


def write_plot(
    draw: Callable[..., object], stream: BinaryIO, path: str, size: tuple[float, float], panels: int = 1, **style: Any
) -> None:
    """Call ``draw(ax=...)`` on a new figure, and save it in the format that `path` names."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    draw(ax=figure.subplots(panels))
    figure.savefig(stream, format=Path(path).suffix[1:].lower(), **style)


def write_tables(frames: Iterable[pd.DataFrame], stream: BinaryIO, form: str) -> None:
    """Write the parts of one table, each once the next has come, so that a job of one part fails with no output.

    Their index is left out.
    """
    parts = (_to_arrow(frame) for frame, _ in pairwise(chain(frames, [None])) if frame is not None)
    if form == "parquet":
        write_arrow(parts, stream)
        return
    for number, table in enumerate(parts):
        if form == "csv":
            _write_csv(table, stream, has_header=number == 0)
        elif form == "json":
            stream.write((b"," if number else b"[") + _json_records(table, is_terminal=stream.isatty()))
        else:
            stream.write(aligned(table).encode())
    if form == "json":
        stream.write(b"]\n")


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1).replace_schema_metadata()


def _as_text(column: Any) -> Any:
    """Spell times in UTC, and floats so that they read back exactly, and as floats."""
    if pa.types.is_timestamp(column.type):
        exact = column.cast(pa.timestamp("us"), safe=False).cast(pa.string())
        return pc.replace_substring_regex(exact, r"^(\S+) (.*?)(?:\.0+)?$", r"\1T\2Z")
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type):
        return pc.if_else(
            pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), pc.binary_join_element_wise(text, ".0", ""), text
        )
    return text


def _json_records(table: pa.Table, is_terminal: bool) -> bytes:
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(column.type):  # JSON has no infinity.
            column = pc.if_else(pc.is_finite(column), column, None)
        columns[name] = _as_text(column) if pa.types.is_temporal(column.type) else column
    return json.dumps(pa.table(columns).to_pylist(), ensure_ascii=is_terminal, separators=(",", ":")).encode()[1:-1]


def _write_csv(table: pa.Table, stream: BinaryIO, has_header: bool) -> None:
    def cells(column: Any) -> Any:
        text = _as_text(column)
        if not (pa.types.is_primitive(column.type) or pa.types.is_null(column.type)):  # It is text.
            text = pc.replace_substring_regex(text, UNPRINTABLE, " ") if stream.isatty() else text
            # A spreadsheet runs a cell that starts like a formula, unless an apostrophe marks it as text. Where its
            # separator is a semicolon or a tab, a cell also starts after one of those, or after a line break.
            marked = pc.replace_substring_regex(text, r"""(^|[;\t\r\n])([\s"]*[=+\-@])""", r"\1'\2")
            text = pc.if_else(pc.match_substring_regex(text, r"^[+-]?\d+\.?\d*$"), text, marked)
            quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
            text = pc.if_else(pc.match_substring_regex(text, r'[",\r\n]|^$'), quoted, text)
        return text.fill_null("")

    if has_header:
        stream.write((",".join(cells(pa.array(table.column_names)).to_pylist()) + "\n").encode())
    for batch in table.to_batches(2**16):
        lines = pc.binary_join_element_wise(*map(cells, batch.columns), ",").to_pylist()
        stream.write("\n".join([*lines, ""]).encode())


def aligned(frame: pd.DataFrame | pa.Table) -> str:
    """Lay a table out in columns: text to the left, and numbers to the right."""
    table, columns = _to_arrow(frame) if isinstance(frame, pd.DataFrame) else frame, []
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_float = pa.types.is_floating(column.type)
        spell = "{:.4f}".format if is_float else lambda cell: printable(str(cell))
        cells = [printable(name), *("-" if cell is None else spell(cell) for cell in column.to_pylist())]
        widths = list(map(_width, cells))
        widest, is_number = max(widths), is_float or pa.types.is_integer(column.type)
        pads = (" " * (widest - width) for width in widths)
        columns.append([pad + cell if is_number else cell + pad for cell, pad in zip(cells, pads, strict=True)])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
