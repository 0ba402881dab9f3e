"""Episodes of many shapes, lengths and sizes, planted in a history of prices and volumes."""

import numpy as np
from scipy.special import expit, logit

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
