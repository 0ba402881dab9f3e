"""Threads, seeds and the progress bar of a call into the core."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from .. import _core

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None

_SECONDS_BEFORE_BAR = 0.5
_MOST_THREADS = 2**16

# The Python threads that are inside a call now. They share the cores.
_callers: set[int] = set()


def to_seed(random_state: RandomState) -> int:
    """The core's 64-bit seed. None draws it from NumPy's global generator, as scikit-learn does."""
    if random_state is None:
        return int.from_bytes(np.random.bytes(8))  # noqa: NPY002
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8))
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**64:
        raise ValueError(f"random_state must be None, a generator or an integer of at least 0, not {random_state!r}")
    return int(random_state)


def to_threads(n_jobs: int | None) -> int:
    """The core's thread count, in which 0 is automatic. Negative values count back from that, as in joblib."""
    if n_jobs is None or n_jobs == -1:
        return 0
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    return min(int(n_jobs), _MOST_THREADS) if n_jobs > 0 else max(_core.default_threads() + 1 + int(n_jobs), 1)


def _fair_share() -> int:
    """The threads of a call that names no number. joblib limits its worker processes, but not its worker threads."""
    joblib = sys.modules.get("joblib.parallel")
    if joblib and threading.current_thread() is not threading.main_thread():
        backend, _ = joblib.get_active_backend()
        if backend.nesting_level:
            return 1
    return max(_core.default_threads() // len(_callers), 1)


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None] | None]:
    """A function of (done, total) that draws a bar once the work has proved long; None unless on a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield None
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

        yield show


@contextmanager
def running(n_jobs: int | None, unit: str = "market") -> Iterator[_core.Run]:
    """A run for the core. On a terminal, a long one shows a progress bar."""
    caller = threading.get_ident()
    is_outermost = caller not in _callers
    _callers.add(caller)
    try:
        with progress_bar(unit) as show:
            yield _core.Run(_fair_share() if n_jobs is None else to_threads(n_jobs), show)
    finally:
        if is_outermost:
            _callers.discard(caller)
