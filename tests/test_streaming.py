import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from large_inputs import long_table, write_parts

import pmbip
from pmbip.cli import _inputs, main
from pmbip.io import ReadError, ReadWarning


@pytest.fixture(scope="module")
def X():
    horizons = np.random.default_rng(0).integers(1, 40, 90)
    return pmbip.simulate(90, horizons, random_state=0)[0]


@pytest.fixture
def bars(X):
    return long_table(X)


def read_in_batches(source, **options):
    batches = list(pmbip.iter_histories(source, **{"batch_size": 200} | options))
    assert len(batches) > 3
    return pd.concat(batches).sort_index()


def assert_same(actual, expected):
    assert pa.table(actual.reset_index()).to_pydict() == pa.table(expected.reset_index()).to_pydict()


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(90), pd.RangeIndex(5, 185, 2), pd.Index([f"m{n}" for n in range(90, 0, -1)], name="code")]
)
def test_stored_histories_keep_their_ids_order_and_results(X, tmp_path, index):
    X = X.set_axis(index).assign(poll=np.linspace(0.1, 0.9, 90))
    X.to_parquet(tmp_path / "x.parquet")
    batches = list(pmbip.iter_histories(tmp_path / "x.parquet", batch_size=300))
    assert all(150 < batch["price"].list.len().sum() < 600 for batch in batches[:-1])
    results = (pmbip.infer(batch, outcome_prior="poll") for batch in batches)
    assert pmbip.write_parquet(results, tmp_path / "out.parquet") == 90
    expected = pmbip.infer(X, outcome_prior="poll").rename_axis("market_id")
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict() == expected.reset_index().to_dict()
    assert_same(pmbip.read_histories(tmp_path / "x.parquet"), X.rename_axis("market_id"))


@pytest.mark.parametrize("order", ["market", "time", "random"])
@pytest.mark.parametrize("n_files", [1, 7])
def test_a_long_table_in_any_order_reads_as_it_does_whole(bars, tmp_path, monkeypatch, order, n_files):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ordered = {"market": bars, "time": bars.sort("time"), "random": bars.sample(fraction=1, shuffle=True, seed=0)}
    folder = write_parts(ordered[order], tmp_path / "bars", n_files)
    assert_same(read_in_batches(folder), pmbip.read_histories(bars))
    assert list(tmp_path.iterdir()) == [folder]


def test_a_market_that_returns_much_later_is_still_one(bars, tmp_path):
    folder = write_parts(pl.concat([bars[1:], bars[:1].with_columns(market_id=pl.lit("m0 "))]), tmp_path, 2)
    assert_same(read_in_batches(folder), pmbip.read_histories(bars))


@pytest.mark.parametrize("order", ["market_id", "time"])
def test_a_market_larger_than_a_batch_stays_whole(tmp_path, order):
    bars = long_table(pmbip.simulate(12, [9] * 8 + [200] + [9] * 3, random_state=0)[0])
    assert_same(read_in_batches(write_parts(bars.sort(order), tmp_path, 1), batch_size=8), pmbip.read_histories(bars))


@pytest.mark.parametrize("told_by", ["the table of markets", "some of the rows", "stored histories", "the option"])
def test_an_events_markets_stay_in_one_batch(bars, tmp_path, told_by):
    markets = pd.DataFrame({"market_id": [f"m{n}" for n in range(90)], "event_id": [f"e{n % 20}" for n in range(90)]})
    markets["event_kind"] = "exclusive"
    options, joined = {}, bars.join(pl.from_pandas(markets), on="market_id", maintain_order="left")
    if told_by == "stored histories":
        pmbip.write_parquet(pmbip.read_histories(bars, markets=markets), tmp_path / "x.parquet")
    elif told_by == "some of the rows":
        write_parts(joined.with_columns(pl.when(pl.col("time").dt.hour() == 1).then("event_id")), tmp_path, 2)
    elif told_by == "the option":
        options = {"event_kind": "exclusive"}
        write_parts(joined.drop("event_kind"), tmp_path, 2)
    else:
        options = {"markets": markets}
        write_parts(bars, tmp_path, 2)
    batches = list(pmbip.iter_histories(tmp_path, batch_size=200, **options))
    assert len(batches) > 3
    assert sum(batch["event_id"].nunique() for batch in batches) == 20
    assert_same(pd.concat(batches).sort_index(), pmbip.read_histories(bars, markets=markets))


