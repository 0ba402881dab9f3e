"""The plan: what each of a table's columns means. It is made from their names, before any value is judged."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import reduce

from ..._common._arrays import Flags
from .._names import BAR_ENDS, BAR_STARTS, CLOSES, CONTRACTS, FACTS, NAMES, WORDS, name_key, word_set, words_of
from .._reading import KindError, ReadError, columns_option
from .._tables.table import Labels, Table
from .rows import Rows

_PRICE_WORDS = word_set("price prob probability close")
_NOT_THE_PRICE = word_set(
    "open high low no bid ask strike change diff delta return prev previous next lag mean avg std min max time date "
    "entry exit limit target final settlement btc eth spot underlying model forecast our"
)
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
    #: Whether the venue's format fixes every meaning, so that nothing is left to infer from the values.
    is_fixed: bool = False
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
    sides = table.head(roles.get("taker_side"))
    has_takers = "volume" in roles and bool(sides) and all(side.lower() in ("buy", "sell") for side in sides)
    is_candles = name_key(roles.get("price", "")) in CLOSES
    is_trades = not is_candles and ("size" in roles or table.has("tradeid") or has_takers)
    has_quotes = "bid" in roles or "ask" in roles
    kind = Kind.TRADES if is_trades else Kind.UPDATES if has_quotes and not is_candles else Kind.BARS
    for role in () if is_trades else ("trade_id", "sequence", "taker_side"):
        if not table.chosen(role):
            roles.pop(role, None)
    ids = find_ids(table, is_trades=is_trades, has_tokens="token" in roles and name_key(roles["token"]) != "side")
    time = name_key(roles.get("time", ""))
    stamp = "start" if not is_trades and time not in BAR_ENDS and (is_candles or time in BAR_STARTS) else None
    return Plan(table, venue, roles, ids, kind, stamp=stamp)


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
    """By name; else the one column that holds dates. A name such as end_time may be the whole market's."""
    column = table.find("time")
    if column is not None and not table.chosen("time") and name_key(column) in _MAY_BE_THE_MARKETS_OWN:
        other = table.find("time", *(name for name in NAMES["time"] if name not in _MAY_BE_THE_MARKETS_OWN))
        distinct = [len(set(table.raw(name)[:2000].to_pylist())) for name in (column, other)]
        return other if 2 * distinct[0] <= distinct[1] else column
    if column is not None or not table.has_header:
        return column
    found = dated_columns(table)
    return found[0] if len(found) == 1 else None


def dated_columns(table: Table) -> list[str]:
    facts = {table.find(role) for role in FACTS if NAMES[role]}
    heads = {column: table.head(column) for column in table.columns[:100] if column not in facts}
    heads = {column: head for column, head in heads.items() if not words_of(column) & _NOT_THE_TIME}
    return [column for column, head in heads.items() if head and all(map(_DATE.fullmatch, head))]


def price_columns(table: Table) -> list[str]:
    """The columns whose names have a whole word for a price, such as recent_price."""
    words = {column: words_of(column) for column in table.columns}
    return [column for column, found in words.items() if found & _PRICE_WORDS and not found & _NOT_THE_PRICE]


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
        "time": dated_columns(table),
        "price": price_columns(table) or [name for name in numbers if not words_of(name) & _NOT_THE_PRICE],
    }
    advice = {role: options.get(role, [])[:1] or ["NAME"] for role in roles}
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
