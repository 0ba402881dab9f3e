import numpy as np
import pytest
from diagnostic_cases import gamma_design, gaussian, mixture, paper_divergence
from scipy import stats

import pmbip
from pmbip import PAPER_THETA, Dirichlet, KLGapAnalyzer, LatentTypeModel, LogUniform, Uniform, kl_gap

PAPER = LatentTypeModel.paper()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("scale", "at_truth", "known_gap"), [(0.5, 0.01487, 0.002246), (2, 0.14441, 0.006655)])
def test_the_papers_designs(scale, at_truth, known_gap, seed):
    volume = gamma_design(scale)
    found = kl_gap(volume, PAPER_THETA, PAPER, random_state=seed)
    assert found.kl_at_truth == pytest.approx(at_truth, abs=1e-5)
    assert found.gap <= known_gap
    assert found.gap == pytest.approx(paper_divergence(volume, PAPER_THETA, found.theta), abs=1e-7)
    assert (found.identifiable, found.mechanism) == (True, "none")
    for name, prior in PAPER.priors.items():
        if hasattr(prior, "lower"):
            assert prior.lower <= found.theta[name] <= prior.upper


def test_gaps_at_other_truths_are_real_divergences():
    """A narrow type that sat on a quadrature node would give a gap that no other grid confirms."""
    volume, draws = gamma_design(1, 20), PAPER.sample_prior(12, random_state=0)
    for i in range(12):
        truth = {name: values[i] for name, values in draws.items()}
        found = kl_gap(volume, truth, PAPER)
        assert found.kl_at_truth == pytest.approx(paper_divergence(volume, truth, truth), rel=1e-4, abs=1e-7)
        assert found.gap == pytest.approx(paper_divergence(volume, truth, found.theta), rel=1e-4, abs=1e-7)
        assert 0 < found.gap < found.kl_at_truth


@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize(
    ("mu", "sigma", "expected"),
    [
        (0.2, 0.5, 0.4**2 / (2 * 0.5**2)),
        (Uniform(0, 1), 0.5, 0.2**2 / (2 * 0.5**2)),
        (Uniform(0.1, 1), LogUniform(0.1, 2), np.log1p((0.3 / 0.5) ** 2) / 2),
    ],
)
def test_one_gaussian_type(mu, sigma, expected, outcome):
    found = kl_gap(np.ones(5), {"mu1": 0.2, "sigma1": 0.5}, mixture(gaussian(mu, sigma)), outcome)
    assert found.gap == pytest.approx(expected, abs=1e-6)
    assert found.kl_at_truth == pytest.approx(0.32, abs=1e-6)
    if sigma == 0.5:  # Between Gaussians of one scale, Bhattacharyya's distance is a quarter of the divergence.
        assert found.error_bound == pytest.approx(np.exp(-5 * expected / 4), rel=1e-4)


def test_types_far_narrower_than_their_drifts():
    found = kl_gap([1.0], {}, mixture(gaussian(1, 1e-4), gaussian(1, 1e-4, against=True), omega=(0.8, 0.2)))
    assert found.gap == pytest.approx(0.6 * np.log(4), rel=1e-5)


