"""Seeded property tests of what must hold for every history."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pmbip
from pmbip import LatentTypeModel

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)
MODELS = {"market": LatentTypeModel.market(), "paper": LatentTypeModel.paper()}
BUDGET = {"max_draws": 8192, "n_particles": 256}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
each_method = pytest.mark.parametrize("method", ["auto", "smc", "laplace", "vi"])

priors = st.integers(1, 63).map(lambda n: n / 64)  # 1 - prior is exact.
cents = st.integers(1, 99).map(lambda n: n / 100)
volumes = st.just(0.0) | st.floats(0, 20)


def batches(prices, volumes, column="price"):
    bars = st.lists(st.tuples(prices, volumes), min_size=1, max_size=20)
    markets = bars.map(lambda pairs: dict(zip((column, "volume"), map(list, zip(*pairs, strict=True)), strict=True)))
    return st.lists(markets, min_size=1, max_size=5).map(pd.DataFrame)


ordinary = batches(cents, volumes)
extreme = batches(cents | st.floats(0, 1), volumes | st.floats(0, 1e15))


@pytest.fixture(scope="module", params=["partial", "complete"])
def estimator(request):
    return pmbip.MarketOutcomeEstimator(pooling=request.param, **BUDGET).fit(*pmbip.simulate(150, 20, random_state=0))


@each_model
@seeded
@given(X=batches(st.floats(-4, 4), volumes, "log_odds"), prior=priors)
def test_mirroring_the_log_odds_and_the_prior_flips_the_posterior_exactly(model, X, prior):
    mirrored = X.assign(log_odds=[-np.array(path) for path in X["log_odds"]])
    first = pmbip.infer(X, model, outcome_prior=prior, **BUDGET)
    second = pmbip.infer(mirrored, model, outcome_prior=1 - prior, **BUDGET)
    np.testing.assert_allclose(first["posterior"], 1 - second["posterior"], atol=1e-9)
    np.testing.assert_allclose(first[["log_m1", "log_m0"]], second[["log_m0", "log_m1"]], rtol=1e-9)


@each_model
@each_method
@settings(seeded, max_examples=10)
@given(X=ordinary)
def test_flipping_every_price_flips_the_posterior(model, method, X):
    """Within the Monte Carlo error, since the flipped history need not meet the same draws."""
    first = pmbip.infer(X, model, method=method)
    second = pmbip.infer(X.assign(price=[1 - np.array(path) for path in X["price"]]), model, method=method)
    np.testing.assert_allclose(first["prior"], 1 - second["prior"])
    allowed = 5 * np.hypot(first["log_bf_se"], second["log_bf_se"]) + 1e-4
    is_doubted = (first["status"] + second["status"]).str.contains("heavy_tails|unreliable")
    assert (is_doubted | (abs(first["log_bf"] + second["log_bf"]) <= allowed)).all()
    assert (is_doubted | (abs(first["posterior"] + second["posterior"] - 1) <= allowed / 4)).all()


@each_model
@each_method
@seeded
@given(X=extreme)
def test_every_number_is_finite(model, method, X):
    table = pmbip.infer(X, model, method=method, **BUDGET)
    assert np.isfinite(table.drop(columns="status")).all(axis=None), table.to_string()
    assert table["posterior"].between(0, 1).all()


@seeded
@given(X=extreme)
def test_probabilities_are_finite_and_sum_to_one(estimator, X):
    probabilities = estimator.predict_proba(X)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-15, equal_nan=False)
    assert np.isfinite(estimator.predict_log_proba(X)).all()


@each_model
@each_method
@settings(seeded, max_examples=10)
@given(X=ordinary, data=st.data())
def test_batch_order_and_threads_change_nothing(model, method, X, data):
    def infer(rows, n_jobs):
        return pmbip.infer(rows, model, method=method, n_jobs=n_jobs, **BUDGET)

    expected = infer(X, 1)
    chosen = data.draw(st.lists(st.sampled_from(list(X.index)), min_size=1, max_size=12))
    pd.testing.assert_frame_equal(infer(X.loc[chosen], 3), expected.loc[chosen], check_exact=True)


@each_method
def test_threads_within_one_long_market_change_nothing(method):
    X, _ = pmbip.simulate(1, 600, random_state=0)
    first, second = (pmbip.infer(X, MODELS["paper"], method=method, n_jobs=n, **BUDGET) for n in (1, 3))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@settings(seeded, max_examples=10)
@given(X=ordinary)
def test_a_forecast_does_not_depend_on_its_batch(estimator, X):
    singly = [estimator.predict_proba(X.loc[[market]])[0] for market in X.index]
    np.testing.assert_array_equal(estimator.predict_proba(X[::-1])[::-1], singly)
