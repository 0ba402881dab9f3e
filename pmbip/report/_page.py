"""From histories to the page."""

import os
from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._common._atomic import atomic_write
from ..histories._frame import Histories, OnError, as_frame
from ..inference._infer import infer
from ..models._source import ModelSource, resolve_source
from . import _words
from ._details import describe_markets
from ._summary import summarise
from ._template import page_template

DETAILS = 30
#: A browser takes seconds to lay out a table of this many rows.
MAX_MARKETS = 20_000
MAX_DETAILS = 1000


def _chosen(summary: pd.DataFrame, details: int | Iterable[Hashable]) -> list[int]:
    """The rows that get a section, most notable first."""
    if isinstance(details, Integral):
        if not 0 <= int(details) <= MAX_DETAILS:
            raise ValueError(f"details must lie in [0, {MAX_DETAILS:,}], not {details}")
        return list(summary["notability"].dropna().nlargest(int(details)).index)
    if isinstance(details, str) or not isinstance(details, Iterable):
        raise TypeError(f"details must be a number of markets or a list of their ids, not {details!r}")
    wanted = pd.Index(list(details), tupleize_cols=False)
    if len(unknown := wanted[~wanted.isin(summary["id"])]):
        raise ValueError(f"no market is called {unknown[0]!r}")
    return _chosen(summary[summary["id"].isin(wanted)], len(wanted))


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

    summary = summarise(frame, evidence, source)
    rows = _chosen(summary, details)
    settings: dict[str, Any] = {name: options[name] for name in ("n_jobs", "random_state") if name in options}
    sections = describe_markets(frame, summary.loc[rows], model, source, settings)
    summary["has_section"] = summary.index.isin(rows)

    page = page_template(__package__).render(
        title=title,
        model=_words.model_name(source),
        estimate="Posterior" if source.forecaster is None else "Forecast",
        counts=summary["kind"].value_counts().to_dict(),
        threshold=_words.LEAST_DIFFERENCE,
        markets=summary.sort_values("notability", ascending=False, kind="stable").replace(np.nan, None).itertuples(),
        n_markets=len(summary),
        sections=sections,
    )
    return page + "\n"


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
    """Write one HTML page: a sortable table of all the markets, and a section on each of the most notable.

    The page needs no network and no other file, and is written whole or not at all.

    Parameters
    ----------
    X : histories
        At most 20,000 markets. The columns ``title`` and ``time`` are used if they are there.
    path : path
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        ``LatentTypeModel.market()`` by default. An estimator brings its own ``options``; the page shows its forecasts.
    details : int or list of market ids
        How many markets get a section, or which. The most notable are those whose history departs furthest from the
        price, or holds the largest jump.
    title : str
    on_error : {"status", "raise"}
        By default a faulty history keeps its row, which names the fault.
    **options
        Those of `infer`: ``outcome_prior``, ``method``, ``tol``, ``n_jobs``, ``random_state`` and so on.
    """
    with atomic_write(path) as stream:
        page = render_report(X, model, details=details, title=title, on_error=on_error, **options)
        stream.write(page.encode())
