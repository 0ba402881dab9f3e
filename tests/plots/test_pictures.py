import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from pmbip.plots._history import draw_history, history_picture
from pmbip.plots._labels import short_labels, split_names
from pmbip.plots._svg import picture

TEXT = r'</svg><b a="1.23456"> $1 \frac or $2 & #404040'


@pytest.mark.parametrize(
    ("names", "stem", "rests"),
    [
        (["Will Ann win?", "Will Bob Lee win?"], "Will … win?", ["Ann", "Bob Lee"]),
        (["Rate above 4.1", "Rate above 4.15"], "Rate above …", ["4.1", "4.15"]),
        (["Change above -100", "Change above -200"], "Change above …", ["-100", "-200"]),
        (["KX-24JAN-B45.5", "KX-24JAN-T47"], "KX-24JAN-…", ["B45.5", "T47"]),
        (["Fed cuts", "Fed cuts twice"], "Fed …", ["cuts", "cuts twice"]),
        (["same", "same"], "", ["same", "same"]),
        (["", "a"], "", ["", "a"]),
    ],
)
def test_names_split_into_what_they_share_and_the_rest(names, stem, rests):
    assert split_names(names) == (stem, rests)


def test_short_labels_still_tell_names_apart():
    races = [f"Which party will win the Senate race in {state} in 2020: " for state in ("Georgia", "Maine")]
    names = [*(race + party for race in races for party in ("Democratic", "Republican")), "Something else altogether"]
    labels = short_labels(names, 24)
    assert len(set(labels)) == len(names)
    assert max(map(len, labels)) <= 24
    assert short_labels(["ab", "ac"]) == ["ab", "ac"]
    names = ["The Fed cuts rates at its July 2024 meeting", "No change by the Fed in rates at its 2024 meeting July"]
    assert short_labels(names) == ["The…cuts…", "No change by the…in…"]


def test_a_picture_keeps_text_as_text_whatever_the_users_settings():
    def draw(ax):
        ax.plot([0, 1, 1, 2], [0, 0, 1, 3], color="red", label=TEXT)
        ax.set_xticks([1], [TEXT], parse_math=False)
        ax.set_title(TEXT, parse_math=False)

    with matplotlib.rc_context({"text.usetex": True, "font.size": 40}):
        drawn = picture(draw)
        assert matplotlib.rcParams["font.size"] == 40
    assert drawn == picture(draw)
    assert (drawn.title, drawn.legend) == (TEXT, [(TEXT, "#ff0000", "line")])
    assert ElementTree.fromstring(drawn.svg).find(".//text").text == TEXT
    assert re.search(r'd="M[\d. ]+H[\d.]+V[\d.]+L[\d. ]+"[^>]*#ff0000', drawn.svg)


def test_a_long_history_keeps_its_spikes_and_its_volume():
    price = np.random.default_rng(0).integers(30, 34, 40_000) / 100
    price[[1234, 30_000]] = 0.95, 0.02
    top, bottom = Figure().subplots(2)
    draw_history(top, bottom, bars=pd.DataFrame({"price": price, "volume": 2.0}))
    x, y = top.lines[0].get_data()
    assert len(x) < 400
    assert (x[y.argmax()], x[y.argmin()], y[-1]) == (1234, 30_000, price[-1])
    assert np.nansum(bottom.lines[0].get_ydata()) == 80_000


def test_shared_axes_keep_nothing_of_the_picture_before():
    spare = {}
    for size, low, has_times in [(300, 0.1, True), (5, 0.8, True), (1, 0.5, True), (40, 0.3, False), (9, 0.6, False)]:
        bars = pd.DataFrame({"price": np.linspace(low, low + 0.1, size), "volume": 7.0 * size})
        if has_times:
            bars["time"] = pd.date_range(f"{2000 + size % 30}", periods=size, freq="h", tz="UTC")
        marks = {"marked": [(2, 20)] if size > 20 else []}
        assert history_picture(bars, spare, **marks) == history_picture(bars, **marks)
    assert len(spare) == 2


def test_matplotlib_loads_only_to_draw():
    code = "import sys, pmbip; pmbip.render_report, pmbip.backtest; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
