"""On a real cluster: worker processes on the loopback interface."""

import os
import signal
from functools import partial

import dask
import dask.dataframe as dd
import distributed
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from download.mock import serving
from large_inputs import long_table, write_parts
from sklearn.model_selection import cross_val_predict

import pmbip
import pmbip.dask
from pmbip.cli import main
from pmbip.downloading import _client


@pytest.fixture(scope="module")
def client():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def resolved():
    X, y = pmbip.simulate(120, np.random.default_rng(0).integers(2, 30, 120), random_state=0)
    return X.drop(columns="log_odds"), y


@pytest.fixture
def X(resolved, client):
    return resolved[0]


@pytest.fixture(scope="module")
def estimator(resolved):
    return pmbip.MarketOutcomeEstimator().fit(*resolved)


def assert_identical(lazy, expected):
    assert lazy.npartitions > 2
    assert lazy.columns.tolist() == expected.columns.tolist()
    actual = lazy.compute()
    assert len(actual) == len(expected)
    assert actual.to_dict("index") == expected.to_dict("index")


def test_a_frame_of_histories(X, estimator):
    X = X.assign(poll=np.linspace(0.2, 0.8, len(X)))
    frame = dd.from_pandas(X, npartitions=5)
    settings = {"model": pmbip.LatentTypeModel.paper(), "outcome_prior": "poll", "method": "vi", "random_state": 3}
    assert_identical(pmbip.dask.infer(frame, **settings), pmbip.infer(X, **settings))
    assert_identical(pmbip.dask.predict(estimator, frame[frame["poll"] > 0.5]), estimator.evidence(X[X["poll"] > 0.5]))


