"""Small models with known answers, and Example 3.1 written out in scipy."""

import numpy as np
from scipy import stats

from pmbip import Drift, Gate, LatentTypeModel, Scale, TraderType


def gaussian(mu, sigma, **options):
    return TraderType(Drift("constant", mu=mu), Scale("constant", sigma=sigma), **options)


def mixture(*types, omega=None):
    return LatentTypeModel(types, Gate(omega=omega))


def gamma_design(scale, periods=100):
    return stats.gamma(2, scale=scale).ppf((np.arange(periods) + 0.5) / periods)


def paper_density(x, v, theta, outcome):
    t, sign = theta, 2 * outcome - 1
    gates = [w * (1 + v) ** g for w, g in zip(t["omega"], (t["gamma1"], 0, t["gamma3"]), strict=True)]
    laws = [
        stats.norm.pdf(x, sign * t["mu1"] * -np.expm1(-t["lambda1"] * v), t["sigma1"] / np.sqrt(1 + t["kappa1"] * v)),
        stats.norm.pdf(x, 0, t["sigma2"]),
        stats.t.pdf(x, t["nu"], -sign * t["mu3"] * (v > t["tau3"]), t["sigma3"]),
    ]
    return sum(gate * law for gate, law in zip(gates, laws, strict=True)) / sum(gates)


def paper_divergence(volume, truth, other):
    """KL(f_1(truth) || f_0(other)) a period, by brute force on one dense grid."""
    u = np.linspace(-8, 8, 4001)
    x, v = np.sinh(u), np.asarray(volume)[:, None]
    f, g = paper_density(x, v, truth, 1), paper_density(x, v, other, 0)
    return (f * np.log(f / g) * np.cosh(u) * (u[1] - u[0])).sum(axis=1).mean()
