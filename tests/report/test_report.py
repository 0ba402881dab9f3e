import base64
import hashlib
import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import SHARED

import pmbip
from pmbip import LatentTypeModel, render_report, write_report
from pmbip.cli import main

TITLE = '</td></script><img src=x onerror="document.title=1"> {{ 7 * 7 }} & $5 <b>'
STEADY = [0.3, 0.31, 0.3, 0.31, 0.31]
CASES = pd.DataFrame(
    {
        "price": [STEADY, [0.3, 0.31, 0.7], [0.7, 0.69, 0.3], [0.4, 0.4], [0.4], [0.4, 1.7], STEADY],
        "volume": [[0, 1, 2, 1, 0], [0, 9, 1], [0, 9, 1], [0, 0], [0], [0, 1], None],
        "title": [TITLE, "Up", "Down", None, "One bar", "Bad", "No volume"],
    },
    index=["steady", "up", "down", "flat", "single", "<bad>", "bare"],
)


def table_of(page):
    """The text of each row's cells."""
    body = page.partition("<tbody>")[2].partition("</tbody>")[0]
    rows = [re.findall(r"<td.*?>(.*?)</td>", row, re.DOTALL) for row in body.split("</tr>")[:-1]]
    return [[html.unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows]


def row_of(page, market):
    (row,) = [row for row in table_of(page) if row[0].endswith(market)]
    return row


@pytest.fixture
def browse(tmp_path):
    """Open a page in Chromium with one more script allowed, and return the value of that script's last line."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")

    def browse(page, steps, value):
        script = f"{{ {steps}; document.body.textContent = 'RESULT' + JSON.stringify({value}); }}"
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        page = page.replace("script-src", f"script-src 'sha256-{digest}'", 1)
        path = tmp_path / "page.html"
        path.write_text(page.replace("</body>", f"<script>{script}</script></body>"), "utf-8")
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/profile"]
        command = [chromium, *flags, "--window-size=600,800", "--dump-dom", path.as_uri()]
        output = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
        return json.loads(html.unescape(re.search("RESULT(.*)", output)[1].partition("</body>")[0]))

    return browse


def test_numbers_and_verdicts():
    page, expected = render_report(CASES), pmbip.infer(CASES, on_error="status")
    for market in ("steady", "up", "down"):
        assert row_of(page, market)[1:3] == [f"{p:.1%}" for p in expected.loc[market, ["last_price", "posterior"]]]
    gap = 100 * (0.7 - expected.posterior["up"])
    assert row_of(page, "up")[4:] == [f"\N{MINUS SIGN}{gap:.1f}", "39.0", "", f"{gap:.1f} points below the price."]
    assert row_of(page, "up")[3] == "{:.1%} to {:.1%}".format(*expected.loc["up", ["fair_lower", "fair_upper"]])
    assert "above the price" in row_of(page, "down")[-1]
    assert row_of(page, "steady")[-1] == "Agrees with the price."
    assert row_of(page, "bare")[-1].endswith("It rests on prices alone.")
    assert "never moved" in row_of(page, "flat")[-1]
    assert re.match(r"Could not be used: .*1\.7", row_of(page, "<bad>")[-1])
    assert page.count("<section") == 6
    assert not re.search(r"\bnan\b", page, re.IGNORECASE)


def test_a_wide_error_bar_gives_no_verdict():
    X, _ = pmbip.simulate(30, 12, model=LatentTypeModel.market(), random_state=0)
    page = render_report(X, LatentTypeModel.paper(), method="smc", n_particles=64, details=0)
    assert "too wide to tell" in page


def part_of(page, start, end):
    return html.unescape(re.sub(r"<.*?>|\s+", " ", page.partition(start)[2].partition(end)[0])).split()


def test_episodes_and_departures_lead_the_page_and_get_sections():
    random = np.random.default_rng(0)
    prices = 0.5 + random.normal(0, 0.003, (12, 60)).cumsum(axis=1)
    prices[4, 30] += 0.3
    prices[9, -1] += 0.3
    X = pd.DataFrame({"price": list(prices), "volume": [np.full(60, 7)] * 12}, index=[f"m{i}" for i in range(12)])
    X = X.assign(time=[pd.date_range("2024-03-01", periods=60, tz="UTC").tolist()] * 12)
    page, top = render_report(X, details=2), pmbip.scan(X).iloc[0]
    assert " ".join(part_of(page, 'id="episodes">', "</table>")[9:]).startswith(
        f"m4 Stray print 31 Mar 2024 {top.points:+.1f} 1.0\N{MULTIPLICATION SIGN} {top.posterior_peak:+.1f}"
    )
    assert part_of(page, 'id="departures">', "</table>")[10] == "m9"
    assert set(re.findall('<section id="(.*?)"', page)) == {"market-4", "market-9"}
    section = page.partition('<section id="market-4"')[2].partition("</section>")[0]
    assert section.count('<path class="episode"') == 1
    assert re.search("31 Mar 2024 [^ ]+ 7 [a-z]+ noise", " ".join(part_of(section, 'class="moves">', "</table>")))


def test_contracts_are_grouped_by_event_with_its_distribution():
    prices = [[0.5, 0.52], [0.3, 0.3], [0.3, 0.31], [0.6, 0.9], [0.2, 0.17], [0.4, 1.7]]
    X = pd.DataFrame({"price": prices, "event_id": [TITLE, None, TITLE, "lone", TITLE, TITLE]}, index=list("abcdef"))
    X["event_kind"] = ["exclusive", None, "exclusive", None, "exclusive", "exclusive"]
    X["title"] = [f"Who will win the cup: team {name}" for name in X.index]
    X["bid"] = [[0.49, np.nan], *[None] * 5]
    X["ask"] = [[0.51, 0.53], *[None] * 5]
    page = render_report(X)
    rows = table_of(page)
    places = [place for place, row in enumerate(rows) if row[1] == TITLE]
    assert places == list(range(places[0], places[0] + 4))
    assert "<img" not in page
    card = " ".join(part_of(page, 'id="event-0">', "</table>"))
    for market, probability in pmbip.event_distribution(X[:5]).loc[TITLE, "probability"][list("ace")].items():
        assert f"\N{HORIZONTAL ELLIPSIS} team {market} {probability:.1%}" in card
        assert row_of(page, market)[3] == f"{probability:.1%}"
    assert (page.count('class="band quotes"'), page.count('class="band interval"')) == (1, 5)


def test_the_page_says_when_the_model_does_not_fit():
    X, _ = pmbip.simulate(20, 100, model=LatentTypeModel.market(), random_state=0)
    assert "passes its checks" in render_report(X, details=0)
    assert "does not fit" in render_report(X, LatentTypeModel.paper(), details=1)


def test_moves_that_cancel_do_not_identify_the_outcome():
    rising = np.arange(41) * 0.5
    X = pd.DataFrame({"log_odds": [rising - 10, np.append(rising, rising[-2::-1])]}, index=["trend", "there and back"])
    ratings = [re.search("Identifiability: (.*?)<", render_report(X, details=[market]))[1] for market in X.index]
    assert ratings == ["strong", "weak"]


def test_recalibration_is_not_credited_to_the_history():
    X, y = pmbip.simulate(300, 20, random_state=0)
    estimator = pmbip.MarketOutcomeEstimator(anchor="only").fit(X, y)
    page = render_report(X[:40], estimator, details=1)
    departing = [row[-1] for row in table_of(page) if not row[-1].startswith("Agrees")]
    assert departing
    assert all("from recalibration, 0.0 from the history" in verdict for verdict in departing)
    near = (abs(estimator.predict_proba(X[:40])[:, 1] - pmbip.infer(X[:40])["last_price"]) < 0.02).sum()
    assert f"<b>{near}</b> within 2 points" in page
    assert {row[0]: row[2] for row in table_of(page)}["3"] == f"{estimator.predict_proba(X[3:4])[0, 1]:.1%}"
    with pytest.raises(ValueError, match="own settings"):
        render_report(X, estimator, tol=0.1)


def test_a_long_history_keeps_its_spike_in_a_small_chart():
    prices = np.round(0.3 + 0.01 * np.random.default_rng(0).integers(0, 3, 4000) * (np.arange(4000) % 9 == 0), 2)
    prices[1234] = 0.95
    page = render_report(pd.DataFrame({"price": [prices]}))
    assert re.search(r'class="line price" d="[^"]*H242V1[23]H', page)
    assert len(page) < 30_000


def test_choosing_sections_and_bad_input(tmp_path):
    assert re.findall('<section id="(.*?)"', render_report(CASES, details=["flat", "<bad>"])) == ["market-3"]
    assert set(re.findall('<section id="(.*?)"', render_report(CASES, details=2))) == {"market-1", "market-2"}
    assert table_of(render_report(CASES[:0])) == []
    assert len(table_of(render_report(pd.concat([CASES, CASES]), details=3))) == 14
    path = tmp_path / "report.html"
    path.write_text("before")
    for arguments, message in [({"details": ["x"]}, "no market is called 'x'"), ({"on_error": "raise"}, "1.7")]:
        with pytest.raises(ValueError, match=message):
            write_report(CASES, path, **arguments)
    with pytest.raises(ValueError, match="at most 20,000"):
        write_report(np.full((20_001, 2, 2), 0.5), path)
    assert path.read_text() == "before"


def test_the_command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for line in (
        "simulate -n 12 --horizon 10 --model market --tick 0.01 -o bars.csv --outcomes markets.csv",
        "fit bars.csv --outcomes markets.csv -o model.json",
        "report bars.csv --markets markets.csv --details 2 --title Today -o plain.html",
        "report bars.csv --model model.json --show m03 -o fitted.html",
    ):
        assert main(line.split()) == 0
    X = pmbip.read_histories("bars.csv", markets="markets.csv")
    assert Path("plain.html").read_text("utf-8") == render_report(X, details=2, title="Today")
    assert re.search("Forecast.*<h3><bdi>m03<", Path("fitted.html").read_text("utf-8"), re.DOTALL)
    assert main(["report", "bars.csv", "--model", "model.json", "-o", "model.json"]) == 1

    Path("batch.csv").write_text(
        "market,time,price,volume\na,2026-01-01,0.4,1\nb,2026-01-01,0.4,1\nb,2026-01-02,0.5,-2\n"
    )
    assert main(["report", "batch.csv", "-o", "batch.html"]) == 3
    assert "-2" in row_of(Path("batch.html").read_text("utf-8"), "b")[-1]


def test_titles_stay_text_in_a_browser(browse):
    found = browse(
        render_report(CASES, title=TITLE),
        "const texts = (query) => [...document.querySelectorAll(query)].map((node) => node.textContent)",
        "[document.title, texts('img'), texts('td bdi'), texts('h3 bdi'), performance.getEntriesByType('resource')]",
    )
    assert (found[0], found[1], found[4]) == (TITLE, [], [])
    assert TITLE in found[2]
    assert TITLE in found[3]


def test_a_thousand_markets_sort_and_filter_in_a_browser(browse):
    X, _ = pmbip.simulate(1000, 30, model=LatentTypeModel.market(), random_state=0)
    X = pd.concat([X.drop(columns="log_odds"), CASES.loc[["<bad>"], ["price"]]])
    page = render_report(X)
    assert len(page) < 800_000
    steps = """
        const shown = (column) => [...document.querySelectorAll('#markets tbody tr:not([hidden])')]
            .map((row) => row.cells[column].dataset.n ?? row.cells[column].textContent);
        const click = (column) => { document.querySelectorAll('th button')[column].click(); return shown(column) };
        const sorted = [click(2), click(2), click(0)];
        const box = document.querySelector('input');
        box.value = 'NOT used';
        box.dispatchEvent(new Event('input'));
        const broken = [...document.links].filter((link) => !document.querySelector(link.hash)).length;
        const overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth"""
    falling, rising, names, filtered, broken, overflow = browse(page, steps, "[...sorted, shown(0), broken, overflow]")
    expected = np.sort(pmbip.infer(X[:1000]).posterior)
    np.testing.assert_allclose(np.array(rising[:-1], float), expected, atol=1e-6)
    np.testing.assert_allclose(np.array(falling[:-1], float), expected[::-1], atol=1e-6)
    assert rising[-1] == falling[-1] == ""
    assert names == ["<bad>", *map(str, range(1000))]
    assert (filtered, broken, overflow) == (["<bad>"], 0, 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["polymarket_fomc", "intrade_states_2008_2012"])
def test_real_markets_draw_inside_their_charts(name, browse):
    folder = SHARED / "markets" / name
    if not folder.is_dir():
        pytest.skip("needs the real markets")
    X, _ = pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv")
    boxes = browse(
        render_report(X, details=4),
        "const lines = [...document.querySelectorAll('.line')].map((line) => line.getBBox())",
        "lines.map((box) => [box.x, box.width, box.y, box.y + box.height])",
    )
    assert len(boxes) >= 8
    assert all(box[:2] == [0, 800] and 0 <= box[2] <= box[3] <= 200 for box in boxes)
