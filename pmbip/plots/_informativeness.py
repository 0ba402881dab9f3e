"""Effective informativeness against volume."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._arrays import ragged
from .._common._pickles import public
from .._common._run import RandomState
from ..diagnostics._calibrated import calibrate
from ..histories._bars import one_market
from ..histories._frame import Histories
from ..inference._draws import posterior_draws
from ..models._source import ModelSource
from ..models._theta import Theta
from ._common import POSTERIOR, legend, make_axes, name_of, type_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 400
_DRAWS = 400
_Z90 = 1.644854


@public
@dataclass(eq=False, repr=False, kw_only=True)
class InformativenessDisplay:
    """Definition 4.3 against volume: above 0 prices drift toward the outcome, and below it away.

    Parameters
    ----------
    terms : DataFrame indexed by volume
        A column for each type, whose sum is the informativeness.
    band : array of shape (2, n_volumes), optional
        A 90% interval for the sum.
    relative : bool
        Whether volumes are relative to their mean.
    name : str

    Attributes
    ----------
    figure_ : Figure
    ax_ : Axes
    """

    terms: pd.DataFrame
    band: ArrayLike | None = None
    relative: bool = False
    name: str = ""

    @classmethod
    def from_parameters(
        cls,
        volume: ArrayLike,
        theta: Theta | None = None,
        model: ModelSource = None,
        *,
        name: str = "",
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw at these volumes, for one ``theta`` or for equally weighted draws of it."""
        source = calibrate(model)
        resolved = source.model
        volumes = np.sort(np.asarray(volume, float), axis=None)
        vectors, draws = resolved._theta.pack(theta or {})
        names = [trader.name for trader in resolved.types]
        terms = np.array([_core.effective_informativeness(resolved._core, volumes, vector) for vector in vectors])
        terms = terms.reshape(len(vectors), len(volumes), len(names))
        band = np.quantile(terms.sum(axis=2), [0.05, 0.95], axis=0) if draws else None
        if band is None and source.tilt_se > 0:
            band = np.sort(np.outer(1 + _Z90 * source.tilt_se * np.array([-1, 1]), terms[0].sum(axis=1)), axis=0)
        return cls(
            terms=pd.DataFrame(terms.mean(axis=0), pd.Index(volumes, name="volume"), names),
            band=band,
            relative=resolved.preparation.relative_volume,
            name=name,
        ).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: ModelSource,
        X: Histories,
        market: Hashable = None,
        *,
        random_state: RandomState = 0,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw one market's posterior, over the range of its volumes. The arguments are those of `MarketDisplay`'s."""
        row = one_market(X, market)
        model = calibrate(estimator).model
        theta = {}
        if model.free_parameters:
            draws = posterior_draws(row, estimator, random_state=random_state)
            theta = draws.resample(n_draws=_DRAWS, random_state=random_state)
            del theta["outcome"]
        volumes = ragged(row["volume"]).values if "volume" in row else np.empty(0)
        traded = volumes[volumes > 0]
        unit = traded.mean() if len(traded) and model.preparation.relative_volume else 1
        grid = np.linspace(0, traded.max() / unit if len(traded) else 2, _POINTS)
        return cls.from_parameters(grid, theta, estimator, name=name_of(row), ax=ax)

    def plot(self, ax: "Axes | None" = None) -> Self:
        """Draw on these axes, or on a new figure."""
        (self.ax_,) = make_axes(ax, (3.2,), self.name)
        self.figure_ = self.ax_.figure
        volume = self.terms.index.to_numpy()
        self.ax_.axhline(0, color="0.7", linewidth=0.8)
        self.ax_.plot(volume, self.terms.sum(axis=1), color=POSTERIOR, linewidth=2.2, label="All types")
        if self.band is not None:
            low, high = np.asarray(self.band)
            self.ax_.fill_between(volume, low, high, color=POSTERIOR, alpha=0.15, linewidth=0, label="90% interval")
        for position, (label, term) in enumerate(self.terms.items()):
            self.ax_.plot(volume, term, color=type_colour(position), linewidth=1.3, linestyle="--", label=str(label))
        self.ax_.set_xlabel("Volume, as a multiple of its mean" if self.relative else "Volume")
        self.ax_.set_ylabel("Informativeness (log-odds a period)")
        legend(self.ax_)
        return self
