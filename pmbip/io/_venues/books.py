"""Order books, replayed to give their best quotes and the trades between them.

They are Kalshi's and Polymarket's streams, snapshots with a list for each side, and tables with a row a level.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from math import isnan, nan
from typing import Any

import numpy as np
import pandas as pd

from ..._common._arrays import Flags, Floats, Integers
from .._meaning.numbers import coalesced, price_cells, read_amounts, read_numbers, read_volumes
from .._meaning.plan import Kind, Plan, find_ids, find_time, usual_plan
from .._meaning.rows import Rows
from .._meaning.times import NAT, in_utc, is_period_number, read_times
from .._names import MESSAGE_KINDS, NAMES, TOKEN_IDS
from .._reading import KindError
from .._tables.table import Table
from . import long

_SNAPSHOT, _CHANGE, _TRADE = 1, 2, 3
_KINDS = dict.fromkeys(("book", "snapshot", "orderbook_snapshot"), _SNAPSHOT) | dict.fromkeys(long.TRADES, _TRADE)
_KINDS |= dict.fromkeys(
    ("price_change", "best_bid_ask", "orderbook_delta", "delta", "update", "set", "delete"), _CHANGE
)
_SIDES = dict.fromkeys(("bid", "bids", "buy", "yes"), 0) | dict.fromkeys(("ask", "asks", "offer", "sell", "no"), 1)
_KALSHIS = ("{}dollarsfp", "{}dollars", "{}", "orderbookfp{}dollars", "orderbook{}dollars", "orderbook{}")
_BID_LISTS = ("bids", "yesbids", *(name.format("yes") for name in _KALSHIS))
_NO_LISTS = ("nobids", *(name.format("no") for name in _KALSHIS))
_TIMES = ("timestamp", "sendingtsms", "tsms", "ts")
_CHANGE_FIELDS = {"assetid": "asset_id", "bestbid": "best_bid", "bestask": "best_ask"}


@dataclass
class _Book:
    #: The size at each price, for the bids and for the other side.
    levels: list[dict[float, float]] = field(default_factory=lambda: [{}, {}])
    #: The time of the last snapshot. Before the first, most levels are unknown.
    taken: int | None = None
    best: tuple[float, float] | None = None

    def change(self, side: int, price: float, size: float, delta: float) -> None:
        levels = self.levels[side]
        if (size := size if isnan(delta) else round(levels.get(price, 0.0) + delta, 6)) > 0:
            levels[price] = size
        else:
            levels.pop(price, None)


def histories(table: Table) -> Plan | None:
    if is_kalshis := table.has("type") and any(column.startswith("msg.") for column in table.columns):
        table = table.unwrapped("msg")
        if ticker := table.named("marketticker"):
            table = table.where(table.labels(ticker).map(bool, bool), table.named("type"))
    lists = [table.named(*names) for names in (_BID_LISTS, ("asks", "yesasks", *_NO_LISTS))]
    lists = [column if table.holds_lists(column) else None for column in lists]
    changes = [column for name in ("pricechanges", "changes") if table.holds_lists(column := table.named(name))]
    table = _with_a_row_a_change(table, changes) if changes else table
    label, sides = table.named(*MESSAGE_KINDS), table.words(table.named("side", "bookside"))
    words = table.words(label).compacted().names if label else []
    has_levels = any(lists) or not _SIDES.keys().isdisjoint(sides.names)
    has_messages = has_levels and any(_KINDS.get(word) in (_SNAPSHOT, _CHANGE) for word in words)
    if has_messages or "last_trade_price" in words or is_kalshis:
        kinds = table.words(label).map(lambda word: _KINDS.get(word, 0), int)
        if not kinds.any():  # Kalshi's `ticker` messages are a long table of prices and quotes.
            table = table.where(table.words(label).is_in(["ticker", "ticker_v2"]), label)
            return _of_kalshi(replace(long.histories(table, "Kalshi's ticker"), is_total=True))
        is_wanted = (kinds > 0) & ~table.is_true("isblocktrade")  # A block trade is made off the book.
        table, kinds = table.where(is_wanted, label), kinds[is_wanted]
    elif kind := has_levels and _kind_of_every_row(table, set(sides.names), any(lists)):
        kinds = np.full(table.height, kind)
    else:
        return None
    has_no_side = "no" in sides.names or (lists[1] is not None and lists[1] == table.named(*_NO_LISTS))
    plan = _replayed(table, kinds, lists, has_no_side and not table.reading.use_yes_price)
    if table.named("assetid"):
        plan.facts["venue"] = "polymarket"
    return _of_kalshi(plan) if is_kalshis or has_no_side else plan


def _of_kalshi(plan: Plan) -> Plan:
    """Its messages have also a `market_id`, by which nothing else knows the market."""
    plan.ids, plan.facts["venue"] = _ids(plan.table), "kalshi"
    return plan


def _ids(table: Table) -> list[str]:
    ticker = table.named("marketticker")
    return table.chosen("market_id") or ([ticker] if ticker else find_ids(table, is_trades=True))


def _with_a_row_a_change(table: Table, columns: list[Any]) -> Table:
    """Polymarket puts several changes in one message. What a change does not say, its message does."""
    messages = zip(*map(table.objects, columns), strict=True)
    changes = [[one for cell in cells for one in cell if isinstance(one, dict)] or [{}] for cells in messages]
    origins = np.arange(table.height).repeat(list(map(len, changes)))
    flat, fields = [one for message in changes for one in message], {}
    for key in ("assetid", "side", "price", "size", "bestbid", "bestask"):
        outer, name = table.raw(table.named(key)).take(origins).to_pylist(), _CHANGE_FIELDS.get(key, key)
        if table.has(key) or any(name in one for one in flat):
            fields[table.named(key) or name] = [one.get(name, cell) for one, cell in zip(flat, outer, strict=True)]
    return table.reshaped(fields, origins, inherits=True)


def _kind_of_every_row(table: Table, sides: set[str], has_lists: bool) -> int | None:
    """Tell a book from trades, which have a side too, where no column says what the rows are."""
    if has_lists:
        return _SNAPSHOT
    if table.named("deltafp") or (table.has("delta") and sides <= {"yes", "no"} and not table.find("size")):
        return _CHANGE
    if table.find("bid"):  # Changes may come with the best quotes. No trade has a size of 0.
        is_change = table.has("price", "size") and (read_numbers(table, table.named("size")) == 0).mean() > 0.05
        return _CHANGE if is_change else None
    has_book_sides = not sides.isdisjoint(("bid", "bids", "ask", "asks", "offer"))
    is_grouped = has_book_sides and (table.has("depth") or table.count_distinct(find_time(table)) < 0.6 * table.height)
    return _SNAPSHOT if is_grouped or table.has("level") else None


def _times(table: Table, column: str | None, kinds: Integers) -> Integers:
    """Kalshi's kinds of message name their times differently. Its snapshots have none, and precede the next message."""
    if column is None or is_period_number(table, column):
        return np.unique(read_numbers(table, column), return_inverse=True)[1] if column else np.arange(table.height)
    times = read_times(table, column)
    for other in filter(None, map(table.named, _TIMES)):
        if (times[kinds != _SNAPSHOT] == NAT).any():
            times = np.where(times == NAT, read_times(table, other), times)
    if not (is_missing := times == NAT).any():
        return times
    known = pd.Series(np.where(is_missing, np.nan, times))
    filled = np.nan_to_num(np.fmax(known.bfill() - 1, known.ffill()), nan=NAT)
    return np.where(is_missing, filled.astype(np.int64), times)


