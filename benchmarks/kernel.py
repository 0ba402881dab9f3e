"""The likelihood kernel beside jax in float32 on one core.

python benchmarks/kernel.py [--no-peers]
"""

import argparse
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    pin_to_one_core()
    kernel(not arguments.no_peers)
