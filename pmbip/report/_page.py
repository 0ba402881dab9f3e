"""From histories to the page."""

import os
import warnings
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._common._atomic import atomic_write
from ..histories._frame import Histories, OnError, as_frame
from ..inference._infer import infer
from ..models._source import ModelSource, resolve_source
from ..moves._checks import ModelCheck, check_model
from ..moves._scan import scan
from . import _estimates, _stories
from ._details import describe_markets
from ._events import LEADING_EVENTS, describe_events
from ._markets import Markets, one_for_each_event, span_for, summarise
from ._template import render_page
from ._traders import judge_traders

DETAILS = 30
#: A browser takes seconds to lay out a table of this many rows.
MAX_MARKETS = 20_000
MAX_DETAILS = 1000
#: How many episodes get a chart, and the length of each list.
_DRAWN, _LISTED = 4, 6
#: The model is checked on an even sample of the markets: a smaller one if that takes particles.
_MOST_CHECKED, _MOST_CHECKED_BY_TYPES = 1000, 40


def _by_position(frame: pd.DataFrame) -> pd.DataFrame:
    """Ids need not be unique, so the analyses know each market by its position."""
    if "event_id" in frame.index.names:
        frame = frame.assign(event_id=frame.index.get_level_values("event_id"))
    return frame.reset_index(drop=True).drop(columns="market_id", errors="ignore")


def _read(X: Histories, model: ModelSource, on_error: OnError, options: dict[str, Any]) -> Markets:
    source, frame = resolve_source(model, options.get("outcome_prior")), as_frame(X)
    if len(frame) > MAX_MARKETS:
        raise ValueError(f"a report holds at most {MAX_MARKETS:,} markets, not {len(frame):,}; report on a part")
    evaluate: Callable[..., pd.DataFrame] = partial(infer, model=source.model, **options)
    if source.forecaster is not None:
        if options:
            raise ValueError(f"a fitted estimator brings its own settings, so {next(iter(options))} cannot be given")
        evaluate, options = model.evidence, {"n_jobs": model.n_jobs, "random_state": source.forecaster.seed}
    evidence, frame = evaluate(frame, on_error=on_error), _by_position(frame)
    table = summarise(frame, evidence, source)
    settings: dict[str, Any] = {name: options[name] for name in ("n_jobs", "random_state") if name in options}
    settings["outcome_prior"] = source.outcome_prior
    return Markets(frame[table["is_usable"]], table, model, source, settings, evaluate)


def _by_notability(table: pd.DataFrame, *lists: Any) -> "pd.Index[int]":
    """The markets of these lists come first, then the most traded, and last those that could not be used."""
    place = np.full(len(table), np.inf)
    listed = pd.unique(np.concatenate(lists).astype(np.int64))
    place[listed] = np.arange(len(listed))
    return table.index[np.lexsort((-table["jump"], -table["volume"], place, ~table["is_usable"]))]


def _by_event(table: pd.DataFrame, order: "pd.Index[int]") -> "pd.Index[int]":
    """Each event's contracts move up to join the first of them."""
    events, places = table["event"][order], np.arange(len(order))
    first = pd.Series(places).groupby(pd.factorize(events)[0]).transform("min")
    return order[np.argsort(np.where(events.isna(), places, first), kind="stable")]


def _chosen(table: pd.DataFrame, details: int | Iterable[Hashable]) -> "pd.Index[int]":
    """The markets that get a section, in the table's order."""
    usable = table[table["is_usable"]]
    if isinstance(details, Integral):
        if not 0 <= int(details) <= MAX_DETAILS:
            raise ValueError(f"details must lie in [0, {MAX_DETAILS:,}], not {details}")
        return usable.index[: int(details)]
    if isinstance(details, str) or not isinstance(details, Iterable):
        raise TypeError(f"details must be a number of markets or a list of their ids, not {details!r}")
    wanted = pd.Index(list(details), tupleize_cols=False)
    if len(unknown := wanted[~wanted.isin(table["id"])]):
        raise ValueError(f"no market is called {unknown[0]!r}")
    return _chosen(usable[usable["id"].isin(wanted)], len(wanted))


