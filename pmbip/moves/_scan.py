"""The episodes that stand out across a venue."""

from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._common._arguments import count, number
from .._common._run import RandomState, running
from ..histories._bars import bar_times
from ..histories._frame import Histories, OutcomePrior, as_frame
from ..histories._labels import events_of
from ..inference._infer import make_options
from ..models._source import ModelSource, resolve_source
from ._concentration import concentration

#: In the order of the core's EpisodeKind.
KINDS = ("round_trip", "churn", "news", "stray_print", "jump")
LEVEL, TOP = 0.01, 10


def scan(
    X: Histories,
    model: ModelSource = None,
    level: float | None = None,
    *,
    top: int | None = None,
    trades: pd.DataFrame | None = None,
    outcome_prior: OutcomePrior | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """List the spikes, jumps and bursts of volume in a venue's markets, the most important first.

    What happens at one time in one ``event_id`` is one episode, and the contract in which it matters most describes it.
    The column ``time`` lets the scan allow for the hour of the day, whose pattern it learns from all of X. A market
    needs 10 trades, and churn needs volume. Episodes describe prices and volumes, and nobody's conduct.

    Parameters
    ----------
    X : histories
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        It gives the posterior, and the venue's tick.
    level : float, optional
        Every episode with a p-value of at most this is flagged and listed. The default is 0.01. At 1, the table has
        each market's top episode of each kind, however ordinary, and none is merged with another.
    top : int, optional
        This many of the most important episodes are listed even if they are not flagged, provided that a plain random
        walk would seldom have them. The default is 10, or 0 if `level` is given.
    trades : DataFrame, optional
        Trades with a ``trader``, as `read_trades` gives them. They tell how concentrated each episode was.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    n_jobs, random_state
        As for `infer`. Only the posterior of a model with free parameters is random.

    Returns
    -------
    DataFrame with a row for each episode
        market_id, event_id
            The contract that describes it, and its event if X has events.
        kind
            ``round_trip``, ``churn``, ``news``, ``stray_print``, or ``jump`` for one at either end of a history, where
            too few trades tell news from a stray print.
        start, peak, end
            The bars of its first trade, its farthest print and its last trade. If X has times, ``start_time``,
            ``peak_time`` and ``end_time`` give theirs.
        price_from, price_peak, price_to
            The price before it, at its peak and at its end.
        points
            From ``price_from`` to the peak of a round trip or a stray print, and otherwise to the end.
        volume, relative_volume
            Its volume, and its mean volume a trade over that of the market's other trades.
        money, event_money
            The sum of price times volume in that contract, and in all of the event's.
        sibling_id, sibling_from, sibling_peak
            The event's other contract that moved farthest meanwhile, if any moved, and its prices.
        importance
            The points that the price travelled, discounted if little was at stake or the episode is ordinary.
        score, p_value, flagged
            ``p_value`` is the probability that an ordinary market as long has such an episode, ``score`` is higher for
            a rarer one, and ``flagged`` says whether it reaches `level`.
        posterior_peak, posterior_change
            How many points the posterior moved at most during it, and how many were left at its end.
        n_traders, top_trader, top_share
            Given `trades`: how many traders took part as takers, the one who took most, and that one's share.
            A round trip or a stray print counts only up to its peak, since others usually bring the price back.
    """
    source, frame = resolve_source(model, outcome_prior), as_frame(X)
    packed = source.pack(frame)
    options = make_options("smc", random_state=random_state)
    top = count("top", (TOP if level is None else 0) if top is None else top)
    level = LEVEL if level is None else number("level", level)
    with running(n_jobs) as run:
        found = _core.scan(
            source.model._core, packed.core, events_of(frame, "event_id"), _core.Listing(level, top), options, run
        )
    rows, markets = found["market"].astype(np.int64), packed.index.to_flat_index()
    bars = {name: found[name].astype(np.int64) for name in ("start", "peak", "end")}
    times = {f"{name}_time": bar_times(frame, packed.lengths, rows, at) for name, at in bars.items()}

    def columns(*names: str, scale: float = 1) -> dict[str, Any]:
        return {name: scale * found[name] for name in names}

    table = pd.DataFrame(
        {
            "market_id": markets[rows],
            **({"event_id": frame["event_id"].array[rows]} if "event_id" in frame else {}),
            "kind": np.array(KINDS, dtype=object)[found["kind"]],
            **bars,
            **{name: values for name, values in times.items() if values is not None},
            **columns("price_from", "price_peak", "price_to"),
            "points": 100 * found["size"],
            **columns("volume", "relative_volume", "money", "event_money"),
            "sibling_id": np.where(found["sibling"] < 0, np.array(None), markets.to_numpy(object)[found["sibling"]]),
            **columns("sibling_from", "sibling_peak"),
            **columns("importance", scale=100),
            **columns("score", "p_value"),
            "flagged": found["p_value"] <= level,
            **columns("posterior_peak", "posterior_change", scale=100),
        }
    )
    if trades is None:
        return table
    last = np.where(table["kind"].isin(["round_trip", "stray_print"]), bars["peak"], bars["end"])
    before, first, until = (
        bar_times(frame, packed.lengths, rows, at) for at in (bars["start"] - 1, bars["start"], last)
    )
    return table.join(concentration(trades, markets, rows, before, first, until))
