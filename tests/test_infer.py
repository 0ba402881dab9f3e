import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from reference import one_gaussian, one_gaussian_log_m, reference_evidence
from scipy import special, stats

import pmbip
from pmbip import PAPER_THETA, Drift, LatentTypeModel, Scale, TraderType, Uniform

PAPER = LatentTypeModel.paper()
SAMPLERS = ["auto", "smc"]


def over_seeds(X, model, seeds, **options):
    return pd.concat([pmbip.infer(X, model, random_state=seed, **options) for seed in range(seeds)])


def assert_honest(error, se):
    """No bias beyond the runs' own noise, and error bars that cover 90% of runs, allowing for the count."""
    assert abs(error.mean()) < 4 * np.sqrt(np.mean(se**2) / len(error))
    assert stats.binom.cdf((abs(error) <= 2 * se).sum(), len(error), 0.9) > 1e-3


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize(("periods", "seeds"), [(10, 15), (25, 15), (100, 10), (500, 3)])
def test_agrees_with_the_reference_runs(method, periods, seeds):
    X, reference = reference_evidence()
    runs = over_seeds(X[reference["T"] == periods], PAPER, seeds, method=method)
    reference = reference.loc[runs.index]
    se = np.hypot(runs.log_bf_se, reference.se_bf)
    assert_honest(runs.log_bf - reference.log_bf, se)
    for log_m in ("log_m1", "log_m0"):
        # The logarithm of an unbiased estimate is low by half its variance.
        assert abs((runs[log_m] - reference[log_m]).mean()) < 4 * se.mean() / np.sqrt(len(runs)) + (se**2).mean()
    assert runs.status.isin(["ok", "restarted"]).all()
    assert method != "auto" or (runs.log_bf_se <= 0.05).all()


@pytest.mark.parametrize("method", SAMPLERS)
def test_agrees_with_the_closed_form(method):
    price = np.array([0.5, 0.55, 0.53, 0.6, 0.64])
    log_m1, log_m0 = (one_gaussian_log_m(np.diff(special.logit(price)), y) for y in (1, 0))
    assert (log_m1, log_m0) == pytest.approx((1.0648419310077633, -1.4449772123396611))
    runs = over_seeds([np.c_[price, np.full(5, 1000)]], one_gaussian(), 200, method=method)
    assert_honest(runs.log_bf - (log_m1 - log_m0), runs.log_bf_se)
    assert_honest(runs.log_m1 - log_m1, runs.log_bf_se)


def test_finds_both_narrow_modes_of_types_that_can_trade_roles():
    # Each mode holds about 1/2,000 of the prior, and the posterior under NO lies far from both.
    twin = TraderType(Drift("constant", mu=Uniform(0, 1)), Scale("constant", sigma=0.1))
    model = LatentTypeModel([twin, twin]).replace(omega=(0.5, 0.5))
    random = np.random.default_rng(0)
    dx = random.normal(np.tile([0.2, 0.7], 150), 0.1)
    X = pd.DataFrame({"log_odds": [np.r_[0, dx.cumsum()]], "volume": [np.ones_like(dx)]})
    mu = (np.arange(300) + 0.5) / 300  # The midpoint rule, with 2.4 nodes to a posterior deviation.
    log_likelihood = sum(np.log((f[:, None] + f) / 2) for f in stats.norm.pdf(dx[:, None], mu, 0.1))
    error = over_seeds(X, model, 40).log_m1 - (special.logsumexp(log_likelihood) - np.log(mu.size**2))
    assert_honest(error, np.full(len(error), 0.05))  # tol; a lost mode would cost log 2


def test_the_smc_error_bar_is_not_inflated():
    X, _ = reference_evidence()
    runs = over_seeds(X.loc[["T25_y1_a"]], PAPER, 100, method="smc")
    assert 0.7 < runs.log_bf.std() / np.sqrt(np.mean(runs.log_bf_se**2)) < 1.35


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_history_of_100_000_periods_matches_the_closed_form(method):
    X, _ = pmbip.simulate(1, 100_000, model=one_gaussian(), theta={"mu1": 0.002}, outcome=1, random_state=0)
    result = pmbip.infer(X, one_gaussian(), method=method).iloc[0]
    for y in (0, 1):
        # Single precision adds up to 2e-7 a period, to both outcomes alike.
        expected = one_gaussian_log_m(np.diff(X.log_odds[0]), y)
        assert result[f"log_m{y}"] == pytest.approx(expected, abs=4 * result.log_bf_se + 0.02)


def test_with_no_free_parameter_the_answer_is_exact():
    X, _ = pmbip.simulate(3, random_state=0)
    result = pmbip.infer(X, LatentTypeModel.paper(**PAPER_THETA))
    np.testing.assert_allclose(result.log_m0, PAPER.log_likelihood(X, PAPER_THETA, 0), rtol=1e-13)
    assert (result.log_bf_se == 0).all()