def _check(markets: Markets) -> ModelCheck:
    most = _MOST_CHECKED if markets.source.model.preparation.fair_price else _MOST_CHECKED_BY_TYPES
    return check_model(markets.frame.iloc[:: len(markets.frame) // most + 1], markets.model, **markets.settings)


def _fields(markets: Markets, trades: pd.DataFrame | None, details: int | Iterable[Hashable]) -> dict[str, Any]:
    table, has_times = markets.table, markets.table["last_time"].notna().any()
    traders = None if trades is None else judge_traders(trades, table)
    episodes = scan(markets.frame, markets.model, trades=traders.trades if traders else None, **markets.settings)
    span = span_for((table["last_time"] - table["first_time"]).median()) if has_times else None
    changes = table[:0] if span is None else _stories.latest_changes(markets, span).head(_LISTED)
    departures = _estimates.departures(table)
    leading = one_for_each_event(departures).index[:_LISTED]
    order = _by_notability(table, episodes["market_id"][: _DRAWN + _LISTED], changes.index, leading)
    chosen = _chosen(table.loc[order], details)
    table = table.assign(has_section=table.index.isin(chosen), note=list(map(_estimates.note, table.itertuples())))
    top = list(episodes.head(_DRAWN + _LISTED).itertuples())
    return {
        "model": _estimates.model_name(markets.source),
        "markets": {row.Index: row for row in table.astype(object).where(table.notna(), None).itertuples()},
        "order": _by_event(table, order),
        "n_unusable": len(table) - len(markets.frame),
        "n_events": table["event"].nunique() + table["event"].isna().sum(),
        "dates": (table["first_time"].min(), table["last_time"].max()) if has_times else None,
        "volume": table["volume"].sum(),
        "stories": [_stories.tell_and_draw(markets, episode) for episode in top[:_DRAWN]],
        "briefs": [_stories.tell(markets, episode) for episode in top[_DRAWN:]],
        "span": span,
        "changes": list(changes.itertuples()),
        "n_departures": len(departures),
        "least_difference": _estimates.LEAST_DIFFERENCE,
        "departures": leading,
        "reasons": _estimates.explain(markets, leading.union(chosen.intersection(departures.index))),
        "traders": traders and traders.describe(),
        "trading": {row: traders.in_market(row) for row in chosen} if traders else {},
        "events": describe_events(markets, order),
        "leading_events": LEADING_EVENTS,
        "sections": describe_markets(markets, _by_event(table, chosen), episodes),
        "check": _check(markets),
    }


def render_report(
    X: Histories,
    model: ModelSource = None,
    *,
    trades: pd.DataFrame | None = None,
    details: int | Iterable[Hashable] = DETAILS,
    title: str = "Market report",
    on_error: OnError = "status",
    **options: Any,
) -> str:
    """The HTML that `write_report` writes."""
    markets = _read(X, model, on_error, options)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*contradict")  # The first pass has said so.
        return render_page(__package__, title=title, **_fields(markets, trades, details))


def write_report(
    X: Histories,
    path: str | os.PathLike[str],
    model: ModelSource = None,
    *,
    trades: pd.DataFrame | None = None,
    details: int | Iterable[Hashable] = DETAILS,
    title: str = "Market report",
    on_error: OnError = "status",
    **options: Any,
) -> None:
    """Write one HTML page: what happened in these markets, who traded, and where the prices stand.

    The page needs no network and no other file, and is written whole or not at all.

    Parameters
    ----------
    X : histories
        At most 20,000 markets. Titles, times, quotes and events are used if they are there.
    path : path
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        ``LatentTypeModel.market()`` by default. An estimator brings its own ``options``; the page shows its forecasts.
    trades : DataFrame, optional
        Trades that name their ``trader``, as from `read_trades`. They add the part on who traded. Those of other
        markets, and those after a market's last bar, are left out.
    details : int or list of market ids
        How many markets get a section, or which. Those that the top of the page names come first, and then the most
        traded.
    title : str
    on_error : {"status", "raise"}
        By default a faulty history keeps its row, which names the fault.
    **options
        Those of `infer`: ``outcome_prior``, ``method``, ``tol``, ``n_jobs``, ``random_state`` and so on.
    """
    with atomic_write(path) as stream:
        page = render_report(X, model, trades=trades, details=details, title=title, on_error=on_error, **options)
        stream.write(page.encode())
