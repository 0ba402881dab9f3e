"""What a fit learns is declared on the model, whose parameters a search can reach."""

from dataclasses import replace

import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import pmbip
from pmbip import Dirichlet, Fixed, LatentTypeModel, Learnt, MarketOutcomeEstimator, Uniform


@pytest.fixture(scope="module")
def markets():
    return pmbip.simulate(40, 15, random_state=0)


def learnt_names(model, markets):
    return set(MarketOutcomeEstimator(model, pooling="complete", anchor=False).fit(*markets).parameters_.index)


def test_a_number_is_kept_whatever_its_value_and_names_do_not_matter(markets):
    model = LatentTypeModel.market()
    default = learnt_names(model, markets)
    assert learnt_names(model.replace(phi=model.priors["phi"]), markets) == default - {"phi"} != default
    renamed = [replace(trader, name=trader.name.upper()) for trader in model.types]
    model = LatentTypeModel(renamed, model.gate, dynamics=model.dynamics, preparation=model.preparation)
    assert learnt_names(model, markets) == default


def test_a_learnt_parameter_has_one_prior_unfitted_and_another_in_a_fit(markets):
    omega = (0.5, 0.3, 0.2)
    declared = LatentTypeModel.paper(sigma2=Learnt(0.1, Uniform(0.2, 1)), omega=Learnt(omega, Dirichlet(1, 1, 1)))
    unfitted = LatentTypeModel.paper(sigma2=0.1, omega=omega)
    assert pmbip.infer(markets[0][:3], declared).equals(pmbip.infer(markets[0][:3], unfitted))
    wide = LatentTypeModel.paper(sigma2=Uniform(0.2, 1), omega=Dirichlet(1, 1, 1))
    first, second = (MarketOutcomeEstimator(model, anchor=False).fit(*markets).model_ for model in (declared, wide))
    assert first == second


def test_the_prior_of_a_fit_is_checked_at_once():
    with pytest.raises(ValueError, match="orientation constraint"):
        LatentTypeModel.paper(mu1=Learnt(0.1, Uniform(-1, 1)))
    with pytest.raises(ValueError, match="2 values for 3 types"):
        LatentTypeModel.paper(omega=Learnt((0.5, 0.3, 0.2), Dirichlet(1, 1)))
    with pytest.raises(TypeError, match="mu1 must be Learnt"):
        LatentTypeModel.paper(mu1=Learnt(0.1, 0.2))


def test_a_search_reaches_the_default_model_s_parameters(markets):
    estimator = MarketOutcomeEstimator(pooling="none", anchor=False)
    search = GridSearchCV(estimator, {"model__rho": [0, 0.4]}, cv=2, scoring="neg_log_loss").fit(*markets)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.best_estimator_.model == LatentTypeModel.market(rho=search.best_params_["model__rho"])
    assert estimator.model is None


def test_nested_parameters_follow_scikit_learn_s_rules():
    pipeline = make_pipeline(pmbip.StabilityAnalyzer())
    pipeline.set_params(stabilityanalyzer__model__mu1=0.2, stabilityanalyzer__model=LatentTypeModel.paper())
    assert clone(pipeline).get_params()["stabilityanalyzer__model__mu1"] == Fixed(0.2)
    estimator = MarketOutcomeEstimator(LatentTypeModel.market())
    assert estimator.set_params(**estimator.get_params()).model == LatentTypeModel.market()
    with pytest.raises(ValueError, match="no parameter is called 'rhoo'"):
        estimator.set_params(model__rhoo=1)
