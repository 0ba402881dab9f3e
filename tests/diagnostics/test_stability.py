import itertools

import numpy as np
import pandas as pd
import pytest
from diagnostic_cases import gaussian, mixture, paper_density
from scipy.special import logsumexp

import pmbip
from pmbip import PAPER_THETA, Dirichlet, Gate, LatentTypeModel, StabilityAnalyzer, Uniform, lipschitz_constants

PAPER = LatentTypeModel.paper()
KNOWN = PAPER.replace(**PAPER_THETA)
KNOWN_MARKET = LatentTypeModel.market(
    rho=0.3, preparation=pmbip.Preparation.real_bars(), b1=1.4, b2=0.7, b3=1.1, c1=0.3
)


def history(moves, volumes, first=0.0):
    return pd.DataFrame({"log_odds": [np.cumsum([first, *moves])], "volume": [np.array([0, *volumes], float)]})


def corners(model):
    """Every corner of the prior's box, with omega at each vertex and at its centre."""
    ranges = {name: (prior.lower, prior.upper) for name, prior in model.priors.items() if hasattr(prior, "lower")}
    types = len(model.types)
    ranges["omega"] = [*(np.eye(types) * (1 - 1e-9 * types) + 1e-9), np.full(types, 1 / types)]
    return dict(zip(ranges, map(np.array, zip(*itertools.product(*ranges.values()), strict=True)), strict=True))


def test_15_and_16_hold_at_the_corners_and_are_nearly_attained():
    radius, largest, step = 1.5, 8.0, 1e-6
    constants, theta = lipschitz_constants(radius, largest, PAPER), corners(PAPER)
    x, v = np.meshgrid(np.linspace(-radius, radius - step, 7), [0, 0.3, 1.9, 5, largest - step])
    at = PAPER.log_density(x, v, theta, 1)
    by_move = np.abs(PAPER.log_density(x + step, v, theta, 1) - at).max() / step
    by_volume = np.abs(PAPER.log_density(x, v + step, theta, 1) - at).max() / step
    jump = np.abs(PAPER.log_density(x, 2 + 1e-9, theta, 1) - PAPER.log_density(x, 2, theta, 1)).max()
    assert by_move <= constants.lipschitz_move
    assert by_volume <= constants.lipschitz_volume
    assert 0 < jump <= constants.threshold_jump


def test_a_shrunken_constant_fails():
    """Where a Gaussian type stands alone, the worst corner attains the constants."""
    informed = LatentTypeModel(PAPER.types[:1])
    radius, largest, step = 1.5, 8.0, 1e-6
    constants, theta = lipschitz_constants(radius, largest, informed), corners(informed)
    x, v = np.meshgrid([-radius, radius - step], np.linspace(0, largest - step, 81))
    at = informed.log_density(x, v, theta, 1)
    by_move = np.abs(informed.log_density(x + step, v, theta, 1) - at).max() / step
    by_volume = np.abs(informed.log_density(x, v + step, theta, 1) - at).max() / step
    assert 0.9 * constants.lipschitz_move < by_move <= constants.lipschitz_move
    assert 0.5 * constants.lipschitz_volume < by_volume <= constants.lipschitz_volume


def test_constants_of_one_gaussian_type():
    constants = lipschitz_constants(2, 10, mixture(gaussian(Uniform(0, 1), Uniform(0.5, 1))))
    assert (constants.lipschitz_move, constants.lipschitz_volume, constants.threshold_jump) == pytest.approx(
        ((2 + 1) / 0.25, 0, 0)
    )


def gated():
    types = [gaussian(Uniform(0, 1), 0.3), gaussian(0.6, Uniform(0.2, 0.6), against=True, active_above=Uniform(2, 6))]
    return LatentTypeModel(types, Gate("threshold", Dirichlet(1, 1), gamma=[Uniform(-2, 2), 0], cut=[3, 3]))


@pytest.mark.parametrize("model", [PAPER, KNOWN, gated(), LatentTypeModel.market(), KNOWN_MARKET])
def test_no_pair_breaks_17_or_18(model):
    random = np.random.default_rng(0)
    first, second = [], []
    for size in np.geomspace(1e-4, 1, 24):
        moves, volumes = random.normal(0, 0.5, (2, 20)), random.gamma(2, 2, (2, 20))
        first.append(history(moves[0], volumes[0]))
        second.append(history(moves[0] + size * moves[1], volumes[0] + size * (volumes[1] - volumes[0])))
    X, other = pd.concat(first, ignore_index=True), pd.concat(second, ignore_index=True)
    table = StabilityAnalyzer(model).fit(X).compare(X, other)
    assert (table.change.abs() <= table.bound).all()
    assert (table.change.abs() <= table.plausible_bound + 1e-5).all()
    assert (table.plausible_bound <= table.bound + 1e-4).all()
    assert (table.posterior_change.abs() <= table.posterior_bound + 1e-12).all()


