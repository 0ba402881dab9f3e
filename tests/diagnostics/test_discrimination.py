"""On data that holds nothing, the diagnostics must say nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.frozen import FrozenEstimator

import pmbip
from pmbip import InformationGainAnalyzer, KLGapAnalyzer, LatentTypeModel, MarketOutcomeEstimator, StabilityAnalyzer

PAPER = LatentTypeModel.paper()


def markets(log_odds):
    volume = np.random.default_rng(9).gamma(2, 1, log_odds.shape)
    return pd.DataFrame({"price": list(expit(log_odds)), "volume": list(volume)})


def walks(count, bars=60, size=0.15, seed=0):
    log_odds = np.random.default_rng(seed).normal(0, size, (count, bars)).cumsum(axis=1)
    return markets(log_odds), log_odds[:, -1]


def identifiable(X, model=None, **settings):
    return KLGapAnalyzer(model, **settings).fit(X).analyze(X).identifiable.mean()


@pytest.mark.parametrize(("model", "count", "size"), [(None, 300, 0.15), (None, 40, 0.02), (PAPER, 100, 0.15)])
@pytest.mark.filterwarnings("ignore:.*the last prices")
def test_coin_flips_show_no_flow_and_identify_nothing(model, count, size):
    X, _ = walks(count, size=size)
    estimator = MarketOutcomeEstimator(model, pooling="complete").fit(X, np.random.default_rng(1).integers(0, 2, count))
    types = estimator.types_
    assert types[["informed", "adversarial"]].to_numpy().sum() < 0.1
    np.testing.assert_allclose(types[["informed", "noise", "adversarial", "undetermined"]].sum(axis=1), types["share"])
    assert identifiable(X[:20], estimator=FrozenEstimator(estimator)) == 0


@pytest.mark.parametrize(("sign", "role"), [(1, "informed"), (-1, "adversarial")])
def test_outcomes_show_which_way_moves_point(sign, role):
    random = np.random.default_rng(1)
    first, moved = random.normal(0, 2, (2000, 1)), random.normal(0, 0.15, (2000, 60)).cumsum(axis=1)
    X = markets(first + moved)
    y = random.random(2000) < expit(first[:, 0] + sign * moved[:, -1])
    assert MarketOutcomeEstimator(pooling="complete").fit(X, y).types_[role].sum() > 0.7
    estimator = MarketOutcomeEstimator().fit(X, y)
    assert estimator.types_.empty == (sign == 1)  # A calibrated venue has no call for types.
    # Moves that point away from the outcome tell as much as those that point to it, once the fit has learnt that.
    assert identifiable(X, estimator=FrozenEstimator(estimator)) > 0.9


def test_a_fitted_slope_scales_the_diagnostics():
    X, last = walks(1500)
    estimator = MarketOutcomeEstimator().fit(X, np.random.default_rng(1).random(1500) < expit(0.4 * last))
    slope, se = estimator.anchor_.loc["slope", ["estimate", "se"]]
    assert slope < 0.6
    X, frozen = X[:20], FrozenEstimator(estimator)
    evidence = pmbip.infer(X, estimator.model_)
    assert StabilityAnalyzer(estimator=frozen).fit(X).leave_out(X, 1, 2).log_bf.to_numpy() == pytest.approx(
        slope * evidence.log_bf.to_numpy(), abs=1e-4
    )
    assert (
        InformationGainAnalyzer(estimator=frozen).fit_transform(X).information_gain < evidence.information_gain
    ).all()
    # For small moves, the divergence is an eighth of the squared difference in the log odds of their direction.
    gaps, plain = KLGapAnalyzer(estimator=frozen).fit_transform(X), KLGapAnalyzer(estimator.model_).fit_transform(X)
    np.testing.assert_allclose(gaps.kl_gap, plain.kl_gap * (slope - 3.29 * se / 2) ** 2, rtol=0.03)


def test_bounces_are_not_identifiable_and_walks_are():
    random = np.random.default_rng(2)
    for noise in (
        np.resize([0, 0.08], (1, 60)),
        0.08 * random.integers(0, 2, (200, 60)),
        random.normal(0, 0.3, (200, 15)),
    ):
        assert identifiable(markets(noise)) <= 0.05
    assert identifiable(markets(np.resize([0, 0.08], (1, 60))), PAPER) == 0
    assert identifiable(walks(200)[0]) > 0.9
    simulated = pmbip.simulate(10, random_state=0)[0]
    assert identifiable(simulated) > 0.8
    assert identifiable(simulated, PAPER) > 0.8


@pytest.mark.parametrize("model", [LatentTypeModel.market(), LatentTypeModel.market(b1=1.5, b2=0.6)])
def test_the_gap_is_the_growth_of_the_log_bayes_factor(model):
    """Proposition A.2: log BF less the sum of the conditional divergences is a martingale."""
    volume = np.random.default_rng(0).gamma(2, 1, 40)
    X, _ = pmbip.simulate(3000, model=model, volume=volume, outcome=1, random_state=0)
    table, log_bf = KLGapAnalyzer(model).fit(X).analyze(X), pmbip.infer(X, model).log_bf
    excess = log_bf - 40 * table.kl_gap
    assert abs(excess.mean()) < 4 * excess.sem() < 0.3 * log_bf.mean()
    design = pmbip.kl_gap(volume, model=model, n_simulations=3000, max_periods=40)
    assert design.gap == pytest.approx(table.kl_gap.mean(), abs=4 * 1.85 * table.kl_gap.sem())  # from 1,250 histories
    assert design.error_rate == pytest.approx((log_bf < 0).mean(), abs=0.06)
    for level in (0.2, 0.5, 0.8):
        assert ((log_bf < 0) & (table.error_bound <= level)).mean() <= level
    # exp(-log BF / 2) over the bound has mean 1.
    martingale = np.exp(-log_bf / 2) / table.error_bound
    assert martingale.mean() == pytest.approx(1, abs=4 * martingale.sem())


def test_no_feature_of_the_default_is_constant():
    X, _ = walks(5)
    for kind in (KLGapAnalyzer, StabilityAnalyzer, InformationGainAnalyzer):
        assert (kind().fit_transform(X).nunique() == 5).all()
