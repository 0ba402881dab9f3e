"""Resolved markets as a backtest and a calibration study both see them: their events, clusters and cuts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._common._arguments import count
from .._common._arrays import Flags, Floats, Integers, market_at
from ..histories._frame import Histories, as_frame, market_index, pack
from ..histories._hindsight import EARLY_CLOSES, UNDUE, ends_foretell, review_closes
from ..histories._labels import encode_outcomes, event_codes, events_of, join_copies, market_codes, one_for_each
from ..histories._optional import check_one_clock
from ..histories._timeline import Timeline, check_decided
from ._folds import resolution_days
from ._horizons import Cut, Horizon, Prices, moments_at

#: Far more than a history has distinct states worth scoring.
MAX_CUTS = 1000
#: With fewer events, the ages at which a group is cut would tell too much of each one's own life.
_SMALLEST_POOL = 30


def frame_of(X: Histories) -> pd.DataFrame:
    """Checked histories, with ``event_id`` as a column if it is a level of the index."""
    frame = as_frame(X)
    if "event_id" not in frame and "event_id" in frame.index.names:
        frame = frame.assign(event_id=frame.index.get_level_values("event_id"))
    pack(frame)
    check_one_clock(frame)
    return frame


def named_events(frame: pd.DataFrame, groups: ArrayLike | str | None, column: str) -> tuple[Any, Integers]:
    """Each market's event as the user names it, and as a code. Without events, each market is its own."""
    if groups is not None and not isinstance(groups, str):
        names = one_for_each(frame, groups, "groups")
        return names, join_copies(frame, event_codes(names))
    name = column if groups is None else groups
    codes = events_of(frame, name, optional="event_id" if groups is None else None)
    return (frame[name] if name in frame else market_index(frame)).to_numpy(), codes


