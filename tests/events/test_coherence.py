"""Properties that hold whatever the prices."""

import numpy as np
import pandas as pd
import pytest
from event_cases import SHAPES, alone, every_shape, simulated, until
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.optimize import nnls
from scipy.special import logit

import pmbip
from pmbip import LatentTypeModel, MarketOutcomeEstimator

pytestmark = pytest.mark.filterwarnings("ignore:the prices of event")


def assert_coherent(X, probability, complete=False):
    """Some distribution over the cells between the bounds gives these probabilities."""
    for _, event in X.assign(p=np.asarray(probability)).groupby("event_id"):
        lower, upper = event["lower"].fillna(-np.inf).to_numpy(), event["upper"].fillna(np.inf).to_numpy()
        edges = np.unique([-np.inf, *lower, *upper, np.inf])
        pays = (lower[:, None] <= edges[:-1]) & (edges[1:] <= upper[:, None])
        if len(edges) == 2:
            pays = np.eye(len(event), len(event) + (not complete))
        assert nnls(np.vstack([pays, np.ones(pays.shape[1])]), np.r_[event["p"], 1])[1] < 1e-9


@pytest.fixture(scope="module")
def estimator():
    """Its prices are timid, so the anchor has a slope to apply."""
    X, y = every_shape(40, seed=10)
    fitted = MarketOutcomeEstimator().fit(X.assign(price=[0.15 + 0.7 * price for price in X["price"]]), y)
    assert fitted.anchor_.iloc[1, 0] > 1.05
    return fitted


@pytest.mark.parametrize("noise", [0.1, 1, 6])
def test_every_answer_is_coherent(noise, estimator):
    X, _ = every_shape(noise=noise, ragged=True)
    with pytest.raises(AssertionError):
        assert_coherent(X, pmbip.infer(alone(X))["posterior"])
    for table in (pmbip.infer(X), pmbip.infer(X, outcome_prior=0.3), pmbip.infer(X, LatentTypeModel.paper(), tol=0.5)):
        assert_coherent(X, table["posterior"])
        assert_coherent(X, table["fair_price"])
    assert_coherent(X, estimator.predict_proba(X)[:, 1])
    assert_coherent(X, estimator.evidence(X)["posterior"])
    for model in (None, estimator):
        distribution = pmbip.event_distribution(X, model)
        assert_allclose(distribution.groupby("event_id")[["probability", "prior"]].sum(), 1, atol=1e-9)
        assert (distribution[["probability", "prior"]] >= 0).all(axis=None)


@pytest.mark.parametrize("shape", SHAPES)
def test_five_hundred_contracts(shape):
    X, _, _, truth = simulated(shape, 1, 0, strikes=249 if shape == "mixed" else 499, bars=6, spacing=0.012)
    found = pmbip.infer(X)["posterior"]
    assert_coherent(X, found, complete=True)
    assert (found - truth).abs().mean() < (pmbip.infer(alone(X))["posterior"] - truth).abs().mean() * 1.05


def test_the_columns_agree_with_each_other():
    X, _ = every_shape()
    table, own = pmbip.infer(X), pmbip.infer(alone(X))
    assert_allclose(table["log_m1"] - table["log_m0"], table["log_bf"], atol=1e-10)
    assert_allclose(logit(table["prior"]) + table["log_bf"], logit(table["posterior"]), atol=1e-8)
    assert_allclose(table["posterior"], table["fair_price"])
    assert ((table["fair_lower"] < table["fair_price"]) & (table["fair_price"] < table["fair_upper"])).all()
    assert (table["fair_upper"] - table["fair_lower"]).mean() < (own["fair_upper"] - own["fair_lower"]).mean()
    p, prior = table["posterior"], table["prior"]
    assert_allclose(table["information_gain"], p * np.log(p / prior) + (1 - p) * np.log((1 - p) / (1 - prior)), 0, 1e-9)
    marginals = [np.logaddexp(np.log(prior) + t["log_m1"], np.log1p(-prior) + t["log_m0"]) for t in (table, own)]
    assert_allclose(*marginals)


def answers(X, model, n_jobs=1):
    tables = [
        pmbip.infer(X, n_jobs=n_jobs),
        pmbip.posterior_path(X, model, n_jobs=n_jobs),
        pmbip.event_distribution(X, model, n_jobs=n_jobs),
        pmbip.event_summary(X, model, n_jobs=n_jobs),
        pmbip.event_summary(X, model, path=True, n_jobs=n_jobs),
    ]
    return [table.sort_index() for table in tables]


def test_row_order_threads_and_other_events_change_no_bit(estimator):
    X, _ = every_shape(12, ragged=True, noise=0.5)
    expected = answers(X, estimator)
    for found, table in zip(answers(X.sample(frac=1, random_state=0), estimator, n_jobs=4), expected, strict=True):
        assert_frame_equal(found, table, check_exact=True)
    for found, table in zip(answers(X[X["event_id"].str.endswith("3")], estimator), expected, strict=True):
        assert_frame_equal(found, table.loc[found.index], check_exact=True)


