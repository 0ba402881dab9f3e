"""A table of markets: their outcomes and facts, and the other names that histories may know them by."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._common._arrays import Floats, Integers
from .._names import FACTS, NAMES
from .._reading import ReadError, Reading
from .._tables.table import Labels, Table
from .events import with_exclusive_groups, with_one_time
from .facts import first_faults, read_facts, read_kept
from .rows import Rows, stable_order

OPEN, VOID, SPLIT, NOT_BINARY = "not resolved", "voided", "paid out in part", "not a yes/no market"
_ALIASES, _TOKENS = ("alias", "slug", "yes_token"), ("yes_token", "no_token", "yes_name", "no_name")


def listed(
    table: Table,
    ids: Labels,
    payout: Floats,
    reason: NDArray[Any] | None = None,
    roles: Mapping[str, str | None] | None = None,
    **more: NDArray[Any],
) -> pd.DataFrame:
    """Return a row a market, from what YES paid in each row: 1, 0, a fraction, or NaN for `reason`.

    The facts come from the caller's columns, else those in `roles`, else the usual ones. `more` fills their gaps.
    """
    index = stable_order(ids.codes)
    rows = Rows(ids.names, {"market": ids.codes[index], "index": index})
    found = {role: table.find(role) for role in FACTS if NAMES[role] or table.chosen(role)}
    found |= {role: column for role, column in (roles or {}).items() if not table.chosen(role)}
    facts = read_facts(table, {role: column for role, column in found.items() if column}, rows)
    kept = {name: np.asarray(values) for name, values in read_kept(table).items()}
    for name, values in {"payout": payout, "reason": reason, **more, **kept}.items():
        if values is not None and (name in ("payout", *kept) or not pd.isna(values).all()):
            first = rows.first_known(values[index])
            facts[name] = np.where(pd.isna(facts[name]), first, facts[name]) if name in facts else first
    if "event_kind" in facts and not found["event_kind"]:  # A venue's flag does not say with which markets.
        facts["event_kind"] = np.where(pd.isna(facts.get("event_id")), None, facts["event_kind"])  # type: ignore[call-overload]
    faults = first_faults(table, rows)
    yes, no = (rows.reduce(np.minimum, np.where(payout[index] == paid, index, len(index))) for paid in (1, 0))
    for market in np.flatnonzero((np.maximum(yes, no) < len(index)) & (rows.sizes > 0)).tolist():
        faults.setdefault(
            market, f"its outcome is YES in row {table.number(yes[market])} and NO in row {table.number(no[market])}"
        )
    frame = pd.DataFrame(facts | {"fault": pd.Series(faults, range(len(ids.names)), object), "market": ids.names})
    return frame if rows.sizes.all() else frame[rows.sizes > 0]


def market_error(faults: Mapping[Any, str]) -> ReadError:
    others = f" ({len(faults) - 1:,} more markets have faults)" if len(faults) > 1 else ""
    return ReadError(f"market {min(faults)!r}: {faults[min(faults)]}{others}")


class Listing:
    """`markets` is indexed by id, in order. It has `outcome`, the `reason` for none, and any facts and kept columns."""

    def __init__(self, frames: list[pd.DataFrame], reading: Reading) -> None:
        frame = pd.concat(frames, ignore_index=True).set_index("market")
        if len(frames) > 1:
            paid = frame["payout"].groupby(level=0)
            frame = frame.groupby(level=0).first()
            clash = (paid.min() == 0) & (paid.max() == 1)
            frame["fault"] = frame["fault"].mask(clash, "its outcome is YES in one file and NO in another")
        fault, payout = frame.pop("fault"), frame.pop("payout")
        if reading.on_error == "raise" and fault.notna().any():
            raise market_error(fault.dropna().to_dict())
        outcome = payout.where(payout.isin([0, 1]) & fault.isna())
        why = frame.pop("reason").astype(object).fillna(OPEN).to_numpy() if "reason" in frame else OPEN
        reason = np.where(fault.notna(), fault, np.where(payout.isna(), why, np.where(outcome.isna(), SPLIT, None)))  # type: ignore[call-overload]
        self._names = frame.filter([*_ALIASES, *_TOKENS[1:]])
        frame = with_exclusive_groups(frame, outcome, reading)
        labels = pd.DataFrame({"outcome": outcome, "reason": pd.Series(reason, frame.index, object)})
        self.markets = with_one_time(labels.join(frame.drop(columns=self._names.columns)), reading)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        columns = [self._names[name] for name in _ALIASES if name in self._names]
        return {name: at for names in (*columns, self.markets.index) for at, name in enumerate(names.tolist())}

    def positions(self, ids: list[str]) -> Integers:
        """Find markets by id or by one of the venue's other names for them; -1 for one that is not listed."""
        return np.array([self._positions.get(name, -1) for name in ids], np.int64)

    @cached_property
    def tokens(self) -> dict[str, tuple[str, int]]:
        """Each token's market, and 1 if it is YES or -1."""
        columns = {
            side: self._names[name].dropna()
            for side, name in ((1, "yes_token"), (-1, "no_token"))
            if name in self._names
        }
        return {token: (str(market), side) for side, column in columns.items() for market, token in column.items()}

    def side_of(self, pair: str) -> int:
        """1 if "market:token", by the token's name or id, is YES; -1 if it is NO; 0 if it is not listed."""
        market, _, token = pair.partition(":")
        if token in self.tokens or "yes_name" not in self._names or (at := self._positions.get(market)) is None:
            return self.tokens.get(token, ("", 0))[1]
        return int(token == self._names["yes_name"].iat[at]) - int(token == self._names["no_name"].iat[at])
