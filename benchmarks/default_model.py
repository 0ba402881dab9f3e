"""The default model's cost on one core, through Python, beside a filter in jax: python benchmarks/default_model.py

Every figure is CPU nanoseconds a traded bar: one with a trade, a move or a tight quote.
"""

import argparse
import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import SHARED, best_seconds, pin_to_one_core, run_script
from scipy.special import expit

import pmbip


def walks(markets, periods, quotes=False):
    """Random walks on a cent grid, in Arrow lists as the readers give them."""
    random = np.random.default_rng(0)
    price = (
        expit(random.normal(0, 1 / np.sqrt(periods), (markets, periods + 1)).cumsum(axis=1)).round(2).clip(0.01, 0.99)
    )
    columns = {"price": price, "volume": random.gamma(2, 0.5, price.shape)}
    if quotes:
        columns |= {"bid": price - 0.01, "ask": price, "time": random.exponential(60, price.shape).cumsum(axis=1)}
    offsets = np.arange(markets + 1) * (periods + 1)
    lists = {name: pa.LargeListArray.from_arrays(offsets, values.ravel()) for name, values in columns.items()}
    return pa.table(lists).to_pandas(types_mapper=pd.ArrowDtype), (random.random(markets) < price[:, -1]).astype(int)


def batches():
    yield "10,000 x 100", *walks(10_000, 100)
    yield "50,000 x 20", *walks(50_000, 20)
    yield "10,000 x 100, quotes and times", *walks(10_000, 100, quotes=True)
    yield "the paper's simulations (tilts)", *pmbip.simulate(10_000, 100, random_state=0)
    for folder in sorted((SHARED / "markets").glob("*/")):
        with warnings.catch_warnings(action="ignore"):
            X, y = pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv")
        yield folder.name, X, y


def live_cost(count):
    """A bar for each of `count` markets in one call, and the bytes that a saved market takes."""
    live, random = pmbip.LiveMarkets(n_jobs=1), np.random.default_rng(0)
    ids = pd.Index([f"market {i}" for i in range(count)])
    frames = [
        pd.DataFrame({"market_id": ids, "price": random.uniform(0.4, 0.6, count).round(2), "volume": 5.0})
        for _ in range(8)
    ]
    shuffled = [frame.sample(frac=1, random_state=random) for frame in frames]
    live.update(frames.pop())
    for name, queue in (("in the same order", frames), ("shuffled", shuffled)):
        print(
            f"LiveMarkets, {count:,} {name}: {best_seconds(lambda q=queue: live.update(q.pop()), 6) / count * 1e9:.0f}"
        )
    print(f"LiveMarkets: {len(pickle.dumps(live)) / count:.0f} bytes a market")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--no-peer", action="store_true")
    pin_to_one_core()
    if not parser.parse_args().no_peer:
        print(f"jax, at its best batch size: {float(run_script('jax', 'filter_in_jax.py')):.0f}")
    rows = {}
    for name, X, y in batches():
        bars = pmbip.infer(X)["n_periods"].sum()
        estimator = pmbip.MarketOutcomeEstimator()
        rows[name] = {
            "bars": bars,
            "fit": best_seconds(lambda e=estimator, X=X, y=y: e.fit(X[:3000], y[:3000]), 1)
            / min(3000 / len(X), 1)
            / bars
            * 1e9,
            "infer": best_seconds(lambda X=X: pmbip.infer(X), 5) / bars * 1e9,
            "predict_proba": best_seconds(lambda e=estimator, X=X: e.predict_proba(X), 5) / bars * 1e9,
        }
    print(pd.DataFrame(rows).T.round(1).to_string())
    for periods in (10_000, 100_000, 1_000_000):
        X = walks(1, periods)[0]
        print(f"one history of {periods:,}: {best_seconds(lambda X=X: pmbip.infer(X)) / periods * 1e9:.0f}")
    X = walks(1, 100)[0]
    print(f"one call on one history of 100: {best_seconds(lambda: pmbip.infer(X), 20) * 1e6:.0f} microseconds")
    live_cost(100_000)


if __name__ == "__main__":
    main()
