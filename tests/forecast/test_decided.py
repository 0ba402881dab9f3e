"""Prices that already show the result are kept out of fits and scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pmbip
from pmbip import MarketOutcomeEstimator, backtest
from pmbip.cli import main

BARS, KNOWN = 20, 12


@pytest.fixture(scope="module")
def settled(venue):
    """Right prices, which rest a tick from the outcome after the twelfth bar."""
    X, y = venue(300, 0, bars=BARS)
    prices = np.stack(X["price"])
    y = (np.random.default_rng(1).random(300) < prices[:, KNOWN - 1]).astype(int)
    prices[:, KNOWN:] = np.where(y, 0.99, 0.01)[:, None]
    return X.assign(price=list(prices), event_time=[times[KNOWN - 1] for times in X["time"]]), y


def first(X, bars):
    return X.assign(**{name: [cell[:bars] for cell in X[name]] for name in ("price", "volume", "time")})


def slope(estimator):
    return estimator.anchor_.loc["slope", "estimate"]


def test_only_the_noise_is_learnt_from_bars_after_the_event_time(settled, recwarn):
    X, y = settled
    early = first(X, KNOWN)
    assert MarketOutcomeEstimator().fit(X, y).filter_ != MarketOutcomeEstimator().fit(early, y).filter_
    model = pmbip.LatentTypeModel.market(filter=pmbip.FairPriceFilter(learn=False))
    assert_array_equal(*(MarketOutcomeEstimator(model).fit(table, y).predict_proba(early) for table in (X, early)))
    assert not recwarn


@pytest.mark.parametrize("dropped", [["event_time"], ["event_time", "time"]])
def test_without_event_times_a_fit_passes_over_decided_prices(settled, dropped):
    X, y = settled
    anchor = MarketOutcomeEstimator(anchor="only").fit(X.drop(columns=dropped), y).anchor_
    assert anchor.loc["slope", "lower"] < 1 < anchor.loc["slope", "upper"]
    assert slope(MarketOutcomeEstimator(anchor="only", decided="keep").fit(X, y)) > anchor.loc["slope", "upper"]


def test_no_decided_price_is_scored(settled):
    X, y = settled
    late = X.assign(event_time=[times[-1] for times in X["time"]])
    mixed = X.assign(event_time=X["event_time"].where(np.arange(300) % 2 == 0))
    for table in (X.drop(columns="event_time"), late, mixed):
        result = backtest(MarketOutcomeEstimator(anchor="only"), table, y, n_splits=2, n_cuts=4)
        assert not result.predictions["price"].isin([0.01, 0.99]).any()
        assert "look decided" in str(result)
        assert "beats" not in str(result)


def test_a_longshot_in_an_open_event_is_not_decided():
    X = {"price": [[0.01], [0.4], [0.59], [0.01], [0.99]], "event_id": [0, 0, 0, 1, 1]}
    assert pmbip.calibration(X, [0, 0, 1, 0, 1], n_cuts=1).prices["row"].tolist() == [0, 1, 2]


def test_a_horizon_with_nothing_to_score_leaves_the_others(settled):
    X, y = settled
    result = backtest(MarketOutcomeEstimator(anchor="only"), X.drop(columns="event_time"), y, horizons=["99D", 0.5, 1])
    assert result.horizons == [0.5]
    assert "at the horizon 99D, so it is left out" in str(result)


def test_decided_prices_can_be_kept(settled):
    X, y = settled
    rows = backtest(None, X.drop(columns="event_time"), y, horizons=1, decided="keep").predictions
    assert_allclose(abs(rows["price"] - rows["outcome"]), 0.01)


def test_histories_that_are_decided_throughout_are_refused():
    y = np.arange(20) % 2
    X = {"price": [[0.01 + 0.98 * outcome] * 5 for outcome in y]}
    for work in (MarketOutcomeEstimator().fit, lambda X, y: backtest(None, X, y)):
        with pytest.raises(ValueError, match='use decided="keep"'):
            work(X, y)


def test_the_command_keeps_decided_prices_only_if_told_to(settled, tmp_path):
    X, y = settled
    bars = X.drop(columns="event_time").assign(outcome=y).rename_axis("market_id").explode(["price", "volume", "time"])
    bars.to_csv(tmp_path / "bars.csv")
    line = ["fit", str(tmp_path / "bars.csv"), "-o", str(tmp_path / "model")]
    assert main(line) == 0
    assert slope(MarketOutcomeEstimator.load(tmp_path / "model")) == pytest.approx(1, abs=0.2)
    assert main([*line, "--until", "none"]) == 0
    assert MarketOutcomeEstimator.load(tmp_path / "model").decided == "keep"
