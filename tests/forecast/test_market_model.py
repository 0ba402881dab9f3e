"""The default model on what real venues produce."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import SHARED
from scipy.special import logit
from sklearn.metrics import log_loss

import pmbip
from pmbip import LatentTypeModel, MarketOutcomeEstimator, Preparation

SETS = sorted((SHARED / "markets").glob("*/bars.parquet"))
RANDOM = np.random.default_rng(0)
FALL = np.linspace(0.5, 0.06, 8)


def market(price, volume=None):
    volume = np.random.default_rng(1).gamma(1, 10, len(price)) if volume is None else volume
    return pd.DataFrame({"price": [np.asarray(price)], "volume": [volume]})


def test_calibrated_tilts_give_the_last_price_less_its_bounce(venue):
    X, _ = venue(20, 0, bars=60)
    table = pmbip.infer(X, LatentTypeModel.market(b1=1, b2=1, b3=1))
    x = logit(np.stack(X["price"]))
    assert_allclose(logit(table["posterior"]), x[:, -1] - (x[:, -1] - x[:, -2]) * 0.3 / 1.3, atol=1e-5)


def test_the_tilts_are_centred_on_one_and_uncertain():
    draws = LatentTypeModel.market().sample_prior(4000, random_state=0)
    assert set(draws) == {"b1", "b2", "b3"}
    for tilt in draws.values():
        assert tilt.mean() == pytest.approx(1, abs=0.02)
        assert tilt.std() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    ("price", "lower", "upper"),
    [
        (np.r_[FALL, RANDOM.choice([0.05, 0.06, 0.07], 1500)], 0.045, 0.08),
        (np.r_[FALL, RANDOM.choice([0.05, 0.06, 0.07], 30_000)], 0.045, 0.08),
        (np.r_[0.5, [0.02, 0.03] * 500], 0.02, 0.04),
        (np.r_[0.5, [0.99] * 500], 0.985, 0.995),
        (np.r_[0.5, 0.3, [0.01] * 500], 0.005, 0.015),
        ([0.5, 0.52, 0.01, 0.51, 0.51], 0.45, 0.57),
        ([0.5, 0.52, 0, 0.51, 0.51], 0.45, 0.57),
        ([0.5, 0.52, 0.01, 0.51], 0.47, 0.55),
        ([0.5, 0.52, 0, 0.51], 0.47, 0.55),
        ([0.5, 0.52, 1, 1, 1, 0.51], 0.47, 0.55),
        ([0, 0.5, 0.52], 0.47, 0.55),
    ],
    ids=[
        "bounces",
        "many bounces",
        "two ticks",
        "pinned high",
        "pinned low",
        "stray print",
        "stray zero",
        "just back from a stray print",
        "just back from zero",
        "just back from a run at one",
        "opened at zero",
    ],
)
def test_microstructure_leaves_the_posterior_near_the_price(price, lower, upper):
    assert lower < pmbip.infer(market(price))["posterior"].item() < upper


def test_no_last_move_takes_the_posterior_far_from_the_price():
    """Returns and leaps count at once, and still only once: the doubt is at most rho / (1 + rho) of a move of 3."""
    random = np.random.default_rng(3)
    x = random.choice([-13, -4.6, -3, -1.5, -0.1, 0, 0.1, 1.2, 3, 4.6, 13], (500, 12))
    X = pd.DataFrame({"log_odds": list(x), "volume": list(random.choice([0, 5.0], x.shape))})
    table = pmbip.infer(X, LatentTypeModel.market(b1=1, b2=1, b3=1))
    assert np.abs(x[:, 0] + table["log_bf"] - x[:, -1]).max() == pytest.approx(3 * 0.3 / 1.3, abs=1e-3)


def test_a_learnt_tilt_does_not_magnify_a_stray_print():
    X = market([0.5, 0.52, 0, 0.51, 0.52, 0.51])
    assert 0.47 < pmbip.infer(X, LatentTypeModel.market(b3=1.5))["posterior"].item() < 0.55


def test_the_simulator_follows_the_likelihood_through_returns():
    """With one type, the innovations that log_density sees are that type's Gaussian noise."""
    model = LatentTypeModel(
        [pmbip.TraderType(pmbip.Drift("zero"), pmbip.Scale("constant", sigma=1.5))],
        dynamics=pmbip.Dynamics(bounce=0.4),
        preparation=Preparation(detect_stalls=True),
    )
    X, _ = pmbip.simulate(1, 20_000, model=model, random_state=0)
    log_density = model.log_density(np.diff(X["log_odds"].iloc[0]), 1, {}, 1)
    squares = -2 * (log_density + np.log(1.5 * np.sqrt(2 * np.pi)))
    assert squares.mean() == pytest.approx(1, abs=4 * np.sqrt(2 / 20_000))


def test_bounces_mislead_without_stall_detection():
    model = LatentTypeModel.market(preparation=Preparation(skip_flat=True, relative_volume=True))
    X = market(np.r_[FALL, np.random.default_rng(0).choice([0.05, 0.06, 0.07], 1500)])
    assert pmbip.infer(X, model)["posterior"].item() > 0.12


def test_idle_bars_and_the_unit_of_volume_do_not_matter(venue):
    X, y = venue(60, 1, slope=1.5)
    other = pd.DataFrame(
        {
            "price": [np.repeat(path, 3) for path in X["price"]],
            "volume": [np.kron(1024 * volume, [1, 0, 0]) for volume in X["volume"]],
        }
    )
    assert_allclose(pmbip.infer(other)["posterior"], pmbip.infer(X)["posterior"], rtol=1e-9)
    forecasts = [MarketOutcomeEstimator().fit(frame, y).predict_proba(frame) for frame in (X, other)]
    assert_allclose(*forecasts, rtol=1e-9)


@pytest.mark.parametrize("volume", [[0, 0, 0, 0], []])
def test_without_volume_it_reads_prices_and_says_so(volume):
    row = pmbip.infer(market([0.5, 0.62, 0.75, 0.88], volume)).iloc[0]
    assert 0.8 < row["posterior"] < 0.9
    assert row["status"] == "no_volume"


def test_a_period_sees_nothing_that_comes_after_it():
    random = np.random.default_rng(2)
    moves = np.r_[random.normal(0, 0.3, 20), np.diff(random.normal(0, 0.1, 101))]
    volume, theta = random.gamma(1, 10, 120), {"b1": 0.5, "b2": 1.5, "b3": 1}
    whole = LatentTypeModel.market().log_density(moves, volume, theta, 1)
    for cut in (5, 30, 100):
        assert_allclose(LatentTypeModel.market().log_density(moves[:cut], volume[:cut], theta, 1), whole[:cut])


@pytest.mark.parametrize("bars", SETS, ids=lambda path: path.parent.name)
def test_it_is_no_worse_than_the_price_on_real_markets(bars):
    with warnings.catch_warnings(action="ignore"):
        X, y = pmbip.read_markets(bars, bars.with_name("markets.csv"))
    table = pmbip.infer(X)[["posterior", "last_price"]].clip(0.005, 0.995)
    assert log_loss(y, table["posterior"]) < 1.05 * log_loss(y, table["last_price"])
    ratios = pmbip.backtest(None, X, y).comparisons["ratio"].to_dict()
    assert ratios[1.0, "model", "price", "log_loss"] < 1.02
