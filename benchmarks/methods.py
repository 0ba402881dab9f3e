"""The error and cost of each inference method, of the stream and of the posterior's tools, on one core.

python benchmarks/methods.py error [--horizon 100] [--markets 100] [--model paper] [--cache DIR]
python benchmarks/methods.py error --published    # the reference histories in $PMBIP_SHARED/evidence
python benchmarks/methods.py stream [--markets 5] [--model paper]
python benchmarks/methods.py tools [--horizon 100] [--markets 100] [--model paper]
"""

import argparse
import pickle
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, active_histories

import pmbip

METHODS = ["auto", "smc", "laplace", "vi"]
REFERENCE_TOL = 0.02
#: An error in log_bf of this many nats counts as bad. It can move a posterior by 7 points.
BAD = 0.3


def clocked(function, *args, **options):
    """The result, and the CPU seconds that it took."""
    start = time.process_time()
    result = function(*args, **options)
    return result, time.process_time() - start


def simulated(args, horizon):
    return getattr(pmbip.LatentTypeModel, args.model)(), active_histories(args.markets, horizon, args.seed)


def fresh_references(args):
    model, X = simulated(args, args.horizon)
    cache = args.cache and args.cache / f"{args.model}-{args.horizon}-{args.markets}-{args.seed}.parquet"
    if cache and cache.exists():
        return model, X, pd.read_parquet(cache)
    reference = pmbip.infer(X, model, tol=REFERENCE_TOL, random_state=args.seed)
    if cache:
        cache.parent.mkdir(parents=True, exist_ok=True)
        reference.to_parquet(cache)
    return model, X, reference


def published_references():
    folder = SHARED / "evidence"
    if not folder.is_dir():
        raise SystemExit(f"skipped: {folder} is missing; set PMBIP_SHARED")
    reference = pd.read_csv(folder / "evidence.csv", index_col="history_id").rename(columns={"se_bf": "log_bf_se"})
    bars = pd.read_csv(folder / "histories.csv").groupby("history_id").agg(list).loc[reference.index]
    X = bars.assign(log_odds=[np.cumsum([0, *moves]) for moves in bars["dx"]])
    return pmbip.LatentTypeModel.paper(), X, reference


def errors(args):
    model, X, reference = published_references() if args.published else fresh_references(args)
    print(f"{len(X)} histories; the reference's own error is {np.sqrt((reference['log_bf_se'] ** 2).mean()):.3f}")
    rows = {}
    for method in args.methods:
        table, seconds = clocked(pmbip.infer, X, model, method=method, n_jobs=1)
        error, flagged = (table["log_bf"] - reference["log_bf"]).abs(), table["status"] != "ok"
        rows[method] = {
            "ms": 1e3 * seconds / len(X),
            "RMSE": np.sqrt((error**2).mean()),
            "log m bias": (table[["log_m0", "log_m1"]] - reference[["log_m0", "log_m1"]]).mean(axis=None),
            "within 2 se": (error <= 2 * np.hypot(table["log_bf_se"], reference["log_bf_se"])).mean(),
            "flagged": flagged.mean(),
            "bad": (error > BAD).sum(),
            "bad and flagged": (flagged & (error > BAD)).sum(),
            "worst unflagged": error[~flagged].max(),
        }
        if method == "vi":
            rows["ELBO difference"] = {"RMSE": np.sqrt(((table["elbo_difference"] - reference["log_bf"]) ** 2).mean())}
    return rows


def stream(args):
    model, X = simulated(args, 10_000)
    costs = []
    for log_odds, volume in zip(X["log_odds"], X["volume"], strict=True):
        live = pmbip.OnlinePosterior(model, n_jobs=1)
        costs.append([clocked(live.update, log_odds=x, volume=v)[1] for x, v in zip(log_odds, volume, strict=True)])
    saved, seconds = clocked(pickle.dumps, live)
    print(f"pickle at the end: {len(saved) / 1e3:.0f} kB in {1e3 * seconds:.1f} ms")
    rows = {}
    for horizon in (100, 1000, 10_000):
        so_far = np.array(costs)[:, 1 : horizon + 1]
        rows[f"T={horizon}"] = {
            "mean µs": 1e6 * so_far.mean(),
            "median µs": 1e6 * np.median(so_far),
            "worst ms": 1e3 * so_far.max(),
        }
    return rows


def tools(args):
    model, X = simulated(args, args.horizon)
    calls = {"infer": pmbip.infer, "infer, smc": partial(pmbip.infer, method="smc")}
    calls |= {name: getattr(pmbip, name) for name in ("posterior_path", "type_probabilities", "posterior_draws")}
    results = {name: clocked(call, X, model, n_jobs=1) for name, call in calls.items()}
    results["summary"] = clocked(results["posterior_draws"][0].summary)
    return {name: {"ms a market": 1e3 * seconds / len(X)} for name, (_, seconds) in results.items()}


def main():
    jobs = {"error": errors, "stream": stream, "tools": tools}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--model", choices=["paper", "market"], default="paper")
    parser.add_argument("--horizon", type=int, default=100)
    parser.add_argument("--markets", type=int)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--published", action="store_true")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the references between runs")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    args.markets = args.markets or (5 if args.job == "stream" else 100)
    print(pd.DataFrame.from_dict(jobs[args.job](args), orient="index").round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
