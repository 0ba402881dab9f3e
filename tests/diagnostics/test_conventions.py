import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import SHARED
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import pmbip
from pmbip import InformationGainAnalyzer, KLGapAnalyzer, LatentTypeModel, MarketOutcomeEstimator, StabilityAnalyzer

ANALYZERS = [KLGapAnalyzer, StabilityAnalyzer, InformationGainAnalyzer]
each_analyzer = pytest.mark.parametrize("kind", ANALYZERS)
MODELS = [LatentTypeModel.market(), LatentTypeModel.paper()]


@pytest.fixture(scope="module")
def markets():
    X, y = pmbip.simulate(24, 12, model=LatentTypeModel.market(), random_state=0)
    index = [f"m{i}" for i in range(24)]
    return X.set_axis(index).assign(note="text"), y.set_axis(index)


@each_analyzer
def test_features_names_clone_and_pickle(kind, markets):
    X, _ = markets
    with pytest.raises(NotFittedError):
        kind().transform(X)
    analyzer = kind(random_state=None).fit(X)
    table = analyzer.transform(X)
    assert table.index.equals(X.index)
    assert table.columns.tolist() == analyzer.get_feature_names_out().tolist()
    assert np.isfinite(table.to_numpy(float)).all()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(analyzer)).transform(X), table)
    assert clone(analyzer).get_params() == analyzer.get_params()
    assert analyzer.transform(X.iloc[:0]).shape == (0, table.shape[1])


@each_analyzer
@pytest.mark.parametrize("model", MODELS)
def test_threads_and_batch_change_nothing(kind, model):
    X, _ = pmbip.simulate(3, [10, 140, 20], random_state=0)
    options = {"tol": 0.2} | ({} if kind is StabilityAnalyzer or model == MODELS[1] else {"n_simulations": 6})
    whole = kind(model, n_jobs=1, **options).fit(X).analyze(X)
    threaded = kind(model, n_jobs=2, **options).fit(X)
    pd.testing.assert_frame_equal(threaded.analyze(X.iloc[::-1]).iloc[::-1], whole, check_exact=True)
    pd.testing.assert_frame_equal(threaded.analyze(X.iloc[[1]]), whole.iloc[[1]], check_exact=True)


@each_analyzer
@pytest.mark.parametrize("model", MODELS)
def test_odd_histories_give_finite_features(kind, model):
    prices = [[0.4], [0.4, 0.4, 0.4], [0.5, 0, 1, 0.5], [0.5, 0.6, 0.55], [0.5, 0.6, 0.55], [0.5, 0.6, 0.55]]
    X = pd.DataFrame({"price": prices, "volume": [[0], [0, 1, 0], [0, 1, 1, 1], None, [0, 0, 0], [0, 1e12, 1e-9]]})
    assert np.isfinite(kind(model, tol=0.3).fit_transform(X).to_numpy(float)).all()


@each_analyzer
def test_a_faulty_market(kind):
    X = pd.DataFrame({"price": [[0.5, 0.6], [0.5, 1.2]]}, index=["good", "bad"])
    with pytest.raises(ValueError, match=r"'bad'.*1\.2"):
        kind().fit(X)
    analyzer = kind(on_error="status").fit(X)
    assert analyzer.transform(X).notna().all(axis=1).tolist() == [True, False]
    assert analyzer.analyze(X).status.str.startswith("invalid").tolist() == [False, True]


@each_analyzer
@pytest.mark.parametrize("method", ["smc", "laplace", "vi"])
def test_other_methods_agree(kind, method, markets):
    X = markets[0].iloc[:2]
    pd.testing.assert_frame_equal(kind(method=method).fit_transform(X), kind().fit_transform(X), rtol=0.25, atol=0.02)


