"""Quotes, the clock, and what a fit learns from them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import SHARED
from scipy.special import expit
from sklearn.metrics import log_loss

import pmbip
from pmbip import FairPriceFilter, LatentTypeModel, MarketOutcomeEstimator, Preparation

NAN = np.nan


def row(**columns):
    return pmbip.infer({name: [values] for name, values in columns.items()}).iloc[0]


@pytest.mark.parametrize("bars", [1, 6])
def test_a_tight_quote_overrules_an_old_trade(bars):
    assert (
        0.40 <= row(price=[0.06] * bars, volume=[0] * bars, bid=[0.40] * bars, ask=[0.42] * bars)["posterior"] <= 0.42
    )


def test_a_quote_that_moves_away_takes_the_fair_price_with_it():
    found = row(price=[0.06] * 6, volume=[5, 5, 0, 0, 0, 0], bid=[0.05] * 3 + [0.40] * 3, ask=[0.07] * 3 + [0.42] * 3)
    assert 0.40 <= found["posterior"] <= 0.42


def test_the_mid_counts_as_the_spread_allows_and_more_as_the_trade_ages():
    def share(spread, volume):
        quotes = {"bid": [0.3] * 8, "ask": [0.3 + spread] * 8}
        return (row(price=[0.3] * 8, volume=[volume] * 8, **quotes)["posterior"] - 0.3) / (spread / 2)

    assert share(0.02, 5) > share(0.1, 5) > share(0.2, 5) > share(0.5, 5) == pytest.approx(0, abs=1e-6)
    assert share(0.1, 0) > share(0.1, 5)


@pytest.mark.parametrize(("bid", "ask"), [(NAN, NAN), (0, 1), (0.01, NAN)])
def test_an_empty_book_says_nothing(bid, ask):
    bars = {"price": [0.2, 0.25, 0.25, 0.22], "volume": [0, 3, 0, 9]}
    assert row(**bars, bid=[bid] * 4, ask=[ask] * 4)["posterior"] == pytest.approx(row(**bars)["posterior"], abs=1e-6)


@pytest.mark.parametrize("with_price", [True, False])
def test_quotes_alone_work_and_a_book_that_empties_is_not_taken_for_one_half(with_price):
    bid, ask = np.array([0.10, 0.11, 0.14, 0.14, 0.14, 0, 0, 0]), np.array([0.12, 0.13, 0.16, 0.16, 0.16, 1, 1, 1])
    columns = {"bid": bid, "ask": ask} | ({"price": (bid + ask) / 2} if with_price else {})
    assert row(**{name: values[:5] for name, values in columns.items()})["posterior"] == pytest.approx(0.15, abs=0.002)
    assert row(**columns)["posterior"] == pytest.approx(0.15, abs=0.02)


def test_a_stale_price_gets_a_wide_interval_and_a_status():
    price, volume = [0.5, 0.52, 0.51, 0.53], [0, 5, 5, 5]
    fresh = row(price=price, volume=volume)
    by_bars = row(price=price + [0.53] * 200, volume=volume + [0] * 200)
    by_time = row(price=[*price, 0.53], volume=[*volume, 0], time=[0, 60, 120, 180, 180 + 200 * 60])
    assert (fresh["status"], by_bars["status"], by_time["status"]) == ("ok", "stale", "stale")
    assert by_bars["posterior"] == fresh["posterior"]
    assert by_bars["fair_upper"] - by_bars["fair_lower"] > 5 * (fresh["fair_upper"] - fresh["fair_lower"])
    assert by_time["fair_upper"] == pytest.approx(by_bars["fair_upper"])


def test_a_move_after_a_long_gap_is_believed_more():
    def after(gap):
        return row(price=[0.5, 0.51, 0.5, 0.51, 0.5, 0.53], time=[0, 1, 2, 3, 4, 4 + gap])["posterior"]

    assert after(0.1) < after(1) < after(30) < 0.53


@pytest.mark.parametrize("volume", [[0, 0, 0, 0], []])
def test_without_volume_it_reads_prices_and_says_so(volume):
    found = row(price=[0.5, 0.62, 0.75, 0.88], volume=volume)
    assert 0.8 < found["posterior"] < 0.88
    assert found["status"] == "no_volume"


def walks(noise, seed):
    random = np.random.default_rng(seed)
    x = 0.08 * random.normal(size=(200, 60)).cumsum(axis=1)
    return pd.DataFrame({"price": list(expit(x + noise * random.normal(size=x.shape)))}), expit(x[:, -1])


def test_a_fit_learns_the_noise_without_outcomes(tmp_path):
    fits = {noise: MarketOutcomeEstimator().fit(walks(noise, 0)[0]) for noise in (0, 0.25)}
    assert fits[0].filter_.noise_ratio < 0.2 < 2 < fits[0.25].filter_.noise_ratio
    for noise, estimator in fits.items():
        X, truth = walks(noise, 1)
        estimator.save(tmp_path / "model")
        forecast = MarketOutcomeEstimator.load(tmp_path / "model").predict_proba(X)[:, 1]
        assert np.mean((forecast - truth) ** 2) < np.mean((pmbip.infer(X)["posterior"] - truth) ** 2)


def test_the_model_says_whether_its_filter_is_learnt():
    X, _ = walks(0.25, 0)
    y = np.arange(len(X)) % 2
    fixed = FairPriceFilter(noise_ratio=0.5, learn=False)
    assert MarketOutcomeEstimator().set_params(model__filter=fixed).fit(X, y).filter_ == fixed
    with pytest.raises(ValueError, match=r"persistence must lie in \[0, 0.99\]"):
        LatentTypeModel.market(filter=FairPriceFilter(persistence=1))


def test_tilts_leave_one_only_where_outcomes_show_it():
    X, truth = walks(0.1, 2)
    for seed in range(10):
        y = np.random.default_rng(seed).random(len(X)) < truth
        table = MarketOutcomeEstimator().fit(X, y).evidence(X)
        assert_allclose(table["posterior"], table["fair_price"], atol=1e-12)
    learnt = MarketOutcomeEstimator().fit(*pmbip.simulate(1000, random_state=0)).parameters_
    # Either of the first two types may take the part of the informed traders, who have the smaller moves.
    informed = 1 if learnt.loc["sigma1", "estimate"] < learnt.loc["sigma2", "estimate"] else 2
    assert learnt.loc[f"c{informed}", "lower"] > 0


def test_it_is_compared_with_a_model_of_prints_on_the_same_moves():
    X = pd.DataFrame({"price": [[0.5, 0.5, 0.55, 0.55, 0.52]], "volume": [[0, 1, 2, 3, 4]]})
    moves = pd.DataFrame({"price": [[0.5, 0.55, 0.52]], "volume": [[0, 2, 4]]})
    models = {"default": LatentTypeModel.market(), "paper": LatentTypeModel.paper(preparation=Preparation.real_bars())}
    found = pmbip.compare_models(models, X, [1]).loc["default", "log_evidence"]
    assert found == pytest.approx(np.log(0.5) + pmbip.infer(moves)["log_m1"].item())


@pytest.mark.parametrize("bars", sorted((SHARED / "markets").glob("*/bars.parquet")), ids=lambda path: path.parent.name)
def test_it_is_no_worse_than_the_price_on_real_markets(bars):
    with warnings.catch_warnings(action="ignore"):
        X, y = pmbip.read_markets(bars, bars.with_name("markets.csv"))
    table = pmbip.infer(X)[["posterior", "last_price"]].clip(0.005, 0.995)
    assert log_loss(y, table["posterior"]) < 1.05 * log_loss(y, table["last_price"])
