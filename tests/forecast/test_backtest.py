import sys
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pmbip
from pmbip import MarketOutcomeEstimator, backtest


class Spy(BaseEstimator):
    """Records what each fold was shown."""

    folds: ClassVar[list] = []

    def fit(self, X, y):
        self.train_ = X
        return self

    def predict_proba(self, X):
        self.folds.append((self.train_, X))
        return np.full((len(X), 2), 0.5)


def spy_on(X, y, **options):
    Spy.folds.clear()
    backtest(Spy(), X, y, **options)
    assert Spy.folds
    return list(Spy.folds)


@pytest.fixture(scope="module")
def result(venue):
    return backtest(None, *venue(300, 0, slope=2.5))


def test_scores_match_scikit_learn_and_the_paired_t_interval(result):
    rows = result.predictions
    clipped = rows[["model", "recalibration", "price"]].clip(0.005, 0.995)
    for name, probability in clipped.items():
        score = result.scores.xs(name, level="forecast").iloc[0]
        assert score["log_loss"] == pytest.approx(log_loss(rows["outcome"], probability))
        assert score["brier"] == pytest.approx(brier_score_loss(rows["outcome"], probability))
        gaps = (rows["outcome"] - probability).groupby((probability * 10).astype(int)).sum()
        assert score["calibration_error"] == pytest.approx(gaps.abs().sum() / len(rows))
    squares = clipped.sub(rows["outcome"], axis=0) ** 2
    row = result.comparisons.xs((1.0, "model", "price", "brier"), level=[0, 1, 2, 3]).iloc[0]
    expected = stats.ttest_rel(squares["model"], squares["price"]).confidence_interval()
    assert_allclose(row[["difference_lower", "difference_upper"]], expected)
    resampled = stats.bootstrap(
        (squares["model"], squares["price"]),
        lambda a, b: a.mean() / b.mean(),
        paired=True,
        n_resamples=2000,
        random_state=0,
    ).confidence_interval
    assert_allclose(row[["ratio_lower", "ratio_upper"]], resampled, atol=0.025)


def test_the_verdict_tells_a_biased_price_from_an_informative_history(result):
    assert "beats the last price" in repr(result)
    assert "beats recalibration" not in repr(result)
    assert "beats recalibration alone" in backtest(None, *pmbip.simulate(500, 60, random_state=0)).verdict()


def test_copies_within_an_event_do_not_narrow_the_intervals(venue):
    X, y = venue(60, 1)
    once = backtest(MarketOutcomeEstimator(anchor="only"), X, y)
    copies = pd.concat([X] * 4)
    repeated = backtest(MarketOutcomeEstimator(anchor="only"), copies, np.tile(y, 4), groups=copies.index.to_numpy())
    assert_allclose(repeated.scores.drop(columns="n_markets"), once.scores.drop(columns="n_markets"), atol=1e-4)
    assert_allclose(repeated.reliability()[["lower", "upper"]], once.reliability()[["lower", "upper"]], atol=1e-4)


def test_each_market_is_scored_once_a_repeat_away_from_its_event(simulated):
    folds = spy_on(*simulated, n_splits=3, n_repeats=2)
    assert all(set(train["event_id"]).isdisjoint(test["event_id"]) for train, test in folds)
    assert sorted(label for _, test in folds for label in test.index) == sorted(list(simulated[0].index) * 2)
    assert list(folds[0][1].index) != list(folds[3][1].index)


@pytest.mark.parametrize(("horizon", "bars"), [(1, 10), (0.5, 5), (0.01, 1), ("3D", 7), (pd.Timedelta(hours=1), 9)])
def test_nothing_after_the_cut_is_shown(venue, horizon, bars):
    X, y = venue(30, 2)
    X = X.assign(event_time=X["event_time"] - pd.Timedelta(days=2), spread=[np.arange(11.0)] * 30)
    for train, test in spy_on(X, y, horizons=horizon):
        shown = pd.concat([train, test]).sort_index()
        for name, count in (("price", bars), ("volume", bars), ("time", bars), ("spread", bars - 1)):
            assert [list(cell) for cell in shown[name]] == [list(cell[:count]) for cell in X[name]]
    assert len(X["price"][0]) == 12


