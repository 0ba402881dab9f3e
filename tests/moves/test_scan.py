import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binom

import pmbip
from pmbip.cli import main

BARS = 120
EMPTY_MARKETS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/plants.py"))["empty_markets"]
HOURS = pd.date_range("2026-03-01", periods=BARS, freq="h", tz="UTC").to_numpy("datetime64[ns]")


def walks(count, random, bars=BARS):
    """Log-odds and volumes that hold nothing."""
    return random.normal(0, 0.04, (count, bars)).cumsum(axis=1), random.gamma(2, 50, (count, bars))


def frame(x, volume, **columns):
    return pd.DataFrame({"price": list(expit(x).round(2)), "volume": list(volume), **columns})


def top_scores(X, kind):
    return pmbip.scan(X, level=1).query("kind == @kind").set_index("market_id")["score"].sort_index()


def test_each_kind_is_found_where_it_was_planted_with_its_prices_and_money(random):
    x, volume = walks(5, random)
    x -= x[:, [50]]
    x[0, 50:57] += 2 * np.array([1, 2, 3, 4, 3, 2, 1]) / 4
    volume[0, 50:58] += 400
    volume[1, 30:38] += 10000
    x[2, 70:] -= 1.5
    volume[2, 70] += 2000
    x[3, 90] += 2
    volume[3, 90:92] = 5
    x[4, -1] += 2
    volume[4, -1] += 2000
    X = frame(x, volume)
    found = pmbip.scan(X).drop_duplicates("market_id").set_index("market_id").sort_index()
    assert found["kind"].to_dict() == dict(enumerate(["round_trip", "churn", "news", "stray_print", "jump"]))
    np.testing.assert_allclose(found[["start", "end"]], [[50, 57], [30, 37], [70, 70], [90, 91], [119, 119]], atol=2)
    assert found["flagged"][:4].all()

    path = pmbip.posterior_path(X)["posterior"]
    for market, episode in found.iterrows():
        price, during = X["price"][market], slice(episode.start, episode.end + 1)
        moved = 100 * (price[during] - price[episode.start - 1])
        shift = 100 * (path[market].to_numpy()[during] - path[market, episode.start - 1])
        others = np.delete(volume[market], np.r_[0, during])
        bars = [episode.start - 1, episode.peak, episode.end]
        assert [episode.price_from, episode.price_peak, episode.price_to] == price[bars].tolist()
        assert 100 * abs(episode.price_peak - episode.price_from) == pytest.approx(np.abs(moved).max())
        assert episode.points == pytest.approx(moved[np.abs(moved).argmax() if market in (0, 3) else -1])
        assert episode.volume == pytest.approx(volume[market, during].sum())
        assert episode.money == episode.event_money == pytest.approx(volume[market, during] @ price[during])
        assert episode.relative_volume == pytest.approx(volume[market, during].mean() / others.mean(), rel=1e-4)
        assert episode.posterior_peak == pytest.approx(shift[np.abs(shift).argmax()])
        assert episode.posterior_change == pytest.approx(shift[-1])
    np.testing.assert_allclose(found["p_value"], -np.expm1(-(10 ** -found["score"])))
    assert found["sibling_id"].isna().all()


def test_p_values_hold_where_nothing_was_planted(random):
    # 50 counts are checked, so each may pass its bound by chance once in 50,000 times.
    for name, X in EMPTY_MARKETS(400, 60, random):
        found = pmbip.scan(X, level=1)
        assert len(found) >= 5 * 390
        assert not found.duplicated(["market_id", "kind"]).any()
        assert found["importance"].is_monotonic_decreasing
        for level in (0.05, 0.01):
            counts = (found["p_value"] <= level).groupby(found["kind"]).sum()
            assert counts.max() <= binom.ppf(1 - 2e-5, 400, level), name


def test_plain_random_walks_seldom_have_any_episode(random):
    assert pmbip.scan(frame(*walks(1000, random)), top=1000)["market_id"].nunique() <= binom.ppf(0.9999, 1000, 0.03)


