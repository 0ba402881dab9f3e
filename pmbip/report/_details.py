"""The section on each notable market."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..diagnostics import KLGapAnalyzer, StabilityAnalyzer
from ..histories._bars import bar_volumes, by_bar
from ..inference._periods import posterior_path, type_probabilities
from ..models._source import ModelSource, Source
from . import _words
from ._chart import bar_labels, chart

_MOVES = 5


def describe_markets(
    frame: pd.DataFrame, summary: pd.DataFrame, given: ModelSource, source: Source, settings: dict[str, Any]
) -> list[dict[str, Any]]:
    """What the template needs for each row of `summary`. Each analysis takes all the markets at once."""
    if summary.empty:
        return []
    X = frame.iloc[summary.index].reset_index(drop=True).drop(columns="market_id", errors="ignore")
    settings = {"outcome_prior": source.outcome_prior, **settings}
    analyzer = StabilityAnalyzer(source.model, **settings).fit(X)
    tables = posterior_path(X, given, **settings), type_probabilities(X, given, **settings), analyzer.sensitivity(X)
    gaps = KLGapAnalyzer(source.model, **settings).fit(X).analyze(X)
    names = [trader.name for trader in source.model.types]

    sections = []
    each = zip(summary.itertuples(), gaps.itertuples(), *(_by_market(table, len(X)) for table in tables), strict=True)
    for row, (market, gap, path, types, moves) in enumerate(each):
        path = path.assign(volume=bar_volumes(X.iloc[[row]], len(path)))
        sections.append(_section(market, gap, path, types.iloc[:, -len(names) :], moves))
    return sections


def _by_market(table: pd.DataFrame, markets: int) -> Iterator[pd.DataFrame]:
    """Each market's rows, indexed by bar. The table is indexed by the market's position and the bar."""
    ends = np.searchsorted(table.index.get_level_values(0), np.arange(markets + 1))
    table = by_bar(table)
    return (table.iloc[start:stop] for start, stop in pairwise(ends))


def _section(market: Any, gap: Any, path: pd.DataFrame, types: pd.DataFrame, moves: pd.DataFrame) -> dict[str, Any]:
    """`types` and `moves` have a row for each period."""
    influence = moves["influence"].to_numpy()
    effect = expit(market.log_odds) - expit(market.log_odds - influence)
    leading = np.argsort(-np.abs(influence), kind="stable")[:_MOVES]
    bars = moves.index.to_numpy()[leading]
    price, volume, shares = path["price"].to_numpy(), path["volume"].to_numpy(), types.to_numpy()
    # A higher price lengthens the move to it, and shortens the next.
    spread = _words.PRICE_NOISE * np.linalg.norm(np.diff(moves["by_move"].to_numpy(), append=0))
    noise_effect = (expit(market.log_odds + spread) - expit(market.log_odds - spread)) / 2
    return {
        "market": market,
        "types": list(types.columns),
        "chart": chart(path, types, bars),
        "moves": [
            {
                "when": when,
                "before": price[bar - 1],
                "after": price[bar],
                "volume": volume[bar],
                "type": types.columns[shares[period].argmax()],
                "certainty": shares[period].max(),
                "effect": effect[period],
            }
            for period, bar, when in zip(leading, bars, bar_labels(path, bars), strict=True)
        ],
        "identifiability": _words.identifiability(gap, len(moves), market.log_bf),
        "stability": _words.stability(np.abs(effect).max(initial=0), noise_effect),
    }
