"""Threads, seeds and the progress bar of a call into the core."""

import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from . import _core

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None

_SECONDS_BEFORE_BAR = 0.5


def to_seed(random_state: RandomState) -> int:
    """The core's 64-bit seed. None gives a fresh one."""
    if random_state is None:
        return secrets.randbits(64)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8))
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**64:
        raise ValueError(
            f"random_state must be None, a generator or an integer of at least 0, not {random_state!r}"
        )
    return int(random_state)


def to_threads(n_jobs: int | None) -> int:
    """The core's thread count, in which 0 is automatic. Negative values count back from all cores, as in joblib."""
    if n_jobs is None or n_jobs == -1:
        return 0
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    from joblib import cpu_count

    return max(int(cpu_count()) + 1 + n_jobs, 1)


@contextmanager
def running(n_jobs: int | None, unit: str = "market") -> Iterator[_core.Run]:
    """A run for the core. On a terminal, a long one shows a progress bar."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield _core.Run(to_threads(n_jobs))
        return
    with ExitStack() as stack:
        bar: Any = None

        def show(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                from tqdm import tqdm

                bar = stack.enter_context(tqdm(unit=unit, delay=_SECONDS_BEFORE_BAR, leave=False, miniters=0))
            bar.total = total
            bar.update(done - bar.n)

        yield _core.Run(to_threads(n_jobs), show)