@pytest.mark.parametrize(
    ("mechanism", "model", "theta", "volume"),
    [
        ("confounding", PAPER, {**PAPER_THETA, "mu1": 0}, gamma_design(0.2)),
        ("confounding", PAPER, {**PAPER_THETA, "omega": (0, 1, 0)}, gamma_design(2)),
        ("confounding", PAPER, PAPER_THETA, np.zeros(10)),
        ("symmetry", mixture(gaussian(Uniform(-1, 1), 0.5, signed=True)), {"mu1": 0.3}, np.ones(3)),
        (
            "symmetry",
            mixture(gaussian(Uniform(0, 1), 0.5), gaussian(Uniform(0, 1), 0.5, against=True), omega=Dirichlet(2, 1)),
            {"omega": (0.7, 0.3), "mu1": 0.4, "mu2": 0.1},
            np.ones(3),
        ),
        ("mimicry", mixture(gaussian(Uniform(-0.5, 1), 0.5, signed=True)), {"mu1": 0.3}, np.ones(3)),
        # The adversary's threshold can fall below every volume, and only a search finds that.
        (
            "mimicry",
            mixture(
                gaussian(Uniform(0, 1), 0.5),
                pmbip.TraderType(
                    pmbip.Drift("threshold", mu=Uniform(0, 1), tau=Uniform(0.5, 9)),
                    pmbip.Scale("constant", sigma=LogUniform(0.1, 1)),
                    against=True,
                ),
                omega=Dirichlet(1, 1),
            ),
            {"omega": (0.6, 0.4), "mu1": 0.4, "mu2": 0.3, "tau2": 8, "sigma2": 0.5},
            np.linspace(1, 4, 7),
        ),
    ],
)
def test_each_mechanism_closes_the_gap(mechanism, model, theta, volume):
    found = kl_gap(volume, theta, model)
    assert (found.gap, found.mechanism, found.identifiable, found.two_sided) == (0, mechanism, False, False)
    assert found.printed_tail_bound is None
    x, v = np.meshgrid(np.linspace(-1, 1, 9), volume)
    np.testing.assert_allclose(model.log_density(x, v, theta, 1), model.log_density(x, v, found.theta, 0), atol=5e-3)


def test_uncertain_tilts_are_mimicked_only_far_out_in_their_prior():
    model = LatentTypeModel.market(**dict.fromkeys(["b1", "b2", "b3"], pmbip.TruncatedNormal(1, 0.25, -2, 4)))
    calibrated = {"b1": 1, "b2": 1, "b3": 1}
    whole = kl_gap(np.ones(10), calibrated, model, whole_support=True)
    assert (whole.gap, whole.mechanism, whole.theorem_holds) == (0, "mimicry", None)
    found = kl_gap(np.ones(10), calibrated, model)
    least = 1 + 0.25 * stats.norm.ppf(0.0005)
    assert [found.theta[name] for name in calibrated] == pytest.approx([least] * 3, abs=1e-4)
    assert found.gap == pytest.approx(found.kl_at_truth * ((1 + least) / 2) ** 2, rel=0.05)
    assert (found.identifiable, found.clean_share) == (True, 1)


def test_conditions_of_theorem_4_1():
    volume = gamma_design(2)
    found = kl_gap(volume, PAPER_THETA, PAPER)
    clean = volume[volume <= 2]  # The smallest tau3 of the prior, not the true 5.
    assert (found.clean_share, found.theorem_holds, found.two_sided) == (len(clean) / 100, True, False)
    assert found.least_drift_difference == pytest.approx(-np.expm1(-0.1 * clean.min()))
    assert (found.least_scale, found.largest_scale) == pytest.approx((0.05 / np.sqrt(1 + 0.5 * clean.max()), 1.5))
    assert kl_gap(volume + 2, PAPER_THETA, PAPER).theorem_holds is False
    assert kl_gap(volume, PAPER_THETA, PAPER.replace(omega=(0.4, 0.4, 0.2), mu1=Uniform(0.1, 1))).two_sided is True


def test_effective_informativeness():
    v = np.array([0, 1, 6.0])
    gates = np.array([0.4 * (1 + v) ** 0.5, 0.4 + 0 * v, 0.2 * (1 + v) ** 0.3])
    expected = (gates[0] * -np.expm1(-0.1 * v) - gates[2] * 0.6 * (v > 5)) / gates.sum(axis=0)
    np.testing.assert_allclose(pmbip.effective_informativeness(v, PAPER_THETA, PAPER).informativeness, expected)
    assert kl_gap(v, PAPER_THETA, PAPER).informativeness == pytest.approx(expected.mean())


