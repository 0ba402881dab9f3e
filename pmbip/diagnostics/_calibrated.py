"""The model that the diagnostics describe, where a fitted estimator stands in its place."""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np

from ..models._model import LatentTypeModel
from ..models._source import ModelSource, resolve_source


@dataclass(frozen=True)
class Calibrated:
    model: LatentTypeModel
    #: The standard error of the tilts' common factor, relative to that factor.
    tilt_se: float = 0.0
    #: False if the outcomes of a fit did not show which way any type's moves point.
    direction_is_known: bool = True
    #: The anchor's slope, if it has been put into the tilts.
    slope: float | None = None


def calibrate(given: ModelSource) -> Calibrated:
    """A fit leaves the default's tilts near 1 and puts their strength in the anchor's slope. This puts it back."""
    source = resolve_source(given)
    model, forecaster = source.model, source.forecaster
    if forecaster is None:
        return Calibrated(model)
    types = forecaster.summary.types
    is_known = len(types) == 0 or bool((types["informed"] + types["adversarial"]).any())
    description = model._description()
    description["population"] = None
    drifts = [trader["drift"] for trader in description["types"]]
    if not model.preparation.fair_price or model._core.dimension > 0 or any(d["kind"] != "tilt" for d in drifts):
        return Calibrated(model, direction_is_known=is_known)

    slope, se = forecaster.anchor[1], sqrt(forecaster.summary.anchor_covariance[4])
    names = [{role: p if isinstance(p, str) else p["name"] for role, p in d["parameters"].items()} for d in drifts]
    tilts = {name for own in names for name in own.values()}
    vector, n_types = model._parameters_at([], 1)[0], len(drifts)
    values = dict(zip(model._theta.names[n_types:], vector[n_types:].tolist(), strict=True))
    scaled = {name: value * (slope if name in tilts else 1) for name, value in values.items()}
    if len(types):  # The tilts must point the way that the outcomes showed the types to point.
        signs = np.sign([scaled[own["b"]] for own in names])
        is_known = bool(signs @ (types["informed"] - types["adversarial"]) > 0)
    omega = tuple(vector[:n_types] / vector[:n_types].sum())
    fixed = LatentTypeModel._from_description(description).replace(omega=omega, **scaled)
    return Calibrated(fixed, se / abs(slope) if slope else inf, is_known, slope)