def test_markets_not_yet_open_at_a_horizon_are_left_out(venue):
    X, y = venue(40, 3)
    X.loc[:9, "event_time"] -= pd.Timedelta(days=8)
    result = backtest(None, X, y, horizons=[1.0, "5D"])
    assert result.scores["n_markets"].tolist() == [40] * 3 + [30] * 3
    assert "Scored 30 of 40 markets" in repr(result)


@pytest.mark.parametrize("horizon", [1.0, 0.5, "4D"])
def test_forward_folds_learn_only_from_what_had_ended(venue, horizon):
    X, y = venue(90, 4)
    order = np.random.default_rng(0).permutation(90)
    folds = spy_on(X.iloc[order], y[order], split="forward", horizons=horizon)
    assert [len(test) for _, test in folds] == [15] * 5
    for train, test in folds:
        first_forecast = min(times[-1] for times in test["time"])
        assert train["event_time"].max() == first_forecast - pd.Timedelta(days=1)


def test_a_pipeline_and_its_pos_label_are_followed(venue, result):
    X, y = venue(300, 0, slope=2.5)
    pipeline = make_pipeline(FunctionTransformer(), MarketOutcomeEstimator(pos_label="paid"))
    pd.testing.assert_frame_equal(backtest(pipeline, X, np.where(y, "paid", "void")).predictions, result.predictions)


def test_words_that_sort_the_wrong_way_round_do_not_flip_the_price(venue, result):
    X, y = venue(300, 0, slope=2.5)
    words = backtest(pmbip.LatentTypeModel.market(), X, np.where(y, "hit", "miss"))
    pd.testing.assert_frame_equal(words.predictions, result.predictions)
    with pytest.raises(TypeError, match="not MarketOutcomeEstimator itself"):
        backtest(MarketOutcomeEstimator, X, y)


def test_reliability_counts_and_draws_the_bins(result):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    rows, table = result.predictions, result.reliability(n_bins=4).loc["price"]
    bins = rows["outcome"].groupby((rows["price"] * 4).astype(int))
    assert_allclose(table["frequency"], bins.mean())
    wilson = [stats.binomtest(part.sum(), len(part)).proportion_ci(method="wilson") for _, part in bins]
    assert_allclose(table[["lower", "upper"]], wilson, atol=1e-6)
    lines = {line.get_label(): line for line in result.plot(n_bins=4, ax=figure.subplots()).lines}
    assert_array_equal(lines["Last price"].get_ydata(), table["frequency"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizons": 2}, "share of the bars"),
        ({"horizons": "soon"}, "not 'soon'"),
        ({"horizons": "1D"}, "needs a column 'time'"),
        ({"split": "forward"}, "needs a column 'time'"),
        ({"split": "random"}, "split must be"),
        ({"groups": np.arange(120) % 3}, "5 folds need at least 5 events, but there are 3"),
        ({"groups": "race"}, "no column 'race'"),
        ({"n_splits": 1}, "n_splits must be"),
    ],
)
def test_bad_input_is_named(simulated, options, message):
    with pytest.raises(ValueError, match=message):
        backtest(None, *simulated, **options)


def test_forward_folds_need_events_at_different_times(venue):
    X, y = venue(20, 5)
    with pytest.raises(ValueError, match="too few events end before later forecasts"):
        backtest(None, X.assign(event_time=X["event_time"].max()), y, split="forward")


def test_a_wrapped_estimator_gets_the_groups_that_its_baseline_gets(venue):
    X, y = venue(60, 0, slope=2.5)
    pipeline = make_pipeline(MarketOutcomeEstimator(anchor="only"))
    rows = backtest(pipeline, X, y, groups=np.arange(60) // 6, n_splits=2).predictions
    assert rows["model"].tolist() == rows["recalibration"].tolist()


def test_no_fold_judges_for_itself_which_word_is_yes(venue, recwarn):
    X, y = venue(20, 0, slope=2.5)  # Enough markets for the prices to tell, which half of them are not.
    words = backtest(None, X, np.where(y, "hit", "miss"), n_splits=2)
    pd.testing.assert_frame_equal(words.predictions, backtest(None, X, y, n_splits=2).predictions)
    assert not recwarn


def test_a_plot_names_the_extra_that_it_needs(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pmbip\[plot\]"):
        result.plot()
