"""Unusual episodes across a venue."""

import numpy as np
import pandas as pd

from .. import _core
from .._common._arguments import number
from .._common._run import RandomState, running
from ..histories._bars import bar_times
from ..histories._frame import Histories, OutcomePrior, as_frame
from ..histories._labels import events_of
from ..inference._infer import make_options
from ..models._source import ModelSource, resolve_source

#: In the order of the core's EpisodeKind.
KINDS = ("round_trip", "churn", "news", "stray_print")
LEVEL = 0.01


def scan(
    X: Histories,
    model: ModelSource = None,
    level: float = LEVEL,
    *,
    outcome_prior: OutcomePrior | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """Rank the unusual episodes in a venue's markets. They describe prices and volumes, and nobody's conduct.

    Each is measured against its own market's moves and volumes outside it. The column ``time`` lets it allow for the
    hour of the day, whose pattern it learns from all of X, and ``event_id`` for siblings that move together.
    A market needs 10 trades, and churn needs volume.

    Parameters
    ----------
    X : histories
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        It gives the posterior, and the venue's tick.
    level : float
        The largest p-value to list. At 1, each market's top episode of each kind is listed, however ordinary.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    n_jobs, random_state
        As for `infer`. Only the posterior of a model with free parameters is random.

    Returns
    -------
    DataFrame with a row for each episode, rarest first
        ``market_id``; ``kind``: ``round_trip``, ``churn``, ``news`` or ``stray_print``; the bars of its first and last
        trades, ``start`` and ``end``, with ``start_time`` and ``end_time`` if X has times; ``points``, from the price
        before it to its farthest print, or for news and churn to its last; ``volume``; ``relative_volume``, a trade's
        mean over that of the market's other trades; ``score``, higher for rarer; ``p_value``, the probability that an
        ordinary market as long has such an episode; ``posterior_peak``, how many points the posterior moved at most
        during it; and ``posterior_change``, how many were left at its end.
    """
    source, frame = resolve_source(model, outcome_prior), as_frame(X)
    packed = source.pack(frame)
    options = make_options("smc", random_state=random_state)
    events = events_of(frame, "event_id") if "event_id" in frame else np.empty(0, np.int64)
    with running(n_jobs) as run:
        found = _core.scan(source.model._core, packed.core, events, number("level", level), options, run)
    rows = found["market"].astype(np.int64)
    bars = {name: found[name].astype(np.int64) for name in ("start", "end")}
    times = {f"{name}_time": bar_times(frame, packed.lengths, rows, at) for name, at in bars.items()}
    return pd.DataFrame(
        {
            "market_id": packed.index.to_flat_index()[rows],
            "kind": np.array(KINDS, dtype=object)[found["kind"]],
            **bars,
            **{name: values for name, values in times.items() if values is not None},
            "points": 100 * found["size"],
            **{name: found[name] for name in ("volume", "relative_volume", "score", "p_value")},
            **{name: 100 * found[name] for name in ("posterior_peak", "posterior_change")},
        }
    )