def _levels(table: Table, column: str, row: int, cell: list[Any]) -> dict[float, float]:
    """One side of a snapshot, from pairs or from objects."""
    try:
        if cell and isinstance(cell[0], dict):
            name = next((key for key in NAMES["size"] if key in cell[0]), "size")
            cell = [(level["price"], level[name]) for level in cell]
        return {float(level[0]): size for level in cell if (size := float(level[1])) > 0}
    except (TypeError, ValueError, LookupError, OverflowError):
        raise table.error(f"{table.describe(column, row)}, which is not a list of prices and sizes") from None


def _replayed(table: Table, kinds: Integers, lists: list[Any], has_no_bids: bool) -> Plan:
    """Give a row to each state of each book. With `has_no_bids`, the second side is Kalshi's bids for NO."""
    time = table.find("time", *_TIMES) or find_time(table)
    token = table.find("token", *NAMES["token"], *TOKEN_IDS)
    times, is_trade, is_stream = _times(table, time, kinds), kinds == _TRADE, bool((kinds != _SNAPSHOT).any())
    # Snapshots that are lists may come with a last price and a volume, which are then the table's own.
    stated = [None if has_no_bids and any(lists) else table.find(role) for role in ("bid", "ask")]
    is_level = ~is_trade & (not (has_no_bids and all(stated)))  # Stated quotes are of YES, and need no levels.
    changes = None if any(lists) and not is_stream else _changes(table, is_level, stated)
    has_no_bids &= not all(stated)
    books = table.joined([*_ids(table), *filter(None, [token])]).codes
    rows, quotes = _replay(table, books, times, kinds, changes, lists, max if has_no_bids else min)
    if not len(rows):
        problem = "holds changes to an order book but no snapshot to apply them to; read its snapshots or its trades"
        raise table.error(problem, KindError)
    roles = ("bid", "no_bid" if has_no_bids else "ask", "bid_size", "ask_size")
    values: dict[str, Any] = {} if is_trade.all() else dict(zip(roles, quotes.T, strict=True))
    given: dict[str, Any] = dict.fromkeys(("bid", "ask", "no_bid", "no_ask", "size"))
    if changes is not None:
        values["price"] = np.where(is_trade, changes[1], nan)[rows]
        values["volume"] = np.where(is_trade, changes[2], 0)[rows]
    columns = {f"the book's {role}": cells for role, cells in values.items()}
    given |= zip(values, columns, strict=True)
    if time and not is_period_number(table, time):
        columns[time] = in_utc(times[rows])
    plan = usual_plan(table.reshaped(columns, rows, inherits=True), "an order book", time=time, token=token, **given)
    plan.kind, plan.ids, plan.is_stream = Kind.TRADES if is_trade.all() else Kind.UPDATES, _ids(table), is_stream
    if changes is not None:
        plan.is_fixed, plan.finish = is_stream and bool(plan.ids), partial(_without_idle_volume, is_trade[rows])
        taker = table.find("taker_side", "takeroutcomeside", "takerside", "side") if is_trade.any() else None
        plan.roles |= {"taker_side": taker} if taker else {}
    return plan


