"""The moments at which forecasts are made, and what each market showed at them."""

from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .. import _core
from .._common._arrays import Flags, Floats, Integers, places, ragged
from ..forecast._costs import Quotes
from ..histories._timeline import Timeline

Horizon: TypeAlias = float | str | timedelta

#: The horizon under which the cuts along each history are scored together.
ALL = "all"
#: The mid of a quote this wide says nothing.
_WIDEST_SPREAD = 0.25
_ROUNDING = 1e-6


class Cut(NamedTuple):
    horizon: Horizon
    #: When each market's forecast is made.
    moments: Floats
    #: Its bars by then, which its siblings may read even if it is not scored.
    kept: Integers
    is_scored: Flags


def is_share(horizon: Any) -> bool:
    return isinstance(horizon, Real) and not isinstance(horizon, np.timedelta64)


def describe(horizon: Any) -> str:
    if is_share(horizon):
        return "whole histories" if horizon == 1 else f"first {100 * horizon:g}% of each history"
    return "cuts along each history" if horizon == ALL else f"as of {horizon} before the event"


def moments_at(horizon: Any, timeline: Timeline, ends: Floats) -> Floats:
    """A share of the way from each event's first bar to its end, or a time before that end."""
    if is_share(horizon):
        if not 0 < horizon <= 1:
            raise ValueError(f"a horizon that is a number is a share of the bars, in (0, 1], not {horizon!r}")
        return np.asarray(np.minimum(ends - (1 - float(horizon)) * (ends - timeline.starts), ends))
    try:
        lead = pd.Timedelta(horizon)
    except (TypeError, ValueError):
        lead = None
    if not isinstance(lead, pd.Timedelta) or lead < pd.Timedelta(0) or str(horizon).replace(".", "").isdigit():
        raise ValueError(f"a horizon is a share in (0, 1] or a time before the event, such as '1D', not {horizon!r}")
    if not timeline.has_dates:
        raise ValueError(f"the horizon {horizon!r} needs a column 'time' of timestamps in X")
    return np.asarray(ends - lead.total_seconds())


class Prices:
    """The market's own readings at any cut, and the later price that they can be scored against."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._quotes = quotes = Quotes(timeline)
        # One print through a quote may be stray, and the mid is then the harder price to beat.
        bid, ask = quotes.holding(most_passes=1).values()
        is_tight = ask - bid < _WIDEST_SPREAD
        self._has_mid = bool(is_tight.any())
        self._mids = np.where(is_tight, (bid + ask) / 2, timeline.prices)
        self._final = timeline.at(timeline.ends)["bars"]
        is_reading = self._is_reading()
        self._readings = np.cumsum(is_reading)
        self._sides = self._on_offer(quotes.holding(), is_reading)

    def _is_reading(self) -> Any:
        timeline = self._timeline
        volume = np.full(len(self._mids), -1.0)
        if "volume" in timeline.frame:
            volumes = ragged(timeline.frame["volume"])  # They end with the last bar.
            shifts = np.repeat(timeline.firsts + timeline.bars - volumes.stops, volumes.stops - volumes.starts)
            volume[np.arange(len(shifts)) + shifts] = volumes.values
        return _core.is_trade(volume, np.append(False, np.diff(self._mids) != 0))

    def _on_offer(self, sides: dict[str, Floats], is_reading: Flags) -> dict[str, Floats]:
        """The quotes less those that may be stale, since an edge is likeliest to be seen at just those.

        A side is dropped if the last print lies beyond it. Both are dropped once the market has gone without a trade
        or a new quote for twice its mean gap between them so far.
        """
        if np.isnan(list(sides.values())).all():
            return sides
        timeline, (bid, ask) = self._timeline, sides.values()
        place, bar = places(timeline.bars), np.arange(len(bid))
        is_new = is_reading | (place == 0) | (np.abs(np.diff([bid, ask], prepend=np.nan)) > 0).any(axis=0)
        silence = bar - np.maximum.accumulate(np.where(is_new, bar, 0))
        count = np.cumsum(is_new)
        mean_gap = (place - silence + 1) / (count - count[bar - place] + 1)
        is_fresh = silence + 1 < 2 * mean_gap
        return {
            "bid": np.where(is_fresh & (timeline.prices > bid - _ROUNDING), bid, np.nan),
            "ask": np.where(is_fresh & (timeline.prices < ask + _ROUNDING), ask, np.nan),
        }

    def at(self, cut: Cut) -> dict[str, Floats]:
        """``price``; ``mid``, ``bid`` and ``ask`` if there are quotes; and ``later``, if the market traded again."""
        last_of = self._timeline.last_of
        found = {"price": last_of(self._timeline.prices, cut.kept)}
        if self._has_mid:
            found["mid"] = last_of(self._mids, cut.kept)
        is_live = self._quotes.are_current(cut.moments, cut.kept)
        found |= {name: np.where(is_live, last_of(side, cut.kept), np.nan) for name, side in self._sides.items()}
        trades_again = last_of(self._readings, self._final) > last_of(self._readings, cut.kept)
        return found | {"later": np.where(trades_again, last_of(self._mids, self._final), np.nan)}
