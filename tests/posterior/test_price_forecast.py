import datetime
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import pmbip
from pmbip import LatentTypeModel, LiveMarkets, MarketOutcomeEstimator, price_forecast

HOUR = 3600.0
START = pd.Timestamp("2026-03-01", tz="UTC")
LEVELS = np.arange(1, 20) / 20


def histories(prices, **more):
    prices = np.asarray(prices)
    times = START.timestamp() + HOUR * np.arange(prices.shape[1])
    return pd.DataFrame({"price": list(prices), "time": [times] * len(prices), **more})


def sticky_walks(markets, bars, seed, chance=0.3, scale=0.15):
    """Prices in cents, which move at a bar with this chance."""
    random = np.random.default_rng(seed)
    moves = scale * random.normal(size=(markets, bars)) * (random.random((markets, bars)) < chance)
    return expit(random.normal(0, 0.7, (markets, 1)) + moves.cumsum(axis=1)).round(2).clip(0.01, 0.99)


def quantiles_of(table):
    return table.filter(regex=r"^q\d").to_numpy()


def pinball(table, later):
    error = later[:, None] - quantiles_of(table)
    return np.maximum(LEVELS * error, (LEVELS - 1) * error).mean()


@pytest.fixture(scope="module")
def X():
    return histories(sticky_walks(12, 60, 0))


def test_every_way_to_say_when_gives_one_answer(X):
    expected = price_forecast(X, "3h")
    then = START + pd.Timedelta(hours=62)
    assert (expected["time"] == then).all()
    for when in (
        datetime.timedelta(hours=3),
        np.timedelta64(180, "m"),
        "3 bars",
        then,
        then.tz_convert("Asia/Tokyo"),
        then.tz_localize(None).to_pydatetime(),
        "2026-03-03T15:00+01:00",
        ["3h"] * len(X),
        pd.Series(then, X.index),
    ):
        found = price_forecast(X, when)
        pd.testing.assert_frame_equal(found.drop(columns="time"), expected.drop(columns="time"), atol=1e-6)
    each = pd.Series(pd.to_timedelta(np.arange(1, 13), "h"))
    pd.testing.assert_frame_equal(price_forecast(X, each[::-1]), price_forecast(X, each.to_numpy()))
    assert price_forecast(X, "1h", quantiles=[0.9, 0.025]).filter(like="q").columns.tolist() == ["q90", "q2.5"]
    assert price_forecast(X[:0], "1h").empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"when": 3600}, "bare number"),
        ({"when": "soon"}, "when must be"),
        ({"when": "-1h"}, "market 0: .* 3600 seconds before its last bar"),
        ({"when": START}, "before its last bar"),
        ({"when": pd.NaT}, "missing"),
        ({"when": ["1h", "2h"]}, "one for each of 12"),
        ({"when": {0: "1h"}}, "lacks market 1"),
        ({"quantiles": [5]}, "between 0 and 1"),
        ({"above": 45}, "between 0 and 1"),
        ({"model": LatentTypeModel.paper()}, "reads the fair price"),
    ],
)
def test_bad_arguments_are_refused(X, arguments, message):
    with pytest.raises(ValueError, match=message):
        price_forecast(X, **{"when": "1h"} | arguments)


def test_histories_without_times_count_in_bars_and_faulty_ones_can_be_passed_over():
    X = {"price": [[0.4, 0.41, 0.43], [0.5, 7.0], [0.3]]}
    table = price_forecast(X, "2 bars", on_error="status")
    assert table["status"].str.startswith("invalid").tolist() == [False, True, False]
    assert table.drop(columns="status").isna().mean(axis=1).tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="no times"):
        price_forecast({"price": [[0.4]]}, "1h")


