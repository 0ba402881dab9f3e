"""Long histories, which are sampled on a condensed likelihood, against quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pmbip
from pmbip import Drift, LatentTypeModel, Scale, TraderType, Uniform

PERIODS = 10_000
NOISE = TraderType(Drift("zero"), Scale("constant", sigma=0.6))
STEPPED = TraderType(Drift("threshold", mu=Uniform(0, 0.5), tau=Uniform(2, 10)), Scale("constant", sigma=0.2))
MODEL = LatentTypeModel([STEPPED, NOISE], preparation=pmbip.Preparation()).replace(omega=(0.5, 0.5))


def history(drift, ticks=False):
    random = np.random.default_rng(0)
    volume = random.gamma(2, 2, PERIODS)
    sharp = random.random(PERIODS) < 0.5
    dx = np.where(sharp, random.normal(drift * (volume > 5), 0.2), random.normal(0, 0.6, PERIODS))
    return (np.round(dx, 1), np.floor(volume)) if ticks else (dx, volume)


def frame(dx, volume):
    return pd.DataFrame({"log_odds": [np.r_[0, dx.cumsum()]], "volume": [volume]})


def exact(dx, volume):
    """log m1 and the posterior mean of tau: the midpoint rule in mu, and a sum over every step in tau."""
    order = np.argsort(volume)
    dx, edges = dx[order], np.clip(np.r_[0, volume[order], np.inf], 2, 10)
    cuts = 0.5 * np.linspace(0, 1, 301) ** 2  # Finer near 0, where the wrong outcome's posterior lies.
    mu = (cuts[1:] + cuts[:-1])[:, None] / 2
    off, on = (np.log((stats.norm.pdf(dx, mean, 0.2) + stats.norm.pdf(dx, 0, 0.6)) / 2) for mean in (0, mu))
    log_likelihood = on.sum(axis=1, keepdims=True) + np.pad((off - on).cumsum(axis=1), [(0, 0), (1, 0)])
    prior = np.outer(np.diff(cuts) / 0.5, np.diff(edges) / 8)
    log_m = special.logsumexp(log_likelihood, b=prior)
    posterior = (prior * np.exp(np.minimum(log_likelihood - log_m, 50))).sum(axis=0)
    return log_m, posterior @ (edges[1:] + edges[:-1]) / 2


@pytest.mark.parametrize(("drift", "ticks"), [(0.3, False), (0.03, False), (0.3, True)])
def test_the_error_bar_covers_and_is_not_too_wide(drift, ticks):
    dx, volume = history(drift, ticks)
    log_bf = exact(dx, volume)[0] - exact(-dx, volume)[0]
    runs = pd.concat([pmbip.infer(frame(dx, volume), MODEL, random_state=seed) for seed in range(30)])
    scores = (runs.log_bf - log_bf) / runs.log_bf_se
    assert stats.binom.cdf((abs(scores) <= 2).sum(), len(scores), 0.9) > 1e-3
    assert abs(scores.mean()) < 4 / np.sqrt(len(scores))
    assert scores.std() > 0.25
    assert (runs.status == "ok").all()


def test_the_draws_follow_the_exact_posterior():
    dx, volume = history(0.03)
    tau = pmbip.posterior_draws(frame(dx, volume), MODEL, n_draws=4000).summary(1).loc[0, "tau1"]
    assert tau["mean"] == pytest.approx(exact(dx, volume)[1], abs=4 * tau["sd"] / np.sqrt(tau["effective_size"]))


def test_a_model_that_reads_the_previous_move():
    dx, volume = history(0.3)
    model = LatentTypeModel([STEPPED, NOISE], dynamics=pmbip.Dynamics(bounce=Uniform(-0.1, 0.1)))
    model = model.replace(omega=(0.5, 0.5), mu1=0.3, tau1=5)
    rho = (np.arange(100) + 0.5) / 500 - 0.1
    residual = dx + rho[:, None] * np.r_[0, dx[:-1]]
    density = (stats.norm.pdf(residual, 0.3 * (volume > 5), 0.2) + stats.norm.pdf(residual, 0, 0.6)) / 2
    result = pmbip.infer(frame(dx, volume), model).iloc[0]
    expected = special.logsumexp(np.log(density).sum(axis=1), b=1 / len(rho))
    assert result.log_m1 == pytest.approx(expected, abs=4 * result.log_bf_se)


def test_threads_change_nothing():
    X = frame(*history(0.3))
    pd.testing.assert_frame_equal(*(pmbip.infer(X, MODEL, n_jobs=n) for n in (1, 3)), check_exact=True)
