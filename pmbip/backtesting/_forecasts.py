"""Fit on each fold, and forecast its held-out markets at every cut."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from .._common._arrays import Floats, Integers, market_at
from ..forecast._estimator import MarketOutcomeEstimator
from ..forecast._fitting import fit_recalibration
from ..histories._frame import market_index
from ..models._model import LatentTypeModel
from ._folds import Fold
from ._horizons import Cut
from ._outside import OutsideForecasts
from ._study import Study

#: As the core clips prices.
_CLIP = 1e-6
_CUTS_A_CALL = 10
_FITTED = ("recalibration", "later_recalibrated", "market_alone")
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


def for_folds(estimator: Any, settings: dict[str, str]) -> Any:
    """A clone for outcomes as 1 and 0, which every wrapper passes on."""
    estimator = clone(estimator)
    for inner in market_estimators_in(estimator):
        if not hasattr(inner, "classes_"):  # A frozen one is still the caller's.
            inner.set_params(pos_label=1, **settings)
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
    study: Study
    #: Which column of ``predict_proba`` is YES.
    yes_column: int
    #: The markets that share one unit of weight in a fit.
    events: Integers
    outside: OutsideForecasts

    def run(
        self, plans: Iterable[tuple[list[Cut], Iterable[Fold]]], later_cuts: list[Cut], is_along: bool
    ) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
        """The forecasts before ``event_time`` and after it. Each fold is fitted once, for all the cuts of its plan."""
        before: list[_Columns] = []
        after: list[_Columns] = []
        for cuts, folds in plans:
            readings = [self.study.prices.at(cut) for cut in cuts + later_cuts]
            prices = [np.where(cut.is_scored, at["price"], np.nan) for cut, at in zip(cuts, readings, strict=False)]
            lessons = self._lessons(None if is_along else cuts[0])
            for fold in tqdm(list(folds), unit="fold", delay=0.5, leave=False, disable=None):
                for place, piece in self._score(cuts + later_cuts, readings, lessons, np.array(prices), fold):
                    if place < len(cuts):
                        before.append(piece)
                    else:  # A fit's intercept, slope and outside forecasts end at event_time.
                        after.append({name: piece[name] for name in piece if name not in _FITTED})
        for pieces in (before, after) if is_along else ():
            pieces.sort(key=lambda piece: piece["horizon"][0])
        return self.study.table(before) if before else None, self.study.table(after) if after else None

    def _lessons(self, horizon: Cut | None) -> list[Cut]:
        """The cuts that the estimator is fitted at. A `MarketOutcomeEstimator` makes its own along the histories.

        Another estimator matches outcomes with whatever it is given, so it gets the markets that were open at a cut.
        """
        study = self.study
        if market_estimators_in(self.estimator):
            cut = horizon or study.cut("", study.timeline.at(study.timeline.ends))
            return [cut._replace(is_scored=cut.kept > 0)]
        if horizon:
            return [horizon]
        return [study.cut(step, points) for step, points in enumerate(study.timeline.for_fitting(study.keeps_decided))]

    def _score(
        self, cuts: list[Cut], readings: list[_Columns], lessons: list[Cut], prices: Floats, fold: Fold
    ) -> Iterator[tuple[int, _Columns]]:
        """Each piece comes with its cut's position. `prices` has a row for each cut before ``event_time``."""
        outcomes, (start, stop) = self.study.outcomes, fold.period
        is_due = [fold.test & (start < cut.moments) & (cut.moments <= stop) for cut in cuts]
        taught = [np.flatnonzero(fold.train & cut.is_scored) for cut in lessons]
        steps, rows = np.nonzero(~np.isnan(prices) & fold.train)
        train = np.concatenate(taught)
        if len(np.unique(outcomes[train])) < 2 or len(rows) == 0 or not np.any(is_due):
            return
        try:
            fitted = clone(self.estimator).fit(self._stack(lessons, taught), outcomes[train].astype(int))
        except ValueError as error:
            if not market_estimators_in(self.estimator):
                error.add_note("X holds lists. A classifier of numbers needs PosteriorFeatures() before it.")
            raise
        intercept, slope = fit_recalibration(prices[steps, rows], outcomes[rows], self.events[rows], rows)

        def recalibrated(prices: Floats) -> Floats:
            return np.asarray(expit(intercept + slope * logit(prices.clip(_CLIP, 1 - _CLIP))))

        shown = [np.flatnonzero(due & (cut.kept > 0)) for cut, due in zip(cuts, is_due, strict=True)]
        for place, forecasts in enumerate(self._predict(fitted, cuts, shown)):
            is_scored = cuts[place].is_scored[shown[place]]
            if len(rows := shown[place][is_scored]):
                piece = {"repeat": np.full(len(rows), fold.repeat), "fold": np.full(len(rows), fold.number)}
                known = self.study.readings(cuts[place], rows, readings[place])
                piece |= {name: values[is_scored] for name, values in forecasts.items()}
                piece["recalibration"] = recalibrated(known["price"])
                yield place, piece | known | {"later_recalibrated": recalibrated(known["later"])}

    def _stack(self, cuts: list[Cut], parts: list[Integers]) -> pd.DataFrame:
        """These rows of X at each cut, in one frame. An event at another cut is another event."""
        kept = np.concatenate([cut.kept[part] for cut, part in zip(cuts, parts, strict=True)])
        histories = self.study.timeline.histories(np.concatenate(parts), kept)
        if len(parts) == 1 or "event_id" not in histories:
            return histories
        labels = np.repeat([f" at cut {number + 1}" for number in range(len(cuts))], list(map(len, parts)))
        return histories.assign(event_id=histories["event_id"].astype("string") + labels)

    def _predict(self, fitted: Any, cuts: list[Cut], shown: list[Integers]) -> Iterator[_Columns]:
        """The forecasts at each cut. Another estimator might read one row from the next, so it sees a cut at a time."""
        step = _CUTS_A_CALL if type(fitted) is MarketOutcomeEstimator else 1
        for first in range(0, len(cuts), step):
            parts = shown[first : first + step]
            histories = {"model": self._stack(cuts[first : first + step], parts)}
            if self.outside.names:
                histories["market_alone"] = self.outside.without(histories["model"])
            found = {name: self._forecast(fitted, frame) for name, frame in histories.items()}
            for rows in np.split(np.arange(len(found["model"])), np.cumsum(list(map(len, parts)))[:-1]):
                yield {name: values[rows] for name, values in found.items()}

    def _forecast(self, fitted: Any, histories: pd.DataFrame) -> Floats:
        if len(histories) == 0:
            return np.empty(0)
        found = np.asarray(fitted.predict_proba(histories), float)[:, self.yes_column]
        if (bad := ~((found >= 0) & (found <= 1))).any():
            raise ValueError(f"{market_at(market_index(histories), bad)}: the estimator forecast {found[bad][0]}")
        return found
