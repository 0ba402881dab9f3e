"""What an outside forecast costs when it is useless, and gains when it is useful: python benchmarks/outside.py

Each case is fitted on 500 simulated events, many times, and scored on fresh ones. `change` is the change in log loss
against the same fit without the forecast. `share` is pmbip's gain on the last price over that of a logistic regression
of the right form: on the two log-odds, or for exclusive contracts a conditional one on the two log probabilities.
"""

import argparse

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, ndtr, softmax

import pmbip

BARS, CONTRACTS = 12, 6


def lists(values):
    return pd.arrays.ArrowExtensionArray(pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1]))


def walk(random, count):
    """Exactly right log-odds: each step is a log likelihood ratio."""
    first = random.normal(0, 1, count)
    y = random.random(count) < expit(first)
    steps = evidence(random, y[:, None], 0.25, (count, BARS - 1))
    return np.c_[first, first[:, None] + steps.cumsum(axis=1)], y


def evidence(random, y, size, shape):
    return (y - 0.5) * size**2 + size * random.normal(size=shape)


def single(forecast):
    """Markets with no sibling. forecast(random, log-odds, y) gives a value for each market or for each bar."""

    def make(random, count):
        z, y = walk(random, count)
        mine = expit(forecast(random, z, y))
        last = mine if mine.ndim == 1 else mine[:, -1]
        X = pd.DataFrame({"price": lists(expit(z)), "mine": mine if mine.ndim == 1 else lists(mine)})
        return X, y, np.c_[np.ones(count), z[:, -1], logit(last.clip(0.01 * (last == 0), 1 - 0.01 * (last == 1)))]

    return make


def informed(size):
    """It knows what the market knows, and more."""
    return lambda random, z, y: z[:, -1] + evidence(random, y, size, len(y))


def noisy_market(random, count):
    """The price and the forecast both miss the truth, by lasting errors."""
    truth, y = walk(random, count)
    z, mine = truth + random.normal(0, 0.7, (count, 1)), truth[:, -1] + random.normal(0, 0.7, count)
    return pd.DataFrame({"price": lists(expit(z)), "mine": expit(mine)}), y, np.c_[np.ones(count), z[:, -1], mine]


def field(size):
    def make(random, count):
        first = random.normal(0, 0.8, (count, CONTRACTS))
        y = np.eye(CONTRACTS)[(first + random.gumbel(size=first.shape)).argmax(axis=1)] > 0
        steps = evidence(random, y[..., None], 0.15, (*y.shape, BARS))
        scores = first[..., None] + steps.cumsum(axis=2)
        news = evidence(random, y, size, y.shape) if size else random.normal(0, 0.7, y.shape)
        price, mine = softmax(scores, axis=1).reshape(-1, BARS), softmax(scores[..., -1] + news, axis=1).ravel()
        events = {"event_id": np.arange(count).repeat(CONTRACTS), "event_kind": "exclusive"}
        return (
            pd.DataFrame({"price": lists(price), "mine": mine} | events),
            y.ravel(),
            np.log(np.c_[price[:, -1], mine]),
        )

    return make


def ladder(is_useful):
    """A normal quantity, a third of whose remaining variance a useful forecast knows."""

    def make(random, count):
        strikes = np.linspace(-1.5, 1.5, CONTRACTS)[:, None]
        means = random.normal(0, 0.2, (count, 1, BARS)).cumsum(axis=2)
        known, unknown, noise = random.normal(0, np.sqrt([1 / 3, 2 / 3, 1 / 3]), (count, 1, 1, 3)).transpose(3, 0, 1, 2)
        price = ndtr((means - strikes) / np.sqrt(1 + 0.04 * np.arange(BARS)[::-1])).reshape(-1, BARS)
        last = means[..., -1:] - strikes
        mine = ndtr((last + (known if is_useful else noise)) / np.sqrt(2 / 3)).ravel()
        events = {"event_id": np.arange(count).repeat(CONTRACTS), "event_kind": "nested"}
        X = pd.DataFrame({"price": lists(price), "mine": mine, "lower": np.tile(strikes.ravel(), count)} | events)
        design = np.c_[np.ones(len(X)), logit(price[:, -1]), logit(mine.clip(1e-9, 1 - 1e-9))]
        return X, (last + known + unknown > 0).ravel(), design

    return make


