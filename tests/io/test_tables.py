"""A table as people save or type it gives the clean table's result, or a message that names the cause."""

import bz2
import gzip
import io
import tarfile
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from venue_records import T0, history

from pmbip.io import ReadError, read_histories, read_markets, read_outcomes

pytestmark = pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")

CLEAN = """market_id,time,price,volume
007,2026-01-13T09:00:00Z,0.57,1200
007,2026-01-13T14:30:00Z,0.29,35
Big,2026-01-13T09:00:00Z,0.05,0
Big,2026-01-13T14:30:00Z,0.06,8
Big,2026-01-14T09:00:00Z,0.07,9
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
SEMICOLONS = CLEAN.replace(",", ";")
MORNING = 12 * 86_400 + 9 * 3600


def with_prices(spell, text=CLEAN):
    for cents in (57, 29, 5, 6, 7):
        text = text.replace(f"{cents / 100:.2f}", spell(cents))
    return text


def assert_clean(X):
    assert list(X.index) == ["007", "Big"]
    assert history(X, "007") == ([MORNING, MORNING + 19_800], [0.57, 0.29], [1200, 35])
    assert history(X, "Big") == ([MORNING, MORNING + 19_800, MORNING + 86_400], [0.05, 0.06, 0.07], [0, 8, 9])


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace("0.", "0,").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": SEMICOLONS.replace("1200", "1\u00a0200"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("1200", '"1,200"'),
    "header words": "Market ID,TIME,Price ($),Volume \n" + "".join(ROWS),
    "title and details": "Prices, by market\nDate,2026-01-15\n\n" + CLEAN,
    "excel separator line": "sep=;\n" + SEMICOLONS,
    "blank rows": HEADER + "\n".join(ROWS) + "  \n,,,\n",
    "units and totals": HEADER + ",,$,-\n" + "".join(ROWS) + "Total,,,1252\n",
    "files joined": CLEAN + CLEAN,
    "trailing separators": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "reversed": HEADER + "".join(reversed(ROWS)),
    "an unusual time column": CLEAN.replace("time", "when"),
    "utf-16": CLEAN.encode("utf-16"),
    "bz2": bz2.compress(CLEAN.encode()),
    "percent": with_prices(lambda cents: f"{cents}%"),
    "dollars": with_prices(lambda cents: f"${cents / 100:.2f}"),
    "cent signs": with_prices(lambda cents: f"{cents} ¢"),
    "bare cents": with_prices(str),
    "mixed symbols": CLEAN.replace("0.57", "57%").replace("0.29", "$.29"),
    "date and time apart": CLEAN.replace("time", "date,time").replace("T", ","),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(save, form):
    assert_clean(read_histories(save(SAVED[form])))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H.%M", "%Y%m%d%H%M",
        "%b %d, %Y %I:%M%p", "%d-%b-%y %H:%M", "%A, %dth %B %Y at %H:%M", "%a, %d %b %Y %H:%M:%S GMT",
        "%Y-%m-%d %H:%M:%S.000000000+00", "%Y-%m-%d %H:%M:%S UTC",
        lambda time: time.tz_convert("Asia/Kolkata").isoformat(),
        lambda time: time.tz_convert("America/New_York").strftime("%m/%d/%Y %H:%M %z"),
        lambda time: time.tz_convert("America/New_York").strftime("%m/%d/%Y %I:%M %p %Z"),
        lambda time: time.timestamp(), lambda time: time.value // 10**6, lambda time: time.value,
        lambda time: f"{time.timestamp() / 86_400 + 25_569:.6f}",
    ],
)  # fmt: skip
def test_date_spellings(save, spelling):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"market_id": str}, parse_dates=["time"])
    frame["time"] = frame["time"].map(spelling if callable(spelling) else lambda time: time.strftime(spelling))
    assert_clean(read_histories(save(frame.to_csv(index=False))))
    assert_clean(read_histories(frame))


def test_every_container(save, tmp_path):
    frame = pl.read_csv(CLEAN.encode(), schema_overrides={"market_id": pl.String}, try_parse_dates=True)
    frame.write_parquet(tmp_path / "no extension [1]")
    frame.write_parquet(tmp_path / "parts", partition_by="price")
    pandas = frame.to_pandas()
    untouched = pandas.copy(deep=True)
    for source in [
        frame, frame.lazy(), [frame[:3], frame[3:]], frame.cast({"market_id": pl.Categorical}),
        pandas, pandas.set_index(["market_id", "time"]), pandas.astype(object),
        pandas.astype({"market_id": "category"}),
        tmp_path / "no extension [1]", tmp_path / "parts",
        save(frame.write_json(), "records.json"), save(frame.write_ndjson(), "lines.jsonl"),
        save(pandas.to_json(date_format="iso"), "columns.json"),
    ]:  # fmt: skip
        assert_clean(read_histories(source))
    pd.testing.assert_frame_equal(pandas, untouched)


def test_read_only_strided_arrays():
    values = np.array([[0.3, 3], [0.2, 4], [0.1, 5]])
    values.flags.writeable = False
    X = read_histories(pd.DataFrame(values, columns=["price", "volume"], copy=False))
    assert history(X) == (None, [0.3, 0.2, 0.1], [3, 4, 5])


def test_a_field_that_first_appears_late_in_json_lines(save):
    lines = '{"t": 1, "price": 0.5}\n' + '{"t": 2, "price": 0.6, "volume": 3}\n'
    assert history(read_histories(save(lines, "lines.jsonl"))) == (None, [0.5, 0.6], [0, 3])


def test_long_ids_stay_whole(save):
    ids = [7 * 10**76 + 1, 7 * 10**76 + 2]
    records = [{"market": market, "time": T0, "price": 0.5} for market in ids]
    lines = "".join(f'{{"market": {market}, "time": {T0}, "price": 0.5}}\n' for market in ids)
    for source in (
        save(records),
        save(lines, "lines.jsonl"),
        save(pd.DataFrame(records).to_csv(index=False)),
    ):
        assert list(read_histories(source).index) == list(map(str, ids))


def test_ids_that_differ_in_case_stay_apart_if_they_trade_side_by_side(save):
    assert list(read_histories(save(CLEAN.replace("007", "big"))).index) == ["Big", "big"]


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            CLEAN.replace("price", "px").replace("time", "when"),
            "columns=",
            {"columns": {"price": "px", "time": "when"}},
        ),
        (SEMICOLONS.replace("1200", "1.200"), "decimal=", {"decimal": ","}),
    ],
)
def test_the_message_names_the_option_that_settles_it(save, content, message, options):
    with pytest.raises(ReadError, match=message):
        read_histories(save(content))
    assert_clean(read_histories(save(content), **options))


def test_day_or_month_first(save):
    path = save("time,price\n01/02/2026 10:00,0.5\n")
    with pytest.raises(ReadError, match=r"row 2: time is '01/02/2026 10:00'.*dayfirst="):
        read_histories(path)
    assert [read_histories(path, dayfirst=first)["time"].iloc[0][0].month for first in (True, False)] == [
        2,
        1,
    ]
    with pytest.raises(ReadError, match="mixes day-first"):
        read_histories(save("time,price\n13/02/2026,0.5\n02/14/2026,0.5\n"))


@pytest.mark.parametrize("prices", [[0.5, 0.6, 57], [1, 1, 1], [57, 58, 0.59], [1.85, 2.1, 1.9], [1.8, 5, 12]])
def test_cents_or_not(prices):
    frame = pl.DataFrame({"price": prices}, strict=False)
    with pytest.raises(ReadError, match=r"row \d: price is .*price_unit="):
        read_histories(frame)
    assert history(read_histories(frame, price_unit="cents"))[1] == pytest.approx(np.array(prices) / 100)


def test_cents_may_fall_below_one():
    assert history(read_histories(pl.DataFrame({"price": [30, 12, 2, 0.5]}, strict=False)))[1][-1] == 0.005


@pytest.mark.parametrize("prices", [[0.22, 0.2, 0.52, 0.5, 0.8, 0.78], [0.7, 0.72] * 3])
def test_a_side_beside_prices_of_yes_flips_nothing(prices):
    frame = pl.DataFrame({"t": range(6), "side": ["yes", "no"] * 3, "price": prices})
    with pytest.raises(ReadError, match="may or may not make the price that of NO"):
        read_histories(frame)
    assert history(read_histories(frame, columns={"taker_side": "side"}))[1] == prices


@pytest.mark.parametrize("header", ["time,bestBid,spread", "time,down_price,n", "time,px,turnover"])
def test_measures_are_not_taken_for_markets(save, header):
    with pytest.raises(ReadError, match="no price column"):
        read_histories(save(f"{header}\n{T0},0.5,0.6\n"))


def test_a_side_flips_prices_that_plainly_mirror():
    frame = pl.DataFrame({"time": [T0, T0 + 1], "side": ["Yes", "No"], "price": [0.7, 0.28], "size": 1})
    assert history(read_histories(frame))[1] == [0.7, 0.72]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.29", "NaN", "price is missing"),
        ("0.29", "inf", "'inf', which is not a price"),
        ("0.29", "-0.2", "'-0.2', which is not a price"),
        ("0.29", "about 0.3", "'about 0.3', which is not a number"),
        ("0.29", "", "price is missing"),
        ("35", "-35", "'-35', which is negative"),
        ("35", "1.2k", "'1.2k', which is not a number"),
        ("13T14:30:00Z,0.29", "32T14:30:00Z,0.29", "not a date or time"),
        ("14:30:00Z,0.29", "09:00:00Z,0.29", "has the time of"),
    ],
)
def test_a_bad_value_names_market_and_row_and_can_cost_that_market_alone(save, old, new, cause):
    path = save(CLEAN.replace(old, new))
    with pytest.raises(ReadError, match=rf"market '007': .*row 3.*{cause}"):
        read_histories(path)
    X = read_histories(path, on_error="status")
    assert X["read_error"].notna().tolist() == X["price"].isna().tolist() == [True, False]
    assert history(X, "Big")[1:] == ([0.05, 0.06, 0.07], [0, 8, 9])


def test_an_unquoted_separator_names_its_row(save):
    with pytest.raises(ReadError, match="row 2: 5 cells under a header of 4"):
        read_histories(save(CLEAN.replace("1200", "1,200")))


@pytest.mark.parametrize("last", ["z", '"z"'])
def test_a_stray_quote_swallows_no_rows(save, last):
    text = f'time,price,note\n{T0},0.5,"x\n{T0 + 1},0.6,y\n{T0 + 2},0.7,{last}\n'
    with pytest.raises(ReadError, match="row 2: a quote is opened and never closed"):
        read_histories(save(text))
    assert history(read_histories(save(text.replace('"x', '5" of rain'))))[1] == [0.5, 0.6, 0.7]


def test_outcomes_as_people_type_them(save):
    y = read_outcomes(save("Market;Result\n01; Yes\n02;FALSE\n03;1,0\n04;void\n05;\n06;0,5\n05;no\n"))
    assert y.to_dict() == {"01": 1, "02": 0, "03": 1, "05": 0}
    assert y.attrs["left_out"] == {"04": "voided", "06": "paid out in part"}
    with pytest.raises(ReadError, match=r"market 'a'.*row 2: outcome is 'maybe'"):
        read_outcomes(save("market,outcome\na,maybe\n"))
    with pytest.raises(ReadError, match="YES in row 3 and NO in row 2"):
        read_outcomes(save("market,outcome\na,0\na,1\n"))


@pytest.mark.parametrize("text", ["market,resolved,outcome\na,False,0\n", "market,status,outcome\na,open,0\n"])
def test_a_zero_beside_an_open_market_may_be_no_outcome(save, text):
    with pytest.raises(ReadError, match="the market is open"):
        read_outcomes(save(text))
    assert read_outcomes(save(text), columns={"outcome": "outcome"}).tolist() == [0]


@pytest.mark.parametrize(("name", "volume"), [("Volume (24h)", None), ("Volume (cumulative)", [0, 475])])
def test_brackets_may_hold_more_than_a_unit(name, volume):
    assert history(read_histories(pd.DataFrame({"time": [T0, T0 + 1], "price": 0.5, name: [5, 480]})))[2] == volume


@pytest.mark.parametrize("retyped", ["BIG", "Big."])
def test_an_id_that_may_be_retyped_is_refused(save, retyped):
    path = save(CLEAN.replace("Big", retyped, 1))
    with pytest.raises(ReadError, match="differ only in how they are typed"):
        read_histories(path)
    assert len(read_histories(path, columns={"market_id": "market_id"})) == 3


def test_roles_go_by_words_in_any_order():
    frame = pd.DataFrame({"book_ts": [T0], "yes_best_bid": 0.4, "no_best_bid": 0.5, "bid_size": 7, "volume_usdc": 9})
    assert history(read_histories(frame)) == ([0], [0.45], [9])


@pytest.mark.parametrize("title", ["Zürich €", "72°", "é"])
def test_each_file_has_its_own_encoding(save, title):
    text = f"market,time,price,title\n{{}},{T0},0.5,{title}\n"
    files = [save(text.format(name).encode(name), f"{name}.csv") for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")]
    assert read_histories(files)["title"].tolist() == [title] * 4
    japanese = save(text.format("j").replace(title, "東京").encode("shift_jis"))
    assert read_histories([japanese, files[0]], encoding="shift_jis")["title"].tolist() == ["東京", title]


def test_workbooks_and_archives(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"market_id": str})
    frame["time"] = pd.to_datetime(frame["time"]).dt.tz_localize(None)
    outcomes = pd.DataFrame({"market_id": ["007", "Big"], "result": ["no", "yes"]})
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["Prices that I saved"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Bars", index=False, startrow=2, startcol=1)
        book.sheets["Bars"].merge_cells("B6:B8")
        outcomes.to_excel(book, sheet_name="Results", index=False)
    members = {"a/bars.csv.bz2": bz2.compress(CLEAN.encode()), "markets.csv": outcomes.to_csv().encode(), "a.png": b"x"}
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as zipped, tarfile.open(tmp_path / "all.tar", "w") as tarred:
        for name, content in members.items():
            zipped.writestr(name, content)
            (entry := tarfile.TarInfo(name)).size = len(content)
            tarred.addfile(entry, io.BytesIO(content))
    (tmp_path / "all.tar.gz").write_bytes(gzip.compress((tmp_path / "all.tar").read_bytes()))
    for name in ("book.xlsx", "all.zip", "all.tar", "all.tar.gz"):
        X, y = read_markets(tmp_path / name)
        assert_clean(X)
        assert y.tolist() == [0, 1]


@pytest.mark.parametrize(
    "dates",
    [
        ["30.01.26", "31.01.26", "01.02.26"],
        ["2026013000", "2026013100", "2026020100"],
        ["2026年1月30日", "2026年1月31日", "2026年2月1日"],
    ],
)
def test_dates_with_short_years_or_no_marks(dates):
    X = read_histories(pd.DataFrame({"date": dates, "price": [0.2, 0.3, 0.9]}))
    assert history(X)[:2] == ([day * 86_400 for day in (30, 31, 32)], [0.2, 0.3, 0.9])


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["26-01-30", "26-01-31", "26-02-01"], "the year may come first"),
        (["25/12/30", "25/12/31", "26/01/01"], "the year may come first"),
        (["300126", "310126", "010226"], "not a date"),
        ([260130, 260131, 260201], "not a date"),
    ],
)
def test_dates_that_do_not_show_their_year_are_refused(dates, cause):
    with pytest.raises(ReadError, match=cause):
        read_histories(pd.DataFrame({"date": dates, "price": 0.5}))


def test_dotted_dates_may_be_ambiguous_too():
    frame = pd.DataFrame({"date": ["01.11.2026", "01.12.2026", "02.01.2026"], "price": [0.2, 0.3, 0.9]})
    with pytest.raises(ReadError, match="day or month first"):
        read_histories(frame)
    assert history(read_histories(frame, dayfirst=False))[1] == [0.2, 0.3, 0.9]


def test_names_match_by_whole_words():
    bars = pd.DataFrame({"time": ["2026-01-14 09:00", "2026-01-14 15:00"], "recent_price": [0.57, 0.99], "market": "m"})
    markets = pd.DataFrame({"market": ["m"], "outcome": 1, "outcome_time": "2026-01-14 12:00"})
    assert history(read_markets(bars, markets, until="outcome_time", timezone="Asia/Tokyo")[0])[1] == [0.57]


@pytest.mark.parametrize("odds", [[1.25, 2.5, 4], [2.5, 8, 50], [8.5, 40, 60, 80], [3.2, 33.33, 45.45]])
def test_decimal_odds(odds):
    long = pd.DataFrame({"timestamp": T0 + np.arange(len(odds)), "price": odds})
    for frame in (long, long.rename(columns={"price": "Red Rum"})):
        with pytest.raises(ReadError, match='price_unit="odds"'):
            read_histories(frame)
        assert history(read_histories(frame, price_unit="odds"))[1] == pytest.approx(1 / np.array(odds))


def test_a_long_shot_is_in_cents_beside_whole_quotes_or_in_kalshis_download(save):
    assert history(read_histories(pd.DataFrame({"mid": [3.5], "bid": 3, "ask": 4})))[1] == [0.035]
    assert history(read_histories(save("timestamp,A,B\n2026-01-01T00:00:00Z,3.50,96.20\n")), "A")[1] == [0.035]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("Datum,price", "14.01.2026,0.4\n15.01.2026,0.99"),
        ("as_of,price", "2026-01-14,0.4\n2026-01-15,0.99"),
        ("time,open,high,low,last", "2026-01-15 11:00,0.4,0.4,0.4,0.4\n2026-01-15 12:00,0.4,0.99,0.4,0.99"),
    ],
)
def test_a_bar_that_ends_after_the_cut_off_is_dropped_whatever_its_names(save, header, rows):
    X = read_histories(save(f"{header}\n{rows}\n"), until="2026-01-15 12:30")
    assert list(X["price"].iloc[0]) == [0.4]


def test_a_column_of_zones_is_not_passed_over(save):
    text = "time,price,Time Zone\n2026-01-15 09:00,0.4,America/New_York\n2026-01-15 10:00,0.99,America/New_York\n"
    with pytest.raises(ReadError, match=r"names 'America/New_York'.*timezone="):
        read_histories(save(text))
    for cells, zone in [(text, "America/New_York"), (text.replace(":00,", ":00-05:00,"), None)]:
        assert list(read_histories(save(cells), timezone=zone, until="2026-01-15T14:30Z")["price"].iloc[0]) == [0.4]


def test_times_that_a_spreadsheet_rounded_are_refused(save):
    with pytest.raises(ReadError, match="a spreadsheet rounded these times"):
        read_histories(save("time,price,size\n1.76761E+12,0.5,1\n1.76762E+12,0.9,1\n"))
    assert len(read_histories(save("time,price\n1.7676e+12,0.5\n1.7676036e+12,0.9\n"))) == 1


def test_the_history_of_a_no_token_is_called_so(save):
    market = {"conditionId": "0xa", "outcomes": ["Yes", "No"], "outcomePrices": ["1", "0"], "closed": True}
    markets = save([market | {"clobTokenIds": ["71", "72"]}], "markets.json")
    prices = {"history": [{"t": T0, "p": 0.4}, {"t": T0 + 60, "p": 0.5}]}
    with pytest.raises(ReadError, match="is a NO token"):
        read_markets(save(prices, "72.json"), markets)
    assert read_markets(save(prices, "71.json"), markets)[1].tolist() == [1]
