import numpy as np
import pytest
from diagnostic_cases import gaussian, mixture
from scipy import stats
from scipy.special import rel_entr

import pmbip
from pmbip import InformationGainAnalyzer, LatentTypeModel, Uniform, expected_information_gain

PAPER = LatentTypeModel.paper()


@pytest.mark.parametrize("prior", [0.5, 0.15])
def test_expected_gain_matches_quadrature(prior):
    """The sum of four Gaussian moves is sufficient, and its law under a uniform drift is known."""
    total, step = np.linspace(-9, 9, 4001, retstep=True)
    yes = (stats.norm.cdf(total) - stats.norm.cdf(total - 4 * 0.6)) / (4 * 0.6)
    no = yes[::-1]
    either = prior * yes + (1 - prior) * no
    exact = step * (prior * rel_entr(yes, either) + (1 - prior) * rel_entr(no, either)).sum()
    model = mixture(gaussian(Uniform(0, 0.6), 0.5))
    row = expected_information_gain(np.ones(4), model, outcome_prior=prior, n_simulations=4000, tol=0.02).iloc[0]
    assert row.expected_gain == pytest.approx(exact, abs=4 * row.expected_gain_se)
    assert row.expected_gain_se < 0.005


@pytest.mark.parametrize("prior", [0.5, 0.02, 0.9])
def test_expected_gain_never_exceeds_the_entropy(prior):
    entropy = stats.bernoulli(prior).entropy()
    designs = {periods: np.ones(periods) for periods in (0, 1, 3, 10, 300)}
    for seed in range(20):
        model = mixture(gaussian(0.5, 0.5))
        table = expected_information_gain(designs, model, outcome_prior=prior, n_simulations=6, random_state=seed)
        assert table.expected_gain.between(0, entropy + 1e-15).all()
    assert table.expected_gain[[0, 300]].tolist() == pytest.approx([0, entropy])


def test_more_volume_tells_more():
    table = expected_information_gain({"thin": np.full(20, 0.1), "deep": np.full(20, 2)}, PAPER, n_simulations=60)
    assert table.expected_gain["deep"] > table.expected_gain["thin"] + 3 * table.expected_gain_se.sum()


@pytest.mark.parametrize("model", [None, LatentTypeModel.market(preparation=pmbip.Preparation.real_bars())])
def test_a_markets_expected_gain_is_that_of_its_design(model):
    X, _ = pmbip.simulate(1, 10, first_price=0.3, random_state=0)
    row = InformationGainAnalyzer(model, n_simulations=50, tol=0.1).fit(X).analyze(X).iloc[0]
    design = expected_information_gain(X.volume[0][1:], model, outcome_prior=0.3, n_simulations=50).iloc[0]
    assert row.expected_gain == pytest.approx(design.expected_gain, rel=1e-4)


def test_realised_gain_and_its_path():
    X, _ = pmbip.simulate(3, 40, first_price=0.3, random_state=0)
    analyzer = InformationGainAnalyzer(PAPER).fit(X)
    table, posterior = analyzer.analyze(X), pmbip.infer(X, PAPER).posterior
    np.testing.assert_allclose(table.information_gain, rel_entr(posterior, 0.3) + rel_entr(1 - posterior, 0.7))
    np.testing.assert_allclose(table.gain_share, table.information_gain / -np.log(np.where(posterior > 0.3, 0.3, 0.7)))
    np.testing.assert_allclose(table.largest_gain, -np.log(0.3))
    path = analyzer.path(X, n_particles=4000)
    assert (path.information_gain.xs(0, level="bar") == 0).all()
    last = path.xs(40, level="bar")
    error = np.hypot(last.log_bf_se, 0.05) * (last.log_bf.abs() + 0.5) / 4
    assert ((last.information_gain - table.information_gain).abs() < 4 * error).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"volume": [1, np.nan]}, "design 0.*period 2"), ({"outcome_prior": 1}, "prior"), ({"n_simulations": 2}, "n_sim")],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        expected_information_gain(**{"volume": [1.0], **arguments})


def test_an_estimator_s_path_uses_no_later_bar_and_ends_at_the_analysis():
    X, y = pmbip.read_markets("examples/bars.csv", "examples/markets.csv")
    analyzer = InformationGainAnalyzer(pmbip.MarketOutcomeEstimator().fit(X, y)).fit(X)
    one = X[["price", "volume", "time"]][:1].assign(event_time=X["time"].iloc[0][7])
    early = one.assign(**{name: [one[name].iloc[0][:5]] for name in ("price", "volume", "time")})
    gains = analyzer.path(one)["information_gain"].iloc[4], analyzer.analyze(early)["information_gain"].item()
    assert gains[0] == pytest.approx(gains[1], rel=0.01)
