"""The section on each notable market."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..diagnostics import KLGapAnalyzer, StabilityAnalyzer
from ..histories._bars import bar_volumes, by_bar
from ..histories._optional import quotes
from ..inference._periods import posterior_path, type_probabilities
from ..models._source import ModelSource, Source
from ..moves._attribute import PARTS, attribute, attribute_moves
from . import _words
from ._chart import bar_labels, chart, spell_times
from ._events import read_together

_MOVES = 5
_EPISODES = 6


def describe_episodes(episodes: pd.DataFrame) -> pd.DataFrame:
    """`scan`'s table, with the words for each row."""
    when = [f"bar {bar}" for bar in episodes["start"]]
    if "start_time" in episodes and pd.api.types.is_datetime64_any_dtype(episodes["start_time"]):
        times = pd.DatetimeIndex(episodes["start_time"])
        spelt = iter(spell_times(times.dropna(), with_clock=not times.dropna().is_normalized))
        when = [bar if is_missing else next(spelt) for bar, is_missing in zip(when, times.isna(), strict=True)]
    return episodes.assign(
        when=when,
        name=episodes["kind"].map(_words.EPISODES),
        rarity=episodes["p_value"].map(_words.rarity),
        heavier=[
            "" if not np.isfinite(ratio) else f"{ratio:,.1f}\N{MULTIPLICATION SIGN}"
            for ratio in episodes["relative_volume"]
        ],
    )


def _paths(frame: pd.DataFrame, rows: "pd.Index[int]", given: ModelSource, settings: dict[str, Any]) -> pd.DataFrame:
    """Those of these markets and of the siblings that they are read with."""
    together = read_together(frame)
    needed = frame.index.isin(rows)
    if together.any():
        needed |= together & frame["event_id"].isin(frame["event_id"][needed & together])
    return posterior_path(frame[needed], given, **settings)


def describe_markets(
    frame: pd.DataFrame,
    summary: pd.DataFrame,
    episodes: pd.DataFrame,
    given: ModelSource,
    source: Source,
    settings: dict[str, Any],
) -> list[dict[str, Any]]:
    """What the template needs for each row of `summary`. Each analysis takes all the markets at once."""
    if summary.empty:
        return []
    paths = _paths(frame, summary.index, given, settings)
    X = frame.loc[summary.index].reset_index(drop=True).drop(columns="event_kind", errors="ignore")
    threads = settings.get("n_jobs")
    moves = attribute_moves(X, given, n_jobs=threads)
    if source.model.preparation.fair_price:
        kinds = pd.get_dummies(moves["hindsight_kind"], dtype=float)[list(PARTS)]
    else:
        kinds = type_probabilities(X, given, **settings).iloc[:, -len(source.model.types) :]
    tables = kinds, moves, StabilityAnalyzer(given, **settings).fit(X).sensitivity(X)
    gaps = KLGapAnalyzer(given, **settings).fit(X).analyze(X)
    shares = attribute(X, given, n_jobs=threads)

    sections = []
    each = zip(summary.itertuples(), gaps.itertuples(), *(_by_market(table, len(X)) for table in tables), strict=True)
    for row, (market, gap, own_kinds, own_moves, periods) in enumerate(each):
        path = paths.loc[market.Index]
        sides = {name: side.values for name, side in quotes(X.iloc[[row]]).items() if len(side.values) == len(path)}
        path = path.assign(volume=bar_volumes(X.iloc[[row]], len(path)), **sides)
        own_episodes = episodes[episodes["market_id"] == market.Index].head(_EPISODES)
        sections.append(
            {
                "row": market.Index,
                "kinds": list(kinds.columns),
                "chart": chart(path, own_kinds, own_episodes, market.estimate),
                "episodes": list(own_episodes.itertuples()),
                "shares": None if pd.isna(shares["lasting"][row]) else shares.loc[row],
                "moves": _largest_moves(path, own_moves),
                "ratings": _ratings(market, gap, periods) if len(periods) else [],
            }
        )
    return sections


def _by_market(table: pd.DataFrame, markets: int) -> Iterator[pd.DataFrame]:
    """Each market's rows, indexed by bar. The table is indexed by the market's position and the bar."""
    ends = np.searchsorted(table.index.get_level_values(0), np.arange(markets + 1))
    table = by_bar(table)
    return (table.iloc[start:stop] for start, stop in pairwise(ends))


def _largest_moves(path: pd.DataFrame, moves: pd.DataFrame) -> list[Any]:
    largest = moves.iloc[np.sort(np.argsort(-moves["points"].abs().to_numpy(), kind="stable")[:_MOVES])]
    bars = largest.index.to_numpy()
    return list(largest.assign(when=bar_labels(path, bars), volume=path["volume"].to_numpy()[bars]).itertuples())


def _ratings(market: Any, gap: Any, periods: pd.DataFrame) -> list[tuple[str, str, str]]:
    """Headings, ratings and reasons, from the analyzers' findings."""
    effect = expit(market.log_odds) - expit(market.log_odds - periods["influence"].to_numpy())
    # A higher price lengthens the move to it, and shortens the next.
    spread = _words.PRICE_NOISE * np.linalg.norm(np.diff(periods["by_move"].to_numpy(), append=0))
    noise_effect = (expit(market.log_odds + spread) - expit(market.log_odds - spread)) / 2
    return [
        ("Identifiability", *_words.identifiability(gap, len(periods), market.log_bf)),
        ("Stability", *_words.stability(np.abs(effect).max(), noise_effect)),
    ]
