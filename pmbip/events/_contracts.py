"""From the columns ``event_id``, ``event_kind``, ``lower`` and ``upper`` to the core's events."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Floats, Integers, market_at
from ..histories._frame import Packed, market_index
from ..histories._optional import moments_in_seconds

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
    #: What is wrong, by row position. The core reads those markets alone.
    faults: dict[int, str]
    #: Whether the strikes are times, which the core has in seconds since 1970.
    dated: bool

    @cached_property
    def core(self) -> _core.Contracts:
        return _core.Contracts(self.codes, self.kinds, self.lower, self.upper)

    def warn(self, contradicted: Sequence[int]) -> None:
        """Names the events of these markets, whose prices contradict their kind."""
        if not contradicted:
            return
        names = ", ".join(map(repr, self.labels[self.codes[list(contradicted[:_NAMED_EVENTS])]].tolist()))
        others = f" and {len(contradicted) - _NAMED_EVENTS} more" if len(contradicted) > _NAMED_EVENTS else ""
        warnings.warn(
            f"the prices of event {names}{others} contradict its event_kind, lower and upper: exclusive contracts "
            "overlap or sum to far more than 1, or a nested ladder runs the wrong way. The results follow the stated "
            "kind; correct it, or leave it blank to read the contracts alone",
            stacklevel=4,
        )


def _kinds(frame: pd.DataFrame) -> NDArray[np.int32]:
    codes, words = frame["event_kind"].array.factorize()
    known = [KINDS.index(text) if (text := str(word).strip().lower()) in KINDS else -1 for word in words]
    kinds: NDArray[np.int32] = np.array([*known, 0], np.int32)[codes]
    if -1 in known:
        raise ValueError(
            f"{market_at(market_index(frame), kinds < 0)}: event_kind must be 'exclusive', 'nested' or missing, "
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


def contracts_of(frame: pd.DataFrame, on_error: str = "raise") -> Contracts | None:
    """None unless some market has an ``event_kind``. One that has no ``event_id`` is read alone."""
    if "event_kind" not in frame or not (kinds := _kinds(frame)).any():
        return None
    if "event_id" not in frame and "event_id" not in frame.index.names:
        raise ValueError("X has an event_kind, so it needs the column event_id, to say which contracts belong together")
    ids = frame["event_id"] if "event_id" in frame else frame.index.get_level_values("event_id")
    codes, labels = ids.array.factorize()
    kinds[codes < 0] = 0
    (lower, dated_lower), (upper, dated_upper) = _bounds(frame, "lower"), _bounds(frame, "upper")
    faults = _core.Contracts(codes, kinds, lower, upper).faults()
    sizes = np.bincount(codes[kinds > 0], minlength=len(labels))
    if sizes.max(initial=0) > _core.MAX_CONTRACTS:
        crowded = np.flatnonzero((kinds > 0) & (sizes[codes] > _core.MAX_CONTRACTS)).tolist()
        faults |= dict.fromkeys(crowded, f"its event has more than {_core.MAX_CONTRACTS} contracts")
    if faults:
        if on_error == "raise":
            position, fault = next(iter(faults.items()))
            raise ValueError(f"{market_at(market_index(frame), [position])}: {fault}")
        kinds[list(faults)] = 0
    return Contracts(codes, pd.Index(labels, name="event_id"), kinds, lower, upper, faults, dated_lower or dated_upper)


def read_together(
    contracts: Contracts, packed: Packed, records: NDArray[Any], forecaster: _core.Forecaster | None, run: _core.Run
) -> Floats:
    """Turns each market's own Evidence or path into its event's, in place. Returns the forecasts' log-odds."""
    events = _core.Events(contracts.core, forecaster)
    if "last_price" in (records.dtype.names or ()):
        log_odds, contradicted = events.read_together(_core.clocks_of(packed.core), records, run)
    else:
        log_odds, contradicted = events.read_paths_together(packed.core, records, run)
    contracts.warn(contradicted)
    if contracts.faults:
        packed.faults.update(contracts.faults | packed.faults)
        faulty = list(contracts.faults)
        log_odds[faulty] = np.nan
        for name in records.dtype.names or ():
            records[name][faulty] = np.nan if records.dtype[name].kind == "f" else 0
    return log_odds


def contracts_for(
    frame: pd.DataFrame, forecaster: _core.Forecaster | None, on_error: str = "raise"
) -> Contracts | None:
    """As `contracts_of`, but None for a fitted model that forecasts each contract alone."""
    return contracts_of(frame, on_error) if forecaster is None or forecaster.siblings is not None else None
