"""Marginal likelihoods beside the peers, on one core, under LatentTypeModel.paper().

    python benchmarks/evidence.py [--periods 25 100 500] [--histories 20] [--seeds 5] [--no-peers]
    python benchmarks/evidence.py --long    # time and memory of one history of 100 to 100,000 periods

The figure of merit is the mean squared error of log_bf times CPU seconds; lower is better. The reference is a long run
of "auto" on another seed. The peers' mean error checks it independently.
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from harness import active_histories, pin_to_one_core, run_peer

import pmbip

MODEL = pmbip.LatentTypeModel.paper()
OURS = {"auto": {}, "auto, tol=0.01": {"tol": 0.01, "max_draws": 2**22}, "smc": {"method": "smc"}}
# The first is the best peer at that length.
PEERS = {25: ["sobol"], 100: ["blackjax", "ibis"], 500: ["blackjax"]}


def run_ours(X: pd.DataFrame, seeds: range, **options: object) -> pd.DataFrame:
    runs = []
    for seed in seeds:
        start = time.process_time()
        table = pmbip.infer(X, MODEL, random_state=seed, n_jobs=1, **options)
        runs.append(table.assign(market=range(len(X)), cpu=(time.process_time() - start) / len(X)))
    return pd.concat(runs, ignore_index=True)


def score(runs: pd.DataFrame, reference: pd.DataFrame) -> dict[str, float]:
    errors = runs[["log_m1", "log_m0"]] - reference[["log_m1", "log_m0"]].to_numpy()[runs.market]
    error = errors.log_m1 - errors.log_m0
    return {
        "runs": len(runs),
        "ms": 1e3 * runs.cpu.mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "covered": (abs(error) <= 2 * runs.log_bf_se).mean() if "log_bf_se" in runs else np.nan,
        "ok": (runs.status == "ok").mean() if "status" in runs else np.nan,
        "log_m1 error": errors.log_m1.mean(),
        "log_m0 error": errors.log_m0.mean(),
        "mse x cpu": np.mean(error**2) * runs.cpu.mean(),
    }


def long_histories(seed: int) -> None:
    for model in (pmbip.LatentTypeModel.market(), MODEL):
        for periods in (100, 1000, 10_000, 100_000):
            X = active_histories(1, periods, seed + periods)
            start = time.process_time()
            row = pmbip.infer(X, model).iloc[0]
            seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            print(
                f"{model} T = {periods}: {seconds:.3g} s, peak {peak} MB, se {row.log_bf_se:.3f}, {row.status}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--periods", type=int, nargs="+", default=list(PEERS))
    parser.add_argument("--histories", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=5, help="runs for each history")
    parser.add_argument("--data-seed", type=int, default=2029)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--long", action="store_true")
    arguments = parser.parse_args()
    pin_to_one_core()
    if arguments.long:
        long_histories(arguments.data_seed)
        return
    seeds = range(1, 1 + arguments.seeds)
    for periods in arguments.periods:
        X = active_histories(arguments.histories, periods, arguments.data_seed + periods)
        reference = pmbip.infer(X, MODEL, tol=0.005, max_draws=2**22, random_state=0)
        peers = [] if arguments.no_peers else PEERS.get(periods, [])
        rows = {name: score(run_peer(name, X, seeds), reference) for name in peers}
        for name, options in OURS.items():
            if periods <= 100 or "tol" not in options:
                rows[name] = score(run_ours(X, seeds, **options), reference)
        table = pd.DataFrame(rows).T
        if peers:
            table["efficiency"] = table["mse x cpu"].iloc[0] / table["mse x cpu"]
        print(f"\nT = {periods}; the reference's standard error is {np.sqrt(np.mean(reference.log_bf_se**2)):.4f}")
        print(table.to_string(float_format="{:.3g}".format, na_rep=""), flush=True)


if __name__ == "__main__":
    main()
