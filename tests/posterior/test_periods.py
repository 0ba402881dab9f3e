import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special

import pmbip
from pmbip import posterior_path, type_probabilities


def test_the_path_matches_the_grid_at_every_bar(grid):
    path = posterior_path(grid.X, grid.model, outcome_prior=0.3, n_particles=8000).loc[0]
    exact = np.array([np.diff(grid.log_m(periods))[0] for periods in range(41)])
    # The error bar is refreshed only now and then, so allow the largest.
    assert path["log_bf_se"].max() < 0.04
    np.testing.assert_allclose(path["log_bf"], exact, atol=4 * path["log_bf_se"].max())
    posterior = special.expit(special.logit(0.3) + path["log_bf"])
    np.testing.assert_allclose(path["posterior"], posterior)
    gain = special.rel_entr(posterior, 0.3) + special.rel_entr(1 - posterior, 0.7)
    np.testing.assert_allclose(path["information_gain"], gain, atol=1e-12)
    np.testing.assert_allclose(path["price"], grid.X["price"][0])


def test_the_path_uses_nothing_later_and_no_other_market(paper):
    X, _ = pmbip.simulate(3, 60, random_state=0)
    whole = posterior_path(X, paper, n_jobs=2).loc[2]
    start = pd.DataFrame({name: [X[name][2][:24]] for name in ("log_odds", "volume")})
    assert posterior_path(start, paper, n_jobs=1)["log_bf"].tolist() == whole["log_bf"][:24].tolist()


def test_a_skipped_bar_keeps_the_posterior_and_has_no_type():
    X = [np.array([[0.5, 0], [0.5, 3], [0.6, 1], [0.6, 0], [0.4, 9]]), np.array([[0.3, 0]])]
    path = posterior_path(X)
    assert path.loc[0, "log_bf"].diff().eq(0).tolist() == [False, True, False, True, False]
    assert path.loc[(1, 0), "posterior"] == pytest.approx(0.3)
    assert type_probabilities(X).index.tolist() == [(0, 1), (0, 2), (0, 4)]


@pytest.mark.parametrize("outcome", [None, 0, 1])
def test_type_probabilities_match_the_grid(grid, outcome):
    table = type_probabilities(grid.X, grid.model, outcome=outcome, outcome_prior=0.2, tol=0.01)
    made = grid.terms / grid.terms.sum(axis=2, keepdims=True)
    exact = np.einsum("ytkabc,yabc->tk", made, grid.posterior(outcome, prior=0.2))
    assert table.columns.tolist() == ["informed", "noise"]
    # 1,024 draws of a quantity whose sd is under 0.25.
    np.testing.assert_allclose(table, exact, atol=4 * 0.25 / 32)
    np.testing.assert_allclose(table.sum(axis=1), 1)


def test_type_probabilities_do_not_depend_on_threads(paper):
    X, y = pmbip.simulate(1, 200, random_state=0)
    one, two = (type_probabilities(X, paper, outcome=y, tol=0.3, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


@pytest.mark.parametrize("function", [posterior_path, type_probabilities])
def test_tables_keep_the_index_and_the_times(function):
    times = pd.date_range("2024-01-01", periods=5, tz="UTC").to_pydatetime().tolist()
    columns = {"price": [[0.5, 0.6, 0.7], [0.2, 0.3], [0.4, 0.5]], "time": [times[:3], times[3:], None]}
    index = pd.MultiIndex.from_tuples([("z", 1), ("a", 2), ("a", 3)], names=["event", "contract"])
    table = function(pd.DataFrame(columns, index=index))
    assert table.index.names == ["event", "contract", "bar"]
    assert table.xs(1, level="bar").index.equals(index)
    assert table.xs(1, level="bar")["time"].tolist() == [times[1], times[4], pd.NaT]
    assert function(pl.DataFrame(columns))["time"].tolist() == table["time"].tolist()
    assert function(pd.DataFrame(columns)[:0]).empty
    with pytest.raises(ValueError, match="market 0: 3 prices need as many times, not 2"):
        function(pd.DataFrame({**columns, "time": [times[:2]] * 3}))


def test_an_estimators_path_ends_at_its_forecast(fitted):
    estimator, X = fitted
    last = posterior_path(X, estimator, n_particles=16_000).groupby("market_id").last()
    expected = estimator.evidence(X)
    assert (
        (last["log_bf"] - expected["log_bf"]).abs() < 4 * np.hypot(last["log_bf_se"], expected["log_bf_se"]) + 1e-4
    ).all()
    intercept, slope, trust = estimator.anchor_.iloc[:, 0]
    price, posterior = special.logit(last["price"]), special.logit(last["posterior"])
    np.testing.assert_allclose(
        special.logit(last["probability"]), intercept + slope * price + trust * (posterior - price)
    )


def test_outcomes_must_fit_the_markets():
    X, y = pmbip.simulate(3, 5, random_state=0)
    with pytest.raises(ValueError, match="another order"):
        type_probabilities(X, outcome=y[::-1])
    with pytest.raises(ValueError, match="must be 0 or 1"):
        type_probabilities(X, outcome=[0, 1, 2])


def test_the_defaults_types_read_the_fair_moves_and_it_has_nothing_to_draw():
    model = pmbip.LatentTypeModel.market(phi=0, eta=0)
    X = pd.DataFrame({"price": [[0.5, 0.52, 0.9, 0.9, 0.88]], "volume": [[0, 1, 1, 1, 1]]})
    moves = np.diff(special.logit(posterior_path(X, model)["fair_price"]))[:, None]
    scales, weights = np.array([0.18, 0.4, 1.2]), np.array([0.838, 2 * 0.154, 2 * 0.008])
    # At a tilt of 1 the outcome gives every type the same factor.
    joint = weights / scales * np.exp(-((moves / scales) ** 2) / 2 - scales**2 / 8)
    np.testing.assert_allclose(type_probabilities(X, model), joint / joint.sum(axis=1, keepdims=True), atol=1e-4)
    draws = pmbip.posterior_draws(X)
    assert draws.summary().empty
    assert draws.to_frame().groupby("outcome").weight.sum()[1] == pytest.approx(pmbip.infer(X).posterior[0], abs=1e-5)
