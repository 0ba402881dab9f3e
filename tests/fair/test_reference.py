"""The filter beside the model that it approximates, and beside the truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, logit

import pmbip
from pmbip import FairPriceFilter, LatentTypeModel, MarketOutcomeEstimator


def exact_fair_price(price, count=400_000):
    """E[sigmoid(fair)] and its error, by weighting paths drawn from the model of docs/fair-price.md."""
    random, venue, z = np.random.default_rng(0), FairPriceFilter(), logit(price)
    toward = np.where(random.random(count) < price[0], 1, -1)
    fair = z[0] + venue.first_deviation * random.normal(size=count) + toward * venue.first_deviation**2 / 2
    weight, pressure = np.full(count, 1 / count), np.zeros(count)
    recent, mean, log_noise, last = venue.first_scale, venue.first_scale, 0, 0
    for n, reading in enumerate(z[1:]):
        p = weight @ expit(fair)
        level = 4 * p * (1 - p) + 0.04
        scale = (recent + venue.long_run_share * mean + 0.001) * level**-venue.level_exponent
        own_ratio = venue.noise_ratio * np.exp(log_noise)
        ratio = own_ratio * level**-venue.noise_by_level
        lasting, passing = scale / np.sqrt(1 + ratio), scale / np.sqrt(1 + 1 / ratio)
        shock = np.hypot(venue.least_shock, venue.shock_scale * scale)
        noise = np.hypot(4 * venue.tick / level / 12**0.5, venue.print_scale * passing)
        push, stray = venue.pressure_odds * own_ratio**venue.pressure_by_noise, own_ratio**venue.stray_by_noise
        odds = np.array([1, venue.step_odds, push, venue.jump_odds, venue.stray_odds * stray])
        kind = random.choice(5, count, p=odds / odds.sum())
        surprise = reading - logit(p) - venue.persistence * (weight @ pressure)

        step = np.where(kind == 1, venue.step_scale, venue.calm_scale) * lasting * random.standard_t(7, count)
        size = np.abs(np.where(kind == 3, shock * random.standard_t(5, count), step))
        fair = fair + toward * size * np.where(random.random(count) < expit(size), 1, -1)
        pressure *= venue.persistence
        pressure += (kind == 2) * venue.pressure_scale * passing * random.standard_t(7, count)
        error = reading - fair - pressure
        weight = weight * np.where(
            kind == 4, stats.t.pdf(error, 5, scale=np.hypot(shock, noise)), stats.t.pdf(error, 7, scale=noise)
        )
        weight /= weight.sum()

        seen = abs(surprise) / (level**-venue.level_exponent + abs(surprise) / 3.7)
        scaled = surprise / np.sqrt(surprise**2 + 1.2 * scale**2 + noise**2)
        log_noise -= (
            venue.noise_rate * (scaled * last + venue.noise_pull * log_noise) / (1 + venue.noise_rate_decay * n)
        )
        recent, mean, last = recent + venue.recent_rate * (seen - recent), mean + (seen - mean) / (n + 4), scaled
    p = weight @ expit(fair)
    return p, np.sqrt(weight**2 @ (expit(fair) - p) ** 2)


@pytest.mark.parametrize(
    ("price", "collapse_error"),
    [
        ([0.4, 0.43], 0.002),
        ([0.5, 0.52, 0.49, 0.53], 0.002),
        ([0.1, 0.12, 0.14, 0.17], 0.005),
        ([0.9, 0.88, 0.9, 0.88], 0.002),
        ([0.5, 0.51, 0.7], 0.035),
        ([0.5, 0.51, 0.7, 0.52], 0.035),
    ],
)
def test_it_is_near_the_exact_posterior(price, collapse_error):
    """The filter gives a doubted jump more weight than the exact posterior does, so that it rises with the print."""
    exact, error = exact_fair_price(np.array(price))
    assert pmbip.infer({"price": [price]})["posterior"].item() == pytest.approx(exact, abs=collapse_error + 4 * error)


@pytest.mark.parametrize("past", [[0.0], [0.4, 0.45, 0.4, 0.42], [0.0, 0.1, 2.5], [-3, -3.1, -3, 4, -3]])
def test_the_next_price_has_a_density_under_each_outcome_and_the_fair_price_is_a_martingale(past):
    angle = np.linspace(-1, 1, 8001)[1:-1] * np.pi / 2
    x, width = past[-1] + 0.2 * np.tan(angle), 0.2 / np.cos(angle) ** 2 * (angle[1] - angle[0])
    before = pmbip.infer({"log_odds": [past]}).iloc[0]
    after = pmbip.infer({"log_odds": [[*past, value] for value in x]})
    mass = {name: np.exp(after[name] - before[name]) * width for name in ("log_m1", "log_m0")}
    assert_allclose([one.sum() for one in mass.values()], 1, atol=1e-4)
    marginal = before["posterior"] * mass["log_m1"] + (1 - before["posterior"]) * mass["log_m0"]
    assert marginal @ after["posterior"] == pytest.approx(before["posterior"], abs=1e-4)
    assert_allclose(after["log_m1"] - after["log_m0"], after["log_bf"], atol=1e-9)


def test_it_is_calibrated_on_its_own_simulations():
    X, y = pmbip.simulate(20_000, 60, model=LatentTypeModel.market(), first_price=0.4, random_state=0)
    p = pmbip.infer(X)["posterior"]
    assert p.std() > 0.05
    for weight in (1, logit(p)):
        assert abs(np.sum(weight * (y - p))) < 4 * np.sqrt(np.sum(weight**2 * p * (1 - p)))


def test_the_types_give_the_same_answer_as_the_filter_alone():
    X, _ = pmbip.simulate(20, 40, model=LatentTypeModel.market(), random_state=1)
    model = LatentTypeModel.market()
    assert_allclose(
        model.log_likelihood(X, {}, 1) - model.log_likelihood(X, {}, 0), pmbip.infer(X)["log_bf"], atol=1e-6
    )


NOISES = {
    "gaussian": lambda x, random: expit(x + 0.1 * random.normal(size=x.shape)),
    "bounce": lambda x, random: expit(x) + random.choice([-0.02, 0.02], x.shape),
    "heavy tails": lambda x, random: expit(x + 0.05 * random.standard_t(2.5, x.shape)),
    "stray prints": lambda x, random: np.where(
        random.random(x.shape) < 0.03, random.random(x.shape), expit(x) + random.choice([-0.01, 0.01], x.shape)
    ),
    "pressure": lambda x, random: expit(x + lfilter([1], [1, -0.3], 0.08 * random.normal(size=x.shape))),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("fitted", [False, True])
def test_the_interval_covers_the_fair_price(noise, fitted):
    random = np.random.default_rng(2)
    x = random.normal(0, 0.5, (2000, 1)) + 0.05 * random.normal(size=(2000, 80)).cumsum(axis=1)
    X = pd.DataFrame(
        {
            "price": list(NOISES[noise](x, random).round(2).clip(0.01, 0.99)),
            "volume": list(random.lognormal(0, 1, x.shape)),
        }
    )
    table = pmbip.infer(X, MarketOutcomeEstimator().fit(X[:200]).model_ if fitted else None)
    truth = expit(x[:, -1])
    coverage = ((table["fair_lower"] < truth) & (truth < table["fair_upper"])).mean()
    assert coverage == pytest.approx(0.9, abs=(0.05 if fitted else 0.07) + 2 * np.sqrt(0.09 / len(truth)))
    assert ((table["fair_price"] - truth) ** 2).mean() < 0.8 * ((table["last_price"] - truth) ** 2).mean()
