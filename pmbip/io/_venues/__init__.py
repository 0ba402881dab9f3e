"""Recognise a table's venue from its columns.

A venue's module has `histories(table)`, which returns a plan, `outcomes(table)`, or both. Each returns None for a
table that is not its own. To add a venue, write such a module and list it here, ahead of the generic ones.
"""

from collections.abc import Callable

import pandas as pd

from .._meaning.plan import Plan
from .._names import VENUES
from .._tables.table import Table
from . import betfair, dune, fills, kalshi, long, manifold, metaculus, nested, polymarket, stored, wide

_HISTORIES: list[Callable[[Table], Plan | None]] = [
    venue.histories for venue in (betfair, metaculus, fills, dune, kalshi, polymarket, manifold, stored, nested, wide)
]
_OUTCOMES: list[Callable[[Table], pd.DataFrame | None]] = [
    venue.outcomes for venue in (betfair, metaculus, kalshi, polymarket, manifold)
]


def plan_for(table: Table) -> Plan:
    table = nested.unnested(table)
    plan = next(filter(None, (recognise(table) for recognise in _HISTORIES)), None) or long.histories(table)
    for venue in filter(plan.venue.lower().__contains__, VENUES):
        plan.facts["venue"] = venue
    return plan


def markets_in(table: Table, *, need_outcome: bool) -> pd.DataFrame:
    for recognise in _OUTCOMES:
        if (markets := recognise(table)) is not None:
            return markets.assign(venue=recognise.__module__.rpartition(".")[2])
    return long.outcomes(table, need_outcome)
