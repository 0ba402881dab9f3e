"""What the default model promises on any history."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.special import expit

import pmbip
from pmbip import MarketOutcomeEstimator, OnlinePosterior


def noisy(count, bars, random):
    """Prices on a cent grid, with every mix of news and noise, and their volumes."""
    news, noise = random.choice([0, 0.02, 0.1, 0.2], (2, count, 1))
    x = random.normal(0, 1, (count, 1)) + news * random.normal(size=(count, bars)).cumsum(axis=1)
    return expit(x + noise * random.normal(size=x.shape)).round(2).clip(0.01, 0.99), random.lognormal(0, 1, x.shape)


def posterior(price, volume, **columns):
    X = {"price": list(price), "volume": list(volume)} | {name: list(values) for name, values in columns.items()}
    return pmbip.infer(X)["posterior"].to_numpy()


def along(price, volume, bar, values, **columns):
    """The posterior of each market (rows) with its price at `bar` set to each of the values (columns)."""
    changed = np.repeat(price, values.shape[-1], axis=0)
    changed[:, bar] = np.broadcast_to(values, (len(price), values.shape[-1])).ravel()
    repeated = {name: np.repeat(column, values.shape[-1], axis=0) for name, column in columns.items()}
    return posterior(changed, np.repeat(volume, values.shape[-1], axis=0), **repeated).reshape(len(price), -1)


@pytest.mark.parametrize("bars", [2, 5, 30])
def test_it_rises_with_the_last_price(bars, random):
    curves = along(*noisy(200, bars, random), -1, np.linspace(0, 1, 201))
    assert (np.maximum.accumulate(curves, axis=1) - curves).max() < 1e-4
    assert (curves[:, -1] > curves[:, 0]).all()


@pytest.mark.parametrize("bar", [0, 3, -2, -1])
@pytest.mark.parametrize("quoted", [False, True])
def test_it_is_continuous_in_every_price(bar, quoted, random):
    """Half of the bars report no trade, where a price that does not move is no reading."""
    price, volume = noisy(100, 8, random)
    volume *= random.random(volume.shape) < 0.5
    quotes = {"bid": (price - 0.1).clip(0), "ask": (price + 0.1).clip(max=1)} if quoted else {}
    curves = along(price, volume, bar, price[:, [bar]] + np.linspace(-1e-4, 1e-4, 201), **quotes)
    steps = np.abs(np.diff(curves)).max(axis=1)
    # With quotes, about one market in 2,000 has a small step. The largest in 30 seeds was 0.0008.
    assert np.sort(steps)[-3 if quoted else -1] < 1e-4
    assert steps.max() < 2e-3


def test_rounding_in_the_last_digit_changes_nothing():
    for volume in ([0, 5, 5, 5], [0, 5, 5, 0]):
        exact, rounded = posterior([[0.15, 0.15, 0.3, 0.3], [0.15, 0.15, 0.3, 0.1 + 0.2]], [volume] * 2)
        assert rounded == pytest.approx(exact, abs=1e-7)


def test_a_held_price_is_believed_within_ten_trades(random):
    price, volume = noisy(2000, 40, random)
    near = (price[:, 29] + random.normal(0, 0.03, 2000)).round(2)
    level = np.where(random.random(2000) < 0.5, near, random.random(2000).round(2)).clip(0.01, 0.99)
    price[:, 30:] = level[:, None]
    assert_allclose(posterior(price, volume), level, atol=0.005)


@pytest.mark.parametrize("stray", [0, 0.01, 0.2, 0.8, 0.99, 1])
def test_a_stray_print_is_forgotten_within_three_trades(stray, random):
    price, volume = noisy(500, 34, random)
    price[:, 30:] = price[:, [29]]
    calm = posterior(price, volume)
    price[:, 30] = stray
    difference = np.abs(posterior(price, volume) - calm)
    assert np.median(difference) < 0.005
    assert np.quantile(difference, 0.95) < 0.02
    assert difference.max() < 0.08  # The largest in 30 seeds was 0.061.


@pytest.mark.parametrize("fitted", [False, True])
def test_long_noisy_histories_stay_near_the_price(fitted, random):
    volume = random.lognormal(0, 1, (4, 100_001))
    impact = lfilter([1], [1, -0.9], random.choice([-0.005, 0.005], volume.shape) * np.sqrt(volume))
    price = (expit(0.005 * random.normal(size=volume.shape).cumsum(axis=1)) + impact).round(2).clip(0.01, 0.99)
    price[0] = np.resize(np.arange(20, 80) / 100, 100_001)
    price[0, -2:] = price[0, -3]
    model = None
    if fitted:
        X, y = pmbip.read_markets("examples/bars.csv", "examples/markets.csv")
        model = MarketOutcomeEstimator().fit(X, y).model_
    table = pmbip.infer({"price": list(price), "volume": list(volume)}, model)
    assert_allclose(table["posterior"], table["last_price"], atol=0.1)


@pytest.mark.parametrize("training", [None, "venue", "paper"])
def test_stream_path_and_batch_agree(training, random):
    """On the paper's simulations the fit finds tilts that differ."""
    price, volume = noisy(20, 50, random)
    volume *= random.random(volume.shape) < 0.6
    time = random.exponential(60, volume.shape).cumsum(axis=1)
    bid = np.where(np.arange(20)[:, None] % 2, price - 0.01, np.nan)
    columns = {"price": price, "volume": volume, "bid": bid, "ask": (bid + 0.04).clip(max=1), "time": time}
    X = pd.DataFrame({name: list(values) for name, values in columns.items()})
    model, batch = None, pmbip.infer(X)
    if training:
        model = MarketOutcomeEstimator().fit(
            *((X, price[:, -1] > 0.5) if training == "venue" else pmbip.simulate(600, random_state=random))
        )
        batch = model.evidence(X)
    path = pmbip.posterior_path(X, model)
    names = ["posterior", "fair_price", "fair_lower", "fair_upper"]
    assert_allclose(path.xs(49, level="bar")[names], batch[names], atol=1e-5)
    for market in range(4):
        stream = OnlinePosterior(model)
        for bar in range(50):
            stream.update(**{name: values[market, bar] for name, values in columns.items()})
            assert_allclose(
                stream.evidence()[names].astype(float), path.loc[(market, bar), names].astype(float), atol=1e-5
            )


