"""Outcomes, events and weights, checked against the markets that they belong to."""

import warnings
from traceback import walk_stack
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .._common._arrays import Flags, Integers, market_at
from ._frame import last_prices, market_index

#: What YES pays, for the words that say so.
OUTCOME_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "t", "won", "win", "winner"), 1.0),
    **dict.fromkeys(("no", "n", "false", "f", "lost", "lose", "loss", "loser"), 0.0),
}
_VOID_WORDS = {
    *("void", "voided", "cancel", "canceled", "cancelled", "refund", "refunded", "annulled", "invalid", "push"),
    *("n/a", "na", "nan", "none", "mkt", "50-50", "open", "unresolved", "pending", "unknown", "ambiguous", ""),
}
#: Standard errors at which the prices side with one label.
_CLEARLY = 2
#: Labels are refused only on evidence that the shuffles of a permutation test do not reach.
_BY_CHANCE, _LEAST_CORRELATION = 1e-5, 0.25


def _carries_ids(index: "pd.Index[Any]") -> bool:
    return index.name is not None or not index.equals(pd.RangeIndex(len(index)))


def _has_ids(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame) and _carries_ids(values.index)


def _is_permutation_test() -> bool:
    """scikit-learn's test shuffles y with its ids, on purpose. Only the caller tells that from a misaligned y."""
    return any(frame.f_code.co_name == "_permutation_test_score" for frame, _ in walk_stack(None))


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
    if differs.any() and not _is_permutation_test():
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


def _meaning(label: Any) -> float | None:
    """What YES pays under this label, if it says: 1, 0, or a half for a market that was void."""
    if not isinstance(label, str):
        return 0.5 if label == 0.5 else None
    word = label.strip().casefold()
    return 0.5 if word in _VOID_WORDS else OUTCOME_WORDS.get(word)


def _find_yes(classes: list[Any], pos_label: Any) -> int:
    """Which of the two sorted classes is YES: `pos_label`, or what their words say, or else the second."""
    meanings = [_meaning(label) for label in classes]
    if 0.5 in meanings and pos_label != classes[1 - meanings.index(0.5)]:
        raise ValueError(
            f"the label {classes[meanings.index(0.5)]!r} marks a void market, which is neither YES nor NO; "
            "leave out void and open markets"
        )
    if pos_label is None:
        if meanings[0] is not None and meanings[0] == meanings[1]:
            raise ValueError(f"the labels {classes} mean the same; y needs a YES and a NO label")
        return int(meanings[0] != 1 and meanings[1] != 0)
    if pos_label in classes:
        return classes.index(pos_label)
    if classes != [0, 1] or not isinstance(pos_label, str):
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels {classes}")
    if _meaning(pos_label) != 1:  # Each word for YES sorts after its opposite, so it is numbered 1.
        raise ValueError(
            f"pos_label={pos_label!r} is not one of the labels {classes}. Tools such as cross_val_predict and "
            f"VotingClassifier number the labels before the fit: pass y == {pos_label!r} as y, and no pos_label"
        )
    return 1


def _check_against_prices(frame: pd.DataFrame, y: Any, is_yes: Flags, yes: Any, no: Any, is_default: bool) -> None:
    """Raises if the prices plainly side with NO, and warns if they hint at it. They never choose YES."""
    from scipy.special import stdtr

    last = last_prices(frame)
    if np.ptp(last) < 1e-9 or len(last) < 3:
        return
    correlation = float(np.corrcoef(last, is_yes)[0, 1])
    errors = correlation * np.sqrt(len(last))
    chance = stdtr(len(last) - 2, correlation * np.sqrt((len(last) - 2) / max(1 - correlation**2, 1e-12)))
    is_by_alphabet = is_default and isinstance(yes, str) and _meaning(yes) is None and _meaning(no) is None
    remedy = f"If {no!r} means YES, pass y == {no!r} as y, with no pos_label"
    if [no, yes] == [0, 1]:
        remedy += " (where a scikit-learn tool has numbered your labels, compare y with the one that means YES)"
    if errors < -_CLEARLY and (is_by_alphabet or (chance < _BY_CHANCE and correlation < -_LEAST_CORRELATION)):
        raise ValueError(
            f"{yes!r} is taken for YES, but the last prices plainly favour the markets labelled {no!r}. {remedy}. "
            "Otherwise these are the prices of NO"
        )
    # A column of a table of markets has that table's order, and nothing says that it is the order of X.
    may_be_misplaced = isinstance(y, pd.Series | pd.DataFrame) and not _has_ids(y)
    may_be_misplaced &= frame.index.inferred_type == "string"
    if is_default and errors < (_CLEARLY if may_be_misplaced else 0 if is_by_alphabet else -_CLEARLY):
        warnings.warn(
            f"the last prices do not clearly favour the markets labelled {yes!r}, which is taken for YES; check that "
            f"y is in the order of X and that the prices are those of YES. {remedy}",
            stacklevel=4,
        )


def encode_outcomes(frame: pd.DataFrame, y: Any, pos_label: Any) -> tuple[Flags, NDArray[Any], int]:
    """Whether each market of a checked X resolved YES, the two sorted class labels, and which of them is YES."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None; pmbip.infer needs no outcomes")
    labels = one_for_each(frame, y, "y")
    if (missing := pd.isna(labels)).any():
        raise ValueError(f"{market_at(market_index(frame), missing)} has no outcome; leave out void and open markets")
    classes = np.unique(labels)
    names = classes.tolist()
    if len(names) != 2:
        found = f"{len(names)} class{'' if len(names) == 1 else 'es'}: {names[:5]}"
        hint = "; leave out void and open markets" if 0.5 in map(_meaning, names) else ""
        raise ValueError(
            f"Only binary classification is supported: y needs a YES and a NO label, but has {found}{hint}"
        )
    yes = _find_yes(names, pos_label)
    is_yes = labels == classes[yes]
    _check_against_prices(frame, y, is_yes, names[yes], names[1 - yes], is_default=pos_label is None)
    return is_yes, classes, yes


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


def market_codes(frame: pd.DataFrame) -> Integers:
    """A code for each ``market_id``. The row numbers of an unnamed index are no ids, as `concat` repeats them."""
    ids = market_index(frame)
    if "market_id" in ids.names:
        ids = ids.get_level_values("market_id")
    elif ids.inferred_type != "string":
        return np.arange(len(frame))
    if ids.is_unique:
        return np.arange(len(frame))
    codes = event_codes(pd.Series(ids, dtype="string"))
    venues = event_codes(frame["venue"].astype("string").fillna("")) if "venue" in frame else 0
    return event_codes(codes + len(frame) * venues)


def join_copies(frame: pd.DataFrame, events: Integers) -> Integers:
    """The codes of the events, with those that share a market made one."""
    markets = market_codes(frame)
    if markets.max(initial=-1) + 1 == len(markets):
        return events
    from scipy.sparse import coo_array, csgraph

    ends = np.array([events, markets + len(events)], np.int32)  # SciPy 1.11 joins everything under 64-bit indices.
    links = coo_array((np.ones(len(events)), (ends[0], ends[1])), shape=(2 * len(events),) * 2)
    return event_codes(csgraph.connected_components(links, directed=False)[1][events])


def events_of(frame: pd.DataFrame, column: str | None, optional: str | None = "event_id") -> Integers:
    """The event codes in this column of X. If it is the `optional` one and is absent, each market is an event."""
    if column in frame:
        return join_copies(frame, event_codes(frame[column]))
    if column not in {None, optional}:
        raise ValueError(f"X has no column {column!r} of events; it has {list(frame.columns)}")
    return market_codes(frame)