@pytest.mark.parametrize("method", SAMPLERS)
def test_threads_order_and_batch_change_nothing(method):
    X, _ = pmbip.simulate(7, [3, 10, 25, 40, 60, 0, 150], random_state=0)
    options = {"method": method, "tol": 0.1}
    expected = pmbip.infer(X, PAPER, n_jobs=1, **options)
    for other in (
        pmbip.infer(X, PAPER, n_jobs=3, **options),
        pmbip.infer(X[::-1], PAPER, n_jobs=2, **options)[::-1],
        pd.concat([pmbip.infer(X[i : i + 1], PAPER, n_jobs=3, **options) for i in range(len(X))]),
    ):
        pd.testing.assert_frame_equal(other, expected, check_exact=True)
    assert (pmbip.infer(X, PAPER, random_state=1, **options).log_bf != expected.log_bf).sum() == 6


@pytest.mark.parametrize("model", [PAPER, None])
def test_even_weights_are_not_called_heavy(model):
    X, _ = pmbip.simulate(40, 30, volume=lambda random, size: random.gamma(2, 2, size), random_state=0)
    assert (pmbip.infer(X, model).status == "ok").all()


def test_the_columns_follow_equations_7_and_19():
    X, _ = pmbip.simulate(4, 10, first_price=0.3, random_state=0)
    X["belief"] = [0.1, 0.5, 0.9, 0.99]
    for outcome_prior, prior in [("first_price", 0.3), (0.8, 0.8), ("belief", X.belief)]:
        table = pmbip.infer(X, PAPER, outcome_prior=outcome_prior)
        posterior = special.expit(special.logit(prior) + table.log_m1 - table.log_m0)
        gain = special.rel_entr(posterior, prior) + special.rel_entr(1 - posterior, 1 - prior)
        np.testing.assert_allclose(table.prior, prior)
        np.testing.assert_allclose(table.posterior, posterior)
        np.testing.assert_allclose(table.information_gain, gain, atol=1e-12)
    np.testing.assert_allclose(table.last_price, [price[-1] for price in X.price])


@pytest.mark.parametrize("model", [PAPER, None])
def test_one_price_or_a_flat_favourite_gives_the_prior(model):
    table = pmbip.infer([[[0.7, 5]], np.c_[[0.97] * 4, [50, 0, 80, 20]]], model)
    np.testing.assert_allclose(table.posterior, [0.7, 0.97])
    assert (table.log_bf == 0).all()
    assert (table.status[0], table.n_periods[0]) == ("no_moves", 0)


def test_unknown_volume_is_used_as_such_and_said():
    price = [0.5, 0.62, 0.75, 0.88]
    table = pmbip.infer(pd.DataFrame({"price": [price] * 2, "volume": [None, [0, 0, 0]]}))
    assert (table.status == "no_volume").all()
    assert (table.posterior > 0.8).all()


def test_a_spent_budget_is_said():
    X, _ = pmbip.simulate(1, random_state=0)
    result = pmbip.infer(X, PAPER, tol=1e-4, max_draws=20_000).iloc[0]
    assert "budget" in result.status
    assert 1e-4 < result.log_bf_se < 1


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("model", [PAPER, one_gaussian(sigma=1e-6), None])
def test_extreme_histories_stay_finite(method, model):
    log_odds = [[0, 1e6, -1e6, 0], [0, 1e-300, 0, 1e-40], [0] * 300, [-13.8, 13.8] * 100]
    volume = [[1e15, 0, 1e15], [1e-300, 1e15, 0], [1e9] * 299, [1] * 199]
    X = pd.DataFrame({"log_odds": log_odds, "volume": volume})
    table = pmbip.infer(X, model, method=method, max_draws=20_000, n_particles=128)
    assert np.isfinite(table.drop(columns="status").to_numpy()).all()


@pytest.mark.parametrize(
    "options",
    [
        {"method": "mcmc"},
        {"tol": 0},
        {"tol": np.nan},
        {"n_particles": 1},
        {"n_particles": 1e3},
        {"max_draws": 10**12},
        {"outcome_prior": 1},
        {"outcome_prior": "missing"},
        {"n_jobs": 0},
        {"random_state": -1},
        {"on_error": "ignore"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        pmbip.infer([[[0.5, 1], [0.6, 1]]], **options)


# Hours of work, unless it is interrupted.
ENDLESS = "pmbip.infer(X, pmbip.LatentTypeModel.paper(), tol=1e-9, max_draws=2**24, n_jobs=2)"


@pytest.mark.parametrize("horizon", [[50_000], [0, 50_000], [50_000, 0], [20_000] * 8])
def test_ctrl_c_stops_a_long_call_that_leaves_other_threads_running(horizon):
    # The timer is a Python thread, so it fires only if the call has released the GIL.
    X, _ = pmbip.simulate(len(horizon), horizon, random_state=0)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        eval(ENDLESS, {"pmbip": pmbip, "X": X})


def test_a_terminal_shows_progress():
    pty = pytest.importorskip("pty")
    import termios

    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 80))
    script = f"import pmbip; X, _ = pmbip.simulate(3, 20_000); {ENDLESS}"
    with subprocess.Popen([sys.executable, "-c", script], stderr=writer) as process, open(reader, "rb", 0) as terminal:
        open(writer).close()
        shown = b""
        try:
            while b"market/s" not in shown:
                shown += terminal.read(100)
        finally:
            process.kill()
    assert b"0/3" in shown
