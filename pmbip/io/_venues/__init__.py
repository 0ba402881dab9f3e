"""Recognise a table's venue from its columns.

A venue's module has `histories(table)`, which returns a plan, `outcomes(table)`, or both. Each returns None for a
table that is not its own. To add a venue, write such a module and list it here, ahead of the generic ones.
"""

from collections.abc import Callable

import pandas as pd

from .._meaning.plan import Plan
from .._tables.table import Table
from . import betfair, books, dune, fills, kalshi, long, manifold, metaculus, polymarket, stored, wide

#: Each reader, and its venue where that is always the same.
_HISTORIES: dict[Callable[[Table], Plan | None], str | None] = {
    betfair.histories: "betfair",
    metaculus.histories: "metaculus",
    fills.histories: "polymarket",
    dune.histories: None,
    kalshi.histories: "kalshi",
    polymarket.histories: "polymarket",
    manifold.histories: "manifold",
    stored.histories: None,
    books.histories: None,
    wide.histories: None,
}
_OUTCOMES = (betfair, metaculus, kalshi, polymarket, manifold)


def plan_for(table: Table) -> Plan:
    for recognise, venue in _HISTORIES.items():
        if plan := recognise(table):
            plan.facts |= {"venue": venue} if venue else {}
            plan.sources = set(plan.table.fetched)
            return plan
    return long.histories(table)


def markets_in(table: Table, *, need_outcome: bool) -> pd.DataFrame:
    for venue in _OUTCOMES:
        markets: pd.DataFrame | None = venue.outcomes(table)
        if markets is not None:
            return markets.assign(venue=_HISTORIES[venue.histories])
    return long.outcomes(table, need_outcome)
