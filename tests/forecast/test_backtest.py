import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logit
from sklearn.base import BaseEstimator
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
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
    return backtest(None, *venue(300, 0, slope=2.5), horizons=1.0)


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
    lower, upper = stats.ttest_rel(squares["model"], squares["price"]).confidence_interval()
    assert row["difference"] == pytest.approx((lower + upper) / 2)
    assert 1 < (row["difference_upper"] - row["difference_lower"]) / (upper - lower) < 1.1  # Two more upsets.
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
    folds = spy_on(*simulated, n_splits=3, n_repeats=2, horizons=1)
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
    assert [len(train) for train, _ in folds] == [15, 30, 45, 60, 75]
    assert [len(test) for _, test in folds[:4]] == [15] * 4
    for train, test in folds:
        first_forecast = min(times[-1] for times in test["time"])
        assert pd.Timedelta(0) <= first_forecast - train["event_time"].max() <= pd.Timedelta(days=1)
        assert train["event_time"].max() < test["event_time"].min()


def test_a_pipeline_and_its_pos_label_are_followed(venue, result):
    X, y = venue(300, 0, slope=2.5)
    pipeline = make_pipeline(FunctionTransformer(), MarketOutcomeEstimator(pos_label="paid"))
    words = backtest(pipeline, X, np.where(y, "paid", "unpaid"), horizons=1.0)
    pd.testing.assert_frame_equal(words.predictions, result.predictions)


def test_words_that_sort_the_wrong_way_round_do_not_flip_the_price(venue, result):
    X, y = venue(300, 0, slope=2.5)
    words = backtest(pmbip.LatentTypeModel.market(), X, np.where(y, "Yes", "no"), horizons=1.0)
    pd.testing.assert_frame_equal(words.predictions, result.predictions)
    with pytest.raises(TypeError, match="not MarketOutcomeEstimator itself"):
        backtest(MarketOutcomeEstimator, X, y)


