"""Tables whose cells hold lists: the two sides of an order book, or a market's series of prices."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._meaning.book import CHANGES, KIND_NAMES
from .._meaning.plan import Plan, usual_plan
from .._names import NAMES, name_key
from .._tables.table import Table
from . import long

Record = dict[str, Any]

_KALSHIS = ("{}dollarsfp", "{}dollars", "{}", "orderbookfp{}dollars", "orderbook{}dollars", "orderbook{}", "msg{}")
#: The names of a book's lists, and the side that each holds. Kalshi lists bids alone, for YES and for NO.
_SIDES = {
    "bid": ("bids", "yesbids"),
    "ask": ("asks", "yesasks"),
    "yes": tuple(name.format("yes") for name in _KALSHIS),
    "no": ("nobids", *(name.format("no") for name in _KALSHIS)),
}
_QUOTES = {"bid": "bid", "ask": "ask", "yes": "bid", "no": "no_bid"}
_TIMES = frozenset(NAMES["time"]) - {"createdtime", "createdat", "starttime", "opentime", "endtime"}
#: Columns that mark a venue whose own reader knows its lists, or which has none.
_FLAT = ("mc", "probafter", "probabilityyes", "endperiodts", "makerassetid", "logodds")
_VALUES = frozenset((*NAMES["price"], "value"))


def histories(table: Table) -> Plan | None:
    """Snapshots of a book, a row each, which give its best bid and ask."""
    if not (sides := _sides(table)) or {"bid", "ask"} <= set(usual_plan(table).roles):
        return None
    quotes: dict[str, str] = {}
    for side, column in sides.items():
        best = min if side == "ask" else max
        prices = [
            best((price for price, size in levels if size > 0), default=None) for levels in _levels(table, column)
        ]
        quotes.setdefault(_QUOTES[side], table.derive(f"the best of {column}", np.array(prices, float)))
    plan = long.histories(table, "snapshots of an order book", **quotes)
    plan.sources |= set(sides.values())
    return plan


def unnested(table: Table) -> Table:
    """Give a row to each level of a book that comes with its changes, or else to each point of a series."""
    changes = table.named("pricechanges", "changes")
    changes = changes if table.holds_lists(changes) else None
    if changes or (_sides(table) and not set(table.words(table.named(*KIND_NAMES)).names).isdisjoint(CHANGES)):
        return _book_rows(table, changes)
    is_timed = any(map(table.has, _TIMES)) or table.find("size")
    if table.named(*_FLAT) or (is_timed and (table.find("price") or table.find("bid"))):
        return table
    lists = [column for column in table.columns[:1000] if _holds_series(table, column)]
    found = [
        (row, point)
        for column in lists
        for row, cell in enumerate(table.objects(column))
        for point in _points(cell, {}, [column] if len(lists) > 1 else [])
    ]
    return _with_rows(table, found, lists) if found else table


def _with_rows(table: Table, found: list[tuple[int, Record]], lists: list[str]) -> Table:
    if table.faults is not None:
        raise table.error(table.fault(int(table.faults.argmax())).removeprefix(f"{table.name}, "))
    found.sort(key=lambda pair: pair[0])
    return table.unnested([record for _, record in found], np.array([row for row, _ in found], np.int64), lists)


def _sides(table: Table) -> dict[str, str]:
    columns = {side: table.named(*names) for side, names in _SIDES.items()}
    return {side: column for side, column in columns.items() if column and table.holds_lists(column)}


def _levels(table: Table, column: str) -> list[list[tuple[float, float]]]:
    """Each row's (price, size) pairs, from pairs or from objects."""

    def pair(level: Any) -> tuple[float, float]:
        if isinstance(level, dict):
            level = level["price"], next((level[key] for key in NAMES["size"] if key in level), 1)
        return float(level[0]), float(level[1])

    found = []
    for row, cell in enumerate(table.objects(column)):
        try:
            found.append(list(map(pair, cell)))
        except (TypeError, ValueError, LookupError, OverflowError):
            raise table.error(f"{table.describe(column, row)}, which is not a list of prices and sizes") from None
    return found


def _book_rows(table: Table, changes: str | None) -> Table:
    sides, kind = _sides(table), table.named(*KIND_NAMES) or "event_type"
    found = [
        (row, {kind: "book", "side": side, "price": price, "size": size})
        for side, column in sides.items()
        for row, levels in enumerate(_levels(table, column))
        for price, size in levels
    ]
    # Replaying the levels gives the best quotes too, and at the snapshots as well.
    fields = ("asset_id", "side", "price", "size", *(() if found else ("best_bid", "best_ask")))
    for row, cell in enumerate(table.objects(changes)):
        changed = (change for change in cell if isinstance(change, dict))
        found += [(row, {kind: "price_change"} | {key: one[key] for key in fields if key in one}) for one in changed]
    is_plain = np.ones(table.height, bool)  # Such as trades.
    is_plain[[row for row, _ in found]] = False
    is_plain &= np.asarray(table.raw(table.find("price")).is_valid())
    found += [(row, {}) for row in np.flatnonzero(is_plain).tolist()]
    return _with_rows(table, found, [*sides.values(), *filter(None, [changes])]) if found else table


def _holds_series(table: Table, column: str) -> bool:
    return table.holds_lists(column) and any("{" in cell for cell in table.head(column))


def _points(node: Any, inherited: Record, path: list[str]) -> Iterator[Record]:
    """Yield the objects that have a time and a price, with the fields around them.

    Series that lie side by side, and have no ids of their own, are told apart by their keys.
    """
    if isinstance(node, list):
        for item in node:
            yield from _points(item, inherited, path)
    elif isinstance(node, dict):
        keys = set(map(name_key, node))
        inner = {key: value for key, value in node.items() if isinstance(value, list | dict)}
        fields = inherited | {key: value for key, value in node.items() if key not in inner}
        if keys & _TIMES and keys & _VALUES:
            objects = ((key, value) for key, value in inner.items() if isinstance(value, dict))
            fields |= {f"{key}.{name}": cell for key, value in objects for name, cell in value.items()}
            yield fields | ({"contract": ".".join(path)} if path else {})
            return
        path = [] if keys & set(NAMES["market_id"]) else path
        for key, value in inner.items():
            yield from _points(value, fields, [*path, key] if len(inner) > 1 else path)
