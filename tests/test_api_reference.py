import re
from pathlib import Path

import pmbip
import pmbip.io


def test_the_reference_has_every_public_name():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    assert {*pmbip.__all__, *pmbip.io.__all__} - set(re.findall(r"`(?:io\.)?(\w+)[`(]", page)) == set()
