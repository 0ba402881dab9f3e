"""The paper's model under the reference prior in float32 jax: tempered SMC, importance sampling and the bare kernel.

All work on z = probit(prior quantile), whose prior is N(0, I).
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erf, gammaln, logsumexp, ndtri
from protocol import Estimator, Vector, serve
from scipy import special
from scipy.stats import multivariate_t, norm, qmc

DIMENSION = 13
ROOT_TWO_PI = float(np.sqrt(2 * np.pi))


def log_likelihood(z: Array, x: Array, v: Array) -> Array:
    """Of one draw; x is the moves times 2y - 1."""
    u = jnp.clip(0.5 + 0.5 * erf(z * 0.5**0.5), 1e-7, 1 - 1e-7)

    def log_uniform(i: int, lower: float, upper: float) -> Array:
        return lower * jnp.exp(u[i] * float(np.log(upper / lower)))

    rest, split = jnp.sqrt(jnp.sqrt(1 - u[0])), 0.5 + jnp.sin(jnp.arcsin(2 * u[1] - 1) / 3)  # Dirichlet(2, 2, 1)
    w1, w2, w3 = rest * split, rest * (1 - split), 1 - rest
    mu1, mu3, tau, gamma1, gamma3 = 1.5 * u[2], u[7], 2 + 8 * u[8], u[11], u[12]
    rate, kappa, nu = log_uniform(3, 0.01, 1), log_uniform(5, 0.005, 0.5), log_uniform(10, 2.5, 30)
    s1, s2, s3 = (log_uniform(i, 0.05, 1.5) for i in (4, 6, 9))
    peak3 = jnp.exp(gammaln((nu + 1) / 2) - gammaln(nu / 2)) / (jnp.sqrt(nu * np.pi) * s3)
    a1, a3, shrink = w1 * jnp.exp(gamma1 * jnp.log1p(v)), w3 * jnp.exp(gamma3 * jnp.log1p(v)), 1 + kappa * v
    r1, r3 = x - mu1 * (1 - jnp.exp(-rate * v)), x + mu3 * (v > tau)
    informed = a1 * (1 / (s1 * ROOT_TWO_PI)) * jnp.sqrt(shrink) * jnp.exp(-0.5 / s1**2 * r1**2 * shrink)
    noise = w2 / (s2 * ROOT_TWO_PI) * jnp.exp(-0.5 / s2**2 * x**2)
    manipulator = a3 * peak3 * jnp.exp(-0.5 * (nu + 1) * jnp.log(1 + r3**2 * (1 / (nu * s3**2))))
    return jnp.log((informed + noise + manipulator) / (a1 + w2 + a3) + jnp.finfo(jnp.float32).tiny).sum()


of_draws = jax.vmap(log_likelihood, (0, None, None))


def tempered_smc(particles: int = 1000, moves: int = 2, ess: float = 0.7) -> Estimator:
    """Adaptive tempering with HMC moves, as one jitted loop. The defaults are the best setting found."""
    import blackjax
    from blackjax.smc import extend_params, resampling

    @jax.jit
    def log_m(x: Array, v: Array, seed: int) -> Array:
        def stage(carry: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
            key, state, total = carry
            key, subkey = jax.random.split(key)
            covariance = jnp.cov(state.particles.T, aweights=state.weights)
            smc = blackjax.adaptive_tempered_smc(
                lambda z: -0.5 * jnp.sum(z * z),
                partial(log_likelihood, x=x, v=v),
                partial(blackjax.hmc.build_kernel(), num_integration_steps=5),
                blackjax.hmc.init,
                extend_params({"step_size": 0.25, "inverse_mass_matrix": covariance}),
                resampling.systematic,
                ess,
                num_mcmc_steps=moves,
            )
            state, info = smc.step(subkey, state)
            return key, state, total + info.log_likelihood_increment

        key, subkey = jax.random.split(jax.random.key(seed))
        first = blackjax.adaptive_tempered_smc.init(jax.random.normal(subkey, (particles, DIMENSION)))
        return jax.lax.while_loop(lambda carry: carry[1].tempering_param < 1, stage, (key, first, jnp.zeros(())))[2]

    return lambda dx, v, seed: (float(log_m(dx, v, 2 * seed + 1)), float(log_m(-dx, v, 2 * seed)))


def sobol(log2_draws: int = 17) -> Estimator:
    """The mean likelihood over scrambled Sobol draws from the prior."""

    @jax.jit
    def both(u: Array, dx: Array, v: Array) -> Array:
        def block(quantiles: Array) -> Array:
            return jnp.stack([logsumexp(of_draws(ndtri(quantiles), sign * dx, v)) for sign in (1, -1)])

        return logsumexp(jax.lax.map(block, u.reshape(-1, 1024, DIMENSION)), 0) - np.log(len(u))

    def estimate(dx: Vector, v: Vector, seed: int) -> tuple[float, float]:
        log_m1, log_m0 = both(qmc.Sobol(DIMENSION, seed=seed).random_base2(log2_draws), dx, v).tolist()
        return log_m1, log_m0

    return estimate


def importance(mixtures: list[list[dict[str, Any]]], draws: int) -> Estimator:
    """Plain importance sampling from a given mixture of Student-t laws for each outcome, 0 then 1."""
    compiled = jax.jit(of_draws)

    def log_m(x: Vector, v: Vector, mixture: list[dict[str, Any]], random: np.random.Generator) -> float:
        laws = [multivariate_t(part["mean"], part["covariance"], df=8) for part in mixture]
        shares = np.array([part["share"] for part in mixture])
        counts = random.multinomial(draws, shares)
        z = np.vstack([law.rvs(count, random) for law, count in zip(laws, counts, strict=True) if count])
        log_proposal = special.logsumexp([law.logpdf(z) for law in laws], axis=0, b=shares[:, None])
        values = np.concatenate([compiled(block, x, v) for block in np.split(z, draws // 256)])
        return float(special.logsumexp(values + norm.logpdf(z).sum(axis=1) - log_proposal, b=1 / draws))

    def estimate(dx: Vector, v: Vector, seed: int) -> tuple[float, float]:
        random = np.random.default_rng(seed)
        return log_m(dx, v, mixtures[1], random), log_m(-dx, v, mixtures[0], random)

    return estimate


def kernel(draws: int, calls: int) -> Estimator:
    """Only for timing: `calls` evaluations of `draws` ready-made draws under one outcome."""
    z = jax.random.normal(jax.random.key(0), (draws, DIMENSION))
    compiled = jax.jit(of_draws)

    def estimate(dx: Vector, v: Vector, seed: int) -> tuple[float, float]:
        x, volume = jnp.asarray(dx), jnp.asarray(v)
        for _ in range(calls):
            compiled(z, x, volume).block_until_ready()
        return 0, 0

    return estimate


if __name__ == "__main__":
    serve({"blackjax": tempered_smc, "sobol": sobol, "importance": importance, "jax_kernel": kernel})
