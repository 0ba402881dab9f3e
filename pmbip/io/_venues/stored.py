"""pmbip's own histories, with a row a market, read as a long table so that they can be cut, resampled and labelled."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ..._common._arrays import is_list, list_lengths, places
from ...histories._optional import QUOTES
from .._meaning.plan import Kind, Plan, find_ids, usual_plan
from .._reading import ReadError, columns_option
from .._tables.table import Table

_ROLES = ("time", "price", "log_odds", "volume", "signed_volume", *QUOTES)


def histories(table: Table) -> Plan | None:
    level = table.find("log_odds") or table.find("price")
    if level is None or not table.holds_lists(level):
        return None
    if not (ids := find_ids(table, is_listing=True)):
        raise table.error(f"has no column of market ids; name it with {columns_option(market_id='NAME')}")
    lengths = list_lengths(_lists(table, level))
    table.reading.note("stored markets with no history left out", np.count_nonzero(lengths == 0), surprise=True)
    owner, period = np.arange(table.height).repeat(lengths), places(lengths)
    roles = [table.find(role) for role in _ROLES]
    others = [column for column in table.columns if column not in roles and is_list(table.raw(column).type)]
    aligned = [column for column in others if (list_lengths(table.raw(column)) % np.maximum(lengths, 1) == 0).all()]
    table.reading.keep = list(dict.fromkeys((*table.reading.keep, *aligned)))

    def fetch(column: str) -> Any:
        if column not in table.columns:
            return pa.array(period)
        if not table.holds_lists(column):
            if column in roles and table.raw(column).null_count < table.height:
                raise table.error(f"column {column!r} must hold lists, as {level!r} does")
            values = table.raw(column)
            return (values.dictionary_encode() if column in ids else values).take(owner)
        lists = _lists(table, column)
        lacking = lengths - (counts := list_lengths(lists))
        if not lacking.any():
            return lists.flatten()
        # A list may be missing, and volumes may leave out the unused first value.
        if (is_odd := (lacking != 0) & (counts > 0) & ~((lacking == 1) & ("volume" in column))).any():
            raise table.error(f"{table.describe(column, is_odd.argmax())}, which differs in length from {level!r}")
        return lists.flatten().take(pa.array((counts.cumsum() - lengths)[owner] + period, mask=period < lacking[owner]))

    columns = table.columns if table.find("time") else [*table.columns, "period"]
    plan = usual_plan(
        Table(table.name, table.reading, columns, fetch, len(owner), table.number(owner)), "histories", token=None
    )
    plan.ids, plan.kind, plan.is_fixed = ids, Kind.STORED, True
    return plan


def _lists(table: Table, column: str) -> Any:
    if is_list(table.raw(column).type):
        return table.raw(column)
    with suppress(ReadError):
        lists = table.objects(column)
        if not any(... in cells for cells in lists):
            return pa.array(lists)
    problem = "holds lists as they are printed, which loses values; store histories with to_parquet"
    raise table.error(f"column {column!r} {problem}")