def test_ids_may_be_folder_names_or_categories(bars, tmp_path):
    bars.write_parquet(tmp_path / "hive", partition_by="market_id")
    bars.cast({"market_id": pl.Categorical}).write_parquet(tmp_path / "coded.parquet", row_group_size=150)
    for name in ("hive", "coded.parquet"):
        assert_same(read_in_batches(tmp_path / name), pmbip.read_histories(bars))


def test_overlapping_pages_of_trades_are_counted_once(bars, tmp_path):
    trades = bars.rename({"volume": "size"}).sort("time")
    trades[:1000].write_parquet(tmp_path / "1.parquet")
    trades[800:].write_parquet(tmp_path / "2.parquet")
    with pytest.warns(ReadWarning, match="repeated rows dropped: 200") as caught:
        assert_same(read_in_batches(tmp_path, freq="2h"), pmbip.read_histories(trades, freq="2h"))
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")
def test_cut_offs_may_miss_whole_batches_but_not_all(bars, tmp_path):
    folder = write_parts(bars, tmp_path, 2)
    cutoffs = {f"m{n}": "2025-01-01" if n < 40 else "2026-01-01 03:00" for n in range(45)}
    markets = pd.DataFrame({"market_id": list(cutoffs), "event_time": list(cutoffs.values())})
    for options in ({"until": cutoffs}, {"markets": markets, "until": "event_time"}):
        assert_same(read_in_batches(folder, **options), pmbip.read_histories(bars, **options))
    for options, cause in (
        ({"until": {"other": "2026-01-01"}}, "keyed by distinct market ids"),
        ({"markets": markets.assign(market_id="x" + markets["market_id"])}, "no market id is in both"),
        ({"until": "2020-01-01"}, "no market has a price by the cut-off"),
    ):
        with pytest.raises(ReadError, match=cause):
            read_in_batches(folder, **options)


def test_a_bad_value_is_traced_to_its_file_and_row(bars, tmp_path):
    bars[:1000].write_parquet(tmp_path / "a.parquet")
    rest = bars[1000:]
    rest[4, "volume"] = -1
    rest.write_parquet(tmp_path / "b.parquet")
    with pytest.raises(ReadError, match=rf"market '{rest[4, 'market_id']}'.*b\.parquet, row 5: volume is '-1"):
        read_in_batches(tmp_path)
    with pytest.warns(ReadWarning, match="could not be read: 1"):
        assert read_in_batches(tmp_path, on_error="status")["read_error"].count() == 1


