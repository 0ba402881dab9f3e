"""The section on each notable market."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from .._bars import bar_volumes, by_bar
from .._periods import posterior_path, type_probabilities
from .._source import ModelSource, Source
from ..diagnostics import KLGapAnalyzer, StabilityAnalyzer
from . import _words
from ._chart import bar_labels, chart

_MOVES = 5


def describe_markets(
    frame: pd.DataFrame, summary: pd.DataFrame, given: ModelSource, source: Source, settings: dict[str, Any]
) -> list[dict[str, Any]]:
    """What the template needs for each row of `summary`. Each analysis takes all the markets at once."""
    if summary.empty:
        return []
    X = frame.iloc[summary.index].reset_index(drop=True)
    settings = {"outcome_prior": source.outcome_prior, **settings}
    analyzer = StabilityAnalyzer(source.model, **settings).fit(X)
    tables = posterior_path(X, given, **settings), type_probabilities(X, given, **settings), analyzer.sensitivity(X)
    gaps = KLGapAnalyzer(source.model, **settings).fit(X).analyze(X)
    names = [trader.name for trader in source.model.types]

    sections = []
    findings: Iterable[tuple[Any, Any, Any]] = zip(
        summary.itertuples(), gaps.itertuples(), analyzer.analyze(X).itertuples(), strict=True
    )
    for row, (market, gap, steadiness) in enumerate(findings):
        path, types, moves = (by_bar(table[table.index.get_level_values(0) == row]) for table in tables)
        types = types.iloc[:, -len(names) :]
        path["volume"] = bar_volumes(X.iloc[[row]], len(path))
        effect = pd.Series(expit(market.log_odds) - expit(market.log_odds - moves["influence"]), moves.index)
        bars = moves["influence"].abs().nlargest(_MOVES).index.to_numpy()
        sections.append(
            {
                "market": market,
                "types": names,
                "chart": chart(path, types, bars),
                "moves": _moves(path, types, effect, bars),
                "identifiability": _words.identifiability(gap, len(moves)),
                "stability": _words.stability(steadiness, analyzer.noise, np.abs(effect.to_numpy()).max(initial=0)),
            }
        )
    return sections


def _moves(path: pd.DataFrame, types: pd.DataFrame, effect: "pd.Series[float]", bars: Any) -> list[dict[str, Any]]:
    return [
        {
            "when": when,
            "before": path["price"][bar - 1],
            "after": path["price"][bar],
            "volume": path["volume"][bar],
            "type": types.loc[bar].idxmax(),
            "certainty": types.loc[bar].max(),
            "effect": effect[bar],
        }
        for bar, when in zip(bars, bar_labels(path, bars), strict=True)
    ]
