"""JSON and JSON lines: unwrap the records, and offer their fields as columns."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, repeat
from typing import Any

import jiter

from .._limits import MAX_COLUMNS, MAX_SHEET_CELLS
from .._names import NAMES, name_key
from .._reading import WANTED, ReadError, Reading
from .table import Record, Table

_WRAPPERS = ("candlesticks", "trades", "history", "bets", "candles", "bars", "event", "markets", "market", "events")
_PLAIN_WRAPPERS = ("data", "results", "result", "records", "rows", "items", "prices")
_EVENT_FIELDS = ("mutually_exclusive", "negRisk", "eventStartTime")
#: An escaped backslash or a whole pair of surrogates, or else half a pair, as where a title was cut short.
_SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")
_AFTER_OBJECT, _AFTER_LIST = (re.compile(rb"%b[ \t\r]*\n(?=\s*[\[{])" % end) for end in (rb"\}", rb"\]"))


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
    """Read one document, or several on lines of their own. The fields of a nested object become "outer.inner"."""
    if b"\\" in data:
        data = _SURROGATES.sub(lambda match: match[1] or rb"\ufffd", data)
    try:
        documents = jiter.from_json(_as_one_list(data), cache_mode="keys")
    except ValueError as error:
        problem = "is nested past the limit of 200 levels" if "recursion" in str(error) else "is not valid JSON"
        raise ReadError(f"{name}: {problem} ({error})") from None
    try:
        records = _unwrap(documents, {})
    except ValueError as error:
        raise ReadError(f"{name}: {error}") from None

    paths: dict[str, tuple[str, str | None]] = {}
    is_uniform = len(records) > 1 and len(set[str]().union(*records)) == len(records[0])  # Far quicker than ordering.
    keys = list(dict.fromkeys(chain.from_iterable(records[:1] if is_uniform else records)))
    if len(keys) > MAX_COLUMNS or len(keys) * len(records) > max(MAX_SHEET_CELLS, 10 * len(data)):
        raise ReadError(
            f"{name}: has {len(keys):,} fields, most of them rare or past the limit of {MAX_COLUMNS:,} columns"
        )
    nested = {
        key for record in records[:1000] + records[-1000:] for key, value in record.items() if type(value) is dict
    }
    for key in keys:
        if key in nested:
            inner = (value for value in map(dict.get, records, repeat(key)) if type(value) is dict)
            paths |= {f"{key}.{field}": (key, field) for field in dict.fromkeys(chain.from_iterable(inner))}
        else:
            paths[key] = (key, None)

    @cache
    def fetch(column: str) -> list[Any]:
        key, field = paths[column]
        cells = list(map(dict.get, records, repeat(key)))
        return cells if field is None else [cell.get(field) if type(cell) is dict else cell for cell in cells]

    return Table(name, reading, list(paths), fetch, len(records))


def _as_one_list(data: bytes) -> bytes:
    """In one document a line cannot end a value and the next begin one, so a comma there makes a list of them all."""
    joined = data
    if data.find(b"\n", 0, -1) >= 0:
        joined = data.replace(b"}\n{", b"},\n{")  # JSON lines as programs write them need no pattern, which is slow.
        if len(joined) - len(data) < data.count(b"\n", 0, -1):
            joined = _AFTER_LIST.sub(b"],\n", _AFTER_OBJECT.sub(b"},\n", joined))
    return b"[%b]" % joined


def _unwrap(node: Any, inherited: Record) -> list[Record]:
    """Return the records under any wrappers and pages, each with the ids that its wrappers gave."""
    if isinstance(node, list):
        is_flat = len(node) > 1 and set(map(type, node)) == {dict} and _contents(node[0]) is None
        if not is_flat or any(map(dict.__contains__, node, repeat("markets"))):
            return [record for item in node for record in _unwrap(item, inherited)]
        return [inherited | record for record in node] if inherited else node
    if not isinstance(node, dict):
        raise ValueError(f"expected JSON objects with named fields, and found {str(node)[:40]!r}. {WANTED}")
    if (contents := _contents(node)) is None:
        return [inherited | node]
    return [record for ids, content in contents for record in _unwrap(content, inherited | ids)]


def _contents(node: Record) -> list[tuple[Record, Any]] | None:
    """Return what a wrapper holds, as (ids, content) pairs; None if the node is itself a record."""
    if "outcomes" in node or not node:
        return None
    if node.get("data", ()) is None and node.keys() <= {"data", "pagination"}:  # It is Polymarket's empty page.
        return []
    if isinstance(candles := node.get("market_candlesticks"), list):
        tickers = node.get("market_tickers")
        if not isinstance(tickers, list) or len(tickers) != len(candles):
            raise ValueError("market_tickers does not name each list in market_candlesticks")
        return [({"ticker": ticker}, content) for ticker, content in zip(tickers, candles, strict=True)]
    if isinstance(event := node.get("event"), dict) and "markets" in node:  # Kalshi puts them in it, or beside it.
        node = event | {"markets": event.get("markets") or node["markets"]}
    for key in (*_WRAPPERS, *_PLAIN_WRAPPERS):
        if not isinstance(content := node.get(key), list | dict) or (key == "event" and "markets" not in content):
            continue
        if any(name_key(name) in ("t", "ts", "time", "timestamp", "datetime") for name in node) and key == "markets":
            return None  # These are a recorder's own snapshots, whose markets would lose their time.
        if key == "markets":  # The wrapper is an event.
            given = {"event_id": node.get("event_ticker", node.get("slug", node.get("id")))}
            given |= {field: node.get(field) for field in _EVENT_FIELDS}
        else:
            given = {name: value for name, value in node.items() if name_key(name) in NAMES["market_id"]}
        return [({name: value for name, value in given.items() if isinstance(value, str | int | float)}, content)]
    is_columns = all(isinstance(value, list | dict) for value in node.values())  # As pandas and polars may write.
    if not is_columns or not any(name_key(name) in (*NAMES["price"], *NAMES["outcome"]) for name in node):
        return None
    columns = [value.values() if isinstance(value, dict) else value for value in node.values()]
    if len(set(map(len, columns))) > 1:
        raise ValueError("the lists of values differ in length")
    return [({}, [dict(zip(node, cells, strict=True)) for cells in zip(*columns, strict=True)])]
