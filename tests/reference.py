"""Independent answers to test against: a plain scipy transcription of the paper, closed forms and reference runs."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

from pmbip import Drift, LatentTypeModel, Scale, TraderType, Uniform

DATA = Path(__file__).parent / "data"
#: Outside data that is not distributed with pmbip. The tests that need it skip without it.
SHARED = Path(os.environ.get("PMBIP_SHARED", "../shared")).resolve()


def naive_log_density(model, dx, v, theta, y):
    """Equations (1) to (3), a type at a time."""
    values = {name: getattr(prior, "value", prior) for name, prior in model.priors.items()} | dict(theta)

    def of(parameters):
        return {symbol: values[getattr(prior, "name", prior)] for symbol, prior in parameters.items()}

    previous = np.r_[0, dx[:-1]]
    price = special.expit(np.cumsum(previous))
    volatility = [0.2]
    for move in dx[:-1]:
        volatility.append(0.8 * volatility[-1] + 0.2 * abs(move))
    rho = values["rho"]
    common = (np.array(volatility) / 0.2) ** values["phi"] * np.maximum(4 * price * (1 - price), 4e-3) ** -values["eta"]

    logits, terms = [], []
    for k, trader in enumerate(model.types):
        p = of(trader.scale.parameters)
        s = common * p["sigma"] / (np.sqrt(1 + p["kappa"] * v) if trader.scale.kind == "shrinking" else 1)
        p = of(trader.drift.parameters)
        drift = {
            "zero": lambda p, s: 0,
            "constant": lambda p, s: p["mu"],
            "saturating": lambda p, s: p["mu"] * (1 - np.exp(-p["lambda"] * v)),
            "threshold": lambda p, s: p["mu"] * (v > p["tau"]),
            "tilt": lambda p, s: (p["b"] + p["c"] * np.log((1 + v) / 2)) * s**2 / (2 * (1 + rho)),
        }[trader.drift.kind](p, s)
        mean = (-1 if trader.against else 1) * (2 * y - 1) * drift - rho * previous
        noise = stats.t(of(trader.noise.parameters)["nu"]) if trader.noise.kind == "student" else stats.norm()
        terms.append(noise.logpdf((dx - mean) / s) - np.log(s))

        p = of({symbol: priors[k] for symbol, priors in model.gate.parameters.items()})
        x = v > p["cut"] if model.gate.kind == "threshold" else v if model.gate.kind == "linear" else np.log1p(v)
        logit = np.log(values["omega"][k]) + p["intercept"] + p["gamma"] * x
        if trader.active_above is not None:
            logit = np.where(v > of({"cut": trader.active_above})["cut"], logit, -np.inf)
        logits.append(logit)
    return special.logsumexp(special.log_softmax(logits, axis=0) + terms, axis=0)


def one_gaussian(sigma=0.2, upper=0.5):
    return LatentTypeModel([TraderType(Drift("constant", mu=Uniform(0, upper)), Scale("constant", sigma=sigma))])


def one_gaussian_log_m(dx, y, sigma=0.2, upper=0.5):
    """The likelihood is Gaussian in mu, so its integral over Uniform(0, upper) is a difference of normal CDFs."""
    dx = (2 * y - 1) * np.asarray(dx)
    sd = sigma / np.sqrt(len(dx))
    near, far = stats.norm.logsf([0, upper], dx.mean(), sd)
    log_mass = near + np.log1p(-np.exp(far - near))
    return stats.norm.logpdf(dx, dx.mean(), sigma).sum() + np.log(sd * np.sqrt(2 * np.pi) / upper) + log_mass


def reference_evidence():
    """Sixteen simulated histories as X, and their log marginal likelihoods under the paper's model.

    Those come from long runs of another importance sampler, checked against Sobol prior draws and blackjax.
    """
    groups = pd.read_csv(DATA / "histories.csv").groupby("history_id", sort=False)
    X = pd.DataFrame(
        {"log_odds": groups.dx.apply(lambda dx: np.r_[0, np.cumsum(dx)]), "volume": groups.volume.apply(np.array)}
    )
    return X, pd.read_csv(DATA / "evidence.csv", index_col=0)
