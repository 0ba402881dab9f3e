"""Tables with a row for each level of an order book, which become the best bid and ask."""

from collections import defaultdict

import numpy as np

from .plan import Kind, Plan
from .rows import Rows

_BIDS, _ASKS = ("bid", "bids"), ("ask", "asks", "offer")
_SNAPSHOTS, _CHANGES = ("book", "snapshot", "orderbook_snapshot"), ("price_change", "delta", "update")
_TRADES = ("trade", "last_trade_price")


def best_quotes(plan: Plan, rows: Rows) -> Rows:
    """Replay the book. The rows of one instant replace it, unless they are marked as changes to single levels."""
    table, index = plan.table, rows["index"]
    kind_column, side_column = table.named("eventtype", "type", "msgtype"), table.named("side", "bookside")
    if side_column is None or "bid" in rows:
        return rows
    kinds, sides = table.words(kind_column), table.words(side_column)
    is_marked = not set(kinds.names).isdisjoint((*_SNAPSHOTS, *_CHANGES))
    has_levels = is_marked or table.named("level", "depth")
    # Trades have a side too, but few share an instant.
    if not has_levels and (any(map(set(sides.names).isdisjoint, (_BIDS, _ASKS))) or rows.is_tie().mean() < 0.4):
        return rows
    plan.kind, plan.venue = Kind.UPDATES, "levels of an order book"
    plan.sources |= {side_column, kind_column or side_column}
    plan.roles = {role: column for role, column in plan.roles.items() if column != side_column and role != "trade_id"}
    is_trade, is_change = kinds.is_in(_TRADES)[index], kinds.is_in(_CHANGES)[index]
    is_no = sides.is_in(["no"])[index]  # Kalshi lists bids alone.
    side = np.where(
        sides.is_in((*_BIDS, "buy", "yes"))[index], 0, np.where(sides.is_in((*_ASKS, "sell"))[index] | is_no, 1, -1)
    )
    token = table.labels(plan.roles.get("token") or table.named("assetid", "asset")).codes[index]
    size = rows["volume"] if "volume" in rows else np.ones(len(rows))
    price = np.where(is_no, (1 - rows["price"]).round(14), rows["price"])
    is_level = (side >= 0) & ~is_trade & ~np.isnan(price)

    books: dict[int, tuple[set[float], set[float]]] = defaultdict(lambda: (set(), set()))
    taken: dict[int, int] = {}  # The time of each book's last snapshot. Before the first, its levels are unknown.
    best = np.full((len(rows), 2), np.nan)
    key = rows["market"].astype(np.int64) * (token.max() + 1) + token
    is_last = is_trade | ~np.roll(rows.is_tie() & (token == np.roll(token, 1)), -1)
    is_last |= table.faults is not None and table.faults[index] > 0  # So that the fault is reported.
    columns = (key, rows["time"], side, price, size > 0, is_level, is_change, is_last)
    for row, (book, time, half, at, stands, level, change, last) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        if level and not change and taken.get(book) != time:
            taken[book], books[book] = time, (set(), set())
        if level:
            (set.add if stands else set.discard)(books[book][half], at)
        if last and book in taken:
            best[row] = max(books[book][0], default=np.nan), min(books[book][1], default=np.nan)
    rows.columns |= {"price": np.where(is_trade, price, np.nan), "bid": best[:, 0], "ask": best[:, 1]}
    rows.columns.pop("trade_id", None)
    if rows.columns.pop("volume", None) is not None and is_trade.any():
        rows["volume"] = np.where(is_trade, size, np.where(rows.spread(rows.any(is_trade)), 0, np.nan))
    return plan.drop(rows, ~is_last, "levels of a book reduced to its best bid and ask")
