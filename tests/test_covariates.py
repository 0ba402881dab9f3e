"""Named covariates, and the parts that are linear in them."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import pmbip
from pmbip import Covariate, Drift, Gate, LatentTypeModel, LogUniform, Noise, Scale, TraderType, Uniform
from pmbip.cli import main

COVARIATES = [Covariate("flow", signed=True), "left"]
SLOPE = Uniform(-0.5, 0.5)
EVERYWHERE = LatentTypeModel(
    [
        TraderType(
            Drift("linear", mu=0.05, left=SLOPE),
            Scale("log_linear", sigma=0.3, left=SLOPE),
            signed=True,
            common_drift=Drift("linear", mu=0.02, flow=SLOPE),
        ),
        TraderType(Drift("zero"), Scale("shrinking", sigma=0.5, kappa=0.1, flow=0.2), Noise("student", nu=4)),
    ],
    Gate(omega=[0.7, 0.3], gamma=[0.4, 0], left=[0, 0.6]),
    covariates=COVARIATES,
)
THETA = {"mu_left1": 0.1, "sigma_left1": -0.3, "common_mu_flow1": 0.25}


def one_type(drift, common_drift=None):
    scale = Scale("constant", sigma=0.3)
    return LatentTypeModel([TraderType(drift, scale, signed=True, common_drift=common_drift)], covariates=COVARIATES)


def by_period(X, name):
    return np.array(X[name].tolist())[:, 1:]


@pytest.fixture(scope="module")
def markets():
    return pmbip.simulate(60, 30, model=EVERYWHERE, theta=THETA, random_state=0)


@pytest.mark.parametrize("y", [0, 1])
def test_the_density_is_the_formula(markets, y):
    X = markets[0]
    dx, v, flow, left = np.diff(X["log_odds"].tolist()), *(by_period(X, name) for name in ("volume", "flow", "left"))
    first = special.expit(np.log(0.7 / 0.3) + 0.4 * np.log1p(v) - 0.6 * left)
    mean = (2 * y - 1) * (0.05 + 0.1 * left) + 0.02 + 0.25 * flow
    wanted = np.log(
        first * stats.norm.pdf(dx, mean, 0.3 * np.exp(-0.3 * left))
        + (1 - first) * stats.t.pdf(dx, 4, scale=0.5 / np.sqrt(1 + 0.1 * v) * np.exp(0.2 * flow))
    )
    found = EVERYWHERE.log_density(dx[0], v[0], THETA, y, covariates={"flow": flow[0], "left": left[0]})
    assert_allclose(found, wanted[0], atol=1e-10)
    assert_allclose(EVERYWHERE.log_likelihood(X, THETA, y), wanted.sum(axis=1), atol=1e-9)
    assert_allclose(EVERYWHERE.log_likelihood(X, THETA, y, precision="single"), wanted.sum(axis=1), atol=2e-4)


@pytest.mark.parametrize("method", ["auto", "smc", "laplace", "vi", "stream", "path"])
@pytest.mark.parametrize("common", [{"flow": 0.2}, {"mu": 0.1, "left": 0.1}])
def test_every_method_agrees_with_quadrature(method, common):
    model = one_type(Drift("linear", mu=Uniform(0, 0.1)), Drift("linear", **common))
    X, _ = pmbip.simulate(6, 20, model=model, random_state=1)
    grid = {"mu1": (np.arange(400) + 0.5) / 4000}
    log_m = [special.logsumexp(model.log_likelihood(X, grid, y), axis=1) for y in (0, 1)]
    if method == "stream":
        rows = X.drop(columns="price").to_dict("records")
        found = [pmbip.OnlinePosterior(model).update(**row).evidence()["log_bf"] for row in rows]
    elif method == "path":
        found = pmbip.posterior_path(X, model)["log_bf"].groupby(level=0).last()
    else:
        found = pmbip.infer(X, model, method=method)["log_bf"]
    assert_allclose(found, log_m[1] - log_m[0], atol=0.15)


def test_the_mirror_image_gets_the_opposite_answer():
    model = one_type(Drift("linear", mu=Uniform(0, 0.1), left=SLOPE), Drift("linear", flow=SLOPE))
    X, _ = pmbip.simulate(5, 20, model=model, random_state=1)
    image = X.assign(**{name: list(-np.array(X[name].tolist())) for name in ("log_odds", "flow")})
    assert_array_equal(pmbip.infer(image, model)["log_bf"], -pmbip.infer(X, model)["log_bf"])


def test_a_price_that_flow_did_not_move_is_evidence():
    model = one_type(Drift("linear", mu=Uniform(0.099, 0.101)), Drift("linear", flow=0.2))
    model = model.replace(preparation=pmbip.Preparation())
    X = {"price": [[0.5, 0.5]], "flow": [[-1.0]], "left": [[0.0]]}
    assert pmbip.infer(X, model)["log_bf"].item() == pytest.approx(2 * 0.1 * 0.2 / 0.3**2, abs=1e-3)


@pytest.mark.parametrize("common", [False, True])
def test_a_fit_recovers_the_coefficient_of_signed_flow(common):
    drift = Drift("linear", flow=SLOPE)
    model = one_type(Drift("constant", mu=0.02), drift) if common else one_type(drift)
    model = model.replace(sigma1=LogUniform(0.05, 1))
    name = "common_mu_flow1" if common else "mu_flow1"
    X, y = pmbip.simulate(200, 50, model=model, theta={name: 0.12, "sigma1": 0.3}, random_state=2)
    found = pmbip.MarketOutcomeEstimator(model, anchor=False).fit(X, y).parameters_.loc[name]
    se = 0.3 / np.sqrt(200 * 50)
    assert found["estimate"] == pytest.approx(0.12, abs=3 * se)
    assert found["se"] == pytest.approx(se, rel=0.3)


def test_a_fitted_model_is_saved_streamed_and_backtested(markets, tmp_path):
    X, y = markets
    estimator = pmbip.MarketOutcomeEstimator(EVERYWHERE).fit(X, y)
    table = estimator.parameters_
    assert (abs(table["estimate"] - pd.Series(THETA)) < 4 * table["se"]).all()
    estimator.save(tmp_path / "model")
    loaded = pmbip.MarketOutcomeEstimator.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), estimator.predict_proba(X))

    bars = pd.DataFrame(X.drop(columns="price").iloc[0].to_dict())
    stream = pmbip.OnlinePosterior(loaded).update(log_odds=0.0)
    for bar in bars[1:].to_dict("records"):
        stream = copy.deepcopy(stream).update(**bar)
    assert stream.posterior == pmbip.OnlinePosterior(loaded).update(**bars).posterior
    assert stream.probability == pytest.approx(loaded.predict_proba([bars])[0, 1], abs=0.02)
    assert len(pmbip.backtest(EVERYWHERE, X, y, horizons=0.5, n_splits=2, n_repeats=1).predictions) == len(X)


@pytest.mark.parametrize("is_long", [False, True])
def test_the_commands_and_dask_read_the_model_s_columns(markets, tmp_path, is_long):
    from pmbip import dask

    X, y = markets
    X = X.drop(columns="log_odds").set_axis(pd.Index([f"m{i:02}" for i in X.index], name="market_id"))
    estimator = pmbip.MarketOutcomeEstimator(EVERYWHERE, anchor=False).fit(X, y.to_numpy())
    model, source, output = (str(tmp_path / name) for name in ("model.json", "X.parquet", "out.csv"))
    estimator.save(model)
    if is_long:
        bars = X.astype(object).explode(list(X)).astype(float).reset_index()
        hours = pd.to_timedelta(bars.groupby("market_id").cumcount(), "h")
        bars.assign(time=pd.Timestamp("2026") + hours).to_parquet(source)
    else:
        pmbip.write_parquet(X, source)
    wanted = estimator.evidence(X)["log_bf"]
    assert main(["predict", source, "--model", model, "-o", output]) == 0
    assert_allclose(pd.read_csv(output)["log_bf"], wanted, atol=1e-4)
    assert_allclose(dask.predict(estimator, source).compute().sort_index()["log_bf"], wanted, atol=1e-4)
    assert main(["report", source, "--model", model, "--details", "1", "-o", str(tmp_path / "page.html")]) == 0


def test_the_analyzers_read_covariates():
    model = one_type(Drift("linear", mu=0.05, left=0.1), Drift("linear", mu=0.3, flow=0.2))
    X, _ = pmbip.simulate(2, 15, model=model, random_state=3)
    drift = 0.05 + 0.1 * by_period(X, "left")
    gaps = pmbip.KLGapAnalyzer(model).fit(X).analyze(X)
    assert_allclose(gaps["kl_gap"], (2 * drift**2 / 0.3**2).mean(axis=1), rtol=1e-3)

    stability = pmbip.StabilityAnalyzer(model).fit(X)
    assert_allclose(stability.sensitivity(X)["by_move"], (2 * drift / 0.3**2).ravel(), atol=1e-4)
    changed = stability.compare(X, X.assign(flow=list(np.array(X["flow"].tolist()) + 0.1)))
    assert_allclose(changed["change"], (-2 * drift * 0.02 / 0.3**2).sum(axis=1), atol=1e-3)
    assert (changed["covariate_term"] >= abs(changed["change"])).all()

    gain = pmbip.InformationGainAnalyzer(model, n_simulations=50).fit(X)
    silent = X.assign(left=[np.full(16, -0.5)] * 2)
    assert_allclose(gain.analyze(silent)["expected_gain"], 0, atol=1e-6)
    assert (gain.analyze(X)["expected_gain"] > 0.2).all()


@pytest.mark.parametrize(
    ("flow", "message"),
    [
        ([0, 1, np.nan], "period 2 has flow nan"),
        ([np.inf, 1], "period 1 has flow inf"),
        ([1], "3 prices need 2 or 3 values of the covariate 'flow', not 1"),
        (None, "period 1 has no value of the covariate 'flow'"),
    ],
)
def test_a_bad_covariate_is_named(flow, message):
    X = {"market_id": ["a", "b"], "price": [[0.4, 0.5, 0.6]] * 2, "left": [[2, 1]] * 2, "flow": [[np.nan, 0, 0], flow]}
    with pytest.raises(ValueError, match=f"market 'b': {message}"):
        pmbip.infer(X, EVERYWHERE)
    assert pmbip.infer(X, EVERYWHERE, on_error="status")["posterior"].isna().tolist() == [False, True]
    stream = pmbip.OnlinePosterior(EVERYWHERE)
    with pytest.raises(ValueError, match=message):
        stream.update([0.4, 0.5, 0.6], left=[2, 1], flow=flow)
    assert stream.n_bars == 0


def test_a_missing_or_unknown_name_is_an_error():
    with pytest.raises(ValueError, match="reads the covariate 'flow'"):
        pmbip.infer({"price": [[0.4, 0.5]]}, EVERYWHERE)
    with pytest.raises(ValueError, match="no covariate 'flwo'"):
        pmbip.OnlinePosterior(EVERYWHERE).update(0.5, flwo=1)
    with pytest.raises(ValueError, match=r"no argument 'flwo'.*covariates are flow, left"):
        one_type(Drift("linear", flwo=1))
    with pytest.raises(ValueError, match="mu_flow1 can turn the drift's sign"):
        LatentTypeModel([TraderType(Drift("linear", flow=1), Scale("constant", sigma=1))], covariates=COVARIATES)
    with pytest.raises(ValueError, match="cannot be called 'price'"):
        LatentTypeModel(EVERYWHERE.types, covariates=["price"])


def test_a_model_is_rebuilt_from_its_parts():
    for model in (EVERYWHERE, LatentTypeModel.market()):
        rest = {name: getattr(model, name) for name in ("dynamics", "preparation", "covariates")}
        assert LatentTypeModel(model.types, model.gate, **rest) == model
