"""From the columns ``event_id``, ``event_kind``, ``lower``, ``upper`` and ``step`` to the core's events."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Floats, Integers, market_at
from ._optional import moments_in_seconds

# In the order of the core's enumeration.
KINDS = ("", "exclusive", "nested")
_NAMED_EVENTS = 3


@dataclass(frozen=True)
class Contracts:
    """The markets of X as contracts of events."""

    #: Each market's event, as a position in `labels`.
    codes: Integers
    labels: "pd.Index[Any]"
    #: Positions in KINDS.
    kinds: NDArray[np.int32]
    lower: Floats
    upper: Floats
    step: Floats
    #: Whether the strikes are times, which the core has in seconds since 1970.
    dated: bool

    @property
    def columns(self) -> tuple[Integers, NDArray[np.int32], Floats, Floats, Floats, bool]:
        """As the core takes them."""
        return self.codes, self.kinds, self.lower, self.upper, self.step, self.dated


def warn_of_contradictions(labels: "pd.Index[Any]", events: Integers, statuses: NDArray[Any]) -> None:
    """Names the events whose prices contradict their kind. Each status belongs to the label at that position."""
    contradicted = np.unique(events[statuses & _core.CONTRADICTED > 0])
    if len(contradicted):
        names = ", ".join(map(repr, labels[contradicted[:_NAMED_EVENTS]].tolist()))
        others = f" and {len(contradicted) - _NAMED_EVENTS} more" if len(contradicted) > _NAMED_EVENTS else ""
        warnings.warn(
            f"the prices of event {names}{others} contradict its event_kind, lower and upper: exclusive contracts "
            "overlap or sum to far from 1, or a nested ladder runs the wrong way. The results follow the stated "
            "kind; correct it, or leave it blank to read the contracts alone",
            stacklevel=4,
        )


def _kinds(frame: pd.DataFrame, index: "pd.Index[Any]") -> NDArray[np.int32]:
    codes, words = frame["event_kind"].array.factorize()
    known = [KINDS.index(text) if (text := str(word).strip().lower()) in KINDS else -1 for word in words]
    kinds: NDArray[np.int32] = np.array([*known, 0], np.int32)[codes]
    if -1 in known:
        raise ValueError(
            f"{market_at(index, kinds < 0)}: event_kind must be 'exclusive', 'nested' or missing, "
            f"not {words[known.index(-1)]!r}"
        )
    return kinds


def _bounds(frame: pd.DataFrame, name: str) -> tuple[Floats, bool]:
    """A column of strikes as numbers, and whether they were times."""
    if name not in frame:
        return np.full(len(frame), np.nan), False
    column = frame[name]
    if column.dtype.kind != "M":
        try:
            return column.to_numpy(float, na_value=np.nan), False
        except (TypeError, ValueError):
            pass
    try:
        seconds = moments_in_seconds(column)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers or times: {error}") from None
    return seconds, not np.isnan(seconds).all()


def _steps(frame: pd.DataFrame) -> Floats:
    """For strikes that are times, the step is a duration."""
    if "step" not in frame:
        return np.full(len(frame), np.nan)
    column = frame["step"].infer_objects()
    try:
        return (column.dt.total_seconds() if column.dtype.kind == "m" else column).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            "step must hold one number a market, the grid on which its event's quantity is published; "
            "rename a column of your own that has this name"
        ) from None


def contracts_of(frame: pd.DataFrame, index: "pd.Index[Any]") -> Contracts | None:
    """None unless some market has an ``event_kind``. One with no ``event_id`` is read alone. Errors name `index`."""
    if "event_kind" not in frame or not (kinds := _kinds(frame, index)).any():
        return None
    if "event_id" not in frame and "event_id" not in frame.index.names:
        raise ValueError("X has an event_kind, so it needs the column event_id, to say which contracts belong together")
    ids = frame["event_id"] if "event_id" in frame else frame.index.get_level_values("event_id")
    codes, labels = ids.array.factorize()
    kinds[codes < 0] = 0
    (lower, dated_lower), (upper, dated_upper) = _bounds(frame, "lower"), _bounds(frame, "upper")
    dated = dated_lower or dated_upper
    return Contracts(codes, pd.Index(labels, name="event_id"), kinds, lower, upper, _steps(frame), dated)
