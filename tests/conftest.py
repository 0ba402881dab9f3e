import os
import signal
from pathlib import Path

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
