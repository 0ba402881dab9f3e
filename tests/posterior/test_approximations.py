import numpy as np
import pandas as pd
import pytest
from reference import reference_evidence
from scipy import optimize, special, stats

import pmbip
from pmbip import (
    Dirichlet,
    Drift,
    Gate,
    LatentTypeModel,
    LogUniform,
    Scale,
    TraderType,
    TruncatedNormal,
    Uniform,
    _core,
)
from pmbip.histories._frame import pack
from pmbip.inference._infer import make_options

METHODS = ["laplace", "vi"]


def history(moves, volume=1.0):
    log_odds = np.concatenate([[0], np.cumsum(moves)])
    return pd.DataFrame({"log_odds": [log_odds], "volume": [np.broadcast_to(volume, len(moves))]})


def one_type(drift, sigma=0.5):
    return LatentTypeModel([TraderType(drift, Scale("constant", sigma=sigma), signed=True)])


def elbos(X, model, seed=0):
    forecaster = _core.Forecaster(model._core).with_options(make_options("vi", random_state=seed))
    record = forecaster.predict(pack(X).core, _core.Run(1))["evidence"][0]
    return np.array([record["elbo0"], record["elbo1"]])


@pytest.mark.parametrize("periods", [1, 50, 20_000])
def test_a_gaussian_posterior_is_exact(periods):
    moves = np.random.default_rng(0).normal(0.1, 0.5, periods)
    model = one_type(Drift("constant", mu=TruncatedNormal(0.2, 0.3, -5, 5)))
    common = stats.norm.logpdf(moves, moves.mean(), 0.5).sum() + 0.5 * np.log(2 * np.pi * 0.25 / periods)
    exact = common + stats.norm.logpdf(moves.mean(), [-0.2, 0.2], np.sqrt(0.09 + 0.25 / periods))
    laplace, vi = (pmbip.infer(history(moves), model, method=method).iloc[0] for method in METHODS)
    np.testing.assert_allclose([laplace["log_m0"], laplace["log_m1"]], exact, atol=0.01)
    np.testing.assert_allclose(elbos(history(moves), model), exact, atol=0.02)
    assert vi["elbo_difference"] == pytest.approx(exact[1] - exact[0], abs=0.02)
    assert vi["log_bf"] == pytest.approx(exact[1] - exact[0], abs=4 * vi["log_bf_se"])
    assert laplace["status"] == vi["status"] == "ok"


def test_laplace_is_the_textbook_formula_in_the_probit_space():
    moves = np.random.default_rng(1).normal(0.2, 0.5, 12)
    model = one_type(Drift("constant", mu=Uniform(0, 1)), LogUniform(0.1, 2))

    def cost(z, sign):
        mu, sigma = special.ndtr(z[0]), 0.1 * 20 ** special.ndtr(z[1])
        return z @ z / 2 - stats.norm.logpdf(moves, sign * mu, sigma).sum()

    def formula(sign):
        top = optimize.minimize(cost, np.zeros(2), args=(sign,))
        hessian = optimize.approx_fprime(top.x, lambda z: optimize.approx_fprime(z, cost, 1e-4, sign), 1e-4)
        return -top.fun - np.linalg.slogdet(hessian)[1] / 2

    # Under NO the likelihood is greatest on the boundary mu = 0.
    row = pmbip.infer(history(moves), model, method="laplace").iloc[0]
    np.testing.assert_allclose([row["log_m0"], row["log_m1"]], [formula(-1), formula(1)], atol=0.02)


@pytest.mark.parametrize("periods", [20, 3000])
def test_laplace_integrates_over_a_threshold(periods):
    rng = np.random.default_rng(2)
    volume = np.sort(rng.uniform(0, 10, periods))
    moves = rng.normal(0.4 * (volume > 6), 0.5)
    model = one_type(Drift("threshold", mu=TruncatedNormal(0.3, 0.2, -5, 5), tau=Uniform(0, 10)))
    # For tau in each gap between volumes, the n moves above it have a Gaussian integral over mu.
    gaps = np.diff(volume, prepend=0, append=10) / 10
    n, total = np.arange(periods, -1, -1), np.append(np.cumsum(moves[::-1])[::-1], 0)
    precision = 25 + 4 * n
    log_gain = (25 * 0.3 + 4 * total) ** 2 / (2 * precision) - 25 * 0.3**2 / 2 + np.log(25 / precision) / 2
    exact = stats.norm.logpdf(moves, 0, 0.5).sum() + special.logsumexp(log_gain, b=gaps)
    assert pmbip.infer(history(moves, volume), model, method="laplace")["log_m1"][0] == pytest.approx(exact, abs=0.12)


