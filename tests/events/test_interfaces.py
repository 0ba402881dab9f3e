"""Live markets, the commands, batches, Dask and the display all give the event's answer."""

import pickle
from io import StringIO

import pandas as pd
import pytest
from event_cases import every_shape, simulated, steady, until
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import pmbip
from pmbip.cli import main

X, y = every_shape(3, ragged=True)
BARS = X.explode(["price", "volume", "time"]).astype(dict.fromkeys(["price", "volume", "time"], float))


@pytest.fixture(scope="module")
def estimator():
    return pmbip.MarketOutcomeEstimator().fit(X, y)


@pytest.mark.parametrize("fitted", [False, True])
def test_live_markets_agree_with_the_batch(fitted, estimator):
    live = pmbip.LiveMarkets(estimator if fitted else None)
    batch = estimator.evidence if fitted else pmbip.infer
    live.update({"market_id": ["apart"], "price": [0.3], "volume": [1]})
    for time, bars in BARS.groupby("time"):
        live.update(bars)
        if time % (6 * 3600) == 0:
            live = pickle.loads(pickle.dumps(live))
            expected = batch(until(X, time))
            assert_frame_equal(live.evidence(expected.index), expected, atol=1e-6)
    assert_frame_equal(live.evidence(["both1-2"]), batch(X).loc[["both1-2"]], atol=1e-6)
    rest = X.drop(["field0-1", "above2-0"])
    assert_frame_equal(live.remove(["apart", "field0-1", "above2-0"]).evidence(rest.index), batch(rest), atol=1e-6)


@pytest.mark.parametrize("fitted", [False, True])
def test_live_markets_give_their_events_distributions(fitted, estimator):
    model = estimator if fitted else None
    live = pmbip.LiveMarkets(model).update({"market_id": ["apart"], "price": [0.3], "volume": [1]})
    with pytest.raises(ValueError, match="no live market has an event_kind"):
        live.event_distribution()
    live.update(X)
    assert_frame_equal(live.event_distribution(), pmbip.event_distribution(X, model), atol=1e-5, check_index_type=False)
    expected = pmbip.event_summary(X, model, quantiles=[0.1]).drop(columns="time", errors="ignore")
    assert_frame_equal(live.event_summary([0.1]), expected, atol=1e-5, check_index_type=False)


def test_a_rejected_update_leaves_the_live_events_as_they_were():
    live = pmbip.LiveMarkets().update(steady([0.6, 0.5]))
    before = live.evidence()
    for bad in (steady([0.2], "nested"), steady([7.0])):
        with pytest.raises(ValueError, match="market 'new'"):
            live.update(bad.set_axis(pd.Index(["new"], name="market_id")))
    assert_frame_equal(live.evidence(), before)
    assert before["posterior"].sum() == pytest.approx(1)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Bars in order of time, so that each event's rows lie all over the file."""
    monkeypatch.chdir(tmp_path)
    bars = BARS.sort_values("time").reset_index()
    bars["time"] = pd.to_datetime(bars["time"] + 1.7e9 // 3600 * 3600, unit="s", utc=True)
    bars.to_parquet("bars.parquet", row_group_size=100)
    return pmbip.read_histories("bars.parquet")


@pytest.fixture
def run(files, capfd):
    def run(line):
        code = main(line.split())
        return code, *capfd.readouterr()

    return run


def test_batches_and_dask(files):
    expected = pmbip.infer(files)["posterior"].sort_index()
    assert (expected - pmbip.infer(files.drop(columns="event_kind"))["posterior"]).abs().max() > 0.02
    batches = [pmbip.infer(batch) for batch in pmbip.iter_histories("bars.parquet", batch_size=150)]
    assert len(batches) > 2
    assert_allclose(pd.concat(batches)["posterior"].sort_index(), expected, rtol=0, atol=0)
    pytest.importorskip("dask")
    from pmbip.dask import infer

    pmbip.write_parquet(files.sample(frac=1, random_state=0), "histories.parquet")
    for source in ("bars.parquet", "histories.parquet"):
        found = infer(source, read={"batch_size": 150}).compute(scheduler="synchronous")
        assert_allclose(found["posterior"].sort_index(), expected, rtol=0, atol=0)


def test_the_commands(run, files, estimator):
    def table(line):
        code, out, _ = run(f"{line} --format csv")
        assert code == 0
        return pd.read_csv(StringIO(out))

    estimator.save("model.json")
    assert_allclose(table("infer bars.parquet")["posterior"], pmbip.infer(files)["posterior"])
    assert_allclose(
        table("predict bars.parquet --model model.json")["probability"], estimator.predict_proba(files)[:, 1]
    )
    found = table("events bars.parquet --model model.json")
    assert_allclose(found["probability"], pmbip.event_distribution(files, estimator)["probability"])
    found = table("events bars.parquet --summary --quantile 0.1")
    assert_allclose(found["q10"], pmbip.event_summary(files, quantiles=[0.1])["q10"])
    found = table("events bars.parquet --path --event above1")
    assert_allclose(found["median"], pmbip.event_summary(files, path=True).loc["above1", "median"])
    out = run("events bars.parquet --event above1")[1]
    assert "-1.6 to -0.8" in out
    assert "median" in out


def test_the_command_names_what_is_wrong(run, tmp_path):
    bars = pd.read_parquet("bars.parquet")
    bars.drop(columns="event_kind").to_parquet("plain.parquet")
    bars.assign(lower=bars["lower"].where(bars["market_id"] != "above0-1")).to_parquet("faulty.parquet")
    for line, code, message in [
        ("events plain.parquet", 1, "give --event-kind"),
        ("events bars.parquet --event nope", 1, "there is no event 'nope'"),
        ("events bars.parquet --plot fan.png", 1, "name it with --event"),
        ("events faulty.parquet", 3, "market 'above0-1'"),
    ]:
        found, _, error = run(line)
        assert (found, message in error) == (code, True), error
    assert run("events bars.parquet --event brackets0 --plot fan.png")[0] == 0
    assert (tmp_path / "fan.png").read_bytes().startswith(b"\x89PNG")


def test_the_display_shows_the_event_s_own_numbers():
    pytest.importorskip("matplotlib").use("agg")
    plt = pytest.importorskip("matplotlib.pyplot")
    top, bottom = pmbip.EventDisplay.from_estimator(None, X, "both0").axes_
    areas = [bar.get_height() * bar.get_width() for bar in top.patches]
    assert_allclose(areas, pmbip.event_distribution(X).loc["both0", "probability"])
    assert_allclose(bottom.lines[0].get_ydata(), pmbip.event_summary(X, path=True).loc["both0", "median"])
    field = simulated("field", 1, 0, strikes=40, spacing=0.1)[0]
    top, bottom = pmbip.EventDisplay.from_estimator(None, field).axes_
    assert sum(bar.get_height() for bar in top.patches) == pytest.approx(1)
    favourite = pmbip.infer(field)["posterior"].idxmax()
    assert_allclose(bottom.lines[0].get_ydata(), pmbip.posterior_path(field).loc[favourite, "posterior"])
    with pytest.raises(ValueError, match="X has 18 events; event= must name one"):
        pmbip.EventDisplay.from_estimator(None, X)
    plt.close("all")
