"""Implied distributions: grids, points, floors, what is not determined, and scores."""

import pickle
import runpy
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from event_cases import NAN, every_shape, steady, until
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import pmbip
from pmbip.cli import main

ROOT = Path(__file__).parents[2]
BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "quantities.py"))
JOBS = [str(ROOT / "examples" / f"jobs_{name}.csv") for name in ("bars", "markets")]


def summary(X, **settings):
    return pmbip.event_summary(X, **settings).iloc[0]


def cents(prices):
    return np.round(prices, 2).clip(0.01, 0.99)


def test_a_ladder_that_is_sure_of_one_value_gives_that_value():
    X = steady([0.999, 0.999, 0.001, 0.001], "nested", [4.0, 4.1, 4.2, 4.3])
    found = summary(X.assign(step=0.1), realised={"e": 4.2})
    assert found[["median", "q5", "q95", "status"]].tolist() == [4.2, 4.2, 4.2, "certain"]
    assert_allclose(found[["mean", "surprise", "crps"]].tolist(), [4.2, 0, 0], atol=1e-4)
    assert pmbip.event_distribution(X.assign(step=0.1)).loc[("e", "4.2"), "value"] == 4.2
    assert summary(X)[["mean", "status"]].tolist() == [pytest.approx(4.15), "continuous+coarse"]


@pytest.mark.parametrize("step", [NAN, 25])
@pytest.mark.parametrize("origin", [0, 437.5])
def test_points_have_the_moments_and_scores_of_their_probabilities(step, origin):
    values = origin + np.array([-50, -25, 0, 25])
    X = steady([0.05, 0.25, 0.6, 0.1], "exclusive", values, values).assign(step=step)
    table = pmbip.event_distribution(X)
    assert table["lower"].tolist() == table["upper"].tolist() == table["value"].tolist() == values.tolist()
    law = stats.rv_discrete(values=(values, table["probability"] / table["probability"].sum()))
    found = summary(X, realised={"e": values[1]})
    crps = law.pk @ abs(values - values[1]) - law.pk @ abs(values - values[:, None]) @ law.pk / 2
    expected = [law.mean(), law.std(), law.stats(moments="s"), values[2], values[3], crps]
    assert_allclose(found[["mean", "sd", "skew", "median", "q95", "crps"]].tolist(), expected, rtol=1e-6)
    assert law.pk[0] < found["pit"] < law.pk[:2].sum()
    assert found["status"] == "ok"


def test_decimal_points_come_back_as_they_were_written():
    values = [4.1, 4.2, 4.3]
    assert summary(steady([0.1, 0.7, 0.2], "exclusive", values, values))[["q5", "median", "q95"]].tolist() == values


def test_a_point_among_ranges_is_an_atom_of_a_continuous_law():
    X = steady([0.4, 0.35, 0.2, 0.05], "exclusive", [0, 0, 0.5, 1], [0, 0.5, 1, NAN])
    assert summary(X)[["q5", "q25", "status"]].tolist() == [0, 0, "continuous"]
    assert_allclose(pmbip.event_cdf(X, [-1e-9, 0]).iloc[0], [0, 0.4], atol=0.01)


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("is_ladder", [False, True])
@pytest.mark.parametrize("strikes", ["dense", "usual", "far", "short"])
def test_a_normal_law_is_recovered_from_prices_in_cents(strikes, is_ladder, on_grid):
    X, truth = BENCHMARK["simulate"](stats.norm(), BENCHMARK["STRIKES"][strikes], is_ladder, on_grid, 40, noise=0.01)
    found = pmbip.event_summary(X)
    # Rounding ten brackets to cents gives the mean an error of about 0.02, so one event in a hundred passes 0.05.
    errors = abs(found["mean"] - truth["mean"]) / truth["sd"]
    assert (errors < 0.05).sum() >= 38
    assert errors.max() < 0.08
    assert_allclose(found["sd"], truth["sd"], rtol=0.1)


@pytest.mark.parametrize("strikes", ["dense", "usual"])
@pytest.mark.parametrize("law", [stats.gamma(9), stats.lognorm(0.15), stats.gumbel_l()], ids=["gamma", "log", "left"])
def test_brackets_at_the_floor_continue_a_skew(law, strikes):
    X, truth = BENCHMARK["simulate"](law, BENCHMARK["STRIKES"][strikes], False, False, 40, noise=0.01)
    found = pmbip.event_summary(X)
    # Rounding to cents gives one mean an error of about 0.02, and so the average of forty an error of 0.003.
    assert abs((found["mean"] - truth["mean"]).mean()) < 0.025
    assert_allclose(found["sd"], truth["sd"], rtol=0.12)


