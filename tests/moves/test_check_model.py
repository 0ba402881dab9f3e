import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from reference import SHARED
from scipy import stats
from scipy.special import expit

import pmbip
from pmbip import Drift, LatentTypeModel, Noise, Scale, TraderType

SCALE = 0.02


def one_law(noise):
    return LatentTypeModel(
        [TraderType(Drift("zero"), Scale("constant", sigma=SCALE), noise)], preparation=pmbip.Preparation()
    )


def walks(moves):
    return {"log_odds": np.pad(moves, [(0, 0), (1, 0)]).cumsum(axis=1)}


def failed(check):
    return set(check.checks.index[~check.checks["fits"]])


def test_a_notebook_shows_the_findings_and_the_table():
    check = pmbip.check_model(
        walks(np.random.default_rng(0).normal(0, 3 * SCALE, (20, 50))), one_law(Noise("gaussian"))
    )
    shown = check._repr_html_()
    assert "does not fit" in shown
    assert all(f"<th>{name}</th>" in shown for name in check.checks.index)


@pytest.mark.parametrize("name", ["market", "paper"])
def test_a_model_passes_on_its_own_simulations(name):
    model = getattr(LatentTypeModel, name)()
    X = pmbip.simulate(300 if name == "market" else 60, 80, model=model, theta="prior", random_state=2)[0]
    check = pmbip.check_model(X, model)
    assert check.fits
    # The price forecast is a regression that only approximates the filter's law, so enough periods tell them apart.
    assert name == "market" or check.checks["p_value"].min() > 0.001
    assert (~check.markets["fits"]).sum() <= stats.binom.ppf(0.999, len(X), 0.01)
    pd.testing.assert_frame_equal(pmbip.check_model(X[3:5], model).markets, check.markets[3:5], check_exact=True)


@pytest.mark.parametrize(("markets", "bars"), [(6000, 5), (60, 400)])
def test_the_default_is_well_within_the_limits_on_its_own_simulations(markets, bars):
    X = pmbip.simulate(markets, bars, model=LatentTypeModel.market(), random_state=0)[0]
    observed = pmbip.check_model(X).checks["observed"]
    assert observed["uniformity"] < 0.04
    assert observed["tails"] < 0.018


def test_ranks_and_expected_reversals_match_the_closed_form():
    moves = SCALE * np.random.default_rng(0).standard_t(4, (20, 200))
    X = walks(moves)
    check = pmbip.check_model(X, one_law(Noise("student", nu=4)))
    ranks = 2 * stats.t.cdf(np.abs(moves) / SCALE, 4) - 1
    # Each rank comes from 127 draws, which moves about 280 of them across an edge near the middle, either way.
    np.testing.assert_allclose(check.ranks.cumsum(), np.histogram(ranks, 20, (0, 1))[0].cumsum(), atol=4 * 280**0.5)

    x = X["log_odds"]
    target, start = expit(x[:, :-2]), x[:, 1:-1]
    low, high = (stats.t.cdf((stats.logistic.ppf(target + side) - start) / SCALE, 4) for side in (-0.0025, 0.0025))
    moved = np.abs(expit(start) - target) > 0.0025
    assert check.checks.loc["reversals", "expected"] == pytest.approx(
        (high - low)[moved].mean(), abs=4 * (0.2 / 127 / moved.sum()) ** 0.5
    )


def test_each_check_sees_its_own_departure():
    random, model = np.random.default_rng(0), one_law(Noise("gaussian"))
    z = random.normal(size=(20, 300))

    def failures(moves):
        return failed(pmbip.check_model(walks(SCALE * moves), model))

    assert failures(z) == set()
    assert "uniformity" in failures(0.6 * z)
    assert failures(np.where(random.random(z.shape) < 0.03, 4 * np.sign(z), z)) == {"tails"}
    assert "direction" in failures((z[:, 1:] + 0.3 * z[:, :-1]) / np.hypot(1, 0.3))
    assert "clustering" in failures(np.sort(np.abs(z)) * np.sign(z))
    undone = z.copy()
    undone[:, 1::3] = -undone[:, ::3]
    assert "reversals" in failures(undone)


def test_rounding_to_a_fine_grid_is_no_misfit():
    X = walks(SCALE * np.random.default_rng(0).normal(size=(20, 300)))
    assert pmbip.check_model({"price": expit(X["log_odds"]).round(3)}, one_law(Noise("gaussian"))).fits


def test_the_words_and_the_picture():
    matplotlib.use("agg")
    check = pmbip.check_model({"price": [[0.4, 0.5] * 100]}, one_law(Noise("gaussian")))
    assert "does not fit" in str(check)
    assert "100.0% of moves are exactly undone" in str(check)
    bars = check.plot().axes_[0].patches
    np.testing.assert_allclose([bar.get_height() for bar in bars], 20 * check.ranks / 199)
    assert "no period" in str(pmbip.ModelCheckDisplay.from_estimator(None, {"price": [[0.4]]}).check)
    plt.close("all")


@pytest.mark.skipif(not (SHARED / "markets").is_dir(), reason="needs the real markets")
def test_the_paper_s_model_is_rejected_on_real_markets():
    X = pmbip.read_histories(SHARED / "markets" / "polymarket_fomc" / "bars.parquet")
    assert "uniformity" in failed(pmbip.check_model(X[:15], LatentTypeModel.paper()))
