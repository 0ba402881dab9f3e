"""Forecasts from outside the market."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import pmbip
from pmbip import LiveMarkets, MarketOutcomeEstimator, backtest, expected_value
from pmbip.cli import main

BARS = 8
DAY = pd.Timedelta("1D")


def markets(count, seed, news=1.0):
    """Right prices. `mine` adds to the last one a log likelihood ratio of this size, and `daily` to every one."""
    random = np.random.default_rng(seed)
    first = random.normal(0, 1, (count, 1))
    y = random.random((count, 1)) < expit(first)
    z = first + ((y - 0.5) * 0.04 + random.normal(0, 0.2, (count, BARS))).cumsum(axis=1)
    better = expit(z + (y - 0.5) * news**2 + random.normal(0, news, y.shape))
    days = pd.date_range("2025-01-01", periods=count + BARS).to_numpy()
    times = [days[i : i + BARS] for i in range(count)]
    columns = {"price": list(expit(z)), "time": times, "mine": better[:, -1], "daily": list(better)}
    X = pd.DataFrame(columns, pd.Index([f"m{i:04}" for i in range(count)], name="market_id"))
    return X.assign(noise=random.random(count)), y.ravel().astype(int)


def fit(X, y, *names, **settings):
    return MarketOutcomeEstimator(outside=list(names), **settings).fit(X, y)


def loss(estimator, X, y):
    return log_loss(y, estimator.predict_proba(X))


def cut(X, bars):
    return X.assign(**{name: [cell[:bars] for cell in X[name]] for name in ("price", "time", "daily")})


@pytest.fixture(scope="module")
def seen():
    return markets(500, 0)


@pytest.fixture(scope="module")
def unseen():
    return markets(4000, 1)


@pytest.fixture(scope="module")
def daily(seen):
    return fit(*seen, "daily")


@pytest.fixture(scope="module")
def gappy(seen):
    """Forecasts that are often missing, and a model of two."""
    X, y = seen
    values = np.stack(X["daily"])
    values[np.random.default_rng(0).random(values.shape) < 0.6] = np.nan
    X = X.assign(daily=list(values), noise=[[value] * BARS for value in X["noise"]])
    return X[:20], fit(X, y, "daily", "noise")


@pytest.mark.parametrize("name", ["mine", "daily"])
def test_a_useful_forecast_gains_what_a_logistic_regression_does(seen, unseen, name):
    def design(X):
        return logit(np.c_[np.stack(X["price"])[:, -1], X["mine"]])

    (X, y), estimator = unseen, fit(*seen, name)
    peer = log_loss(y, LogisticRegression(C=1e6).fit(design(seen[0]), seen[1]).predict_proba(design(X)))
    price = log_loss(y, np.stack(X["price"])[:, -1])
    assert price - loss(estimator, X, y) > 0.9 * (price - peer) > 0.05
    weight = estimator.outside_.loc[name]
    assert abs(weight["estimate"] - 1) < 3 * weight["se"] < 0.6


def test_useless_forecasts_cost_next_to_nothing(unseen):
    X, y = unseen
    fits = [fit(*markets(500, seed), "noise") for seed in range(2, 10)]
    costs = [loss(estimator, X, y) / loss(estimator, X.assign(noise=np.nan), y) - 1 for estimator in fits]
    assert np.mean(costs) < 0.003


def test_without_a_value_the_forecast_is_that_of_a_fit_without_the_column(seen, daily):
    X, y = seen
    assert_array_equal(daily.predict_proba(X.assign(daily=None)), MarketOutcomeEstimator().fit(X, y).predict_proba(X))


def test_copies_share_one_weight_and_noise_gets_none(seen):
    X, y = seen
    weights = fit(X.assign(copy=X["mine"]), y, "mine", "copy", "noise").outside_
    assert weights.loc["mine", "estimate"] == pytest.approx(weights.loc["copy", "estimate"], abs=1e-4)
    assert 2 * weights.loc["mine", "estimate"] == pytest.approx(fit(X, y, "mine").outside_["estimate"].item(), rel=0.1)
    assert weights.loc["noise", "lower"] < 0 < weights.loc["noise", "upper"]


def test_a_forecast_of_0_or_1_is_not_taken_for_certain(seen, unseen):
    def picks(X):
        return X.assign(mine=X["mine"] > np.stack(X["price"])[:, -1])

    estimator, (X, y) = fit(picks(seen[0]), seen[1], "mine"), unseen
    assert loss(estimator, picks(X), y) < 0.95 * loss(estimator, X.assign(mine=np.nan), y)
    even = {"price": [[0.5], [0.5]], "mine": [0, 1]}
    low, high = fit(*seen, "mine").predict_proba(even)[:, 1]
    assert 0.001 < low < 0.1 < 0.9 < high < 0.999


def test_an_old_forecast_loses_the_weight_that_the_market_has_caught_up_with():
    X, y = markets(3000, 0, news=0)
    foresight = np.stack(X["price"])[:, -1] * np.random.default_rng(0).uniform(0.9, 1, len(X))
    weights = fit(X.assign(early=[[value] * BARS for value in foresight]), y, "early").outside_.loc["early"]
    assert weights["old_age"] == BARS - 1
    assert weights["fresh_weight"] > weights["old_weight"]


@pytest.mark.parametrize("kind", ["exclusive", "nested"])
def test_events_stay_coherent(daily, kind):
    random = np.random.default_rng(0)
    price = softmax(random.normal(size=(30, 4)), axis=1)
    price = price if kind == "exclusive" else 0.9 * price.cumsum(axis=1)
    mine = random.choice([0, 0.2, 0.7, 1, np.nan], 120)
    X = pd.DataFrame({"price": list(price.reshape(-1, 1)), "daily": mine, "event_id": np.arange(30).repeat(4)})
    X = X.assign(event_kind=kind, upper=np.tile(np.arange(4.0), 30) if kind == "nested" else np.nan)
    found = daily.predict_proba(X)[:, 1].reshape(30, 4)
    assert np.abs(found - price).max() > 0.3
    if kind == "exclusive":
        assert_allclose(found.sum(axis=1), 1)
        assert_allclose(np.sort(pmbip.event_distribution(X, daily)["probability"])[-120:], np.sort(found.ravel()))
    else:
        assert (np.diff(found) >= 0).all()


def test_a_path_gives_at_each_bar_what_a_batch_gave_then(gappy):
    X, estimator = gappy
    path = pmbip.posterior_path(X, estimator)["probability"].unstack("bar")
    for bars in range(1, BARS + 1):
        then = cut(X, bars).assign(noise=[cell[:bars] for cell in X["noise"]])
        assert_allclose(path[bars - 1], estimator.predict_proba(then)[:, 1], rtol=1e-6)


def test_one_value_counts_from_its_time_or_else_from_the_end(seen, daily):
    X = seen[0][:5].assign(daily=0.9)
    first = np.stack(X["time"])[:, 0]

    def bars_changed(X):
        tables = X, X.assign(daily=np.nan, daily_time=None)
        with_it, without = (pmbip.posterior_path(table, daily) for table in tables)
        return np.flatnonzero((with_it["probability"] != without["probability"]).unstack("bar").any()).tolist()

    assert bars_changed(X) == [7]
    assert bars_changed(X.assign(event_time=first + 5.5 * DAY)) == [5]
    assert bars_changed(X.assign(daily_time=first + 4.5 * DAY)) == [5, 6, 7]
    for date in (first + 5 * DAY, pd.Series(first + 5 * DAY).dt.strftime("%Y-%m-%d").to_numpy()):
        assert bars_changed(X.assign(daily_time=date)) == [6, 7]
    local = pd.DatetimeIndex(first + 5 * DAY).tz_localize("Asia/Tokyo")
    assert bars_changed(X.assign(daily_time=local)) == [6, 7]
    for made in (first + 5 * DAY, [[str(time + 5 * DAY)] * BARS for time in first]):
        assert bars_changed(X.assign(daily=[[0.9] * BARS] * 5, daily_time=made)) == [6, 7]
    with pytest.warns(UserWarning, match="in 5 markets the forecast 'daily' was made after the last bar"):
        assert bars_changed(X.assign(daily_time=first + 9 * DAY)) == []


def test_a_date_ends_with_its_day_in_a_file_s_zone_and_in_live_rows(daily):
    bars = pd.DataFrame({"market_id": "a", "time": ["2026-05-02 12:00", "2026-05-03 01:00"], "price": 0.5})
    markets = pd.DataFrame({"market_id": ["a"], "daily": 0.9, "daily_time": "2026-05-02"})
    X = pmbip.read_histories(bars, markets=markets, keep="daily", timezone="America/New_York")
    live = LiveMarkets(daily)
    by_row = [live.update(row).probability["a"] for row in bars.merge(markets).to_dict("records")]
    for found in (pmbip.posterior_path(X, daily)["probability"], np.array(by_row)):
        assert (found > 0.7).tolist() == [False, True]


def test_one_value_is_learnt_from_histories_of_any_length(seen):
    X, y = seen
    starts = np.random.default_rng(0).integers(0, BARS, len(X))
    X = X.assign(price=[cell[start:] for cell, start in zip(X["price"], starts, strict=True)]).drop(columns="time")
    weight = fit(X, y, "mine").outside_.loc["mine"]
    assert weight["n_events"] > 490
    assert abs(weight["estimate"] - 1) < 3 * weight["se"] < 0.6


def test_live_markets_give_what_a_batch_does_and_resume(gappy, tmp_path):
    X, estimator = gappy
    rows = X[["price", "time", "daily", "noise"]].explode(["price", "time", "daily", "noise"]).infer_objects()
    bar = rows.groupby(level=0).cumcount().to_numpy()
    LiveMarkets(estimator).update(rows[bar < 3]).update(rows[bar == 3]).save(tmp_path / "live")
    live = LiveMarkets.load(tmp_path / "live").update(rows[bar >= 2].sort_values("time")).remove(X.index[:2])
    expected = estimator.predict_proba(X)[:, 1]
    assert_allclose(live.probability, expected[2:], rtol=1e-6)
    assert_allclose(LiveMarkets(estimator).update(X).probability, expected, rtol=1e-6)
    one = X.iloc[0]
    stream = pmbip.OnlinePosterior(estimator).update(one["price"], time=one["time"], **one[["daily", "noise"]])
    assert pickle.loads(pickle.dumps(stream)).probability == pytest.approx(expected[0], rel=1e-6)


def test_a_new_forecast_may_come_with_a_bar_that_is_sent_again(daily):
    bar = {"market_id": "a", "price": 0.5, "time": 100.0}
    live = LiveMarkets(daily).update(bar | {"daily": 0.2})
    assert live.probability["a"] < 0.35
    with pytest.raises(ValueError, match="daily 80; an outside forecast must lie in"):
        live.update(bar | {"time": 200.0, "daily": 80})
    assert live.update(bar | {"daily": 0.8}).probability["a"] > 0.65
    assert live.n_bars["a"] == 1
    assert live.update(bar | {"time": 200.0}).probability["a"] > 0.65


def test_a_saved_model_keeps_its_weights(gappy, tmp_path):
    X, estimator = gappy
    estimator.save(tmp_path / "model")
    loaded = MarketOutcomeEstimator.load(tmp_path / "model")
    assert clone(loaded).outside == ["daily", "noise"]
    pd.testing.assert_frame_equal(loaded.outside_, estimator.outside_)
    assert_array_equal(loaded.predict_proba(X), estimator.predict_proba(X))


@pytest.mark.parametrize(
    ("outside", "columns", "message"),
    [
        ("poll", {}, r"keep=\['poll'\]"),
        ("mine", {"mine": 55.0}, "market 'm0000': period 7 has mine 55"),
        ("mine", {"mine": "high"}, "must hold one probability"),
        ("mine", {"mine": [[0.5] * 3] * 30}, "8 prices need as many values of mine, not 3"),
        ("mine", {"mine_time": "soon"}, "must hold the time at which"),
        ("mine", {"mine_time": "2025-01-01", "time": None}, "needs a time for each bar"),
        ("price", {}, "cannot be called 'price'"),
        (["mine", "mine"], {}, "named twice"),
        (list("abcdefghi"), dict.fromkeys("abcdefghi", 0.5), "at most 8"),
    ],
)
def test_bad_input_is_named(seen, outside, columns, message):
    with pytest.raises(ValueError, match=message):
        MarketOutcomeEstimator(outside=outside).fit(seen[0][:30].assign(**columns), seen[1][:30])


def test_a_forecast_that_the_fit_never_saw_gets_no_weight(seen):
    X, y = seen
    with pytest.warns(UserWarning, match="'mine' is known in no market"):
        estimator = fit(X.assign(mine=np.nan), y, "mine")
    assert_array_equal(estimator.predict_proba(X), estimator.predict_proba(X.assign(mine=np.nan)))
    with pytest.raises(ValueError, match="learnt from outcomes"):
        fit(X, None, "mine")


def added(X, y, name, **settings):
    result = backtest(MarketOutcomeEstimator(outside=name), X, y, n_splits=3, n_cuts=3, **settings)
    return result, result.findings.xs("market_alone", level="baseline").iloc[0]


@pytest.mark.parametrize("name", ["mine", "daily"])
def test_a_backtest_says_what_the_forecast_adds(seen, name):
    result, finding = added(*seen, name)
    assert finding["ratio_lower"] < 0.85 < finding["ratio_upper"] < 1
    assert "The outside forecasts add to what the market knows" in str(result)
    assert ("known only at the end" in str(result)) == (name == "mine")
    assert added(*seen, "noise")[1]["finding"] in {"unclear", "negligible"}


def test_a_backtest_hides_a_forecast_from_the_cuts_before_it(seen):
    X, y = seen
    X = X.assign(mine=0.05 + 0.9 * y)
    with pytest.warns(UserWarning, match="'mine' is known in no market"):
        result, _ = added(X, y, "mine", horizons="2D")
    assert_array_equal(result.predictions["model"], result.predictions["market_alone"])
    assert "beside 0% of the prices" in str(result)
    rows = added(X.assign(mine_time=np.stack(X["time"])[:, 5] - DAY / 2), y, "mine")[0].predictions
    assert_array_equal(rows["model"] != rows["market_alone"], rows["hours_left"] <= 48)
    lists = X.assign(mine=[[v] * BARS for v in X["mine"]], mine_time=[[t[5] - DAY / 2] * BARS for t in X["time"]])
    assert_array_equal(added(lists, y, "mine")[0].predictions["model"], rows["model"])
    assert "known from the first bar" in str(added(X.assign(mine=[[v] * BARS for v in X["mine"]]), y, "mine")[0])


@pytest.mark.filterwarnings("ignore:the outside forecast")
def test_a_forecast_that_a_search_tries_is_hidden_too(seen):
    X, y = seen[0][:100], seen[1][:100]
    search = GridSearchCV(MarketOutcomeEstimator(), [{"outside": [None, ["mine"]]}], cv=2)
    rows = backtest(search, X.assign(mine=0.05 + 0.9 * y), y, horizons="2D", n_splits=2).predictions
    assert_array_equal(rows["model"], rows["market_alone"])


@pytest.mark.parametrize("made", [5, 20260213])
def test_a_forecast_s_time_must_be_on_the_clock_of_the_bars(seen, daily, made):
    with pytest.raises(ValueError, match=r"'mine_time' must hold the time .* the bars have dates"):
        backtest(MarketOutcomeEstimator(outside="mine"), seen[0].assign(mine_time=made), seen[1])
    with pytest.raises(ValueError, match="the bars have dates"):
        LiveMarkets(daily).update({"market_id": "a", "price": 0.4, "time": "2026", "daily": 0.5, "daily_time": made})


@pytest.mark.parametrize("name", ["mine", "daily"])
def test_the_commands_take_a_column_of_either_file(seen, tmp_path, capsys, name):
    X, y = seen[0][:150], seen[1][:150]
    X = X.assign(mine_time=np.stack(X["time"])[:, 5])
    rows = X[["price", "time", "daily"]].explode(["price", "time", "daily"])
    rows.to_csv(bars := str(tmp_path / "bars.csv"), date_format="%Y-%m-%d %H:%M")
    X[["mine", "mine_time"]].assign(outcome=y).to_csv(listing := str(tmp_path / "markets.csv"))
    model, found = str(tmp_path / "model.json"), str(tmp_path / "found.csv")
    assert main(["fit", bars, "--outcomes", listing, "--outside", name, "-o", model]) == 0
    assert name in capsys.readouterr().out
    assert main(["predict", bars, "--markets", listing, "--model", model, "-o", found]) == 0
    assert_allclose(pd.read_csv(found)["probability"], fit(X, y, name).predict_proba(X)[:, 1], rtol=1e-4)
    assert main(["backtest", bars, "--outcomes", listing, "--outside", name, "--n-splits", "2", "--n-cuts", "2"]) == 0
    assert "outside forecasts" in capsys.readouterr().out


def test_expected_value_takes_live_markets_and_tables_of_quotes(daily):
    X = pd.DataFrame(
        {
            "market_id": ["firm", "passed", "silent", "withdrawn", "one side"],
            "price": [[0.5, 0.5], [0.5, 0.6], [0.3], [0.2, 0.2], [0.5, 0.5]],
            "bid": [[0.49, 0.49], [0.49, 0.49], [0.29], [0.19, 0.19], [0.49, np.nan]],
            "ask": [[0.51, 0.51], [0.51, 0.51], [0.31], [0.21, 0.21], [0.51, 0.52]],
            "time": [[100, 200], [100, 200], [100], [100, 200], [100, 200]],
            "withdrawn_time": [None, None, None, 200, None],
            "event_id": ["a", "b", "a", "a", "c"],
            "event_kind": ["exclusive", None, "exclusive", "exclusive", None],
            "daily": [0.9, 0.9, np.nan, np.nan, 0.9],
        }
    )
    live = LiveMarkets(daily).update(X)
    table = expected_value(live, fee=0.01)
    pd.testing.assert_frame_equal(table, expected_value(X, daily.predict_proba(X)[:, 1], fee=0.01), rtol=1e-6)
    assert table["edge"].notna().tolist() == [True, False, False, False, True]

    quotes = {"market_id": ["one side", "passed"], "bid": [0.95, None], "ask": [0.97, 0.4]}
    table = expected_value(quotes, live, fee=None)
    assert_allclose(table["edge"], [0.95 - live.probability["one side"], live.probability["passed"] - 0.4])
    assert expected_value({"price": 0.5}, [0.6], fee=None, spread=0.02)["edge"].item() == pytest.approx(0.09)
    for bad, message in (({"bid": 48, "ask": 52}, "divide cents"), ({"bid": 0.6, "ask": 0.5}, "crossed")):
        with pytest.raises(ValueError, match=message):
            expected_value(bad, [0.5])
