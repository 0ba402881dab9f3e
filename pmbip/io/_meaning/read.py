"""Carry out a plan. Rows after the cut-off go first, so that no judgement of the values can depend on them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._common._arrays import Flags, Integers
from ...histories._optional import QUOTES
from .._limits import MAX_GAP_YEARS
from .._names import ACCOUNTS, DAYS, name_key
from .._reading import WANTED, EmptyError
from .._tables.labels import Labels
from .._tables.table import MISSING
from .checks import check_markets, require_roles
from .facts import first_faults, read_facts, read_kept, read_kept_times, read_moments
from .numbers import plain_numbers, read_numbers, read_prices, read_volumes
from .plan import Kind, Plan
from .rows import Rows, is_rising, stable_order
from .stamps import stamp_at_ends
from .times import DAY, NAT, SECOND, is_period_number, read_times, zone_of
from .tokens import as_yes, complement

CUT = "rows after the cut-off dropped"
_OF_YES = {"no_price": "price", "no_bid": "ask", "no_ask": "bid"}  # A bid for NO is an offer of YES.
#: Gives some markets' cut-offs, or None if nothing is cut.
CutoffsOf = Callable[[list[str]], Integers | None]


@dataclass
class Part:
    """One table, or all of a source, in the common form.

    `rows` has `time`, at which the price was known, `price` of YES and `row`. It may have `volume`, `signed_volume`,
    the quotes, `log_odds`, `trade_id`, `price_before`, the kept columns, and `file`, which is a position in `paths`.
    The times of kept columns are microseconds as floats, so that they merge as other kept numbers do.
    For `read_trades` it may have the accounts, `price_after`, and `direction`, which is 1 if the taker bought YES.
    In one table, an empty id is the file's.
    """

    rows: Rows
    paths: list[str]
    has_clock: bool
    #: The faults of some markets.
    faults: dict[int, str]
    #: Values for each market. The facts become columns of X, and the traits say how its rows are to be taken.
    facts: dict[str, Any] = field(default_factory=dict)
    traits: dict[str, Any] = field(default_factory=dict)
    has_local_ids: bool = False

    def place(self, rows: Rows, at: int) -> str:
        return f"{self.paths[rows['file'][at] if 'file' in rows else 0]}, row {rows['row'][at]}"

    def fault(self, rows: Rows, where: Flags, describe: Callable[[int], str]) -> None:
        """Fault each market that has such a row, with a message about the first."""
        at = np.flatnonzero(where)
        for first in at[np.unique(rows["market"][at], return_index=True)[1]].tolist():
            self.faults.setdefault(int(rows["market"][first]), f"{self.place(rows, first)}{describe(first)}")


def read_rows(plan: Plan, cutoffs_of: CutoffsOf) -> Part:
    require_roles(plan)
    table, markets = plan.table, plan.table.joined(plan.ids)
    time, has_clock = _read_time(plan, markets.codes)
    rows = Rows(markets.names, {"market": markets.codes, "time": time, "index": np.arange(table.height)})
    for what, where in plan.skipped.items():
        rows = rows.drop(where[rows["index"]], what, table.reading, surprise="unknown" in what)
    if plan.ids:
        rows["market"], rows.ids = Labels(rows["market"], rows.ids).compacted()
        if rows.ids[:1] == [""]:
            cell = table.describe(plan.ids[0], rows["index"][rows["market"].argmin()])
            raise table.error(f"{cell}: the market's id is empty")
        if not rows.ids:
            raise table.error("holds no rows with a market's price", EmptyError)

    cutoffs = cutoffs_of(rows.ids) if has_clock else None
    rows = _in_order(plan, _cut(plan, rows, cutoffs))
    if has_clock and len(rows):
        rows = _cut(plan, stamp_at_ends(plan, rows), cutoffs).sorted()
        _check_gaps(plan, rows)
    if len(rows):
        _read_values(plan, rows)
        rows = as_yes(plan, plan.finish(plan, rows) if plan.finish else rows)
        check_markets(plan, rows)

    facts, faults = plan.facts | read_facts(table, plan.roles, rows), first_faults(table, rows)
    index = rows.columns.pop("index")
    rows["row"] = table.number(index)
    if table.file is not None:
        rows["file"] = table.file[index]
    traits = {name: getattr(plan, name) for name in ("is_fixed", "is_stream", "is_total")} | {"kind": float(plan.kind)}
    return Part(rows, table.paths, has_clock, faults, facts, traits, plan.has_local_ids)


def _read_time(plan: Plan, market: NDArray[Any]) -> tuple[Integers, bool]:
    """Return each row's place in time, and whether that is a clock's time or only an order."""
    table, column = plan.table, plan.roles.get("time")
    if column is None:
        table.reading.note("rows taken in the order given, for want of times", table.height)
        return np.arange(table.height), False
    column = plan.roles["time"] = _with_its_day(plan, column)
    if has_clock := not is_period_number(table, column):
        series = None if plan.kind == Kind.TRADES else market
        time = read_times(table, column, plan.zone, plan.dayfirst, series, strict=False)
        plan.units["time"] = zone_of(table, column, plan.zone)
    else:
        counts = read_numbers(table, column)
        time = np.where(abs(counts) < 1e12, counts.clip(-1e12, 1e12) * SECOND, NAT).round().astype(np.int64)
        plan.units["time"] = "periods"
    if (is_bad := time == NAT).any():
        table.flag(column, table.words(column).is_in(MISSING), "and every row needs a time")
        table.flag(column, is_bad, "which is not a date or time")
        time = np.where(is_bad, 0 if is_bad.all() else time[~is_bad].min(), time)  # No cut-off hides the fault.
    return time, has_clock


def _with_its_day(plan: Plan, column: str) -> str:
    """Join a date and a time of day that have a column each."""
    table, day = plan.table, plan.table.named(*DAYS)
    if day == column and not table.chosen("time") and ":" not in "".join(table.head(day)):
        parts = [name for name in table.exact(["hour", "month"]) if is_period_number(table, name)]
        if parts and (name_key(parts[0]) == "hour" or is_period_number(table, day)):
            raise table.error(f"has its times in several columns, such as {day!r} and {parts[0]!r}. {WANTED}")
    if day is None or day == column or not any(":" in cell[1:3] and len(cell) < 20 for cell in table.head(column)):
        return column
    plan.sources |= {day, column}
    texts = (table.text(name).cast(pa.string()) for name in (day, column))
    return table.derive(f"{day} and {column}", pc.binary_join_element_wise(*texts, " "))


def _cut(plan: Plan, rows: Rows, cutoffs: Integers | None) -> Rows:
    reading = plan.table.reading
    if cutoffs is not None:
        rows = rows.drop(rows["time"] > cutoffs[rows["market"]], CUT, reading)
    if (column := plan.roles.get(reading.cut_at or "")) and not reading.listing:
        own = read_moments(plan.table, column)[rows["index"]]
        rows = rows.drop((rows["time"] > own) & (own != NAT), CUT, reading)
    return rows


def _in_order(plan: Plan, rows: Rows) -> Rows:
    """Sort the rows. Those at one instant go by their sequence number, else in the direction that the others run."""
    rows = rows if is_rising(rows["market"]) else rows.take(stable_order(rows["market"]))
    time, within = rows["time"], ~rows.is_first
    falls = (time < (before := np.roll(time, 1))) & within
    if plan.is_newest_first or falls.any():
        trend = rows.sum((time > before) & within) - rows.sum(falls)
        is_reversed, position = rows.spread(trend < plan.is_newest_first), np.arange(len(rows))
        mirrored = rows.spread(rows.offsets[:-1] + rows.offsets[1:] - 1) - position
        rows = rows.take(np.where(is_reversed, mirrored, position)).sorted()
    column = plan.roles.get("sequence")
    if column is None or not (is_tie := rows.is_tie()).any() or (sequence := plain_numbers(plan.table, column)) is None:
        return rows
    sequence = sequence[rows["index"]]
    order, tied = np.arange(len(rows)), np.flatnonzero(is_tie | np.roll(is_tie, -1))
    order[tied] = tied[np.lexsort((sequence[tied], np.cumsum(~is_tie[tied])))]
    return rows.take(order)


def _check_gaps(plan: Plan, rows: Rows) -> None:
    """Find placeholders such as 1970-01-01, which would make a bar of every day since."""
    if len(rows) and np.ptp(rows["time"]) > (longest := MAX_GAP_YEARS * 366 * DAY):
        after = np.flatnonzero((rows["time"] - np.roll(rows["time"], 1) > longest) & ~rows.is_first)
        stray = after - (rows["time"][after - 1] < 30 * 365 * DAY)
        problem = f"which is past the limit of {MAX_GAP_YEARS} years from the market's other rows; mend or delete it"
        plan.table.flag(plan.roles["time"], rows["index"][stray], problem)


def _read_values(plan: Plan, rows: Rows) -> None:
    table, roles, index = plan.table, plan.roles, rows["index"]
    if "log_odds" in roles:
        rows["log_odds"], plan.unit = read_numbers(table, roles["log_odds"])[index], "probability"
        table.flag(roles["log_odds"], index[~np.isfinite(rows["log_odds"])], "which is not a finite number")
    if named := [role for role in ("price", "price_before", "bid", "ask", *_OF_YES) if role in roles]:
        prices, units = read_prices(table, [roles[role] for role in named], rows, plan.unit)
        rows.columns |= zip(named, prices, strict=True)
        plan.units |= zip(named, units, strict=True)
    for role in {"price", "no_price", "price_before"} & set(named):
        table.flag(roles[role], index[(rows[role] < 0) | (rows[role] > 1)], "which is not a price from 0 to 1")
    for other, role in _OF_YES.items():
        if other in rows:
            rows.columns.setdefault(role, complement(rows.columns.pop(other), are_bids=other == "no_bid"))
    if "price" not in rows:
        rows["price"] = 0.5 + np.tanh(rows["log_odds"] / 2) / 2 if "log_odds" in rows else np.full(len(rows), np.nan)
    if "bid" in rows or "ask" in rows:
        sizes = {role: read_volumes(table, roles[role], is_signed=True)[index] for role in QUOTES[2:] if role in roles}
        unknown = {role: np.full(len(rows), np.nan) for role in QUOTES[: 4 if sizes else 2]}
        rows.columns = unknown | sizes | rows.columns

    if column := roles.get("volume", roles.get("size")):
        # A sale's size may be negative.
        rows["volume"] = abs(read_volumes(table, column, roles.get("price"), is_signed="size" in roles))[index]
    if column := roles.get("signed_volume"):
        rows["signed_volume"] = read_volumes(table, column, roles.get("price"), is_signed=True)[index]
    if column := roles.get("trade_id"):
        rows["trade_id"] = table.text(column).cast(pa.large_string()).take(index)
    for name, values in read_kept(table).items():
        rows[f"keep {name}"] = values.take(index)
    if table.reading.lists_trades:
        rows.columns |= {role: _read_accounts(plan, roles[role]).take(index) for role in ACCOUNTS if role in roles}
        return
    for name, times in read_kept_times(table).items():
        rows[f"keep time {name}"] = times[index].view("m8[us]") / np.timedelta64(1, "us")


def _read_accounts(plan: Plan, column: str) -> Any:
    """An address is the same in upper or lower case. A column of true and false names no one."""
    names = plan.table.labels(column)
    if {name.lower() for name in names.names[:10]} <= {"true", "false", ""}:
        return pa.nulls(plan.table.height, pa.large_string())
    spelt = [name.lower() if name.startswith("0x") else name or None for name in names.names]
    return pa.array(spelt, pa.large_string()).take(names.codes)