def test_what_cannot_be_streamed_is_refused_at_once(X, bars, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bars.write_csv("bars.csv")
    bars.write_parquet("bars.parquet")
    bars[:0].write_parquet("empty.parquet")
    bars.drop("market_id").write_parquet("nameless.parquet")
    X.to_parquet("x.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "bars.parquet").read_bytes()[:-99])
    for source, options, cause in (
        ("bars.csv", {}, "not a Parquet file"),
        ("cut.parquet", {}, "cut.parquet: is damaged"),
        ("empty.parquet", {}, "holds no rows"),
        ("nameless.parquet", {}, "no known column of market ids"),
        (["bars.parquet", "nameless.parquet"], {}, "other columns"),
        ("x.parquet", {"freq": "1h"}, "freq= applies only to a long table"),
        ("x.parquet", {"columns": {"prior": "poll"}}, "no column 'poll'"),
        ("x.parquet", {"batch_size": 0}, "batch_size"),
    ):
        with pytest.raises(ValueError, match=cause):
            pmbip.iter_histories(source, **options)


def test_writing_takes_gaps_and_leaves_the_old_file_on_failure(X, tmp_path):
    path = tmp_path / "x.parquet"
    pmbip.write_parquet([X[:40].assign(title=None), X[40:].drop(columns="volume").assign(title="t")], path)
    assert pd.read_parquet(path)[["volume", "title"]].count().tolist() == [40, 50]
    with pytest.raises(ValueError, match="'volume', which the first lacks"):
        pmbip.write_parquet([X.drop(columns="volume"), X], path)
    assert len(pmbip.read_histories(path)) == 90


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_the_command_line_writes_the_same_table_in_batches(bars, tmp_path, monkeypatch, capfd, form):
    bars[900, "price"] = -1
    folder = write_parts(bars.with_columns(title="=" + pl.col("market_id")), tmp_path / "in", 3)

    def infer():
        path = tmp_path / f"out.{form}"
        assert main(["infer", str(folder), "-o", str(path)]) == 3
        table = getattr(pl, f"read_{form}")(path).sort("market_id")
        return table.with_columns(pl.col("status").str.head(7)), capfd.readouterr().err.count("\n")

    whole, n_messages = infer()
    monkeypatch.setattr(_inputs, "_MOST_ROWS_AT_ONCE", 100)
    monkeypatch.setattr(_inputs, "read_histories", None)
    monkeypatch.setattr(_inputs, "iter_histories", partial(pmbip.iter_histories, batch_size=300))
    streamed, n_streamed = infer()
    assert streamed.equals(whole)
    assert n_streamed == n_messages == 2


@pytest.mark.parametrize("layout", ["histories", "by_market", "interleaved"])
def test_memory_does_not_grow_with_one_large_row_group(tmp_path, layout):
    """Arrow's allocator counts its own peak, which unlike the resident size is not lost among the imports."""
    n_markets, n_bars = 10_000, 100
    values = np.random.default_rng(0).uniform(0.1, 0.9, n_markets * n_bars)
    ids, period = np.divmod(np.arange(len(values)), n_bars)
    if layout == "histories":
        lists = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, n_bars), values)
        table = pa.table({"price": lists, "volume": lists})
    else:
        table = pa.table({"market_id": ids, "period": period, "price": values, "volume": values})
        table = table.sort_by("period") if layout == "interleaved" else table
    pq.write_table(table, tmp_path / "x.parquet", row_group_size=len(values), use_dictionary=False)
    script = (
        "import sys, pmbip, pyarrow\n"
        "print(sum(map(len, pmbip.iter_histories(sys.argv[1], batch_size=50_000))))\n"
        "print(pyarrow.default_memory_pool().max_memory())"
    )
    count, peak = map(int, subprocess.check_output([sys.executable, "-c", script, tmp_path / "x.parquet"]).split())
    assert count == n_markets
    assert 0 < peak < table.nbytes / 2


@pytest.mark.parametrize(("n_falling", "short"), [(0, [0, 300, 500, 700]), (1, [100, 400, 900, 1600])])
def test_batches_judge_a_running_total_as_one_call_does(tmp_path, n_falling, short):
    volumes = [900 + np.arange(30)] * 6 + [[100, 400, 900, 1600]] + [[9, 1, 9, 1]] * n_falling
    markets = [
        pd.DataFrame({"market": f"m{n}", "time": 1_767_225_600 + np.arange(len(own)), "price": 0.5, "volume": own})
        for n, own in enumerate(volumes)
    ]
    pd.concat(markets).to_parquet(path := tmp_path / "bars.parquet", index=False)
    X = read_in_batches(path, batch_size=40)
    assert X.at["m6", "volume"] == short
    assert_same(X, pmbip.read_histories(path))
