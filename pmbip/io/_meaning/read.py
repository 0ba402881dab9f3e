"""Carry out a plan. Rows after the cut-off go first, so that no judgement of the values can depend on them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._common._arrays import Integers
from .._limits import MAX_GAP_YEARS
from .._names import DAYS, TOTALS, name_key, words_of
from .._reading import EmptyError, columns_option
from .._tables.table import MISSING, Labels
from . import book, checks, tokens
from .facts import first_faults, read_facts, read_kept
from .numbers import plain_numbers, read_numbers, read_prices, read_volumes
from .plan import Kind, Plan
from .rows import Rows, is_rising, stable_order
from .stamps import stamp_at_ends
from .times import DAY, NAT, SECOND, is_period_number, read_times

_WHOLE = re.compile(r"[0-9]+(\.0*)?")

#: Gives some markets' cut-offs, or None if nothing is cut.
CutoffsOf = Callable[[list[str]], Integers | None]


@dataclass
class Part:
    """One table in the common form.

    `rows` has `time`, at which the price was known, `price` of YES and `row`. It may have `volume`, `signed_volume`,
    `bid`, `ask`, `log_odds`, `trade_id`, `price_before`, `file`, and the kept columns. An empty id is the file's.
    """

    rows: Rows
    #: A value for each market, and the faults of some.
    facts: dict[str, NDArray[Any]]
    faults: dict[int, str]
    paths: list[str]
    kind: Kind = Kind.BARS
    has_clock: bool = True
    has_local_ids: bool = False
    is_fixed: bool = False
    has_total_volume: bool = False
    is_one_event: bool = False
    is_stream: bool = False


def read_rows(plan: Plan, cutoffs_of: CutoffsOf) -> Part:
    table, markets = plan.table, plan.markets()
    time, has_clock = _read_time(plan, markets.codes)
    rows = Rows(markets.names, {"market": markets.codes, "time": time, "index": np.arange(table.height)})
    for what, where in plan.skipped.items():
        rows = plan.drop(rows, where[rows["index"]], what, surprise="unknown" in what)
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
        rows = plan.finish(rows) if plan.finish else rows
        if not plan.is_fixed:
            rows = checks.separated(plan, book.best_quotes(plan, rows))
        rows = tokens.as_yes(plan, rows)
        checks.check_levels(plan, rows)

    facts = {name: np.full(len(rows.ids), value, getattr(value, "dtype", object)) for name, value in plan.facts.items()}
    facts |= read_facts(table, plan.roles, rows)
    faults = first_faults(table, rows)
    index = rows.columns.pop("index")
    rows["row"] = table.number(index)
    if table.file is not None:
        rows["file"] = table.file[index]
    is_total = name_key(plan.roles.get("volume", "")) in TOTALS
    flags = has_clock, plan.has_local_ids, plan.is_fixed, is_total, plan.is_one_event, plan.is_stream
    return Part(rows, facts, faults, table.paths, plan.kind, *flags)


def _read_time(plan: Plan, market: NDArray[Any]) -> tuple[Integers, bool]:
    """Return each row's place in time, and whether that is a clock's time or only an order."""
    table, column = plan.table, plan.roles.get("time")
    if column is None:
        table.reading.note("rows taken in the order given, for want of times", table.height)
        return np.arange(table.height), False
    column = plan.roles["time"] = _with_other_parts(plan, column)
    if has_clock := not is_period_number(table, column):
        time = read_times(
            table, column, plan.zone, plan.dayfirst, None if plan.kind == Kind.TRADES else market, strict=False
        )
        plan.units["time"] = table.reading.timezone or plan.zone
    else:
        counts = read_numbers(table, column)
        time = np.where(abs(counts) < 1e12, counts.clip(-1e12, 1e12) * SECOND, NAT).round().astype(np.int64)
        plan.units["time"] = "periods"
    if (is_bad := time == NAT).any():
        day = table.named(*DAYS)
        advice = (
            f'; mend it, or give {columns_option(time=day)} and freq="1d"'
            if day and not column.startswith(f"{day} and") and day != column
            else ""
        )
        table.flag(column, table.words(column).is_in(MISSING), f"and every row needs a time{advice}")
        table.flag(column, is_bad, f"which is not a date or time{advice}")
        time = np.where(is_bad, 0 if is_bad.all() else time[~is_bad].min(), time)  # No cut-off hides the fault.
    return time, has_clock


def _with_other_parts(plan: Plan, column: str) -> str:
    """Join a time that is spread over columns: a date and a time of day, or a year, a month, a day and an hour."""
    table, day = plan.table, plan.table.named(*DAYS)

    def counts(name: str) -> list[str]:
        found = table.named(name)
        return [found] if found and (head := table.head(found)) and all(map(_WHOLE.fullmatch, head)) else []

    dates, clock = [*counts("year"), *counts("month"), *counts("day")], []
    dates = dates if len(dates) == 3 and day == dates[2] else [day] if day else []
    if day not in (None, column) and any(cell[1:3].count(":") and len(cell) < 20 for cell in table.head(column)):
        clock = [column]
    elif column != day:
        return column
    elif not table.chosen("time") and counts("hour") and not any(":" in cell for cell in table.head(day)):
        clock = counts("hour") + counts("minute")
    if len(parts := dates + clock) < 2:
        return column

    def joined(names: list[str], mark: str, *more: str) -> Any:
        texts = (
            pc.replace_substring_regex(table.text(name).cast(pa.string()), r"^(\d+)\.0*$", r"\1") for name in names
        )
        texts = (pc.utf8_lpad(text, 2, "0") for text in texts)
        return pc.binary_join_element_wise(*texts, *more, mark)

    plan.sources |= set(parts)
    if not clock:
        return table.derive("date (year, month and day)", joined(dates, "-"))
    of_day = joined(clock, ":", *["00"] * (column not in clock))
    return table.derive(" and ".join(parts), pc.binary_join_element_wise(joined(dates, "-"), of_day, " "))


def _cut(plan: Plan, rows: Rows, cutoffs: Integers | None) -> Rows:
    if cutoffs is not None:
        rows = plan.drop(rows, rows["time"] > cutoffs[rows["market"]], "rows after the cut-off dropped")
    if (column := plan.roles.get(plan.table.reading.cut_at or "")) and not plan.table.reading.listing:
        own = read_times(plan.table, column)[rows["index"]]
        rows = plan.drop(rows, (rows["time"] > own) & (own != NAT), "rows after the cut-off dropped")
    return rows


def _in_order(plan: Plan, rows: Rows) -> Rows:
    """Sort the rows. Those at one instant go by their sequence number, else in the direction that the others run."""
    rows = rows if is_rising(rows["market"]) else rows.take(stable_order(rows["market"]))
    time, within = rows["time"], ~rows.is_first
    falls = (time < (before := np.roll(time, 1))) & within
    if plan.is_newest_first or falls.any():
        trend = rows.sum((time > before) & within) - rows.sum(falls)
        is_reversed, position = rows.spread(trend < plan.is_newest_first), np.arange(len(rows))
        rows = rows.take(
            np.where(is_reversed, rows.spread(rows.offsets[:-1] + rows.offsets[1:] - 1) - position, position)
        )
        rows = rows.sorted()
    column = plan.roles.get("sequence")
    if column is None or not (is_tie := rows.is_tie()).any() or (sequence := plain_numbers(plan.table, column)) is None:
        return rows
    sequence = sequence[rows["index"]]
    if name_key(column) == "id":  # It may number the rows of a list that runs newest first.
        sequence *= np.where(
            rows.spread(rows.sum(np.sign(sequence - rows.previous(sequence)), ~is_tie & ~rows.is_first)) < 0, -1, 1
        )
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
    named = [role for role in ("price", "bid", "ask", "no_bid", "no_ask", "price_before") if role in roles]
    if named:
        prices, units = read_prices(table, [roles[role] for role in named], rows, plan.unit)
        rows.columns |= zip(named, prices, strict=True)
        plan.units |= zip(named, units, strict=True)
    for role in ("price", "price_before"):
        if role in rows:
            table.flag(roles[role], index[(rows[role] < 0) | (rows[role] > 1)], "which is not a price from 0 to 1")
    if "price" in rows:
        if "no" in words_of(roles["price"]) and not plan.is_fixed and "yes" not in words_of(roles["price"]):
            rows["price"] = tokens.flipped(plan, rows["price"], np.ones(len(rows), bool))
    else:
        rows["price"] = 0.5 + np.tanh(rows["log_odds"] / 2) / 2 if "log_odds" in rows else np.full(len(rows), np.nan)
    for other, role in (("no_bid", "ask"), ("no_ask", "bid")):  # A bid for NO is an offer of YES.
        if other in rows:
            rows.columns.setdefault(role, (1 - rows.columns.pop(other)).round(14))
    if "bid" in rows or "ask" in rows:
        rows.columns = dict.fromkeys(("bid", "ask"), np.full(len(rows), np.nan)) | rows.columns

    if "bid" in rows and ("bid_size" in roles or "ask_size" in roles):
        for role in ("bid_size", "ask_size"):
            rows[role] = read_volumes(table, roles[role])[index] if role in roles else np.full(len(rows), np.nan)

    if column := roles.get("volume", roles.get("size")):
        # A sale's size may be negative.
        rows["volume"] = abs(read_volumes(table, column, roles.get("price"), is_signed="size" in roles))[index]
    if column := roles.get("signed_volume"):
        rows["signed_volume"] = read_volumes(table, column, roles.get("price"), is_signed=True)[index]
    if column := roles.get("trade_id"):
        rows["trade_id"] = table.text(column).cast(pa.large_string()).take(index)
    for name, values in read_kept(table).items():
        rows[f"keep {name}"] = values.take(index)
