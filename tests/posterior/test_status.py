"""No wrong answer under the status ok, and a case that raises each of SMC's doubts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pmbip
from pmbip import Drift, LatentTypeModel, OnlinePosterior, Scale, TraderType, Uniform

SHARP = TraderType(Drift("constant", mu=Uniform(0, 1)), Scale("constant", sigma=0.05))
TWO_TYPES = LatentTypeModel([SHARP, TraderType(Drift("zero"), Scale("constant", sigma=1))]).replace(omega=(0.5, 0.5))


def frame(dx):
    return pd.DataFrame({"log_odds": [np.r_[0, dx.cumsum()]], "volume": [np.ones(len(dx) + 1)]})


def assert_covers(error, se):
    assert stats.binom.cdf((abs(error) <= 2 * se).sum(), len(error), 0.9) > 1e-3


@pytest.fixture(scope="module")
def switch():
    """A drift of 0.2 gives way to one of 0.7, whose mode overtakes near period 600. Also log m after each period."""
    dx = np.random.default_rng(0).normal(np.repeat([0.2, 0.7], [300, 500]), 0.05)
    mu = (np.arange(2000)[:, None] + 0.5) / 2000
    densities = [(stats.norm.pdf(sign * dx, mu, 0.05) + stats.norm.pdf(dx)) / 2 for sign in (-1, 1)]
    return frame(dx), special.logsumexp(np.log(densities).cumsum(axis=2), axis=1, b=1 / mu.size)


def test_smc_recovers_a_mode_that_only_late_periods_favour_and_says_so(switch):
    X, log_m = switch
    runs = pd.concat([pmbip.infer(X, TWO_TYPES, method="smc", random_state=seed) for seed in range(15)])
    assert_covers(runs.log_m1 - log_m[1, -1], runs.log_bf_se)
    assert (runs.status == "restarted").all()


@pytest.mark.parametrize("seed", range(3))
def test_the_path_leaves_a_mode_as_soon_as_another_overtakes(switch, seed):
    X, log_m = switch
    path = pmbip.posterior_path(X, TWO_TYPES, random_state=seed)[1:]
    # The new mode gains 2.7 nats a period, so a lag of two periods would show.
    assert abs(path.log_bf.to_numpy() - (log_m[1] - log_m[0])).max() < 3
    assert (path.status[:500] == "ok").all()
    assert (path.status[650:] == "restarted").all()


def test_a_stream_checks_at_the_same_periods_however_it_is_fed_and_saved(switch):
    X, _ = switch
    whole, parts = (
        OnlinePosterior(TWO_TYPES).update(log_odds=X.log_odds[0], volume=X.volume[0]),
        OnlinePosterior(TWO_TYPES),
    )
    for part in np.split(X.log_odds[0], [40, 560, 569, 730]):
        parts = pickle.loads(pickle.dumps(parts.update(log_odds=part, volume=np.ones_like(part))))
    assert parts.evidence().equals(whole.evidence())
    assert whole.evidence().status == "restarted"
    assert pmbip.posterior_path(X, TWO_TYPES).log_bf.iloc[-1] == whole.evidence().log_bf


def test_the_error_bar_covers_on_a_ramp_that_the_model_cannot_have_made(paper):
    price, volume = np.arange(20, 81) / 100, np.random.default_rng(0).gamma(2, 0.5, 61)
    X = {"price": [price], "volume": [volume]}
    reference = pmbip.infer(X, paper, tol=0.01).log_bf[0]
    batch = pd.concat([pmbip.infer(X, paper, method="smc", random_state=seed) for seed in range(40)])
    live = pd.DataFrame(
        [OnlinePosterior(paper, random_state=seed).update(price, volume).evidence() for seed in range(40)]
    )
    for runs in (batch, live):
        assert_covers(runs.log_bf - reference, runs.log_bf_se)
        assert np.mean((runs.log_bf - reference) ** 2) > np.mean(runs.log_bf_se**2) / 4


def test_a_restart_keeps_the_doubts_of_its_run(paper):
    """So few particles give the check too small a budget for a posterior this far out in the prior's tails."""
    X = {"price": [[0.5] * 60 + [0.999999, 1e-6] * 5], "volume": [np.full(70, 1e9)]}
    status = pd.concat([pmbip.infer(X, paper, method="smc", n_particles=64, random_state=s).status for s in range(5)])
    assert status.str.contains("budget.*unreliable.*restarted").any()


@pytest.mark.parametrize("method", ["auto", "smc", "laplace", "vi"])
def test_every_method_gives_the_weights_diagnostics(paper, method):
    table = pmbip.infer(pmbip.simulate(5, 30, random_state=0)[0], paper, method=method)
    assert table.pareto_k.between(-1, 1.5).all()
    assert (table.pareto_k != 0).sum() >= (2 if method == "smc" else 5)  # Particles just resampled have no tail.
    assert (table.effective_size > 20).all()


def test_the_effective_size_of_resampled_particles_matches_the_spread_of_their_means(paper):
    X, _ = pmbip.simulate(1, 40, volume=lambda random, size: random.gamma(2, 2, size), random_state=1)
    streams = [OnlinePosterior(paper, random_state=s).update(X.price[0], X.volume[0]) for s in range(60)]
    summary = pd.concat([stream.draws().summary(1) for stream in streams]).groupby("parameter")
    worth = (summary["sd"].mean() ** 2 / summary["mean"].var()).min()
    assert 0.4 < worth / summary["effective_size"].mean().iloc[0] < 2.5
