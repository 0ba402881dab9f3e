import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Write text, bytes, or anything else as JSON; return the path."""

    def save(content, name="data.csv"):
        if not isinstance(content, str | bytes):
            content, name = json.dumps(content), name.replace(".csv", ".json")
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