@pytest.mark.parametrize("when", ["10min", "1h", "12h", "30D"])
def test_the_figures_describe_one_distribution_on_the_tick(X, when):
    count = 4000
    table = price_forecast(X, when, quantiles=(np.arange(count) + 0.5) / count, above=X["price"].str[-1])
    assert (np.diff(quantiles_of(table)) > -1e-7).all()
    draws = quantiles_of(table).round(2)
    assert np.abs(draws - quantiles_of(table)).max() < 5.001e-5
    last = table[["last_price"]].to_numpy()
    np.testing.assert_allclose((draws > last + 0.005).mean(axis=1), table["p_above"], atol=2 / count)
    np.testing.assert_allclose((np.abs(draws - last) < 0.005).mean(axis=1), table["p_unchanged"], atol=2 / count)
    # The moments are those before rounding, which moves a price by half a tick at most, or by one at 0 and 1.
    np.testing.assert_allclose(draws.mean(axis=1), table["mean"], atol=0.006)
    np.testing.assert_allclose(draws.std(axis=1), table["sd"], atol=0.008)


def test_the_range_starts_at_the_price_and_widens_about_the_fair_price(X):
    tables = [price_forecast(X, when) for when in ("0s", "1min", "1h", "6h", "2D", "30D", "3000D")]
    assert (tables[0]["q5"] == tables[0]["last_price"]).all()
    assert (np.diff([table["sd"] for table in tables], axis=0) > 0).all()
    assert (np.diff([table["p_unchanged"] for table in tables], axis=0) < 0).all()
    np.testing.assert_allclose(tables[-1]["mean"], pmbip.infer(X)["fair_price"], atol=1e-3)


def test_a_stray_print_is_expected_to_revert():
    X = histories([[0.4, 0.41] * 20 + [0.7]], volume=[[100.0] * 40 + [1.0]])
    row = price_forecast(X, "4h").iloc[0]
    assert row["fair_price"] < 0.5
    assert row["mean"] < 0.6


def test_after_the_close_it_is_the_outcome_s_distribution(X):
    closing = X.assign(close_time=START + pd.Timedelta(hours=70))
    table, p = price_forecast(closing, "30D", above=0.5), pmbip.infer(X)["posterior"]
    np.testing.assert_allclose(table[["mean", "p_above", "sd"]].T, [p, p, np.sqrt(p * (1 - p))], atol=1e-4)
    assert set(quantiles_of(table).ravel()) == {0, 1}
    withdrawn = price_forecast(X.assign(withdrawn_time=START), "1h")
    assert (withdrawn["q95"] == 0).all()


def test_a_market_that_resolves_at_an_even_pace_is_forecast_nearly_as_by_the_truth():
    """Its price is the probability that a random walk ends above 0."""
    random = np.random.default_rng(0)
    walk = random.normal(size=(1500, 101)).cumsum(axis=1)
    prices = ndtr(walk / np.sqrt(np.arange(101)[::-1] + 1e-9)).round(3).clip(0.001, 0.999)
    X = histories(prices[:, :61], close_time=START + pd.Timedelta(hours=100))
    normal = np.quantile(random.normal(size=100_000), LEVELS)
    for ahead in (1, 10, 40):
        exact = ndtr((walk[:, [60]] + np.sqrt(ahead) * normal) / np.sqrt(40 - ahead + 1e-9))
        best = pinball(pd.DataFrame(exact).add_prefix("q"), prices[:, 60 + ahead])
        assert pinball(price_forecast(X, f"{ahead}h", quantiles=LEVELS), prices[:, 60 + ahead]) < 1.12 * best


def test_bars_much_finer_than_the_trading_do_not_widen_the_range():
    """A price moves once in 500 bars, so after 100 it is unchanged with a probability of about 0.85."""
    prices = sticky_walks(200, 8000, 0, chance=0.002)
    X = histories(prices[:, :5000])
    assert 0.75 < price_forecast(X, "100 bars")["p_unchanged"].mean() < 0.95
    table, later = price_forecast(X, "3000 bars", quantiles=LEVELS), prices[:, -1]
    assert pinball(table, later) < 0.8 * np.abs(later - prices[:, 4999]).mean() / 2


