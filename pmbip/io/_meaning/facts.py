"""What a table says of each market as a whole: its title, its event, its times and its faults."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._common._arrays import Integers
from ...histories._optional import SCHEDULE
from .._names import FACTS, VALUES
from .._tables.table import MISSING, Table
from .numbers import plain_numbers, read_amounts, read_prices
from .plan import find_time
from .rows import Rows
from .times import DAY, NAT, is_never_time, read_times, to_wall_clock, zone_of

#: X has these as one value a market, whether or not they are kept.
_READ_BY_MODELS = ("event_id", "event_kind", *SCHEDULE)
_NUMERAL = r"[-+$]?[\d.,\s]+(e.\d+)?"


def read_facts(table: Table, roles: Mapping[str, str], rows: Rows) -> dict[str, NDArray[Any]]:
    """Return each market's first value of every fact. Times are in UTC."""
    facts, index = {}, rows["index"]
    for role in FACTS if len(rows) else ():
        if (column := roles.get(role)) is None:
            continue
        values: NDArray[Any]
        if role == "prior":
            values = read_prices(table, [column], rows, "probability")[0][0]
            table.flag(column, index[(values < 0) | (values > 1)], "which is not a price from 0 to 1")
        elif role in ("lower", "upper", "realised") and _holds_dates(table, column):
            values = read_moments(table, column)[index].view("M8[us]")
        elif role in ("lower", "upper"):
            values = read_amounts(table, column, roles.get("price"))
            values = np.where(np.isinf(values), np.nan, values)[index]
        elif role in ("step", "realised"):
            # A column of such a name is the user's own if it holds words, or counts a market's rows.
            cells = table.head(column)
            if cells and not table.chosen(role) and not any(re.fullmatch(_NUMERAL, cell) for cell in cells):
                continue
            values = read_amounts(table, column, roles.get("price"))[index]
            if (values > rows.previous(values, np.nan)).any():
                continue
        elif role in VALUES:
            words = table.words(column)
            if role == "event_kind":
                table.flag(column, ~words.is_in(VALUES[role] | MISSING), 'which is not "exclusive" or "nested"')
            values = words.map(lambda word: None if word in MISSING else word)[index]
        elif role in ("title", "event_id"):
            values = table.labels(column).map(lambda text: " ".join(text.split()) or None)[index]
        else:
            values = (_scheduled_ends if role == "close_time" else read_moments)(table, column)[index].view("M8[us]")
        facts[role] = rows.first_known(values)
        if role == "close_time":  # Where it moves with every row, it is the bar's.
            facts[role][rows.sum(values > rows.previous(values, "NaT")) >= rows.sizes / 2] = "NaT"
    return facts


def _holds_dates(table: Table, column: str) -> bool:
    cells = table.labels(column).names
    return pa.types.is_temporal(table.raw(column).type) or any(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in cells)


def read_moments(table: Table, column: str, *, strict: bool = True) -> Integers:
    """Read a market's own times, which are on the clock of the table's rows unless they say otherwise."""
    return read_times(table, column, zone_of(table, find_time(table) or "", "UTC"), strict=strict)


def _scheduled_ends(table: Table, column: str) -> Integers:
    """Kalshi and Manifold move a market's close to an early result, which would tell a model when the result came.

    To blank only the times that moved would tell it as much, so all those that could have moved are replaced.
    """
    closes = read_moments(table, column, strict=False)  # A market with no end in sight may close in the year 9999.
    if table.chosen("close_time"):
        return closes
    expiries = table.exact(["latest_expiration_time", "occurrence_datetime", "expected_expiration_time"])
    resolved = [read_moments(table, name, strict=False) for name in table.exact(["resolutionTime"])]
    if expiries or table.has("cancloseearly"):
        is_fixed = table.words(table.named("cancloseearly")).is_in(("false", "0"))
        closes = np.where(is_fixed, closes, NAT)
        for times in (read_moments(table, name, strict=False) for name in expiries):
            closes = np.where(is_fixed | (times == NAT), closes, times)
    elif table.has("outcometype", "id") or any(((closes == at) & (at != NAT)).any() for at in resolved):
        is_open = table.words(table.find("outcome")).is_in(MISSING)
        table.reading.note("close times left out, as a result may have moved them", (~is_open & (closes != NAT)).sum())
        closes = np.where(is_open, closes, NAT)
    return closes


def read_kept(table: Table) -> dict[str, Any]:
    """Return the columns that keep= names, as floats or else as Arrow text."""
    kept = {}
    for name in table.reading.keep:
        if name == "event_kind" and table.exact([name]) and not table.find(name):
            raise table.error("has a column event_kind of your own, whose name X reserves; rename it to keep it")
        if name in _READ_BY_MODELS:
            continue
        for column in table.exact([name]):
            is_plain = not pa.types.is_temporal(table.raw(column).type) and plain_numbers(table, column) is not None
            if is_plain or all(re.fullmatch(_NUMERAL, cell) for cell in table.head(column)):
                kept[name] = read_amounts(table, column, table.find("price"))
            else:
                kept[name] = table.text(column).cast(pa.large_string())
    return kept


def read_kept_times(table: Table) -> dict[str, NDArray[Any]]:
    """A kept column brings the column <name>_time, which says when its value became known."""
    found = {}
    for name in (f"{name}_time" for name in table.reading.keep if f"{name}_time" not in FACTS):
        for column in table.exact([name]):
            if is_never_time(table.raw(column).type) or (
                name in table.reading.keep and not _holds_dates(table, column)
            ):
                continue  # It means something else, as a lead_time does.
            times, zone = read_moments(table, column, strict=False), zone_of(table, find_time(table) or "", "UTC")
            # A value whose time was lost would be used before it was known. A strict reading names such cells.
            if table.raw(column).null_count < (times == NAT).sum() < len(times):
                read_moments(table, column)
            # In UTC a date still looks like one. In another zone it would pass for a moment, so it is moved to its end.
            is_local_date = (times != NAT) & (times % DAY != 0) & (to_wall_clock(times, zone) % DAY == 0)
            found[name] = (times + is_local_date * DAY).view("M8[us]")
    return found


def first_faults(table: Table, rows: Rows) -> dict[int, str]:
    """Name the first faulty cell of each market that has one."""
    if table.faults is None:
        return {}
    first = rows.reduce(np.minimum, np.where(table.faults[rows["index"]], rows["index"], table.height), table.height)
    return {market: table.fault(first[market]) for market in np.flatnonzero(first < table.height).tolist()}
