import itertools
import pickle

import numpy as np
import pytest
from reference import naive_log_density
from scipy import integrate, stats

import pmbip
from pmbip import (
    PAPER_THETA,
    Dirichlet,
    Drift,
    Dynamics,
    Gate,
    LatentTypeModel,
    LogUniform,
    Noise,
    Scale,
    TraderType,
    TruncatedNormal,
    Uniform,
)

SIGMA = LogUniform(0.05, 1.5)
DRIFTS = [
    Drift("zero"),
    Drift("constant", mu=Uniform(0, 1)),
    Drift("saturating", mu=Uniform(0, 1), lambda_=LogUniform(0.01, 1)),
    Drift("threshold", mu=Uniform(0, 1), tau=Uniform(1, 6)),
    Drift("tilt", b=Uniform(-1, 2), c=Uniform(-1, 1)),
]
SCALES = [Scale("constant", sigma=SIGMA), Scale("shrinking", sigma=SIGMA, kappa=LogUniform(0.01, 1))]
NOISES = [Noise("gaussian"), Noise("student", nu=LogUniform(2.1, 300))]
PLAIN = TraderType(Drift("zero"), Scale("constant", sigma=0.5))


def moves_and_volumes(count=150):
    generator = np.random.default_rng(0)
    dx, volume = 0.4 * generator.standard_t(4, count), generator.gamma(2, 2, count)
    dx[:6], volume[2:8] = [0, 9, -9, 25, -25, 1e-9], [0, 0, 300, 1e-9, 0, 40]
    return dx, volume


@pytest.mark.parametrize(
    ("drift", "scale", "noise", "gate"),
    list(itertools.product(DRIFTS, SCALES, NOISES, ["linear", "log_volume", "threshold"])),
    ids=lambda part: getattr(part, "kind", part),
)
def test_log_density_matches_scipy(drift, scale, noise, gate):
    dx, volume = moves_and_volumes()
    free = [Uniform(-1, 1)] * 3
    cuts = {"cut": [Uniform(1, 6)] * 3} if gate == "threshold" else {}
    serial = Dynamics(Uniform(-0.5, 0.5), Uniform(0, 1), Uniform(0, 0.5))
    for seed, (against, active_above, dynamics) in enumerate(
        itertools.product([False, True], [None, Uniform(1, 6)], [None, serial])
    ):
        tested = TraderType(drift, scale, noise, against=against, signed=True, active_above=active_above)
        model = LatentTypeModel(
            [tested, PLAIN, TraderType(drift, scale, noise, signed=True)],
            Gate(gate, Dirichlet(2, 2, 1), gamma=free, intercept=free, **cuts),
            dynamics=dynamics,
        )
        theta = {name: draws[0] for name, draws in model.sample_prior(1, seed).items()}
        outcome = seed // 2 % 2
        expected = naive_log_density(model, dx, volume, theta, outcome)
        np.testing.assert_allclose(model.log_density(dx, volume, theta, outcome), expected, rtol=1e-12, atol=1e-9)


