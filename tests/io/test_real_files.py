"""The venues' own files, against values picked from them with the standard library."""

import csv
import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from reference import SHARED
from venue_records import T0, history, remedies, suggestions

from pmbip.io import ReadError, read_histories, read_market_facts, read_markets, read_outcomes

SAMPLES, CASES = SHARED / "venue-samples", SHARED / "cases"
pytestmark = [
    pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs the shared data"),
    pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning"),
]


def load(name, **options):
    path = SAMPLES / name
    if path.suffix == ".json":
        return json.loads(path.read_text())
    text = path.read_text(options.pop("encoding", "utf-8"))
    return list(csv.DictReader(text.splitlines(), **options))


def assert_rows(X, market, rows):
    """Compare with (epoch seconds, price[, volume]) rows."""
    times, prices, volumes = history(X, market)
    columns = [np.add(times, T0), prices] + ([] if volumes is None else [volumes])
    np.testing.assert_allclose(np.transpose(columns), np.array(rows, float), rtol=1e-15, atol=1e-13)


def day_end(text, form, zone):
    return (datetime.strptime(text, form) + timedelta(days=1)).replace(tzinfo=zone).timestamp()


@pytest.mark.parametrize("name", ["jan2026", "batch_jan2026", "event_jan2026", "live_2026", "historical_2026"])
def test_kalshi_candles(name):
    document = load(name := f"kalshi/candlesticks_{name}.json")
    candles = document.get("markets", [document])[0].get("candlesticks") or document["market_candlesticks"][0]
    fields = ("close_dollars", "previous_dollars") if "historical" not in name else ("close", "previous")
    rows = [
        (
            c["end_period_ts"],
            c["price"].get(fields[0]) or c["price"][fields[1]],
            c.get("volume", c.get("volume_fp")),
        )
        for c in candles
    ]
    assert_rows(read_histories(SAMPLES / name), document.get("ticker", "KXELONMARS-99"), rows)


def test_trades():
    name = "kalshi/trades_jan2026.json"
    rows = [
        (datetime.fromisoformat(t["created_time"]).timestamp(), t["price"], t["count"]) for t in load(name)["trades"]
    ]
    assert_rows(read_histories(SAMPLES / name, freq="trade"), "KXELONMARS-99", rows[::-1])

    trades = load(name := "polymarket/data_api_trades.json")
    rows = [(t["timestamp"], 1 - t["price"], t["size"]) for t in trades]
    assert_rows(read_histories(SAMPLES / name, freq="trade"), trades[0]["conditionId"], rows[::-1])

    bets = load(name := "manifold/bets_2022.json")
    rows = [(b["createdTime"] / 1000, b["probAfter"], abs(b["amount"])) for b in bets]
    rows.append((rows[-1][0] - 0.001, bets[-1]["probBefore"], 0))
    assert_rows(read_histories(SAMPLES / name, freq="trade"), bets[0]["contractId"], rows[::-1])


def test_prices_without_volume():
    points = load(name := "polymarket/clob_prices_history.json")["history"]
    assert_rows(read_histories(SAMPLES / name), "clob_prices_history", [(p["t"], p["p"]) for p in points])
    for name, first, scale, seconds in [
        (
            "kalshi/web_download_price_history_hour.csv",
            1,
            100,
            lambda r: datetime.fromisoformat(r["timestamp"]).timestamp(),
        ),
        ("polymarket/web_download_price_data.csv", 2, 1, lambda r: r["Timestamp (UTC)"]),
    ]:
        table, X = load(name), read_histories(SAMPLES / name)
        assert list(X.index) == sorted(list(table[0])[first:])
        for market in X.index:
            assert_rows(X, market, [(seconds(row), float(row[market]) / scale) for row in table if row[market]])


