"""pmbip among other work: forks, pools, limits and Python threads."""

import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, delayed

import pmbip
from pmbip import _core
from pmbip._common import _run

BARS = Path(__file__).parents[1] / "examples" / "bars.csv"

# OpenMP keeps its threads after a call, so they can be counted.
PRELUDE = """
import os, sys, pmbip, numpy as np

def histories(count=640, bars=200):
    return np.random.default_rng(0).uniform(0.4, 0.6, (count, bars, 2))

def n_threads():
    return len(os.listdir("/proc/self/task"))

def threads_started(X=None, **settings):
    X = histories() if X is None else X
    pmbip.infer(X, n_jobs=1)
    before = n_threads()
    pmbip.infer(X, **settings)
    return n_threads() - before
"""

counts_threads = pytest.mark.skipif(
    sys.platform != "linux" or _core.default_threads() < 2, reason="needs Linux and two cores"
)


def run(script, **environment):
    """Run a script in a new process, where no thread has started yet; return the words that it prints."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), BARS]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=120).split()


def test_a_forked_child_reads_and_infers_after_its_parent_has():
    script = """
        import multiprocessing, tempfile, warnings, polars, pmbip.io
        def job(n_jobs):
            with warnings.catch_warnings(record=True) as caught:
                whole = pmbip.read_histories(sys.argv[1], until="2026-01-02")
            batch = next(pmbip.iter_histories(parquet.name))
            try:
                pmbip.read_histories(sys.argv[1], columns={"price": "px"})
            except pmbip.io.ReadError as error:
                return [pmbip.infer(X, n_jobs=n_jobs).to_dict() for X in (whole, batch)], str(error), len(caught)
        parquet = tempfile.NamedTemporaryFile()
        polars.read_csv(sys.argv[1]).write_parquet(parquet.name)
        expected = job(2)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.map_async(job, [None, 2]).get(90) == [expected] * 2, expected[-1])
            print(pool.apply(eval, ["__import__('pmbip')._core.default_threads()"]))
    """
    assert run(script) == ["True", "1", "1"]


@counts_threads
def test_threads_start_only_for_real_work_and_within_threadpoolctl_s_limit():
    script = """
        from threadpoolctl import threadpool_limits
        with threadpool_limits(1):  # Before the core's first use.
            print(threads_started())
        print(threads_started(histories(2, 4)), threads_started(n_jobs=1), threads_started(n_jobs=2))
    """
    assert run(script) == ["0", "0", "0", "1"]


@counts_threads
def test_the_environment_and_the_affinity_mask_limit_the_default():
    assert run("print(threads_started(), threads_started(n_jobs=2))", OMP_NUM_THREADS="1") == ["0", "1"]
    assert run("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(threads_started())") == ["0"]


@counts_threads
def test_joblib_s_worker_processes_share_the_cores():
    script = """
        from joblib import Parallel, cpu_count, delayed
        print(*Parallel(cpu_count())(delayed(threads_started)() for _ in range(2)))
    """
    assert run(script) == ["0", "0"]


def test_python_threads_share_the_cores(monkeypatch):
    monkeypatch.setattr(_core, "default_threads", lambda: 8)
    monkeypatch.setattr(_core, "Run", lambda threads, progress: threads)

    def threads_given():
        with _run.running(None) as threads:
            return threads

    assert Parallel(2, backend="threading")(delayed(threads_given)() for _ in range(4)) == [1] * 4
    assert Parallel(1)(delayed(threads_given)() for _ in range(2)) == [8, 8]
    with ThreadPoolExecutor(1) as pool:
        with _run.running(None):
            assert pool.submit(threads_given).result() == 4
        assert pool.submit(threads_given).result() == 8
    assert [_run.to_threads(n_jobs) for n_jobs in (-2, -99, 3)] == [7, 1, 3]


def test_one_fitted_estimator_serves_many_threads():
    X, y = pmbip.simulate(120, 20, random_state=0)
    estimator = pmbip.MarketOutcomeEstimator().fit(X, y)
    parts, barrier = [X[start::6] for start in range(6)], threading.Barrier(6)

    def forecast(part):
        barrier.wait()
        return [estimator.predict_proba(part) for _ in range(5)]

    with ThreadPoolExecutor(6) as pool:
        for part, answers in zip(parts, pool.map(forecast, parts), strict=True):
            np.testing.assert_array_equal(answers, [estimator.predict_proba(part)] * 5)
