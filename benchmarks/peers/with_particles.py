"""Algorithm 1 for the paper's model with the IBIS of `particles`, on a numba likelihood."""

import math

import numba
import numpy as np
import particles
from particles import smc_samplers
from protocol import Estimator, Vector, serve
from scipy.special import ndtr


@numba.njit(fastmath=True, error_model="numpy")
def log_uniform(u: float, lower: float, upper: float) -> float:
    return lower * math.exp(u * math.log(upper / lower))


@numba.njit(fastmath=True, error_model="numpy")
def log_likelihood(quantiles: Vector, x: Vector, v: Vector) -> Vector:
    """For each row of prior quantiles; x is the moves times 2y - 1."""
    out, log_volume = np.zeros(len(quantiles)), np.log1p(v)
    for i, u in enumerate(quantiles):
        rest, split = (1 - u[0]) ** 0.25, 0.5 + math.sin(math.asin(2 * u[1] - 1) / 3)  # Dirichlet(2, 2, 1)
        w1, w2, w3 = rest * split, rest * (1 - split), 1 - rest
        mu1, mu3, tau, gamma1, gamma3 = 1.5 * u[2], u[7], 2 + 8 * u[8], u[11], u[12]
        rate, kappa, nu = log_uniform(u[3], 0.01, 1.0), log_uniform(u[5], 0.005, 0.5), log_uniform(u[10], 2.5, 30.0)
        s1, s2, s3 = log_uniform(u[4], 0.05, 1.5), log_uniform(u[6], 0.05, 1.5), log_uniform(u[9], 0.05, 1.5)
        peak1, peak2 = 1 / (s1 * math.sqrt(2 * math.pi)), w2 / (s2 * math.sqrt(2 * math.pi))
        peak3 = math.exp(math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2)) / (math.sqrt(nu * math.pi) * s3)
        total = 0.0
        for t in range(len(x)):
            a1, a3 = w1 * math.exp(gamma1 * log_volume[t]), w3 * math.exp(gamma3 * log_volume[t])
            shrink = 1 + kappa * v[t]
            r1, r3 = x[t] - mu1 * (1 - math.exp(-rate * v[t])), x[t] + (mu3 if v[t] > tau else 0.0)
            informed = a1 * peak1 * math.sqrt(shrink) * math.exp(-0.5 * r1 * r1 * shrink / (s1 * s1))
            noise = peak2 * math.exp(-0.5 * x[t] * x[t] / (s2 * s2))
            manipulator = a3 * peak3 * math.exp(-0.5 * (nu + 1) * math.log(1 + r3 * r3 / (nu * s3 * s3)))
            total += math.log((informed + noise + manipulator) / (a1 + w2 + a3) + 1e-300)
        out[i] = total
    return out


class StandardNormal:
    def rvs(self, size: int) -> Vector:
        return np.random.standard_normal((size, 13))  # noqa: NPY002 (particles draws from the global generator)

    def logpdf(self, z: Vector) -> Vector:
        return -0.5 * np.einsum("ij,ij->i", z, z)


class Model(smc_samplers.StaticModel):
    def __init__(self, x: Vector, v: Vector) -> None:
        super().__init__(data=x, prior=StandardNormal())
        self.v = v
        self.cached: tuple[Vector, Vector] | None = None

    def logpyt(self, theta: Vector, t: int) -> Vector:
        if self.cached is None or self.cached[0] is not theta:  # IBIS keeps theta between resamplings
            self.cached = theta, ndtr(theta)
        return log_likelihood(self.cached[1], self.data[t : t + 1], self.v[t : t + 1])

    def loglik(self, theta: Vector, t: int | None = None) -> Vector:
        periods = self.T if t is None else t + 1
        return log_likelihood(ndtr(theta), self.data[:periods], self.v[:periods])


def ibis(n_particles: int = 1000, moves: int = 9) -> Estimator:
    def log_m(x: Vector, v: Vector, seed: int) -> float:
        np.random.seed(seed)  # noqa: NPY002
        move = smc_samplers.AdaptiveMCMCSequence(mcmc=smc_samplers.ArrayRandomWalk(), len_chain=moves + 1)
        steps = smc_samplers.IBIS(model=Model(x, v), wastefree=False, len_chain=moves + 1, move=move)
        smc = particles.SMC(fk=steps, N=n_particles, ESSrmin=0.5, collect="off")
        smc.run()
        return float(smc.logLt)

    return lambda dx, v, seed: (log_m(dx, v, 2 * seed + 1), log_m(-dx, v, 2 * seed))


if __name__ == "__main__":
    serve({"ibis": ibis})
