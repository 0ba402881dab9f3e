import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pmbip
from pmbip import Drift, LatentTypeModel, Preparation, Scale, TraderType, Uniform, compare_models


def gaussian(mu, sigma):
    return LatentTypeModel([TraderType(Drift("constant", mu=mu), Scale("constant", sigma=sigma))])


SETTINGS = {"wide": (0.1, 0.7), "true": (0.1, 0.5), "eager": (0.3, 0.5)}
MODELS = {name: gaussian(*values) for name, values in SETTINGS.items()}


@pytest.fixture(scope="module")
def markets():
    return pmbip.simulate(40, 20, model=MODELS["true"], first_price=0.3, random_state=0)


@pytest.mark.parametrize("resolved", [False, True])
def test_fixed_models_match_the_closed_form(markets, resolved):
    X, y = markets
    moves = np.diff(X["log_odds"].tolist())
    exact, loss = pd.DataFrame(index=X.index), {}
    for name, (mu, sigma) in SETTINGS.items():
        joint = np.array(
            [
                np.log(prior) + stats.norm.logpdf(moves, mean, sigma).sum(axis=1)
                for prior, mean in [(0.7, -mu), (0.3, mu)]
            ]
        )
        known, total = np.where(y, joint[1], joint[0]), special.logsumexp(joint, axis=0)
        exact[name], loss[name] = known if resolved else total, (total - known).mean()

    outcomes = y if resolved else None
    pd.testing.assert_frame_equal(
        compare_models(MODELS, X, outcomes, by_market=True), exact.rename_axis(columns="model")
    )
    table = compare_models(MODELS, X, outcomes)
    exact = exact[exact.sum().sort_values(ascending=False).index]
    assert table.index.tolist() == exact.columns.tolist()
    assert table["rank"].tolist() == [1, 2, 3]
    paired = exact.sub(exact["true"], axis=0)
    np.testing.assert_allclose(table["log_evidence"], exact.sum())
    np.testing.assert_allclose(table["difference"], paired.sum())
    np.testing.assert_allclose(table["difference_se"], paired.std() * np.sqrt(len(X)))
    assert ("log_loss" in table) == resolved
    if resolved:
        assert table["log_loss"].to_dict() == pytest.approx(loss)


def test_copies_of_a_market_in_one_event_add_no_certainty(markets):
    X = markets[0]
    copies = pd.concat([X.assign(event_id=X.index)] * 4, ignore_index=True)
    once = compare_models(MODELS, X)
    np.testing.assert_allclose(compare_models(MODELS, copies)["difference_se"], 4 * once["difference_se"])
    assert compare_models(MODELS, copies, event=None)["difference_se"].iloc[1] < 2.1 * once["difference_se"].iloc[1]
    assert compare_models(MODELS, X[:1])["difference_se"].isna().all()


@pytest.mark.parametrize("y", [None, [0]])
def test_the_monte_carlo_error_is_that_of_reruns(grid, y):
    runs = pd.concat([compare_models([grid.model], grid.X, y, method="smc", random_state=seed) for seed in range(40)])
    joint = grid.log_m() + np.log(0.5)
    scores = (runs["log_evidence"] - (special.logsumexp(joint) if y is None else joint[0])) / runs["monte_carlo_se"]
    assert 0.6 < np.sqrt((scores**2).mean()) < 1.5


def test_the_generating_model_wins_with_and_without_a_manipulator(paper):
    two = LatentTypeModel(paper.types[:2], pmbip.Gate(omega=pmbip.Dirichlet([2, 2])))
    three = paper.replace(mu3=Uniform(0.8, 1), tau3=Uniform(2, 3), omega=pmbip.Dirichlet([8, 8, 8]))
    models = {"two": two, "three": three}
    for name, model in models.items():
        X, y = pmbip.simulate(
            25, 30, model=model, theta="prior", volume=lambda rng, n: rng.gamma(2, 2, n), random_state=1
        )
        table = compare_models(models, X, y, tol=0.2)
        assert table.index[0] == name
        assert table["difference"].iloc[1] < -2 * table["difference_se"].iloc[1]


def test_models_must_read_the_same_periods(fitted, paper):
    estimator, X = fitted
    with pytest.raises(ValueError, match="same skip_flat"):
        compare_models([paper, estimator], X)
    table = compare_models([paper.replace(preparation=Preparation.real_bars()), estimator], X, tol=0.2)
    assert sorted(table.index) == [0, 1]


def test_bad_arguments_are_named(markets, paper):
    X, y = markets
    with pytest.raises(TypeError, match="models must be a mapping"):
        compare_models(paper, X)
    with pytest.raises(ValueError, match="at least one model"):
        compare_models({}, X)
    with pytest.raises(ValueError, match="at least one market"):
        compare_models(MODELS, X[:0])
    with pytest.raises(ValueError, match="another order"):
        compare_models(MODELS, X, y[::-1])
    with pytest.raises(ValueError, match="must be 0 or 1"):
        compare_models(MODELS, X, y + 1)
