import numpy as np
import pytest
from reference import one_gaussian
from scipy import integrate, stats

import pmbip
from pmbip import PAPER_THETA, LatentTypeModel


@pytest.mark.parametrize(("outcome", "volume"), [(1, 1.0), (0, 8.0)])
def test_moves_follow_the_density(outcome, volume):
    X, y = pmbip.simulate(200, volume=volume, outcome=outcome, random_state=0)
    grid = np.linspace(-30, 30, 30001)
    density = np.exp(LatentTypeModel.paper().log_density(grid, volume, PAPER_THETA, outcome))
    cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
    assert (y == outcome).all()
    assert stats.kstest(np.diff(X.log_odds.tolist()).ravel(), lambda dx: np.interp(dx, grid, cdf)).pvalue > 1e-3


def test_a_model_with_dynamics_draws_from_its_own_likelihood():
    # Under outcome 1 the likelihood ratio f_0 / f_1 has mean 1 only if the simulator and the density agree.
    model = LatentTypeModel.market()
    theta = {name: draws[0] for name, draws in model.sample_prior(1, 0).items()}
    X, _ = pmbip.simulate(40_000, 4, model=model, theta=theta, outcome=1, first_price=0.3, random_state=0)
    ratio = np.exp(model.log_likelihood(X, theta, 0) - model.log_likelihood(X, theta, 1))
    assert abs(ratio.mean() - 1) < 4 * stats.sem(ratio) < 0.05


def test_a_real_market_stops_once_its_price_is_0_or_1():
    model = LatentTypeModel.market(preparation=pmbip.Preparation.real_bars())
    X, y = pmbip.simulate(50, 2000, model=model, random_state=0)
    log_odds = np.array(X.log_odds.tolist())
    assert ((log_odds[:, -1] > 0) == y).all()
    assert (np.diff(log_odds)[abs(log_odds[:, :-1]) > 14] == 0).all()
    assert (abs(log_odds[:, -1]) > 13).all()


def test_defaults_are_the_papers_set_up():
    X, y = pmbip.simulate(400, random_state=1)
    volume = np.array(X.volume.tolist())
    assert volume.shape == (400, 101)
    assert stats.kstest(volume[:, 1:].ravel(), stats.gamma(2, scale=0.5).cdf).pvalue > 1e-3
    assert stats.binomtest(y.sum(), 400).pvalue > 1e-3
    assert X.index.equals(y.index)


def test_other_models_draw_parameters_from_their_prior():
    X, _ = pmbip.simulate(500, 1, model=one_gaussian(sigma=1e-5), outcome=1, random_state=0)
    assert stats.kstest(np.diff(X.log_odds.tolist()).ravel(), stats.uniform(0, 0.5).cdf).pvalue > 1e-3


def test_a_seed_fixes_the_result_whatever_the_threads():
    first, second, other = (pmbip.simulate(50, n_jobs=n, random_state=seed)[0] for n, seed in [(1, 3), (3, 3), (1, 4)])
    assert first.equals(second)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_markets": 0}, "n_markets"),
        ({"horizon": -1}, "horizon"),
        ({"n_markets": 10**8, "horizon": 10**6}, "limit"),
        ({"volume": [1, -2]}, "market 0: period 2 has volume -2"),
        ({"volume": [1, 2], "horizon": 3}, "volume must fit"),
        ({"outcome": 2}, "outcome must be 0 or 1"),
        ({"first_price": 1}, "first_price"),
        ({"n_markets": 3, "theta": {"mu1": [0.1, 0.2]}}, "one for each market"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pmbip.simulate(**arguments)
