"""How the contracts of an event relate: their kind, the range of a quantity that each pays on, and one time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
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
    "greater": rf"(?:above|over|(?:more|greater|higher) than|>|-t(?=-?[\d.]+$)) ?{_NUMBER}",
    "less": rf"(?:below|under|(?:less|fewer|lower) than|<) ?{_NUMBER}",
    "between": rf"(?:between {_NUMBER}{_UNIT}and|{_NUMBER}{_UNIT}(?:to|-|\u2013)) ?{_NUMBER}",
    "bare": rf"^{_NUMBER}%?$",
}
_RATE_CHANGE = r"^no change$|^(?P<size>\d+)(?P<more>\+)? ?bps? (?:(?P<down>decrease|cut)|increase|hike)$"
#: The columns of `bounds`.
BOUNDS = ("lower", "upper", "step")


class Strike(NamedTuple):
    type: str
    floor: float = np.nan
    cap: float = np.nan
    decimals: int = 0


def bounds(strikes: Sequence[Strike]) -> Floats:
    """Return the lower and upper bound of each contract of one event, and the quantity's step if the strikes state it.

    Brackets such as 70 to 71 and 72 to 73 leave gaps, so their quantity has a step and they meet halfway, at 71.5.
    Strikes that are one last digit apart, such as 4.1 and 4.2, state a step too. "At least 4.2" is then above 4.15.
    With no step, it is above a number just under 4.2, so that it holds that value on any grid that is given later.
    """
    numbers = sorted({x for strike in strikes for x in strike[1:3] if np.isfinite(x)})
    exponents = (int(Decimal(f"{x:.12g}").as_tuple().exponent) for x in numbers)
    step = 10.0 ** min([0, *exponents, *(-strike.decimals for strike in strikes)])
    types = {strike.type for strike in strikes}
    if "between" in types:
        brackets = sorted((strike for strike in strikes if strike.type == "between"), key=lambda one: one.floor)
        has_step = not any(one.cap == other.floor != other.cap for one, other in pairwise(brackets))
        # Gaps that are all alike may be a coarser step, as between 0 to 10k, 11k to 20k and 21k or more.
        caps = sorted(strike.cap for strike in strikes if strike.type in ("less_or_equal", "between"))
        floors = sorted(strike.floor for strike in strikes if strike.type in ("between", "greater_or_equal"))
        gaps = [round((floor - cap) / step, 0) for cap, floor in zip(caps, floors["less_or_equal" not in types :])]  # noqa: B905
        are_alike = len(gaps) > 1 and len(set(gaps)) == 1 and gaps[0] > 0
        if are_alike and not (np.divide(numbers, step).round() % gaps[0]).any():
            step = round(step * gaps[0], 12)
    else:
        has_step = bool(np.isclose(np.diff(numbers), step, atol=0).any())
    half = under = 0.5 * step * has_step
    if not has_step and "between" not in types:
        gap = min(np.diff(numbers).round(12), default=max([step, *np.abs(numbers)]))
        under = 10 ** np.floor(np.log10(gap) - 3)  # The core would round a bound within 0.0001 steps onto the grid.
    lower = {"greater": half * (types != {"greater"}), "greater_or_equal": -under, "between": -half}
    upper = {"less": -under, "less_or_equal": half, "between": half}
    ends = [(one.floor + lower.get(one.type, np.nan), one.cap + upper.get(one.type, np.nan)) for one in strikes]
    return np.array([[round(low, 12), round(high, 12), step if has_step else np.nan] for low, high in ends])


def decimals(text: str) -> int:
    """The digits after the point in the number that ends this text. "3.10" is stated in hundredths."""
    return len(match[1]) if (match := re.search(r"\.(\d{1,9})$", text[-40:])) else 0


def _number(text: str) -> float:
    return float(re.sub("[$,]", "", text).rstrip("kmb")) * 1000.0 ** ("kmb".find(text[-1]) + 1)


def stated_value(text: str) -> float:
    """The number in a text such as "4.2%" or "228,000", if it holds nothing else."""
    return _number(match[1]) if (match := re.fullmatch(_NUMBER + _UNIT, text.strip().lower()[:80])) else np.nan


def _strike(name: str) -> Strike | None:
    for kind, wording in _WORDINGS.items():
        if match := re.search(wording, name.lower()[:300]):
            texts = [text for text in match.groups() if text]
            return Strike(kind, _number(texts[0]), _number(texts[-1]), max(map(decimals, texts)))
    return None


def _worded_alike(strikes: list[Strike]) -> list[Strike]:
    """In a ladder such as "At least 4.25", "4.50", a bare number has its siblings' wording. Else it means "above"."""
    stated = {strike.type for strike in strikes} - {"bare"}
    wording = stated.pop() if len(stated) == 1 else "greater"
    return [strike._replace(type=wording) if strike.type == "bare" else strike for strike in strikes]