def test_a_folder_of_histories(X, estimator, tmp_path):
    folder = write_parts(pl.from_pandas(X.reset_index()), tmp_path / "in", 3)
    lazy, expected = pmbip.dask.predict(estimator, folder, read={"batch_size": 300}), estimator.evidence(X)
    assert_identical(lazy, expected)
    assert lazy["probability"].mean().compute() == pytest.approx(expected["probability"].mean())
    lazy.to_parquet(tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out").sort_index().to_dict() == expected.to_dict()
    assert_identical(pmbip.dask.predict(estimator, dd.read_parquet(folder, index="market_id")), expected)


def test_long_tables_keep_the_order_of_trades_at_one_instant(X, tmp_path):
    trades = long_table(X).rename({"volume": "size"}).with_columns(pl.col("time").dt.truncate("4h"))
    trades = trades.sort("time", maintain_order=True)
    expected = pmbip.infer(pmbip.read_histories(trades, freq="trade"))
    trades.write_parquet(tmp_path / "trades.parquet", row_group_size=300)
    for source in (tmp_path, dd.from_pandas(trades.to_pandas(), npartitions=6)):
        assert_identical(pmbip.dask.infer(source, read={"freq": "trade", "batch_size": 300}), expected)


def test_a_long_table_that_is_sorted_is_not_shuffled(X, tmp_path, monkeypatch):
    monkeypatch.setattr(dd.DataFrame, "shuffle", None)
    bars = long_table(X).sort("market_id", "time")
    bars.write_parquet(tmp_path / "bars.parquet", row_group_size=250)
    expected = pmbip.infer(pmbip.read_histories(bars))
    for source in (tmp_path, dd.from_pandas(bars.to_pandas().set_index("market_id"), npartitions=6)):
        assert_identical(pmbip.dask.infer(source, read={"batch_size": 300}), expected)


def test_a_frame_s_running_totals_are_judged_on_all_its_partitions(client):
    volumes = [900 + np.arange(30)] * 6 + [[100, 400, 900, 1600]]
    bars = pd.concat(
        pd.DataFrame({"market": f"m{n}", "time": 1_767_225_600 + np.arange(len(own)), "price": 0.5, "volume": own})
        for n, own in enumerate(volumes)
    )
    X = pmbip.read_histories(bars)
    found = pmbip.dask.map_histories(pd.DataFrame.copy, dd.from_pandas(bars, npartitions=20, sort=False), X).compute()
    assert found.at["m6", "volume"] == X.at["m6", "volume"] == [0, 300, 500, 700]


def test_ids_survive_a_frame_read_from_our_own_files(X, tmp_path):
    X = X.set_axis([f"m{n}" for n in X.index])
    for number in range(3):
        pmbip.write_parquet(X[number::3], tmp_path / f"{number}.parquet")
    assert_identical(pmbip.dask.infer(dd.read_parquet(tmp_path)), pmbip.infer(X))


def test_an_event_is_never_divided(X, tmp_path):
    markets = pd.DataFrame(
        {"market_id": [f"m{n}" for n in X.index], "event_id": X.index % 20, "event_kind": "exclusive"}
    )
    bars = long_table(X)
    stored = pmbip.read_histories(bars, markets=markets)
    joined = bars.join(pl.from_pandas(markets), on="market_id")

    def count_siblings(batch):
        return batch.groupby("event_id")[["event_kind"]].transform("count")

    for source, read in (
        (write_parts(bars, tmp_path / "long", 3), {"markets": markets}),
        (write_parts(joined, tmp_path / "joined", 3), {}),
        (write_parts(pl.from_pandas(stored.reset_index()), tmp_path / "stored", 3), {}),
        (dd.from_pandas(stored, npartitions=4), {}),
    ):
        expected = count_siblings(stored)
        lazy = pmbip.dask.map_histories(count_siblings, source, expected, read={"batch_size": 300, **read})
        assert_identical(lazy, expected)


@pytest.mark.parametrize("contracts", [1, 7, 90])
def test_events_that_straddle_row_groups_stay_whole_and_in_order(X, tmp_path, contracts):
    stored = X.assign(event_id=np.arange(len(X)) // contracts, event_kind="exclusive")
    pmbip.write_parquet((stored[start : start + 11] for start in range(0, len(X), 11)), tmp_path / "events.parquet")

    def count_siblings(batch):
        return batch.groupby("event_id")[["event_kind"]].transform("count").astype(int)

    expected = count_siblings(stored)
    lazy = pmbip.dask.map_histories(count_siblings, tmp_path / "events.parquet", expected, read={"batch_size": 300})
    found = lazy.compute()
    assert lazy.npartitions > 1
    assert found.index.tolist() == expected.index.tolist()
    assert found["event_kind"].tolist() == expected["event_kind"].tolist()


def test_faults_surface(X):
    frame = dd.from_pandas(X.assign(poll=np.where(X.index == 77, 2, 0.5)), npartitions=4)
    with pytest.raises(ValueError, match="tol must be positive"):
        pmbip.dask.infer(frame, tol=-1)
    with pytest.raises(ValueError, match="market 77"):
        pmbip.dask.infer(frame, outcome_prior="poll").compute()
    status = pmbip.dask.infer(frame, outcome_prior="poll", on_error="status").compute()["status"]
    assert status.index[status.str.startswith("invalid")].tolist() == [77]


def test_lists_that_dask_turned_into_text_are_named(X):
    plain = pd.DataFrame({"price": X["price"].tolist()})
    with pytest.raises(ValueError, match="convert-string"):
        pmbip.dask.infer(dd.from_pandas(plain, npartitions=3))
    with dask.config.set({"dataframe.convert-string": False}):
        assert_identical(pmbip.dask.infer(dd.from_pandas(plain, npartitions=3)), pmbip.infer(plain))


def test_cross_validation_through_joblib(resolved, client):
    validate = partial(cross_val_predict, pmbip.MarketOutcomeEstimator(), *resolved, cv=3, method="predict_proba")
    with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as tasks:
        shared = validate(n_jobs=2)
    assert tasks.data
    np.testing.assert_array_equal(shared, validate())


def test_the_command_line(X, client, tmp_path, capfd):
    bars = long_table(X)
    bars[5, "price"] = -1
    write_parts(bars, tmp_path, 2)
    outputs = []
    for where in ([], ["--scheduler", client.scheduler.address]):
        assert main(["infer", str(tmp_path), "--format", "csv", *where]) == 3
        outputs.append(pl.read_csv(capfd.readouterr().out.encode()).drop("status").sort("market_id"))
    assert outputs[0].equals(outputs[1])


def test_a_downloaded_folder(client, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(_client, "sleep", lambda _: None)
    monkeypatch.chdir(tmp_path)
    with serving() as mock:
        mock.download("kalshi:KXGAME", "data", progress=False)
        assert_identical(pmbip.dask.infer("data", read={"batch_size": 1}), pmbip.infer(pmbip.read_histories("data")))
        mock.fault = lambda path, query: "400" if query.get("contractId") == "q1" else None
        with pytest.raises(ConnectionError):
            mock.download("manifold:games", "data", progress=False)
    assert main(["infer", "data", "--format", "csv", "--scheduler", client.scheduler.address]) == 0
    out, err = capfd.readouterr()
    assert len(pl.read_csv(out.encode())) == 17
    assert "did not finish" in err


@pytest.mark.parametrize("layout", ["histories", "long"])
def test_a_worker_killed_part_way_changes_nothing(X, estimator, client, tmp_path, layout):
    table = pl.from_pandas(X.reset_index()) if layout == "histories" else long_table(X).sort("time")
    folder, marker = write_parts(table, tmp_path / "in", 4), tmp_path / "killed"

    def die_once(batch):
        """The worker kills itself in its second task, and so takes a finished result with it."""
        done = tmp_path / str(os.getpid())
        if done.exists():
            try:
                marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        done.touch()
        return estimator.evidence(batch)

    client.wait_for_workers(2, timeout=120)
    expected = estimator.evidence(pmbip.read_histories(folder))
    assert_identical(pmbip.dask.map_histories(die_once, folder, expected, read={"batch_size": 200}), expected)
    assert marker.exists()
