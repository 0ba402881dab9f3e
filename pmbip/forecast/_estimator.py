"""The scikit-learn classifier."""

import os
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_expit
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._common._arrays import Floats
from .._common._pickles import public
from .._common._run import RandomState, running
from ..histories._bars import bar_width
from ..histories._frame import Histories, OnError, OutcomePrior, Packed, as_frame, pack
from ..histories._hindsight import EARLY_CLOSES, UNDUE, check_widths, review_closes
from ..histories._labels import check_aligned, encode_outcomes, event_codes, events_of, join_copies, one_for_each
from ..histories._optional import check_one_clock
from ..histories._outside import Outside, outside_names
from ..histories._timeline import Decided, Timeline, check_decided, clocks_of
from ..inference._infer import MAX_DRAWS, N_PARTICLES, TOL, Method, forecast_table, make_options, run_pipeline
from ..models._filter import PARAMETERS, FairPriceFilter
from ..models._model import LatentTypeModel, resolve_model
from ..models._search import ModelHolder
from ..models._source import Source
from . import _learnt, _saved
from ._fitting import ANCHORS, POOLINGS, position


def _note_columns(estimator: Any, X: Histories, frame: pd.DataFrame) -> None:
    """Set ``n_features_in_``, and ``feature_names_in_`` if X has named columns."""
    names = list(X.column_names if isinstance(X, pa.Table) else getattr(X, "columns", ()))
    estimator.n_features_in_ = len(names) or frame.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if names and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, object)


