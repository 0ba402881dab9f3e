"""Everything that Python computes from histories."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from harness import SHARED, active_histories
from measure import Work, heading, measure, seconds_of

import pmbip
from pmbip import LatentTypeModel, MarketOutcomeEstimator, _core
from pmbip.histories._frame import pack
from pmbip.inference._infer import make_options
from pmbip.report._page import MAX_MARKETS

MODELS = {"market": LatentTypeModel.market(), "paper": LatentTypeModel.paper()}
# Markets by periods. A ladder is climbed until a rung would take longer than the limit.
LADDERS = [
    [(1, 10), (1, 100), (1, 1000), (1, 10_000), (1, 100_000)],
    [(100, 10), (1000, 10), (10_000, 10), (100_000, 10)],
]
LADDERS += [[(10, 100), (100, 100), (1000, 100)]]
Case = tuple[pd.DataFrame, "pd.Series[int]"]
# From a model and a case, the work to time and its floor in seconds.
Feature = Callable[[LatentTypeModel, pd.DataFrame, "pd.Series[int]"], tuple[Work, float | None]]


@cache
def simulated(markets: int, periods: int) -> Case:
    """With a weak signal, so that long histories still leave the outcome open."""
    return pmbip.simulate(markets, periods, random_state=markets + periods)


def real_sets() -> Iterator[tuple[str, Case]]:
    for name in ("kalshi_nyc_temperature", "predictit_2020_hourly"):
        if (folder := SHARED / "markets" / name).exists():
            yield name[:16], pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv")


@cache
def kernel_seconds(model: LatentTypeModel) -> float:
    """For one draw, period and outcome."""
    X, theta = active_histories(20, 256, 0), model.sample_prior(1024, 0)
    return seconds_of(partial(model.log_likelihood, X, theta, 1, precision="single")) / (20 * 256 * 1024)


def floor_of(model: LatentTypeModel, X: pd.DataFrame, method: Any = "auto") -> float | None:
    """Kernel evaluations times their cost. The default model's peer is in default_model.py."""
    if model.preparation.fair_price:
        return None
    evaluations = _core.infer(model._core, pack(X).core, make_options(method), _core.Run(1))["evaluations"].sum()
    return float(evaluations * kernel_seconds(model))


def beside(floor: Callable[..., float | None] | None, function: Callable[..., object]) -> Feature:
    return lambda model, X, y: (partial(function, model, X, y), floor and floor(model, X))


def one_inference(model: LatentTypeModel, X: pd.DataFrame, method: Any = "auto") -> float:
    return seconds_of(partial(pmbip.infer, X, model, method=method))


def predict(pooling: Any) -> Feature:
    def prepare(model: LatentTypeModel, X: pd.DataFrame, y: Any) -> tuple[Work, float | None]:
        estimator = fitted(model, pooling)
        return partial(estimator.predict_proba, X), floor_of(estimator.model_, X)

    return prepare


@cache
def fitted(model: LatentTypeModel, pooling: Any) -> MarketOutcomeEstimator:
    return MarketOutcomeEstimator(model, pooling=pooling).fit(*pmbip.simulate(200, 50, theta="prior", random_state=0))


def follow(model: LatentTypeModel, X: pd.DataFrame, y: Any) -> None:
    for prices, volumes in zip(X["log_odds" if "log_odds" in X else "price"], X["volume"], strict=True):
        stream = pmbip.OnlinePosterior(model)
        for level, volume in zip(prices, volumes, strict=True):
            stream.update(**{"log_odds" if "log_odds" in X else "price": level}, volume=volume)


def features() -> dict[str, Feature]:
    table: dict[str, Feature] = {
        "simulate": beside(None, lambda m, X, y: pmbip.simulate(len(X), X.price.list.len() - 1, model=m))
    }
    for method in ("auto", "smc", "laplace", "vi"):
        table[f"infer {method}"] = beside(
            partial(floor_of, method=method), lambda m, X, y, method=method: pmbip.infer(X, m, method=method)
        )
    for pooling in ("none", "complete", "partial"):
        table[f"fit {pooling}"] = beside(
            None, lambda m, X, y, p=pooling: MarketOutcomeEstimator(m, pooling=p).fit(X, y)
        )
        table[f"predict_proba {pooling}"] = predict(pooling)
    five_fits = lambda m, X: 5 * 0.8 * seconds_of(partial(MarketOutcomeEstimator(m).fit, X, np.arange(len(X)) % 2))  # noqa: E731
    table["backtest"] = beside(five_fits, lambda m, X, y: pmbip.backtest(MarketOutcomeEstimator(m), X, y))
    smc = partial(one_inference, method="smc")
    table["OnlinePosterior.update"] = beside(smc, follow)
    table["posterior_path"] = beside(smc, lambda m, X, y: pmbip.posterior_path(X, m))
    table["posterior_draws"] = beside(one_inference, lambda m, X, y: pmbip.posterior_draws(X, m))
    table["type_probabilities"] = beside(one_inference, lambda m, X, y: pmbip.type_probabilities(X, m))
    table["compare_models"] = beside(one_inference, lambda m, X, y: pmbip.compare_models([m, m.replace(gamma3=0)], X))
    for analyzer in (pmbip.KLGapAnalyzer, pmbip.StabilityAnalyzer, pmbip.InformationGainAnalyzer):
        table[analyzer.__name__] = beside(one_inference, lambda m, X, y, cls=analyzer: cls(m).fit_transform(X))
    for function in (pmbip.attribute, pmbip.scan, pmbip.check_model):
        table[function.__name__] = beside(one_inference, lambda m, X, y, call=function: call(X, m))
    table["render_report"] = beside(one_inference, lambda m, X, y: pmbip.render_report(X, model=m))
    return table


def run(pattern: str, limit: float) -> None:
    heading("Python")
    for model_name, model in MODELS.items():
        for name, feature in features().items():
            is_same_as_default = model.free_parameters == [] and name.endswith(
                ("smc", "laplace", "vi", "none", "complete")
            )
            if is_same_as_default or not re.search(pattern, label := f"{name}, {model_name}()"):
                continue
            least = 100 if name.startswith(("fit", "backtest")) else 1
            most = MAX_MARKETS if name == "render_report" else np.inf
            for ladder in LADDERS:
                for markets, periods in (rung for rung in ladder if least <= rung[0] <= most):
                    work, floor = feature(model, *simulated(markets, periods))
                    if measure(label, f"{markets} x {periods}", work, floor) > limit / 10:
                        break
            for set_name, case in real_sets() if model_name == "market" else ():
                measure(label, set_name, *feature(model, *case))