def brackets_in_cents(cdf, count):
    edges = np.linspace(-6, 6, count - 1)
    return cents(np.diff(cdf(np.r_[-np.inf, edges, np.inf]))), np.r_[NAN, edges], np.r_[edges, NAN]


@pytest.mark.parametrize(("share", "centres"), [(0.5, (-2, 2)), (0.15, (0, 4))])
def test_two_humps_keep_their_spread_among_many_floors(share, centres):
    low, high = (stats.norm(centre, 0.5) for centre in centres)
    prices, lower, upper = brackets_in_cents(lambda x: (1 - share) * low.cdf(x) + share * high.cdf(x), 50)
    sd = np.sqrt(0.25 + share * (1 - share) * (centres[1] - centres[0]) ** 2)
    assert summary(steady(prices, "exclusive", lower, upper))["sd"] == pytest.approx(sd, rel=0.1)


def test_one_price_under_half_a_cent_leaves_the_others_at_the_floor():
    prices, lower, upper = brackets_in_cents(stats.norm.cdf, 26)
    prices[3] = 0.001
    assert summary(steady(prices, "exclusive", lower, upper))["sd"] == pytest.approx(1, rel=0.05)


def test_floors_that_hide_much_of_the_probability_count_as_tails():
    prices, lower, upper = brackets_in_cents(stats.norm.cdf, 162)
    found = summary(steady(prices, "exclusive", lower, upper))
    assert found["lower_tail"] == pytest.approx(stats.norm.cdf(lower[np.argmax(prices > 0.01)]), abs=0.02)
    assert np.isnan(found["q5"])


def test_brackets_that_cover_every_value_cannot_all_be_worthless():
    with pytest.warns(UserWarning, match="contradict"):
        assert "contradicted" in summary(steady([0.01] * 4, "exclusive", [NAN, 0, 1, 2], [0, 1, 2, NAN]))["status"]


def test_a_symmetric_book_of_unequal_brackets_stays_symmetric():
    edges = [0, 1, 5, 6]
    fair = pmbip.infer(steady([0.05, 0.2, 0.5, 0.2, 0.05], "exclusive", [NAN, *edges], [*edges, NAN]))["fair_price"]
    assert_allclose(fair, fair[::-1], atol=1e-9)


def test_far_brackets_at_the_floor_leave_the_fair_prices_of_the_others_alone():
    edges = np.arange(-12, 12.1, 0.25)
    truth = np.diff(stats.gamma(9).cdf(9 + 3 * np.r_[-np.inf, edges, np.inf]))
    X = steady(truth.clip(0.01), "exclusive", np.r_[NAN, edges], np.r_[edges, NAN])
    assert_allclose(pmbip.infer(X)["fair_price"], truth, atol=0.006)


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("strikes", [np.arange(-3, 4.0), np.array([-0.5, 0, 0.5])], ids=["wide", "open tails"])
def test_the_randomised_pit_is_uniform_and_sees_a_bias(strikes, on_grid):
    X, truth = BENCHMARK["simulate"](stats.norm(), strikes, True, on_grid, 1500, bars=3)
    for bias, is_uniform in ((0, True), (np.diff(strikes)[0], False)):
        pit = pmbip.event_summary(X, realised=truth["realised"] + bias)["pit"]
        assert (stats.kstest(pit, "uniform").pvalue > 0.001) == is_uniform


@pytest.mark.parametrize("price", [0.01, 0.04])
def test_a_far_strike_changes_next_to_nothing(price):
    strikes = np.arange(38, 45) / 10
    prices = cents(stats.norm.sf(strikes, 4.1, 0.12))
    found = summary(steady([*prices, price], "nested", [*strikes, 10]))
    assert_allclose(found[["mean", "sd"]].tolist(), [4.1, 0.12], atol=0.008)


@pytest.mark.parametrize(
    ("prices", "strikes", "given", "status"),
    [
        ([0.6, 0.5, 0.4], [1, 2, 3], ["median"], "open_lower_tail+open_upper_tail"),
        ([0.5, 0.5, 0.5], [1, 2, 3], [], "open_lower_tail+open_upper_tail"),
        ([0.98, 0.7, 0.25], [1, 2, 3], ["mean", "median", "q5"], "open_upper_tail"),
        ([0.98, 0.8, 0.35], [1, 2, 3], ["median", "q5"], "open_upper_tail"),
        ([0.98, 0.8, 0.35, 0.01], [1, 2, 3, 50], ["median", "q5"], "open_upper_tail"),
        ([0.98, 0.6, 0.15], [1, 2, 3], ["mean", "median", "sd", "q5"], "open_upper_tail"),
        ([0.99, 0.98, 0.02, 0.01], [1, 2, 3, 4], ["mean", "median", "q5", "q95"], "coarse"),
        ([0.5], [1], [], "one_strike"),
    ],
)
def test_what_the_prices_do_not_determine_is_missing(prices, strikes, given, status):
    found = summary(steady(prices, "nested", strikes))
    assert found[["mean", "median", "sd", "skew", "q5", "q95"]].dropna().index.tolist() == given
    assert found["status"] == f"continuous+{status}"


