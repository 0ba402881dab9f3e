"""What a history tells about its outcome, and what a design can be expected to tell (section 4.6)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, rel_entr
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._common._arguments import count, number
from .._common._pickles import public
from .._common._run import RandomState, running
from ..histories._frame import Histories
from ..inference._infer import N_PARTICLES, make_options, status_column
from ..inference._periods import posterior_path
from ..models._source import ModelSource
from ._analyzer import ROUGH_TOL, Analyzer, to_design
from ._calibrated import calibrate


def _expected_columns(records: NDArray[Any]) -> dict[str, Any]:
    return {
        "expected_gain": records["gain"],
        "expected_gain_se": records["gain_se"],
        "prior_entropy": records["prior_entropy"],
    }


def expected_information_gain(
    volume: ArrayLike | Mapping[Any, ArrayLike],
    model: ModelSource = None,
    *,
    outcome_prior: float = 0.5,
    n_simulations: int = 500,
    tol: float = ROUGH_TOL,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """The mutual information between the outcome and the moves, given their volumes: Lemma 4.1.

    Parameters
    ----------
    volume : array-like of shape (T,) or (n_designs, T), or a mapping from names to designs of any lengths
        All designs meet the same parameters and random numbers, so differences are more precise than the gains.
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        Each simulated history draws its parameters from this model's prior.
    outcome_prior : float
        P(Y = 1), and the first price.
    n_simulations : int
        Histories for each design.
    tol, n_jobs, random_state
        As for `infer`.

    Returns
    -------
    DataFrame with a row for each design
        ``expected_gain`` in nats, its standard error ``expected_gain_se``, and its ceiling ``prior_entropy``.
    """
    designs = volume if isinstance(volume, Mapping) else dict(enumerate(np.atleast_2d(volume)))
    with running(n_jobs, "design") as run:
        records = _core.design_gain(
            calibrate(model).model._core,
            [to_design(design) for design in designs.values()],
            number("outcome_prior", outcome_prior),
            count("n_simulations", n_simulations),
            make_options(tol=tol, random_state=random_state),
            run,
        )
    return pd.DataFrame(_expected_columns(records), index=pd.Index(list(designs), name="design", tupleize_cols=False))


@public
@dataclass(eq=False, repr=False, kw_only=True)
class InformationGainAnalyzer(Analyzer):
    """How much has the history told? The divergence of the posterior from the prior, equation (19).

    The features are ``information_gain`` (nats), ``gain_per_period``, and ``gain_share``: the share of the gain that
    certainty on the same side would give. With simulations there is also ``expected_gain``.

    Parameters
    ----------
    model : LatentTypeModel, optional
        ``LatentTypeModel.market()`` by default.
    n_simulations : int
        Histories to simulate for the gain that each market's own volumes and prior could be expected to give. Each
        costs about as much as `infer` on one market.
    estimator, passthrough, outcome_prior, method, tol, on_error, n_jobs, random_state
        As for `KLGapAnalyzer`.

    Attributes
    ----------
    model_ : LatentTypeModel
    estimator_ : MarketOutcomeEstimator or None
    """

    n_simulations: int = 0

    def analyze(self, X: Histories) -> pd.DataFrame:
        """Each market's realised gain.

        Returns
        -------
        DataFrame with the index of X
            The features; the Monte Carlo standard error ``information_gain_se``; ``largest_gain``, the ceiling of
            Proposition 4.3; with simulations the columns of `expected_information_gain`; and ``status``.
        """
        packed = self._pack(X)
        simulations = count("n_simulations", self.n_simulations)
        with running(self.n_jobs) as run:
            pipeline = _core.Forecaster(self._calibrated.model._core).with_options(self._options())
            evidence = pipeline.predict(packed.core, run)["evidence"]
        expected = _expected_columns(self._run(_core.expected_gain, packed, simulations)) if simulations else {}
        gain, posterior, log_bf = evidence["information_gain"], evidence["posterior"], evidence["log_bf"]
        with np.errstate(invalid="ignore", divide="ignore"):
            # Certainty of YES gives -log(prior), and of NO -log(1 - prior).
            yes, no = (np.logaddexp(0, sign * evidence["prior_log_odds"]) for sign in (-1, 1))
            share = np.where(gain == 0, 0, np.minimum(gain / np.where(log_bf > 0, yes, no), 1))
        columns = {
            "information_gain": gain,
            # The derivative of the gain by log BF, as in the proof of Proposition 4.3.
            "information_gain_se": np.abs(log_bf) * posterior * (1 - posterior) * evidence["log_bf_se"],
            "gain_per_period": gain / np.maximum(evidence["n_periods"], 1),
            "gain_share": share,
            "largest_gain": np.maximum(yes, no),
            **expected,
            "status": status_column(evidence["status"], packed),
        }
        return pd.DataFrame(columns, index=packed.index)

    def path(self, X: Histories, *, n_particles: int = N_PARTICLES) -> pd.DataFrame:
        """The gain after every bar: the table of `posterior_path`, under this analyzer's model and prior."""
        check_is_fitted(self)
        slope = self._calibrated.slope
        path = posterior_path(
            X,
            self._calibrated.model if slope is None else self.estimator_,
            outcome_prior=self.outcome_prior_,
            n_particles=n_particles,
            n_jobs=self.n_jobs,
            random_state=self._seed,
        )
        if slope is None:
            return path
        # As in `analyze`, the prior takes the calibration that the slope does not, but here as it stood at each bar.
        posterior, log_bf = path.pop("probability"), slope * path["log_bf"]
        prior = expit(logit(posterior) - log_bf)
        gain = rel_entr(posterior, prior) + rel_entr(1 - posterior, 1 - prior)
        return path.assign(posterior=posterior, log_bf=log_bf, information_gain=gain)

    def _features(self) -> list[str]:
        return ["information_gain", "gain_per_period", "gain_share", *(["expected_gain"] if self.n_simulations else [])]
