"""Markets drawn from a model."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._arrays import Floats, Integers, list_column, sigmoid
from .._common._run import RandomState, running, to_seed
from ..histories._labels import to_outcomes
from ._model import LatentTypeModel
from ._source import ModelSource, resolve_source
from ._theta import Theta

# 24 GB of columns. Larger studies go in batches.
_MAX_BARS = 10**9


Design: TypeAlias = ArrayLike | Callable[[np.random.Generator, int], ArrayLike]


def _paper_theta() -> dict[str, Any]:
    values = LatentTypeModel.paper()._theta.unpack(np.array(_core.paper_theta()))
    return {name: tuple(value.tolist()) if name == "omega" else float(value) for name, value in values.items()}


#: The true values of the paper's experiments (section 5.2).
PAPER_THETA: Mapping[str, Any] = _paper_theta()


def _gamma_volumes(generator: np.random.Generator, size: int) -> Floats:
    return generator.gamma(2, 0.5, size)


def _by_period(name: str, given: Design, horizons: Integers, generator: np.random.Generator) -> Floats:
    """A value for each period, market after market."""
    total = int(horizons.sum())
    if callable(given):
        return np.asarray(given(generator, total), float).reshape(total)
    shape = (len(horizons), int(horizons.max()))
    try:
        design = np.broadcast_to(np.asarray(given, float), shape)
    except ValueError:
        raise ValueError(f"{name} must fit (n_markets, horizon) = {shape}, but has shape {np.shape(given)}") from None
    return np.asarray(design[np.arange(shape[1]) < horizons[:, None]])


def _true_parameters(
    model: LatentTypeModel, theta: Theta | str | None, n_markets: int, generator: np.random.Generator
) -> Floats:
    if isinstance(theta, str) and theta != "prior":
        raise ValueError(f"theta must be a mapping, 'prior' or None, not {theta!r}")
    given = {} if theta is None or isinstance(theta, str) else dict(theta)
    missing = [name for name in model.free_parameters if name not in given]
    from_paper = (
        theta != "prior"
        and model._theta.names == LatentTypeModel.paper()._theta.names
        and PAPER_THETA.keys() >= set(missing)
        and not model._description()["population"]
    )
    defaults = PAPER_THETA if from_paper else model.sample_prior(n_markets, generator)
    return model._theta.pack(given | {name: defaults[name] for name in missing})[0]


def simulate(
    n_markets: int = 1,
    horizon: ArrayLike | None = None,
    *,
    model: ModelSource = None,
    theta: Theta | Literal["prior"] | None = None,
    volume: Design | None = None,
    covariates: Mapping[str, Design] | None = None,
    outcome: ArrayLike | None = None,
    first_price: ArrayLike = 0.5,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> tuple[pd.DataFrame, "pd.Series[int]"]:
    """Simulate resolved markets; by default in the set-up of the paper's section 5.2.

    Parameters
    ----------
    n_markets : int
    horizon : int, or one for each market
        The periods T: by default those of ``volume``, or 100.
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        ``LatentTypeModel.paper()`` by default.
    theta : mapping or "prior", optional
        The true parameters: numbers, or one value for each market. Free parameters that it leaves out take the
        paper's true values in ``LatentTypeModel.paper(...)``. In other models, and with ``"prior"``, they are drawn
        for each market from the prior, or from the population if one was learnt.
    volume : number, array of shape (T,) or (n_markets, T), or function of (generator, size), optional
        Gamma(shape 2, scale 0.5) by default.
    covariates : mapping, optional
        The model's covariates by name, each in one of the forms of ``volume``. Standard normal by default.
    outcome : 0, 1 or one for each market, optional
        By default YES with the probability ``first_price``.
    first_price : float, or one for each market

    Returns
    -------
    X : DataFrame
        The list columns ``price``, ``log_odds``, ``volume`` and any covariates, of T + 1 values. The first volume
        is 0, as is the first value of a covariate.
    y : Series of 0 and 1
    """
    if not isinstance(n_markets, Integral) or not 0 < n_markets <= _MAX_BARS:
        raise ValueError(f"n_markets must be an integer in [1, {_MAX_BARS:,}], not {n_markets!r}")
    if horizon is None:
        horizon = 100 if volume is None or callable(volume) else (100, *np.shape(volume))[-1]
    periods = np.asarray(horizon)
    if periods.dtype.kind not in "iu" or periods.min() < 0 or periods.max() > _core.MAX_PERIODS:
        raise ValueError(f"horizon must be an integer in [0, {_core.MAX_PERIODS:,}], not {horizon!r}")
    if n_markets * (periods.mean() + 1) > _MAX_BARS:
        raise ValueError(f"{n_markets:,} markets of that horizon pass the limit of {_MAX_BARS:,} bars; use batches")
    horizons = np.broadcast_to(periods.astype(np.int64), n_markets)
    first = np.broadcast_to(np.asarray(first_price, float), n_markets)
    if not ((first > 0) & (first < 1)).all():
        raise ValueError(f"first_price must lie strictly between 0 and 1, not {first_price!r}")

    generator = np.random.default_rng(to_seed(random_state))
    model = LatentTypeModel.paper() if model is None else resolve_source(model).model
    outcomes = to_outcomes(generator.random(n_markets) < first if outcome is None else outcome, n_markets)
    volumes = _by_period("volume", _gamma_volumes if volume is None else volume, horizons, generator)
    model._check_columns(covariates or ())
    designs = {**dict.fromkeys(model._columns, np.random.Generator.standard_normal), **(covariates or {})}
    named = {name: _by_period(name, design, horizons, generator) for name, design in designs.items()}
    thetas = _true_parameters(model, theta, n_markets, generator)

    offsets = np.concatenate([[0], np.cumsum(horizons)])
    with running(n_jobs) as run:
        start = np.log(first / (1 - first))
        log_odds = _core.simulate(
            model._core, volumes, offsets, outcomes, start, thetas, named, to_seed(generator), run
        )
    columns = {"price": sigmoid(log_odds), "log_odds": log_odds}
    columns |= {name: np.insert(values, offsets[:-1], 0) for name, values in {"volume": volumes, **named}.items()}
    index = pd.RangeIndex(n_markets, name="market_id")
    X = pd.DataFrame({name: list_column(values, horizons + 1) for name, values in columns.items()}, index=index)
    return X, pd.Series(outcomes.astype(np.int64), index=index, name="outcome")