def test_paper_model_is_example_3_1():
    dx, v = moves_and_volumes()
    dx = dx.clip(-3, 3)
    weights = np.array([0.4 * (1 + v) ** 0.5, 0.4 + 0 * v, 0.2 * (1 + v) ** 0.3])
    densities = [
        stats.norm.pdf(dx, 0.5 * (1 - np.exp(-0.1 * v)), 0.3 / np.sqrt(1 + 0.05 * v)),
        stats.norm.pdf(dx, 0, 0.5),
        stats.t.pdf(dx, 5, -0.3 * (v > 5), 0.4),
    ]
    expected = np.log((weights * densities).sum(0) / weights.sum(0))
    model = LatentTypeModel.paper()
    np.testing.assert_allclose(model.log_density(dx, v, PAPER_THETA, 1), expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(model.log_density(-dx, v, PAPER_THETA, 0), expected, rtol=0, atol=1e-9)


def test_density_integrates_to_one_with_many_types():
    types = [TraderType(Drift("constant", mu=k / 20), Scale("constant", sigma=0.1 + k / 40)) for k in range(40)]
    model = LatentTypeModel(types, Gate("linear", gamma=np.linspace(-1, 1, 40)))
    grid = np.linspace(-12, 12, 2001)
    assert integrate.simpson(np.exp(model.log_density(grid, 0.7, {}, 1)), x=grid) == pytest.approx(1, abs=1e-9)


def test_log_likelihood_sums_densities_and_adds_an_axis_for_draws():
    model = LatentTypeModel.paper()
    X, y = pmbip.simulate(3, [5, 70, 0], random_state=0)
    draws = model.sample_prior(4, 0)
    values = model.log_likelihood(X, draws, y)
    assert values.shape == (3, 4)
    assert model.log_likelihood(X, PAPER_THETA, 1).shape == (3,)
    theta = {name: value[2] for name, value in draws.items()}
    expected = naive_log_density(model, np.diff(X.log_odds[1]), np.array(X.volume[1][1:]), theta, y[1]).sum()
    assert values[1, 2] == pytest.approx(expected, abs=1e-9)
    assert (values[2] == 0).all()
    np.testing.assert_allclose(model.log_likelihood(X, draws, y, precision="single"), values, rtol=2e-6, atol=1e-4)


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (Uniform(0.2, 3), stats.uniform(0.2, 2.8)),
        (LogUniform(1e-3, 10), stats.loguniform(1e-3, 10)),
        (TruncatedNormal(1, 0.5, 0.5, 4), stats.truncnorm(-1, 6, 1, 0.5)),
        (TruncatedNormal(0, 1, 5, 9), stats.truncnorm(5, 9)),
        (TruncatedNormal(9, 1, 0.5, 4), stats.truncnorm(-8.5, -5, 9, 1)),
    ],
)
def test_scalar_priors_have_their_quantiles(prior, law):
    model = LatentTypeModel([TraderType(Drift("zero"), Scale("constant", sigma=prior))])
    z = np.linspace(-5, 5, 101)
    theta = model._theta.unpack(model._core.parameters_at(z, len(z)).reshape(len(z), -1))
    np.testing.assert_allclose(theta["sigma1"], law.ppf(stats.norm.cdf(z)), rtol=2e-5)


@pytest.mark.parametrize("alpha", [(2, 2, 1), (0.1, 0.1, 0.1), (0.5, 3, 0.2), (1e4, 1, 1e4), (1, 1e4, 0.1)])
def test_dirichlet_sticks_have_beta_quantiles(alpha):
    model = LatentTypeModel([PLAIN] * 3, Gate(omega=Dirichlet(alpha)))
    z = np.random.default_rng(0).uniform(-3, 3, (200, 2))
    first = stats.beta.ppf(stats.norm.cdf(z[:, 0]), alpha[0], alpha[1] + alpha[2])
    second = (1 - first) * stats.beta.ppf(stats.norm.cdf(z[:, 1]), alpha[1], alpha[2])
    omega = model._core.parameters_at(z, len(z)).reshape(len(z), -1)[:, :3]
    np.testing.assert_allclose(omega, np.c_[first, second, 1 - first - second], rtol=1e-3, atol=1e-6)


def test_a_name_shares_a_parameter():
    manipulator = TraderType(DRIFTS[3], SCALES[0], against=True, active_above="tau2")
    model = LatentTypeModel([PLAIN, manipulator])
    assert model.free_parameters == ["mu2", "tau2", "sigma2"]
    values = model.log_density([0.3, 0.3], [2.9, 3.1], {"mu2": 0.5, "tau2": 3, "sigma2": 0.2}, 1)
    noise, manipulation = stats.norm.pdf(0.3, 0, 0.5), stats.norm.pdf(0.3, -0.5, 0.2)
    np.testing.assert_allclose(np.exp(values), [noise, (noise + manipulation) / 2])


