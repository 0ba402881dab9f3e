import os
import signal
import stat
import subprocess
import sys

import pytest

from pmbip._common._atomic import atomic_write


def test_an_interrupted_write_keeps_the_old_file_and_leaves_nothing_behind(tmp_path):
    path = tmp_path / "out.csv"
    path.write_bytes(b"old")

    def interrupted():
        with atomic_write(path) as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["out.csv"]


def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.write_bytes(b"old")
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_write(link) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert path.read_bytes() == b"new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_missing_folder_is_reported_under_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.csv"), atomic_write(tmp_path / "none" / "out.csv"):
        pass


def test_sigterm_ends_the_process_and_leaves_no_draft(tmp_path):
    script = (
        "import signal, sys\n"
        "from pmbip._common._atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]), atomic_write(sys.argv[2]):\n"
        "    signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.call([sys.executable, "-c", script, tmp_path / "a", tmp_path / "b"]) == -signal.SIGTERM
    assert not os.listdir(tmp_path)
