"""JSON and JSON lines: unwrap the records, and offer their fields as columns."""

import gc
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any

import numpy as np
import polars as pl

from ._limits import MAX_JSON_BYTES, MAX_JSON_DEPTH
from ._names import NAMES, name_key
from ._reading import ReadError, Reading
from ._table import Table

Record = dict[str, Any]

_WRAPPERS = ("candlesticks", "trades", "history", "bets", "candles", "bars", "markets", "market", "events")
_PLAIN_WRAPPERS = ("data", "results", "records", "rows", "items")
_NOT_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
_SPACE = re.compile(r"\s*")


@contextmanager
def collector_paused() -> Iterator[None]:
    """Parsed JSON holds no cycles, and Python's search for them would take as long again as reading it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_json(name: str, data: bytes, reading: Reading) -> Table:
    """Read one document or a run of them. The fields of a nested object become "outer.inner" columns."""
    if len(data) > MAX_JSON_BYTES:
        raise ReadError(f"{name}: is past the limit of {MAX_JSON_BYTES:,} bytes of JSON; split it into pages")
    if (frame := _read_flat_lines(data)) is not None:
        return Table(name, reading, frame.columns, frame.get_column, frame.height)
    if _depth(data) > MAX_JSON_DEPTH:
        raise ReadError(f"{name}: is nested past the limit of {MAX_JSON_DEPTH} levels")
    try:
        records = _unwrap(list(_documents(data.decode())), {})
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 15, 0) : error.pos + 15]
        raise ReadError(f"{name}, line {error.lineno}: not valid JSON near {near!r} ({error.msg})") from None
    except UnicodeError:
        raise
    except ValueError as error:
        raise ReadError(f"{name}: {error}") from None
    return _to_table(name, records, reading)


def _read_flat_lines(data: bytes) -> pl.DataFrame | None:
    """The quick path for JSON lines. It leaves oddities, and the naming of faults, to the json module."""
    if not data.startswith(b'{"') or b"[" in data or re.search(rb"\{(?<=[^\n]\{)", data):
        return None
    try:
        # Inferring the fields from every line triples the time, so first see whether the first line's are all.
        fields = pl.read_ndjson(io.BytesIO(data).readline()).columns
        frame = pl.read_ndjson(data, schema=dict.fromkeys(fields, pl.String))
        is_whole = not any(frame.null_count().row(0)) and data.count(b'":') == frame.height * frame.width
        return frame if is_whole else pl.read_ndjson(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        return None


def _to_table(name: str, records: list[Record], reading: Reading) -> Table:
    def cells(key: str) -> list[Any]:
        return list(map(dict.get, records, repeat(key)))

    paths: dict[str, tuple[str, str | None]] = {}
    for key in dict.fromkeys(chain.from_iterable(records)):
        first = next((record[key] for record in records if record.get(key) is not None), None)
        if isinstance(first, dict):
            inner = [value for value in cells(key) if type(value) is dict]
            paths |= {f"{key}.{field}": (key, field) for field in dict.fromkeys(chain.from_iterable(inner))}
        else:
            paths[key] = (key, None)

    def fetch(column: str) -> pl.Series:
        key, field = paths[column]
        if field is None:
            return to_series(cells(key))
        return to_series([value.get(field) if type(value) is dict else value for value in cells(key)])

    return Table(name, reading, list(paths), fetch, len(records))


def to_series(values: list[Any]) -> pl.Series:
    """Return numbers as numbers if all fit a float exactly, and anything else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    if kinds <= {int, float} and max(map(abs, filter(None, values)), default=0) < 2**53:
        return pl.Series(values, dtype=pl.Int64 if kinds == {int} else pl.Float64)
    return pl.Series([value if value is None else _to_text(value) for value in values], dtype=pl.String)


def _to_text(value: object) -> str:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)


def _depth(data: bytes) -> int:
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    codes = np.frombuffer(data.translate(None, _NOT_MARKS), np.uint8)
    is_quote = codes == ord('"')
    brackets = codes[~(is_quote | np.logical_xor.accumulate(is_quote))]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    return int(np.cumsum(2 * opens.view(np.int8) - 1, dtype=np.int32).max(initial=0))


def _documents(text: str) -> Iterator[Any]:
    decode = json.JSONDecoder().raw_decode
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document, position = decode(text, space.end())
        yield document


def _unwrap(node: Any, inherited: Record) -> list[Record]:
    """Return the records under any wrappers and pages, each with the ids that its wrappers gave."""
    if isinstance(node, list):
        is_flat = len(node) > 1 and set(map(type, node)) == {dict} and _contents(node[0]) is None
        if not is_flat:
            return [record for item in node for record in _unwrap(item, inherited)]
        for key, value in inherited.items():
            for record in node:
                record.setdefault(key, value)
        return node
    if not isinstance(node, dict):
        raise ValueError(f"expected JSON objects with named fields, and found {str(node)[:40]!r}")
    if (contents := _contents(node)) is None:
        return [inherited | node]
    return [record for ids, content in contents for record in _unwrap(content, inherited | ids)]


def _contents(node: Record) -> list[tuple[Record, Any]] | None:
    """Return what a wrapper holds, as (ids, content) pairs; None if the node is itself a record."""
    if "outcomes" in node or not node:
        return None
    if isinstance(candles := node.get("market_candlesticks"), list):
        tickers = node.get("market_tickers")
        if not isinstance(tickers, list) or len(tickers) != len(candles):
            raise ValueError("market_tickers does not name each list in market_candlesticks")
        return [({"ticker": ticker}, content) for ticker, content in zip(tickers, candles, strict=True)]
    for key in (*_WRAPPERS, *_PLAIN_WRAPPERS):
        content = node.get(key)
        if isinstance(content, list | dict):
            if key == "markets":  # The wrapper is an event.
                event = node.get("event_ticker", node.get("slug", node.get("id")))
                return [({} if event is None else {"event_id": event}, content)]
            ids = {name: value for name, value in node.items() if name_key(name) in NAMES["market_id"]}
            return [({name: value for name, value in ids.items() if isinstance(value, str | int)}, content)]
    values = list(node.values())
    if not all(isinstance(value, list | dict) for value in values):
        return None
    if any(name_key(name) in (*NAMES["price"], *NAMES["outcome"]) for name in node):  # A list a column.
        columns = [value.values() if isinstance(value, dict) else value for value in values]
        if len(set(map(len, columns))) > 1:
            raise ValueError("the lists of values differ in length")
        return [({}, [dict(zip(node, cells, strict=True)) for cells in zip(*columns, strict=True)])]
    return [({"market": market}, content) for market, content in node.items()]
