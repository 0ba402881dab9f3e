"""Each event's distribution over its outcomes."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..inference._events import event_distribution, event_summary
from ..plots._event import density_picture, shared_title
from ..plots._labels import ELLIPSIS, split_names
from ._markets import Markets
from ._words import quantity

MOST_EVENTS = 60
#: The page shows this many at once, and folds the rest away.
LEADING_EVENTS = 6
_MOST_OUTCOMES = 6


def _range(lower: Any, upper: Any, value: Any) -> str:
    if pd.isna(lower) and pd.isna(upper):
        return "Another outcome"
    if pd.isna(lower) or pd.isna(upper):
        return f"Up to {quantity(upper)}" if pd.isna(lower) else f"Above {quantity(lower)}"
    return f"{quantity(lower)} to {quantity(upper)}" if pd.isna(value) else quantity(value)


def _card(contracts: pd.DataFrame, outcomes: pd.DataFrame, summary: "pd.Series[Any]") -> dict[str, Any]:
    stem, rests = split_names(names := list(contracts["name"]))
    # A heading must hold most of a name, and leave out no word that they all have, which may be the subject.
    left_out = set.intersection(*(set(re.findall(r"[^\W\d]{4,}", rest)) for rest in rests))
    if 2 * len(stem) < min(map(len, names)) or left_out:
        stem, rests = "", names
    stem = re.sub(rf"(?:\s+-|:)\s+{ELLIPSIS}$", "", stem)  # "Who wins? - Ann" needs no gap to be filled.
    has_titles = contracts["title"].ne("").all()
    labels = dict(zip(contracts.index, rests, strict=True))
    shown = outcomes.iloc[np.sort(np.argsort(-outcomes["probability"].to_numpy(), kind="stable")[:_MOST_OUTCOMES])]
    rows = []
    outcome: Any
    for outcome in shown.itertuples():
        is_contract, is_range = pd.notna(outcome.market_id), pd.notna(outcome.lower) or pd.notna(outcome.upper)
        is_named = is_contract and (has_titles or not is_range)
        rows.append(
            {
                "label": labels[outcome.market_id] if is_named else _range(outcome.lower, outcome.upper, outcome.value),
                "probability": np.clip(outcome.probability, 1e-9, 1 - 1e-9),
                "price": contracts["price"][outcome.market_id] if is_contract else None,
            }
        )
    if outcomes["upper"].nunique() > 1 and has_titles:  # The rows are ranges, so the heading names the quantity.
        stem = shared_title(contracts)[0] or stem
    width = outcomes["upper"].diff().dropna().quantile(0.5)
    quantiles = [
        None if pd.isna(summary[name]) else quantity(summary[name], width if isinstance(width, float) else 0)
        for name in ("q5", "median", "q95")
    ]
    return {
        "stem": stem.replace(f" {ELLIPSIS}", f"\N{NO-BREAK SPACE}{ELLIPSIS}") if has_titles else "",
        "last_time": None if pd.isna(last := contracts["last_time"].max()) else last,
        "outcomes": rows,
        "others": (len(outcomes) - len(shown), outcomes["probability"].sum() - shown["probability"].sum()),
        "quantiles": quantiles,
    }


def describe_events(markets: Markets, order: "pd.Index[int]") -> dict[Hashable, dict[str, Any]]:
    """The first events, in this order of the markets, that have several contracts. Those in doubt come first."""
    table = markets.table.loc[order]
    table = table[table["is_read_together"] & table["is_usable"]]
    events = table["event"][table["event"].duplicated(keep=False)]
    chosen = pd.concat([events[table["estimate"].between(0.05, 0.95)], events]).unique()[:MOST_EVENTS]
    if len(chosen) == 0:
        return {}
    table = table[table["event"].isin(chosen)].sort_index()
    X = markets.frame.loc[table.index]
    outcomes = event_distribution(X, markets.model, **markets.settings)
    summaries = event_summary(X, markets.model, **markets.settings)
    cards: dict[Hashable, dict[str, Any]] = {}
    for number, event in enumerate(chosen):
        contracts, own = table[table["event"] == event], outcomes.loc[[event]].droplevel(0)
        is_drawn = number < LEADING_EVENTS and own["upper"].nunique() > 1
        density = density_picture(X.loc[contracts.index], own) if is_drawn else None
        cards[event] = _card(contracts, own, summaries.loc[event]) | {"number": number, "density": density}
    return cards
