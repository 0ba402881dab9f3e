"""A switching Kalman filter in jax, as a user might write in place of pmbip's. Prints its nanoseconds a bar.

log-odds = fair + pressure + noise, with five kinds of bar under Kim's filter. It reads neither quotes nor times.
"""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit, logsumexp

# By kind: a small step of the fair price, a large one, a stray print, pressure, a jump.
GATE = jnp.array([-1.1, -1.29, -5.08, -2.16, -3.94])[:, None]
GATE_BY_VOLUME = jnp.array([0.03, 0.34, 0.33, 0.07, 0.44])[:, None]
STEP = jnp.array([0.45, 2.34, 0.45, 0.45, 0.45])[:, None]  # in units of the recent news
JUMP = jnp.array([0, 0, 0, 0, 0.78])[:, None]
STRAY = jnp.array([0, 0, 0.93, 0, 0])[:, None]
PUSH = jnp.array([0, 0, 0, 2.3, 0])[:, None]
DECAY, FIRST_NEWS, NEWS_MEMORY, TICK = 0.04, 0.06, 0.69, 0.01


def probability(mean: jax.Array, variance: jax.Array) -> jax.Array:
    return jax.nn.sigmoid(mean / jnp.sqrt(1 + jnp.pi * variance / 8))


def step(state: tuple, bar: tuple) -> tuple:
    log_weight, fair, push, var_fair, covariance, var_push, news = state  # kind x market
    x, log_volume = bar
    scale = jnp.minimum(news, 1.5) + 0.001
    new_fair, new_push = ((STEP * scale) ** 2 + JUMP**2)[:, None], ((PUSH * scale) ** 2)[:, None]
    p = jax.nn.sigmoid((jnp.exp(log_weight) * fair).sum(0))
    noise = ((TICK / jnp.maximum(p * (1 - p), 0.02)) ** 2 / 12 + STRAY**2)[:, None]

    # Stretching the mean keeps the probability a martingale. A drift of variance * (p - 1/2) blows up on jumps.
    fair = fair * jnp.sqrt(1 + jnp.pi * new_fair / (8 + jnp.pi * var_fair))
    push, covariance = DECAY * push, DECAY * covariance
    var_fair, var_push = var_fair + new_fair, DECAY**2 * var_push + new_push

    error, variance = x - fair - push, var_fair + 2 * covariance + var_push + noise  # kind x last kind x market
    gain_fair, gain_push = (var_fair + covariance) / variance, (var_push + covariance) / variance
    gate = jax.nn.log_softmax(GATE + GATE_BY_VOLUME * log_volume, 0)[:, None]
    joint = gate + log_weight - 0.5 * (jnp.log(2 * jnp.pi * variance) + error**2 / variance)
    by_kind = logsumexp(joint, 1)
    log_density = logsumexp(by_kind, 0)

    def merged(values: jax.Array) -> jax.Array:
        return (jnp.exp(joint - by_kind[:, None]) * values).sum(1)

    fairs, pushes = fair + gain_fair * error, push + gain_push * error
    fair, push = merged(fairs), merged(pushes)
    off_fair, off_push = fairs - fair[:, None], pushes - push[:, None]
    var_fair = merged(var_fair - gain_fair**2 * variance + off_fair**2)
    covariance = merged(covariance - gain_fair * gain_push * variance + off_fair * off_push)
    var_push = merged(var_push - gain_push**2 * variance + off_push**2)

    log_weight, share = by_kind - log_density, new_fair / variance
    size = (jnp.exp(log_weight) * merged(jnp.sqrt((share * error) ** 2 + new_fair * (1 - share)))).sum(0)
    state = log_weight, fair, push, var_fair, covariance, var_push, NEWS_MEMORY * news + (1 - NEWS_MEMORY) * size
    return state, (jnp.exp(log_weight) * probability(fair, var_fair)).sum(0)


@jax.jit
def fair_price(price: jax.Array, volume: jax.Array) -> jax.Array:
    """P(YES) after each traded bar but the first, for arrays of market x bar."""
    x = logit(jnp.clip(price, 0.005, 0.995)).T
    relative = volume * jnp.cumsum(volume > 0, 1) / jnp.maximum(jnp.cumsum(volume, 1), 1e-9)
    log_volume = jnp.log((0.05 + jnp.minimum(relative, 20)) / 1.05).T
    full = partial(jnp.full, (5, len(price)), dtype=x.dtype)
    state = full(-np.log(5)), full(0) + x[0], full(0), full(0.1), full(0), full(1e-6), full(FIRST_NEWS)[0]
    return jax.lax.scan(step, state, (x[1:], log_volume[1:]))[1].T


def nanoseconds_a_bar(markets: int) -> float:
    random = np.random.default_rng(0)
    prices = jax.nn.sigmoid(random.normal(0, 0.1, (markets, 101)).cumsum(1)).round(2)
    volumes = jnp.asarray(random.gamma(2, 0.5, prices.shape))
    times = []
    for _ in range(6):
        start = time.process_time()
        fair_price(prices, volumes).block_until_ready()
        times.append(time.process_time() - start)
    return min(times) / markets / 100 * 1e9


if __name__ == "__main__":
    print(min(nanoseconds_a_bar(markets) for markets in (64, 512, 4096)))
