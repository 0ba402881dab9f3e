import pickle
import sys
import types

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

import pmbip
from pmbip import posterior_draws


@pytest.fixture(scope="module")
def batch(paper):
    X, _ = pmbip.simulate(4, [5, 30, 0, 12], random_state=1)
    X.index = pd.Index(["a", "b", "c", "d"], name="ticker")
    return X, posterior_draws(X, paper, n_draws=300, n_jobs=1)


@pytest.mark.parametrize("method", ["auto", "smc", "laplace", "vi"])
def test_summaries_match_the_grid(grid, method):
    # A loose tol keeps an approximation's status clear, so that it draws as much as the others.
    draws = posterior_draws(
        grid.X,
        grid.model,
        n_draws=8000,
        method=method,
        outcome_prior=0.2,
        tol={"laplace": 0.2, "vi": 0.05}.get(method, 0.01),
        n_particles=8000,
    )
    for outcome in (0, 1) if method == "laplace" else (0, 1, None):
        summary = draws.summary(outcome, level=0.8).loc[0]
        mass = grid.posterior(outcome, prior=0.2).sum(axis=0)
        assert summary["effective_size"].min() > 3000
        # Resampled particles are worth less than their weights say.
        error = 5 / np.sqrt(1500)
        for name, values in grid.values.items():
            mean = (mass * values).sum()
            sd = np.sqrt((mass * (values - mean) ** 2).sum())
            assert summary.loc[name, "mean"] == pytest.approx(mean, abs=error * sd)
            assert summary.loc[name, "sd"] == pytest.approx(sd, rel=error)
            width = 2 * values.min()
            for column, level in {"lower": 0.1, "median": 0.5, "upper": 0.9}.items():
                below = (mass * np.clip((summary.loc[name, column] - values) / width + 0.5, 0, 1)).sum()
                assert below == pytest.approx(level, abs=error * np.sqrt(level * (1 - level)))


def test_summary_is_numpys_on_the_same_draws(batch):
    _, draws = batch
    values, weights = draws.theta("b")["sigma2"], draws.weights("b")
    row = draws.summary(level=0.9).loc["b", "sigma2"]
    order = np.argsort(values)
    quantiles = values[order][np.searchsorted(np.cumsum(weights[order]), [0.05, 0.5, 0.95])]
    assert row[["lower", "median", "upper"]].tolist() == quantiles.tolist()
    assert row["mean"] == pytest.approx(weights @ values)
    assert row["sd"] ** 2 == pytest.approx(np.cov(values, aweights=weights, ddof=0))


def test_evidence_is_that_of_infer_and_weighs_the_outcomes(batch, paper):
    X, draws = batch
    pd.testing.assert_frame_equal(draws.evidence, pmbip.infer(X, paper), check_exact=True)
    frame = draws.to_frame()
    assert frame.groupby("ticker").size().between(598, 600).all()
    np.testing.assert_allclose(frame.groupby("ticker")["weight"].sum(), 1)
    np.testing.assert_allclose(
        frame.query("outcome == 1").groupby("ticker")["weight"].sum(), draws.evidence["posterior"]
    )
    assert np.isfinite(paper.log_likelihood(X[:1], draws.theta("a", 1), 1)).all()


def test_draws_depend_on_neither_threads_nor_batch_and_pickle(batch, paper):
    X, draws = batch
    again = pickle.loads(pickle.dumps(posterior_draws(X[::-1], paper, n_draws=300, n_jobs=2)))
    pd.testing.assert_frame_equal(again.to_frame().loc["b"], draws.to_frame().loc["b"], check_exact=True)


def test_no_moves_give_the_prior_and_no_free_parameters_give_one_draw(batch, paper):
    X, draws = batch
    assert draws.summary(1).loc[("c", "mu1"), "mean"] == pytest.approx(0.75, abs=4 * 1.5 / np.sqrt(12 * 300))
    fixed = posterior_draws(X, paper.replace(**pmbip.PAPER_THETA))
    assert fixed.weights("b", 1).tolist() == [1]
    assert fixed.summary().empty
    assert posterior_draws(X[:0]).to_frame().empty


def test_resampling_keeps_the_weights(batch):
    _, draws = batch
    equal = draws.resample("b", n_draws=20_000)
    assert equal["omega"].shape == (20_000, 3)
    assert equal["outcome"].mean() == pytest.approx(draws.evidence.loc["b", "posterior"], abs=1e-4)
    assert equal["mu1"].mean() == pytest.approx(draws.weights("b") @ draws.theta("b")["mu1"], abs=2e-3)


def test_arviz_reads_the_draws(batch):
    arviz = pytest.importorskip("arviz", exc_type=ImportError)
    _, draws = batch
    summary = arviz.summary(draws.to_arviz("b"), kind="stats")
    assert float(summary.loc["omega[noise]", "mean"]) == pytest.approx(
        draws.summary().loc[("b", "omega2"), "mean"], abs=0.02
    )


def test_arviz_1_gets_its_groups_in_one_mapping(batch, monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", types.SimpleNamespace(from_dict=lambda data, *, coords, dims: data))
    assert batch[1].to_arviz("b", n_draws=50)["posterior"]["omega"].shape == (1, 50, 3)
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(ModuleNotFoundError, match="pip install arviz"):
        batch[1].to_arviz("b")


def test_an_estimator_lends_its_population_and_prior(fitted):
    estimator, X = fitted
    expected = estimator.evidence(X).drop(columns="probability")
    for source in (estimator, FrozenEstimator(estimator)):
        pd.testing.assert_frame_equal(posterior_draws(X, source, n_draws=10).evidence, expected)
    np.testing.assert_allclose(posterior_draws(X, estimator, n_draws=10, outcome_prior=0.7).evidence["prior"], 0.7)


def test_bad_arguments_are_named(batch):
    X, draws = batch
    with pytest.raises(ValueError, match="4 markets: say which"):
        draws.theta()
    with pytest.raises(KeyError, match="no market is labelled 'z'"):
        draws.theta("z")
    with pytest.raises(ValueError, match="2 markets are labelled 'a'"):
        posterior_draws(X.loc[["a", "a"]], n_draws=10).theta("a")
    with pytest.raises(ValueError, match="outcome must be 0 or 1"):
        draws.summary(2)
    with pytest.raises(ValueError, match="level must lie"):
        draws.summary(level=95)
    with pytest.raises(ValueError, match="n_draws must be"):
        posterior_draws(X, n_draws=0)
    with pytest.raises(ValueError, match="use batches"):
        posterior_draws(X.loc[["a"] * 200], n_draws=10**6)
    with pytest.raises(NotFittedError):
        posterior_draws(X, pmbip.MarketOutcomeEstimator())
    with pytest.raises(TypeError, match="not a LinearRegression"):
        posterior_draws(X, LinearRegression().fit([[0], [1]], [0, 1]))
