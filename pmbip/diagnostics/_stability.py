"""How far a change in a history can move the Bayes factor (section 4.5)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch

from .. import _core
from .._common._arguments import count, number
from .._common._pickles import public
from ..histories._bars import bar_table
from ..histories._frame import Histories, Packed, as_frame, pack
from ..inference._infer import status_column
from ..models._source import ModelSource
from ._analyzer import ROUGH_TOL, Analyzer
from ._calibrated import calibrate
from ._windows import bar_windows

_LOCAL = ("move_sensitivity", "noise_sensitivity", "price_sensitivity", "volume_sensitivity", "largest_influence")
_BOUNDS = ("distance", "bound", "threshold_term", "covariate_term", "plausible_bound", "posterior_bound")
_CONSTANTS = ("radius", "largest_volume", "lipschitz_move", "lipschitz_volume", "threshold_jump")
_LARGEST_VOLUME = 1e15


def lipschitz_constants(radius: float, largest_volume: float, model: ModelSource = None) -> Bunch:
    """The constants of Assumption 4.6: upper bounds over the prior's whole support, proved by interval arithmetic.

    Parameters
    ----------
    radius : float
        R: moves lie in ``[-R, R]``.
    largest_volume : float
        Relative to the mean volume, if the model's are. Dynamics are held as in a quiet market at a price of one half.
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional

    Returns
    -------
    Bunch
        ``lipschitz_move`` is L_x(R), and ``lipschitz_volume`` is L_v(R) between thresholds. ``threshold_jump`` is the
        most that the log density can jump as the volume crosses them. Under the default model, log BF is a tilt times
        the fair price's move, and L_x is half of that tilt at any radius and volume.
    """
    core = calibrate(model).model._core
    (record,) = _core.lipschitz_constants(core, number("radius", radius), number("largest_volume", largest_volume))
    return Bunch(**{name: float(record[name]) for name in _CONSTANTS})


def _comparison_table(records: NDArray[Any], packed: Packed, extra: tuple[str, ...]) -> pd.DataFrame:
    columns = {name: records[name] for name in ("posterior", "log_bf", "change", "change_se", "posterior_change")}
    table = pd.DataFrame(columns | {name: records[name] for name in extra}, index=packed.index)
    table.insert(1, "changed_posterior", np.clip(records["posterior"] + records["posterior_change"], 0, 1))
    return table.assign(status=status_column(records["status"], packed))


@public
@dataclass(eq=False, repr=False, kw_only=True)
class StabilityAnalyzer(Analyzer):
    """How much does the answer hang on single moves and volumes? Local sensitivities, and Theorem 4.4.

    The features are ``move_sensitivity``, ``noise_sensitivity``, ``price_sensitivity``, ``volume_sensitivity``,
    ``largest_influence`` and ``observed_change``. A model that reads the fair price adds ``largest_print_influence``.
    Any other adds ``lipschitz_move``, ``lipschitz_volume`` and, if it has thresholds, ``threshold_jump``. Those hold
    at the worst corner of the prior, and are far larger than anything observed.

    Parameters
    ----------
    model : LatentTypeModel, optional
        ``LatentTypeModel.market()`` by default.
    noise : float
        The standard deviation, in log-odds, of the perturbation of each period's move.
    volume_noise : float
        That of the perturbation of the logarithm of each volume.
    n_perturbations : int
    radius : float, optional
        R of the bounds; by default the largest move. The bound (17) is not applicable past it.
    move_weight, volume_weight : float
        The weights of the distance (14).
    estimator, passthrough, outcome_prior, method, tol, on_error, n_jobs, random_state
        As for `KLGapAnalyzer`.

    Attributes
    ----------
    model_ : LatentTypeModel
    estimator_ : MarketOutcomeEstimator or None
    """

    noise: float = 0.02
    volume_noise: float = 0.0
    n_perturbations: int = 8
    radius: float | None = None
    move_weight: float = 1.0
    volume_weight: float = 1.0
    tol: float = ROUGH_TOL

    def analyze(self, X: Histories) -> pd.DataFrame:
        """Each market's sensitivities, its Lipschitz constants, and the mean effect of the perturbations.

        Returns
        -------
        DataFrame with the index of X
            The features; the perturbations' ``observed_change`` in log BF and ``posterior_change``, both in size;
            their ``distance`` and the bounds, as in `compare`; and ``status``.
        """
        return self._table(X, self._stability_options())

    def sensitivity(self, X: Histories) -> pd.DataFrame:
        """The hold that each period has on log BF.

        Returns
        -------
        DataFrame indexed by market and the ``bar`` at which the period ends
            ``time`` if X has it; the ``move`` and ``volume``; the derivatives of log BF ``by_move`` (later prices move
            too), ``by_price`` (they stay) and ``by_volume``; and what log BF loses without the move (``influence``)
            or, under a model that reads the fair price, without this bar alone (``print_influence``).
        """
        frame = as_frame(X)
        packed = self._pack(frame)
        records, counts = self._run(_core.sensitivity, packed)
        table = pd.DataFrame(records)
        bars = table.pop("bar").to_numpy(np.int64)
        return bar_table(table, frame, packed.lengths, np.repeat(np.arange(len(packed)), counts), bars)

    def compare(self, X: Histories, other: Histories) -> pd.DataFrame:
        """What changes when each history of X becomes the one in the same row of ``other``.

        The first history's draws are reweighted, so a small change has a small error. Both posteriors use the first
        history's prior, as (18) requires.

        Returns
        -------
        DataFrame with the index of X
            ``posterior`` and ``changed_posterior``; ``log_bf``, its ``change`` and ``change_se``; ``distance`` (14);
            ``bound`` (17), which includes a ``threshold_term`` and a ``covariate_term``; ``plausible_bound``, the same
            over the posterior's support; ``posterior_bound`` (18); and ``status``. The distance and the bounds on
            log BF are missing where the two differ in their number of periods.
        """
        packed = self._pack(X)
        second = pack(other, on_error=self.on_error, covariates=self.model_._columns)
        if not second.index.equals(packed.index) and set(second.index) == set(packed.index):
            raise ValueError("other holds the markets of X in another order; pass other.loc[X.index]")
        records = self._run(_core.compare, packed, second.core, self._stability_options())
        return _comparison_table(records, replace(packed, faults=second.faults | packed.faults), _BOUNDS)

    def leave_out(self, X: Histories, start: ArrayLike | Any, stop: ArrayLike | Any) -> pd.DataFrame:
        """The posterior without the moves that end in a window.

        Later prices move back by those moves, and a model that reads the fair price filters them again. Under any other
        model, the period after the window bounces from the move before it, and all other covariates are kept.

        Parameters
        ----------
        X : histories
        start, stop : bar numbers or times, one for all markets or one for each
            The window holds ``start`` but not ``stop``. Times need a ``time`` column; those with no zone are in its.

        Returns
        -------
        DataFrame with the index of X
            ``posterior``, ``changed_posterior`` (without the window), ``log_bf``, its ``change`` and ``change_se``,
            ``posterior_change`` and ``status``.
        """
        frame = as_frame(X)
        packed = self._pack(frame)
        records = self._run(_core.leave_out, packed, bar_windows(frame, packed.lengths, start, stop))
        return _comparison_table(records, packed, ())

    def _feature_table(self, X: Histories) -> pd.DataFrame:
        return self._table(X, self._stability_options(with_bound=False))

    def _table(self, X: Histories, stability_options: _core.StabilityOptions) -> pd.DataFrame:
        packed = self._pack(X)
        records = self._run(_core.stability, packed, stability_options)
        perturbed = records["perturbed"]
        columns = {
            **{name: records[name] for name in (*_LOCAL, "largest_print_influence")},
            "observed_change": perturbed["change"],
            "observed_change_se": perturbed["change_se"],
            **{name: perturbed[name] for name in ("posterior_change", *_BOUNDS)},
            **{name: records["constants"][name] for name in _CONSTANTS},
            "status": status_column(perturbed["status"], packed),
        }
        return pd.DataFrame(columns, index=packed.index)

    def _stability_options(self, with_bound: bool = True) -> _core.StabilityOptions:
        return _core.StabilityOptions(
            number("noise", self.noise),
            number("volume_noise", self.volume_noise),
            count("n_perturbations", self.n_perturbations),
            None if self.radius is None else number("radius", self.radius),
            number("move_weight", self.move_weight),
            number("volume_weight", self.volume_weight),
            with_bound,
        )

    def _features(self) -> list[str]:
        if self.model_.preparation.fair_price:  # Its constants are not those of the printed prices.
            return [*_LOCAL, "largest_print_influence", "observed_change"]
        has_thresholds = lipschitz_constants(1, _LARGEST_VOLUME, self.model_).threshold_jump > 0
        return [*_LOCAL, "observed_change", "lipschitz_move", "lipschitz_volume", *["threshold_jump"] * has_thresholds]
