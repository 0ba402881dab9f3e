"""Tables with a row for each level of an order book, which become the best bid and ask."""

from collections import defaultdict
from math import isnan

import numpy as np

from ..._common._arrays import Flags, Floats
from .._reading import KindError
from .._tables.table import Table
from .numbers import plain_numbers
from .plan import Kind, Plan
from .rows import Rows

_BIDS, _ASKS = ("bid", "bids"), ("ask", "asks", "offer")
KIND_NAMES = ("eventtype", "type", "msgtype", "op")
_SNAPSHOTS = ("book", "snapshot", "orderbook_snapshot")
CHANGES = ("price_change", "orderbook_delta", "delta", "update", "set", "delete")
_TRADES = ("trade", "last_trade_price")


def best_quotes(plan: Plan, rows: Rows) -> Rows:
    """Replay the book. The rows of one instant replace it, unless they are marked as changes to single levels."""
    table, index = plan.table, rows["index"]
    kind_column, side_column = table.named(*KIND_NAMES), table.named("side", "bookside")
    if side_column is None:
        return rows
    kinds, sides = table.words(kind_column), table.words(side_column)
    is_trade, is_change = kinds.is_in(_TRADES)[index], kinds.is_in(CHANGES)[index]
    delta = _deltas(table)[index]
    is_change |= ~np.isnan(delta)
    if "bid" in rows:
        if plan.kind == Kind.TRADES and not kind_column and "volume" in rows:  # No trade has a size of 0.
            is_change |= (rows["volume"] == 0).mean() > 0.05
        if is_change.any():  # A change's price and size are those of a level, and its row has the best quotes already.
            _as_updates(plan, side_column, kind_column)
            _keep_trades(rows, is_trade, rows["price"])
        return rows
    is_marked = is_change.any() or not set(kinds.names).isdisjoint(_SNAPSHOTS)
    has_levels = is_marked or table.named("level", "depth")
    # Trades have a side too, but few share an instant.
    if not has_levels and (any(map(set(sides.names).isdisjoint, (_BIDS, _ASKS))) or rows.is_tie().mean() < 0.4):
        return rows
    if is_change.all():
        problem = "holds changes to an order book but no snapshot to apply them to; read its snapshots or its trades"
        raise table.error(problem, KindError)
    _as_updates(plan, side_column, kind_column)
    is_no = sides.is_in(["no"])[index]  # Kalshi lists bids alone.
    side = np.where(
        sides.is_in((*_BIDS, "buy", "yes"))[index], 0, np.where(sides.is_in((*_ASKS, "sell"))[index] | is_no, 1, -1)
    )
    token = table.labels(plan.roles.get("token") or table.named("assetid", "asset")).codes[index]
    size = rows["volume"] if "volume" in rows else np.ones(len(rows))
    price = np.where(is_no, (1 - rows["price"]).round(14), rows["price"])
    is_level = (side >= 0) & ~is_trade & ~np.isnan(price)

    books: dict[int, tuple[dict[float, float], ...]] = defaultdict(lambda: ({}, {}))
    taken: dict[int, int] = {}  # The time of each book's last snapshot. Before the first, its levels are unknown.
    best = np.full((len(rows), 2), np.nan)
    key = rows["market"].astype(np.int64) * (token.max() + 1) + token
    is_last = is_trade | ~np.roll(rows.is_tie() & (token == np.roll(token, 1)), -1)
    is_last |= table.faults is not None and table.faults[index] > 0  # So that the fault is reported.
    columns = (key, rows["time"], side, price, size, delta, is_level, is_change, is_last)
    for row, (book, time, half, at, amount, added, level, change, last) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        if level and not change and taken.get(book) != time:
            taken[book], books[book] = time, ({}, {})
        if level:
            held = books[book][half].pop(at, 0.0)
            if (amount := amount if isnan(added) else round(held + added, 6)) > 0:
                books[book][half][at] = amount
        if last and book in taken:
            best[row] = max(books[book][0], default=np.nan), min(books[book][1], default=np.nan)
    rows.columns |= {"bid": best[:, 0], "ask": best[:, 1]}
    _keep_trades(rows, is_trade, price)
    return plan.drop(rows, ~is_last, "levels of a book reduced to its best bid and ask")


def _deltas(table: Table) -> Floats:
    """Kalshi's changes in a level's size. Elsewhere a `delta` is a change in price, and so a fraction."""
    delta = plain_numbers(table, table.named("deltafp", "delta"))
    is_sizes = delta is not None and (table.has("deltafp") or (not (delta % 1 > 0).any() and (abs(delta) > 100).any()))
    is_marked = "orderbook_delta" in table.words(table.named(*KIND_NAMES)).names
    return delta if delta is not None and (is_sizes or is_marked) else np.full(table.height, np.nan)


def _as_updates(plan: Plan, side_column: str, kind_column: str | None) -> None:
    plan.kind, plan.venue, plan.is_stream = Kind.UPDATES, "levels of an order book", True
    plan.sources |= {side_column, kind_column or side_column}
    plan.roles = {role: column for role, column in plan.roles.items() if column != side_column and role != "trade_id"}


def _keep_trades(rows: Rows, is_trade: Flags, price: Floats) -> None:
    """Leave a price and a volume to the trades alone."""
    rows["price"] = np.where(is_trade, price, np.nan)
    rows.columns.pop("trade_id", None)
    if (size := rows.columns.pop("volume", None)) is not None and is_trade.any():
        rows["volume"] = np.where(is_trade, size, np.where(rows.spread(rows.any(is_trade)), 0, np.nan))