@pytest.mark.parametrize(("model", "threshold"), [(KNOWN, 5), (gated().replace(activation2=4), 4), (gated(), 3)])
def test_17_needs_its_term_for_thresholds(model, threshold):
    X, other = (history([0.9, -0.2], [threshold + step, 1]) for step in (0, 1e-5))
    row = StabilityAnalyzer(model).fit(X).compare(X, other).iloc[0]
    assert row.bound - row.threshold_term < abs(row.change) <= row.bound


def test_distance_and_radius():
    X, other = history([0.1, 0.2], [1, 2]), history([0.3, -0.1], [1.5, 1])
    row = StabilityAnalyzer(KNOWN, move_weight=2, volume_weight=10).fit(X).compare(X, other).iloc[0]
    assert row.distance == pytest.approx(2 * 0.5 + 10 * 1.5)
    constants = lipschitz_constants(0.3, 2, KNOWN)
    assert row.bound == pytest.approx(2 * (constants.lipschitz_move * 0.5 + constants.lipschitz_volume * 1.5), rel=1e-6)
    assert np.isnan(StabilityAnalyzer(KNOWN, radius=0.25).fit(X).compare(X, other).bound[0])
    shorter = StabilityAnalyzer(KNOWN).fit(X).compare(X, history([0.1], [1])).iloc[0]
    assert np.isnan(shorter.bound)
    assert np.isfinite(shorter.change)


def differences(log_bf, moves, volumes, move_step, volume_step):
    def central(values, step, at):
        return [(at(values + step * unit) - at(values - step * unit)) / (2 * step) for unit in np.eye(len(values))]

    return (
        np.array(central(moves, move_step, lambda changed: log_bf(changed, volumes))),
        np.array(central(volumes, volume_step, lambda changed: log_bf(moves, changed))),
    )


@pytest.mark.parametrize("model", [KNOWN, KNOWN_MARKET])
def test_sensitivity_matches_finite_differences_through_the_preparation(model):
    """The flat bars carry volume."""
    random = np.random.default_rng(1)
    moves = np.concatenate([random.normal(0, 0.3, 6), np.diff(random.normal(0, 0.2, 31)) + 0.03])
    moves[[3, 10]] = 0
    volumes = random.gamma(2, 2, len(moves))
    by_move, by_volume = differences(
        lambda *changed: pmbip.infer(history(*changed, first=1), model).log_bf[0], moves, volumes, 1e-6, 1e-6
    )
    X = history(moves, volumes, first=1)
    table = StabilityAnalyzer(model).fit(X).sensitivity(X).loc[0]
    assert len(table) == len(moves) - (2 if model.preparation.skip_flat else 0)
    np.testing.assert_allclose(table.by_move, by_move[table.index - 1], atol=2e-4)
    np.testing.assert_allclose(table.by_volume, by_volume[table.index - 1], atol=2e-5)
    np.testing.assert_allclose(table.by_price, -np.diff(by_move[table.index - 1], append=0), atol=4e-4)


class TwoUnknowns:
    """Example 3.1 with mu1 and tau3 unknown. The integral over tau3 is exact between the volumes."""

    model = KNOWN.replace(mu1=Uniform(0, 1.5), tau3=Uniform(2, 10))
    random = np.random.default_rng(2)
    moves, volumes = random.normal(0.05, 0.45, 8), np.array([0.5, 3, 1.2, 4.5, 6, 1.7, 7.5, 9])
    X = history(moves, volumes)

    def log_bf(self, moves, volumes):
        edges = np.unique(np.clip([2, 10, *volumes], 2, 10))
        nodes, weights = np.polynomial.legendre.leggauss(40)
        theta = {**PAPER_THETA, "mu1": 0.75 * (nodes[:, None, None] + 1), "tau3": (edges[:-1] + 1e-9)[:, None]}
        mass = weights[:, None] * np.diff(edges)
        no, yes = (logsumexp(np.log(paper_density(moves, volumes, theta, y)).sum(axis=-1), b=mass) for y in (0, 1))
        return yes - no


def test_sensitivity_matches_finite_differences_of_the_integral():
    case = TwoUnknowns()
    by_move, by_volume = differences(case.log_bf, case.moves, case.volumes, 1e-5, 1e-5)
    table = StabilityAnalyzer(case.model, tol=0.003).fit(case.X).sensitivity(case.X)
    np.testing.assert_allclose(table.by_move, by_move, atol=0.02)
    np.testing.assert_allclose(table.by_volume, by_volume, atol=0.003)
    whole = case.log_bf(case.moves, case.volumes)
    without = [case.log_bf(np.delete(case.moves, t), np.delete(case.volumes, t)) for t in range(8)]
    np.testing.assert_allclose(table.influence, whole - np.array(without), atol=0.02)


