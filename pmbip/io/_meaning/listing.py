"""A table of markets: their outcomes and facts, from one file or merged from several."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._common._arrays import Floats
from .._listing import OTHER_NAMES, Listing
from .._names import FACTS
from .._reading import ReadError, Reading
from .._tables.labels import Labels
from .._tables.table import Record, Table
from .events import with_exclusive_groups, with_one_time
from .facts import first_faults, read_facts, read_kept, read_kept_times
from .numbers import read_numbers
from .rows import Rows, stable_order

OPEN, VOID, SPLIT, NOT_BINARY = "not resolved", "voided", "paid out in part", "not a yes/no market"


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
    found = {role: table.find(role) for role in FACTS}
    found |= {role: column for role, column in (roles or {}).items() if not table.chosen(role)}
    facts = read_facts(table, {role: column for role, column in found.items() if column}, rows)
    kept = {name: np.asarray(values) for name, values in read_kept(table).items()} | read_kept_times(table)
    if taken := kept.keys() & {"outcome", "payout", "reason", "fault", "market"}:
        raise table.error(f"keep= cannot take {min(taken)!r} from a table of markets; rename the column to keep it")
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


def listed_records(table: Table, records: list[Record], **roles: str | None) -> pd.DataFrame:
    """As `listed`, from a record a market: its `row` and `market_id`, and any `payout`, `reason` and facts."""
    markets = table.expanded([{"payout": None, "reason": None} | record for record in records])
    reason = markets.labels("reason").map(lambda text: text or None)
    return listed(markets, markets.labels("market_id"), read_numbers(markets, "payout"), reason, roles)


def market_error(faults: Mapping[Any, str]) -> ReadError:
    others = f" ({len(faults) - 1:,} more markets have faults)" if len(faults) > 1 else ""
    return ReadError(f"market {min(faults)!r}: {faults[min(faults)]}{others}")


def merged(frames: list[pd.DataFrame], reading: Reading) -> Listing:
    """Make one table of those that `listed` gave, and settle each market's outcome or the reason that it has none."""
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
    names = frame.filter(OTHER_NAMES)
    facts = with_exclusive_groups(frame, outcome, reading).drop(columns=names.columns)
    labels = pd.DataFrame({"outcome": outcome, "reason": pd.Series(reason, frame.index, object)})
    return Listing(with_one_time(labels.join(facts), reading), names)