def test_a_market_does_not_depend_on_the_others_or_on_the_threads(random):
    price, volume = noisy(300, 60, random)
    lengths = random.integers(1, 61, 300)
    X = pd.DataFrame(
        {
            name: [row[:n] for row, n in zip(rows, lengths, strict=True)]
            for name, rows in (("price", price), ("volume", volume))
        }
    )
    whole = pmbip.infer(X, n_jobs=1)
    for rows in (X.index[::-1], X.index[:1], X.index[::7]):
        pd.testing.assert_frame_equal(pmbip.infer(X.loc[rows], n_jobs=2), whole.loc[rows], check_exact=True)


def test_yes_and_no_are_treated_alike(random):
    price, volume = noisy(50, 30, random)
    assert_allclose(posterior(1 - price, volume), 1 - posterior(price, volume), atol=1e-5)


def test_the_units_of_volume_and_time_do_not_matter_and_nor_do_idle_bars(random):
    price, volume = noisy(50, 30, random)
    time = random.exponential(1, price.shape).cumsum(axis=1)
    plain = posterior(price, volume, time=time)
    assert_array_equal(posterior(price, 1024 * volume, time=4096 * time), plain)
    idle = posterior(np.repeat(price, 2, axis=1), np.kron(volume, [1, 0]), time=np.repeat(time, 2, axis=1))
    assert_array_equal(idle, plain)


def test_no_history_gives_a_number_that_is_not_finite(random):
    x = random.choice([-1e6, -700, -13, -3, -1e-9, 0, 0.1, 4.6, 50, 1e6], (2000, 12))
    volume = random.choice([0, 1e-300, 5, 1e15], x.shape)
    time = random.choice([0, 1e-9, 1, 1e9], x.shape).cumsum(axis=1)
    table = pmbip.infer({"log_odds": list(x), "volume": list(volume), "time": list(time)})
    assert np.isfinite(table.drop(columns="status")).all(axis=None)


@pytest.mark.parametrize("traded", [1, 0.3, 0.002])
def test_a_long_history_cut_into_segments_gives_what_one_pass_does(traded, random):
    """With few trades a segment's run-in is too short, and it must be taken in turn."""
    is_trade = random.random(70_000) < traded
    x = 0.01 * random.normal(size=70_000).cumsum() + 0.03 * random.normal(size=70_000)
    price = expit(x).round(2)[np.maximum.accumulate(np.arange(70_000) * is_trade)]
    columns = {
        "price": price,
        "volume": is_trade * random.lognormal(0, 1, 70_000),
        "time": random.random(70_000).cumsum(),
    }
    batch = pmbip.infer({name: [values] for name, values in columns.items()}).iloc[0]
    stream = OnlinePosterior().update(**columns).evidence()
    assert_allclose(batch.drop("status").astype(float), stream.drop("status").astype(float), rtol=1e-4, atol=1e-4)