def test_volume_that_comes_with_moves_is_less_like_churn(random):
    x, volume = walks(20, random)
    volume[:, 60:66] += 1500
    moved = x + np.r_[np.zeros(60), np.arange(1, 7), np.full(BARS - 66, 6)] * 0.25
    assert (top_scores(frame(x, volume), "churn") - top_scores(frame(moved, volume), "churn")).median() > 0.5


def test_two_episodes_of_one_kind_are_both_listed_and_do_not_overlap(random):
    x, volume = walks(1, random, bars=600)
    x *= 0.5
    volume[0, 100:110] += 10000
    volume[0, 400:406] += 10000
    found = pmbip.scan(frame(x, volume), top=0).query("kind == 'churn'")
    np.testing.assert_allclose(sorted(found[["start", "end"]].to_numpy().tolist()), [[100, 109], [400, 405]], atol=2)


def test_a_burst_that_the_whole_venue_has_at_that_hour_is_ordinary(random):
    x, volume = walks(30, random, bars=24)
    volume[1:, 10:14] += 3000
    volume[0, 17:21] += 3000
    X = frame(x, volume)
    assert (top_scores(X, "churn") > 1).mean() > 0.8
    timed = top_scores(X.assign(time=[HOURS[:24]] * 30), "churn")
    assert timed[0] > timed[1:].max()
    assert timed[1:].median() < 1


@pytest.mark.parametrize("timed", [True, False])
def test_a_spike_that_both_sides_of_an_event_show_is_one_episode_and_no_less_rare(timed, random):
    x, volume = walks(4, random)
    x += np.array([[-2.4], [2.4], [0], [0]]) - x[:, [59]]
    x[0, 60], x[1, 60] = 4, 0.5
    volume[:2, 60] = 2000
    X = frame(x, volume, event_id=list("aabb"), market_id=list("RDyz"), **({"time": [HOURS] * 4} if timed else {}))
    alone = pmbip.scan(X.drop(columns="event_id"), level=0.05).query("start <= 60 <= end")
    assert alone["market_id"].tolist()[:2] == ["R", "D"]
    (episode,) = pmbip.scan(X).query("event_id == 'a' and start <= 60 <= end").itertuples()
    assert (episode.market_id, episode.kind, episode.sibling_id, episode.flagged) == ("R", "round_trip", "D", True)
    assert (episode.price_peak, episode.sibling_peak) == (0.98, 0.62)
    assert episode.sibling_from == X["price"][1][episode.start - 1]
    assert episode.p_value == alone["p_value"].min()
    assert episode.event_money == pytest.approx((volume * expit(x).round(2))[:2, episode.start : episode.end + 1].sum())


def test_size_and_money_rank_above_mere_rarity(random):
    x, volume = walks(4, random)
    x[:2], volume[:2] = x[2] - x[2, 59], volume[2] * np.array([[1], [1000]])
    x[:2, 60] += 2
    x[2:] = -4.6  # Contracts at one cent, in one of which a great deal changes hands.
    volume[2, 30:40] += 1e5
    found = pmbip.scan(frame(x, volume)).drop_duplicates("market_id")
    assert found["market_id"].tolist()[:3] == [1, 0, 2]
    assert found["p_value"].idxmin() == found.index[2]


def test_the_most_important_are_listed_unflagged_unless_a_level_is_given(random):
    x, volume = walks(30, random)
    x[:, 60:] += 0.45
    X = frame(x, volume)
    found, flagged = pmbip.scan(X), pmbip.scan(X, level=0.01)
    assert len(flagged) < 10 <= len(found)
    assert found["flagged"][10:].all()
    pd.testing.assert_frame_equal(found[found["flagged"]].reset_index(drop=True), flagged, check_dtype=False)
    assert len(pmbip.scan(X, top=15)) >= 15


