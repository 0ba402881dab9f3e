import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import pmbip

SHARES = ["lasting", "noise", "pressure"]
PARTS = [*SHARES, "reversal"]


def latent(shares, periods, count, seed=0):
    """Prices, and the three parts of their log-odds."""
    walk, noise, pushes = np.random.default_rng(seed).normal(size=(3, count, periods + 1))
    paths = np.array([walk.cumsum(axis=1), noise, lfilter([1], [1, -0.6], pushes)])
    paths *= np.sqrt(np.divide(shares, np.diff(paths).var(axis=(1, 2))) / periods)[:, None, None]
    return {"price": expit(paths.sum(axis=0))}, paths


@pytest.mark.parametrize("shares", [(1, 0, 0), (0.1, 0.9, 0), (0.5, 0.5, 0), (0.3, 0.3, 0.4)])
def test_known_shares_are_recovered_and_covered(shares):
    X, paths = latent(shares, 1000, 100)
    squares = (np.diff(paths) ** 2).sum(axis=2)
    found = pmbip.attribute(X)
    np.testing.assert_allclose(found[SHARES].sum(axis=1), 1, atol=1e-5)
    for name, truth in zip(SHARES, squares / squares.sum(axis=0), strict=True):
        assert abs(found[name].mean() - truth.mean()) < 0.1
        covered = (found[f"{name}_lower"] <= truth) & (truth <= found[f"{name}_upper"])
        assert covered.mean() > 0.9 - 3 * 0.03


def test_intervals_narrow_with_length_and_a_still_price_has_no_shares():
    short, long = (pmbip.attribute(latent((0.5, 0.5, 0), periods, 20)[0]) for periods in (20, 2000))
    assert (long.eval("lasting_upper - lasting_lower")).mean() < 0.5 * short.eval(
        "lasting_upper - lasting_lower"
    ).mean()
    X = {"price": [[0.4], [0.4] * 9, [0.0, 1.0], [0.4, 0.41] * 100]}
    found = pmbip.attribute(X)
    assert found["lasting"].isna().tolist() == [True, True, False, False]
    assert found["noise"][3] > 0.9
    assert pmbip.attribute_moves(X).groupby(level=0).size().to_dict() == {2: 1, 3: 199}


@pytest.mark.parametrize("volume", [2, 50, 200])
def test_hindsight_tells_a_stray_print_from_a_jump_that_looked_the_same(volume):
    before = [0.50, 0.51, 0.50, 0.50, 0.49, 0.50] * 4
    X = {"price": [[*before, 0.8, *after * 4] for after in ([0.50, 0.51], [0.80, 0.81])]}
    X["volume"] = [[50] * 24 + [volume] + [50] * 8] * 2
    stray, jump = (pmbip.attribute_moves(X).loc[market] for market in (0, 1))
    pd.testing.assert_frame_equal(stray.loc[:24, PARTS], jump.loc[:24, PARTS], check_exact=True)
    assert stray.loc[24:25, "hindsight_kind"].tolist() == ["noise", "reversal"]
    assert jump.loc[24, "hindsight_lasting"] > 0.85 * jump.loc[24, "points"] == pytest.approx(25.5, abs=1e-3)


def test_parts_sum_to_the_move_and_hindsight_is_nearer_the_truth():
    X, paths = latent((0.4, 0.3, 0.3), 200, 30)
    moves = pmbip.attribute_moves(X)
    market, bar = (moves.index.get_level_values(level) for level in (0, 1))
    np.testing.assert_allclose(moves["points"], 100 * np.diff(X["price"])[market, bar - 1], atol=1e-4)
    truth = moves["points"] * (np.diff(paths[0]) / np.diff(paths.sum(axis=0)))[market, bar - 1]
    errors = []
    for prefix in ("", "hindsight_"):
        np.testing.assert_allclose(moves[[prefix + part for part in PARTS]].sum(axis=1), moves["points"], atol=1e-9)
        errors.append(((moves[f"{prefix}lasting"] - truth) ** 2).mean())
    assert errors[1] < errors[0] < (truth**2).mean()
    last = moves[bar == 200]
    np.testing.assert_allclose(last["hindsight_lasting"], last["lasting"], atol=1e-9)


def test_threads_and_the_other_rows_do_not_matter():
    X = pd.DataFrame({"price": list(latent((0.4, 0.3, 0.3), 100, 100)[0]["price"])})
    for job in (pmbip.attribute, pmbip.attribute_moves):
        pd.testing.assert_frame_equal(job(X, n_jobs=2).loc[[7]], job(X[7:8], n_jobs=1), check_exact=True)


def test_a_fall_that_follows_a_fall_is_no_reversal():
    X = {"price": [[*[0.85, 0.86] * 10, 0.23, *[0.01] * 9]], "volume": [[50] * 20 + [1] + [500] * 9]}
    second = pmbip.attribute_moves(X).loc[0].loc[21]
    assert second[["kind", "hindsight_kind"]].tolist() == ["lasting", "lasting"]
    moves = pmbip.attribute_moves(latent((0.4, 0.3, 0.3), 200, 30)[0])
    goes_on = moves["points"] * moves["points"].groupby(level=0).shift() > 0
    assert (moves["hindsight_reversal"] / moves["points"] > 0.6)[goes_on].any()
    assert not moves.loc[goes_on, ["kind", "hindsight_kind"]].eq("reversal").any(axis=None)
