"""Memory and cost a market as Parquet grows, Dask's scaling, and what threads cost on tiny inputs.

python benchmarks/scale.py stream [--markets 10000 1000000] [--layout LAYOUT] [--pooling none]
python benchmarks/scale.py dask [--markets 800000] [--layout LAYOUT] [--pooling none]
python benchmarks/scale.py tiny
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pmbip

PERIODS = 100
STEP = 10_000

# In a process of its own, so that the peak is that of the whole command. A first, small file pays for the imports.
MEASURED = """
import json, re, sys, time
from pmbip.cli import main
warm_up, markets, repeats, *options = sys.argv[1:]
assert main(["predict", warm_up, *options]) == 0
start = time.process_time()
for _ in range(int(repeats)):
    assert main(["predict", markets, *options]) == 0
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())
print(json.dumps({"cpu": (time.process_time() - start) / int(repeats), "mib": int(peak[1]) / 1024}))
"""


def fitted(pooling: str) -> pmbip.MarketOutcomeEstimator:
    estimator = pmbip.MarketOutcomeEstimator(pooling=pooling).fit(*pmbip.simulate(1000, PERIODS, random_state=0))
    print(f"pooling={pooling!r}: each market integrates over {estimator.model_._core.dimension} dimensions")
    return estimator


def write_markets(path: Path, count: int, layout: str) -> None:
    """In the interleaved layout, each 10,000 markets trade at once and their bars come in time order."""

    def part(first: int) -> pd.DataFrame:
        X = pmbip.simulate(min(STEP, count - first), PERIODS, random_state=1 + first)[0][["price", "volume"]]
        X.index += first
        if layout == "histories":
            return X
        if layout == "events":  # Four exclusive contracts, whose prices sum to one.
            price = X["price"].list.flatten().to_numpy().reshape(-1, 4, PERIODS + 1)
            shares = (price / price.sum(axis=1, keepdims=True)).reshape(len(X), -1)
            return X.assign(price=list(shares), event_id=X.index // 4, event_kind="exclusive")
        columns = {name: X[name].list.flatten().to_numpy() for name in X}
        bars = pd.DataFrame(columns, X.index.repeat(PERIODS + 1)).assign(period=np.tile(range(PERIODS + 1), len(X)))
        return bars.sort_values("period", kind="stable") if layout == "interleaved" else bars

    pmbip.write_parquet(map(part, range(0, count, STEP)), path)


def stream(folder: Path, counts: list[int], layout: str, pooling: str) -> None:
    model, markets, warm_up = folder / "model.json", folder / "markets.parquet", folder / "warm_up.parquet"
    fitted(pooling).save(model)
    write_markets(warm_up, 100, layout)
    for count in counts:
        write_markets(markets, count, layout)
        repeats = str(max(100_000 // count, 1))
        command = [warm_up, markets, repeats, "--model", model, "-q", "-j", "1", "-o", folder / "forecasts.parquet"]
        used = json.loads(subprocess.check_output([sys.executable, "-c", MEASURED, *command]))
        print(
            f"{count:>9,} markets, {markets.stat().st_size / 2**20:6,.0f} MiB in, "
            f"{(folder / 'forecasts.parquet').stat().st_size / 2**20:4,.0f} MiB out: "
            f"{1e6 * used['cpu'] / count:.1f} µs of CPU a market, peak {used['mib']:.0f} MiB",
            flush=True,
        )


def cluster(folder: Path, count: int, layout: str, pooling: str) -> None:
    from distributed import Client, LocalCluster

    from pmbip.dask import predict

    estimator, markets, warm_up = fitted(pooling), folder / "markets.parquet", folder / "warm_up.parquet"
    write_markets(markets, count, layout)
    write_markets(warm_up, 100, "histories")
    rates = []
    for workers in (1, 2):
        settings = {"n_workers": workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**settings) as local, Client(local) as client:
            client.run(lambda: estimator.evidence(pmbip.read_histories(warm_up)))  # The workers' imports.
            predict(estimator, warm_up).compute()
            start = time.perf_counter()
            rates.append(len(predict(estimator, markets).compute()) / (time.perf_counter() - start))
            statuses = client.run(lambda: Path("/proc/self/status").read_text()).values()
        peak = max(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024
        print(
            f"{workers} single-threaded workers: {rates[-1]:,.0f} markets a second, {rates[-1] / rates[0]:.2f} times, "
            f"peak {peak:.0f} MiB a worker"
        )


def tiny() -> None:
    for count, periods in ((1, 10), (1, 100), (4, 10), (16, 10), (100, 100)):
        X = pmbip.simulate(count, periods, random_state=0)[0]
        calls = [partial(pmbip.infer, X, n_jobs=n_jobs) for n_jobs in (1, None)]
        one, default = np.median([[timeit.timeit(call, number=1) for call in calls] for _ in range(60)], axis=0)
        print(f"{count} x {periods} periods: {1e3 * one:.2f} ms on one thread, {1e3 * default:.2f} ms by default")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("stream", "dask", "tiny"))
    parser.add_argument("--markets", type=int, nargs="+")
    parser.add_argument("--layout", choices=("histories", "events", "long", "interleaved"), default="histories")
    parser.add_argument("--pooling", choices=("partial", "complete", "none"), default="partial")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.job == "stream":
            stream(Path(scratch), args.markets or [10_000, 1_000_000], args.layout, args.pooling)
        elif args.job == "dask":
            cluster(Path(scratch), args.markets[0] if args.markets else 800_000, args.layout, args.pooling)
        else:
            tiny()
