"""Bars, cut-offs, missing volume and the alignment with outcomes."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from venue_records import T0, history

from pmbip.io import ReadError, ReadWarning, read_histories, read_markets


def trades(n=600):
    rng = np.random.default_rng(0)
    market = rng.integers(6, size=n)
    return pd.DataFrame(
        {
            "market": [f"m{m}" for m in market],
            "time": T0 + rng.permutation(10 * n)[:n] * (5**market if n < 1000 else 1 + market),
            "price": rng.integers(1, 100, n) / 100,
            "size": rng.integers(1, 50, n),
        }
    )


@pytest.mark.parametrize(("n_trades", "order"), [(600, "price"), (80_000, "price"), (80_000, "market")])
def test_bars_match_pandas(n_trades, order):
    table = trades(n=n_trades).sort_values(order)
    X = read_histories(table, freq="90min")
    for market, rows in table.groupby("market"):
        rows = rows.set_index(pd.to_datetime(rows["time"], unit="s", utc=True)).sort_index()
        bars = rows.resample("90min", closed="right", label="right", origin="epoch")
        assert X.at[market, "price"] == bars["price"].last().ffill().tolist()
        assert X.at[market, "volume"] == bars["size"].sum().tolist()
        assert X.at[market, "time"] == bars["size"].sum().index.tolist()


def test_default_bars_do_not_depend_on_the_batch():
    table = trades()
    bars = pd.DataFrame({"market": "m2b", "time": [T0, T0 + 7], "price": [0.1, 0.2], "volume": [1, 2]})
    X = read_histories([table, bars])
    assert history(X, "m2b") == ([0, 7], [0.1, 0.2], [1, 2])
    for market, rows in table.groupby("market"):
        assert history(X, market) == history(read_histories(rows))
        assert len(X.at[market, "price"]) >= 30
        assert sum(X.at[market, "volume"]) == rows["size"].sum()


@pytest.mark.parametrize(("hours", "width"), [([1, 40, 41, 42, 2000], "1h"), ([0.02, 0.02, 0.02, 0.02, 2000], "1min")])
def test_the_default_width_does_not_tell_which_market_ended_early(hours, width):
    table = pd.DataFrame({"market": list("abcde") * 2, "time": T0 + np.r_[[0] * 5, hours] * 3600, "price": 0.5})
    table, outcomes = table.assign(size=1), pd.Series([1, 1, 0, 0, 0], list("abcde"))
    pd.testing.assert_frame_equal(read_markets(table, outcomes)[0], read_markets(table, outcomes, freq=width)[0])


def test_a_cut_equals_a_file_that_ends_there():
    table, cut = trades(), T0 + 3001
    with pytest.warns(ReadWarning, match="left out"):
        X = read_histories(table, until=cut, freq="10min")
    truncated = read_histories(table[table["time"] <= cut], freq="10min")
    pd.testing.assert_frame_equal(X.drop(columns="time"), truncated.drop(columns="time"))
    assert max(history(X, market)[0][-1] for market in X.index) <= 3001
    assert history(read_histories(table[table["market"] == "m0"], until=cut, freq="1d"))[0][-1] == 3001
    assert X.attrs["notes"]["rows after the cut-off dropped"] == (table["time"] > cut).sum()


BARS = pl.DataFrame(
    {
        "market": list("aaabbbccc"),
        "time": [T0, T0 + 60, T0 + 120] * 3,
        "price": [0.3, 0.4, 0.99] * 3,
        "volume": 1,
    }
)
MINUTE = datetime(2026, 1, 1, 0, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "until",
    [
        MINUTE,
        "2026-01-01 01:01+01:00",
        T0 + 60,
        np.datetime64("2026-01-01T00:01"),
        {"a": MINUTE},
        pd.Series({"a": MINUTE, "b": pd.NaT}),
    ],
)
def test_forms_of_until(until):
    assert read_histories(BARS, until=until).at["a", "price"] == [0.3, 0.4]


@pytest.mark.parametrize("until", ["yesterday", "2026-13-45", {"z": MINUTE}])
def test_an_until_that_would_cut_nothing_is_refused(until):
    with pytest.raises(ReadError, match="until="):
        read_histories(BARS, until=until)


def test_read_markets_aligns_and_cuts_at_the_event(save):
    markets = save(
        "market,outcome,event_id,event_time,lock\nz,1,e,,\nb,0,e,,2026-01-01\na,1,e,2026-01-01 00:01,\nc,void,,,\n"
    )
    X, y = read_markets(BARS, markets)
    assert X.index.equals(y.index)
    assert y.to_dict() == {"a": 1, "b": 0}
    assert X["price"].tolist() == [[0.3, 0.4], [0.3, 0.4]]  # An event is cut at one time.
    assert X["event_id"].tolist() == ["e", "e"]
    assert y.attrs["left_out"] == {"c": "voided"}
    assert read_markets(BARS, markets, until=None)[0].at["a", "price"] == [0.3, 0.4, 0.99]
    assert read_markets(BARS, markets, until="lock")[0].at["b", "price"] == [0.3]
    assert read_histories(BARS, markets=markets, until="event_time")["price"].list.len().tolist() == [2, 2, 3]


def test_histories_survive_pandas_parquet(tmp_path):
    read_histories(BARS).to_parquet(tmp_path / "X.parquet")
    read_histories(tmp_path / "X.parquet").to_parquet(tmp_path / "again.parquet")
    assert pd.read_parquet(tmp_path / "again.parquet").at["b", "price"].tolist() == [0.3, 0.4, 0.99]


@pytest.mark.parametrize(
    ("freq", "spelling"), [("60min", "1h"), (timedelta(seconds=90), "90s"), ("0.5s", "0.5s"), ("trade", "trade")]
)
def test_the_width_is_recorded_in_one_spelling(freq, spelling):
    assert read_histories(BARS, freq=freq).attrs["freq"] == spelling


def test_histories_can_be_read_again_to_cut_them():
    X = read_histories(BARS.with_columns(volume=pl.when(pl.col("market") != "b").then("volume")))
    pd.testing.assert_frame_equal(read_histories(X), X)
    assert read_histories(X, until=MINUTE)["price"].tolist() == [[0.3, 0.4]] * 3


def test_lists_of_volume_may_leave_out_the_first():
    X = pl.DataFrame({"market": ["a", "b"], "price": [[0.1, 0.2], [0.3, 0.4, 0.5]], "volume": [[7], [1, 2, 3]]})
    assert read_histories(X)["volume"].tolist() == [[0, 7], [1, 2, 3]]
    with pytest.raises(ReadError, match=r"(?s)row 1: volume.*differs in length"):
        read_histories(X.with_columns(volume=X["volume"].reverse()))


def test_outcomes_in_the_same_table():
    _, y = read_markets(BARS.with_columns(outcome=pl.col("market") == "b"))
    assert y.to_dict() == {"a": 0, "b": 1, "c": 0}


def test_ids_that_never_match_are_shown(save):
    with pytest.raises(ReadError, match=r"histories have 'a', and the markets 'A1'"):
        read_markets(BARS, save("market,outcome\nA1,1\n"))


def test_only_the_markets_that_lack_volume_lose_it():
    with pytest.warns(ReadWarning, match="gaps in their volume"):
        X = read_histories(BARS.with_columns(volume=pl.Series([None, 2, 3, 1, None, 3, None, None, None])))
    assert X.at["a", "volume"] == [0, 2, 3]
    assert X["volume"].isna().tolist() == [False, True, True]


def test_a_quiet_bar_keeps_the_price_before_it():
    frame = pd.DataFrame({"price": [np.nan, 0.3, np.nan, 0.4], "volume": [0, 1, 0, 2]})
    assert history(read_histories(frame)) == (None, [0.3, 0.3, 0.4], [1, 0, 2])


def test_log_odds_and_period_numbers():
    X = read_histories(pl.DataFrame({"period": [10, 9], "price": [1, 1], "log_odds": [45.0, 40.0]}))
    assert X.loc["market"].to_dict() == {"price": [1, 1], "log_odds": [40, 45]}


@pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")
def test_overlapping_pages():
    tape = pl.DataFrame({"market": "a", "time": [T0, T0 + 1, T0 + 1, T0 + 2], "price": 0.5, "size": 1})
    assert history(read_histories([tape[1:], tape[:3]]))[2] == [1, 2, 1]
    assert history(
        read_histories(tape.rename({"size": "volume"}).with_columns(price=pl.Series([0.5, 0.5, 0.6, 0.6])), freq="1s")
    )[1:] == ([0.5, 0.6, 0.6], [1, 2, 1])
    unfinished = BARS[:2].with_columns(price=0.3, volume=pl.Series([1.0, 0.5]))
    assert history(read_histories([BARS[1:3], unfinished]))[1:] == ([0.3, 0.4, 0.99], [1, 1, 1])
    with pytest.raises(ReadError, match="both trades and bars"):
        read_histories([tape, BARS])


@pytest.mark.parametrize(
    "options",
    [
        {"freq": "1M"},
        {"freq": timedelta(0)},
        {"freq": 5},
        {"timezone": "Mars"},
        {"encoding": "zip"},
        {"columns": {"px": "price"}},
        {"columns": {"volume": "vlm"}},
        {"stamp": "middle"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}"):
        read_histories(BARS, **options)


def test_a_bar_takes_the_last_known_value_of_a_kept_column():
    rows = pd.DataFrame({"time": T0 + 3600 * np.arange(1, 13), "price": 0.5, "mine": np.nan, "note": None})
    rows.loc[[0, 8, 9], ["mine", "note"]] = [[0.7, "a"], [0.1, "b"], [0.2, "c"]]
    X = read_histories(rows, freq="4h", keep=["mine", "note"])
    np.testing.assert_array_equal(X["mine"].iloc[0], [0.7, np.nan, 0.2])
    assert X["note"].iloc[0] == ["a", None, "c"]
    quotes = pd.DataFrame({"time": T0, "bid": [0.4, 0.41], "ask": 0.5, "mine": [0.7, np.nan]})
    assert read_histories(quotes, keep="mine")["mine"].iloc[0] == [0.7]


def test_a_kept_column_brings_its_times_on_the_table_s_clock(save):
    path = save(
        "time,price,mine,mine_time,lead,lead_time\n"
        "2026-01-05 09:00,.4,.7,2026-01-05 09:30,1,5\n"
        "2026-01-05 10:00,.5,,,1,4\n"
        "2026-01-05 11:00,.6,.8,2026-01-04,1,3\n"
    )
    wanted = [datetime(2026, 1, 5, 14, 30, tzinfo=UTC), None, datetime(2026, 1, 5, 5, tzinfo=UTC)]
    for keep in ["mine"], ["mine", "mine_time"]:
        X = read_histories(path, keep=[*keep, "lead", "lead_time"], timezone="America/New_York")
        assert X["mine_time"].iloc[0] == wanted
        assert X["lead_time"].iloc[0] == [5, 4, 3]
    assert read_histories(X.reset_index(), freq="1d")["mine_time"].iloc[0] == wanted[-1:]


def test_a_kept_column_s_time_that_cannot_be_read_is_named(save):
    bars = "market_id,time,price{}\na,2026-01-05 09:00,.4{}\nb,2026-01-05 10:00,.5{}\n"
    mine = ",mine,mine_time", ",.7,2026-01-05 09:30", ",.8,2026-01-05 1O:30"
    with pytest.raises(ReadError, match="1O:30"):
        read_histories(save(bars.format(*mine)), keep="mine")
    markets = save("market_id{}\na{}\nb{}\n".format(*mine), "markets.csv")
    with pytest.raises(ReadError, match="1O:30"):
        read_histories(save(bars.format("", "", "")), markets=markets, keep="mine")


@pytest.mark.parametrize("name", ["date", "time", "timestamp"])
def test_a_date_alone_is_known_at_the_end_of_its_day(name, save):
    path = save(f"{name},price\n2026-01-01,.4\n2026-01-02,.5\n2026-01-03,.99\n")
    for source in path, pl.read_csv(path, try_parse_dates=True):
        assert history(read_histories(source, until="2026-01-03 06:00"))[:2] == ([86_400, 172_800], [0.4, 0.5])
    assert history(read_histories(path, stamp="end"))[0] == [0, 86_400, 172_800]
    midnights = save(path.read_text().replace(",.", " 00:00,."))
    assert history(read_histories(midnights))[0][0] == 86_400 * (name == "date")


@pytest.mark.parametrize(("step", "ends"), [("D", [86_400, 172_800, 259_200]), ("h", [0, 3600, 7200])])
def test_a_workbooks_midnights_are_whole_days_unless_other_hours_are_among_them(tmp_path, step, ends):
    table = pd.DataFrame({"time": pd.date_range("2026", periods=3, freq=step), "price": 0.5})
    table.to_excel(tmp_path / "prices.xlsx", index=False)
    assert history(read_histories(tmp_path / "prices.xlsx"))[0] == ends