@each_analyzer
def test_passthrough_and_set_output(kind, markets):
    X, _ = markets
    before = X.copy()
    analyzer = kind(passthrough=True).fit(X)
    table = analyzer.transform(X)
    pd.testing.assert_frame_equal(X, before)
    pd.testing.assert_frame_equal(table, X.join(kind().fit_transform(X)))
    assert "note" not in analyzer.transform(X.drop(columns="note"))
    with pytest.raises(ValueError, match="already has the column"):
        analyzer.transform(table)

    polars = analyzer.set_output(transform="polars").transform(X[X.columns[::-1]])
    assert isinstance(polars, pl.DataFrame)
    assert polars.columns == table.columns.tolist()
    pd.testing.assert_frame_equal(kind().fit_transform(polars[X.columns.tolist()]).set_axis(X.index), table.iloc[:, 4:])
    with pytest.raises(ValueError, match="columns of the fit"):
        analyzer.transform(X.drop(columns="note"))


def test_pipelines_unions_and_column_transformers(markets):
    X, y = markets
    steps = [KLGapAnalyzer(passthrough=True), StabilityAnalyzer(passthrough=True), MarketOutcomeEstimator()]
    scores = cross_val_score(make_pipeline(*steps), X, y, cv=2, scoring="neg_log_loss", error_score="raise")
    np.testing.assert_array_equal(scores, cross_val_score(steps[-1], X, y, cv=2, scoring="neg_log_loss"))

    union = make_union(*(kind() for kind in ANALYZERS))
    assert make_pipeline(union, StandardScaler(), LogisticRegression()).fit(X, y).predict(X).shape == (24,)
    assert "stabilityanalyzer__observed_change" in union.get_feature_names_out()

    columns = ColumnTransformer([("gain", InformationGainAnalyzer(), ["log_odds", "volume"])])
    table = columns.set_output(transform="pandas").fit_transform(X)
    np.testing.assert_array_equal(table["gain__information_gain"], pmbip.infer(X).information_gain)


@each_analyzer
def test_an_estimator_is_cloned_unless_frozen(kind, markets):
    X, y = markets
    given = MarketOutcomeEstimator(outcome_prior=0.4)
    analyzer = kind(estimator=given).fit(X, y)
    assert not hasattr(given, "model_")
    assert (analyzer.model_, analyzer.outcome_prior_) == (analyzer.estimator_.model_, 0.4)
    frozen = kind(estimator=FrozenEstimator(analyzer.estimator_)).fit(X.iloc[:1])
    table = analyzer.transform(X.iloc[:3])
    assert np.isfinite(table.to_numpy(float)).all()
    pd.testing.assert_frame_equal(clone(frozen).fit_transform(X.iloc[:3]), table)
    with pytest.raises(ValueError, match="needs outcomes"):
        kind(estimator=given).fit(X)
    with pytest.raises(ValueError, match="not both"):
        kind(LatentTypeModel.paper(), estimator=given).fit(X, y)


@each_analyzer
def test_complete_pooling_leaves_one_point_to_search(kind, markets):
    X, y = markets
    table = kind(estimator=MarketOutcomeEstimator(pooling="complete")).fit(X, y).transform(X)
    assert np.isfinite(table.to_numpy(float)).all()
    if kind is KLGapAnalyzer:
        table = kind(estimator=MarketOutcomeEstimator(pooling="complete")).fit(X, y).analyze(X)
        assert (table.kl_gap < table.kl_at_truth).all()  # The wrong outcome may take a weaker slope.
        estimator = MarketOutcomeEstimator(pooling="complete", anchor=False)
        table = kind(estimator=estimator).fit(X, y).analyze(X)
        np.testing.assert_allclose(table.kl_gap, table.kl_at_truth, rtol=1e-4)


@each_analyzer
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_bars(kind):
    folder = SHARED / "markets"
    if not folder.is_dir():
        pytest.skip("needs the real markets")
    for bars in sorted(folder.glob("*/bars.parquet")):
        X = pmbip.read_histories(bars).sample(3, random_state=0)
        assert np.isfinite(kind().fit_transform(X).to_numpy(float)).all(), bars.parent.name
