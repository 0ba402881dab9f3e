"""What a ``model=`` argument stands for, where a fitted estimator may take the model's place."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from .. import _core
from ..histories._frame import Histories, OnError, OutcomePrior, Packed, pack
from ._model import LatentTypeModel, resolve_model

# None for the default model, a LatentTypeModel, or a fitted MarketOutcomeEstimator, frozen or not.
ModelSource: TypeAlias = Any


@dataclass(frozen=True)
class Source:
    model: LatentTypeModel
    outcome_prior: OutcomePrior
    #: What a fitted estimator learnt; None for a plain model.
    forecaster: _core.Forecaster | None = None

    @cached_property
    def outside(self) -> list[str]:
        """The columns of the outside forecasts."""
        return [forecast.name for forecast in self.forecaster.outside] if self.forecaster else []

    def pack(self, X: Histories, on_error: OnError = "raise") -> Packed:
        """All of X that the pipeline reads."""
        return pack(X, self.outcome_prior, on_error, self.model._columns, events=True, outside=self.outside)

    def pipeline(self, options: _core.Options | None) -> _core.Forecaster:
        """The core's pipeline, for histories that bring their priors. Without options it keeps its own."""
        forecaster = self.forecaster.without_prior() if self.forecaster else _core.Forecaster(self.model._core)
        return forecaster.with_options(options) if options else forecaster


def resolve_source(model: ModelSource, outcome_prior: OutcomePrior | None = None) -> Source:
    """The model, and the outcome's prior: the one given, else the estimator's, else the first price."""
    if not hasattr(model, "fit"):
        return Source(resolve_model(model), "first_price" if outcome_prior is None else outcome_prior)
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(
        model, msg="the %(name)s given as the model is not fitted; in cross-validation, give an analyzer estimator="
    )
    if not hasattr(model, "_forecaster"):
        raise TypeError(
            f"model must be a LatentTypeModel or a fitted MarketOutcomeEstimator, not a {type(model).__name__}; "
            "pass a pipeline's last step, or a search's best_estimator_"
        )
    forecaster = model._forecaster
    return Source(model.model_, forecaster.outcome_prior if outcome_prior is None else outcome_prior, forecaster)