def test_error_rate_and_periods_needed():
    """With one known Gaussian type, the Bayes factor errs when the sum of the moves does."""
    found = kl_gap(np.ones(16), {}, mixture(gaussian(0.1, 0.5)), n_simulations=4000)
    assert found.error_rate == pytest.approx(stats.norm.cdf(-0.2 * 4), abs=4 * found.error_rate_se)
    # A 4-sigma error in a rate of 0.05 moves the horizon by 17%.
    needed = (stats.norm.isf(0.05) / 0.2) ** 2
    assert found.periods_needed == pytest.approx(needed, rel=0.17)
    longer = kl_gap(np.ones(400), {}, mixture(gaussian(0.1, 0.5)), n_simulations=4000)
    assert longer.periods_needed == pytest.approx(needed, rel=0.17)
    assert kl_gap([1], {}, mixture(gaussian(0.001, 0.5)), n_simulations=50, max_periods=64).periods_needed == np.inf


def test_printed_bounds():
    assert kl_gap(gamma_design(0.5), PAPER_THETA, PAPER).printed_is_vacuous
    found = kl_gap(np.ones(5000), {}, mixture(gaussian(0.5, 0.5)))
    assert 5000 * (stats.norm.sf(found.radius, 0.5, 0.5) + stats.norm.cdf(-found.radius, 0.5, 0.5)) <= 0.01
    assert 4 * found.radius <= found.ratio_bound <= 6 * found.radius  # The log ratio is 4 x.
    assert found.printed_tail_bound == pytest.approx(np.exp(-5000 / (2 * found.ratio_bound**2)) + 0.01)
    assert not found.printed_is_vacuous


@pytest.mark.parametrize("outcome", [0, 1])
def test_the_oriented_log_bayes_factor_grows_at_the_gap(outcome):
    """Theorems 4.2 and 4.3, with the drifts, the threshold and one scale unknown."""
    unknown = {"mu1", "mu3", "tau3", "sigma2"}
    model = PAPER.replace(**{name: value for name, value in PAPER_THETA.items() if name not in unknown})
    design, periods = gamma_design(2), 10_000
    found = kl_gap(design, PAPER_THETA, model, outcome)
    X, _ = pmbip.simulate(4, model=model, volume=np.resize(design, periods), outcome=outcome, random_state=1)
    table = pmbip.infer(X, model, tol=0.3)
    rate = (2 * outcome - 1) * table.log_bf.mean() / periods
    error = np.sqrt(2 * found.gap / (4 * periods))  # A log ratio's variance is about twice its mean.
    assert rate == pytest.approx(found.gap, abs=4 * error + 10 / periods)
    assert found.kl_at_truth > rate + 20 * error
    np.testing.assert_allclose(table.posterior, outcome, atol=1e-9)


def test_the_analyzer_agrees_with_kl_gap():
    X, _ = pmbip.simulate(2, 40, random_state=3)
    given = KLGapAnalyzer(PAPER, theta=PAPER_THETA).fit(X).analyze(X)
    learnt = KLGapAnalyzer(PAPER).fit(X)
    table, (truth, _) = learnt.analyze(X), learnt.parameters(X)
    assert table.outcome.tolist() == (pmbip.infer(X, PAPER).log_bf > 0).tolist()
    for i, volume in enumerate(X.volume):
        assert given.kl_gap[i] == pytest.approx(kl_gap(volume[1:], PAPER_THETA, PAPER).gap, rel=0.03)
        theta = {name: values[i] for name, values in truth.items()}
        assert table.kl_gap[i] == pytest.approx(kl_gap(volume[1:], theta, PAPER, table.outcome[i]).gap, rel=0.03)
        assert table.kl_gap[i] == (table.kl_gap_yes if table.outcome[i] else table.kl_gap_no)[i]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"volume": [1, -2]}, "period 2"),
        ({"volume": []}, "at least one period"),
        ({"volume": [[1, 2]]}, "one volume for each period"),
        ({"theta": {**PAPER_THETA, "sigma1": -1}}, "sigma1"),
        ({"theta": {**PAPER_THETA, "mu1": [0.1, 0.2]}}, "one number"),
        ({"outcome": 2}, "outcome"),
        ({"n_starts": 0}, "n_starts"),
        ({"target_error": 0.5}, "target_error"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        kl_gap(**{"volume": [1.0], "theta": PAPER_THETA, "model": PAPER, **arguments})
