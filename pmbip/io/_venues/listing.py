"""Any table of markets and their outcomes."""

import polars as pl

from ...histories._labels import OUTCOME_WORDS
from .._table import MISSING, Table
from ._common import VOID, labels, lookup, read_facts
from .long import read_market_ids

_PAYOUTS = OUTCOME_WORDS | dict.fromkeys(("mkt", "scalar", "split", "50-50", "50/50"), 0.5)
_VOID = ("void", "voided", "cancel", "canceled", "cancelled", "invalid", "annulled", "refunded", "removed")
_OPEN = (*MISSING, "nan", "open", "active", "pending", "unresolved", "unknown", "tbd", "?")


def outcomes(table: Table, need_outcome: bool) -> pl.DataFrame:
    column = table.find("outcome")
    if need_outcome and column is None:
        if table.find("price") and table.find("time"):
            raise table.error(
                "has no outcome column; give a table of the markets' results as outcomes=, or name the column with "
                'columns={"outcome": "NAME"}'
            )
        table.require("outcome")
    words = table.words(column)
    number = words.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
    payout = lookup(words, _PAYOUTS).fill_null(number)
    is_bad = ~payout.is_between(0, 1).fill_null(False) & ~words.is_in([*_VOID, *_OPEN])
    table.flag(column or "", is_bad, "which is not an outcome such as 1, 0, yes, no, void or an empty cell")
    market = read_market_ids(table, is_trades=False, is_listing=True)
    reason = lookup(words, dict.fromkeys(_VOID, VOID))
    return labels(table, market, payout, reason, **read_facts(table, "closetime"))
