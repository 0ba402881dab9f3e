"""How the harness and a peer talk: a JSON job on standard input, and a JSON record for each run on standard output."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
# (moves, volumes, seed) -> (log m1, log m0)
Estimator = Callable[[Vector, Vector, int], tuple[float, float]]


def serve(estimators: dict[str, Callable[..., Estimator]]) -> None:
    job = json.load(sys.stdin)
    estimate = estimators[job["name"]](**job["settings"])
    compiled = set()
    for position, (moves, volumes) in enumerate(job["histories"]):
        history = np.array(moves), np.array(volumes)
        if len(moves) not in compiled:  # compilation is not counted
            compiled.add(len(moves))
            estimate(*history, 0)
        for seed in job["seeds"]:
            start = time.process_time()
            log_m1, log_m0 = estimate(*history, seed + 1000 * position)
            seconds = time.process_time() - start
            print(json.dumps({"market": position, "log_m1": log_m1, "log_m0": log_m0, "cpu": seconds}), flush=True)
