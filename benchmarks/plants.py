"""Episodes of many shapes, lengths and sizes, planted in a history; and simulated markets that hold none."""

import numpy as np
from scipy.special import expit, logit, ndtr

import pmbip

KINDS = ("round_trip", "churn", "news", "stray_print")


def _length(random, shortest, longest):
    return int(np.exp(random.uniform(np.log(shortest), np.log(longest + 1))))


def plant(history, kind, random):
    """One episode at a random place, sized by the market's own moves and volumes, and pointing toward one half."""
    x, volume = logit(history[0]), history[1].copy()
    longest = len(x) // 8
    size = random.uniform(5, 10) * np.sqrt(np.mean(np.diff(x) ** 2))
    if kind == "round_trip":
        rise, fall = (_length(random, 1, min(8, longest)) for _ in range(2))
        hold = np.ones(random.choice([0, 0, 1, 3]))
        shape = np.concatenate([np.arange(1, rise + 1) / rise, hold, np.arange(fall)[::-1] / fall])
        extra = random.choice([0, 1.5, 3, 5])
    elif kind == "churn":
        shape, extra = np.zeros(_length(random, 3, min(20, 2 * longest))), random.uniform(3, 12)
    elif kind == "news":
        rise = _length(random, 1, 3)
        shape, extra = np.arange(1, rise + 1) / rise, random.uniform(3, 12)
    else:
        shape, extra = np.ones(1), 0
    at = int(random.integers(3, len(x) - len(shape) - 4))
    size *= -np.sign(x[at] + 1e-9)
    x[at : at + len(shape)] += size * shape
    x[at + len(shape) :] += size * (kind == "news")
    volume[at : at + len(shape)] += extra * volume.mean() * random.gamma(8, 1 / 8, len(shape))
    return expit(x).round(2).clip(0.01, 0.99), volume


def empty_markets(count, periods, random):
    """Sets of markets in which nothing was planted, by name."""

    def markets(prices):
        return {"price": prices.round(2).clip(0.01, 0.99), "volume": random.lognormal(0, 1, prices.shape)}

    shape = count, periods + 1
    pace = np.exp(random.uniform(np.log(0.02), np.log(0.1), (count, 1)))
    yield "plain walk", markets(expit((pace * random.normal(size=shape)).cumsum(axis=1)))
    yield "Student-t(3) walk", markets(expit((0.6 * pace * random.standard_t(3, shape)).cumsum(axis=1)))
    # The exact probability that a Brownian motion ends above 0.
    yield "exact price", markets(ndtr(random.normal(size=shape).cumsum(axis=1) / np.arange(periods + 1, 0, -1) ** 0.5))
    for name in ("market", "paper"):
        model = getattr(pmbip.LatentTypeModel, name)()
        yield f"{name}()", pmbip.simulate(count, periods, model=model, random_state=int(random.integers(2**31)))[0]