def test_laplace_adds_up_the_modes_that_swap_two_types():
    trader = TraderType(Drift("zero"), Scale("constant", sigma=LogUniform(0.05, 3)))
    moves = np.random.default_rng(3).normal(0, [0.2, 1.2] * 200)
    sigma = 0.05 * 60 ** ((np.arange(100) + 0.5) / 100)
    density = stats.norm.logpdf(moves, 0, sigma[:, None]) - np.log(2)
    exact = special.logsumexp(np.logaddexp(density, density[:, None]).sum(axis=2)) - 2 * np.log(100)
    # One mode alone would be log 2 short.
    row = pmbip.infer(history(moves), LatentTypeModel([trader, trader]), method="laplace").iloc[0]
    assert row["log_m1"] == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("counts", [(2, 0, 1), (60, 30, 5)])
def test_the_elbo_is_tight_where_the_posterior_is_a_dirichlet(counts):
    # The types' moves do not overlap, so the counts are multinomial.
    means, prior = [-2.0, 0.0, 2.0], np.array([0.7, 2, 1])
    types = [TraderType(Drift("constant", mu=mu), Scale("constant", sigma=0.1), signed=True) for mu in means]
    model = LatentTypeModel(types, Gate(omega=Dirichlet(prior)), preparation=pmbip.Preparation())

    def log_beta(alpha):
        return special.gammaln(alpha).sum() - special.gammaln(alpha.sum())

    exact = [
        log_beta(prior + seen) - log_beta(prior) + sum(counts) * stats.norm.logpdf(0, 0, 0.1)
        for seen in (counts[::-1], counts)
    ]
    np.testing.assert_allclose(elbos(history(np.repeat(means, counts)), model), exact, atol=0.03)


def test_vi_finds_the_best_gaussian_for_a_threshold():
    rng = np.random.default_rng(4)
    volume = np.sort(rng.uniform(0, 10, 30))
    moves = rng.normal(0.5 * (volume > 6), 0.5)
    levels = [stats.norm.logpdf(moves, 0.5 * (np.arange(30) >= first), 0.5).sum() for first in range(31)]
    edges = special.ndtri(np.concatenate([[0], volume / 10, [1]]))

    def cost(phi):
        mean, sd = phi[0], np.exp(phi[1])
        return (mean**2 + sd**2 - 1) / 2 - phi[1] - np.diff(special.ndtr((edges - mean) / sd)) @ levels

    best = -optimize.minimize(cost, [0.2, -1]).fun
    model = one_type(Drift("threshold", mu=0.5, tau=Uniform(0, 10)))
    reached = np.mean([elbos(history(moves, volume), model, seed)[1] for seed in range(8)])
    assert reached == pytest.approx(best, abs=0.05)


def test_the_elbo_is_a_lower_bound(grid):
    gap = grid.log_m() - elbos(grid.X, grid.model)
    assert ((gap > 0) & (gap < 1)).all()


@pytest.mark.parametrize("method", METHODS)
def test_the_error_figure_covers_the_grid(grid, method):
    exact = np.diff(grid.log_m())[0]
    runs = pd.concat([pmbip.infer(grid.X, grid.model, method=method, random_state=seed) for seed in range(30)])
    assert ((runs["log_bf"] - exact).abs() <= 2 * runs["log_bf_se"]).sum() >= 26
    assert runs["log_bf_se"].mean() < 4 * np.sqrt(((runs["log_bf"] - exact) ** 2).mean()) + 0.03


@pytest.mark.parametrize("method", METHODS)
def test_bad_results_on_the_reference_histories_are_flagged(paper, method):
    X, reference = reference_evidence()
    table = pmbip.infer(X, paper, method=method)
    error = (table["log_bf"] - reference["log_bf"]).abs()
    assert (error <= 2 * np.hypot(table["log_bf_se"], reference["se_bf"])).sum() >= 13
    assert (table["status"] == "ok").any()
    assert table["status"][error > 0.4].str.contains("unreliable").all()


@pytest.mark.parametrize("method", METHODS)
def test_results_are_finite_on_extreme_histories_and_free_of_threads(paper, fitted, method):
    extreme = [history([30.0, -60, 30]), history(np.zeros(60)), history([0.1], 1e12), history([1e4, 1e-9], 0.0)]
    X = pd.concat(extreme, ignore_index=True)
    for model in (paper, None, fitted[0].model_):
        table = pmbip.infer(X, model, method=method, n_jobs=1)
        assert np.isfinite(table.drop(columns="status")).all(axis=None)
        pd.testing.assert_frame_equal(
            pmbip.infer(X[::-1], model, method=method, n_jobs=2)[::-1], table, check_exact=True
        )
