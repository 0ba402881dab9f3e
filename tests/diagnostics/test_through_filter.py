"""Stability under a model that reads the fair price, against `infer` on edited histories."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import pmbip
from pmbip import LatentTypeModel, StabilityAnalyzer

DEFAULT = LatentTypeModel.market()
UNEQUAL = LatentTypeModel.market(b1=1.3, b2=0.9, b3=0.7, c1=0.2)


def market(bars, seed=0, quotes=False):
    """A noisy walk at uneven times, with a stray print and a jump."""
    random = np.random.default_rng(seed)
    log_odds = 0.5 + random.normal(0, 0.06, bars).cumsum() + random.normal(0, 0.05, bars)
    log_odds[-14] += 0.9
    log_odds[-5:] -= 0.7
    found = {"price": expit(log_odds), "volume": random.gamma(2, 2, bars), "time": random.gamma(3, 99, bars).cumsum()}
    if quotes:
        mid, half = found["price"] + random.normal(0, 0.01, bars), random.uniform(0.005, 0.04, bars)
        found |= {"bid": mid - half, "ask": mid + half}
    return found


def frame(*markets):
    return pd.DataFrame([m | {"time": pd.to_datetime(m["time"], unit="s").to_numpy()} for m in markets])


def log_bf(model, markets):
    return pmbip.infer(frame(*markets), model).log_bf.to_numpy()


def shifted(given, level, shift):
    """Each bar's print and quote move by the points that add `shift` to its `level`."""
    points = expit(level + shift) - expit(level)
    return given | {name: given[name] + points for name in ("price", "bid", "ask") if name in given}


def without(given, bars):
    return {name: np.delete(values, bars) for name, values in given.items()}


def analyse(model, given):
    """The sensitivities, and the log-odds of each bar's price as combined with its quote."""
    table = StabilityAnalyzer(model).fit(frame(given)).sensitivity(frame(given)).loc[0]
    first = pmbip.posterior_path(frame(given), model).fair_price.iloc[0]
    return table, logit(first) + np.append(0, table.move.cumsum())


def assert_slopes(slopes, model, edit, steps, atol):
    """The filter rounds to about 1e-6, and has kinks, so a slope must lie between the differences on its two sides."""
    middle = log_bf(model, [edit(0 * steps[0])])
    sides = [(log_bf(model, [edit(side * step) for step in steps]) - middle) / (side * steps.max()) for side in (1, -1)]
    np.testing.assert_allclose(slopes, np.clip(slopes, *np.sort(sides, axis=0)), atol=atol)
    assert np.median(np.abs(sides[0] - sides[1])) < atol


@pytest.mark.parametrize("quotes", [False, True])
@pytest.mark.parametrize("model", [DEFAULT, UNEQUAL])
def test_derivatives_match_finite_differences(model, quotes):
    given = market(40, quotes=quotes)
    table, level = analyse(model, given)
    if not quotes:
        np.testing.assert_allclose(table.move, np.diff(logit(given["price"])), atol=1e-6)

    for name, units in (("by_price", np.eye(40)), ("by_move", np.triu(np.ones((40, 40))))):
        assert_slopes(table[name], model, lambda by: shifted(given, level, by), 1e-3 * units[1:], atol=1e-2)
    by_log_volume = table.by_volume * table.volume
    assert by_log_volume.abs().max() > 8e-4
    assert_slopes(
        by_log_volume, model, lambda by: given | {"volume": given["volume"] * np.exp(by)}, 0.02 * np.eye(40)[1:], 3e-4
    )


@pytest.mark.parametrize(("model", "error"), [(DEFAULT, 0.02), (UNEQUAL, 0.04)])
@pytest.mark.parametrize("quotes", [False, True])
def test_what_is_left_out_matches_infer(model, error, quotes):
    given, bars = market(40, 1, quotes), np.arange(1, 40)
    table, level = analyse(model, given)
    whole = log_bf(model, [given])[0]
    unmoved = [without(shifted(given, level, -table.move[bar] * (np.arange(40) > bar)), bar) for bar in bars]
    exact = whole - log_bf(model, unmoved)
    np.testing.assert_allclose(table.influence, exact, rtol=0.05, atol=error)
    unseen = whole - log_bf(model, [without(given, bar) for bar in bars])
    np.testing.assert_allclose(table.print_influence, unseen, atol=error)

    X = frame(*[given] * 39)
    change = StabilityAnalyzer(model).fit(X).leave_out(X, bars, bars + 1).change
    # A quote keeps its width in points here, and in log-odds in the analyzer.
    np.testing.assert_allclose(change, -exact, rtol=0.04 * quotes, atol=1e-4)


def test_a_held_price_hangs_on_no_print_and_a_fresh_jump_on_one():
    X = pd.DataFrame({"price": [[0.5] * 20 + [0.8] * 20, [0.5] * 39 + [0.8]], "volume": [[1] * 40] * 2})
    held, fresh = StabilityAnalyzer().fit_transform(X).largest_print_influence
    assert held < 0.01
    assert fresh == pytest.approx(pmbip.infer(X).log_bf[1], abs=1e-4)


def test_a_price_that_never_moved_has_a_slope():
    X = pd.DataFrame({"log_odds": [[0.0] * 6, [0.0] * 5 + [1e-3]], "volume": [[1] * 6] * 2})
    slope = StabilityAnalyzer().fit(X).sensitivity(X).by_price[0, 5]
    assert slope == pytest.approx(pmbip.infer(X).log_bf[1] / 1e-3, rel=0.01)


@pytest.mark.parametrize(("model", "error"), [(DEFAULT, 0.01), (UNEQUAL, 0.2)])
def test_a_long_history_is_rerun_only_near_each_change(model, error):
    """Unequal tilts weigh every later move, and a shift changes those for good, through the price's level."""
    given, bars = market(5000, 2), np.array([10, 2047, 2048, 2049, 4096, 4097, 4990, 4999])
    given["price"] = expit(2 * np.sin(logit(given["price"]) / 2))
    table, level = analyse(model, given)
    steps = 1e-3 * (np.arange(5000) >= bars[:, None])
    assert_slopes(table.by_move[bars], model, lambda by: shifted(given, level, by), steps, atol=error)


@pytest.mark.parametrize("model", [DEFAULT, UNEQUAL])
def test_observed_change_follows_the_local_sensitivity(model):
    X = frame(market(30, 3, quotes=True))
    row = StabilityAnalyzer(model, noise=0.002, n_perturbations=400).fit(X).analyze(X).iloc[0]
    # The size of a normal has a relative error of 0.76 / sqrt(400).
    assert row.observed_change == pytest.approx(0.002 * row.noise_sensitivity * np.sqrt(2 / np.pi), rel=0.15)
    assert row.observed_change < row.plausible_bound < 20 * row.observed_change
    assert StabilityAnalyzer(model, noise=0).fit_transform(X).observed_change[0] == pytest.approx(0, abs=1e-5)
    assert StabilityAnalyzer(model, noise=0, volume_noise=0.2).fit_transform(X).observed_change[0] > 1e-4