class Study:
    """The arguments are those of `backtest`. Markets with one code in `kinds` are cut at the same ages."""

    def __init__(
        self,
        timeline: Timeline,
        y: ArrayLike,
        pos_label: Any,
        events: tuple[Any, Integers],
        cluster: str,
        decided: str,
        kinds: Integers | None = None,
    ) -> None:
        check_decided(decided)
        if cluster not in {"day", "event"}:
            raise ValueError(f"cluster must be 'day' or 'event', not {cluster!r}")
        self.timeline, self.frame = timeline, timeline.frame
        if timeline.has_dates and not timeline.is_timed.all():
            where = market_at(market_index(self.frame), ~timeline.is_timed)
            raise ValueError(f"{where}: there must be one time for each price")
        self.outcomes, classes, yes = encode_outcomes(self.frame, y, pos_label)
        self.yes = classes[yes]
        self._names, self.events = events
        self.keeps_decided = decided == "keep"
        self.prices = Prices(timeline)
        #: False for a row that repeats an earlier one, or that is left out for another reason.
        self.is_original = self._find_originals()
        self._pools = self._find_pools(kinds)
        self.notes: list[str] = []
        self._review_closes()
        timeline = self.timeline
        #: The ends that horizons count back from.
        self.ends = timeline.ends
        is_unscheduled = self._depend_on_outcomes(self.ends)
        if is_unscheduled:
            self.ends = np.where(np.isnan(timeline.closes), self.ends, timeline.closes)
        self._ends_hint = is_unscheduled and self._depend_on_outcomes(self.ends)
        self._counts_from_close = is_unscheduled and not self._ends_hint
        #: Whether a cut was placed with some knowledge of what came later. No gain is then a win.
        self.has_hindsight = False
        is_dated = timeline.is_stated | (is_unscheduled & ~np.isnan(timeline.closes))
        self.clusters = self.events
        if cluster == "day":
            self.clusters = resolution_days(timeline, np.where(is_dated, self.ends, np.nan), self.events)
        self.unit = "day" if self.clusters.max() < self.events.max() else "event"

    def _find_originals(self) -> Flags:
        timeline = self.timeline
        sums = (np.add.reduceat(values, timeline.firsts) for values in (timeline.prices, timeline.times))
        facts = [market_codes(self.frame), self.events, self.outcomes, timeline.bars, *sums]
        return ~pd.DataFrame(dict(enumerate(facts))).duplicated().to_numpy()

    def _review_closes(self) -> None:
        is_undue, fair = review_closes(self.timeline, self._pools, self.outcomes, self.events)
        if fair is not self.timeline:
            self.timeline, self.frame = fair, fair.frame
            self.notes.append(EARLY_CLOSES)
        if is_undue.any():
            self.is_original = self.is_original & (is_undue.all() | ~is_undue)
            fate = "That biases the results." if is_undue.all() else "They are left out."
            self.notes.append(f"{UNDUE.format(is_undue.sum())} {fate}")

    def _find_pools(self, kinds: Integers | None) -> Integers:
        """Venues differ in how long their markets live, so each has its own ages."""
        keys = self.frame.reindex(columns=["venue"]).astype("string").assign(kind=0 if kinds is None else kinds)
        pools = keys.groupby(["venue", "kind"], dropna=False).ngroup().to_numpy()
        sizes = pd.Series(self.timeline.events).groupby(pools).transform("nunique")
        return np.where(sizes >= _SMALLEST_POOL, pools, -1)

    def _depend_on_outcomes(self, ends: Floats) -> bool:
        ends = np.where(self.is_original, ends, np.nan)
        return ends_foretell(self.timeline, ends, self._pools, self.outcomes, self.events)

    def cut(self, horizon: Horizon, points: Any, is_open: Any = None) -> Cut:
        """From the core's points."""
        is_scored = (points["is_open"] if is_open is None else is_open) & self.is_original
        is_scored &= self.keeps_decided | ~points["is_decided"]
        return Cut(horizon, points["moment"], points["bars"] * self.is_original, is_scored)

    def spread(self, n_cuts: int, is_after: bool = False) -> list[Cut]:
        """Cuts at common ages, before ``event_time`` or after it. Those that score nothing are left out."""
        found = enumerate(self.timeline.spread(n_cuts, self._pools, is_after), 1)
        cuts = (self.cut(round(step / n_cuts, 3), points) for step, points in found)
        return [cut for cut in cuts if cut.is_scored.any()]

    def plans(self, horizons: Any, n_cuts: int) -> list[list[Cut]]:
        """The cuts that are scored together: all those along the histories, or each horizon alone."""
        if count("n_cuts", n_cuts, 1) > MAX_CUTS:
            raise ValueError(f"n_cuts must be at most {MAX_CUTS:,}, not {n_cuts:,}")
        plans = [self.spread(n_cuts)] if horizons is None else [[cut] for cut in self._at_horizons(horizons)]
        if not self.keeps_decided and self.timeline.at(self.timeline.ends)["is_decided"].any():
            self.notes.append(
                "Some events have prices that look decided, and are left out of the cuts at which they do. Give the "
                'markets an event_time, when the outcome began to be known, or use decided="keep" to score them all.'
            )
        if not any(plans):
            where = "" if horizons is None else f" at the horizons {horizons!r}"
            raise ValueError(
                f"no market is open{where} with a price before its event_time and still in doubt. Check that column, "
                'or use decided="keep" to score prices next to 0 or 1'
            )
        return plans

    def _at_horizons(self, horizons: Any) -> Iterable[Cut]:
        is_several = isinstance(horizons, Iterable) and not isinstance(horizons, str)
        if not (chosen := list(dict.fromkeys(horizons)) if is_several else [horizons]):
            raise ValueError("horizons is empty")
        self.has_hindsight = self._ends_hint
        if self._ends_hint:
            self.notes.append(
                "When these markets end depends on what happens, so a horizon that is counted from the end hints at "
                "the outcome. Give each its scheduled close_time, or leave out the horizons."
            )
        elif self._counts_from_close:
            self.notes.append("When these markets end depends on what happens, so horizons count from close_time.")
        # A market that falls silent before a scheduled end keeps its last price, unless that tells of its result.
        stop_early = self._depend_on_outcomes(self.timeline.lasts)
        for horizon in chosen:
            points = self.timeline.at(moments_at(horizon, self.timeline, self.ends))
            cut = self.cut(horizon, points, None if stop_early or self._counts_from_close else points["bars"] > 0)
            if cut.is_scored.any():
                yield cut
            else:
                self.notes.append(f"No market was open and in doubt at the horizon {horizon}, so it is left out.")

    def table(self, pieces: list[dict[str, Any]]) -> pd.DataFrame:
        """Joins columns that have a ``horizon``, ``row`` and ``moment``, and adds what is known of each market."""
        columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        rows, moments = columns["row"], columns.pop("moment")
        first: dict[str, Any] = {
            name: columns.pop(name) for name in ("horizon", "repeat", "fold", "row") if name in columns
        }
        facts = {"event": self.events, "event_id": self._names, "cluster": self.clusters}
        first |= {name: values[rows] for name, values in (facts | {"outcome": self.outcomes.astype(int)}).items()}
        if self.timeline.has_dates:
            first["time"] = pd.to_datetime(np.rint(moments * 1e6).astype(np.int64), unit="us", utc=True).array
            first["hours_left"] = (self.ends[rows] - moments) / 3600
        table = pd.DataFrame(first | columns, index=market_index(self.frame)[rows])
        return table.assign(horizon=table["horizon"].infer_objects())

    def readings(self, cut: Cut, rows: Integers, prices: dict[str, Floats]) -> dict[str, Any]:
        """A piece of `table`: these markets' prices at the cut."""
        found = {"horizon": np.full(len(rows), cut.horizon, object), "row": rows, "moment": cut.moments[rows]}
        return found | {name: values[rows] for name, values in prices.items()}
