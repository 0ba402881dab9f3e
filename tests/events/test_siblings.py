"""What siblings tell each other, and what they must leave alone."""

import numpy as np
import pandas as pd
import pytest
from event_cases import NAN, SHAPES, alone, simulated, steady
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr

import pmbip


def posterior(X):
    return pmbip.infer(X)["posterior"].to_numpy()


@pytest.mark.parametrize("shape", SHAPES)
def test_siblings_bring_noisy_prices_nearer_the_truth(shape):
    X, _, _, truth = simulated(shape, 60, 0, noise=0.3)
    together, apart = (((posterior(frame) - truth) ** 2).mean() for frame in (X, alone(X)))
    assert together < (1 if shape == "field" else 0.8) * apart


@pytest.mark.parametrize("prices", [[0.6, 0.48], [0.5, 0.3, 0.18], [0.4, 0.3, 0.25, 0.15]])
def test_a_whole_book_sums_to_one(prices):
    assert posterior(steady(prices)).sum() == pytest.approx(1, abs=1e-12)
    assert "another" not in pmbip.event_distribution(steady(prices)).loc["e"].index


@pytest.mark.parametrize("prices", [[0.5, 0.3], [0.5, 0.3, 0.1], [0.02, 0.01], [0.98]])
def test_a_book_that_lacks_contracts_is_not_forced(prices):
    assert_allclose(posterior(steady(prices)), prices)
    assert pmbip.event_distribution(steady(prices)).loc[("e", "another"), "probability"] == pytest.approx(
        1 - sum(prices)
    )


def test_the_total_is_continuous_in_the_prices():
    second = np.arange(0.2, 0.6, 0.001)
    X = pd.concat([steady([0.5, price], event=f"{i}-") for i, price in enumerate(second)])
    steps = np.diff(posterior(X).reshape(-1, 2).sum(axis=1))
    assert -1e-12 < steps.min() < steps.max() < 0.004


def test_brackets_show_whether_one_is_missing():
    X = steady([0.02, 0.2, 0.4, 0.2, 0.02], lower=[NAN, 1, 2, 3, 4], upper=[1, 2, 3, 4, NAN])
    assert posterior(X).sum() == pytest.approx(1)
    X = steady([0.02, 0.25, 0.46, 0.25, 0.02], lower=X["lower"].to_numpy(), upper=X["upper"].to_numpy())
    assert posterior(X.iloc[1:]).sum() == pytest.approx(0.98)
    assert_allclose(posterior(X.drop("e2")), [0.02, 0.25, 0.25, 0.02])
    assert pmbip.event_distribution(X.drop("e2")).loc[("e", "2 to 3"), "probability"] == pytest.approx(0.46)


def test_long_shots_at_the_lowest_tick_do_not_drag_the_favourites_down():
    assert_allclose(posterior(steady([0.6, 0.3] + [0.01] * 200))[:2], [0.6, 0.3], atol=0.02)


@pytest.mark.parametrize("bars", [1, 30])
@pytest.mark.parametrize(("at", "stray"), [(3, 0.95), (3, 0.03), (5, 0.9), (0, 0.1)])
def test_a_stray_strike_is_corrected_by_its_neighbours(at, stray, bars):
    truth = expit(3 - np.arange(7.0))
    X = steady(truth, "nested", np.arange(7))
    X["price"].iloc[at][-bars:] = stray
    assert_allclose(posterior(X), truth, atol=abs(stray - truth[at]) / 8)


def test_a_stray_print_in_a_pair_gives_way():
    X = steady([0.6, 0.4])
    X["price"].iloc[0][-1] = 0.85
    assert abs(posterior(X)[0] - 0.6) < abs(posterior(alone(X))[0] - 0.6) / 2


@pytest.mark.parametrize("timed", [True, False])
def test_a_sibling_whose_bars_ended_has_been_idle(timed):
    """The market moved on after the middle strike's last bar, and the ladder is still in order."""
    random = np.random.default_rng(0)
    log_odds = (2 - np.arange(5.0))[:, None] + np.linspace(0, 0.8, 60) + random.normal(0, 0.05, (5, 60))
    X = steady(range(5), "nested", np.arange(5), bars=60).assign(price=list(expit(log_odds)))
    if timed:
        X["time"] = [60.0 * np.arange(60)] * 5
    for name in {"price", "volume", "time"} & set(X):
        X.at["e2", name] = X.at["e2", name][:10]
    table = pmbip.infer(X)
    assert table.loc["e2", "posterior"] == pytest.approx(expit(0.8), abs=0.06)
    assert table["status"].tolist() == ["ok", "ok", "stale", "ok", "ok"]


