import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from event_cases import alone, every_shape, simulated
from numpy.testing import assert_array_equal
from scipy.special import expit, logit
from sklearn.model_selection import KFold, cross_val_predict

import pmbip
from pmbip import MarketOutcomeEstimator

X, y = every_shape(10, ragged=True)


def with_errors(X, lasting):
    """Each strike is off by an amount of its own, which lasts or else fades to nothing."""
    random = np.random.default_rng(0)
    size = np.ones(20) if lasting else np.linspace(1.5, 0, 20)
    return X.assign(price=[expit(logit(price) + random.normal(0, 0.25) * size) for price in X["price"]])


def test_a_fit_learns_whether_departures_from_the_shape_last():
    ladders = simulated("above", 150, 0, noise=0.05, spacing=1)[0]
    test = with_errors(simulated("above", 30, 1, noise=0.05, spacing=1)[0], lasting=True)
    fitted = [MarketOutcomeEstimator().fit(with_errors(ladders, lasting)) for lasting in (True, False)]
    lasting, fading = (abs(one.predict_proba(test) - one.predict_proba(alone(test))).mean() for one in fitted)
    assert lasting < 0.75 * fading


def test_a_fit_ignores_row_order_and_threads():
    order = np.random.default_rng(0).permutation(len(X))
    first = MarketOutcomeEstimator(n_jobs=1).fit(X, y)
    second = MarketOutcomeEstimator(n_jobs=3).fit(X.iloc[order], y.iloc[order])
    assert first.siblings_ == second.siblings_ != MarketOutcomeEstimator().fit(alone(X), y).siblings_
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_a_split_that_divides_events_leaks_no_outcome():
    """Prices say nothing here, though a field's other outcomes would give each one away."""
    fields, outcomes = simulated("field", 150, 0, strikes=1)[:2]
    fields["price"] = [np.full(20, 0.5)] * len(fields)
    folds = KFold(5, shuffle=True, random_state=0)
    found = cross_val_predict(MarketOutcomeEstimator(), fields, outcomes, cv=folds, method="predict_proba")
    assert abs(found - 0.5).max() < 0.02


def test_what_was_learnt_is_saved(tmp_path):
    estimator = MarketOutcomeEstimator().fit(X, y)
    estimator.save(tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())["content"]["model"]["filter"]
    assert estimator.siblings_.items() <= saved.items()
    for copy in (MarketOutcomeEstimator.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(estimator))):
        assert_array_equal(copy.predict_proba(X), estimator.predict_proba(X))


@pytest.mark.filterwarnings("ignore:the model was fitted on")
def test_format_1_and_a_recalibrated_price_forecast_each_contract_alone():
    released = MarketOutcomeEstimator.load(Path(__file__).parents[1] / "data/released/0.1.0/default_model.json")
    some = X.iloc[:12]
    for estimator in (released, MarketOutcomeEstimator(anchor="only").fit(X, y)):
        assert estimator.siblings_ is None
        assert_array_equal(estimator.predict_proba(some), estimator.predict_proba(alone(some)))
        assert pmbip.event_distribution(some, estimator)["probability"].sum() == pytest.approx(2)
