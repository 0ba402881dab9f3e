import numpy as np
import pandas as pd
import pytest
from event_cases import NAN, ranges, simulated, steady
from numpy.testing import assert_allclose
from scipy import stats

import pmbip


def quantile_columns(summary):
    return summary.filter(regex=r"^q\d").to_numpy()


@pytest.mark.parametrize("shape", ["above", "brackets", "mixed"])
def test_the_probability_integral_transform_is_uniform(shape):
    X, _, quantity, _ = simulated(shape, 1500, 1, bars=6, noise=0.1)
    transform = pmbip.event_summary(X, realised=pd.Series(quantity, X["event_id"].unique()))["pit"]
    assert stats.kstest(transform, "uniform").pvalue > 0.01


@pytest.mark.parametrize("shape", ["above", "brackets", "mixed"])
def test_quantiles_hold_their_share_of_the_true_law(shape):
    """The same without the quantity's own noise. Smoothing toward a logistic law widens the tails a little."""
    X, _, _, truth = simulated(shape, 100, 1, bars=6, noise=0.1)
    above_top = truth[(X["lower"] == 1.6) & X["upper"].isna()].groupby(X["event_id"], sort=False).first()
    mean = 1.6 + stats.norm.ppf(above_top)
    levels = [0.05, 0.25, 0.75, 0.95]
    quantiles = quantile_columns(pmbip.event_summary(X, quantiles=levels))
    assert_allclose(np.nanmean(stats.norm.cdf(quantiles - mean[:, None]), axis=0), levels, atol=0.015)


@pytest.mark.parametrize("shape", ["above", "below", "brackets"])
@pytest.mark.parametrize("law", [stats.logistic(3, 0.6), stats.norm(3.4, 1), stats.gamma(9, scale=0.35)])
def test_a_known_law_is_recovered(shape, law):
    lower, upper, kinds = ranges(shape, np.linspace(1, 5.5, 10))
    prices = law.cdf(np.nan_to_num(upper, nan=np.inf)) - law.cdf(np.nan_to_num(lower, nan=-np.inf))
    found = pmbip.event_summary(steady(prices, kinds, lower, upper)).loc["e"]
    expected = [law.mean(), law.std(), *law.ppf([0.5, 0.05, 0.25, 0.75, 0.95])]
    assert_allclose(
        found[["mean", "sd", "median", "q5", "q25", "q75", "q95"]].tolist(), expected, atol=0.15
    )  # The sd is about 1.
    assert_allclose(found[["lower_tail", "upper_tail"]].tolist(), [law.cdf(1), law.sf(5.5)], atol=0.012)


def test_the_outcomes_of_a_ladder():
    X = steady([0.8, 0.3], "nested", [3.5, 3.6])
    table = pmbip.event_distribution(X).loc["e"]
    assert table.index.tolist() == ["up to 3.5", "3.5 to 3.6", "above 3.6"]
    assert_allclose(table[["probability", "lower", "upper"]], [[0.2, NAN, 3.5], [0.5, 3.5, 3.6], [0.3, 3.6, NAN]])
    assert pmbip.event_summary(X.iloc[:1])[["mean", "median", "sd"]].isna().all(axis=None)


def test_a_ladder_of_deadlines_is_summarised_in_times():
    days = pd.to_datetime(["2026-03-01", "2026-03-11", "2026-03-21"], utc=True)
    X = steady(stats.norm.cdf([-1, 0, 1]), "nested", upper=days)
    summary = pmbip.event_summary(X).loc["e"]
    assert abs(summary["median"] - days[1]) < pd.Timedelta("1min")
    assert summary["sd"] / pd.Timedelta("10D") == pytest.approx(1, rel=0.02)
    table = pmbip.event_distribution(X.assign(upper=days.strftime("%Y-%m-%d"))).loc["e"]
    assert table.index[1] == "2026-03-01 to 2026-03-11"
    assert table["lower"].tolist()[1:] == days.tolist()


def test_information_and_what_is_not_yet_separated():
    X = steady([0.25] * 4, bars=40)
    for price, end in zip(X["price"], [0.6, 0.35, 0.04, 0.01], strict=True):
        price[:20], price[20:] = np.linspace(0.25, end, 20), end
    table, summary = pmbip.event_distribution(X), pmbip.event_summary(X).loc["e"]
    assert table["separated"].tolist() == [False, False, False, True]
    assert summary["n_unseparated"] == 3
    assert summary["entropy"] == pytest.approx(stats.entropy(table["probability"]))
    assert summary["entropy_removed"] == pytest.approx(np.log(4) - summary["entropy"])
    assert summary["information_gain"] == pytest.approx(stats.entropy(table["probability"], [0.25] * 4))


def test_a_history_with_no_news_removes_no_entropy():
    for X in (steady([0.5, 0.3, 0.1]), steady([0.9, 0.7, 0.35, 0.2, 0.02], "nested", np.arange(5))):
        assert_allclose(pmbip.event_summary(X)[["entropy_removed", "information_gain"]], 0, atol=1e-9)


def test_no_markets_and_bad_levels():
    X = steady([0.6, 0.4])
    for work in (pmbip.event_distribution, pmbip.event_summary):
        assert work(X.iloc[:0]).columns.equals(work(X).columns)
    with pytest.raises(ValueError, match="strictly between 0 and 1, not 95"):
        pmbip.event_summary(X, quantiles=[95])
