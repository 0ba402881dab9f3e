"""The hold that each period has on a market's Bayes factor."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from .._common._pickles import public
from ..diagnostics import StabilityAnalyzer
from ..diagnostics._calibrated import calibrate
from ..histories._bars import by_bar, one_market
from ..histories._frame import Histories
from ..models._source import ModelSource
from ._common import FORECAST, POSTERIOR, PRICE, abscissa, legend, make_axes, name_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Each panel spans at least this much log BF either way, so that what is negligible looks so.
_LEAST_REACH = 0.01


@public
@dataclass(eq=False, repr=False, kw_only=True)
class StabilityDisplay:
    """What each move adds to log BF, and how log BF responds to a change in it or in its volume.

    Parameters
    ----------
    sensitivity : DataFrame indexed by bar
        The columns of `StabilityAnalyzer.sensitivity`.
    name : str

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of three Axes
    """

    sensitivity: pd.DataFrame
    name: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: StabilityAnalyzer | ModelSource,
        X: Histories,
        market: Hashable = None,
        *,
        ax: "Sequence[Axes] | None" = None,
    ) -> Self:
        """Compute and draw. The arguments are those of `MarketDisplay`'s, and a fitted `StabilityAnalyzer` does too."""
        row = one_market(X, market)
        if not hasattr(estimator, "sensitivity"):
            estimator = StabilityAnalyzer(calibrate(estimator).model).fit(row)
        return cls(sensitivity=by_bar(estimator.sensitivity(row)), name=name_of(row)).plot(ax)

    def plot(self, ax: "Sequence[Axes] | None" = None) -> Self:
        """Draw on three axes, or on a new figure."""
        top, middle, bottom = self.axes_ = make_axes(ax, (2, 1.4, 1.4), self.name)
        self.figure_ = top.figure
        table, x = self.sensitivity, abscissa(self.sensitivity, bottom)
        width = np.clip(300 / max(len(x), 1), 0.6, 5)
        influence = table["influence"].to_numpy()
        for side, colour, label in ((1, POSTERIOR, "Toward YES"), (-1, FORECAST, "Toward NO")):
            chosen = side * influence > 0
            top.vlines(x[chosen], 0, influence[chosen], color=colour, linewidth=width, label=label)
        legend(top)
        # Under a model that reads the fair price, every move but the last few counts in full.
        by_prints = "print_influence" in table and table["print_influence"].notna().any()
        middle.vlines(x, 0, table["print_influence" if by_prints else "by_move"], color=PRICE, linewidth=width)
        bottom.vlines(x, 0, table["by_volume"] * table["volume"] / 10, color=PRICE, linewidth=width)
        labels = (
            "Log BF lost if the\nmove is left out",
            "Log BF lost if the\nbar alone is unseen" if by_prints else "Log BF for each\nunit of move",
            "Log BF for 10%\nmore volume",
        )
        for panel, label in zip(self.axes_, labels, strict=True):
            panel.axhline(0, color="0.7", linewidth=0.8, zorder=0)
            panel.set_ylabel(label)
            low, high = panel.get_ylim()
            panel.set_ylim(min(low, -_LEAST_REACH), max(high, _LEAST_REACH))
        return self
