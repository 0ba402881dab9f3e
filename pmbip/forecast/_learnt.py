"""Tables of what a fit learnt, with 95% intervals."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._arrays import Floats
from ..models._model import LatentTypeModel

_Z95 = 1.959964
_DRAWS = 4096


def _normal_interval(estimate: ArrayLike, se: ArrayLike) -> dict[str, Floats]:
    centre, error = np.asarray(estimate, float), np.asarray(se, float)
    return {"estimate": centre, "se": error, "lower": centre - _Z95 * error, "upper": centre + _Z95 * error}


def anchor_table(forecaster: _core.Forecaster) -> pd.DataFrame:
    variance = np.reshape(forecaster.summary.anchor_covariance, (3, 3)).diagonal()
    return pd.DataFrame(_normal_interval(forecaster.anchor, np.sqrt(variance)), index=["intercept", "slope", "trust"])


def outside_table(forecaster: _core.Forecaster) -> pd.DataFrame:
    names = ["name", "weight", "weight_se", "n_events", "fresh_age", "fresh_weight", "old_age", "old_weight"]
    rows = [[getattr(forecast, name) for name in names] for forecast in forecaster.outside]
    table = pd.DataFrame(rows, columns=names).set_index("name").rename_axis(None)
    weights = pd.DataFrame(_normal_interval(table.pop("weight"), table.pop("weight_se")), index=table.index)
    # Of a forecast that the fit never saw, the error would be only the prior's.
    weights.loc[table["n_events"] == 0, ["se", "lower", "upper"]] = np.nan
    return weights.join(table)


def _has_types(forecaster: _core.Forecaster, name: str, may_be_empty: bool) -> bool:
    """False for a fit of the fair price that had no call for trader types."""
    if len(forecaster.summary.types) == 0 and (forecaster.model.dimension > 0 or not may_be_empty):
        raise AttributeError(
            f"{name} is learnt only with pooling 'partial' or 'complete', from outcomes and prices that move"
        )
    return len(forecaster.summary.types) > 0


def parameter_table(forecaster: _core.Forecaster, may_be_empty: bool) -> pd.DataFrame:
    if not _has_types(forecaster, "parameters_", may_be_empty):
        return pd.DataFrame(columns=["estimate", "se", "lower", "upper", "market_lower", "market_upper"], dtype=float)
    model = LatentTypeModel._wrap(forecaster.model)
    description = model._description()
    population = description.pop("population")
    stated = LatentTypeModel._from_description(description)
    mean = np.array(population["mean"], float)
    factor = np.reshape(population["factor"], (len(mean), model._core.dimension))
    covariance = np.reshape(forecaster.summary.mean_covariance, (len(mean), len(mean)))
    variances, axes = np.linalg.eigh(covariance)
    normals = np.random.default_rng(0).standard_normal((_DRAWS, len(mean)))

    def parameters(offsets: Floats) -> Floats:
        return stated._parameters_at(mean + offsets, len(offsets))

    centre = parameters(normals @ (axes * np.sqrt(variances.clip(0))).T)
    markets = parameters(normals[:, : factor.shape[1]] @ factor.T)
    table = pd.DataFrame({"estimate": parameters(np.zeros((1, len(mean))))[0]}, index=stated._theta.names)
    table["se"] = centre.std(axis=0)
    table[["lower", "upper"]] = np.quantile(centre, [0.025, 0.975], axis=0).T
    table[["market_lower", "market_upper"]] = np.quantile(markets, [0.025, 0.975], axis=0).T
    return table.iloc[model._theta.free_columns]


def type_table(forecaster: _core.Forecaster, may_be_empty: bool) -> pd.DataFrame:
    traders = LatentTypeModel._wrap(forecaster.model).types if _has_types(forecaster, "types_", may_be_empty) else []
    names = [trader.name for trader in traders]
    table = pd.DataFrame(forecaster.summary.types, index=names)
    shares = pd.DataFrame(_normal_interval(table.pop("share"), table.pop("share_se")), index=names).clip(0, 1)
    undetermined = shares["estimate"] - table[["informed", "noise", "adversarial"]].sum(axis=1)
    table.insert(3, "undetermined", undetermined.round(12).abs())
    return pd.concat([shares.rename(columns={"estimate": "share"}), table], axis=1)