def test_daily_closes():
    eastern = ZoneInfo("America/New_York")
    for name in ("predictit/download_2016_michigan.csv", "predictit/download_2020_texas.csv"):
        table, X = load(name), read_histories(SAMPLES / name)
        for market in {row["ContractName"] for row in table}:
            rows = [
                (
                    day_end(row["Date"], "%m/%d/%Y %I:%M:%S %p", eastern),
                    row["CloseSharePrice"][1:],
                    row["TradeVolume"],
                )
                for row in table
                if row["ContractName"] == market
            ]
            assert_rows(X, market, rows)

    table = load(name := "predictit/research_DailyMarketData_head.csv", encoding="utf-16", delimiter="|")
    rows = [(day_end(row["Date"], "%Y-%m-%d", eastern), row["ClosePrice"], row["Volume"]) for row in table]
    assert_rows(read_histories(SAMPLES / name, encoding="utf-16"), "2918", rows)

    table = load(name := "intrade/2012.PRES.OBAMA.743474-closingPrice.csv")[:-1]  # The last row is the payout.
    rows = [(day_end(row["Date"], "%b %d, %Y", UTC), float(row["Close"]) / 100, row["Volume"]) for row in table]
    assert_rows(read_histories(SAMPLES / name), None, rows)


def test_known_faults():
    expected = json.loads((CASES / "expected.json").read_text())
    for path in CASES.glob("01_*"):
        assert_rows(read_histories(path), "DEMO-A", list(zip(*expected["01"].values(), strict=True)))
    X = read_histories(CASES / "04_*", freq="trade")
    assert (*history(X)[1:], X.attrs["notes"]["repeated rows dropped"]) == tuple(expected["04"].values())
    assert history(read_histories(CASES / "06_*"))[1:] == (expected["06"]["p"], None)
    y = read_outcomes(CASES / "07_*")
    assert y.to_dict() | dict.fromkeys(y.attrs["left_out"]) == expected["07"]

    case = expected["09"]
    X, y = read_markets(CASES / "09_*")
    assert_rows(X, None, list(zip(case["known_at"], case["p"], strict=True)))
    assert y.tolist() == [case["outcome"]]
    assert history(read_histories(CASES / "09_*", until=case["as_of"]))[1][-1] == case["p_as_of"]

    case = expected["12"]
    rows = [
        (case["t"][0] - 0.001, case["p0"], 0),
        *zip(case["t"], case["p"], case["taker_mana"], strict=True),
    ]
    assert_rows(read_histories(CASES / "12_*", freq="trade"), "demo", rows)


@pytest.mark.parametrize("name", ["kalshi_jobs_reports", "polymarket_fomc"])
def test_trades_give_the_published_bars(name):
    ours = read_histories(SHARED / "markets" / name / "trades.parquet", freq="1d")
    theirs = read_histories(SHARED / "markets" / name / "bars.parquet")
    for column in ("price", "volume"):
        np.testing.assert_allclose(
            ours[column].list.flatten(),
            theirs[column].list.flatten(),
            atol=1e-2 if column == "volume" else 1e-6,
        )


WILD = [
    entry | {"file": f"{folder}{entry['file']}"}
    for folder in ("", "more/") * SAMPLES.is_dir()
    for entry in csv.DictReader((SHARED / "wild" / folder / "manifest.csv").read_text().splitlines())
]
# Where the manifest takes the bid, or the book before its last change, the price is the latest mid.
MIDS = {"07": 0.425, "15": 0.56}
NEED_A_REMEDY = {"03", "17", "24", "more/16"}
NEED_RESHAPING = {"04", "06", "23", "35", *(f"more/{number}" for number in ("04", 19, 20, 21, 22, 23, 28, 29))}
# Here a column that the user names reads rightly, as one of two sets of prices.
ONE_OF_SEVERAL = {"more/19", "more/29"}
# These files have several columns of prices, of which the manifest takes one.
PRICES = {"05": "probNominee", "24": "trump_prob"}
# These files do not name the market as the manifest does.
NAMES = {"more/01": "4672", "more/17": "0x0c4f"}


