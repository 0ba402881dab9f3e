"""Read in a forked child, where polars would wait for ever for the threads that stayed in the parent."""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from .. import _startup

P = ParamSpec("P")
R = TypeVar("R")


class _Helper:
    """A fresh interpreter that takes pickled calls on its standard input, and ends when that closes."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self.process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    def call(self, request: bytes) -> Any:
        try:
            self.process.stdin.write(request)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except BaseException:  # Its answer would otherwise go to the next call.
            self.process.kill()
            self.process.wait()
            raise


_helpers: dict[tuple[int, int], _Helper] = {}  # By process and thread.


def fork_safe(function: Callable[P, R]) -> Callable[P, R]:
    """Run a module-level function in a helper process whenever this one cannot use polars."""

    @wraps(function)
    def safely(*args: P.args, **kwargs: P.kwargs) -> R:
        if not _startup.inherited_polars:
            return function(*args, **kwargs)
        given = [list(value) if isinstance(value, Iterator) else value for value in args]
        request = pickle.dumps((os.getcwd(), safely, given, kwargs))
        caller = os.getpid(), threading.get_ident()
        if caller not in _helpers or _helpers[caller].process.poll() is not None:
            _helpers[caller] = _Helper()
        result: R
        result, error, caught = _helpers[caller].call(request)
        for warning in caught:
            warnings.warn(warning, stacklevel=2)
        if error is not None:
            raise error
        return result

    return safely


def serve() -> None:
    answer: tuple[Any, Exception | None]
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            folder, function, args, kwargs = pickle.load(sys.stdin.buffer)
            os.chdir(folder)
            with warnings.catch_warnings(record=True, action="always") as caught:
                try:
                    answer = function(*args, **kwargs), None
                except Exception as error:
                    answer = None, error
            pickle.dump((*answer, [warning.message for warning in caught or ()]), sys.stdout.buffer)
            sys.stdout.buffer.flush()