@public
@dataclass(eq=False, repr=False)
class MarketOutcomeEstimator(ClassifierMixin, ModelHolder):  # type: ignore[misc]
    """Forecast markets' outcomes from their histories, after learning from resolved markets.

    Parameters
    ----------
    model : LatentTypeModel, optional
        ``LatentTypeModel.market()`` by default. Its parameters are ``model__name`` in ``set_params`` and in a search.
    outside : str or sequence of str, optional
        Up to 8 columns of X with your own probabilities of YES, to pool with the market's. `fit` learns their weights,
        shrunk toward the market. A list column has a value for each bar, and NaN leaves the value before it standing.
        One value for each market is known from the time in the column ``<name>_time``. Without that, it is known only
        at the last bar, or at the last one by ``event_time``. Where none is known, the forecast is the market's alone.
    pooling : {"partial", "complete", "none"}
        ``"partial"``: each market has its own parameters, from a population that `fit` learns. ``"complete"``: one
        parameter vector serves all markets. ``"none"``: the model's prior as given.
    anchor : bool or "only"
        Whether to learn, out of fold and with shrinkage, an intercept, a slope and how far to trust the posterior
        against the last price. With False the forecast is equation (7) exactly. ``"only"`` recalibrates the last
        price and ignores the history.
    event : str or None
        The column of X that groups dependent contracts. They share an inner fold and one unit of weight. If the
        default column is absent, each market is its own event.
    pos_label : label, optional
        The class that means YES. By default it is ``classes_[1]``, unless words such as "yes" and "no" say
        otherwise. The columns of `predict_proba` always follow ``classes_``.
    decided : {"cut", "keep"}
        ``"cut"``: `fit` matches outcomes with no bar after an event's ``event_time``, and the intercept and slope do
        not apply to such bars. It also passes over an event while all its prices are next to 0 or 1. ``"keep"`` does
        neither. The noise is always learnt from whole histories.
    outcome_prior, method, tol, n_particles, max_draws, n_jobs, random_state
        As for `infer`. ``method``, ``tol``, ``n_particles``, ``max_draws`` and ``n_jobs`` may change after the fit.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    pos_label_ : label
    model_ : LatentTypeModel
        The model with its learnt population. `infer` and the analyzers take it.
    filter_ : FairPriceFilter
        The venue's noise, as learnt.
    anchor_, parameters_, types_ : DataFrame
        What was learnt, with 95% intervals. The default model learns its trader types only if the outcomes call for
        them, or under ``pooling="complete"``. Otherwise the last two are empty.
    outside_ : DataFrame
        The weight of each outside forecast, with its 95% interval.
    freq_ : str or None
        The width of the training bars, from their times. Noise differs by width, so forecast from bars of the same.
    n_events_, n_features_in_ : int
    feature_names_in_ : ndarray
        The columns of X, if it had names.
    converged_ : bool

    Examples
    --------
    >>> X, y = pmbip.simulate(200, horizon=50, random_state=0)
    >>> MarketOutcomeEstimator().fit(X, y).predict_proba(X).shape
    (200, 2)
    """

    #: A splitter's groups reach `fit` only after ``set_fit_request(groups=True)``.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    model: LatentTypeModel | None = None
    _: KW_ONLY
    outside: Outside = None
    pooling: Literal["partial", "complete", "none"] = "partial"
    anchor: bool | Literal["only"] = True
    event: str | None = "event_id"
    pos_label: Any = None
    decided: Decided = "cut"
    outcome_prior: OutcomePrior = "first_price"
    method: Method = "auto"
    tol: float = TOL
    n_particles: int = N_PARTICLES
    max_draws: int = MAX_DRAWS
    n_jobs: int | None = None
    random_state: RandomState = 0

    def fit(
        self,
        X: Histories,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the venue's noise from the histories, and from the outcomes how far its prices can be trusted.

        Parameters
        ----------
        X : histories
            As for `infer`. Outcomes are matched with the markets that were still open at ages that all events share,
            so that no cut depends on when a market ended. Rows with one ``market_id`` are one market.
        y : array-like of shape (n_markets,), optional
            Any two labels. If both X and y carry market ids, they must be the same and in the same order. Without
            them the default model learns the noise alone, and the classes are 0 and 1.
        sample_weight : array-like of shape (n_markets,), optional
            Relative weights; their scale does not matter. A market of weight 0 is left out.
        groups : array-like of shape (n_markets,), optional
            Which markets share an inner fold and one unit of weight, in place of the ``event`` column.
        """
        check_decided(self.decided)
        frame = as_frame(X)
        model = resolve_model(self.model)
        outside = outside_names(self.outside)
        packed = pack(frame, self.outcome_prior, covariates=model._columns, events=True, outside=outside)
        if y is None and model.preparation.fair_price:
            outcomes, classes, yes = None, np.array([0, 1]), 1
        else:
            outcomes, classes, yes = encode_outcomes(frame, y, self.pos_label)
        weights = None if sample_weight is None else one_for_each(frame, sample_weight, "sample_weight").astype(float)
        if groups is None:
            events = events_of(frame, self.event)
        else:
            events = join_copies(frame, event_codes(one_for_each(frame, groups, "groups")))
        check_one_clock(frame)
        if outcomes is not None and "time" in frame:
            check_widths(frame, packed.core, self.event, outcomes, events)
        if outcomes is not None and self.decided == "cut" and "close_time" in frame:
            is_undue, fair = review_closes(Timeline(frame, self.event), np.zeros_like(events), outcomes, events)
            if is_undue.any() and not is_undue.all():
                weights = (1.0 if weights is None else weights) * ~is_undue
            if is_undue.mean() > 0.1:  # The latest few of any set are, and those need no warning.
                fate = "That biases the fit." if is_undue.all() else "They are left out."
                warnings.warn(f"{UNDUE.format(is_undue.sum())} {fate}", stacklevel=2)
            if fair.frame is not frame:
                warnings.warn(f'{EARLY_CLOSES} If it does, give decided="keep".', stacklevel=2)
                packed = pack(fair.frame, self.outcome_prior, covariates=model._columns, events=True, outside=outside)
        with running(self.n_jobs) as run:
            forecaster = _core.Forecaster.fit(
                model._core,
                packed.core,
                np.empty(0, bool) if outcomes is None else outcomes,
                events,
                np.empty(0) if weights is None else weights,
                clocks_of(frame, self.event),
                self.decided == "keep",
                position("pooling", self.pooling, POOLINGS),
                position("anchor", self.anchor, ANCHORS),
                self.outcome_prior,
                self._options(self.random_state),
                outside,
                run,
            )
        self._adopt(forecaster, classes, yes, bar_width(frame))
        _note_columns(self, X, frame)
        if late := (len(frame) if weights is None else np.count_nonzero(weights)) - forecaster.summary.markets:
            warnings.warn(f"{late:,} markets have no price before their event_time, and are left out.", stacklevel=2)
        for name in (forecast.name for forecast in forecaster.outside if forecast.n_events == 0):
            warnings.warn(
                f"the outside forecast {name!r} is known in no market while its outcome is in doubt, so it gets no "
                f"weight. If it has one value for each market, say when each was made in the column '{name}_time'",
                stacklevel=2,
            )
        if not self.converged_:
            warnings.warn(
                "the search for the population's parameters did not converge", ConvergenceWarning, stacklevel=2
            )
        return self

    def decision_function(self, X: Histories) -> Floats:
        """The log-odds of ``classes_[1]`` for each market."""
        source = self._source()
        packed = self._pack(X, source)
        if packed.contracts is None:
            with running(self.n_jobs) as run:
                log_odds = source.pipeline(None).predict_log_odds(packed.core, run)
        else:
            log_odds = run_pipeline(source, packed, None, self.n_jobs)["log_odds"].copy()
        return log_odds if self._yes == 1 else -log_odds

    def predict_proba(self, X: Histories) -> Floats:
        """The probability of each of ``classes_``, of shape (n_markets, 2)."""
        return np.asarray(expit(np.outer(self.decision_function(X), [-1, 1])))

    def predict_log_proba(self, X: Histories) -> Floats:
        """The logarithm of `predict_proba`, finite even where a probability rounds to 0."""
        return np.asarray(log_expit(np.outer(self.decision_function(X), [-1, 1])))

    def predict(self, X: Histories) -> NDArray[Any]:
        """The more probable label of each market."""
        above = self.decision_function(X) > 0
        return np.asarray(self.classes_[above.astype(int)])

    def score(self, X: Histories, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`. `backtest` scores the probabilities against the price."""
        frame = as_frame(X)
        check_aligned(frame, y, "y")
        return float(super().score(frame, y, sample_weight))

    def evidence(self, X: Histories, *, on_error: OnError = "raise") -> pd.DataFrame:
        """The table of `infer` under the learnt model, with ``probability``: the forecast that YES wins.

        ``posterior`` is equation (7), before the anchor and any outside forecast. ``on_error`` is as for `infer`.
        """
        source = self._source(on_error)
        packed = self._pack(X, source, on_error)
        return forecast_table(run_pipeline(source, packed, None, self.n_jobs), packed, source, self.method)

    @property
    def filter_(self) -> FairPriceFilter:
        check_is_fitted(self)
        return self.model_.filter

    @property
    def siblings_(self) -> dict[str, float] | None:
        """How far the contracts of an event inform each other, as learnt. None if they are forecast alone."""
        names = [parameter.name for parameter in PARAMETERS if parameter.learner == "siblings"]
        return {name: getattr(self.filter_, name) for name in names} if self.filter_.siblings else None

    @property
    def anchor_(self) -> pd.DataFrame:
        """The weights in ``intercept + slope * last + trust * (posterior - last)``, the forecast's log-odds."""
        return _learnt.anchor_table(self._current())

    @property
    def outside_(self) -> pd.DataFrame:
        """The weight of each outside forecast: the change in the forecast's log-odds for a unit of its own.

        At 0 it adds nothing to the market. Near 1 it is taken at its word. ``estimate``, ``se``, ``lower`` and
        ``upper`` are for its typical age, the bars since it last changed. The weight goes from ``fresh_weight`` at
        ``fresh_age`` to ``old_weight`` at ``old_age``. ``n_events`` counts the events in which the fit saw it.
        """
        return _learnt.outside_table(self._current())

    @property
    def slope_terms_(self) -> pd.DataFrame:
        """How the slope varies with the logarithms of the seconds left, of recent volatility and of the spread.

        Each adds ``coefficient`` times its distance from ``centre``, up to ``reach``. All are 0 unless the outcomes
        showed that the slope varies.
        """
        return pd.DataFrame(self._current().slope_terms, index=["time_left", "volatility", "spread"])

    @property
    def parameters_(self) -> pd.DataFrame:
        """Each free parameter of the typical market, with its interval.

        ``market_lower`` and ``market_upper`` bound 95% of the population's markets.
        """
        return _learnt.parameter_table(self._current(), self._sought_types)

    @property
    def types_(self) -> pd.DataFrame:
        """Each type's ``share`` of the training moves, and its mean ``drift`` toward the outcome.

        ``informed``, ``noise`` and ``adversarial`` split the share by Definition 3.1: whether, at each move's
        volume, the type drifts toward the outcome, not at all, or away from it. These are regimes of price moves,
        and say nothing about anyone's conduct.
        """
        return _learnt.type_table(self._current(), self._sought_types)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as versioned JSON, which `load` and the C++ ``Forecaster::load`` read."""
        settings = {name: getattr(self, name) for name in _saved.SETTINGS}
        _saved.write(path, _saved.Saved(self._current(), self.classes_, self._yes, self.freq_, settings))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. The file holds no code. A damaged or newer one raises ValueError."""
        forecaster, classes, yes, freq, settings = _saved.read(path)
        estimator = cls(**settings)
        estimator._adopt(forecaster, classes, yes, freq)
        return estimator

    def _adopt(self, forecaster: _core.Forecaster, classes: NDArray[Any], yes: int, freq: str | None) -> None:
        self._forecaster = forecaster
        self._yes = yes
        self.classes_ = classes
        self.freq_ = freq
        self.pos_label_ = classes[yes]
        self.model_ = LatentTypeModel._wrap(forecaster.model)
        self.n_events_ = forecaster.summary.events
        self.converged_ = forecaster.summary.converged

    @property
    def _sought_types(self) -> bool:
        return self.pooling != "none" and self.anchor != "only"

    def _source(self, on_error: OnError = "raise") -> Source:
        forecaster = self._current(on_error)
        return Source(self.model_, forecaster.outcome_prior, forecaster)

    def _pack(self, X: Histories, source: Source, on_error: OnError = "raise") -> Packed:
        frame = as_frame(X)
        if self.freq_ is not None and (width := bar_width(frame)) not in {None, self.freq_}:
            message = f"the model was fitted on {self.freq_} bars, not {width}; read these with freq={self.freq_!r}"
            warnings.warn(message, stacklevel=3)
        return source.pack(frame, on_error)

    def _options(self, random_state: RandomState, on_error: OnError = "raise") -> _core.Options:
        return make_options(self.method, self.tol, self.n_particles, self.max_draws, random_state, on_error)

    def _current(self, on_error: OnError = "raise") -> _core.Forecaster:
        """A copy of the fitted forecaster with the present accuracy settings. The seed stays that of the fit."""
        check_is_fitted(self)
        return self._forecaster.with_options(self._options(self._forecaster.seed, on_error))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_forecaster" in state:
            state["saved"] = state.pop("_forecaster").to_json()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "saved" in state:
            state["_forecaster"] = _core.Forecaster.from_json(state.pop("saved"))
            state["model_"] = LatentTypeModel._wrap(state["_forecaster"].model)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
