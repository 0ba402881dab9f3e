"""What the benchmarks share: one core, fresh histories, timing and the peers.

The peers need environments of their own (docs/performance.md). PMBIP_JAX_PYTHON and PMBIP_PARTICLES_PYTHON name
their interpreters.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import pmbip

SHARED = Path(os.environ.get("PMBIP_SHARED", "../shared"))

_ONE_THREAD = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"),
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512",
    "JAX_PLATFORMS": "cpu",
}


def pin_to_one_core() -> None:
    """For this process and the peers that it starts."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def best_seconds(work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def active_histories(count: int, periods: int, seed: int) -> pd.DataFrame:
    """At the paper's true parameters, with volumes from Gamma(shape 2, scale 2) so that the manipulator is active."""
    return pmbip.simulate(count, periods, volume=lambda random, size: random.gamma(2, 2, size), random_state=seed)[0]


def run_script(library: str, script: str, text: str = "") -> str:
    """What a script of peers/ prints, run on one thread by that library's interpreter with `text` as its input."""
    command = [
        os.environ.get(f"PMBIP_{library.upper()}_PYTHON", sys.executable),
        Path(__file__).parent / "peers" / script,
    ]
    return subprocess.check_output(command, input=text, text=True, env=os.environ | _ONE_THREAD)


def run_peer(name: str, X: pd.DataFrame, seeds: Iterable[int] = (1,), **settings: object) -> pd.DataFrame:
    """A row for each history and seed, with `market` (its position), `log_m1`, `log_m0` and `cpu` in seconds.

    The peers are "blackjax", "sobol", "importance", "jax_kernel" and "ibis". X needs `log_odds`, and T + 1 volumes.
    """
    library = "particles" if name == "ibis" else "jax"
    histories = [(np.diff(x).tolist(), list(v[1:])) for x, v in zip(X.log_odds, X.volume, strict=True)]
    job = json.dumps({"name": name, "settings": settings, "seeds": list(seeds), "histories": histories})
    return pd.DataFrame(map(json.loads, run_script(library, f"with_{library}.py", job).splitlines()))
