"""Fit on each fold, and forecast its held-out markets at every cut."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from .._common._arrays import Flags, Floats, Integers, market_at
from ..forecast._estimator import MarketOutcomeEstimator
from ..forecast._fitting import fit_recalibration
from ..histories._frame import market_index
from ..histories._timeline import Timeline
from ..models._model import LatentTypeModel
from ._folds import Fold
from ._horizons import Cut, Prices

#: As the core clips prices.
_CLIP = 1e-6
_CUTS_A_CALL = 10
_Columns = dict[str, NDArray[Any]]


def as_classifier(estimator: Any) -> Any:
    if estimator is None or isinstance(estimator, LatentTypeModel):
        return MarketOutcomeEstimator(estimator)
    if isinstance(estimator, type) or not hasattr(estimator, "get_params") or not hasattr(estimator, "predict_proba"):
        given = f"{estimator.__name__} itself" if isinstance(estimator, type) else type(estimator).__name__
        raise TypeError(
            "estimator must be a classifier with predict_proba, such as MarketOutcomeEstimator(), a LatentTypeModel "
            f"or None, not {given}"
        )
    return estimator


def market_estimators_in(estimator: Any) -> list[MarketOutcomeEstimator]:
    """Those within a pipeline, a search or another wrapper, or the estimator itself."""
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return [part for part in parts if isinstance(part, MarketOutcomeEstimator)]


def for_folds(estimator: Any) -> Any:
    """A clone for histories that are already cut, and for outcomes as 1 and 0, which every wrapper passes on."""
    estimator = clone(estimator)
    for inner in market_estimators_in(estimator):
        if not hasattr(inner, "classes_"):  # A frozen one is still the caller's.
            inner.set_params(pos_label=1, decided="keep")
    return estimator


def yes_column(estimator: Any, yes: Any) -> int:
    """Each fold learns YES as 1. A frozen estimator, which is its own clone, keeps the labels of its own fit."""
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    classes = list(last.classes_) if clone(last) is last else []
    return classes.index(yes) if yes in classes else 1


@dataclass(frozen=True)
class Forecaster:
    """Makes the held-out forecasts of the estimator and of the baselines."""

    estimator: Any
    timeline: Timeline
    prices: Prices
    outcomes: Flags
    #: Which column of ``predict_proba`` is YES.
    yes_column: int
    #: The markets that share one unit of weight in a fit.
    events: Integers

    def run(self, plans: Iterable[tuple[list[Cut], Iterable[Fold]]]) -> list[_Columns]:
        """Each plan's folds are fitted at its last cut, and scored at all its cuts."""
        work = [(cuts, [self.prices.at(cut) for cut in cuts], list(folds)) for cuts, folds in plans]
        steps = [(cuts, readings, fold) for cuts, readings, folds in work for fold in folds]
        bar = tqdm(steps, unit="fold", delay=0.5, leave=False, disable=None)
        return [piece for step in bar for piece in self._score(*step)]

    def _score(self, cuts: list[Cut], readings: list[_Columns], fold: Fold) -> Iterator[_Columns]:
        train, (start, stop) = np.flatnonzero(fold.train), fold.period
        tests = [fold.test & (cut.kept > 0) & (start < cut.moments) & (cut.moments <= stop) for cut in cuts]
        if len(np.unique(self.outcomes[train])) < 2 or not np.any(tests):
            return
        histories = self.timeline.histories(train, cuts[-1].kept[train])
        try:
            fitted = clone(self.estimator).fit(histories, self.outcomes[train].astype(int))
        except ValueError as error:
            if not market_estimators_in(self.estimator):
                error.add_note("X holds lists. A classifier of numbers needs PosteriorFeatures() before it.")
            raise
        intercept, slope = self._recalibrate(np.array([reading["price"] for reading in readings]), train)

        def recalibrated(prices: Floats) -> Floats:
            return np.asarray(expit(intercept + slope * logit(prices.clip(_CLIP, 1 - _CLIP))))

        scored = [np.flatnonzero(test) for test in tests]
        for cut, reading, rows, model in zip(cuts, readings, scored, self._predict(fitted, cuts, scored), strict=True):
            if len(rows):
                yield {
                    "horizon": np.full(len(rows), cut.horizon, object),
                    "repeat": np.full(len(rows), fold.repeat),
                    "fold": np.full(len(rows), fold.number),
                    "row": rows,
                    "moment": cut.moments[rows],
                    "model": model,
                    "recalibration": recalibrated(reading["price"][rows]),
                    **{name: values[rows] for name, values in reading.items()},
                    "later_recalibrated": recalibrated(reading["later"][rows]),
                }

    def _predict(self, fitted: Any, cuts: list[Cut], scored: list[Integers]) -> Iterator[Floats]:
        """The forecasts at each cut. Another estimator might read one row from the next, so it sees a cut at a time."""
        step = _CUTS_A_CALL if type(fitted) is MarketOutcomeEstimator else 1
        for first in range(0, len(cuts), step):
            parts = scored[first : first + step]
            rows, sizes = np.concatenate(parts), list(map(len, parts))
            kept = np.concatenate([cut.kept[part] for cut, part in zip(cuts[first:], parts, strict=False)])
            histories = self.timeline.histories(rows, kept)
            if len(parts) > 1 and "event_id" in histories:  # An event at another cut is another event.
                labels = np.repeat([f" at the cut {cut.horizon}" for cut in cuts[first : first + step]], sizes)
                histories = histories.assign(event_id=histories["event_id"].astype("string") + labels)
            found = np.asarray(fitted.predict_proba(histories), float)[:, self.yes_column] if len(rows) else np.empty(0)
            if (bad := ~((found >= 0) & (found <= 1))).any():
                raise ValueError(f"{market_at(market_index(histories), bad)}: the estimator forecast {found[bad][0]}")
            yield from np.split(found, np.cumsum(sizes)[:-1])

    def _recalibrate(self, prices: Floats, train: Integers) -> tuple[float, float]:
        """The intercept and slope of the price, by the estimator's own shrinkage, from the prices at every cut."""
        cuts, rows = np.nonzero(~np.isnan(prices[:, train]))
        rows = train[rows]
        return fit_recalibration(prices[cuts, rows], self.outcomes[rows], self.events[rows])
