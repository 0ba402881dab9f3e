"""The likelihood kernel beside jax in float32 on one core, and how `infer` scales with threads.

python benchmarks/kernel.py [--no-peers] [--threads 1 2]
"""

import argparse
import os
import time
from functools import partial

from harness import active_histories, best_seconds, pin_to_one_core, run_peer

import pmbip
from pmbip import _core

MODEL = pmbip.LatentTypeModel.paper()
DRAWS, MARKETS = 4096, 100


def kernel(with_peer: bool) -> None:
    print(f"Nanoseconds for each draw and period, one outcome, draws from the prior ({_core.instruction_set()})")
    theta = MODEL.sample_prior(DRAWS, 0)
    for periods in (100, 500):
        X = active_histories(MARKETS, periods, 0)
        times = {}
        for precision, markets in (("single", X), ("double", X[:10])):
            work = partial(MODEL.log_likelihood, markets, theta, 1, precision=precision, n_jobs=1)
            times[precision] = best_seconds(work, 5) * 1e9 / (DRAWS * len(markets) * periods)
        line = f"T = {periods}: single {times['single']:.2f}, double {times['double']:.2f}"
        if with_peer:
            # jax's speed depends on the batch, so it gets its best one.
            batches = (run_peer("jax_kernel", X[:1], range(10), draws=n, calls=2**15 // n) for n in (256, 1024, 4096))
            jax = min(runs.cpu.min() for runs in batches) * 1e9 / (2**15 * periods)
            line += f", jax float32 {jax:.2f} ({jax / times['single']:.1f} times single)"
        print(line, flush=True)


def scaling(threads: list[int]) -> None:
    jobs = {
        "market(), 20,000 markets of 100 periods": partial(pmbip.infer, active_histories(20_000, 100, 1)),
        "paper(), 256 markets of 100 periods": partial(pmbip.infer, active_histories(256, 100, 1), MODEL),
        "paper(), one market of 5,000 periods": partial(pmbip.infer, active_histories(1, 5000, 1), MODEL, tol=0.1),
    }
    for name, job in jobs.items():
        seconds = [best_seconds(partial(job, n_jobs=count), 2, time.perf_counter) for count in threads]
        gains = ", ".join(f"{count}: {seconds[0] / spent:.2f}" for count, spent in zip(threads, seconds, strict=True))
        print(f"{name}: {seconds[0]:.2f} s; speed by threads {gains}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--threads", type=int, nargs="*", default=[1, len(os.sched_getaffinity(0))])
    arguments = parser.parse_args()
    if arguments.threads:
        scaling(arguments.threads)
    pin_to_one_core()
    kernel(not arguments.no_peers)