def test_reliability_counts_and_draws_the_bins(result):
    figure = Figure()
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
        ({"n_cuts": 10**6}, "n_cuts must be at most"),
        ({"cluster": "week"}, "cluster must be"),
        ({"decided": True}, "decided must be"),
        ({"fee": "smarkets"}, "fee must be 'venue'"),
        ({"spread": 2}, "such as 0.02 for two cents"),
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
    rows = backtest(pipeline, X, y, groups=np.arange(60) // 6, n_splits=2, horizons=1).predictions
    assert_allclose(rows["model"], rows["recalibration"], atol=1e-6)


def test_wrappers_that_number_the_labels_and_frozen_estimators_keep_yes(venue):
    X, y = venue(60, 0, slope=2.5)
    words, estimator = np.where(y, "hit", "miss"), MarketOutcomeEstimator(pos_label="hit")
    settings = {"n_splits": 2, "horizons": 1}
    voted = backtest(VotingClassifier([("a", estimator)], voting="soft"), X, words, **settings)
    assert_allclose(voted.predictions["model"], backtest(None, X, y, **settings).predictions["model"])
    rows = backtest(FrozenEstimator(estimator.fit(X, words)), X, words, **settings).predictions
    assert_allclose(rows["model"].sort_index(), estimator.evidence(X)["probability"])


def test_a_pipeline_on_the_posterior_s_features_finds_a_biased_price(venue):
    X, y = venue(300, 0, slope=2.5)
    features = pmbip.PosteriorFeatures().fit_transform(X)
    assert_allclose(features["posterior"], pmbip.infer(X)["posterior"])
    assert_allclose(features["last_log_odds"], logit([prices[-1] for prices in X["price"]]))
    pipeline = make_pipeline(pmbip.PosteriorFeatures(), LogisticRegression())
    assert "beats the last price" in backtest(pipeline, X, y, horizons=1).verdict()


def test_by_default_each_fold_is_fitted_once_and_scored_along_each_history(venue):
    X, y = venue(30, 2, bars=11)
    X["bid"] = [prices - 0.001 for prices in X["price"]]
    folds = spy_on(X, y, n_splits=2)
    assert len({id(train) for train, _ in folds}) == 2
    assert {len(prices) for train, _ in folds for prices in train["price"]} == {11}
    for name in ("price", "bid", "time"):
        assert [set(map(len, test[name])) for _, test in folds] == [{bars} for bars in range(2, 12)] * 2


def test_cuts_that_are_forecast_together_give_what_each_gives_alone(venue):
    X, y = venue(60, 2)
    X = X.assign(event_id=np.arange(60) // 2, event_kind="exclusive", time=X["time"].iloc[np.arange(60) // 2 * 2].array)
    X["price"] = [prices if row % 2 else 1 - X["price"][row + 1][::-1] for row, prices in enumerate(X["price"])]
    X, y = X.drop(columns="event_time"), np.where(np.arange(60) % 2, y, 1 - np.roll(y, -1))
    together, alone = (
        backtest(estimator, X, y, n_splits=2, n_cuts=12).predictions
        for estimator in (MarketOutcomeEstimator(), make_pipeline(MarketOutcomeEstimator()))
    )
    pd.testing.assert_frame_equal(together, alone)


def test_an_event_s_contracts_are_cut_at_one_time_and_keep_its_id(venue):
    X, y = venue(40, 3)
    X["event_id"] = [f"race {row // 2}" for row in range(40)]  # The second opens and ends a day after the first.
    for _, test in spy_on(X, y, horizons=[0.5, 1.0]):
        assert (test["time"].map(lambda times: times[-1]).groupby(test["event_id"]).nunique() == 1).all()
    rows = backtest(None, X, y, n_cuts=2).predictions
    assert rows["event_id"].tolist() == X["event_id"][rows.index].tolist()
    assert set(rows["hours_left"]) == {0, 5 * 24}  # The middle lies between two bars, and the cut is taken at the next.


def test_the_mid_and_the_later_price_are_those_of_the_bars(venue):
    X, y = venue(40, 4, bars=11)
    prices = np.stack(X["price"])
    X = X.assign(bid=list(0.98 * prices), ask=list(prices))
    X.at[0, "bid"] = np.full(11, np.nan)
    result = backtest(None, X, y, n_cuts=2)
    rows = result.predictions.query("horizon == 0.5").sort_index()
    mids = np.vstack([prices[:1], 0.99 * prices[1:]])
    assert_allclose(rows[["mid", "later"]], mids[:, [5, 10]])
    assert result.predictions.query("horizon == 1")["later"].isna().all()
    later, ours, theirs = (
        np.stack([p, 1 - p]) for p in rows[["later", "model", "mid"]].clip(0.005, 0.995).to_numpy().T
    )
    expected = stats.entropy(later, ours).sum() / stats.entropy(later, theirs).sum()
    assert result.later_scores.loc[("all", "mid"), "ratio"] == pytest.approx(expected)
    assert "the quote mid" in result.verdict()
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_the_page_holds_the_verdict_and_keeps_text_as_text(venue, tmp_path):
    result = backtest(None, *venue(200, 0, slope=2.5), n_cuts=3, spread=0.02)
    page = result.to_html(tmp_path / "page.html", title="<script>")
    assert page == (tmp_path / "page.html").read_text("utf-8")
    assert all(sentence in page for sentence in result.verdict().split("\n"))
    assert all(f"<p>{sentence}</p>" in result._repr_html_() for sentence in result.verdict().split("\n"))
    assert result._repr_html_().count("<table") == 2
    assert page.count("<svg") == 3
    assert "<script" not in page
    assert " nan" not in page
    figure = Figure()
    ratios = result.comparisons.xs(("model", "price", "log_loss"), level=[1, 2, 3])["ratio"]
    assert_allclose(result.plot_gain(figure.add_subplot()).lines[1].get_ydata(), ratios.iloc[1:])
    total = result.plot_profit(ax=figure.add_subplot()).lines[2].get_ydata()[-1]
    assert total == pytest.approx(result.trades()["realised"].sum())