def test_overrides_pickles_and_rebuilding_from_parts():
    model = LatentTypeModel.paper(mu1=Uniform(0, 0.5), sigma1=0.2, omega=(0.5, 0.5, 0))
    assert model.priors["mu1"] == Uniform(0, 0.5)
    assert not {"sigma1", "omega"} & set(model.free_parameters)
    assert pickle.loads(pickle.dumps(model)) == model != LatentTypeModel.paper()
    for original in (model, LatentTypeModel.market()):
        parts = {"dynamics": original.dynamics, "preparation": original.preparation}
        assert LatentTypeModel(original.types, original.gate, **parts) == original


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"mu1": Uniform(-1, 1)}, "mu1 can be -1, against the orientation"),
        ({"mu3": -0.1}, "mu3 .* orientation"),
        ({"sigma2": 0}, "sigma2 must lie in"),
        ({"sigma2": Uniform(0, 1)}, "sigma2 must lie in"),
        ({"nu": 2}, "nu must lie in"),
        ({"tau3": Uniform(0, np.inf)}, "tau3 must be finite"),
        ({"kappa1": np.nan}, "kappa1 must be finite"),
        ({"lambda1": LogUniform(0, 1)}, "lambda1 needs a lower bound above 0"),
        ({"mu1": Uniform(1, 1)}, "mu1 needs lower < upper"),
        ({"mu1": TruncatedNormal(0, 0, 0, 1)}, "mu1 needs .* sd"),
        ({"mu1": TruncatedNormal(0, 0.01, 1, 2)}, "mu1 has next to no mass"),
        ({"omega": (0.5, 0.6, 0)}, "sum to 1"),
        ({"omega": (0.5, 0.5)}, "2 values for 3 types"),
        ({"omega": Dirichlet(1, 0, 1)}, "concentration"),
        ({"mu2": 1}, "no parameter is called 'mu2'"),
        ({"mu1": "mu9"}, "no parameter is called"),
        ({"tau3": "mu1"}, "cannot serve both"),
    ],
)
def test_impossible_parameters_are_named(overrides, message):
    with pytest.raises(ValueError, match=message):
        LatentTypeModel.paper(**overrides)


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ([], "1 to 64 types"),
        ([TraderType(Drift("cubic"), SCALES[0])], "unknown drift 'cubic'; the kinds are zero"),
        ([TraderType(Drift("constant"), SCALES[0])], "needs 'mu'"),
        ([TraderType(Drift("zero", mu=1), SCALES[0])], "has no argument 'mu'"),
        ([TraderType(Drift("tilt", b=1, c=0.1), SCALES[0])], "c1 can turn"),
        ([TraderType(Drift("zero"), SCALES[0], active_above=1)], "active at every volume"),
    ],
)
def test_impossible_models_are_named(types, message):
    with pytest.raises(ValueError, match=message):
        LatentTypeModel(types)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigma1": -1}, "sigma1 must lie in"),
        ({"omega": (1, 1, 1)}, "sum to 1"),
        ({"mu1": [0.1, 0.2], "mu3": [0.1, 0.2, 0.3]}, "equally long"),
        ({"mu": 1}, "no parameter is called 'mu'"),
    ],
)
def test_impossible_theta_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        LatentTypeModel.paper().log_density([0.1], [1], {**PAPER_THETA, **change}, 1)


def test_flat_bars_do_not_collapse_the_scale_of_a_model_of_one_s_own():
    model = LatentTypeModel(
        [pmbip.TraderType(pmbip.Drift("zero"), pmbip.Scale("constant", sigma=pmbip.LogUniform(0.01, 1)))]
    )
    x = np.random.default_rng(0).normal(0, 0.3, (40, 50)).cumsum(axis=1)
    fitted = pmbip.MarketOutcomeEstimator(model).fit({"log_odds": list(np.repeat(x, 5, axis=1))}, np.arange(40) % 2)
    assert fitted.parameters_.loc["sigma1", "estimate"] == pytest.approx(0.3, abs=4 * 0.3 / np.sqrt(2 * x.size))
