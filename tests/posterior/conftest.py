"""A small model whose whole posterior a grid gives, written with SciPy alone."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats

import pmbip
from pmbip import Dirichlet, Drift, Gate, LatentTypeModel, Scale, TraderType, Uniform


@dataclass
class Grid:
    """An informed type that acts above the volume tau, and a noise type. Axes: omega1, mu1, tau1."""

    model: LatentTypeModel
    X: object
    values: dict
    #: log(prior mass) of each cell.
    log_prior: np.ndarray
    #: omega_k f_k of each period, by outcome: (2, T, K, *grid).
    terms: np.ndarray

    def log_joint(self, periods=None):
        return self.log_prior + np.log(self.terms[:, :periods].sum(axis=2)).sum(axis=1)

    def log_m(self, periods=None):
        return special.logsumexp(self.log_joint(periods), axis=(1, 2, 3))

    def posterior(self, outcome=None, prior=0.5):
        """The mass of each (outcome, cell)."""
        yes = prior if outcome is None else outcome
        mass = np.exp(self.log_joint() - self.log_m().max()) * np.reshape([1 - yes, yes], (2, 1, 1, 1))
        return mass / mass.sum()


@pytest.fixture(scope="session")
def grid():
    informed = TraderType(
        Drift("threshold", mu=Uniform(0, 1), tau=Uniform(0, 4)), Scale("constant", sigma=0.3), name="informed"
    )
    noise = TraderType(Drift("zero"), Scale("constant", sigma=0.8), name="noise")
    model = LatentTypeModel([informed, noise], Gate(omega=Dirichlet([3, 2])))
    # Volumes on the cells' edges make the grid exact in tau.
    volume = np.random.default_rng(0).integers(1, 16, 40) / 4
    theta = {"omega": (0.6, 0.4), "mu1": 0.2, "tau1": 2}
    X, _ = pmbip.simulate(1, model=model, theta=theta, volume=volume, outcome=1, random_state=3)

    share, mu, tau = np.meshgrid(
        *((np.arange(n) + 0.5) / n * top for n, top in [(40, 1), (80, 1), (16, 4)]), indexing="ij"
    )
    moves = np.diff(X["log_odds"][0]).reshape(-1, 1, 1, 1)
    drift = mu * (volume.reshape(-1, 1, 1, 1) > tau)
    terms = [
        np.stack(
            [share * stats.norm.pdf(moves, sign * drift, 0.3), (1 - share) * stats.norm.pdf(moves, 0, 0.8)], axis=1
        )
        for sign in (-1, 1)
    ]
    log_prior = stats.beta.logpdf(share, 3, 2) - np.log(share.size)
    return Grid(model, X, {"omega1": share, "mu1": mu, "tau1": tau}, log_prior, np.array(terms))


@pytest.fixture(scope="session")
def paper():
    return LatentTypeModel.paper()


@pytest.fixture(scope="session")
def fitted():
    """An estimator whose forecast differs from its posterior, and markets with flat bars."""
    X, y = pmbip.simulate(150, 15, volume=lambda rng, size: rng.gamma(2, 2, size), random_state=0)
    X = X.drop(columns="log_odds").assign(price=[np.round(prices, 1).clip(0.05, 0.95) for prices in X["price"]])
    return pmbip.MarketOutcomeEstimator(outcome_prior=0.4).fit(X, y), X[:4]
