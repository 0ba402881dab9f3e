"""The projection gap and what follows from it (sections 4.1 to 4.4), and effective informativeness."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch

from .. import _core
from .._common._arguments import count, number
from .._common._arrays import Floats
from .._common._pickles import public
from .._common._run import RandomState, running
from ..histories._frame import Histories, Packed
from ..histories._labels import to_outcomes
from ..inference._infer import make_options, status_column
from ..models._model import LatentTypeModel
from ..models._source import ModelSource
from ..models._theta import Theta
from ._analyzer import ROUGH_TOL, Analyzer, to_design
from ._calibrated import Calibrated, calibrate

N_STARTS = 128
TARGET_ERROR = 0.05
MAX_PERIODS = 10_000

# In the order of the core's enumeration.
_MECHANISMS = np.array(["none", "confounding", "symmetry", "mimicry"], dtype=object)
_SIMULATED = ("error_rate", "error_rate_se", "expected_error", "periods_needed")


def _gap_options(
    source: Calibrated, n_starts: int, n_simulations: int, target_error: float, max_periods: int, whole_support: bool
) -> _core.GapOptions:
    return _core.GapOptions(
        count("n_starts", n_starts),
        count("n_simulations", n_simulations),
        number("target_error", target_error),
        count("max_periods", max_periods),
        bool(whole_support),
        source.tilt_se,
        source.direction_is_known,
    )


def _one_theta(model: LatentTypeModel, theta: Theta | None) -> Floats:
    vectors, shape = model._theta.pack(theta or {})
    if shape:
        raise ValueError(f"theta must hold one number for each parameter, not arrays of {shape[0]} draws")
    return np.asarray(vectors[0])


def _answers(answer: NDArray[np.bool_], source: Floats) -> Any:
    """Missing where the number behind the answer is."""
    return pd.arrays.BooleanArray(answer, np.isnan(source))


def _separation_columns(records: NDArray[Any], simulated: bool) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name in records.dtype.names or ():
        values = records[name]
        if name == "identifiable":
            columns[name] = _answers(values.copy(), records["gap"])
        elif name == "mechanism":
            columns[name] = np.where(np.isnan(records["gap"]), np.array(None), _MECHANISMS[values])
        elif name in {"two_sided", "theorem_holds"}:
            columns[name] = _answers(values == 1, values)
        elif simulated or name not in _SIMULATED:
            columns[name] = values
        if name == "printed_expected_error":
            columns["printed_is_vacuous"] = _answers(values >= 1, values)
    return columns


def kl_gap(
    volume: ArrayLike,
    theta: Theta | None = None,
    model: ModelSource = None,
    outcome: int = 1,
    *,
    whole_support: bool = False,
    n_starts: int = N_STARTS,
    n_simulations: int = 0,
    target_error: float = TARGET_ERROR,
    max_periods: int = MAX_PERIODS,
    tol: float = ROUGH_TOL,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
) -> Bunch:
    """How close the wrong outcome can come to the truth on one volume design: Definition 4.1.

    Parameters
    ----------
    volume : array-like of shape (T,)
    theta : mapping, optional
        The true parameters. They may lie outside the prior's support. The default model needs none.
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        Its prior's support is searched, with normal priors cut to their central 99.9% unless ``whole_support``.
        Dynamics are held as in a quiet market at a price of one half. The default model's gap is a mean over
        histories that are simulated from that price.
    outcome : {0, 1}
        The true outcome.
    whole_support, n_starts, n_simulations, target_error, max_periods
        As for `KLGapAnalyzer`.
    tol : float
        The standard error of each simulated history's log Bayes factor.
    n_jobs, random_state
        As for `infer`.

    Returns
    -------
    Bunch
        ``gap`` and ``kl_at_truth`` in nats a period; ``theta``, the wrong outcome's closest parameters; and the rest
        of `KLGapAnalyzer.analyze`'s findings for one outcome. What is not applicable is None.

    Examples
    --------
    >>> volume = np.random.default_rng(0).gamma(2, 0.5, 100)
    >>> found = pmbip.kl_gap(volume, pmbip.PAPER_THETA, model=LatentTypeModel.paper())
    >>> found.gap < found.kl_at_truth
    True
    """
    source = calibrate(model)
    resolved = source.model
    with running(n_jobs) as run:
        records, _, projection = _core.kl_gap(
            resolved._core,
            to_design(volume),
            _one_theta(resolved, theta),
            int(to_outcomes(outcome, 1)[0]),
            _gap_options(source, n_starts, n_simulations, target_error, max_periods, whole_support),
            make_options(tol=tol, random_state=random_state),
            run,
        )
    row = {name: values.tolist()[0] for name, values in _separation_columns(records, n_simulations > 0).items()}
    closest = {name: value.tolist() for name, value in resolved._theta.unpack(projection).items()}
    return Bunch(theta=closest, **{name: None if pd.isna(value) else value for name, value in row.items()})


def effective_informativeness(volume: ArrayLike, theta: Theta | None = None, model: ModelSource = None) -> pd.DataFrame:
    """Definition 4.3: how much further a period's mean move lies toward YES when YES is true than when NO is.

    Parameters
    ----------
    volume : array-like of shape (n,)
        Relative to the mean volume, if the model's are. Dynamics are held as in a quiet market at a price of one half.
    theta : mapping, optional
        The default model needs none.
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional

    Returns
    -------
    DataFrame indexed by volume
        Each type's term, and their sum ``informativeness``. It is negative where adverse flow dominates.
    """
    resolved = calibrate(model).model
    volumes = to_design(np.atleast_1d(volume))
    names = [trader.name for trader in resolved.types]
    terms = _core.effective_informativeness(resolved._core, volumes, _one_theta(resolved, theta))
    terms = terms.reshape(-1, len(names))
    index = pd.Index(volumes, name="volume")
    return pd.DataFrame(np.column_stack([terms, terms.sum(axis=1)]), index, [*names, "informativeness"])


@public
@dataclass(eq=False, repr=False, kw_only=True)
class KLGapAnalyzer(Analyzer):
    """Can the outcome be told from the market's periods at all? The projection gap of Definition 4.1.

    The features are ``kl_gap`` (for the outcome that the history favours), ``kl_gap_yes``, ``kl_gap_no``,
    ``kl_at_truth``, ``informativeness``, ``error_bound`` and, unless the model reads the fair price, ``clean_share``;
    with simulations also ``error_rate`` and ``expected_error``.

    Parameters
    ----------
    model : LatentTypeModel, optional
        ``LatentTypeModel.market()`` by default.
    theta : mapping, optional
        The true parameters. By default, the centre of each market's posterior under each outcome.
    whole_support : bool
        Search the far tails of normal priors and learnt populations too, which are otherwise cut to their central
        99.9%. As a rule those tails hold an exact imitation of the truth, and the gap is then 0.
    n_starts : int
        Of the global search.
    n_simulations : int
        Histories to simulate for each error rate. Each costs about as much as `infer` on one market.
    target_error : float
        The error rate that ``periods_needed`` reaches.
    max_periods : int
        Where the search for ``periods_needed`` ends.
    estimator : MarketOutcomeEstimator, optional
        Stands in place of ``model``. It is cloned and fitted, unless it is a ``FrozenEstimator``.
    passthrough : bool
        Append the features to the histories, so that another analyzer or the estimator can follow in a ``Pipeline``.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price.
    method, tol, on_error, n_jobs, random_state
        As for `infer`.

    Attributes
    ----------
    model_ : LatentTypeModel
    estimator_ : MarketOutcomeEstimator or None
    """

    theta: Theta | None = None
    whole_support: bool = False
    n_starts: int = N_STARTS
    n_simulations: int = 0
    target_error: float = TARGET_ERROR
    max_periods: int = MAX_PERIODS
    tol: float = ROUGH_TOL

    def analyze(self, X: Histories) -> pd.DataFrame:
        """Each market's findings, taking as true the outcome that its Bayes factor favours.

        Returns
        -------
        DataFrame with the index of X
            That ``outcome``, the gaps, whether the outcome is ``identifiable``, the ``mechanism`` of a gap of 0,
            ``p_no_lasting_move``, ``error_bound``, the conditions of Theorem 4.1, the paper's ``printed_`` bounds, any
            simulated error rates, and ``status``. What is not applicable is missing.
        """
        packed = self._pack(X)
        evidence, outcomes, by_outcome, (records, _, _) = self._solve(packed)
        favoured = _separation_columns(records, self.n_simulations > 0)
        columns = {
            "outcome": pd.arrays.IntegerArray(outcomes, np.isnan(favoured["gap"])),
            "kl_gap": favoured.pop("gap"),
            "kl_gap_yes": by_outcome[1::2],
            "kl_gap_no": by_outcome[::2],
            **favoured,
            "status": status_column(evidence["status"], packed),
        }
        return pd.DataFrame(columns, index=packed.index)

    def parameters(self, X: Histories) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The parameters behind `analyze`: those taken as true, and the wrong outcome's closest.

        Each is a ``theta`` with one value for each market.
        """
        packed = self._pack(X)
        *_, (_, truths, projections) = self._solve(packed, simulate=False)
        shape = (len(packed), len(self.model_._core.parameter_names))
        unpack = self.model_._theta.unpack
        return unpack(truths.reshape(shape)), unpack(projections.reshape(shape))

    def _solve(
        self, packed: Packed, simulate: bool = True
    ) -> tuple[NDArray[Any], NDArray[np.int32], Floats, "_core._Gaps"]:
        source = self._calibrated
        theta = np.empty(0) if self.theta is None else _one_theta(source.model, self.theta)
        n_simulations = self.n_simulations if simulate else 0
        gap_options = _gap_options(
            source, self.n_starts, n_simulations, self.target_error, self.max_periods, self.whole_support
        )
        return self._run(_core.identifiability, packed, theta, gap_options)

    def _features(self) -> list[str]:
        names = ["kl_gap", "kl_gap_yes", "kl_gap_no", "kl_at_truth", "clean_share", "informativeness", "error_bound"]
        if self.model_.preparation.fair_price:
            names.remove("clean_share")  # No tilt drifts against the outcome.
            if self.model_._core.dimension == 0:  # With no free parameter, four more are copies of the gap.
                names = ["kl_gap", "error_bound"]
        return names + (["error_rate", "expected_error"] if self.n_simulations else [])