@pytest.mark.parametrize("entry", WILD, ids=lambda entry: entry["file"].partition("_")[0])
def test_files_as_people_keep_them(entry):
    path, number = SHARED / "wild" / entry["file"], entry["file"].partition("_")[0]
    if number == "more/30":
        pytest.skip("nothing in the file says that its hourly contracts are several")
    columns = {"price": PRICES[number]} if number in PRICES else {}
    if number in NEED_A_REMEDY | NEED_RESHAPING:
        with pytest.raises(ReadError) as caught:
            read_histories(path, columns=columns)
        if number in NEED_RESHAPING:
            assert "market_id,time,price" in str(caught.value)
            assert not (suggestions if number in ONE_OF_SEVERAL else remedies)(str(caught.value))
            return
        columns |= suggestions(str(caught.value))[0]["columns"]
    X = read_histories(path, columns=columns)
    assert len(X) == int(entry["expected_markets"])
    name = NAMES.get(number) or re.split(r" \(|, token|\.\.\.", entry["named_market"])[0].replace(" / ", ":")
    titles = X.get("title", X.index)
    named = [market for market, title in zip(X.index, titles, strict=True) if market.startswith(name) or title == name]
    expected = MIDS.get(number, float(entry["expected_last_yes_price"]))
    assert X.at[named[0], "price"][-1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "prices", "volume"),
    [
        ("unnamed_market_column.csv", [0.02, 0.02, 0.03, 0.01], 55),
        ("named_tokens_no_index.csv", [0.6, 0.62, 0.65], 33),
        ("dune_polymarket_ohlcv.csv", [0.7, 0.75, 0.8], 60),
        ("dune_polymarket_trades_no_asset.csv", [0.8, 0.81, 0.82, 0.83], 400),
        ("dune_kalshi_ohlcv.csv", [0.5, 0.55, 0.6], 30),
        ("dune_kalshi_trade_report.csv", [0.5, 0.55], 30),
        ("zero_is_untraded.csv", [0.4, 0.41, 0.41, 0.43, 0.42], 15),
        ("becker_kalshi_trades.parquet", [0.5, 0.01, 0.6], 17),
        ("book_levels_as_trades.csv", [0.16, 0.17, 0.18, 0.19], 0),
        ("manifold_row_per_fill.csv", [0.5, 0.6, 0.57], 120),
        ("polydata_trades.csv", [0.6, 0.62, 0.64, 0.65], 300),
        ("pm_activity_with_redeem.json", [0.6, 0.7], 100),
        ("pm_clob_trades.json", [0.6, 0.62], 20),
        ("metaculus_export.csv", [0.7, 0.75, 0.8, 0.78], 0),
    ],
)
def test_known_misreadings(name, prices, volume):
    X = read_histories(CASES / "files" / name, freq="trade")
    _, read, volumes = history(X, X.index[0])
    assert (read, sum(volumes or [])) == (pytest.approx(prices), volume)


def test_known_misreadings_of_markets():
    files = CASES / "files"
    for path in (*files.glob("*markets*"), *files.glob("*event*")):
        assert read_outcomes(path).iloc[0] == 1
    assert set(read_market_facts(files / "gamma_markets_via_pandas.csv")["event_id"]) == {"ev"}
    assert read_market_facts(files / "clob_markets.json")["event_id"].iloc[0] == "0xee"
    assert read_markets(files / "dune_kalshi_ohlcv.csv")[1].tolist() == [1, 0]
    assert read_markets(files / "911.json", files / "gamma_markets_position_ids.json")[1].tolist() == [1]
    assert (
        history(read_markets(files / "kalshi_trades.json", files / "kalshi_markets_occurrence.json")[0])[1][-1] == 0.6
    )
    assert history(read_histories(files / "one_short_gap.csv", until="2026-01-09 06:00"))[1][-1] == 0.44
