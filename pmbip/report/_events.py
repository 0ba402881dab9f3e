"""Each event's distribution over its outcomes."""

from collections.abc import Hashable
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from ..inference._events import event_distribution, event_summary
from ..models._source import ModelSource

MOST_EVENTS = 60
_MOST_OUTCOMES = 12
_ANOTHER = "Another outcome"


def read_together(frame: pd.DataFrame) -> "pd.Series[bool]":
    """Which markets have an event of a stated kind."""
    if "event_kind" not in frame or "event_id" not in frame:
        return pd.Series(False, frame.index)
    return frame["event_kind"].notna() & frame["event_id"].notna()


def _spell(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value.day} {value:%b %Y}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _label(outcome: Any, summary: pd.DataFrame) -> str:
    lower, upper = (None if pd.isna(bound) else _spell(bound) for bound in (outcome.lower, outcome.upper))
    if lower or upper:
        return f"{lower} to {upper}" if lower and upper else f"Above {lower}" if lower else f"Up to {upper}"
    if pd.isna(outcome.market_id):
        return _ANOTHER
    return str(summary["title"][outcome.market_id] or summary["id"][outcome.market_id])


def _without_common_start(labels: list[str]) -> list[str]:
    """Sibling titles tend to differ only at their ends, for which a narrow column would have no room."""
    words = [label.split() for label in labels if label != _ANOTHER]
    common = takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))
    shared = min(len(list(common)), min(map(len, words), default=0) - 2)
    if len(words) < 2 or shared < 1:
        return labels
    return [
        label if label == _ANOTHER else " ".join(["\N{HORIZONTAL ELLIPSIS}", *label.split()[shared:]])
        for label in labels
    ]


def describe_events(
    frame: pd.DataFrame, markets: pd.DataFrame, model: ModelSource, settings: dict[str, Any]
) -> dict[Hashable, dict[str, Any]]:
    """The first events of `markets` that have several contracts. Both tables are indexed by the markets' positions."""
    X = frame[read_together(frame)]
    events = markets["event"][markets.index.isin(X.index)]
    chosen = events[events.duplicated(keep=False)].unique()[:MOST_EVENTS]
    if len(chosen) == 0:
        return {}
    X = X[X["event_id"].isin(chosen)]
    outcomes, quantities = event_distribution(X, model, **settings), event_summary(X, model, **settings)
    described: dict[Hashable, dict[str, Any]] = {}
    for number, event in enumerate(chosen):
        rows, quantity = outcomes.loc[event], quantities.loc[event]
        shown = rows.iloc[np.sort(np.argsort(-rows["probability"].to_numpy(), kind="stable")[:_MOST_OUTCOMES])]
        labels = _without_common_start([_label(outcome, markets) for outcome in shown.itertuples()])
        described[event] = {
            "number": number,
            "outcomes": [
                {
                    "label": label,
                    "probability": np.clip(outcome.probability, 1e-9, 1 - 1e-9),
                    "price": None if pd.isna(outcome.market_id) else markets["price"][outcome.market_id],
                }
                for label, outcome in zip(labels, shown.itertuples(), strict=True)
            ],
            "others": (len(rows) - len(shown), rows["probability"].sum() - shown["probability"].sum()),
            "quantiles": None
            if pd.isna(quantity["median"])
            else [_spell(quantity[q]) for q in ("q5", "median", "q95")],
        }
    return described
