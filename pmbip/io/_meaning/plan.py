"""The plan: what each of a table's columns means. It is made from their names, before any value is judged."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import reduce
from typing import Any

import pyarrow as pa

from ..._common._arrays import Flags
from .._names import (
    BAR_ENDS,
    BAR_STARTS,
    CLOSES,
    CONTRACTS,
    DAYS,
    FACTS,
    NAMES,
    VENUES,
    WORDS,
    name_key,
    word_set,
    words_of,
)
from .._reading import KindError, ReadError, columns_option
from .._tables.table import Labels, Table
from .rows import Rows

_PRICE_WORDS = (word_set("price prob probability close"), word_set("mid midpoint odds"))
_LAST_CLOSE = word_set("last close")  # The day before's.
_EASTERN = word_set("et est edt eastern")
_NOT_THE_PRICE = word_set(
    "open high low no bid ask strike change diff delta return prev previous next lag mean avg std min max time date "
    "entry exit limit target final settlement btc eth spot underlying model forecast our down put"
)
_TIME_WORDS = word_set("time timestamp datetime date ts at utc iso")
_NOT_THE_TIME = word_set("end close expiry expiration resolution resolved settlement event month insert start target")
_MAY_BE_THE_MARKETS_OWN = ("endtime", "starttime", "opentime", "createdtime", "createdat")
_DATE = re.compile(r"\d{1,4}([-/.]\d{1,4}){2}(\D.*)?|1\d{9}(\d{3})?(\.\d+)?")


class Kind(IntEnum):
    """What a row is. A bar's time occurs once. Of several updates at one time, the last holds. Stored rows stay."""

    BARS, UPDATES, TRADES, STORED = range(4)


@dataclass
class Plan:
    table: Table
    venue: str
    #: The column that serves each role, and those that together name a market.
    roles: dict[str, str]
    ids: list[str]
    kind: Kind
    # What the venue's files leave unsaid. The caller's options override these.
    zone: str = "UTC"
    dayfirst: bool | None = None
    unit: str | None = None
    stamp: str | None = None
    is_newest_first: bool = False
    #: Whether ids such as "Biden" mean something only within this file.
    has_local_ids: bool = False
    #: Whether the file's markets make an event, which then bears the file's name.
    is_one_event: bool = False
    #: Whether the venue's format fixes every meaning, so that nothing is left to infer from the values.
    is_fixed: bool = False
    #: Whether each row tells what changed, so that a quote stands until the next row.
    is_stream: bool = False
    #: What the format says of the markets: one value for all, or one for each once `finish` has run.
    facts: dict[str, Any] = field(default_factory=dict)
    #: Rows to leave out, under the note that counts them.
    skipped: dict[str, Flags] = field(default_factory=dict)
    #: The venue's last step, once the rows are in order and have their prices.
    finish: Callable[[Rows], Rows] | None = None
    #: For `inspect`: the columns that the venue derived others from, and each role's unit.
    sources: set[str] = field(default_factory=set)
    units: dict[str, str] = field(default_factory=dict)

    def markets(self) -> Labels:
        return join_columns(self.table, self.ids)

    def unused(self) -> list[str]:
        used = {*self.roles.values(), *self.ids, *self.sources, *self.table.exact(self.table.reading.keep)}
        return [column for column in self.table.columns if column not in used]

    def drop(self, rows: Rows, where: Flags, what: str, *, surprise: bool = False) -> Rows:
        """Drop and count some rows."""
        self.table.reading.note(what, where.sum(), surprise=surprise)
        return rows.take(~where)


def join_columns(table: Table, columns: list[str]) -> Labels:
    return reduce(Labels.joined, map(table.labels, columns)) if columns else table.labels(None)


