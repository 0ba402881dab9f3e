"""Simulated trades whose traders' types are known."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

INFORMED, ADVERSARIAL, WHALE = 1000, 2000, 3000


def tape(seed, n_markets=60, length=150, n_noise=100, *, n_skilled=0, skill=0.8, whale=None, impact=0.0):
    """Return trades and outcomes. Each fair price is a martingale, and takers pay a spread about it.

    Skilled traders are numbered from INFORMED and ADVERSARIAL. With probability `skill` they take the side of the next
    ten moves, or the other side. Every order moves the price for good by `impact` times the root of its size.
    The WHALE makes a share `whale` of the orders, 100 times as large as others and on one random side of each market.
    """
    random, shape = np.random.default_rng(seed), (n_markets, length)
    news = random.standard_t(4, shape) / np.sqrt(2)
    trader = random.choice(n_noise, shape, p=(weights := 1 / np.arange(3, n_noise + 3)) / weights.sum())
    side, size = random.choice([-1, 1], shape), random.lognormal(0, 1, shape)
    total = news.cumsum(axis=1)
    coming = np.sign(total[:, np.minimum(np.arange(length) + 10, length - 1)] - total + 1e-9)
    for first, sign in ((INFORMED, 1), (ADVERSARIAL, -1)) if n_skilled else ():
        is_theirs = random.random(shape) < 0.01 * n_skilled
        trader = np.where(is_theirs, first + random.integers(n_skilled, size=shape), trader)
        side = np.where(is_theirs & (random.random(shape) < skill), sign * coming, side)
    if whale:
        is_whale = random.random(shape) < whale
        trader, size = np.where(is_whale, WHALE, trader), np.where(is_whale, 100 * size, size)
        side = np.where(is_whale, random.choice([-1, 1], (n_markets, 1)), side)
    level = random.normal(0, 25, (n_markets, 1)) + total
    fair = ndtr((level + (impact * side * np.sqrt(size)).cumsum(axis=1)) / np.sqrt(900 + length - np.arange(length)))
    price = (fair + side * 0.02 * np.sqrt(fair * (1 - fair))).clip(0.001, 0.999).round(3)
    trades = pd.DataFrame(
        {
            "market_id": np.arange(n_markets).repeat(length),
            "time": pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(np.tile(range(length), n_markets), "min"),
            "price": price.ravel(),
            "size": size.ravel(),
            "taker_side": np.where(side.ravel() > 0, "yes", "no"),
            "trader": trader.ravel(),
        }
    )
    return trades, pd.Series(random.random(n_markets) < ndtr(level[:, -1] / np.sqrt(901))).astype(int)