def test_the_clock_is_time_where_it_is_known():
    """Both have as many bars, but the second's are the recent ones."""
    X = steady([0.5, 0.7]).assign(time=[np.arange(30.0), 500 + np.arange(30.0)])
    X["price"] = [price + np.resize([0.04, -0.04], 30) for price in X["price"]]
    own = posterior(alone(X))
    stale, recent = own - posterior(X)
    assert stale > 2 * recent > 0
    assert_allclose(*(own - posterior(X.drop(columns="time"))), rtol=0.2)


@pytest.mark.parametrize(
    ("prices", "strikes"),
    [
        ([0.99, 0.99, 0.99, 0.95, 0.02, 0.01, 0.01], np.arange(7)),
        ([0.97, 0.8, 0.55, 0.52, 0.5, 0.2, 0.03], np.arange(7)),
        (ndtr(-np.linspace(-2, 2, 7)), 10 ** np.arange(7)),
        (ndtr(-np.array([-2, -1, -0.02, 0, 0.06, 1, 1.5])), [-200, -100, -2, 0, 6, 100, 150]),
        (np.exp(-np.array([2, 7, 30, 90, 180, 365]) / 200), 2e4 + np.array([2, 7, 30, 90, 180, 365])),
    ],
    ids=["step", "two modes", "log-spaced", "irregular", "deadlines"],
)
def test_a_shape_that_steady_trading_confirms_stays(prices, strikes):
    assert_allclose(posterior(steady(prices, "nested", strikes)), prices, atol=0.03)


@pytest.mark.parametrize("prices", [[0.01, 0.01, 0.04, 0.92, 0.01, 0.01], [0.05, 0.4, 0.05, 0.05, 0.4, 0.05]])
def test_lumpy_brackets_stay(prices):
    X = steady(prices, lower=[NAN, 1, 2, 3, 4, 5], upper=[1, 2, 3, 4, 5, NAN])
    assert_allclose(posterior(X), prices, atol=0.03)


def test_brackets_and_strikes_combine():
    X = steady([0.7, 0.3, 0.5], ["nested", "nested", "exclusive"], [1, 2, 1], [NAN, NAN, 2])
    above_1, above_2, between = posterior(X)
    assert between == pytest.approx(above_1 - above_2)
    assert 0.42 < between < 0.49


@pytest.mark.parametrize(
    "X",
    [
        steady([0.9, 0.6, 0.3]),
        steady([0.1, 0.4, 0.7, 0.9], "nested", [1, 2, 3, 4]),
        steady([0.03, 0.12, 0.35, 0.35, 0.12, 0.03], "nested", np.arange(6)),
        steady([0.4, 0.3], lower=[1, 2]),
    ],
    ids=["ladder as exclusive", "upside down", "brackets as ladder", "overlap"],
)
def test_prices_that_contradict_the_kind_are_named(X):
    X = pd.concat([steady([0.5, 0.5], event="fine"), X])
    for work in (pmbip.posterior_path, pmbip.event_distribution, pmbip.event_summary, pmbip.infer):
        with pytest.warns(UserWarning, match="prices of event 'e' contradict"):
            table = work(X)
    assert table["status"].str.contains("contradicted").tolist() == (X["event_id"] == "e").tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"event_kind": ["nested", "ladder"]}, "market 'e1': event_kind must be .* not 'ladder'"),
        ({"lower": [1, NAN]}, "market 'e1': a nested contract needs a strike"),
        ({"upper": [NAN, 1.5]}, "market 'e1'.* never could with lower 2 and upper 1.5"),
        ({"lower": ["1", "high"]}, "lower must hold numbers or times"),
    ],
)
def test_bad_contracts_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        pmbip.infer(steady([0.6, 0.4], "nested", [1, 2]).assign(**change))


def test_a_kind_needs_an_event_of_bounded_size():
    with pytest.raises(ValueError, match="needs the column event_id"):
        pmbip.infer(steady([0.6, 0.4]).drop(columns="event_id"))
    with pytest.raises(ValueError, match="more than 2000 contracts"):
        pmbip.infer(steady([0.001] * 2001, bars=1))
    with pytest.raises(ValueError, match="no market of X has an event_kind"):
        pmbip.event_distribution(alone(steady([0.6, 0.4])))


def test_a_faulty_sibling_is_left_out():
    X = steady([0.8, 7, 0.5, 0.55, 0.4], "nested", [1, 2, 3, 4, NAN])
    table = pmbip.infer(X, on_error="status")
    assert table["status"].str.startswith("invalid").tolist() == [False, True, False, False, True]
    assert table["posterior"].iloc[[1, 4]].isna().all()
    assert table["posterior"].iloc[[0, 2, 3]].tolist() == posterior(X.iloc[[0, 2, 3]]).tolist()
