"""What a backtest found, in words, charts and a page."""

import os
from typing import TYPE_CHECKING, Any

from .._common._atomic import atomic_write
from .._common._display import as_html, as_text
from .._common._pickles import public
from . import _charts, _summary
from ._scores import N_BINS
from ._tables import BacktestTables

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@public
class BacktestResult(BacktestTables):
    """Held-out forecasts and their scores. ``print`` gives a summary in words.

    Intervals are 95%, paired by forecast and clustered by day or event. They take the fitted models as given. Every
    table's first level is the ``horizon``, and by default ``"all"`` scores the cuts together.

    Attributes
    ----------
    predictions : DataFrame
        A row for each held-out forecast, indexed as X: ``horizon``, ``repeat``, ``fold``, ``row`` (its position in
        X), ``event_id``, the codes ``event`` and ``cluster``, ``outcome``, ``time`` and ``hours_left``; the
        probabilities of YES before clipping (``model``, ``recalibration``, ``price`` and ``mid``); ``bid`` and
        ``ask``; and the ``later`` price, also as ``later_recalibrated``.
    forward_predictions : DataFrame or None
        The same forward in time, if there was a win to check and times to check it by.
    """

    def plot(self, horizon: Any = None, n_bins: int = N_BINS, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability diagram. Plots need matplotlib, which ``pmbip[plot]`` installs."""
        return _charts.draw(_charts.reliability(self, self._known(horizon), n_bins), ax)

    def plot_gain(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the model's log loss over each baseline's, against the time left."""
        return _charts.draw(_charts.gain(self), ax)

    def plot_profit(self, horizon: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the claimed and the realised profit, summed over the trades."""
        return _charts.draw(_charts.profit(self, self._known(horizon)), ax)

    def to_html(self, path: str | os.PathLike[str] | None = None, title: str = "Backtest") -> str:
        """One page that needs no network. With `path`, it is also written there, whole or not at all."""
        from ._page import render

        page = render(self, title)
        if path is not None:
            with atomic_write(path) as stream:
                stream.write(page.encode())
        return page

    def __repr__(self) -> str:
        return as_text(_summary.blocks(self))

    def _repr_html_(self) -> str:
        return as_html(_summary.blocks(self))
