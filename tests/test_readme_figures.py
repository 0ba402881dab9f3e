"""The README's figures for real markets are those that the benchmarks give."""

import re
from pathlib import Path

import pytest
from reference import SHARED

ROOT = Path(__file__).parents[1]
pytestmark = [
    pytest.mark.skipif(not (SHARED / "markets").is_dir(), reason="needs the real sets"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def stated(pattern):
    return [
        float(figure)
        for figure in re.search(pattern, " ".join((ROOT / "README.md").read_text("utf-8").split())).groups()
    ]


def test_the_fair_price_s_log_loss_before_and_after_the_event(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from real_markets import whole_lives

    table = whole_lives(sorted(path.parent for path in SHARED.glob("markets/*/bars.parquet")))
    figures = stated(r"is ([\d.]+) times the price's before the event and ([\d.]+) times")
    assert table.loc["geometric mean", ["before", "after"]].tolist() == pytest.approx(figures, abs=0.0006)
    assert table.max(axis=None) < 1.01
