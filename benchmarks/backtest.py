"""How often a backtest claims a win, where there is none and where there is one: python benchmarks/backtest.py JOB

false_wins    the price is exactly right: 12 to 200 events, three ranges of price, with and without a shared shock
power         outcomes follow twice the price's log-odds, on 600 events
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit, logit, ndtr

import pmbip

PRICES = {"favourites": (0.9, 0.99), "even": (0.3, 0.7), "longshots": (0.02, 0.15)}
#: The correlation of the surprises of a day's events.
SHOCKS = {"independent": 0.0, "shared shock": 0.5}
BARS = 8


def venue(count, prices, per_day, correlation, seed, slope=1.0):
    """Hourly histories with quotes. With a slope of 1, every price along them is the probability of YES."""
    random = np.random.default_rng(seed)
    price = np.empty((count, BARS))
    price[:, 0] = random.uniform(*prices, count)
    for bar in range(1, BARS):
        last = price[:, bar - 1]
        price[:, bar] = last + 0.15 * last * (1 - last) * random.uniform(-1.7, 1.7, count)
    days = np.arange(count) // per_day
    surprise = np.sqrt(correlation) * random.normal(size=count)[days] + np.sqrt(1 - correlation) * random.normal(
        size=count
    )
    y = (ndtr(surprise) < expit(slope * logit(price[:, -1]))).astype(int)
    times = np.datetime64("2025-01-01", "us") + (24 * days[:, None] + np.arange(BARS)).astype("m8[h]")
    half = 0.02 * price * (1 - price)
    lists = {"price": price, "bid": price - half, "ask": price + half, "volume": np.ones_like(price), "time": times}
    offsets = BARS * np.arange(count + 1)
    columns = {name: pa.LargeListArray.from_arrays(offsets, values.ravel()) for name, values in lists.items()}
    return pa.table(columns | {"event_time": times[:, -1]}), y


def wins(X, y):
    """Whether the backtest claims to beat each baseline, and to profit with no fee. Too few outcomes claim nothing."""
    try:
        result = pmbip.backtest(pmbip.MarketOutcomeEstimator(n_jobs=1), X, y, fee=0)
    except ValueError as error:
        if "1 class" not in str(error) and "both outcomes" not in str(error):
            raise
        return dict.fromkeys(("price", "mid", "recalibration", "profit", "any"), False)
    found = (result.findings.loc["all", "finding"] == "better").to_dict()
    found["profit"] = result.profit.loc["all", "finding"] == "better"
    return found | {"any": any(found.values())}


def false_wins(runs):
    rates = {}
    for cell, (count, prices, shock) in enumerate(product((12, 20, 60, 200), PRICES, SHOCKS)):
        per_day = max(count // 20, 2) if SHOCKS[shock] else 1
        found = [wins(*venue(count, PRICES[prices], per_day, SHOCKS[shock], (cell, run))) for run in range(runs)]
        rates[count, prices, shock] = pd.DataFrame(found).mean()
    print(pd.DataFrame(rates).T.to_string(float_format="{:.1%}".format))


def power(runs):
    for prices, per_day in product(((0.1, 0.9), (0.3, 0.7)), (1, 6)):
        found = pd.DataFrame([wins(*venue(600, prices, per_day, 0, run, slope=2)) for run in range(runs)]).mean()
        print(f"first prices {prices}, {per_day} a day: {found.round(2).to_dict()}", flush=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (false_wins, power)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--runs", type=int, default=200, help="in each cell")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "the last prices do not clearly favour")
    jobs[arguments.job](arguments.runs)
