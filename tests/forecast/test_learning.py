"""What a fit learns, against closed forms and known truths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, logit
from scipy.stats import norm

import pmbip
from pmbip import Drift, LatentTypeModel, MarketOutcomeEstimator, Scale, TraderType, TruncatedNormal

SIGMA = 0.3
#: One Gaussian type with a normal prior on its drift: the classical random-effects model.
GAUSSIAN = LatentTypeModel(
    [TraderType(Drift("constant", mu=TruncatedNormal(0, 0.2, -5, 5)), Scale("constant", sigma=SIGMA), signed=True)]
)


def mean_log_loss(log_odds, y):
    return -log_expit(np.where(y == 1, log_odds, -log_odds)).mean()


def gaussian_markets(n, horizon, spread, seed):
    mu = np.random.default_rng(seed).normal(0.1, spread, n)
    X, y = pmbip.simulate(n, horizon, model=GAUSSIAN, theta={"mu1": mu}, random_state=seed)
    mean_moves = np.array([path[-1] - path[0] for path in X["log_odds"]]) * (2 * y.to_numpy() - 1) / horizon
    return X, y, mean_moves


def test_complete_pooling_is_the_conjugate_posterior():
    X, y, moves = gaussian_markets(200, 20, 0, seed=0)
    learnt = MarketOutcomeEstimator(GAUSSIAN, pooling="complete").fit(X, y).parameters_.loc["mu1"]
    precision = 1 / 0.2**2 + 200 * 20 / SIGMA**2
    assert learnt["estimate"] == pytest.approx(moves.sum() * 20 / SIGMA**2 / precision, abs=0.2 * precision**-0.5)
    assert learnt["se"] == pytest.approx(precision**-0.5, rel=0.15)
    assert learnt["market_lower"] == learnt["market_upper"]


def test_partial_pooling_is_the_random_effects_estimate():
    X, y, moves = gaussian_markets(400, 25, 0.08, seed=1)
    estimator = MarketOutcomeEstimator(GAUSSIAN, anchor=False, tol=0.01).fit(X, y)
    learnt = estimator.parameters_.loc["mu1"]
    spread = np.sqrt(moves.var() - SIGMA**2 / 25)
    assert learnt["estimate"] == pytest.approx(moves.mean(), abs=0.001)
    assert learnt["se"] == pytest.approx(moves.std() / 20, rel=0.1)
    assert (learnt["market_upper"] - learnt["market_lower"]) / 3.92 == pytest.approx(spread, rel=0.06)

    # Each new market updates its own drift, so its Bayes factor has the variance of the drifts in it.
    observed = moves * (2 * y.to_numpy() - 1)
    exact = norm.logpdf(observed, moves.mean(), moves.std()) - norm.logpdf(-observed, moves.mean(), moves.std())
    assert_allclose(estimator.evidence(X[:50])["log_bf"], exact[:50], rtol=0.03, atol=0.05)


def test_partial_pooling_beats_complete_where_markets_differ():
    random = np.random.default_rng(0)
    theta = {**pmbip.PAPER_THETA, "sigma1": 0.2 * random.lognormal(0, 0.4, 600), "mu1": random.uniform(0.1, 1.1, 600)}
    X, y = pmbip.simulate(600, 40, theta=theta, volume=lambda source, n: source.gamma(2, 2, n), random_state=0)
    held_out = {}
    for pooling in ("partial", "complete"):
        estimator = MarketOutcomeEstimator(LatentTypeModel.paper(), pooling=pooling, anchor=False, tol=0.2)
        table = estimator.fit(X[:300], y[:300]).evidence(X[300:])
        held_out[pooling] = np.where(y[300:] == 1, table["log_m1"], table["log_m0"])
    gain = held_out["partial"] - held_out["complete"]
    assert gain.mean() > 4 * gain.std() / np.sqrt(len(gain))


@pytest.mark.parametrize(
    ("model", "pooling", "limit"),
    [(LatentTypeModel.paper(), "complete", 1.02), (LatentTypeModel.paper(), "partial", 1.05), (None, "partial", 1.05)],
)
def test_it_nears_the_oracle_on_the_papers_simulations(model, pooling, limit):
    X, y = pmbip.simulate(11_000, 100, random_state=7)
    new, truth = X[1000:], y[1000:]
    one, zero = (LatentTypeModel.paper().log_likelihood(new, pmbip.PAPER_THETA, outcome) for outcome in (1, 0))
    estimator = MarketOutcomeEstimator(model, pooling=pooling).fit(X[:1000], y[:1000])
    assert mean_log_loss(estimator.decision_function(new), truth) < limit * mean_log_loss(one - zero, truth)


def test_parameters_threshold_and_shares_are_recovered():
    model = LatentTypeModel.paper()
    volume = np.random.default_rng(0).gamma(2, 2, 100)
    X, y = pmbip.simulate(600, 100, volume=volume, random_state=3)
    estimator = MarketOutcomeEstimator(model, pooling="complete").fit(X, y)
    learnt = estimator.parameters_
    for name in ("mu1", "lambda1", "sigma1", "sigma2", "mu3", "nu"):
        assert abs(learnt.loc[name, "estimate"] - pmbip.PAPER_THETA[name]) < 4 * learnt.loc[name, "se"], name
    assert learnt.loc["tau3", "estimate"] == pytest.approx(5, abs=0.2)

    gate = np.array([0.4, 0.4, 0.2]) * (1 + volume[:, None]) ** np.array([0.5, 0, 0.3])
    gate /= gate.sum(axis=1, keepdims=True)
    types = estimator.types_
    assert (abs(types["share"] - gate.mean(axis=0)) < 4 * types["se"]).all()
    assert_allclose(types[["informed", "noise", "adversarial"]].sum(axis=1), types["share"])
    # Below its threshold the manipulator has no drift, so there it is noise by Definition 3.1.
    above = gate[volume > 5, 2].sum() / gate[:, 2].sum()
    assert types.loc["manipulator", "adversarial"] / types.loc["manipulator", "share"] == pytest.approx(above, abs=0.05)
    assert np.sign(types["drift"]).tolist() == [1, 0, -1]


@pytest.mark.parametrize(("slope", "intercept"), [(2, 0), (0.5, 0), (1, -0.8)])
def test_the_anchor_finds_a_bias_in_the_price(venue, slope, intercept):
    anchor = MarketOutcomeEstimator().fit(*venue(1500, 0, slope, intercept)).anchor_
    for name, truth in (("slope", slope), ("intercept", intercept)):
        assert abs(anchor.loc[name, "estimate"] - truth) < 3 * anchor.loc[name, "se"] < 0.5


@pytest.mark.parametrize("model", [None, LatentTypeModel.paper()])
def test_few_events_leave_it_near_a_calibrated_price(venue, model):
    new, _ = venue(200, 99)
    price = np.array([path[-1] for path in new["price"]])
    entropy = -(price * np.log(price) + (1 - price) * np.log1p(-price)).mean()
    ratios = []
    for seed in range(10):
        logs = MarketOutcomeEstimator(model).fit(*venue(12, seed)).predict_log_proba(new)
        ratios.append(-(price * logs[:, 1] + (1 - price) * logs[:, 0]).mean() / entropy)
    assert np.median(ratios) < 1.02
    assert np.mean(ratios) < 1.04


def test_a_model_that_misreads_the_history_is_not_trusted(venue):
    X, y = venue(400, 4)
    overconfident = LatentTypeModel([TraderType(Drift("constant", mu=0.3), Scale("constant", sigma=0.2))])
    estimator = MarketOutcomeEstimator(overconfident).fit(X, y)
    assert abs(estimator.anchor_.loc["trust", "estimate"]) < 0.05
    assert estimator.types_["share"].tolist() == [1]


def test_overrides_stay_fixed_and_the_other_constants_are_learnt(venue):
    learnt = MarketOutcomeEstimator(LatentTypeModel.market(phi=0), pooling="complete").fit(*venue(300, 5)).parameters_
    assert "phi" not in learnt.index
    assert abs(learnt.loc["eta", "estimate"]) < 4 * learnt.loc["eta", "se"] < 0.15


@pytest.mark.parametrize("model", [None, LatentTypeModel.paper()])
def test_flat_favourites_collapse_nothing(model):
    X = pd.DataFrame({"price": [[0.97] * 4] * 33, "volume": [[50, 0, 80, 20]] * 33})
    estimator = MarketOutcomeEstimator(model).fit(X, [0] + [1] * 32)
    table = estimator.evidence(X[:1])
    assert table["log_bf"].item() == pytest.approx(0, abs=1e-4)
    assert table["posterior"].item() == pytest.approx(0.97, abs=1e-4)
    assert table["probability"].item() == pytest.approx(0.97, abs=0.005)
    moved = estimator.evidence(pd.DataFrame({"price": [[0.97, 0.9, 0.95]], "volume": [[5, 5, 5]]}))
    assert abs(logit(moved["probability"].item()) - logit(0.95)) < 1


@pytest.mark.parametrize("model", [None, LatentTypeModel.paper()])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("size", [1e-9, 30, 1e4])
def test_extreme_moves_give_finite_forecasts(model, size):
    random = np.random.default_rng(0)
    paths = (size * random.standard_cauchy((30, 8)).clip(-10, 10)).cumsum(axis=1)
    X = pd.DataFrame({"log_odds": list(paths), "volume": list(10 ** random.uniform(-6, 12, (30, 8)))})
    estimator = MarketOutcomeEstimator(model, max_draws=2048).fit(X, random.random(30) < expit(paths[:, -1] / size))
    assert np.isfinite(estimator.predict_log_proba(X)).all()
    assert np.isfinite(estimator.parameters_).all(axis=None)
