"""The moments at which forecasts are made, and what each market showed at them."""

from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .. import _core
from .._common._arrays import Floats, Integers, ragged
from ..forecast._costs import Quotes
from ..histories._timeline import Timeline

Horizon: TypeAlias = float | str | timedelta

#: The horizon under which the cuts along each history are scored together.
ALL = "all"
#: The mid of a quote this wide says nothing.
_WIDEST_SPREAD = 0.25


class Cut(NamedTuple):
    horizon: Horizon
    #: When each market's forecast is made.
    moments: Floats
    #: Its bars by then. A market with none is left out.
    kept: Integers


def is_share(horizon: Any) -> bool:
    return isinstance(horizon, Real) and not isinstance(horizon, np.timedelta64)


def describe(horizon: Any) -> str:
    if is_share(horizon):
        return "whole histories" if horizon == 1 else f"first {100 * horizon:g}% of each history"
    return "cuts along each history" if horizon == ALL else f"as of {horizon} before the event"


def _lead(horizon: Horizon) -> float:
    try:
        lead = pd.Timedelta(horizon)
    except (TypeError, ValueError):
        lead = None
    if not isinstance(lead, pd.Timedelta) or lead < pd.Timedelta(0) or str(horizon).replace(".", "").isdigit():
        raise ValueError(f"a horizon is a share in (0, 1] or a time before the event, such as '1D', not {horizon!r}")
    return lead.total_seconds()


def cut_at(timeline: Timeline, horizon: Any, limits: Floats) -> Cut:
    """A share of each event's life, or a time before its end; but never later than its limit."""
    if is_share(horizon):
        if not 0 < horizon <= 1:
            raise ValueError(f"a horizon that is a number is a share of the bars, in (0, 1], not {horizon!r}")
        moments = timeline.at_share(float(horizon))
    else:
        moments = timeline.ends - _lead(horizon)
        if not timeline.has_dates:
            raise ValueError(f"the horizon {horizon!r} needs a column 'time' of timestamps in X")
    return _cut(timeline, horizon, np.minimum(moments, limits))


def cuts_along(timeline: Timeline, n_cuts: int, limits: Floats) -> list[Cut]:
    """Evenly spaced from each event's first bar to its limit."""
    shares = [step / n_cuts for step in range(1, n_cuts + 1)]
    return [_cut(timeline, round(share, 3), timeline.at_share(share, limits)) for share in shares]


def _cut(timeline: Timeline, horizon: Horizon, moments: Floats) -> Cut:
    kept = timeline.bars_by(moments)
    if not kept.any():
        raise ValueError(f"no market has a price by the horizon {horizon!r}")
    return Cut(horizon, moments, kept)


class Prices:
    """The market's own readings at any cut, and the later price that they can be scored against."""

    def __init__(self, timeline: Timeline, limits: Floats) -> None:
        self._timeline = timeline
        self._quotes = quotes = Quotes(timeline)
        self._sides = quotes.holding()
        # One print through a quote may be stray, and the mid is then the harder price to beat.
        bid, ask = quotes.holding(most_passes=1).values()
        is_tight = ask - bid < _WIDEST_SPREAD
        self._has_mid = bool(is_tight.any())
        self._mids = np.where(is_tight, (bid + ask) / 2, timeline.prices)
        self._final = timeline.bars_by(limits)
        self._readings = np.cumsum(self._is_reading())

    def _is_reading(self) -> Any:
        timeline = self._timeline
        volume = np.full(len(self._mids), -1.0)
        if "volume" in timeline.frame:
            volumes = ragged(timeline.frame["volume"])  # They end with the last bar.
            shifts = np.repeat(timeline.firsts + timeline.bars - volumes.stops, volumes.stops - volumes.starts)
            volume[np.arange(len(shifts)) + shifts] = volumes.values
        return _core.is_trade(volume, np.append(False, np.diff(self._mids) != 0))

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
