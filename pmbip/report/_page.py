"""From histories to the page."""

import os
import warnings
from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._common._atomic import atomic_write
from ..histories._frame import Histories, OnError, as_frame
from ..inference._infer import infer
from ..models._source import ModelSource, resolve_source
from ..moves._checks import check_model
from ..moves._scan import LEVEL, scan
from . import _words
from ._details import describe_episodes, describe_markets
from ._events import MOST_EVENTS, describe_events
from ._summary import by_event, by_notability, departures, summarise
from ._template import render_page

DETAILS = 30
#: A browser takes seconds to lay out a table of this many rows.
MAX_MARKETS = 20_000
MAX_DETAILS = 1000
#: The rows of each table that leads the page.
_LEADING = 8
#: The model is checked on an even sample of the markets: a smaller one if that takes particles.
_MOST_CHECKED, _MOST_CHECKED_BY_TYPES = 1000, 40


def _chosen(markets: pd.DataFrame, details: int | Iterable[Hashable]) -> pd.DataFrame:
    """The markets that get a section. They come most notable first, and stay so."""
    usable = markets[markets["kind"] != "invalid"]
    if isinstance(details, Integral):
        if not 0 <= int(details) <= MAX_DETAILS:
            raise ValueError(f"details must lie in [0, {MAX_DETAILS:,}], not {details}")
        return usable.head(int(details))
    if isinstance(details, str) or not isinstance(details, Iterable):
        raise TypeError(f"details must be a number of markets or a list of their ids, not {details!r}")
    wanted = pd.Index(list(details), tupleize_cols=False)
    if len(unknown := wanted[~wanted.isin(markets["id"])]):
        raise ValueError(f"no market is called {unknown[0]!r}")
    return _chosen(usable[usable["id"].isin(wanted)], len(wanted))


def _by_position(frame: pd.DataFrame) -> pd.DataFrame:
    """Ids need not be unique, so the analyses know each market by its position."""
    if "event_id" in frame.index.names:
        frame = frame.assign(event_id=frame.index.get_level_values("event_id"))
    return frame.reset_index(drop=True).drop(columns="market_id", errors="ignore")


def render_report(
    X: Histories,
    model: ModelSource = None,
    *,
    details: int | Iterable[Hashable] = DETAILS,
    title: str = "Market report",
    on_error: OnError = "status",
    **options: Any,
) -> str:
    """The HTML that `write_report` writes."""
    source, frame = resolve_source(model, options.get("outcome_prior")), as_frame(X)
    if len(frame) > MAX_MARKETS:
        raise ValueError(f"a report holds at most {MAX_MARKETS:,} markets, not {len(frame):,}; report on a part")
    if source.forecaster is None:
        evidence = infer(frame, source.model, on_error=on_error, **options)
    elif options:
        raise ValueError(f"a fitted estimator brings its own settings, so {next(iter(options))} cannot be given")
    else:
        evidence = model.evidence(frame, on_error=on_error)
        options = {"n_jobs": model.n_jobs, "random_state": source.forecaster.seed}

    frame = _by_position(frame)
    summary = summarise(frame, evidence, source)
    frame = frame[summary["kind"] != "invalid"]
    settings: dict[str, Any] = {name: options[name] for name in ("n_jobs", "random_state") if name in options}
    settings["outcome_prior"] = source.outcome_prior
    episodes = describe_episodes(scan(frame, model, **settings))
    summary["n_episodes"] = np.bincount(episodes["market_id"].to_numpy(np.int64), minlength=len(summary))
    markets = by_notability(summary, episodes)
    chosen = _chosen(markets, details)
    summary["has_section"] = summary.index.isin(chosen.index)
    chosen = by_event(chosen)
    most_checked = _MOST_CHECKED if source.model.preparation.fair_price else _MOST_CHECKED_BY_TYPES
    checked = frame.iloc[:: len(frame) // most_checked + 1]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*contradict")  # The first pass has said so.
        events = describe_events(frame, pd.concat([chosen, markets.drop(chosen.index)]), model, settings)
        sections = describe_markets(frame, chosen, episodes, model, source, settings)

    rows = {market.Index: market for market in summary.astype(object).where(summary.notna(), None).itertuples()}
    return render_page(
        __package__,
        title=title,
        model=_words.model_name(source),
        estimate="Posterior" if source.forecaster is None else "Forecast",
        counts=summary["kind"].value_counts().to_dict(),
        threshold=_words.LEAST_DIFFERENCE,
        check=check_model(checked, model, **settings),
        markets=rows,
        order=by_event(markets).index,
        has_events=summary["event"].dropna().duplicated().any(),
        departures=departures(summary).index[:_LEADING],
        episodes=list(episodes.head(_LEADING).itertuples()),
        n_episodes=len(episodes),
        level=LEVEL,
        events=events,
        most_events=MOST_EVENTS,
        sections=sections,
    )


def write_report(
    X: Histories,
    path: str | os.PathLike[str],
    model: ModelSource = None,
    *,
    details: int | Iterable[Hashable] = DETAILS,
    title: str = "Market report",
    on_error: OnError = "status",
    **options: Any,
) -> None:
    """Write one HTML page: the top episodes and departures from the price, the events, and the markets.

    The page needs no network and no other file, and is written whole or not at all.

    Parameters
    ----------
    X : histories
        At most 20,000 markets. Titles, times, quotes and events are used if they are there.
    path : path
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        ``LatentTypeModel.market()`` by default. An estimator brings its own ``options``; the page shows its forecasts.
    details : int or list of market ids
        How many markets get a section, or which. The most notable are those that depart farthest from the price, or
        hold the rarest episodes.
    title : str
    on_error : {"status", "raise"}
        By default a faulty history keeps its row, which names the fault.
    **options
        Those of `infer`: ``outcome_prior``, ``method``, ``tol``, ``n_jobs``, ``random_state`` and so on.
    """
    with atomic_write(path) as stream:
        page = render_report(X, model, details=details, title=title, on_error=on_error, **options)
        stream.write(page.encode())