@pytest.mark.parametrize("step", [NAN, 0.5, 0.01])
def test_the_moments_and_the_crps_are_integrals_of_the_distribution_function(step):
    X = steady([0.95, 0.6, 0.3, 0.15, 0.05], "nested", [1, 2, 3, 4, 6]).assign(step=step)
    width = 0.001
    x = np.arange(-5, 25, width) + width / 2
    cdf = pmbip.event_cdf(X, x).iloc[0].to_numpy()
    mass, at = np.diff(cdf), x[1:] - width / 2
    mean = mass @ at
    sd = np.sqrt(mass @ (at - mean) ** 2)
    for value in (-3, 2.5, 2.7):
        found = summary(X, realised={"e": value})
        expected = [mean, sd, mass @ ((at - mean) / sd) ** 3, width * ((cdf - (x >= value)) ** 2).sum()]
        assert_allclose(found[["mean", "sd", "skew", "crps"]].tolist(), expected, atol=1e-3)
    assert found["q75"] == pytest.approx(x[cdf >= 0.75][0], abs=width)


def test_paths_hold_what_each_moment_would_have_given():
    X = every_shape(1, ragged=True)[0].assign(step=0.4)
    outcomes, cdf = pmbip.event_distribution(X, path=True), pmbip.event_cdf(X, [-0.4, 0.8], path=True)
    times = pmbip.event_summary(X, path=True)["time"]
    assert cdf.index.equals(times.index)
    assert_allclose(outcomes.groupby(["event_id", "step"])["probability"].sum(), 1)
    for time in (5 * 3600, 12 * 3600):
        last = times[times <= time].groupby("event_id").tail(1).index
        found = outcomes[outcomes.index.droplevel("outcome").isin(last)].droplevel("step").drop(columns="time")
        assert_frame_equal(found, pmbip.event_distribution(until(X, time)), atol=1e-6)
        assert_frame_equal(cdf.loc[last].droplevel("step"), pmbip.event_cdf(until(X, time), [-0.4, 0.8]), atol=1e-6)


def test_a_ladder_that_is_wholly_withdrawn_keeps_its_row():
    X = steady([0.7, 0.3], "nested", [1, 2], bars=3).assign(time=[[0.0, 60, 120]] * 2, withdrawn_time=100.0)
    assert summary(X)[["status", "n_contracts", "time"]].tolist() == ["withdrawn", 0, 120]
    assert pmbip.event_distribution(X)["probability"].to_dict() == {("e", "another"): 1}
    assert pmbip.event_summary(X, path=True)["n_contracts"].tolist() == [2, 2, 0]


def test_a_young_ladder_that_is_in_order_stays_near_its_prices():
    prices = [0.97, 0.6, 0.5, 0.4, 0.03]
    assert_allclose(pmbip.infer(steady(prices, "nested", range(5), bars=1))["posterior"], prices, atol=0.06)


def test_deadlines_are_scored_in_times():
    days = pd.to_datetime(["2026-03-01", "2026-03-11", "2026-03-21"], utc=True)
    X = steady([0.05, 0.5, 0.95], "nested", upper=days).assign(step=pd.Timedelta("1D"))
    found = summary(X, realised={"e": "2026-03-15"})
    assert abs(found["surprise"] - pd.Timedelta("3.5D")) < pd.Timedelta("1h")
    assert found["q25"] == found["q25"].floor("D")
    assert_allclose(pmbip.event_cdf(X, days).iloc[0], [0.05, 0.5, 0.95], atol=1e-6)


def test_live_markets_and_the_command_give_the_same_tables(capfd, tmp_path):
    X = pmbip.read_histories(JOBS[0], markets=JOBS[1])
    expected, cdf = pmbip.event_summary(X).drop(columns="time"), pmbip.event_cdf(X, [4.2])
    live = pickle.loads(pickle.dumps(pmbip.LiveMarkets().update(X)))
    assert_frame_equal(live.event_summary(realised=expected["realised"]), expected, atol=1e-5, check_index_type=False)
    assert_frame_equal(live.event_cdf([4.2]), cdf, atol=1e-6, check_index_type=False)
    assert_frame_equal(pmbip.event_summary(X[-8:]).drop(columns="time"), expected[-1:])

    def table(*options):
        assert main(["events", JOBS[0], "--markets", JOBS[1], "--format", "csv", *options]) == 0
        return pd.read_csv(StringIO(capfd.readouterr().out))

    (expected["realised"] + 1).to_csv(realised := tmp_path / "realised.csv")
    assert_allclose(table("--summary")["pit"], expected["pit"])
    assert_allclose(table("--realised", str(realised))["surprise"], expected["surprise"] + 1)
    assert_allclose(table("--summary", "--step", "0.001")["mean"], expected["mean"] - 0.05, atol=0.005)
    assert main(["events", JOBS[0], "--markets", JOBS[1], "--step", "0"]) != 0
    assert "--step must be positive" in capfd.readouterr().err
    assert_allclose(table("--cdf", "4.2")["4.2"], cdf[4.2])
    assert_allclose(table("--distribution", "--path")["prior"], pmbip.event_distribution(X, path=True)["prior"])