@pytest.mark.parametrize("timed", [True, False])
def test_a_later_bar_of_any_sibling_changes_no_earlier_answer(timed, estimator):
    X, _ = every_shape(2, ragged=True)
    if not timed:  # The clock is then the count of bars.
        X["time"] = [3600.0 * np.arange(len(times)) for times in X["time"]]

    def given(frame):
        return frame if timed else frame.drop(columns="time")

    path, summary = pmbip.posterior_path(given(X), estimator), pmbip.event_summary(given(X), estimator, path=True)
    for hours in (0, 3, 11):
        early = given(until(X, 3600 * hours))
        found = pmbip.posterior_path(early, estimator)
        assert_frame_equal(found, path.loc[found.index], check_exact=True)
        found = pmbip.event_summary(early, estimator, path=True)
        assert_frame_equal(found, summary.loc[found.index], check_exact=True)
        last = found.groupby("event_id").tail(1).droplevel("step")
        assert_frame_equal(last, pmbip.event_summary(early, estimator), atol=1e-6)


def test_the_path_ends_at_the_forecast(estimator):
    X, _ = every_shape()
    last = pmbip.posterior_path(X, estimator).groupby("market_id").tail(1)
    table = estimator.evidence(X)
    for name in ("probability", "posterior", "log_bf", "fair_lower", "fair_upper", "information_gain"):
        assert_allclose(last[name], table[name], atol=1e-6)
    assert_allclose(estimator.predict_proba(X)[:, 1], table["probability"])
    contracts = pmbip.event_distribution(X, estimator).dropna(subset="market_id")
    assert_allclose(contracts["probability"], table["probability"][contracts["market_id"]])


def test_strikes_above_and_below_and_any_unit_give_one_answer():
    X = simulated("above", 5, 0, noise=0.4)[0]
    expected = pmbip.infer(X)["posterior"]
    complement = X.assign(price=[1 - price for price in X["price"]], lower=np.nan, upper=X["lower"])
    assert_allclose(1 - pmbip.infer(complement)["posterior"], expected, atol=1e-5)
    assert_allclose(pmbip.infer(X.assign(lower=np.nan, upper=-X["lower"]))["posterior"], expected, atol=1e-9)
    assert_allclose(pmbip.infer(X.assign(lower=1e6 + 1e3 * X["lower"]))["posterior"], expected, atol=1e-9)


def test_markets_outside_events_are_untouched():
    X = simulated("field", 3, 0)[0]
    X.loc[X["event_id"] == "field0", "event_kind"] = None
    X.loc[X["event_id"] == "field1", "event_id"] = None
    X = X.iloc[:13]
    assert_frame_equal(pmbip.infer(X), pmbip.infer(alone(X)), check_exact=True)
    assert list(pmbip.event_summary(X).index) == ["field2"]


def test_every_form_of_X_gives_the_same():
    X = simulated("above", 2, 0)[0]
    expected = pmbip.infer(X)
    frames = [pd.DataFrame(dict(row)) for _, row in X.reset_index().iterrows()]
    arrow = pytest.importorskip("polars").from_pandas(X.reset_index())
    typed = X.astype({"event_id": "category", "event_kind": "string", "lower": "Float64"}).assign(upper=None)
    for form in (frames, arrow, typed):
        assert_frame_equal(pmbip.infer(form), expected, check_index_type=False)


@pytest.mark.parametrize("seed", range(3))
def test_extreme_prices_and_odd_strikes_give_finite_coherent_answers(seed):
    random, rows = np.random.default_rng(seed), []
    for event in range(60):
        strikes = random.choice([1e-9, 1, 1e12]) * random.choice([-3, 0, 1, 1 + 1e-9, 2, 5, 1000], (8, 2))
        for lower, upper in np.sort(strikes)[: random.integers(2, 9)]:
            ends = [(lower, np.nan), (np.nan, upper), (lower, upper if upper > lower else np.nan)]
            lower_end, upper_end = (np.nan, np.nan) if event % 3 == 0 else ends[random.integers(event % 3 + 1)]
            log_odds = random.choice([-700, -14, -3, 0, 0, 3, 14, 700], random.integers(1, 4)).astype(float)
            rows.append((log_odds, event, "nested" if event % 3 else "exclusive", lower_end, upper_end))
    X = pd.DataFrame(rows, columns=["log_odds", "event_id", "event_kind", "lower", "upper"])
    for table in (pmbip.infer(X), pmbip.posterior_path(X)):
        assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    assert_coherent(X, pmbip.infer(X)["posterior"])
    assert_allclose(pmbip.event_distribution(X).groupby("event_id")["probability"].sum(), 1, atol=1e-9)
    summary = pmbip.event_summary(X)
    assert np.isfinite(summary[["entropy", "information_gain"]]).all(axis=None)
    numeric = summary.dropna(subset="lower_tail")
    assert not np.isinf(numeric.select_dtypes("number")).any(axis=None)
    assert (numeric.isna().any(axis=1) == (numeric["status"].str.contains("open|coarse|certain|one_strike"))).all()
    assert not (np.diff(numeric[["q5", "q25", "median", "q75", "q95"]]) < 0).any()