def test_a_fit_is_not_carried_over_to_bars_of_another_width(tmp_path):
    MarketOutcomeEstimator().fit(histories(sticky_walks(100, 100, 0, chance=0.9))).save(tmp_path / "model")
    X = histories(sticky_walks(50, 3000, 1, chance=0.002))
    X["time"] = [START.timestamp() + 60 * np.arange(3000)] * len(X)
    fitted = MarketOutcomeEstimator.load(tmp_path / "model")
    found, unfitted = (price_forecast(X, "1h", model)["p_unchanged"].mean() for model in (fitted, None))
    assert found == pytest.approx(unfitted, abs=0.03)


def test_a_mirrored_market_has_the_mirrored_forecast(X):
    table, mirrored = price_forecast(X, "5h"), price_forecast(X.assign(price=[1 - p for p in X["price"]]), "5h")
    np.testing.assert_allclose(quantiles_of(table), 1 - quantiles_of(mirrored)[:, ::-1], atol=1e-6)


def test_a_fit_without_outcomes_learns_the_hours_and_is_saved(tmp_path):
    def venue(seed, bars):
        return sticky_walks(400, bars, seed, np.where(np.arange(bars) % 24 < 12, 0.05, 0.7), 0.1)

    fitted = MarketOutcomeEstimator().fit(histories(venue(0, 120)))
    prices = venue(1, 100)
    for now, chance in ((73, 0.05), (85, 0.7)):
        X, later = histories(prices[:, : now + 1]), prices[:, now + 6]
        table = price_forecast(X, "6h", fitted, LEVELS)
        assert pinball(table, later) < pinball(price_forecast(X, "6h", None, LEVELS), later)
        assert (table["p_unchanged"].mean() > 0.5) == (chance < 0.5)
    fitted.save(tmp_path / "model")
    for copy in (MarketOutcomeEstimator.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        pd.testing.assert_frame_equal(price_forecast(X, "6h", copy, LEVELS), table, check_exact=True)


def test_live_markets_give_the_batch_s_forecast_also_once_saved(tmp_path):
    prices = sticky_walks(6, 50, 3)
    volume = np.random.default_rng(0).exponential(size=prices.shape).round(1)
    known = {"event_id": np.arange(6) // 3, "event_kind": "nested", "lower": -prices.mean(axis=1)}
    known["close_time"] = START + pd.Timedelta(hours=52)
    X = histories(prices, volume=list(volume), **known)
    fitted = MarketOutcomeEstimator().fit(X)
    live = LiveMarkets(fitted)
    for bar in [*range(30), 29, *range(30, 50)]:
        time = START.timestamp() + HOUR * bar
        live.update(
            pd.DataFrame(
                {"market_id": X.index, "price": prices[:, bar], "volume": volume[:, bar], "time": time, **known}
            )
        )
        if bar == 20:
            live.save(tmp_path / "live")
            live = LiveMarkets.load(tmp_path / "live")
    for when in ("2h", "1D"):
        expected = price_forecast(X, when, fitted, above=0.5).rename_axis("market_id")
        pd.testing.assert_frame_equal(live.price_forecast(when, above=0.5), expected, check_exact=True)
    pd.testing.assert_frame_equal(live.price_forecast("1D", above=0.5, markets=[4, 1]), expected.loc[[4, 1]])


def test_the_market_plot_draws_the_fan(X):
    for row in (X[:1], X[:1].assign(time=[pd.to_datetime(X["time"][0], unit="s", utc=True).tolist()])):
        display = pmbip.MarketDisplay.from_estimator(None, row)
        band = next(one for one in display.axes_[0].collections if one.get_label().startswith("Later price"))
        assert band.get_paths()[0].vertices[:, 1].max() == price_forecast(row, "9 bars")["q95"].item()
    plt.close("all")
