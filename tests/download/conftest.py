import pytest
from download.mock import serving

from pmbip.downloading import _client


@pytest.fixture(scope="package")
def server():
    with serving() as mock:
        yield mock


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait, on a clock that only waiting moves."""
    waits = []
    monkeypatch.setattr(_client, "sleep", waits.append)
    monkeypatch.setattr(_client, "monotonic", lambda: sum(waits))
    return waits


@pytest.fixture
def mock(server, waits):
    server.reset()
    return server
