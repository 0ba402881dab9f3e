"""Events with known answers."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

NAN = np.nan


def steady(prices, kind="exclusive", lower=NAN, upper=NAN, bars=30, event="e"):
    """An event whose contracts trade at these prices in every bar."""
    return pd.DataFrame(
        {
            "price": [np.full(bars, price) for price in prices],
            "volume": [np.full(bars, 10.0) for _ in prices],
            "event_id": event,
            "event_kind": kind,
            "lower": lower,
            "upper": upper,
        },
        index=pd.Index([f"{event}{i}" for i in range(len(prices))], name="market_id"),
    )


def ranges(shape, strikes):
    """The lower and upper bounds of a shape's contracts, and their kinds."""
    count = len(strikes)
    above, below = (strikes, np.full(count, NAN)), (np.full(count, NAN), strikes)
    brackets = np.r_[NAN, strikes], np.r_[strikes, NAN]
    lower, upper = {
        "above": above,
        "below": below,
        "both": np.where(np.arange(count) % 2, above, below),
        "brackets": brackets,
        "field": brackets,
        "mixed": np.c_[np.array(brackets), np.array(above)],
    }[shape]
    exclusive = np.arange(len(lower)) < (count + 1) * (shape in {"brackets", "field", "mixed"})
    return lower, upper, np.where(exclusive, "exclusive", "nested")


SHAPES = ("field", "brackets", "above", "below", "both", "mixed")


def simulated(shape, n_events, seed, strikes=5, bars=20, noise=0.15, ragged=False, spacing=0.8):
    """Events on a quantity whose mean is a random walk. Returns X, the outcomes, each event's quantity and the truth.

    After the last bar the quantity is Normal(mean, 1). The truth is each contract's probability then. With `ragged`,
    contracts begin late, end early and skip bars.
    """
    random = np.random.default_rng(seed)
    lower, upper, kinds = ranges(shape, spacing * (np.arange(strikes) - (strikes - 1) / 2))
    low, high = np.nan_to_num(lower, nan=-np.inf)[:, None], np.nan_to_num(upper, nan=np.inf)[:, None]
    step = 0.5 / np.sqrt(bars)
    sd = np.sqrt(1 + step**2 * np.arange(bars)[::-1])
    rows, quantities = [], []
    for event in range(n_events):
        mean = random.normal(0, step, bars).cumsum()
        quantities.append(quantity := random.normal(mean[-1]))
        truth = (ndtr((high - mean) / sd) - ndtr((low - mean) / sd)).clip(1e-5, 1 - 1e-5)
        prices = expit(logit(truth) + random.normal(0, noise, truth.shape))
        for i, price in enumerate(prices):
            kept = np.sort(random.choice(bars, random.integers(1, bars), replace=False)) if ragged else np.arange(bars)
            row = {"market_id": f"{shape}{event}-{i}", "event_id": f"{shape}{event}", "event_kind": kinds[i]}
            row |= {"price": price[kept], "volume": random.gamma(2, 5, len(kept)), "time": 3600.0 * kept}
            row |= {"lower": NAN, "upper": NAN} if shape == "field" else {"lower": lower[i], "upper": upper[i]}
            rows.append(row | {"outcome": int(low[i, 0] < quantity <= high[i, 0]), "truth": truth[i, -1]})
    X = pd.DataFrame(rows).set_index("market_id")
    outcomes, truths = X.pop("outcome"), X.pop("truth")
    return X, outcomes, np.array(quantities), truths


def every_shape(n_events=4, seed=0, **settings):
    parts = [simulated(shape, n_events, seed + i, **settings)[:2] for i, shape in enumerate(SHAPES)]
    return pd.concat([X for X, _ in parts]), pd.concat([y for _, y in parts])


def until(X, time):
    """X as it stood then."""
    counts = [int((times <= time).sum()) for times in X["time"]]
    lists = {name: [cell[:n] for cell, n in zip(X[name], counts, strict=True)] for name in ("price", "volume", "time")}
    return X.assign(**lists)[np.array(counts) > 0]


def alone(X):
    return X.drop(columns="event_kind")