def test_trades_tell_how_concentrated_an_episode_was(random):
    x, volume = walks(2, random)
    x[:, 60] += 2
    X = frame(x, volume, time=[HOURS] * 2, market_id=["a", "b"])
    episode = pmbip.scan(X).set_index("market_id").loc[["a"]].iloc[0]
    times = [HOURS[episode.start - 1], HOURS[60] - np.timedelta64(1, "m"), HOURS[60], HOURS[60], HOURS[episode.end]]
    trades = pd.DataFrame(
        {"market_id": "a", "time": times, "trader": ["early", "u", "v", None, "late"], "size": [999, 60, 30, 10, 500]}
    )[::-1]

    def concentration(trades, X=X):
        return pmbip.scan(X, trades=trades).drop_duplicates("market_id").set_index("market_id").iloc[:, -3:]

    assert concentration(trades).loc["a"].to_dict() == {"n_traders": 2, "top_trader": "u", "top_share": 0.6}
    assert concentration(trades).loc["b"].isna().all()
    tied = np.where(np.arange(len(HOURS)) == 59, HOURS[60], HOURS)
    assert concentration(trades, X.assign(time=[tied] * 2)).loc["a", "top_trader"] == "v"
    assert concentration(trades.drop(columns="size")).loc["a", "top_share"] == 1 / 3
    assert concentration(trades[:0]).isna().all(axis=None)
    with pytest.raises(ValueError, match="no column 'trader'"):
        concentration(trades.drop(columns="trader"))
    with pytest.raises(ValueError, match="no trade's market_id is in X"):
        concentration(trades.assign(market_id="c"))
    with pytest.raises(ValueError, match="needs a list of times"):
        concentration(trades, X.drop(columns="time"))


def test_order_threads_units_and_the_side_do_not_matter(random):
    x, volume = walks(200, random)
    X = frame(x, volume, time=[HOURS] * 200, event_id=np.arange(200) // 3, market_id=np.arange(200))

    def scanned(X, **options):
        found = pmbip.scan(X, level=1, **options).set_index(["market_id", "kind"]).sort_index()
        return found.loc[:, ~found.columns.str.contains("sibling|event")]  # Siblings can tie, and their sums round.

    found = scanned(X, n_jobs=1)
    pd.testing.assert_frame_equal(scanned(X[::-1], n_jobs=2), found, check_exact=True)
    mirrored = scanned(X.assign(price=1 - X["price"], volume=1000 * X["volume"]))
    np.testing.assert_allclose(mirrored["score"], found["score"], atol=1e-2)


def test_short_flat_and_unreported_histories(random):
    x, volume = walks(1, random)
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


def test_the_command_lists_episodes_and_carries_on_past_a_bad_market(tmp_path, capfd, random):
    x, volume = walks(3, random)
    volume[1, 30:38] += 4000
    volume[2, 5] = -1
    X = frame(x, volume, time=[HOURS] * 3, market_id=list("abc"), title=["A", "=B()", "C"])
    X.explode(["price", "volume", "time"]).to_csv(bars := tmp_path / "bars.csv", index=False)
    assert main(["scan", str(bars), "--freq", "1h"]) == 3
    out, err = capfd.readouterr()
    assert ["b", "churn", "2026-03-02"] in [line.split()[:3] for line in out.splitlines()]
    assert "market 'c'" in err
    assert main(["scan", str(bars), "--level", "1", "-o", str(tmp_path / "all.csv")]) == 3
    written = pd.read_csv(tmp_path / "all.csv")
    assert (len(written), set(written["title"])) == (10, {"A", "'=B()"})
    assert main(["scan", str(bars), "--level", "1e-300"]) == 3
    trades = pd.DataFrame({"market_id": "b", "time": HOURS[34:36], "price": 0.5, "size": [3, 1], "taker_side": "yes"})
    trades.assign(trader=["u", "v"]).to_csv(path := tmp_path / "trades.csv", index=False)
    capfd.readouterr()
    assert main(["scan", str(bars), "--freq", "1h", "--top", "0", "--trades", str(path)]) == 3
    assert " 75% " in capfd.readouterr().out
