"""What reading events together costs on one core, and gains on real sets: python benchmarks/events.py [speed|gain]"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import SHARED, best_seconds, pin_to_one_core
from scipy.special import expit, logit, ndtr

import pmbip

BARS = 100
SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)


def events(shape, contracts, markets=6000):
    """Noisy prices of a normal quantity whose mean wanders, in Arrow lists as the readers give them."""
    random, count = np.random.default_rng(0), markets // contracts
    edges = np.r_[-np.inf, np.linspace(-2, 2, contracts - (shape != "ladder")), np.inf]
    lower, upper = (edges[1:-1], np.full(contracts, np.inf)) if shape == "ladder" else (edges[:-1], edges[1:])
    mean = random.normal(0, 0.05, (count, 1, BARS)).cumsum(axis=2)
    truth = (ndtr(upper[:, None] - mean) - ndtr(lower[:, None] - mean)).clip(1e-4, 1 - 1e-4).ravel()
    columns = {"price": expit(random.normal(logit(truth), 0.1)), "volume": random.gamma(2, 0.5, len(truth))}
    offsets = np.arange(count * contracts + 1) * BARS
    lists = {name: pa.LargeListArray.from_arrays(offsets, values) for name, values in columns.items()}
    X = pa.table(lists).to_pandas(types_mapper=pd.ArrowDtype)
    X["event_id"] = np.repeat([f"event {i}" for i in range(count)], contracts)
    X["event_kind"] = "nested" if shape == "ladder" else "exclusive"
    return X if shape == "field" else X.assign(lower=np.tile(lower, count), upper=np.tile(upper, count))


def speed():
    """CPU nanoseconds a bar."""
    pin_to_one_core()
    cases = {f"{shape} of {n}": events(shape, n) for shape in ("field", "brackets", "ladder") for n in (6, 500)}
    cases["one ladder of 6"] = events("ladder", 6, markets=6)
    rows = {}
    for name, X in cases.items():
        alone, some = X.drop(columns="event_kind"), slice(0, 1500)
        jobs = {
            "infer, alone": (pmbip.infer, alone),
            "infer": (pmbip.infer, X),
            "distribution": (pmbip.event_distribution, X),
            "summary": (pmbip.event_summary, X),
            "path, alone": (pmbip.posterior_path, alone[some]),
            "path": (pmbip.posterior_path, X[some]),
        }
        rows[name] = {job: 1e9 * best_seconds(partial(*call)) / (BARS * len(call[1])) for job, call in jobs.items()}
    return pd.DataFrame(rows).T.round()


def cut(folder, X, share):
    """X as it stood when this share of each event's time had passed."""
    first, last = (pd.Series([times[at] for times in X["time"]], X.index).groupby(X["event_id"]) for at in (0, -1))
    start, end = first.transform("min"), last.transform("max")
    return pmbip.read_histories(
        folder / "bars.parquet", markets=folder / "markets.csv", until=start + share * (end - start)
    )


def gain():
    """Log loss with siblings over log loss without, fitted on the earlier half of the events, on the later half."""
    rows = {}
    for folder in sorted((SHARED / "markets").glob("*/")):
        X, y = pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv")
        if "event_kind" not in X or not X["event_id"][X["event_kind"].notna()].duplicated().any():
            continue
        ends = X["event_time"].groupby(X["event_id"]).min().sort_values(kind="stable")
        is_early = X["event_id"].isin(ends.index[: len(ends) // 2])
        tests = [part[part.index.isin(X.index[~is_early])] for part in (cut(folder, X, share) for share in SHARES)]
        losses = []
        for dropped in ([], ["event_kind"]):
            estimator = pmbip.MarketOutcomeEstimator().fit(X[is_early].drop(columns=dropped), y[is_early])
            table = pd.concat([estimator.evidence(part.drop(columns=dropped)) for part in tests])
            miss = (1 - y[table.index].to_numpy() - table["probability"].clip(0.005, 0.995)).abs()
            losses.append(-np.log(miss).groupby(X["event_id"][table.index].to_numpy()).sum())
        together, apart = (loss / loss.mean() for loss in losses)
        rows[folder.name] = {"ratio": losses[0].sum() / losses[1].sum(), "error": (together - apart).sem()}
    return pd.DataFrame(rows).T.round(4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("speed", "gain"), default="speed")
    with warnings.catch_warnings(action="ignore"):
        print({"speed": speed, "gain": gain}[parser.parse_args().part]().to_string())