@pytest.mark.parametrize(
    ("columns", "realised", "message"),
    [
        ({"step": 0}, None, "market 'e0'.* must be positive"),
        ({"step": 1e-300}, None, "too fine"),
        ({"step": "daily"}, None, "step must hold one number"),
        ({"step": 5, "upper": [2, 3]}, None, "no multiple of its step"),
        ({"realised": [1, 2]}, None, "event 'e' has more than one realised value"),
        ({}, {"other": 1}, "names no event of X"),
        ({}, {"e": "high"}, "realised must hold numbers"),
        ({}, {"e": np.inf}, "must be finite"),
    ],
)
def test_bad_steps_and_values_are_named(columns, realised, message):
    with pytest.raises(ValueError, match=message):
        pmbip.event_summary(steady([0.7, 0.3], "nested", [1, 2]).assign(**columns), realised=realised)


def test_the_pictures_keep_the_quantitys_scale_and_the_words_that_differ():
    import matplotlib.pyplot as plt

    X = steady([0.95, 0.6, 0.55, 0.05], "nested", [0, 150e3, 154e3, 300e3])
    top, bottom = pmbip.EventDisplay.from_estimator(
        None, X.assign(title=[f"Payrolls above {k}" for k in X.lower])
    ).axes_
    assert [bar.get_width() for bar in top.patches[1:-1]] == [150e3, 4e3, 146e3]
    assert top.get_xlabel() == bottom.get_ylabel() == "Payrolls"
    ids = [f"will-the-fed-increase-interest-rates-by-{n}-bps-after-its-february-meeting" for n in (0, 25, 50)]
    top, _ = pmbip.EventDisplay.from_estimator(None, steady([0.6, 0.3, 0.1]).set_axis(ids)).axes_
    assert [label.get_text() for label in top.get_xticklabels()] == ["by-0", "by-25", "by-50"]
    X = steady([0.6, 0.4]).assign(title=["The Fed cuts rates at its meeting", "No change in rates at the July meeting"])
    assert pmbip.EventDisplay.from_estimator(None, X).name == "Event e"
    (ax,) = pmbip.PitDisplay(pit=[0.1, 0.2, NAN, 0.9], bins=2).plot().axes_
    assert [bar.get_height() for bar in ax.containers[0]] == [2, 1]
    plt.close("all")


@pytest.mark.parametrize("path", [False, True])
def test_scores_use_no_price_from_after_the_release(path):
    days = list(pd.date_range("2026-01-01", periods=3, tz="UTC"))
    prices = [[0.95, 0.96, 0.99], [0.7, 0.6, 0.99], [0.3, 0.2, 0.99], [0.05, 0.04, 0.01]]
    ladder = pd.DataFrame({"price": prices, "time": [days] * 4, "lower": [4.0, 4.1, 4.2, 4.3], "step": 0.1})
    releases = {"unpriced": days[0] - pd.Timedelta("1h"), "late": days[1], "cut": days[2]}
    X = pd.concat([ladder.assign(event_id=name, event_time=time) for name, time in releases.items()], ignore_index=True)
    X = X.assign(event_kind="nested", realised=4.3)
    scores = ["surprise", "pit", "crps"]

    found = pmbip.event_summary(X, path=path).groupby("event_id").nth(-1)
    found = found.droplevel("step") if path else found
    before = pmbip.event_summary(X.assign(price=X["price"].str[:2], time=X["time"].str[:2])[4:8])
    assert found.loc["late", scores].tolist() == before.loc["late", scores].tolist()
    assert found.at["late", "crps"] > 5 * found.at["cut", "crps"]
    assert found.loc["unpriced", scores].isna().all()
    assert found["status"].str.contains("after_event_time").tolist() == [True, True, False]
    assert pmbip.event_summary(X[:4], path=path)["crps"].isna().all()
    live = pmbip.LiveMarkets().update(X.rename_axis("market_id")).event_summary(realised=dict.fromkeys(releases, 4.3))
    assert live["crps"].isna().tolist() == [True, True, False]
