"""How the contracts of an event relate: their kind, the range of a quantity that each pays on, and one time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._common._arrays import Floats
from .._reading import ReadError, Reading

_NUMBER = r"(-?\$?\d[\d,]*\.?\d*[kmb]?\b)"
_UNIT = r"\s?(?:[%°]f?|[a-z]{1,10}\b)?\s?"
#: Kalshi's types of strike, and how a contract's name may say each.
_WORDINGS = {
    "greater_or_equal": rf"(?:at least|≥|>=|↑) ?{_NUMBER}|{_NUMBER}(?:\+|{_UNIT}or (?:above|more|higher|over|greater))",
    "less_or_equal": rf"(?:at most|≤|<=|↓) ?{_NUMBER}|{_NUMBER}{_UNIT}or (?:below|less|lower|under|fewer)",
    "greater": rf"(?:above|over|(?:more|greater|higher) than|>|-t(?=-?[\d.]+$)) ?{_NUMBER}|^{_NUMBER}%?$",
    "less": rf"(?:below|under|(?:less|fewer|lower) than|<) ?{_NUMBER}",
    "between": rf"(?:between {_NUMBER}{_UNIT}and|{_NUMBER}{_UNIT}(?:to|-|\u2013)) ?{_NUMBER}",
}


class Strike(NamedTuple):
    type: str
    floor: float = np.nan
    cap: float = np.nan


def bounds(strikes: Sequence[Strike]) -> Floats:
    """Return the (lower, upper] of each contract of one event.

    Brackets such as 70 to 71 and 72 to 73 are on a quantity that is rounded, so they meet halfway, at 71.5. So are
    strikes such as "at least 1" and "at least 2", which are one last digit apart and pay on the strike itself.
    """
    numbers = sorted({x for strike in strikes for x in strike[1:] if np.isfinite(x)})
    step = 10.0 ** min([0, *(int(Decimal(f"{x:.12g}").as_tuple().exponent) for x in numbers)])
    if brackets := [strike for strike in strikes if strike.type == "between"]:
        is_rounded = not any(one.floor == other.cap != one.cap for one in brackets for other in brackets)
    else:
        is_inclusive = any(strike.type.endswith("or_equal") for strike in strikes)
        is_rounded = is_inclusive and bool(np.isclose(np.diff(numbers), step).any())
    half = 0.5 * step * is_rounded
    lower = {"greater": half, "greater_or_equal": -half, "between": -half}
    upper = {"less": -half, "less_or_equal": half, "between": half}
    ends = [(floor + lower.get(kind, np.nan), cap + upper.get(kind, np.nan)) for kind, floor, cap in strikes]
    return np.array([[round(end, 12) for end in pair] for pair in ends])


def _strike(name: str) -> Strike | None:
    for kind, wording in _WORDINGS.items():
        if match := re.search(wording, name.lower()[:300]):
            texts = [re.sub("[$,]", "", text) for text in match.groups() if text]
            values = [float(text.rstrip("kmb")) * 1000.0 ** ("kmb".find(text[-1]) + 1) for text in texts]
            return Strike(kind, values[0], values[-1])
    return None


def by_event(events: Sequence[Any]) -> list[list[int]]:
    """The positions of each event's contracts."""
    positions = defaultdict(list)
    for position, event in enumerate(events):
        if isinstance(event, str):
            positions[event].append(position)
    return list(positions.values())


def with_stated_kind(markets: pd.DataFrame, files: Sequence[str], reading: Reading) -> pd.DataFrame:
    """Apply event_kind= to the markets that have no kind, and take their strikes from their names."""
    blank = pd.Series(None, markets.index, object)
    markets = markets.assign(**{name: blank for name in ("event_id", "event_kind", "title") if name not in markets})
    is_open = markets["event_kind"].isna().to_numpy()
    markets["event_id"] = markets["event_id"].astype(object).where(markets["event_id"].notna(), np.array(files, object))
    markets["event_kind"] = markets["event_kind"].astype(object).where(~is_open, reading.event_kind)
    ends = np.array(markets.reindex(columns=["lower", "upper"]), float)
    ids, titles = markets.index.tolist(), markets["title"].tolist()
    for event in by_event(markets["event_id"].where(is_open & np.isnan(ends).all(axis=1)).tolist()):
        strikes = [_strike(titles[at]) if isinstance(titles[at], str) else None for at in event]
        strikes = [strike or _strike(ids[at].rpartition(":")[2]) for strike, at in zip(strikes, event, strict=True)]
        found = [strike for strike in strikes if strike is not None]
        if reading.event_kind == "nested" and len(found) < len(event):
            raise ReadError(
                f"market {ids[event[strikes.index(None)]]!r}: its name gives no strike, such as 'Above 4.5'; give "
                "the columns lower or upper in a table of markets="
            )
        if len(found) == len(event) and (reading.event_kind == "nested" or any(s.type == "between" for s in found)):
            ends[event] = bounds(found)
    markets = markets.assign(lower=ends[:, 0], upper=ends[:, 1])
    return markets.drop(columns=[name for name in ("title", "lower", "upper") if markets[name].isna().all()])


def with_exclusive_groups(markets: pd.DataFrame, outcome: "pd.Series[float]", reading: Reading) -> pd.DataFrame:
    """Divide an event that holds several groups of exclusive contracts, and report those in which several paid."""
    if "event_id" in markets and "event_kind" in markets:
        if "exclusive_group" in markets:
            group, event = markets["exclusive_group"], markets["event_id"]
            is_apart = (group.groupby(event).transform("nunique") > 1) & group.notna()
            markets = markets.assign(event_id=event.mask(is_apart, event.astype(str) + ":" + group.astype(str)))
        paid = outcome.groupby(markets["event_id"].where(markets["event_kind"] == "exclusive")).sum()
        reading.note("events stated to be exclusive in which several contracts paid", (paid > 1).sum(), surprise=True)
    return markets.drop(columns="exclusive_group", errors="ignore")


def with_one_time(markets: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Once one contract's outcome begins to be known, its siblings' prices show it: all get the earliest event_time."""
    if "event_id" not in markets or "event_time" not in markets:
        return markets
    own = markets["event_time"]
    earliest = own.groupby(markets["event_id"]).transform("min").fillna(own)
    reading.note("markets given their event's earliest event_time", ((earliest != own) & earliest.notna()).sum())
    return markets.assign(event_time=earliest)