def _changes(table: Table, is_level: Flags, stated: list[str | None]) -> list[Any]:
    """Each row's side of the book, or -1 if it changes none; its price, size and delta; and any best bid and ask."""
    columns = table.named("yespricedollars"), table.named("pricedollars"), table.find("price"), table.named("price")
    price = coalesced(price_cells(table, column)[0] for column in dict.fromkeys(columns))
    amount = table.find("size") or table.find("volume")
    size = read_volumes(table, amount) if amount else np.ones(table.height)
    side = table.words(table.named("side", "bookside")).map(lambda word: _SIDES.get(word, -1), int)
    delta = read_amounts(table, table.named("deltafp", "delta"))
    quotes = (price_cells(table, name)[0] for name in stated)
    return [np.where(is_level & ~np.isnan(price), side, -1), price, size, delta, *quotes]


def _replay(
    table: Table, books: Any, times: Integers, kinds: Integers, changes: list[Any] | None, lists: list[Any], pick: Any
) -> tuple[Integers, Floats]:
    """Return the rows at which a book's state is known, and its best prices and their sizes there."""
    order = np.argsort(times, kind="stable")
    is_last = np.diff(times[order], append=-1) | np.diff(books[order], append=-1) | np.diff(kinds[order], append=0)
    columns = (values[order].tolist() for values in (books, times, kinds, *(changes or np.full((6, len(order)), nan))))
    top = 100 if changes and (changes[-1] > 1).any() else 1
    snapshots, found = list(map(table.objects, lists)), []
    states: dict[int, _Book] = defaultdict(_Book)
    for row, last, key, time, kind, side, price, size, delta, bid, ask in zip(
        order.tolist(), is_last.tolist(), *columns, strict=True
    ):
        book = states[key]
        if kind == _SNAPSHOT and (not side >= 0 or book.taken != time):
            book.taken, book.levels = time, [_levels(table, lists[n], row, snapshots[n][row]) for n in (0, 1)]
        if side >= 0:
            book.change(side, price, size, delta)
        if not last and kind != _TRADE:
            continue
        if not isnan(bid + ask):  # Stated quotes hold even where a message was lost. 0 and a dollar mean none.
            book.best = bid or nan, nan if ask == top else ask
        elif book.taken is not None and kind != _TRADE:
            bids, others = book.levels
            book.best = max(bids) if bids else nan, pick(others) if others else nan
        if book.best or kind == _TRADE:
            best = book.best or (nan, nan)
            found.append((row, *best, book.levels[0].get(best[0], nan), book.levels[1].get(best[1], nan)))
    table.reading.note("rows of a book reduced to its best bid and ask", table.height - len(found))
    values = np.array(found).reshape(-1, 5)
    return values[:, 0].astype(np.int64), values[:, 1:]


def _without_idle_volume(is_trade: Flags, _: Plan, rows: Rows) -> Rows:
    """A market with no trade message has no known volume, as the recorder may have left trades out."""
    rows["volume"] = np.where(rows.spread(rows.any(is_trade[rows["index"]])), rows["volume"], nan)
    return rows
