"""What the three analyzers share: scikit-learn's conventions, and the model or estimator behind them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._common._arrays import sigmoid
from .._common._run import RandomState, running, to_seed
from ..histories._frame import Histories, OnError, OutcomePrior, Packed, as_frame
from ..inference._infer import TOL, Method, make_options
from ..models._model import LatentTypeModel
from ..models._search import ModelHolder
from ..models._source import Source, resolve_source
from ._calibrated import Calibrated, calibrate

#: Enough where the posterior only supplies draws, or is one of many that are averaged.
ROUGH_TOL = 0.1
_PRIOR = "_calibrated_prior"
_Found = TypeVar("_Found")


def to_design(volume: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(volume, float)
    if values.ndim != 1:
        raise ValueError(f"a design is one volume for each period, but this has shape {values.shape}")
    return values


@dataclass(eq=False, repr=False)
class Analyzer(TransformerMixin, ModelHolder, ABC):  # type: ignore[misc]
    """`analyze` gives everything that is known of each market, and `transform` the columns that serve as features."""

    model: LatentTypeModel | None = None
    _: KW_ONLY
    estimator: Any = None
    passthrough: bool = False
    outcome_prior: OutcomePrior | None = None
    method: Method = "auto"
    tol: float = TOL
    on_error: OnError = "raise"
    n_jobs: int | None = None
    random_state: RandomState = 0

    @abstractmethod
    def analyze(self, X: Histories) -> pd.DataFrame: ...

    @abstractmethod
    def _features(self) -> list[str]: ...

    def fit(self, X: Histories, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Settle the model. Only an ``estimator`` that is not frozen learns anything, and only it needs ``y``."""
        frame = as_frame(X)
        source = self.model
        if self.estimator is not None:
            if self.model is not None:
                raise ValueError("give a model or an estimator, not both: the estimator brings its own model")
            source = clone(self.estimator)
            if source is not self.estimator:  # A FrozenEstimator is its own clone.
                if y is None:
                    raise ValueError("the estimator needs outcomes: pass y, or wrap a fitted one in FrozenEstimator")
                source.fit(frame, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))
        resolved = resolve_source(source, self.outcome_prior)
        self._seed = to_seed(self.random_state)
        self._options()
        resolved.pack(frame, self.on_error)
        self.estimator_ = source if resolved.forecaster is not None else None
        self.model_ = resolved.model
        self.outcome_prior_ = resolved.outcome_prior
        self.feature_names_in_ = np.asarray(frame.columns, dtype=object)
        self.n_features_in_ = frame.shape[1]
        return self

    def transform(self, X: Histories) -> pd.DataFrame:
        """The features of each market, with the index of X; after X's own columns if ``passthrough``."""
        check_is_fitted(self)
        frame = as_frame(X)
        if not self.passthrough:
            features = self._feature_table(frame)[self._features()]
            # scikit-learn joins transformers' outputs by the index of the pandas frame that it gave them.
            return features.set_axis(frame.index) if frame is X else features
        if taken := [name for name in self._features() if name in frame]:
            raise ValueError(f"X already has the column {taken[0]!r}; with passthrough=True, each analyzer goes once")
        # set_output names the columns by position, after those of the fit.
        if getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"]) != "default":
            if set(frame.columns) != set(self.feature_names_in_):
                raise ValueError(
                    f"with set_output and passthrough, X needs the columns of the fit, {list(self.feature_names_in_)}, "
                    f"not {list(frame.columns)}"
                )
            frame = frame[self.feature_names_in_]
        table = self._feature_table(frame)
        return frame.assign(**{name: table[name].to_numpy() for name in self._features()})

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """The columns of `transform`."""
        check_is_fitted(self)
        if input_features is not None and not np.array_equal(input_features, self.feature_names_in_):
            raise ValueError("input_features is not equal to feature_names_in_")
        return np.asarray([*(self.feature_names_in_ if self.passthrough else ()), *self._features()], dtype=object)

    def _feature_table(self, X: Histories) -> pd.DataFrame:
        """A table that holds at least the features."""
        return self.analyze(X)

    @property
    def _calibrated(self) -> Calibrated:
        return calibrate(self.model_ if self.estimator_ is None else self.estimator_)

    def _options(self) -> _core.Options:
        return make_options(self.method, self.tol, random_state=self._seed, on_error=self.on_error)

    def _pack(self, X: Histories) -> Packed:
        """The histories, with the priors under which the posterior is the answer: with an estimator, its forecast."""
        check_is_fitted(self)
        frame, calibrated, prior = as_frame(X), self._calibrated, self.outcome_prior_
        if calibrated.slope is not None:  # The priors take all of the calibration that the slope in the tilts does not.
            fitted = resolve_source(self.estimator_, prior)
            with running(self.n_jobs) as run:
                found = fitted.pipeline(self._options()).predict(fitted.pack(frame, self.on_error).core, run)
            log_odds = np.nan_to_num(found["log_odds"] - calibrated.slope * found["evidence"]["log_bf"])
            frame, prior = frame.assign(**{_PRIOR: sigmoid(log_odds.clip(-30, 30))}), _PRIOR
        return Source(calibrated.model, prior).pack(frame, self.on_error)

    def _run(self, analysis: Callable[..., _Found], packed: Packed, *arguments: Any) -> _Found:
        """Call one of the core's analyses, which all take their own arguments between the same four."""
        with running(self.n_jobs) as run:
            return analysis(self._calibrated.model._core, packed.core, *arguments, self._options(), run)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags
