"""How often a backtest claims a win, where there is none and where there is one: python benchmarks/backtest.py JOB

false_wins    the price is exactly right: 12 to 200 events, three ranges of price, with and without a shared shock
hindsight     the price is exactly right, and 200 histories invite a look ahead: deadlines, barriers, stale quotes...
power         outcomes follow twice the price's log-odds, on 600 events
coverage      how often the intervals of calibration() hold the truth, where the price is exactly right
"""

import argparse
import warnings
from functools import partial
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


def walks(count, random, bars=30):
    """Right prices, to the cent, that a Gaussian walk ends above 0; and the outcomes."""
    walk = random.normal(0, 0.7, (count, 1)) + random.normal(0, bars**-0.5, (count, bars)).cumsum(axis=1)
    return ndtr(walk / np.sqrt(2 - np.arange(1, bars + 1) / bars)), walk[:, -1] + random.normal(size=count) > 0


def daily(price, lengths=None, closes=None, **lists):
    """Markets that open a day apart, with their first `lengths` bars. Each event_time is the last of those."""
    count, bars = price.shape
    lengths = np.full(count, bars) if lengths is None else lengths
    times = np.datetime64("2020-01-01", "us") + (np.arange(count)[:, None] + np.arange(bars)).astype("m8[D]")
    lists |= {"price": price.round(2).clip(0.01, 0.99), "volume": np.full(price.shape, 10.0), "time": times}
    lists = {"bid": lists["price"] - 0.005, "ask": lists["price"] + 0.005} | lists
    X = pd.DataFrame(
        {name: [row[:end] for row, end in zip(rows, lengths, strict=True)] for name, rows in lists.items()}
    )
    X["event_time"] = times[np.arange(count), lengths - 1]
    return X if closes is None else X.assign(close_time=times[:, 0] + np.asarray(closes).astype("m8[D]"))


def deadlines(count, random, bars=60):
    """Will it happen by a day from 20 to 60, at a steady hazard? The history ends before the news."""
    hazard, closes = random.uniform(0.003, 0.04, count), random.integers(20, bars + 1, count)
    day, left = random.geometric(hazard), (closes[:, None] - np.arange(bars)).clip(0)
    return daily(1 - (1 - hazard[:, None]) ** left, np.minimum(day, closes), closes), day <= closes


def barriers(count, random, bars=40):
    """Will a Brownian motion touch a level? The history ends at the last bar before it does."""
    gap = random.uniform(2, 9, (count, 1)) + np.c_[np.zeros(count), random.normal(size=(count, bars))].cumsum(axis=1)
    touches = random.random((count, bars)) < np.exp(-2 * (gap[:, :-1] * gap[:, 1:]).clip(0))
    y = touches.any(axis=1)
    price = 2 * ndtr(-np.abs(gap[:, :-1]) / np.sqrt(bars - np.arange(bars)))
    return daily(price, np.where(y, touches.argmax(axis=1) + 1, bars), bars), y


def early_settlement(count, random, bars=40):
    """A fair walk in steps of 10 points, which ends at the last bar before it reaches 0 or 1."""
    steps = np.c_[random.integers(2, 9, count), random.choice([-1, 1], (count, bars))].cumsum(axis=1)
    is_out = (steps <= 0) | (steps >= 10)
    lengths = np.where(is_out.any(axis=1), is_out.argmax(axis=1), bars)
    return daily(steps[:, :-1] / 10, lengths, bars), random.random(count) < steps[np.arange(count), lengths] / 10


def resting_results(count, random):
    """The result comes out at a random bar, and the price then rests a tick from it until the close."""
    price, y = walks(count, random)
    is_known = np.arange(30) >= random.integers(3, 30, (count, 1))
    return daily(np.where(is_known, y[:, None], price)), y


def stale_quotes(count, random, lag=None):
    """The prints are right. The quotes freeze at the fourth bar, or follow some bars behind."""
    price, y = walks(count, random)
    bars = np.arange(30)
    mid = price.round(2).clip(0.02, 0.98)[:, bars.clip(max=3) if lag is None else (bars - lag).clip(0)]
    return daily(price, bid=mid - 0.01, ask=mid + 0.01), y


def copies(count, random):
    price, y = walks(40, random)
    X = daily(price)[["price", "volume"]].rename_axis("market_id")
    return pd.concat([X] * (count // 40)), np.tile(y, count // 40)


def any_form_of_time(count, random):
    """Ten bars after event_time show the result. Each of the two columns of times has a form drawn at random."""
    price, y = walks(count, random)
    X = daily(np.c_[price, np.repeat(np.where(y, 0.9, 0.1)[:, None], 10, axis=1)])
    of_bars, of_events = (list(TIME_FORMS.values())[form] for form in random.integers(len(TIME_FORMS), size=2))
    times = np.stack(X["time"])
    return X.assign(time=list(of_bars(times)), event_time=of_events(times[:, 29])), y


def without(make, *columns):
    def less(count, random):
        X, y = make(count, random)
        return X.drop(columns=list(columns)), y

    return less


def moved_closes(count, random):
    """Deadlines whose close_time is the day of the news, as some venues rewrite it."""
    X, y = deadlines(count, random)
    return X.assign(close_time=X["event_time"] + pd.Timedelta(days=1)).drop(columns="event_time"), y


def resolved_so_far(count, random):
    """Deadlines that open within 70 days. Only those that had resolved by the 75th are in the data."""
    X, y = deadlines(2 * count, random)
    shifts = (random.integers(70, size=len(X)) - np.arange(len(X))).astype("m8[D]")
    X["time"] = [times + shift for times, shift in zip(X["time"], shifts, strict=True)]
    X = X.assign(event_time=X["event_time"] + shifts, close_time=X["close_time"] + shifts)
    is_resolved = (X["event_time"] < np.datetime64("2020-01-01") + 75).to_numpy()
    return X[is_resolved], y[is_resolved]


TIME_FORMS = {
    "timestamps": lambda times: times,
    "seconds": lambda times: times.astype(np.int64) / 1e6,
    "milliseconds": lambda times: times.astype(np.int64) // 1000,
    "nanoseconds": lambda times: times.astype(np.int64) * 1000,
    "text": lambda times: np.datetime_as_string(times, "s", "UTC").astype(object),
}
TRAPS = {
    "deadlines": deadlines,
    "deadlines, no close_time": without(deadlines, "close_time"),
    "deadlines, no times": without(deadlines, "close_time", "event_time", "time"),
    "barriers": barriers,
    "early settlement": early_settlement,
    "resting results": resting_results,
    "frozen quotes": stale_quotes,
    "late quotes": partial(stale_quotes, lag=3),
    "copies": copies,
    "forms of time": any_form_of_time,
    "moved closes": moved_closes,
    "resolved so far": resolved_so_far,
}


def wins(X, y, **settings):
    """Whether the backtest claims to beat each baseline, and to profit with no fee. Too few outcomes claim nothing."""
    try:
        result = pmbip.backtest(pmbip.MarketOutcomeEstimator(n_jobs=1), X, y, fee=0, **settings)
    except ValueError as error:
        if "1 class" not in str(error) and "both outcomes" not in str(error):
            raise
        return dict.fromkeys(("price", "mid", "recalibration", "profit", "any"), False)
    found = (result.findings.droplevel("horizon")["finding"] == "better").to_dict()
    found["profit"] = result.profit["finding"].iloc[0] == "better"
    return found | {
        "any": any(found.values()),
        "gap": (result.predictions["model"] - result.predictions["price"]).mean(),
    }


def false_wins(runs):
    rates = {}
    for cell, (count, prices, shock) in enumerate(product((12, 20, 60, 200), PRICES, SHOCKS)):
        per_day = max(count // 20, 2) if SHOCKS[shock] else 1
        found = [wins(*venue(count, PRICES[prices], per_day, SHOCKS[shock], (cell, run))) for run in range(runs)]
        rates[count, prices, shock] = pd.DataFrame(found).mean()
    print(pd.DataFrame(rates).T.to_string(float_format="{:.1%}".format))


def hindsight(runs):
    """The gap is the mean of the held-out forecast less the price."""
    for cell, (name, make) in enumerate(TRAPS.items()):
        found = pd.DataFrame([wins(*make(200, np.random.default_rng([cell, run]))) for run in range(runs)]).mean()
        print(f"{name}: {found.round(4).to_dict()}", flush=True)


def coverage(runs):
    """Of the intervals that are given. The Brier score's truth is the mean of price (1 - price)."""
    cases = {name: (TRAPS[name], 300) for name in ("deadlines", "barriers", "early settlement")}
    for count, prices, shock in product((60, 400), PRICES, SHOCKS):
        per_day = max(count // 30, 2) if SHOCKS[shock] else 1
        make = partial(venue, prices=PRICES[prices], per_day=per_day, correlation=SHOCKS[shock])
        cases[f"{count} {prices}, {shock}"] = (lambda count, random, make=make: make(count, seed=random), count)
    for cell, (name, (make, count)) in enumerate(cases.items()):
        found = []
        for run in range(runs):
            X, y = make(count, np.random.default_rng([cell, run]))
            if np.all(y) or not np.any(y):
                continue
            result = pmbip.calibration(X, y)
            row, price = result.summary.iloc[0], result.prices["price"]
            truths = {"slope": 1, "intercept": 0, "bias": 0, "brier": (price * (1 - price)).mean()}
            holds = {
                key: float(row[f"{key}_lower"] <= truth <= row[f"{key}_upper"])
                for key, truth in truths.items()
                if row[f"{key}_lower"] == row[f"{key}_lower"]
            }
            found.append(
                holds | {"bins": result.bins.eval("lower <= probability <= upper").mean(), "given": "slope" in holds}
            )
        print(f"{name}: {pd.DataFrame(found).mean().round(3).to_dict()}", flush=True)


def power(runs):
    for prices, per_day in product(((0.1, 0.9), (0.3, 0.7)), (1, 6)):
        found = pd.DataFrame([wins(*venue(600, prices, per_day, 0, run, slope=2)) for run in range(runs)]).mean()
        print(f"first prices {prices}, {per_day} a day: {found.round(2).to_dict()}", flush=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (false_wins, hindsight, power, coverage)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--runs", type=int, default=200, help="in each cell")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "the last prices do not clearly favour")
    warnings.filterwarnings("ignore", ".*(close_time foretells|ended early)")
    jobs[arguments.job](arguments.runs)
