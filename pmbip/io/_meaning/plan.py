"""The plan: what each of a table's columns means. It is made from their names, before any value is judged."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from ..._common._arrays import Flags
from .._names import (
    ACCOUNTS,
    BAR_ENDS,
    BAR_STARTS,
    CLOSES,
    CONTRACTS,
    DAYS,
    FACTS,
    NAMES,
    TOKEN_IDS,
    TOTALS,
    name_key,
    word_set,
    words_of,
)
from .._tables.table import Table
from .rows import Rows

_TIME_WORDS = word_set("time timestamp datetime date ts at utc iso")
_NOT_THE_TIME = word_set("end close expiry expiration resolution resolved settlement event month insert start target")
#: These names may be of a coarser time than the row's own, or of the market's.
_WEAK_TIMES = (*DAYS, "endtime", "starttime", "opentime", "createdtime", "createdat")
_DATE = re.compile(r"\d{1,4}([-/.]\d{1,4}){2}(\D.*)?|1\d{9}(\d{3})?(\.\d+)?")
_LAST_IDS = ("gameid", "matchid", "raceid", "questionid", "contracttext", "candidate", "runner", "selection")


class Kind(IntEnum):
    """What a row is. A bar's time occurs once. Of several updates at one time, the last holds. Stored rows stay."""

    BARS, UPDATES, TRADES, STORED = range(4)


@dataclass
class Plan:
    table: Table
    #: What `inspect` calls the format.
    layout: str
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
    #: Whether each row tells what changed. A quote then stands until the next row, and both tokens' rows count.
    is_stream: bool = False
    #: Whether the volume is a running total.
    is_total: bool = False
    #: What the format says of the markets, such as their venue: one value for all, or one for each from `finish`.
    facts: dict[str, Any] = field(default_factory=dict)
    #: Rows to leave out, under the note that counts them.
    skipped: dict[str, Flags] = field(default_factory=dict)
    #: The venue's last step, once the rows are in order and have their prices.
    finish: Callable[["Plan", Rows], Rows] | None = None
    #: For `inspect`: the columns that a venue derived others from, and each role's unit.
    sources: set[str] = field(default_factory=set)
    units: dict[str, str] = field(default_factory=dict)

    def unused(self) -> list[str]:
        used = {*self.roles.values(), *self.ids, *self.sources, *self.table.exact(self.table.reading.keep)}
        return [column for column in self.table.columns if column not in used]

    def described(self) -> tuple[tuple[str, ...], ...]:
        """The layout, name, role and unit of each column."""
        roles = [(name, "market_id") for name in self.ids] + [(name, role) for role, name in self.roles.items()]
        roles += [(name, "kept") for name in self.table.exact(self.table.reading.keep)]
        others = (name for name in self.table.columns if name not in dict(roles))
        roles += [(name, "read by the venue" if name in self.sources else "not used") for name in others]
        layout = f"{self.layout}, with rows that are {self.kind.name.lower()}"
        return tuple((layout, name, role, self.units.get(role, "")) for name, role in roles)


def usual_plan(table: Table, layout: str, **given: str | None) -> Plan:
    """Give each role the caller's column, else the `given` one, else the one with a usual name."""
    found = {role: table.find(role) for role in NAMES if role not in ("market_id", "outcome", *given)}
    found |= {role: next(iter(table.chosen(role)), column) for role, column in given.items()}
    found |= {} if "time" in given else {"time": find_time(table)}
    roles = {role: column for role, column in found.items() if column is not None}
    if "volume" in roles and "size" in roles:
        del roles["volume" if table.chosen("size") or given.get("size") else "size"]
    if "price" in roles and "no_price" in roles:
        del roles["price" if table.chosen("no_price") else "no_price"]
    sides = table.head(roles.get("taker_side"))
    has_takers = "volume" in roles and bool(sides) and all(side.lower() in ("buy", "sell") for side in sides)
    is_candles = name_key(roles.get("price", "")) in (*CLOSES, *["c"] * table.has("h", "l"))
    is_trades = not is_candles and ("size" in roles or table.has("tradeid") or has_takers)
    is_trades |= table.reading.lists_trades and not is_candles and "trader" in roles
    has_quotes = not roles.keys().isdisjoint(("bid", "ask", "no_ask"))
    kind = Kind.TRADES if is_trades else Kind.UPDATES if has_quotes and not is_candles else Kind.BARS
    unwanted: tuple[str, ...] = () if is_trades else ("trade_id", "sequence", "taker_side")
    unwanted += () if table.reading.lists_trades else ACCOUNTS
    if "event_kind" not in roles and not table.reading.event_kind:  # They may well be the ends of an interval.
        unwanted += ("lower", "upper", "step", "realised")
    roles = {role: column for role, column in roles.items() if role not in unwanted or table.chosen(role)}
    time = name_key(roles.get("time", ""))
    is_at_start = is_candles or table.has("open", "high", "low") or time in BAR_STARTS
    stamp = "start" if not is_trades and time not in BAR_ENDS and is_at_start else None
    is_total = name_key(roles.get("volume", "")) in TOTALS
    return Plan(table, layout, roles, find_ids(table, is_trades=is_trades), kind, stamp=stamp, is_total=is_total)


def find_time(table: Table) -> str | None:
    """By name; else the one column that holds dates. A `date` or a `created_at` yields to a finer column."""
    if (column := table.find("time")) is None:
        found = _dated_columns(table)
        return found[0] if len(found) == 1 else None
    if table.chosen("time") or name_key(column) not in _WEAK_TIMES:
        return column
    if not (others := [name for name in _dated_columns(table) if name != column and words_of(name) & _TIME_WORDS]):
        return column
    markets = table.joined(find_ids(table, is_trades=bool(table.find("size"))))
    moments = {name: len(markets.joined(table.labels(name)).names) for name in (column, *others)}
    return max(moments, key=moments.__getitem__)


def _dated_columns(table: Table) -> list[str]:
    facts = {table.find(role) for role in FACTS}
    columns = (column for column in table.columns[:100] if column not in facts and not words_of(column) & _NOT_THE_TIME)
    return [column for column in columns if (head := table.head(column)) and all(map(_DATE.fullmatch, head))]


def find_ids(table: Table, *, is_trades: bool = False, is_listing: bool = False) -> list[str]:
    """Return the columns that name a market: its id, and its contract's where the table has both."""
    if usual := table.chosen("market_id") or list(filter(None, (table.find("market_id"), table.named(*CONTRACTS)))):
        return usual
    # Among trades, `id` is the trade's and `name` the trader's. An `id` that never repeats numbers the rows.
    column = None if is_trades else table.named("id")
    if column and (is_listing or len(table.labels(column).names) < table.height):
        return [column]
    if not table.find("token") and (column := table.named("tokenid")):
        return [column]
    if title := table.named(*NAMES["title"], *([] if is_trades else ["name"])):
        return list(filter(None, (title, table.named("marketsubtitle", "subtitle", "groupitemtitle"))))
    return list(filter(None, [table.named(*TOKEN_IDS, *_LAST_IDS)]))
