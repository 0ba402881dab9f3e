import os
import signal
import zlib
from pathlib import Path

import numpy as np
import pytest
from offline import sitecustomize

os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")])
)
os.environ["no_proxy"] = "*"  # A proxy on loopback would carry a request past the guard.


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    """A shell's background job starts with SIGINT ignored, and a test of Ctrl-C would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=1, help="run each test that takes `random` with this many seeds")


def pytest_generate_tests(metafunc):
    if "random" in metafunc.fixturenames and (count := metafunc.config.getoption("seeds")) > 1:
        metafunc.parametrize("random", range(count), indirect=True)


@pytest.fixture
def random(request):
    """A generator of the test's own, which is the same in every run."""
    return np.random.default_rng([getattr(request, "param", 0), zlib.crc32(request.function.__name__.encode())])
