"""What a backtest claims, on data that holds nothing and on data that holds an edge."""

import os
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import pmbip
from pmbip import backtest
from pmbip.backtesting._design import Design
from pmbip.backtesting._scores import Interval, Sample
from pmbip.backtesting._verdict import Evidence, judge

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "backtest.py"))
pytestmark = pytest.mark.filterwarnings("ignore:the last prices do not clearly favour")


class Sharpen(BaseEstimator):
    def __init__(self, slope=2.0):
        self.slope = slope

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return expit(np.outer(self.slope * logit([prices[-1] for prices in X["price"]]), [-1, 1]))


def finding(result, baseline="price"):
    return result.findings.xs(baseline, level="baseline").iloc[0]


@pytest.mark.parametrize(("count", "prices"), [(20, "favourites"), (60, "even"), (120, "longshots")])
@pytest.mark.parametrize("correlation", [0, 0.5])
def test_a_right_price_is_not_beaten(count, prices, correlation):
    venues = (BENCHMARK["venue"](count, BENCHMARK["PRICES"][prices], 2, correlation, seed) for seed in range(5))
    assert not any(BENCHMARK["wins"](X, y)["any"] for X, y in venues)


def test_a_real_edge_is_found_and_survives_costs():
    result = backtest(None, *BENCHMARK["venue"](600, (0.1, 0.9), 6, 0, 0, slope=2))
    assert finding(result)["finding"] == "better"
    assert finding(result)["forward_ratio"] < 1
    assert finding(result, "recalibration")["finding"] != "better"
    assert "The edge survives costs" in str(result)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("copies", [1, 3])
def test_the_test_keeps_its_level_when_upsets_are_rare(side, copies):
    """Bets on favourites, or against them, twice along each history, and in several contracts of each event."""
    random, count, runs = np.random.default_rng(0), 100, 1000
    markets = np.tile(np.arange(count * copies), 2)
    sample = Sample(pd.DataFrame({"row": markets, "event": markets % count, "cluster": markets % count}))
    rejected = 0
    for _ in range(runs):
        early = random.uniform(0.92, 0.97, count)
        late = early + random.choice([-0.02, 0.02], count)
        prices = np.concatenate([np.tile(early, copies), np.tile(late, copies)])
        outcomes = (random.random(count) < late)[markets % count]
        rejected += sample.p_value(np.full(len(prices), float(side)), prices, outcomes) < 0.025
    assert rejected / runs < 0.025 + 2 * np.sqrt(0.025 / runs)


def test_favourites_that_all_won_prove_nothing():
    prices = np.tile([0.95, 0.05], 10)
    result = backtest(Sharpen(), {"price": [[price] for price in prices]}, prices > 0.5)
    row = finding(result)
    assert row["ratio"] < 0.2
    assert row["ratio_upper"] > 1
    assert "too few likely upsets" in result.verdict()
    assert "The prices expect 1.0, and a test needs 5: about 80 more events" in result.verdict()


def test_one_night_proves_nothing_even_across_midnight():
    X, y = BENCHMARK["venue"](300, (0.2, 0.8), 300, 0, 0, slope=3)
    late = pd.Timestamp("2025-01-01 21:00", tz="UTC") + pd.to_timedelta(np.arange(300) * 2, "min")
    X = X.to_pandas().assign(event_time=late)
    for histories in (X, X.drop(columns="event_time"), X.drop(columns="time")):
        summary = str(backtest(None, histories, y, n_cuts=2))
        assert "too few independent days" in summary
        assert "beats" not in summary
        assert "survives" not in summary
    assert "beats the last price" in backtest(None, X.drop(columns="time"), y, n_cuts=2, cluster="event").verdict()


def test_a_day_is_never_on_both_sides_of_a_fold():
    rows = backtest(None, *BENCHMARK["venue"](120, (0.3, 0.7), 6, 0.5, 0), horizons=1).predictions
    assert (rows.groupby(rows["time"].dt.date)[["fold", "cluster"]].nunique() == 1).all(axis=None)


def test_a_gain_that_has_ended_is_no_win():
    X, y = BENCHMARK["venue"](3000, (0.1, 0.9), 10, 0, 0, slope=0.95)
    last = np.array([prices[-1] for prices in X["price"].to_pylist()])
    y[:500] = last[:500] > 0.5  # The first sixth, which forward folds only learn from.
    row = finding(backtest(Sharpen(1.05), X, y, horizons=1))
    assert row["ratio_upper"] < 1
    assert row["finding"] == "not_forward"


def test_a_tiny_gain_and_a_loss_are_called_what_they_are():
    X, y = BENCHMARK["venue"](600, (0.1, 0.9), 1, 0, 0, slope=2)
    assert finding(backtest(Sharpen(1.001), X, y, horizons=1))["finding"] == "negligible"
    assert finding(backtest(Sharpen(0.3), X, y, horizons=1))["finding"] == "worse"


def test_histories_that_end_when_the_event_happens_prove_nothing():
    """Right prices for "by day 40" at a steady hazard. YES ends the history."""
    random = np.random.default_rng(0)
    day = random.geometric(0.03, 600)
    prices = 1 - 0.97 ** np.arange(40, 0, -1)
    X = {"price": [prices[:count] for count in day]}
    assert finding(backtest(None, X, day <= 40, n_cuts=3))["ratio_upper"] > 1
    row = finding(backtest(make_pipeline(pmbip.PosteriorFeatures(), LogisticRegression()), X, day <= 40, horizons=0.9))
    assert row["ratio_upper"] < 1
    assert row["finding"] == "lookahead"


@pytest.mark.parametrize("name", ["kalshi_nyc_temperature", "predictit_congress_2016_2018"])
@pytest.mark.filterwarnings("ignore:the prices of event")  # Some young books sum to far more than 1.
def test_real_sets_without_their_event_times_gain_nothing_from_decided_prices(name):
    folder = Path(os.environ.get("PMBIP_SHARED", "../shared")) / "markets" / name
    if not folder.is_dir():
        pytest.skip("needs PMBIP_SHARED")
    markets = pd.read_csv(folder / "markets.csv", dtype=str).drop(columns="event_time")
    X, y = pmbip.read_markets(folder / "bars.parquet", markets)
    result = backtest(None, X, y, n_splits=2, n_cuts=4)
    assert (result.findings["ratio"] > 0.95).all()  # Decided prices would give far more than the filter can.


@pytest.mark.parametrize(
    ("gain", "p_value", "expected"),
    [
        ((-0.036, -0.065, -0.007), 0.9, "worse"),
        ((0.019, 0.005, 0.033), 0.02, "unconfirmed"),
        ((0.01, -0.01, 0.03), 0.001, "unclear"),
    ],
)
def test_a_finding_agrees_with_its_interval(gain, p_value, expected):
    sample = Sample(pd.DataFrame(dict.fromkeys(["row", "event", "cluster"], range(50))))
    assert judge(sample, Evidence(Interval(*gain), p_value, 20, np.nan, 0.001), Design())[0] == expected


def test_the_hardest_baseline_comes_first():
    result = backtest(None, *BENCHMARK["venue"](200, (0.1, 0.9), 1, 0, 0, slope=3), horizons=1, n_splits=2)
    assert "recalibration alone" in result.verdict().split("\n")[0]