def usual_plan(table: Table, venue: str = "a long table", **given: str | None) -> Plan:
    """Give each role the caller's column, else the `given` one, else the one with a usual name."""
    roles = {}
    for role in dict.fromkeys((*NAMES, *given)):
        column = next(iter(table.chosen(role)), given[role]) if role in given else _find(table, role)
        if column is not None:
            roles[role] = column
    roles.pop("outcome", None)
    if "volume" in roles and "size" in roles:
        del roles["volume" if table.chosen("size") or given.get("size") else "size"]
    if "event_kind" not in roles and not table.reading.event_kind:  # They may well be the ends of an interval.
        roles = {role: column for role, column in roles.items() if role not in ("lower", "upper") or table.chosen(role)}
    if VENUES.isdisjoint(table.words(roles.get("venue")).names) and not table.chosen("venue"):
        roles.pop("venue", None)  # It may be a stadium or a racecourse.
    sides = table.head(roles.get("taker_side"))
    has_takers = "volume" in roles and bool(sides) and all(side.lower() in ("buy", "sell") for side in sides)
    is_candles = name_key(roles.get("price", "")) in CLOSES
    is_trades = not is_candles and ("size" in roles or table.has("tradeid") or has_takers)
    has_quotes = not roles.keys().isdisjoint(("bid", "ask", "no_ask"))
    kind = Kind.TRADES if is_trades else Kind.UPDATES if has_quotes and not is_candles else Kind.BARS
    for role in () if is_trades else ("trade_id", "sequence", "taker_side"):
        if not table.chosen(role):
            roles.pop(role, None)
    ids = find_ids(table, is_trades=is_trades, has_tokens="token" in roles and name_key(roles["token"]) != "side")
    time = name_key(roles.get("time", ""))
    stamp = "start" if not is_trades and time not in BAR_ENDS and (is_candles or time in BAR_STARTS) else None
    zone = "America/New_York" if words_of(roles.get("time", "")) & _EASTERN else "UTC"
    return Plan(table, venue, roles, ids, kind, zone, stamp=stamp)


def _find(table: Table, role: str) -> str | None:
    if role == "market_id" or not (NAMES[role] or table.chosen(role)):
        return None
    column = find_time(table) if role == "time" else table.find(role)
    if column is None and role in WORDS:
        needed, allowed = WORDS[role]
        taken = {name for other in table.reading.columns for name in table.chosen(other)}
        fitting = (name for name in table.columns if needed <= words_of(name) <= needed | allowed)
        return next((name for name in fitting if name not in taken), None)
    return column


def find_time(table: Table) -> str | None:
    """By name; else the one column that holds dates. A `date` or a `created_at` yields to a finer column."""
    column = table.find("time")
    if column is None:
        found = dated_columns(table, table.columns) if table.has_header else []
        return found[0] if len(found) == 1 else None
    if table.chosen("time") or name_key(column) not in (*DAYS, *_MAY_BE_THE_MARKETS_OWN):
        return column
    others = dated_columns(table, [name for name in table.columns if name != column and words_of(name) & _TIME_WORDS])
    if name_key(column) in DAYS:
        days = table.head(column)
        return next((name for name in others if _are_moments_of(days, table.head(name))), column)
    named = table.find("time", *(name for name in NAMES["time"] if name not in _MAY_BE_THE_MARKETS_OWN))
    if not (other := named or next(iter(others), None)):
        return column
    markets = join_columns(table, find_ids(table, is_trades=bool(table.find("size"))))

    def count_moments(name: str) -> int:
        return len(
            pa.table({"market": markets.codes, "time": table.raw(name)}).group_by(["market", "time"]).aggregate([])
        )

    own = count_moments(column)
    is_fixed = own <= len(markets.names)
    return other if (count_moments(other) > own if is_fixed else named and count_moments(other) >= 2 * own) else column


def _are_moments_of(days: list[str], cells: list[str]) -> bool:
    """Tell whether the cells add a time other than midnight to these days."""
    pairs = list(zip(days, cells, strict=False))
    clocks = {cell[len(day) :] for day, cell in pairs}
    return all(cell.startswith(day) for day, cell in pairs) and any(
        re.match(r".[\d:.]*[1-9]", clock) for clock in clocks
    )


