"""Downloads that meet random faults and kills, while the venue's clock runs on, end as a clean one does.

PMBIP_DOWNLOAD_RUNS=200 gives the long version.
"""

import multiprocessing
import os
import random
import signal
import warnings
from collections import Counter

import pandas as pd
import pytest
from download import victim
from download.markets import END, MIDDLE, START
from download.mock import CASES, FAULTS

import pmbip


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "pmbip.downloading._update", "httpcore"])
    return context


def held(folder):
    """Every trade or candle, and each market's result."""
    return pmbip.read_histories(folder, freq="trade"), pmbip.io.read_market_facts(folder)


def check_whole(folder, final):
    """Whenever a folder gives a market's result, it must hold all of that market's history."""
    if any(folder.glob("events/*.json")):
        with warnings.catch_warnings(action="ignore", category=pmbip.io.ReadWarning):
            facts = pmbip.io.read_market_facts(folder)
            if len(resolved := facts.index[facts["outcome"].notna()]):
                X = pmbip.read_histories(folder, freq="trade")
                for column in ("time", "price", "volume"):
                    assert X.loc[resolved, column].tolist() == final.loc[resolved, column].tolist()


@pytest.mark.parametrize("seed", range(int(os.environ.get("PMBIP_DOWNLOAD_RUNS", 2 * len(CASES)))))
def test_faults_and_kills_change_nothing(mock, processes, tmp_path, seed, record_property):
    (target, freq), rng, folder = CASES[seed % len(CASES)], random.Random(seed), tmp_path / "data"
    mock.reset(seed)
    clean, met = held(mock.download(target, tmp_path / "clean", freq=freq)), Counter()

    def fault(path, query):
        met[kind := mock.rng.choice(FAULTS) if mock.rng.random() < 0.15 else None] += 1
        return kind

    def attempt(fatal_step):
        arguments, how = (target, folder, mock.base_url(target)), rng.choice([signal.SIGKILL] * 3 + [signal.SIGINT])
        child = processes.Process(target=victim.run, args=(arguments, {"freq": freq}, fatal_step, how))
        child.start()
        child.join()
        assert child.exitcode in (0, 2, 130, -signal.SIGKILL)
        met["kills"] += child.exitcode in (130, -signal.SIGKILL)
        return child.exitcode

    mock.fault, mock.has_short_pages = fault, True
    for now in sorted(rng.choice([MIDDLE, END, rng.randrange(START + 86_400, END)]) for _ in range(4)):
        mock.now, mock.cursor_epoch = now, mock.cursor_epoch + (rng.random() < 0.2)
        attempt(rng.randrange(rng.choice([30, 120])))
        check_whole(folder, clean[0])
    mock.now = END
    assert any(attempt(None) == 0 for _ in range(3))
    for found, expected in zip(held(folder), clean, strict=True):
        pd.testing.assert_frame_equal(found, expected)
    assert not list(folder.rglob("*.tmp"))
    record_property("kills", met["kills"])
    record_property("faults", sum(met[kind] for kind in FAULTS))
