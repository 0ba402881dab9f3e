"""The estimator as a scikit-learn classifier."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    permutation_test_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import pmbip
from pmbip import LatentTypeModel, MarketOutcomeEstimator


@pytest.fixture(scope="module")
def fitted(simulated):
    return MarketOutcomeEstimator().fit(*simulated)


def test_the_ways_to_predict_agree(simulated, fitted):
    X, y = simulated
    proba, table = fitted.predict_proba(X), fitted.evidence(X)
    assert_array_equal(table["probability"], proba[:, 1])
    assert_allclose(proba.sum(axis=1), 1)
    assert_allclose(np.exp(fitted.predict_log_proba(X)), proba)
    assert_allclose(expit(fitted.decision_function(X)), proba[:, 1])
    assert_array_equal(fitted.predict(X), proba.argmax(axis=1))
    assert fitted.score(X, y) == (fitted.predict(X) == y).mean()
    pd.testing.assert_frame_equal(table.drop(columns="probability"), pmbip.infer(X, fitted.model_))


def test_the_forecast_is_the_stated_formula(simulated, fitted):
    X, _ = simulated
    table = fitted.evidence(X)
    intercept, slope, trust = fitted.anchor_["estimate"]
    last = np.array([path[-1] for path in X["log_odds"]])
    posterior = logit(table["prior"]) + table["log_bf"]
    assert_allclose(fitted.decision_function(X), intercept + slope * last + trust * (posterior - last), atol=1e-12)


@pytest.mark.parametrize("prior", ["first_price", 0.3, "poll"])
def test_without_pooling_or_anchor_it_is_equation_7(simulated, prior):
    X, y = simulated
    X = X.assign(poll=np.linspace(0.1, 0.9, len(X)))
    estimator = MarketOutcomeEstimator(pooling="none", anchor=False, outcome_prior=prior).fit(X, y)
    assert_allclose(estimator.predict_proba(X)[:, 1], pmbip.infer(X, outcome_prior=prior)["posterior"], rtol=1e-14)
    assert not hasattr(estimator, "types_")


def test_recalibration_alone_reads_only_the_last_price(venue):
    X, y = venue(200, 0, slope=2)
    estimator = MarketOutcomeEstimator(anchor="only").fit(X, y)
    last_only = pd.DataFrame({"price": [path[-1:] for path in X["price"]]})
    assert_array_equal(estimator.predict_proba(X), estimator.predict_proba(last_only))
    assert_array_equal(estimator.predict_proba(X)[:, 1], estimator.evidence(X)["probability"])


@pytest.mark.parametrize(
    ("no", "yes", "pos_label"),
    [("no", "yes", None), (False, True, None), ("void", "paid", "paid"), ("no", "Yes", None)],
)
def test_any_two_labels_do(simulated, fitted, no, yes, pos_label):
    X, y = simulated
    estimator = MarketOutcomeEstimator(pos_label=pos_label).fit(X, y.map({0: no, 1: yes}))
    assert estimator.pos_label_ == yes
    assert_array_equal(
        estimator.predict_proba(X)[:, list(estimator.classes_).index(yes)], fitted.predict_proba(X)[:, 1]
    )
    assert_array_equal(estimator.evidence(X)["probability"], fitted.predict_proba(X)[:, 1])
    assert_array_equal(estimator.predict(X) == yes, fitted.predict(X) == 1)


def test_a_fit_ignores_row_order_threads_and_the_scale_of_weights(simulated, fitted):
    X, y = simulated
    order = np.random.default_rng(0).permutation(len(X))
    again = MarketOutcomeEstimator(n_jobs=1).fit(X.iloc[order], y.iloc[order], sample_weight=np.full(len(X), 1e6))
    assert_array_equal(again.predict_proba(X), fitted.predict_proba(X))


def test_a_weight_of_zero_leaves_a_market_out(simulated):
    X, y = simulated
    kept = np.arange(len(X)) % 3 > 0
    weighted = MarketOutcomeEstimator().fit(X, y, sample_weight=kept)
    assert_array_equal(weighted.predict_proba(X), MarketOutcomeEstimator().fit(X[kept], y[kept]).predict_proba(X))


def test_weights_move_the_fit(venue):
    X, y = venue(600, 1)
    anchor = MarketOutcomeEstimator(anchor="only").fit(X, y, sample_weight=1 + 2 * y).anchor_.loc["intercept"]
    assert anchor["lower"] < np.log(3) < anchor["upper"]


def test_copies_of_a_contract_count_once_within_an_event(venue):
    X, y = venue(40, 2, slope=2)
    copies, outcomes = pd.concat([X] * 8).rename_axis("race").reset_index(), np.tile(y, 8)
    once = MarketOutcomeEstimator(anchor="only").fit(X, y).anchor_
    assert_allclose(MarketOutcomeEstimator(anchor="only", event="race").fit(copies, outcomes).anchor_, once, rtol=1e-4)
    unaware = MarketOutcomeEstimator(anchor="only").fit(copies, outcomes).anchor_
    assert abs(unaware.loc["slope", "estimate"] - once.loc["slope", "estimate"]) > 0.1


def test_every_form_of_histories_gives_one_answer(venue):
    X, y = venue(40, 3)
    cube = np.stack([np.stack(X["price"]), np.stack(X["volume"])], axis=-1)
    strided = np.repeat(cube, 2, axis=1)[:, ::2]
    strided.flags.writeable = False
    expected = MarketOutcomeEstimator().fit(X, y).predict_proba(X)
    for form in (cube, strided, list(strided), pl.DataFrame({"price": list(X["price"]), "volume": list(X["volume"])})):
        assert_array_equal(MarketOutcomeEstimator().fit(form, list(y)).predict_proba(form), expected)
    assert_array_equal(cube[..., 0], np.stack(X["price"]))


def test_it_works_in_scikit_learn_tools(simulated):
    X, y = simulated
    pipeline = make_pipeline(FunctionTransformer(), MarketOutcomeEstimator())
    folds, groups = GroupKFold(3), X["event_id"]
    scores = cross_val_score(pipeline, X, y, groups=groups, cv=folds, scoring="neg_log_loss", error_score="raise")
    train, test = next(folds.split(X, y, groups))
    by_hand = MarketOutcomeEstimator().fit(X.iloc[train], y.iloc[train]).predict_log_proba(X.iloc[test])
    assert scores[0] == pytest.approx(np.choose(y.iloc[test].to_numpy(), by_hand.T).mean())

    grid = {"marketoutcomeestimator__model": [None, LatentTypeModel.paper()]}
    search = GridSearchCV(pipeline, grid, cv=folds, scoring="neg_log_loss", error_score="raise").fit(
        X, y, groups=groups
    )
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(scores.mean())

    calibrated = CalibratedClassifierCV(MarketOutcomeEstimator(), cv=3).fit(X, y).predict_proba(X)
    held_out = cross_val_predict(MarketOutcomeEstimator(), X, y, cv=3, method="predict_proba")
    assert np.corrcoef(calibrated[:, 1], held_out[:, 1])[0, 1] > 0.8


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
    ],
)
def test_conventions(check):
    getattr(estimator_checks, check)("MarketOutcomeEstimator", MarketOutcomeEstimator())


def test_pickle_and_clone(simulated):
    X, y = simulated
    estimator = MarketOutcomeEstimator(pooling="none", random_state=None).fit(X, y)
    assert is_classifier(estimator)
    assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict_proba(X), estimator.predict_proba(X))
    for method in ("predict", "predict_proba", "evidence"):
        with pytest.raises(NotFittedError):
            getattr(clone(estimator), method)(X)


def test_accuracy_can_change_after_the_fit(simulated):
    X, y = simulated
    estimator = MarketOutcomeEstimator(LatentTypeModel.market(b1=pmbip.Uniform(0, 2)), pooling="none").fit(X, y)
    assert estimator.evidence(X[:10])["log_bf_se"].max() > 0.003
    assert estimator.set_params(tol=0.003).evidence(X[:10])["log_bf_se"].max() <= 0.003


def test_misaligned_ids_are_refused(simulated, fitted):
    X, y = simulated
    with pytest.raises(ValueError, match="row 0 is 'm000' in X and 'm119' in y"):
        MarketOutcomeEstimator().fit(X, y[::-1])
    with pytest.raises(ValueError, match="another order"):
        MarketOutcomeEstimator().fit(X.reset_index(), y[::-1])
    with pytest.raises(ValueError, match="another order"):
        fitted.score(X, y[::-1])
    assert fitted.score(X, y.reset_index(drop=True)) == fitted.score(X.reset_index(), y)


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, lambda y: {"y": y * 0}, "has 1 class"),
        ({}, lambda y: {"y": np.arange(len(y)) % 3}, "has 3 classes"),
        ({}, lambda y: {"y": y.where(y.index != "m007")}, "'m007' has no outcome"),
        ({}, lambda y: {"y": y[:5]}, "120 markets but y has 5"),
        ({"model": LatentTypeModel.paper()}, lambda y: {"y": None}, "requires y"),
        ({}, lambda y: {"sample_weight": -y}, "weights must be finite and at least 0, not -1"),
        ({}, lambda y: {"sample_weight": y * 0}, "weight above zero"),
        ({"pooling": "full"}, lambda y: {}, "pooling must be one of"),
        ({"anchor": "yes"}, lambda y: {}, "anchor must be one of"),
        ({"event": "race"}, lambda y: {}, "no column 'race'"),
        ({"pos_label": "Over"}, lambda y: {}, "pos_label='Over' is not one of .* pass y == 'Over'"),
        ({"decided": "drop"}, lambda y: {}, "decided must be"),
        ({}, lambda y: {"y": y.map({0: "no", 1: "void"})}, "'void' marks a void market"),
        ({"pos_label": "N/A"}, lambda y: {"y": y.map({0: "no", 1: "N/A"})}, "'N/A' marks a void market"),
        ({}, lambda y: {"y": y / 2}, "0.5 marks a void market"),
        ({}, lambda y: {"y": y.map({0: "No", 1: "no"})}, "mean the same"),
    ],
)
def test_bad_input_is_named(simulated, settings, change, message):
    X, y = simulated
    with pytest.raises(ValueError, match=message):
        MarketOutcomeEstimator(**settings).fit(X, **{"y": y} | change(y))


def test_a_faulty_market_raises_or_gets_a_status(fitted):
    X = pd.DataFrame({"price": [[0.5, 0.6], [0.5, 1.5], [0.8]]}, index=["good", "bad", "new"])
    with pytest.raises(ValueError, match="'bad'"):
        fitted.predict_proba(X)
    table = fitted.evidence(X, on_error="status")
    assert table["probability"].isna().tolist() == [False, True, False]
    assert [status.split(":")[0] for status in table["status"]] == ["no_volume", "invalid", "no_moves"]


@pytest.mark.parametrize(("yes", "no"), [("hit", "miss"), ("no", "Yes"), (0, 1)])
def test_labels_that_the_prices_contradict_are_refused_with_a_remedy_that_works(venue, yes, no):
    X, y = venue(120, 0, slope=2)
    labels = np.where(y, yes, no)
    with pytest.raises(ValueError, match=f"pass y == {yes!r} as y"):
        MarketOutcomeEstimator().fit(X, labels)
    held_out = cross_val_predict(MarketOutcomeEstimator(), X, labels == yes, cv=2, method="predict_proba")
    assert_array_equal(held_out, cross_val_predict(MarketOutcomeEstimator(), X, y, cv=2, method="predict_proba"))


@pytest.mark.parametrize("pos_label", [None, "yes"])
def test_tools_that_number_the_labels_keep_yes(venue, pos_label):
    X, y = venue(90, 0, slope=2)
    estimator, words = MarketOutcomeEstimator(pos_label=pos_label), np.where(y, "yes", "no")
    voted = VotingClassifier([("a", estimator)], voting="soft").fit(X, words)
    assert_array_equal(voted.predict_proba(X), MarketOutcomeEstimator().fit(X, y).predict_proba(X))
    assert CalibratedClassifierCV(estimator, cv=2, ensemble=False).fit(X, words).score(X, words) > 0.7


@pytest.mark.filterwarnings("ignore:the last prices do not clearly favour")
def test_a_permutation_test_may_shuffle_outcomes_that_carry_ids(simulated):
    score, shuffled, _ = permutation_test_score(
        MarketOutcomeEstimator(anchor="only"), *simulated, cv=2, n_permutations=10
    )
    assert shuffled.mean() < score


def test_groups_can_be_routed_to_fit(venue):
    X, y = venue(60, 0)
    with config_context(enable_metadata_routing=True):
        for estimator, count in (
            (MarketOutcomeEstimator(), 30),
            (MarketOutcomeEstimator().set_fit_request(groups=True), 10),
        ):
            run = cross_validate(
                estimator, X, y, cv=GroupKFold(2), params={"groups": np.arange(60) // 3}, return_estimator=True
            )
            assert [fold.n_events_ for fold in run["estimator"]] == [count, count]


def test_a_fit_notes_its_columns(venue):
    X, y = venue(30, 0)
    estimator = MarketOutcomeEstimator().fit(X, y)
    assert (estimator.n_features_in_, estimator.feature_names_in_.tolist()) == (4, list(X))
    estimator.fit(np.stack([np.stack(X["price"]), np.stack(X["volume"])], axis=-1), y)
    assert estimator.n_features_in_ == 2
    assert not hasattr(estimator, "feature_names_in_")


def test_no_random_state_follows_numpy_s_global_seed():
    def prices(seed):
        np.random.seed(seed)  # noqa: NPY002
        return list(pmbip.simulate(1, 5, random_state=None)[0]["price"].iloc[0])

    assert prices(0) == prices(0) != prices(1)


def test_luck_in_the_prices_does_not_choose_yes():
    X = {"price": [[0.5, price] for price in (0.52, 0.49, 0.48, 0.5)]}
    with pytest.warns(UserWarning, match="labelled 'b'"):
        assert MarketOutcomeEstimator(anchor="only").fit(X, ["a", "a", "b", "b"]).pos_label_ == "b"


def test_outcomes_that_look_misplaced_are_questioned(venue, recwarn):
    X, y = venue(200, 0, slope=2)
    X.index = [f"m{row}" for row in range(len(X))]
    estimator = MarketOutcomeEstimator(anchor="only").fit(X, pd.Series(y))
    assert not recwarn
    with pytest.warns(UserWarning, match="check that y is in the order of X"):
        estimator.fit(X, pd.Series(y[::-1]))


def test_simulating_from_a_fit_follows_its_population():
    paper, calm = LatentTypeModel.paper(), {"sigma1": 0.1, "sigma2": 0.1, "sigma3": 0.1, "mu1": 0.1}
    X, y = pmbip.simulate(100, 30, theta=calm, random_state=0)
    again, _ = pmbip.simulate(100, 30, model=MarketOutcomeEstimator(paper).fit(X, y), random_state=1)
    sizes = [np.diff(np.stack(markets["log_odds"])).std() for markets in (X, again)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.15)