def by_bar(forecast):
    return lambda random, z, y: np.repeat(forecast(random, z, y)[:, None], BARS, axis=1)


CASES = {
    "useless: noise": single(lambda random, z, y: random.normal(0, 1.3, len(y))),
    "useless: the price with noise": single(lambda random, z, y: z[:, -1] + random.normal(0, 0.5, len(y))),
    "useless: the same at every bar": single(lambda random, z, y: z + random.normal(0, 0.5, z.shape)),
    "useless: the first price": single(by_bar(lambda random, z, y: z[:, 0])),
    "useless: 0 or 1 at random": single(lambda random, z, y: random.choice([-np.inf, np.inf], len(y))),
    "useless: exclusive contracts": field(0),
    "useless: a ladder": ladder(False),
    "knows a little more": single(informed(0.4)),
    "knows much more": single(informed(1.2)),
    "independent of the market": single(lambda random, z, y: evidence(random, y, 0.8, len(y))),
    "biased and too bold": single(lambda *given: 1 + 2.5 * informed(0.8)(*given)),
    "20 votes, often all one way": single(lambda r, z, y: logit(r.binomial(20, expit(informed(1.2)(r, z, y))) / 20)),
    "knows more at every bar": single(lambda random, z, y: z + evidence(random, y, 0.8, len(y))[:, None]),
    "knew the last price from the start": single(by_bar(informed(0.8))),
    "as noisy as the price": noisy_market,
    "exclusive contracts": field(0.6),
    "a ladder": ladder(True),
}


def log_loss(log_odds, y):
    return np.mean(np.logaddexp(0, log_odds) - y * log_odds)


def regression(design, y, unseen):
    """The log-odds at `unseen` of the maximum likelihood fit. A design with no intercept is for exclusive contracts."""
    if design.shape[1] == 3:
        return unseen @ minimize(lambda b: log_loss(design @ b, y), [0, 1, 0]).x

    def shares(table, b):
        return log_softmax((table @ b).reshape(-1, CONTRACTS), axis=1).ravel()

    return logit(np.exp(shares(unseen, minimize(lambda b: -shares(design, b)[y].mean(), [1, 0]).x)))


def score(make, events, repeats):
    random = np.random.default_rng(0)
    X_new, y_new, unseen = make(random, 20_000 // (len(make(random, 1)[0])))
    losses, weights = [], []
    for _ in range(repeats):
        X, y, design = make(random, events)
        fitted = pmbip.MarketOutcomeEstimator(outside=["mine"], n_jobs=1).fit(X, y)
        forecasts = [fitted.decision_function(table) for table in (X_new, X_new.assign(mine=np.nan))]
        losses.append([log_loss(z, y_new) for z in (*forecasts, regression(design, y, unseen))])
        weights.append(fitted.outside_.loc["mine", ["estimate", "se"]])
    ours, alone, peer = np.mean(losses, axis=0)
    price = log_loss(logit(np.array([prices[-1] for prices in X_new["price"]])), y_new)
    weights = pd.DataFrame(weights, dtype=float)
    return {
        "change %": 100 * (ours / alone - 1),
        "worst %": max(100 * (row[0] / row[1] - 1) for row in losses),
        "regression %": 100 * (peer / price - 1),
        "share": (price - ours) / (price - peer) if peer < price else np.nan,
        "weight": weights["estimate"].mean(),
        "its sd": weights["estimate"].std(),
        "stated se": weights["se"].mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=30)
    args = parser.parse_args()
    rows = {name: score(make, args.events, args.repeats) for name, make in CASES.items()}
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
