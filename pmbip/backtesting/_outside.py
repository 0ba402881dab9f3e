"""Outside forecasts in a backtest: each is hidden from the cuts before it was known."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._common._arrays import Floats, list_column, places
from ..histories import _optional
from ..histories._frame import list_columns, pack
from ..histories._outside import made_at, outside_lists
from ..histories._timeline import Timeline
from ._horizons import Cut


def names_in(part: Any, is_outside: bool = False) -> list[str]:
    """Every value of ``outside`` within an estimator, including those that a search would try."""
    if hasattr(part, "get_params") and not isinstance(part, type):
        part = part.get_params(deep=False)
    if isinstance(part, Mapping):
        return [name for key, value in part.items() for name in names_in(value, str(key).split("__")[-1] == "outside")]
    if isinstance(part, str) or not isinstance(part, Collection if is_outside else list | tuple):
        return [part] if is_outside and isinstance(part, str) else []
    return [name for value in part for name in names_in(value, is_outside)]


class OutsideForecasts:
    """Those of the estimator's outside forecasts that are columns of X. A pipeline may make others itself."""

    def __init__(self, frame: pd.DataFrame, names: Sequence[str]) -> None:
        self.names = [name for name in dict.fromkeys(names) if name in frame]
        #: The forecasts that have one value for each market, and no time.
        self.undated = [
            name
            for name in self.names
            if not _optional.holds_lists(frame[name]) and np.isnan(made_at(frame, name)).all()
        ]
        self._by_bar: dict[str, Floats] = {}
        self._unchanged: list[str] = []
        #: X with a value of each forecast for every bar, so that a cut cuts it.
        self.frame = self._spread(frame) if self.names else frame

    def _spread(self, frame: pd.DataFrame) -> pd.DataFrame:
        given = [name for name in self.names if _optional.holds_lists(frame[name])]
        bars, columns = pack(frame, outside=given).lengths, {}
        for name, (values, starts, stops) in outside_lists(frame, self.names, list_columns(frame, ())).items():
            # A list that is shorter than the history ends with it.
            is_given = places(bars) >= np.repeat(bars - (stops - starts), bars)
            self._by_bar[name] = by_bar = np.full(len(is_given), np.nan)
            by_bar[is_given] = values
            columns[name] = list_column(by_bar, bars)
            firsts = np.cumsum(bars) - bars
            spans = np.fmax.reduceat(by_bar, firsts) - np.fmin.reduceat(by_bar, firsts)
            if name in given and not (spans > 0).any() and not np.isnan(by_bar[firsts[bars > 1]]).all():
                self._unchanged.append(name)
        applied = frame.columns.intersection([f"{name}_time" for name in given])
        return frame.assign(**columns).drop(columns=applied)

    def without(self, histories: pd.DataFrame) -> pd.DataFrame:
        """The histories with no forecast."""
        empty = list_column(np.empty(0), np.zeros(len(histories), np.int64))
        return histories.assign(**dict.fromkeys(self.names, empty))

    def notes(self, timeline: Timeline, cuts: Sequence[Cut]) -> list[str]:
        """What was assumed of when each forecast was known, and where it was missing."""
        found = [
            f"The outside forecast {name!r} has no column '{name}_time', so it is taken to be known only at the end of "
            "each history."
            for name in self.undated
        ]
        found += [
            f"The outside forecast {name!r} never changes along a history, so it is taken to be known from the first "
            "bar. If it was made later, its gain is hindsight."
            for name in self._unchanged
        ]
        for name, values in self._by_bar.items():
            firsts = np.minimum.reduceat(np.where(np.isnan(values), np.inf, places(timeline.bars)), timeline.firsts)
            share = np.concatenate([(firsts < cut.kept)[cut.is_scored] for cut in cuts]).mean()
            if share < 1:
                found.append(
                    f"The outside forecast {name!r} was known beside {np.floor(100 * share):.0f}% of the prices scored."
                )
        return found
