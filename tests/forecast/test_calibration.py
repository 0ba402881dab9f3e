"""Prices against outcomes, beside other ways to compute the same."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from pmbip import calibration
from pmbip.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def line(price, y):
    fit = LogisticRegression(C=1e12, tol=1e-10).fit(logit(price)[:, None], y)
    return np.array([fit.intercept_[0], fit.coef_[0, 0]])


def test_the_line_and_its_interval_match_scikit_learn_and_the_jackknife(venue):
    X, y = venue(300, 0, slope=1.5, intercept=0.3)
    price, days = X["price"].str[-1].to_numpy(), np.arange(300) // 10
    row = calibration(X, y, horizons=1, groups=days).summary.iloc[0]
    assert_allclose(row[["intercept", "slope"]], line(price, y), rtol=1e-4)
    shifts = np.array([line(price[days != day], y[days != day]) for day in range(30)]) - line(price, y)
    freedom = np.minimum(3 * (shifts**2).sum(axis=0) ** 2 / (shifts**4).sum(axis=0), 29)
    halves = stats.t.ppf(0.975, freedom) * np.sqrt((shifts**2).sum(axis=0))
    assert_allclose(row[["intercept_upper", "slope_upper"]] - line(price, y), halves, rtol=0.05)
    assert row["brier"] == pytest.approx(brier_score_loss(y, price))


def test_a_sample_that_lacks_upsets_has_at_least_the_textbook_interval():
    price = np.linspace(0.02, 0.15, 100)
    row = calibration({"price": price[:, None]}, np.isin(np.arange(100), [88, 92, 95])).summary.iloc[0]
    design = np.c_[np.ones(100), logit(price)]
    fitted = stats.logistic.cdf(design @ row[["intercept", "slope"]].to_numpy(float))
    error = np.sqrt(np.linalg.inv(design.T * fitted * (1 - fitted) @ design)[1, 1])
    assert row["slope_upper"] - row["slope"] == pytest.approx(stats.t.ppf(0.975, 99) * error)


def test_murphy_s_parts_and_the_returns_of_two_prices():
    X = {"price": [[0.2]] * 10 + [[0.7]] * 10, "bid": [[0.1]] * 20, "ask": [[0.25]] * 10 + [[0.75]] * 10}
    result = calibration(X, [1] + [0] * 9 + [1] * 9 + [0], fee="predictit")
    assert_allclose(result.summary[["reliability", "resolution", "uncertainty"]], [[0.025, 0.16, 0.25]])
    assert_allclose(result.bins["return"], [-0.5, 0.9 / 0.7 - 1])
    assert_allclose(result.bins["net_return"], [0.1 * 0.925 / 0.25 - 1, 0.9 * 0.975 / 0.75 - 1])


def test_groups_and_horizons_are_studied_apart(venue):
    (timid, y), (bold, z) = venue(300, 0, slope=2), venue(300, 1, slope=0.5)
    X, kinds = pd.concat([timid, bold]), ["$timid$"] * 300 + [None] * 300
    result = calibration(X.assign(kind=kinds), np.r_[y, z], by="kind", horizons=["3D", 1])
    assert_allclose(result.summary.loc["$timid$"], calibration(timid, y, horizons=["3D", 1]).summary)
    assert (result.summary["slope_lower"].iloc[:2] > 1).all()
    assert (result.summary["slope_upper"].iloc[2:] < 1).all()
    assert_allclose(calibration(X, np.r_[y, z], by=kinds, horizons=["3D", 1]).summary, result.summary)
    drawn = {line.get_label(): line.get_ydata() for line in result.plot(Figure().subplots()).lines}
    assert_allclose(drawn["$timid$, 3D"], result.bins["frequency"].iloc[:10])
    assert len(result.plot_returns(net=True, ax=Figure().subplots()).lines) == 5


def test_too_little_gives_no_interval():
    row = calibration({"price": [[0.1], [0.2], [0.8], [0.9]]}, [0, 0, 1, 1]).summary.iloc[0]
    assert row[["slope", "slope_lower", "bias_upper", "brier_upper"]].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "league"}, "no column 'league'"),
        ({"by": "price"}, "one label for each market"),
        ({"price": "mid"}, "needs the list columns bid and ask"),
        ({"n_bins": 0}, "n_bins must be"),
        ({"horizons": "99D"}, "no market is open"),
    ],
)
def test_bad_input_is_named(venue, options, message):
    with pytest.raises(ValueError, match=message):
        calibration(*venue(20, 0), **options)


def test_the_command_groups_by_a_column_of_the_table_of_markets(tmp_path, capsys):
    markets = pd.read_csv(EXAMPLES / "markets.csv")
    markets.assign(league=np.where(markets.index < 60, "east", "west")).to_csv(tmp_path / "markets.csv", index=False)
    files = ["--bins", str(tmp_path / "bins.csv"), "--plot-returns", str(tmp_path / "returns.svg")]
    inputs = [str(EXAMPLES / "bars.csv"), "--outcomes", str(tmp_path / "markets.csv")]
    assert main(["calibration", *inputs, "--by", "league", *files]) == 0
    assert "west" in capsys.readouterr().out
    assert set(pd.read_csv(tmp_path / "bins.csv")["league"]) == {"east", "west"}
    assert "<svg" in (tmp_path / "returns.svg").read_text("utf-8")
