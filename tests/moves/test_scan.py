import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binom

import pmbip
from pmbip.cli import main

BARS = 120
HOURS = pd.date_range("2026-03-01", periods=BARS, freq="h", tz="UTC").to_numpy("datetime64[ns]")


def walks(count, seed=0, bars=BARS):
    """Log-odds and volumes that hold nothing."""
    random = np.random.default_rng(seed)
    return random.normal(0, 0.04, (count, bars)).cumsum(axis=1), random.gamma(2, 50, (count, bars))


def frame(x, volume, **columns):
    return pd.DataFrame({"price": list(expit(x).round(2)), "volume": list(volume), **columns})


def top_scores(X, kind):
    return pmbip.scan(X, level=1).query("kind == @kind").set_index("market_id")["score"].sort_index()


def test_each_kind_is_found_where_it_was_planted_with_its_size():
    x, volume = walks(60)
    x[0, 50:57] += 0.9 * np.array([1, 2, 3, 4, 3, 2, 1]) / 4
    volume[0, 50:58] += 400
    volume[1, 30:38] += 2500
    x[2, 70:] -= 0.8
    volume[2, 70] += 2000
    x[3, 90] += 1.0
    volume[3, 90:92] = 5
    X = frame(x, volume)
    found = pmbip.scan(X, top=0).drop_duplicates("market_id").set_index("market_id").sort_index()
    assert found["kind"].to_dict() == dict(enumerate(["round_trip", "churn", "news", "stray_print"]))
    np.testing.assert_allclose(found[["start", "end"]], [[50, 57], [30, 37], [70, 70], [90, 91]], atol=1)

    path = pmbip.posterior_path(X)["posterior"]
    for market, episode in found.iterrows():
        during = slice(episode.start, episode.end + 1)
        moved = 100 * (X["price"][market][during] - X["price"][market][episode.start - 1])
        shift = 100 * (path[market].to_numpy()[during] - path[market, episode.start - 1])
        others = np.delete(volume[market], np.r_[0, during])
        assert episode.points == pytest.approx(moved[-1 if market in (1, 2) else np.abs(moved).argmax()])
        assert episode.volume == pytest.approx(volume[market, during].sum())
        assert episode.relative_volume == pytest.approx(volume[market, during].mean() / others.mean(), rel=1e-4)
        assert episode.posterior_peak == pytest.approx(shift[np.abs(shift).argmax()])
        assert episode.posterior_change == pytest.approx(shift[-1])
    np.testing.assert_allclose(found["p_value"], -np.expm1(-(10 ** -found["score"])))


@pytest.mark.parametrize("source", ["walk", "market", "paper"])
def test_p_values_hold_where_nothing_was_planted(source):
    if source == "walk":
        X = frame(*walks(400))
    else:
        X = pmbip.simulate(400, BARS, model=getattr(pmbip.LatentTypeModel, source)(), random_state=1)[0]
    found = pmbip.scan(X, level=1)
    assert len(found) == 5 * 400
    assert not found.duplicated(["market_id", "kind"]).any()
    assert found["importance"].is_monotonic_decreasing
    assert (found["p_value"] <= 0.05).groupby(found["kind"]).sum().max() <= binom.ppf(0.999, 400, 0.05)


def test_volume_that_comes_with_moves_is_less_like_churn():
    x, volume = walks(20)
    volume[:, 60:66] += 1500
    moved = x + np.r_[np.zeros(60), np.arange(1, 7), np.full(BARS - 66, 6)] * 0.25
    assert (top_scores(frame(moved, volume), "churn") < top_scores(frame(x, volume), "churn") - 0.5).all()


def test_two_episodes_of_one_kind_are_both_listed_and_do_not_overlap():
    x, volume = walks(1, bars=600)
    volume[0, 100:110] += 4000
    volume[0, 400:406] += 4000
    assert sorted(pmbip.scan(frame(x, volume))[["start", "end"]].to_numpy().tolist()) == [[100, 109], [400, 405]]


def test_a_burst_that_the_whole_venue_has_at_that_hour_is_ordinary():
    x, volume = walks(30, bars=24)
    volume[1:, 10:14] *= 30
    volume[0, 17:21] *= 30
    X = frame(x, volume)
    assert (top_scores(X.assign(time=[HOURS[:24]] * 30), "churn") < top_scores(X, "churn") - 1)[1:].mean() > 0.8
    found = pmbip.scan(X.assign(time=[HOURS[:24]] * 30), top=0).query("kind == 'churn'")
    assert found["market_id"].tolist() == [0]
    assert found["start_time"].tolist() == [HOURS[17]]


def test_order_threads_units_and_the_side_do_not_matter():
    x, volume = walks(200)
    X = frame(x, volume, time=[HOURS] * 200, event_id=np.arange(200) // 3, market_id=np.arange(200))

    def scanned(X, **options):
        found = pmbip.scan(X, level=1, **options).set_index(["market_id", "kind"]).sort_index()
        return found.loc[:, ~found.columns.str.contains("sibling|event")]  # Siblings can tie, and their sums round.

    found = scanned(X, n_jobs=1)
    pd.testing.assert_frame_equal(scanned(X[::-1], n_jobs=2), found, check_exact=True)
    mirrored = scanned(X.assign(price=1 - X["price"], volume=1000 * X["volume"]))
    np.testing.assert_allclose(mirrored["score"], found["score"], atol=1e-2)


def test_short_flat_and_unreported_histories():
    x, volume = walks(1)
    assert pmbip.scan(frame(x[:, :10], volume[:, :10]), level=1).empty
    assert len(pmbip.scan(frame(x[:, :11], volume[:, :11]), level=1)) == 5
    assert pmbip.scan(frame(x, volume)[:0]).empty
    assert (pmbip.scan(frame(0 * x, 1 + 0 * volume), level=1)["p_value"] > 0.5).sum() == 5
    for X in ({"price": expit(x)}, frame(x, 0 * volume)):
        found = pmbip.scan(X, level=1)
        assert set(found["kind"]) == {"round_trip", "news", "stray_print", "jump"}
        assert found["volume"].isna().all()
    with pytest.raises(ValueError, match="level must lie in"):
        pmbip.scan(frame(x, volume), level=5)


def test_the_command_lists_episodes_and_carries_on_past_a_bad_market(tmp_path, capfd):
    x, volume = walks(3)
    volume[1, 30:38] += 4000
    volume[2, 5] = -1
    X = frame(x, volume, time=[HOURS] * 3, market_id=list("abc"), title=["A", "=B()", "C"])
    X.explode(["price", "volume", "time"]).to_csv(bars := tmp_path / "bars.csv", index=False)
    assert main(["scan", str(bars), "--freq", "1h"]) == 3
    out, err = capfd.readouterr()
    assert out.splitlines()[1].split()[:4] == ["b", "churn", "2026-03-02", "06:00"]
    assert "market 'c'" in err
    assert main(["scan", str(bars), "--level", "1", "-o", str(tmp_path / "all.csv")]) == 3
    written = pd.read_csv(tmp_path / "all.csv")
    assert (len(written), written["title"][0]) == (10, "'=B()")
    assert main(["scan", str(bars), "--level", "1e-300"]) == 3
