"""The backtest's loop over horizons, repeats and folds."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from tqdm import tqdm

from .._common._arguments import count
from .._common._arrays import Floats, Integers
from .._common._run import RandomState, to_seed
from ..forecast._estimator import MarketOutcomeEstimator
from ..histories._frame import Histories, as_frame, last_prices, market_index
from ..histories._labels import encode_outcomes, event_codes, events_of, one_for_each
from ..models._model import LatentTypeModel
from ._folds import Fold, event_folds, forward_folds
from ._horizons import Horizon, Timeline
from ._result import BacktestResult


def _as_classifier(estimator: Any) -> Any:
    if estimator is None or isinstance(estimator, LatentTypeModel):
        return MarketOutcomeEstimator(estimator)
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(
            "estimator must be a classifier such as MarketOutcomeEstimator(), a LatentTypeModel or None, "
            f"not {estimator.__name__ + ' itself' if isinstance(estimator, type) else type(estimator).__name__}"
        )
    return estimator


def _market_estimator_in(estimator: Any) -> MarketOutcomeEstimator | None:
    """The one at the heart of a pipeline, a search or another wrapper."""
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return next((part for part in reversed(parts) if isinstance(part, MarketOutcomeEstimator)), None)


def _with_yes(estimator: Any, label: Any) -> Any:
    """A clone that is told which label is YES, so that no fold judges that for itself."""
    estimator = clone(estimator)
    inner = _market_estimator_in(estimator)
    if inner is not None and not hasattr(inner, "classes_"):  # A frozen one is still the caller's.
        inner.pos_label = label
    return estimator


def _forecast(estimator: Any, frame: pd.DataFrame, labels: NDArray[Any], yes: int, fold: Fold) -> Floats:
    train, test = fold
    fitted = clone(estimator).fit(frame.iloc[train], labels[train])
    return np.asarray(fitted.predict_proba(frame.iloc[test])[:, yes])


def backtest(
    estimator: Any,
    X: Histories,
    y: ArrayLike,
    *,
    groups: ArrayLike | str | None = None,
    split: Literal["event", "forward"] = "event",
    n_splits: int = 5,
    n_repeats: int = 1,
    horizons: Horizon | Iterable[Horizon] = 1.0,
    clip: float = 0.005,
    random_state: RandomState = 0,
) -> BacktestResult:
    """Score an estimator on held-out events, beside the last price and beside recalibration of that price alone.

    Parameters
    ----------
    estimator : classifier, LatentTypeModel or None
        A `MarketOutcomeEstimator`, or a pipeline or search with ``predict_proba``. It is cloned for each fold.
        A model, or None, stands for ``MarketOutcomeEstimator(model)``.
        The recalibration baseline is its `MarketOutcomeEstimator` with ``anchor="only"``.
    X : histories
        Bars after a market's ``event_time``, if X has that column and ``time``, are never used.
    y : array-like of shape (n_markets,)
    groups : array-like or the name of a column, optional
        Each market's event; by default the estimator's ``event`` column.
    split : {"event", "forward"}
        ``"event"`` deals events at random into folds. ``"forward"`` fits only on events that had ended before the
        forecasts were made, so the earliest events are not scored.
    n_splits : int
    n_repeats : int
        How many times events are dealt afresh. Each market's losses are averaged over the repeats.
    horizons : one or several
        A number is the share of each market's bars to keep. A duration, such as ``"1D"``, is the time before its
        ``event_time``, or else before its last bar. Every list column is cut, for training and scoring alike; other
        columns are passed as they are. A market with no price by then is left out.
    clip : float
        All probabilities are scored within [clip, 1 - clip].
    random_state : int, generator or None

    Returns
    -------
    BacktestResult
    """
    if split not in {"event", "forward"}:
        raise ValueError(f"split must be 'event' or 'forward', not {split!r}")
    n_splits, n_repeats = count("n_splits", n_splits, 2), count("n_repeats", n_repeats, 1)
    if not 0 < clip < 0.5:
        raise ValueError(f"clip must lie strictly between 0 and 0.5, not {clip!r}")
    if split == "forward" and n_repeats > 1:
        raise ValueError("split='forward' has one set of folds, so n_repeats must be 1")
    several = isinstance(horizons, Iterable) and not isinstance(horizons, str)
    chosen: list[Any] = list(dict.fromkeys(horizons)) if several else [horizons]  # type: ignore[arg-type]
    if not chosen:
        raise ValueError("horizons is empty")

    estimator = _as_classifier(estimator)
    found = _market_estimator_in(estimator)
    inner = found or MarketOutcomeEstimator()
    baseline = clone(inner).set_params(anchor="only", outcome_prior="first_price", event="event_id")
    frame = as_frame(X)
    if groups is None:
        events = events_of(frame, inner.event or "event_id")
    elif isinstance(groups, str):
        events = events_of(frame, groups, optional=None)
    else:
        events = event_codes(one_for_each(frame, groups, "groups"))
    # The model and the baseline must weigh the markets alike, or the weights would pass for the history's gain.
    if found and inner.event is not None and inner.event not in frame:
        frame = frame.assign(**{inner.event: events})
    own_events = events_of(frame, inner.event) if inner.event is None or inner.event in frame else events
    timeline = Timeline(frame)
    outcomes, classes, yes = encode_outcomes(frame, y, inner.pos_label)
    labels = classes[np.where(outcomes, yes, 1 - yes)]
    estimator, baseline = _with_yes(estimator, classes[yes]), _with_yes(baseline, classes[yes])
    seed = to_seed(random_state)

    def folds(rows: Integers, made_at: Integers | None) -> Iterator[tuple[int, int, Fold]]:
        random = np.random.default_rng(seed)
        for repeat in range(n_repeats):
            if split == "event":
                dealt = event_folds(events[rows], n_splits, random)
            elif timeline.ends is None or made_at is None:
                raise ValueError("split='forward' needs a column 'time' of timestamps in X")
            else:
                dealt = forward_folds(events[rows], n_splits, timeline.ends[rows], made_at)
            yield from ((repeat, number, fold) for number, fold in enumerate(dealt))

    pieces: list[pd.DataFrame] = []
    total = len(chosen) * n_repeats * n_splits
    with tqdm(total=total, unit="fold", delay=0.5, leave=False, disable=None) as bar:
        for horizon in chosen:
            rows, histories, made_at = timeline.cut(horizon)
            prices = last_prices(histories)
            grouped = histories.assign(event_id=own_events[rows])
            before = len(pieces)
            for repeat, number, fold in folds(rows, made_at):
                train, test = fold
                bar.update()
                if len(np.unique(outcomes[rows[train]])) < 2:
                    continue
                columns = {
                    "horizon": horizon,
                    "repeat": repeat,
                    "fold": number,
                    "row": rows[test],
                    "event": events[rows[test]],
                    "outcome": outcomes[rows[test]].astype(int),
                    "model": _forecast(estimator, histories, labels[rows], yes, fold),
                    "recalibration": _forecast(baseline, grouped, labels[rows], yes, fold),
                    "price": prices[test],
                }
                pieces.append(pd.DataFrame(columns, index=market_index(histories)[test]))
            if len(pieces) == before:
                raise ValueError(
                    f"at the horizon {horizon!r} no fold has both outcomes to learn from"
                    + ("; too few events end before later forecasts are made" if split == "forward" else "")
                )
    return BacktestResult(pd.concat(pieces), n_markets=len(frame), clip=clip)
