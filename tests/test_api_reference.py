import re
import subprocess
import sys
from pathlib import Path

import pmbip
import pmbip.io


def test_the_reference_has_every_public_name():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    assert {*pmbip.__all__, *pmbip.io.__all__} - set(re.findall(r"`(?:io\.)?(\w+)[`(]", page)) == set()


def test_the_version_and_the_readers_need_no_import_of_their_own():
    code = "import pmbip; print('pmbip', pmbip.__version__); pmbip.io.ReadWarning"
    runs = (["-c", code], ["-m", "pmbip", "--version"])
    first, second = (subprocess.check_output([sys.executable, *arguments]) for arguments in runs)
    assert first == second