def dated_columns(table: Table, columns: list[str]) -> list[str]:
    facts = {table.find(role) for role in FACTS if NAMES[role]}
    heads = {column: table.head(column) for column in columns[:100] if column not in facts}
    heads = {column: head for column, head in heads.items() if not words_of(column) & _NOT_THE_TIME}
    return [column for column, head in heads.items() if head and all(map(_DATE.fullmatch, head))]


def price_columns(table: Table) -> list[str]:
    """The columns whose names have a whole word for a price, such as recent_price."""
    words = {column: words_of(column) for column in table.columns}
    words = {column: found for column, found in words.items() if not (found & _NOT_THE_PRICE or found >= _LAST_CLOSE)}
    tiers = ([column for column, found in words.items() if found & wanted] for wanted in _PRICE_WORDS)
    return next(filter(None, tiers), [])


def find_ids(table: Table, *, is_trades: bool = False, has_tokens: bool = False, is_listing: bool = False) -> list[str]:
    """Return the columns that name a market: its id, and its contract's where the table has both."""
    if chosen := table.chosen("market_id"):
        return chosen
    contract = table.named(*CONTRACTS, *([] if has_tokens else ["tokenid"]))
    if usual := list(filter(None, (table.named(*NAMES["market_id"]), contract))):
        return usual
    # Among trades, `id` is the trade's and `name` the trader's. An `id` that never repeats numbers the rows.
    if (
        not is_trades
        and (column := table.named("id"))
        and (is_listing or len(table.labels(column).names) < table.height)
    ):
        return [column]
    if title := table.named(*NAMES["title"], *([] if is_trades else ["name"])):
        return list(filter(None, (title, table.named("marketsubtitle", "subtitle", "groupitemtitle"))))
    return list(filter(None, [table.named("tokenid", "assetid", "asset")]))


def missing_roles(plan: Plan, roles: list[str]) -> ReadError:
    """The error for a table in which these roles have no column. It offers the likeliest ones."""
    table = plan.table
    heads = {column: table.head(column) for column in plan.unused()[:100]}
    numbers = [column for column, head in heads.items() if head and all(map(_may_be_a_price, head))]
    options = {
        "time": dated_columns(table, table.columns),
        "price": price_columns(table) or [name for name in numbers if not words_of(name) & _NOT_THE_PRICE],
    }
    advice = {role: options.get(role, [])[:1] or ["NAME"] for role in roles}
    lists = [column for column in heads if table.holds_lists(column)] if "price" in roles else []
    if lists and not price_columns(table) and (advice["price"] == ["NAME"] or "{" in heads[lists[0]][0]):
        problem = (
            f"has no price column, and {lists[0]!r} holds lists; give each item a row, as pandas.json_normalize does"
        )
        return table.error(problem, KindError)
    quotes = {role: [name for name in numbers if role in words_of(name)][:1] for role in ("bid", "ask")}
    if "price" in advice and not price_columns(table) and all(quotes.values()):
        advice = {role: names for role, names in advice.items() if role != "price"} | quotes
    if not table.has_header:
        texts = [column for column, head in heads.items() if head and column not in (*numbers, *options["time"])]
        texts = [column for column in texts if len(table.labels(column).names) <= table.height / 2]
        option = columns_option(**advice, **({"market_id": texts[:1]} if texts else {}))
        problem = f"has no header; add a first line that names the columns, such as time,price,volume, or give {option}"
        return table.error(problem, KindError)
    shown = ", ".join(repr(column[:40]) for column in table.columns[:12]) + ", ..." * (len(table.columns) > 12)
    others = "".join(f"; {role} could also be {options[role][1:6]}" for role in roles if options.get(role, [])[1:])
    lacks = " and ".join(f"no {role} column" for role in roles)
    return table.error(f"{lacks} among {shown}; name it with {columns_option(**advice)}{others}", KindError)


def _may_be_a_price(text: str) -> bool:
    return re.fullmatch(r"\$?(\d?\d|100)?([.,]\d+)? ?[%¢]?", text) is not None
