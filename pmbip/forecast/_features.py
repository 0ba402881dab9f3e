"""The posterior and the price, as features for any classifier."""

from typing import Any

import pandas as pd
from scipy.special import logit
from sklearn.utils.validation import check_is_fitted

from .._common._pickles import public
from ..diagnostics._analyzer import Analyzer
from ..histories._frame import Histories
from ..inference._infer import infer

#: Log-odds are taken within this of 0 and 1, so that a price of 0 is no outlier.
_CLIP = 0.001


@public
class PosteriorFeatures(Analyzer):
    """Turn histories into numbers: ``last_price`` and ``posterior``, each also in log-odds, and ``fair_width``.

    ``fair_width`` is that of the fair price's 90% interval.

    Parameters
    ----------
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
    estimator : MarketOutcomeEstimator, optional
        In place of ``model``: it is cloned and fitted by `fit`, so that each fold learns the venue's noise afresh.
    passthrough : bool
        Whether X's own columns come first.
    outcome_prior, method, tol, on_error, n_jobs, random_state
        As for `infer`.

    Examples
    --------
    >>> PosteriorFeatures().fit_transform({"price": [[0.5, 0.6]]}).shape
    (1, 5)
    """

    def analyze(self, X: Histories) -> pd.DataFrame:
        """The table of `infer`, with the features."""
        check_is_fitted(self)
        settings: dict[str, Any] = {name: getattr(self, name) for name in ("method", "tol", "on_error", "n_jobs")}
        table = infer(X, self.model_, outcome_prior=self.outcome_prior_, random_state=self._seed, **settings)
        return table.assign(
            last_log_odds=logit(table["last_price"].clip(_CLIP, 1 - _CLIP)),
            posterior_log_odds=logit(table["posterior"].clip(_CLIP, 1 - _CLIP)),
            fair_width=table["fair_upper"] - table["fair_lower"],
        )

    def _features(self) -> list[str]:
        return ["last_price", "posterior", "last_log_odds", "posterior_log_odds", "fair_width"]
