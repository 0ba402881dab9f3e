"""Outcomes, events and weights, checked against the markets that they belong to."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .._common._arrays import Integers, market_at
from ._frame import last_prices, market_index

#: What YES pays, for the words that say so.
OUTCOME_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "t", "won", "win", "winner"), 1.0),
    **dict.fromkeys(("no", "n", "false", "f", "lost", "lose", "loss", "loser"), 0.0),
}
#: Standard errors at which the prices plainly side with one label.
_PLAINLY = 2


def _carries_ids(index: "pd.Index[Any]") -> bool:
    return index.name is not None or not index.equals(pd.RangeIndex(len(index)))


def _has_ids(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame) and _carries_ids(values.index)


def check_aligned(frame: pd.DataFrame, values: Any, name: str) -> None:
    """Raises unless `values` has one entry for each market and, if both carry market ids, the same ones in order."""
    if len(values) != len(frame):
        hint = f'; X.align({name}, join="inner", axis=0) keeps those in both' if _has_ids(values) else ""
        raise ValueError(f"X has {len(frame)} markets but {name} has {len(values)} values{hint}")
    if not isinstance(values, pd.Series | pd.DataFrame) or values.index.equals(frame.index):
        return
    theirs = values.index
    named = theirs.name is not None or not pd.api.types.is_integer_dtype(theirs)
    ours = pd.Index(frame["market_id"]) if named and "market_id" in frame else frame.index
    if not (_carries_ids(ours) and _carries_ids(theirs)):
        return
    differs = ours.map(str) != theirs.map(str)
    if differs.any():
        row = int(differs.argmax())
        raise ValueError(
            f"the market ids of X and {name} differ, or are in another order: row {row} is {str(ours[row])!r} in X "
            f"and {str(theirs[row])!r} in {name}. Align them, as with {name}.loc[X.index] or pmbip.read_markets; "
            f"if those are only row numbers and the order is right, pass {name}.to_numpy()"
        )


def one_for_each(frame: pd.DataFrame, values: Any, name: str) -> NDArray[Any]:
    """`values` as a flat array with an entry for each market."""
    array = np.asarray(values)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"{name} should be a 1d array with one value for each market, not of shape {array.shape}")
    check_aligned(frame, values, name)
    return array.ravel()


def _agreement(frame: pd.DataFrame, chosen: NDArray[np.bool_]) -> float:
    """The correlation of the last price with being chosen, in standard errors. NaN if all prices are equal."""
    last = last_prices(frame)
    return float(np.corrcoef(last, chosen)[0, 1] * np.sqrt(len(last))) if np.ptp(last) > 1e-9 else np.nan


def _find_yes(frame: pd.DataFrame, y: Any, is_second: NDArray[np.bool_], classes: list[Any]) -> int:
    """Which of the sorted classes is YES: the second, unless they are words and it plainly cannot be.

    Words sort by accident: "no" comes after "Yes", and "miss" after "hit". Prices that side with NO get a warning.
    """
    agreement, yes, least = _agreement(frame, is_second), 1, -_PLAINLY
    if isinstance(classes[1], str):
        first, second = (OUTCOME_WORDS.get(word.strip().casefold(), 0.5) for word in classes)
        if first != second:
            yes = int(second > first)
        else:
            yes, least = int(not agreement < -_PLAINLY), 0
    # A column of a table of markets has that table's order, and nothing says that it is the order of X.
    if isinstance(y, pd.Series | pd.DataFrame) and not _has_ids(y) and frame.index.inferred_type == "string":
        least = _PLAINLY
    if (agreement if yes else -agreement) < least:
        warnings.warn(
            f"the last prices do not clearly favour the markets labelled {classes[yes]!r}, which is taken for YES; "
            "check that y is in the order of X and that the prices are those of YES, or give pos_label",
            stacklevel=4,
        )
    return yes


def encode_outcomes(frame: pd.DataFrame, y: Any, pos_label: Any) -> tuple[NDArray[np.bool_], NDArray[Any], int]:
    """Whether each market of a checked X resolved YES, the two sorted class labels, and which of them is YES."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None; pmbip.infer needs no outcomes")
    labels = one_for_each(frame, y, "y")
    if (missing := pd.isna(labels)).any():
        raise ValueError(f"{market_at(market_index(frame), missing)} has no outcome; leave out void and open markets")
    classes = np.unique(labels)
    if len(classes) != 2:
        found = f"{len(classes)} class{'' if len(classes) == 1 else 'es'}: {classes[:5].tolist()}"
        raise ValueError(f"Only binary classification is supported: y needs a YES and a NO label, but has {found}")
    if pos_label is not None and pos_label not in classes.tolist():
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels {classes.tolist()}")
    names = classes.tolist()
    yes = _find_yes(frame, y, labels == classes[1], names) if pos_label is None else names.index(pos_label)
    return labels == classes[yes], classes, yes


def to_outcomes(outcome: ArrayLike, count: int) -> NDArray[np.int32]:
    """One outcome for each of `count` markets, from one for all or one for each."""
    values = np.asarray(outcome)
    if values.shape not in {(), (count,)}:
        raise ValueError(f"outcome must be one value or {count} values, but has shape {values.shape}")
    if not (known := np.isin(values, (0, 1))).all():
        raise ValueError(f"outcome must be 0 or 1, not {values[~known].tolist()[0]!r}")
    return np.broadcast_to(values.astype(np.int32), count)


def outcomes_of(frame: pd.DataFrame, outcome: ArrayLike) -> NDArray[np.int32]:
    """As `to_outcomes`, for the markets of X. A Series must be aligned with them."""
    if isinstance(outcome, pd.Series):
        check_aligned(frame, outcome, "outcome")
    return to_outcomes(outcome, len(frame))


def event_codes(labels: ArrayLike) -> Integers:
    """A number from 0 for each event. A contract without a label is an event of its own."""
    codes, known = pd.factorize(np.asarray(labels), sort=True)
    alone = codes < 0
    codes[alone] = len(known) + np.arange(alone.sum())
    return codes.astype(np.int64)


def events_of(frame: pd.DataFrame, column: str | None, optional: str | None = "event_id") -> Integers:
    """The event codes in this column of X. If it is the `optional` one and is absent, each market is an event."""
    if column in frame:
        return event_codes(frame[column])
    if column not in {None, optional}:
        raise ValueError(f"X has no column {column!r} of events; it has {list(frame.columns)}")
    return np.arange(len(frame))
