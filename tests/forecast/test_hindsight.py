"""Right prices must look right, however their histories end and whatever form their times take."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pmbip
from pmbip import MarketOutcomeEstimator, backtest, calibration

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "backtest.py"))
TRAPS, TIME_FORMS = BENCHMARK["TRAPS"], BENCHMARK["TIME_FORMS"]


def markets(name, count=400):
    return TRAPS[name](count, np.random.default_rng(0))


@pytest.mark.parametrize("name", ["deadlines", "deadlines, no close_time", "early settlement"])
@pytest.mark.parametrize("settings", [{}, {"anchor": "only"}, {"outcome_prior": 0.5}], ids=str)
def test_a_fit_learns_nothing_from_when_a_market_ended(name, settings):
    anchor = MarketOutcomeEstimator(**settings).fit(*markets(name, 1000)).anchor_
    assert (abs(anchor["estimate"] - [0, 1, np.nan]) < 3 * anchor["se"]).iloc[:2].all()


@pytest.mark.parametrize("name", ["deadlines, no times", "barriers", "late quotes", "copies"])
def test_a_backtest_claims_nothing(name):
    found = BENCHMARK["wins"](*markets(name), n_splits=2)
    assert not any(found[claim] for claim in ("price", "recalibration", "profit"))


def test_a_close_time_that_moved_to_the_result_is_not_used():
    X, y = markets("moved closes")
    result, plain = (backtest(None, table, y, n_splits=2) for table in (X, X.drop(columns="close_time")))
    pd.testing.assert_frame_equal(result.predictions, plain.predictions)
    assert "close_time foretells the outcomes" in str(result)
    with pytest.warns(UserWarning, match="close_time foretells the outcomes"):
        anchor = MarketOutcomeEstimator().fit(X, y).anchor_
    assert_allclose(anchor, MarketOutcomeEstimator().fit(X.drop(columns="close_time"), y).anchor_)


def test_markets_that_are_in_the_data_only_for_ending_early_are_left_out():
    X, y = markets("resolved so far", 2000)
    with pytest.warns(UserWarning, match="only because they ended early. They are left out"):
        result, anchor = calibration(X, y), MarketOutcomeEstimator().fit(X, y).anchor_
    assert "only because they ended early" in str(result)
    assert result.summary["bias_lower"].item() < 0 < result.summary["bias_upper"].item()
    assert (abs(anchor["estimate"] - [0, 1, np.nan]) < 3 * anchor["se"]).iloc[:2].all()


def deadline_trades(count, days=32):
    """Markets that stop trading when their event happens, at prices that are exactly right."""
    rng = np.random.default_rng(0)
    rate = rng.lognormal(-3.8, 0.6, count)
    wait = rng.exponential(1 / rate)
    market, age = np.nonzero(np.arange(6 * days) / 6 < wait[:, None])
    time = pd.Timestamp("2025-01-01") + pd.to_timedelta(4 * age + 2 * market, "h")
    price = 1 - np.exp(-rate[market] * (days - age / 6))
    trades = pd.DataFrame({"market_id": market, "time": time, "price": price, "size": rng.integers(1, 99, len(age))})
    return trades.assign(trade_id=trades.index), pd.Series(wait < days).rename(str)


@pytest.mark.parametrize("work", [MarketOutcomeEstimator().fit, lambda X, y: backtest(None, X, y, n_splits=2)])
@pytest.mark.filterwarnings("ignore:the model was fitted on")
def test_bars_whose_widths_tell_how_long_a_market_lived_are_refused(work):
    trades, y = deadline_trades(400)
    X = pmbip.read_histories(trades)
    with pytest.raises(ValueError, match="widths of the bars foretell the outcomes"):
        work(X, y[X.index])
    work(pmbip.read_histories(trades, freq="1d"), y[X.index])
    work(X, np.random.default_rng(1).random(len(X)) < X["price"].list[0].to_numpy())


def test_each_cut_holds_the_markets_that_were_open_at_one_age():
    X, y = markets("deadlines, no close_time")
    rows, bars = calibration(X, y, decided="keep").prices, X["price"].map(len)
    ages = (rows["time"].dt.tz_localize(None) - np.array([times[0] for times in X["time"]])[rows["row"]]).dt.days
    for _, part in ages.groupby(rows["horizon"].to_numpy()):
        assert part.nunique() == 1
        assert part.index.tolist() == bars.index[bars > part.iloc[0]].tolist()


def test_horizons_count_from_the_close_where_the_event_time_is_the_news():
    X, y = markets("deadlines")
    result = calibration(X, y, horizons="10D")
    is_open = X["event_time"] >= X["close_time"] - pd.Timedelta(days=10)
    assert result.prices.index.tolist() == X.index[is_open].tolist()
    assert "count from close_time" in str(result)
    assert "hints at the outcome" in str(calibration(X.drop(columns="close_time"), y, horizons="10D"))


@pytest.fixture(scope="module")
def in_play():
    price, y = BENCHMARK["walks"](60, np.random.default_rng(0))
    X = BENCHMARK["daily"](price)
    return X.assign(event_time=X["time"].str[19]), y


@pytest.mark.parametrize("form", TIME_FORMS.values(), ids=TIME_FORMS)
def test_every_form_of_time_gives_the_same_cuts(in_play, form):
    X, y = in_play
    times = np.stack(X["time"])
    for other in X.assign(time=list(form(times))), X.assign(event_time=form(times[:, 19])):
        pd.testing.assert_frame_equal(calibration(other, y).prices, calibration(X, y).prices)
        fits = [MarketOutcomeEstimator(anchor="only").fit(table, y) for table in (other, X)]
        assert_allclose(*(fit.anchor_ for fit in fits))
        assert fits[0].freq_ == "1d"


def test_an_event_time_that_would_cut_nothing_is_refused(in_play):
    X, y = in_play
    for work in (MarketOutcomeEstimator().fit, calibration):
        with pytest.raises(ValueError, match=r"event_time must hold timestamps.*'kick-off'"):
            work(X.assign(event_time="kick-off"), y)
        with pytest.raises(ValueError, match="cannot be placed among the bars"):
            work(X.assign(time=[np.arange(30)] * 60), y)
    with pytest.raises(ValueError, match="the column time must hold times"):
        pmbip.infer({"price": [[0.4, 0.5]], "time": [["2026-01-01", "later"]]})


def test_the_time_after_the_event_is_scored_apart(in_play):
    X, y = in_play
    result = backtest(None, X, y, n_splits=2, n_cuts=2)
    assert set(result.predictions["hours_left"]) == {0, 9 * 24}
    rows = result.after.predictions
    assert set(rows["hours_left"]) == {-5 * 24, -10 * 24}
    assert_allclose(rows["price"], np.stack(X["price"])[rows["row"], 19 - rows["hours_left"].astype(int) // 24])
    assert result.after.verdict() in str(result)
    assert "recalibration" not in result.after.verdict()


def test_rows_with_one_market_id_are_one_market():
    X, y = markets("copies", 120)
    assert MarketOutcomeEstimator().fit(X, y).n_events_ == 40
    pd.testing.assert_frame_equal(calibration(X, y).summary, calibration(X[:40], y[:40]).summary)
    assert MarketOutcomeEstimator().fit(X.rename_axis(None), y).n_events_ == 120
    assert MarketOutcomeEstimator().fit(X.assign(event_id=np.arange(120)), y).n_events_ == 40


def test_the_baseline_learns_nothing_from_how_many_cuts_a_market_reached():
    rows = backtest(MarketOutcomeEstimator(anchor="only"), *markets("deadlines, no close_time", 1000)).predictions
    assert abs((rows["recalibration"] - rows["price"]).mean()) < 0.02


def test_ages_count_toward_a_date_that_many_events_share():
    price, y = BENCHMARK["walks"](40, np.random.default_rng(0), bars=50)
    X = BENCHMARK["daily"](price, 50 - np.arange(40))  # They open a day apart, and all end on one day.
    rows = calibration(X, y, n_cuts=4, decided="keep").prices
    assert rows.groupby("horizon").size().tolist() == [40] * 4
    assert (rows.query("horizon == 1")["hours_left"] == 0).all()
