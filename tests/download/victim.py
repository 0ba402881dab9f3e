"""A download in a process of its own, which is killed as it is about to take a chosen step."""

import itertools
import os
import signal
import sys

from offline import sitecustomize  # noqa: F401

import pmbip
from pmbip.downloading import _client

_STEPS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir"}


def run(arguments, options, fatal_step, how):
    steps = itertools.count()

    def watch(event, details):
        is_step = event in _STEPS and (event == "os.remove" or str(details[0]).startswith(str(arguments[1])))
        if is_step and next(steps) == fatal_step:
            os.kill(os.getpid(), how)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    _client.sleep, _client.TIMEOUT_SECONDS = lambda seconds: None, 0.05
    sys.addaudithook(watch)
    try:
        pmbip.download(*arguments, **options)
    except ConnectionError:
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
