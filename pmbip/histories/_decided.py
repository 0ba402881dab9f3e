"""Keep prices that already show the result out of fits and scores.

Once a result is known its price rests a tick from 0 or 1, and never loses. A fit on such prices learns to be
overconfident, and a backtest calls that a gain.
"""

import warnings
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._common._arrays import Flags, Floats, Integers
from ._timeline import Timeline

Decided: TypeAlias = Literal["cut", "keep"]

#: A price this near to 0 or 1 may be decided, and one as near as `_PINNED` is on the venues' last tick.
_NEAR, _PINNED = 0.0301, 0.0151
# Shares of the markets that were once in doubt. Real sets that are cut at their events have up to a quarter of them
# that near (0.44 for central bank decisions), and most sets that run on to settlement have over three quarters.
_SUSPECT, _SUSPECT_DESPITE_EVENT_TIME, _SAFE = 1 / 3, 3 / 4, 0.15
#: Prices that are wrong more often than this are bold, and not decided.
_MOST_UPSETS = 0.05
#: So few markets cannot move a fit.
_FEWEST_MARKETS = 5
_SHARES = np.arange(2, 20) / 20
_REMEDY = "Give the markets an event_time, when the outcome began to be known, or"


class SafeEnds(NamedTuple):
    #: The last moment of each market that may be used.
    moments: Floats
    #: What was cut for looking decided, in words.
    notes: list[str]


def check_decided(decided: Decided) -> None:
    if decided not in {"cut", "keep"}:
        raise ValueError(f"decided must be 'cut' or 'keep', not {decided!r}")


def safe_ends(timeline: Timeline, outcomes: Flags | None) -> SafeEnds:
    """Each market's end, or an earlier moment where the prices at the end look decided.

    All markets are cut at one share of their lives. To cut each just before its own price settles would select on
    the move to come.
    """
    moments = timeline.ends
    notes: list[str] = []
    if "log_odds" in timeline.frame:  # Simulated: there is no last tick, and no moment at which the result comes out.
        return SafeEnds(moments, notes)
    for chosen, suspect, where in (
        (~timeline.is_stated, _SUSPECT, "have no event_time, and their last prices look decided"),
        (timeline.is_stated, _SUSPECT_DESPITE_EVENT_TIME, "have prices that look decided before their event_time"),
    ):
        if not chosen.any() or (share := _safe_share(timeline, outcomes, chosen, suspect)) == 1:
            continue
        problem = f"{chosen.sum():,} markets {where}"
        if share == 0:
            raise ValueError(f'{problem}, almost from the first bar. {_REMEDY} use decided="keep" if they are not')
        moments = np.where(chosen, timeline.at_share(share), moments)
        notes.append(
            f"{problem}, so only the first {share:.0%} of each history is used. "
            f'{_REMEDY} use decided="keep" to keep them whole.'
        )
    return SafeEnds(moments, notes)


def usable_bars(frame: pd.DataFrame, event: str | None, outcomes: Flags | None) -> Integers:
    """How many bars each market had by its safe end."""
    if frame.empty:
        return np.arange(0)
    timeline = Timeline(frame, "event_id" if "event_id" in frame else event)
    moments, notes = safe_ends(timeline, outcomes)
    kept = timeline.bars_by(moments)
    rows = np.flatnonzero(kept)
    if len(rows) == 0:
        raise ValueError('no market has a price before its event_time; check that column, or use decided="keep"')
    if len(rows) < len(frame):
        notes.append(f"{len(frame) - len(rows):,} markets have no price before their event is cut, and are left out.")
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return kept


def _safe_share(timeline: Timeline, outcomes: Flags | None, chosen: Flags, suspect: float) -> float:
    """1 if the chosen markets do not look decided at their ends, and 0 if they look so throughout."""

    def prices_at(share: float) -> Floats:
        return timeline.last_of(timeline.prices, timeline.bars_by(timeline.at_share(share)))[chosen]

    last = prices_at(1)
    is_settled = _is_near(last)
    is_upset = is_settled & (False if outcomes is None else (last > 0.5) != outcomes[chosen])
    if is_settled.sum() < _FEWEST_MARKETS or is_upset.sum() > _MOST_UPSETS * is_settled.sum():
        return 1

    early = prices_at(_SHARES[0])
    is_pinned = _is_near(early, _PINNED) & _is_near(last, _PINNED)
    events = timeline.events[chosen]
    if not is_upset.any() and len(np.unique(events[~is_pinned])) < 0.2 * len(np.unique(events)):
        return 0
    in_doubt = ~_is_near(timeline.prices[timeline.firsts][chosen])
    if is_settled[in_doubt].sum() < max(suspect * in_doubt.sum(), _FEWEST_MARKETS):
        return 1
    if _is_near(early)[in_doubt].mean() > 0.5:
        return 0
    in_doubt &= ~_is_near(early)
    safe = _SHARES[0]
    for share in _SHARES[1:]:
        if _is_near(prices_at(share))[in_doubt].mean() > _SAFE:
            break
        safe = share
    return float(safe)


def settling_times(timeline: Timeline) -> Floats:
    """When each event's prices came to rest near 0 or 1 for good, or else its last bar."""
    bars = np.arange(len(timeline.prices))
    last_in_doubt = np.maximum.reduceat(np.where(_is_near(timeline.prices), -1, bars), timeline.firsts)
    settled = np.clip(last_in_doubt + 1, timeline.firsts, timeline.firsts + timeline.bars - 1)
    never_in_doubt = last_in_doubt < 0
    times = timeline.latest(np.where(never_in_doubt, np.nan, timeline.times[settled]))
    return np.where(np.isnan(times), timeline.ends, times)


def _is_near(prices: Floats, distance: float = _NEAR) -> Flags:
    return np.abs(prices - 0.5) >= 0.5 - distance
