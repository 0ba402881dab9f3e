import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import pmbip
from pmbip import LatentTypeModel, LiveMarkets, MarketOutcomeEstimator, OnlinePosterior


@pytest.fixture(scope="module")
def bars():
    """Forty markets' bars in the order of time, so that any market may come next."""
    random = np.random.default_rng(0)
    price = random.uniform(0.3, 0.6, 900).round(2)
    return pd.DataFrame(
        {
            "market_id": [f"m{i}" for i in random.integers(0, 40, 900)],
            "time": pd.date_range("2026", periods=900, freq="min", tz="UTC"),
            "price": price,
            "volume": random.choice([0, 1, 7.5], 900),
            "bid": np.where(random.random(900) < 0.5, price - 0.03, np.nan),
            "ask": price + 0.01,
        }
    )


def histories(bars):
    return bars.groupby("market_id", sort=False).agg(list)


def feed(live, bars, size):
    for first in range(0, len(bars), size):
        live.update(bars[first : first + size])
    return live


@pytest.fixture(scope="module", params=["default", "tilts"])
def model(request):
    return None if request.param == "default" else MarketOutcomeEstimator().fit(*pmbip.simulate(600, random_state=0))


def test_it_gives_the_batch_s_table_however_the_bars_come(bars, model):
    X = histories(bars)
    batch = pmbip.infer(X) if model is None else model.evidence(X)
    for size in (1, 17, 900):
        assert_frame_equal(feed(LiveMarkets(model), bars, size).evidence(), batch, check_exact=True)
    caught_up = LiveMarkets(model).update(histories(bars[:500])).update(pl.from_pandas(bars[500:]))
    assert_frame_equal(caught_up.evidence(), batch, check_exact=True)
    assert_allclose(caught_up.probability, batch.get("probability", batch["posterior"]))
    assert caught_up.n_bars.to_dict() == bars["market_id"].value_counts().to_dict()


def test_a_model_with_free_parameters_gives_each_market_s_stream(bars):
    model, few = LatentTypeModel.paper(), bars[bars["market_id"].isin(["m1", "m2", "m3"])]
    live = pickle.loads(pickle.dumps(feed(LiveMarkets(model, n_particles=128), few[:30], 7))).update(few[30:])
    for market, row in histories(few).iterrows():
        assert live.posterior[market] == pytest.approx(
            OnlinePosterior(model, n_particles=128).update(**row).posterior, abs=1e-15
        )


@pytest.mark.parametrize("ids", [str, lambda name: int(name[1:])])
def test_it_resumes_exactly(bars, model, ids, tmp_path):
    bars = bars.assign(market_id=bars["market_id"].map(ids))
    live = LiveMarkets(model, outcome_prior=0.3).update(bars[:30])
    live.save(tmp_path / "live")
    copies = [LiveMarkets.load(tmp_path / "live"), pickle.loads(pickle.dumps(live)), copy.copy(live)]
    expected = live.update(bars[30:]).evidence()
    assert_allclose(expected["prior"], 0.3)
    for other in copies:
        assert_frame_equal(other.update(bars[30:]).evidence(), expected, check_exact=True)
    (tmp_path / "live").write_bytes((tmp_path / "live").read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"live: .*damaged"):
        LiveMarkets.load(tmp_path / "live")


def test_a_market_s_state_is_small_whatever_its_age():
    X, _ = pmbip.simulate(200, 2000, random_state=0)
    assert len(pickle.dumps(LiveMarkets().update(X))) < 200 * 900


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"price": [0.5, 62]}, r"market 'new': period 0 has price 62"),
        ({"bid": [0.6, 0.1], "ask": [0.5, 0.9]}, r"market 'm1': period \d+ has a crossed quote"),
        ({"time": ["2020-01-01", "2030-01-01"]}, r"market 'm1': .* out of order"),
        ({"market_id": ["m1", None]}, "needs a market_id"),
        ({"market_id": [1, 2]}, "all text or all integers"),
        ({"price": ["a", "b"]}, "'price' must hold numbers"),
    ],
)
def test_a_bad_bar_is_named_and_changes_nothing(bars, change, message):
    live = LiveMarkets().update(bars)
    before = pickle.dumps(live)
    facts = {"event_id": [None, "race"], "event_kind": [None, "exclusive"], "venue": [None, "betfair"]}
    with pytest.raises(ValueError, match=message):
        live.update({"market_id": ["m1", "new"], "price": [0.5, 0.5]} | facts | change)
    assert pickle.dumps(live) == before


def test_markets_can_be_removed_and_start_again(bars):
    live = LiveMarkets().update(bars)
    rest = live.evidence().drop(["m3", "m7"])
    assert_frame_equal(live.remove(["m3", "m7"]).evidence(), rest)
    with pytest.raises(KeyError, match="'m3' is not being followed"):
        live.evidence(["m3"])
    assert live.update({"market_id": "m3", "price": 0.9}).posterior["m3"] == pytest.approx(0.9)


def test_a_column_of_priors_is_read_at_a_market_s_first_bar():
    live = LiveMarkets(outcome_prior="poll").update(
        {"market_id": ["a", "b", "a"], "price": 0.5, "poll": [0.2, 0.7, 0.9]}
    )
    assert_allclose(live.update({"market_id": ["a"], "price": [0.5]}).posterior, [0.2, 0.7])
