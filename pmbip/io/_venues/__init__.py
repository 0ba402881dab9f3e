"""Recognise a table's venue from its columns.

A venue's module has `histories(table)`, `outcomes(table)` or both. Each returns None for a table that is not
its own. To add a venue, write such a module and list it here, ahead of the generic ones.
"""

import polars as pl

from .._table import Table
from . import kalshi, listing, long, manifold, polymarket, stored, wide
from ._common import FACTS, Rows

__all__ = ["FACTS", "Rows", "to_labels", "to_rows"]

_UNSUPPORTED = {
    ("op", "mc"): "a Betfair stream",
    ("makerassetid", "takerassetid"): "on-chain fills",
}


def to_rows(table: Table) -> Rows:
    for columns, what in _UNSUPPORTED.items():
        if table.has(*columns):
            raise table.error(f"holds {what}, which pmbip does not read; make a long table of trades from it")
    for recognise in (kalshi.histories, polymarket.histories, manifold.histories, stored.histories, wide.histories):
        if (rows := recognise(table)) is not None:
            return rows
    return long.histories(table)


def to_labels(table: Table, *, need_outcome: bool = True) -> pl.DataFrame:
    for recognise in (kalshi.outcomes, polymarket.outcomes, manifold.outcomes):
        if (labels := recognise(table)) is not None:
            return labels
    return listing.outcomes(table, need_outcome)