@pytest.mark.parametrize("size", [1e-3, 1e-1, 2])
def test_the_error_of_a_change_shrinks_with_it(size):
    case = TwoUnknowns()
    moved = case.moves + size * np.cos(np.arange(8))
    row = StabilityAnalyzer(case.model).fit(case.X).compare(case.X, history(moved, case.volumes)).iloc[0]
    exact = case.log_bf(moved, case.volumes) - case.log_bf(case.moves, case.volumes)
    assert row.change == pytest.approx(exact, abs=4 * row.change_se)
    assert row.change_se < 0.3 * size


def test_observed_change_follows_the_local_sensitivity():
    X, _ = pmbip.simulate(1, 50, random_state=0)
    row = StabilityAnalyzer(PAPER, noise=0.002, n_perturbations=400).fit(X).analyze(X).iloc[0]
    # The size of a normal has a relative error of 0.76 / sqrt(400).
    assert row.observed_change == pytest.approx(0.002 * row.noise_sensitivity * np.sqrt(2 / np.pi), rel=0.15)
    assert row.distance == pytest.approx(50 * 0.002 * np.sqrt(2 / np.pi), rel=0.03)
    assert row.observed_change < row.plausible_bound < row.bound / 100
    assert StabilityAnalyzer(PAPER, noise=0).fit_transform(X).observed_change[0] == 0
    assert StabilityAnalyzer(PAPER, noise=0, volume_noise=0.2).fit_transform(X).observed_change[0] > 0


def test_leave_out_by_bars_and_by_times():
    case = TwoUnknowns()
    X = case.X.assign(time=[pd.date_range("2024-01-01", periods=9, tz="UTC").tolist()])
    analyzer = StabilityAnalyzer(case.model, tol=0.01).fit(X)
    row = analyzer.leave_out(X, 3, 6).iloc[0]
    rest = [0, 1, 5, 6, 7]
    assert row.log_bf + row.change == pytest.approx(case.log_bf(case.moves[rest], case.volumes[rest]), abs=0.05)
    pd.testing.assert_series_equal(analyzer.leave_out(X, "2024-01-04", "2024-01-06 12:00").iloc[0], row)
    assert analyzer.leave_out(X, 4, 4).change[0] == 0
    for year in (2023, 2025):
        with pytest.raises(ValueError, match="outside every history"):
            analyzer.leave_out(X, f"{year}-01-04", f"{year}-01-06")
    assert analyzer.leave_out(X, 0, 99).changed_posterior[0] == pytest.approx(0.5)


@pytest.mark.parametrize("moves", [[0.1, -0.2, 0.9, 0.1, -0.1], [0.1, 2.5, -2.5, 0.2, 0.1], [0.2, 0.1, 4.5, -0.1, 0.1]])
def test_a_move_is_left_out_with_its_bounce(moves):
    """At a tilt of 1, log BF is the sum of the moves, but for the share of the last that may yet bounce back."""
    X = history(moves, np.ones(5))
    analyzer = StabilityAnalyzer(LatentTypeModel.market(rho=0.3, preparation=pmbip.Preparation.real_bars())).fit(X)
    changes = [analyzer.leave_out(X, bar, bar + 1).change[0] for bar in range(1, 6)]
    np.testing.assert_allclose(analyzer.sensitivity(X).influence, np.negative(changes), atol=1e-4)
    np.testing.assert_allclose(changes[:-1], np.negative(moves[:-1]), atol=1e-4)
    assert analyzer.leave_out(X, 2, 4).change[0] == pytest.approx(-sum(moves[1:3]), abs=1e-4)


@pytest.mark.parametrize(
    ("start", "stop", "message"),
    [(3, 1, "cannot start"), (-1, 2, "at least 0"), (0.5, 2, "bar number"), ("2024-01-01", 2, "lacks the times")],
)
def test_bad_windows(start, stop, message):
    X = history([0.1], [1])
    with pytest.raises(ValueError, match=message):
        StabilityAnalyzer(KNOWN).fit(X).leave_out(X, start, stop)


def test_compare_refuses_markets_that_do_not_pair():
    X, _ = pmbip.simulate(3, 5, random_state=0)
    analyzer = StabilityAnalyzer(KNOWN).fit(X)
    with pytest.raises(ValueError, match="another order"):
        analyzer.compare(X, X.iloc[::-1])
    with pytest.raises(ValueError, match="as many others"):
        analyzer.compare(X, X.iloc[:2])
