import signal

import pytest


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    """A shell's background job starts with SIGINT ignored, and a test of Ctrl-C would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
