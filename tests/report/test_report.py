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
from trader_cases import INFORMED, tape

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


def text_of(markup):
    markup = re.sub(r"<svg.*?</svg>|</?(bdi|a|b|i)\b.*?>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


def part_of(page, anchor):
    """The text from this id to the next main heading or section."""
    return text_of(re.search(f'id="{anchor}">(.*?)(<h2|<section)', page, re.DOTALL)[1])


def table_of(page):
    """The text of each row's cells."""
    body = page.partition("<tbody>")[2].partition("</tbody>")[0]
    return [list(map(text_of, re.findall(r"<td.*?>(.*?)</td>", row, re.DOTALL))) for row in body.split("</tr>")[:-1]]


def row_of(page, market):
    (row,) = [row for row in table_of(page) if market in row[0].replace(",", "").split()[:9]]
    return row


def quiet_markets(count=12, bars=60):
    """Prices that wander by a cent, and their daily times."""
    steps = np.random.default_rng(0).choice([-0.01, 0, 0.01], (count, bars), p=[0.15, 0.7, 0.15])
    steps[:, 0] = 0
    return (0.5 + steps.cumsum(axis=1)).round(2), pd.date_range("2024-03-01", periods=bars, tz="UTC").tolist()


def frame_of(prices, times, **columns):
    table = {"price": list(prices), "volume": [np.full(len(times), 70)] * len(prices), "time": [times] * len(prices)}
    return pd.DataFrame(table | columns, index=[f"m{i}" for i in range(len(prices))])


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


def test_the_table_has_each_markets_numbers_and_notes():
    page, expected = render_report(CASES), pmbip.infer(CASES, on_error="status")
    up = expected.loc["up"]
    gap, fair = f"\N{MINUS SIGN}{100 * (0.7 - up.posterior):.1f}", 100 * up[["fair_lower", "fair_upper"]]
    assert row_of(page, "up")[1:] == [
        "70¢",
        f"{up.posterior:.0%}",
        gap,
        "{:.0f}¢ to {:.0f}¢".format(*fair),
        "39¢",
        "10",
    ]
    assert "never moved" in row_of(page, "flat")[0]
    assert re.search(r"Could not be used: .*1\.7", row_of(page, "<bad>")[0])
    assert f"70¢ but the estimate is {up.posterior:.0%}, mainly because its earlier prices point lower" in page
    assert "in 2 of the 6 markets" in part_of(page, "departures")
    assert page.count("<section") == page.count("<svg") == 6
    assert not re.search(r"\b(nan|nat|none)\b", text_of(page.partition("<body>")[2].partition("<script")[0]), re.I)


def test_a_wide_error_bar_is_noted():
    X, _ = pmbip.simulate(30, 12, model=LatentTypeModel.market(), random_state=0)
    page = render_report(X, LatentTypeModel.paper(), method="smc", n_particles=64, details=0)
    assert "computed only to within" in page


def test_the_page_leads_with_a_spike_and_its_sibling():
    prices, times = quiet_markets()
    prices[4, 29:32], prices[5, 29:32] = (0.5, 0.93, 0.5), (0.5, 0.2, 0.5)
    X = frame_of(prices, times, event_id=[*"abcdeefghijk"])
    X.loc["m5", "title"] = TITLE
    page = render_report(X, details=1)
    lead = part_of(page, "episodes")
    assert "30 Mar 2024 to 1 Apr 2024 m4 The price rose from 50¢ to 93¢, and fell back to 50¢" in lead
    assert "140 contracts changed hands, worth about $100." in lead
    assert f"Meanwhile “{TITLE}” fell from 50¢ to 20¢." in lead
    assert "<img" not in page
    assert re.findall('<section id="(.*?)"', page) == ["market-4"]
    assert "31 Mar 2024 50¢ 93¢" in part_of(page, "market-4")


def test_markets_in_which_nothing_happened_get_no_story():
    X = frame_of(*quiet_markets())
    page = render_report(X, details=3)
    assert "No move stands out" in part_of(page, "episodes")
    assert "in none of the 12 markets" in part_of(page, "departures")
    assert "no trading has followed" not in page


def test_the_latest_changes_are_measured_over_one_span():
    prices, times = quiet_markets()
    prices[7, -4:] += 0.2
    prices[2, -30:] += 0.3
    first = part_of(render_report(frame_of(prices, times), details=0), "changes")
    expected = f"m7 The price rose from {100 * prices[7, -8]:.0f}¢ to {100 * prices[7, -1]:.0f}¢."
    assert first.startswith(f"The largest changes in the last 7 days of the data 29 Apr 2024 {expected}")


def test_only_an_unconfirmed_last_move_is_said_to_hold_the_estimate():
    """A spike that came back is worth nothing now, however large each of its legs."""
    prices, times = quiet_markets(2)
    prices[0, 30] += 0.4
    prices[1, -1] += 0.4
    X = frame_of(prices, times)
    page, (before, after) = render_report(X), pmbip.posterior_path(X).posterior["m1"].iloc[-2:]
    assert "took the estimate" not in part_of(page, "market-0")
    assert f"The last move took the estimate from {before:.0%} to {after:.0%}" in part_of(page, "market-1")


def test_only_an_open_market_gets_the_range_of_its_later_price():
    prices, times = quiet_markets(3)
    prices[2, -5:] = 0.99
    X = frame_of(prices, times, close_time=[pd.NaT, times[-1], pd.NaT])
    page = render_report(X)
    days, *ends = re.search(r"Looking (\d+) days .* between (\d+)¢ and (\d+)¢", part_of(page, "market-0")).groups()
    expected = pmbip.price_forecast(X[:1], f"{days}D").loc["m0", ["q5", "q95"]].tolist()
    np.testing.assert_allclose(np.array(ends, float) / 100, expected, atol=0.001)
    assert page.count("Looking ") == page.count("Later price") == 1


def test_a_market_that_stopped_after_its_event_gets_no_later_price():
    prices, times = quiet_markets(2)
    X = frame_of(prices, times, event_time=times[-2])
    assert render_report(X).count("Looking ") == 2
    X["time"] = [times, [time + pd.Timedelta(days=365) for time in times]]
    assert "Looking " not in part_of(render_report(X), "market-0")


@pytest.mark.parametrize(
    ("titles", "heading"),
    [
        (["Who wins Ohio? - Ann", "Who wins Ohio? - Bob"], "Who wins Ohio? OH Ann"),
        (["will a D win ohio senate election", "will a R win ohio us senate election"], "OH will"),
    ],
)
def test_an_event_s_heading_keeps_its_subject(titles, heading):
    X = pd.DataFrame({"price": [[0.6], [0.4]], "title": titles, "event_id": "OH", "event_kind": "exclusive"})
    assert part_of(render_report(X), "event-0").startswith(heading)


def test_contracts_are_grouped_by_event_with_its_distribution():
    prices = [[0.6, 0.62], [0.3, 0.3], [0.3, 0.31], [0.6, 0.9], [0.2, 0.17], [0.4, 1.7]]
    X = pd.DataFrame({"price": prices, "event_id": [TITLE, None, TITLE, "lone", TITLE, TITLE]}, index=list("abcdef"))
    X["event_kind"] = ["exclusive", None, "exclusive", None, "exclusive", "exclusive"]
    X["title"] = [f"Will team {name} win the cup?" for name in X.index]
    X["bid"] = [[0.59, np.nan], *[None] * 5]
    X["ask"] = [[0.61, 0.63], *[None] * 5]
    page = render_report(X)
    places = [place for place, row in enumerate(table_of(page)) if TITLE in row[0]]
    assert places == list(range(places[0], places[0] + 4))
    assert "<img" not in page
    card = part_of(page, "event-0")
    assert card.startswith("Will team \N{HORIZONTAL ELLIPSIS} win the cup?")
    for market, probability in pmbip.event_distribution(X[:5]).loc[TITLE, "probability"][list("ace")].items():
        assert f" {market} {probability:.0%}" in card
        assert row_of(page, market)[2] == f"{probability:.0%}"
    assert "the prices in its event add up to 110¢" in part_of(page, "departures")
    assert page.count("Best bid to best offer") == 1


def test_a_quantity_gets_its_median_its_range_and_its_density():
    strikes = np.arange(3.8, 4.45, 0.1).round(1)
    X = pd.DataFrame({"price": [[price] * 3 for price in (0.98, 0.93, 0.75, 0.5, 0.25, 0.07, 0.02)], "lower": strikes})
    X = X.assign(event_id="U3", event_kind="nested", title=[f"Jobless rate above {strike}" for strike in strikes])
    page, summary = render_report(X, details=0), pmbip.event_summary(X).loc["U3"]
    figures = re.match(
        r"Jobless rate U3 The market expects about (\S+), .*? from (\S+) to (\S+)\. ", part_of(page, "event-0")
    )
    np.testing.assert_allclose(np.array(figures.groups(), float), summary[["median", "q5", "q95"]].tolist(), atol=0.005)
    assert page.count("<svg") == 1


def test_the_notes_say_whether_the_model_fits():
    few, zigzags = frame_of(*quiet_markets(2, 12)), pd.DataFrame({"price": [np.tile([0.3, 0.4, 0.7], 40)] * 20})
    assert [pmbip.check_model(X).fits for X in (few, zigzags)] == [True, False]
    assert "checks can tell, yes" in render_report(few, details=0)
    assert "Not entirely" in render_report(zigzags, details=0).partition('id="notes"')[2]


def test_recalibration_is_not_credited_to_the_history():
    X, y = pmbip.simulate(300, 20, random_state=0)
    estimator = pmbip.MarketOutcomeEstimator(anchor="only").fit(X, y)
    page = render_report(X[:40], estimator, details=1)
    reasons = re.findall("mainly because (.*)", page)
    assert reasons
    assert all("the markets that the model was fitted to" in reason for reason in reasons)
    forecasts = estimator.predict_proba(X[:40])[:, 1]
    far = (abs(forecasts - pmbip.infer(X[:40])["last_price"]) >= 0.02).sum()
    assert f"in {far} of the 40 markets" in page
    assert float(row_of(page, "3")[2].rstrip("%")) == pytest.approx(100 * forecasts[3], abs=0.5)
    with pytest.raises(ValueError, match="own settings"):
        render_report(X, estimator, tol=0.1)


def test_an_outside_forecast_is_named_as_the_cause():
    X, y = pmbip.simulate(300, 10, model=LatentTypeModel.market(), random_state=0)
    X["poll"] = [np.full(11, 0.8 if outcome else 0.2) for outcome in y]
    estimator = pmbip.MarketOutcomeEstimator(outside="poll").fit(X, y)
    reasons = re.findall("mainly because (.*)", render_report(X[:20], estimator, details=0))
    assert len(reasons) == 6
    assert all("outside forecasts" in reason for reason in reasons)


def named_trades(**settings):
    trades = tape(0, n_markets=30, **settings)[0]
    trades["time"] = pd.Timestamp("2024-01-01", tz="UTC") + trades.groupby("market_id").cumcount() * pd.Timedelta("1h")
    return trades.astype({"trader": str})


def test_the_traders_are_those_that_the_fit_flags():
    trades = named_trades(n_skilled=2).replace({"trader": {str(INFORMED): TITLE}})
    X, table = pmbip.read_histories(trades, freq="2h"), pmbip.traders(trades)
    page, flagged = render_report(X, trades=trades, details=1), table[table["flagged"]]
    text = part_of(page, "traders")
    assert f"{len(table)} accounts in 4,500 trades" in text
    assert f"trades of {(flagged['z_score'] > 0).sum()} accounts, the price kept moving their way" in text
    assert f"{TITLE} follow them {table['n_trades'][TITLE]}" in text
    assert "<img" not in page
    assert "It had 150 trades by" in page
    assert "neither followed" in render_report(X, trades=named_trades(), details=0)
    assert 'id="traders"' not in render_report(X, details=0)


def test_only_the_trades_behind_the_bars_are_used():
    trades = named_trades()
    X = pmbip.read_histories(trades, freq="1h", until="2024-01-02 15:00Z")[:3]
    assert "in 120 trades" in render_report(X, trades=trades, details=0)
    for histories, given, message in [
        (X, trades.drop(columns="trader"), "no column 'trader'"),
        (X, trades.assign(market_id="other"), "no trade's market_id is in X"),
        (pd.concat([X, X]), trades, "an id of its own"),
    ]:
        with pytest.raises(ValueError, match=message):
            render_report(histories, trades=given)


def test_an_episode_names_the_account_behind_it():
    prices, times = quiet_markets(1)
    prices[0, 29:32] = 0.5, 0.93, 0.5
    trades = pd.DataFrame({"market_id": "m0", "time": times, "price": prices[0], "size": 70, "taker_side": "yes"})
    trades["trader"] = np.where(trades.index.isin([30, 31]), TITLE, "other")
    page = render_report(frame_of(prices, times), trades=trades, details=0)
    assert f"Account {TITLE} started every trade of the first move." in part_of(page, "episodes")
    assert "<img" not in page


def test_a_long_history_makes_a_small_page():
    prices = np.random.default_rng(0).integers(30, 34, 50_000) / 100
    assert len(render_report(pd.DataFrame({"price": [prices]}))) < 60_000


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
    assert re.search("a model fitted to.*<h3><bdi>m03<", Path("fitted.html").read_text("utf-8"), re.DOTALL)
    assert main(["report", "bars.csv", "--model", "model.json", "-o", "model.json"]) == 1

    Path("batch.csv").write_text(
        "market,time,price,volume\na,2026-01-01,0.4,1\nb,2026-01-01,0.4,1\nb,2026-01-02,0.5,-2\n"
    )
    assert main(["report", "batch.csv", "-o", "batch.html"]) == 3
    assert "-2" in row_of(Path("batch.html").read_text("utf-8"), "b")[0]


def test_the_command_adds_the_traders_when_the_files_name_them(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    trades = named_trades()[:600]
    for dropped, is_named in (["trader"], False), (["taker_side"], False), ([], True):
        trades.drop(columns=dropped).to_csv("trades.csv", index=False)
        assert main(["report", "trades.csv", "--details", "0", "-o", "page.html"]) == 0
        assert ("in 600 trades" in Path("page.html").read_text("utf-8")) == is_named
        assert ("the traders are left out" in capfd.readouterr().err) == (dropped == ["taker_side"])
    trades[["market_id", "time", "price"]].to_csv("bars.csv", index=False)
    assert main(["report", "bars.csv", "--trades", "trades.csv", "--details", "0", "-o", "other.html"]) == 0
    assert "in 600 trades" in Path("other.html").read_text("utf-8")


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
    page = render_report(X, details=3)
    assert len(page) < 500_000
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
    assert names == [*filtered, *map(str, range(1000))]
    assert (filtered[0][:5], broken, overflow) == ("<bad>", 0, 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["polymarket_fomc", "intrade_states_2008_2012"])
def test_real_markets_fit_their_charts_and_a_narrow_page(name, browse):
    folder = SHARED / "markets" / name
    if not folder.is_dir():
        pytest.skip("needs the real markets")
    X, _ = pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv")
    steps = """
        const outside = [...document.querySelectorAll('svg text, svg path')].filter((node) => {
            const [box, frame] = [node, node.closest('svg')].map((each) => each.getBoundingClientRect());
            return box.height && (box.left < frame.left - 8 || box.right > frame.right + 8 || box.top < frame.top - 8);
        });
        const overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth"""
    counts = "[document.querySelectorAll('svg').length >= 4, outside.length, overflow]"
    assert browse(render_report(X, details=4), steps, counts) == [True, 0, 0]