def _bracket(name: str) -> Strike | None:
    """As `_strike`, for an exclusive contract. There a bare number, or a change in a rate, is one value."""
    name = name.lower()[:300]
    if change := re.search(_RATE_CHANGE, name):
        size = float(change["size"] or 0) * (-1 if change["down"] else 1)
        kind = "between" if not change["more"] else "less_or_equal" if change["down"] else "greater_or_equal"
        return Strike(kind, size, size)
    if np.isfinite(value := stated_value(name)) and (name[-1:].isdigit() or name[-1:] in "%kmb" or "°" in name):
        return Strike("between", value, value, decimals(name.rstrip("%°fc ")))
    return _strike(name)


def named_brackets(names: Sequence[str]) -> Floats | None:
    """The `bounds` of exclusive contracts, if their names are ranges of one quantity that do not overlap."""
    strikes = [strike for strike in map(_bracket, names) if strike is not None]
    if len(strikes) < max(len(names), 2) or all(strike.type != "between" for strike in strikes):
        return None
    if any(strike.floor > strike.cap for strike in strikes):  # A score, such as 2-1.
        return None
    found = bounds(strikes)
    ends = np.where(np.isnan(found[:, :2]), [-np.inf, np.inf], found[:, :2])
    return found if (np.diff(ends[np.argsort(ends[:, 0])].ravel()) >= 0).all() else None


def by_event(events: Sequence[Any]) -> list[list[int]]:
    """The positions of each event's contracts."""
    positions = defaultdict(list)
    for position, event in enumerate(events):
        if isinstance(event, str):
            positions[event].append(position)
    return list(positions.values())


def with_stated_kind(markets: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Apply event_kind= to the markets that have no kind, and take their strikes from their names."""
    blank = pd.Series(None, markets.index, object)
    markets = markets.assign(**{name: blank for name in ("event_kind", "title") if name not in markets})
    is_open = markets["event_kind"].isna().to_numpy()
    markets["event_kind"] = markets["event_kind"].astype(object).where(~is_open, reading.event_kind)
    given = markets.reindex(columns=BOUNDS)
    ends = np.full(given.shape, np.nan)
    ids, titles = markets.index.tolist(), markets["title"].tolist()
    for event in by_event(markets["event_id"].where(is_open & given[["lower", "upper"]].isna().all(axis=1)).tolist()):
        options = [[name for name in (titles[at], ids[at].rpartition(":")[2]) if isinstance(name, str)] for at in event]
        names = [next(filter(_strike if reading.event_kind == "nested" else _bracket, own), "") for own in options]
        if reading.event_kind != "nested":
            ends[event] = np.nan if (found := named_brackets(names)) is None else found
        elif all(names):
            ends[event] = bounds(_worded_alike(list(filter(None, map(_strike, names)))))
        else:
            raise ReadError(
                f"market {ids[event[names.index('')]]!r}: its name gives no strike, such as 'Above 4.5'; give "
                "the columns lower or upper in a table of markets="
            )
    for name, values in zip(BOUNDS, ends.T, strict=True):
        markets[name] = given[name] if np.isnan(values).all() else given[name].fillna(pd.Series(values, markets.index))
    return markets.drop(columns=[name for name in ("title", *BOUNDS) if markets[name].isna().all()])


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
