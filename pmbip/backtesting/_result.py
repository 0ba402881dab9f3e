"""What a backtest found, in words, charts and a page."""

import os
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._common._atomic import atomic_write
from .._common._display import as_html, as_text
from .._common._pickles import public
from ..plots._backtest import draw_gain, draw_profit, draw_reliability
from . import _summary
from ._horizons import describe
from ._scores import N_BINS
from ._tables import BacktestTables
from ._verdict import FEWEST_CLUSTERS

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
        probabilities of YES before clipping (``model``, ``recalibration``, ``price``, ``mid`` and, with outside
        forecasts, ``market_alone``); ``bid`` and ``ask``;
        and the ``later`` price, also as ``later_recalibrated``.
    forward_predictions : DataFrame or None
        The same forward in time, if there was a win to check and times to check it by.
    after : BacktestResult or None
        The forecasts after ``event_time``, against the price then, if X has such bars and there are no ``horizons``.
    """

    after: "BacktestResult | None" = None

    def plot(self, horizon: Any = None, n_bins: int = N_BINS, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability diagram."""
        title = f"Reliability, {describe(self._known(horizon))}"
        return draw_reliability(self.reliability(horizon, n_bins), self._labels, title, ax)

    def plot_gain(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the model's log loss over each baseline's, against the time left."""
        cuts = _summary.time_left(self)
        table = pd.concat([_summary.of_horizon(self.comparisons, cut) for cut in cuts])
        has_intervals = (self.findings["n_effective"].round() >= FEWEST_CLUSTERS).all()
        columns = ["ratio", "ratio_lower", "ratio_upper"] if has_intervals else ["ratio"] * 3
        ratios = {name: table.loc[table.index.isin([("model", name, "log_loss")]), columns] for name in self._baselines}
        xlabel = "Median time left" if "hours_left" in self.predictions else "Share of the history left"
        return draw_gain(ratios, self._labels, list(cuts.values()), xlabel, ax)

    def plot_profit(self, horizon: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the claimed and the realised profit, summed over the trades."""
        return draw_profit(self.trades(horizon), ax)

    def to_html(self, path: str | os.PathLike[str] | None = None, title: str = "Backtest") -> str:
        """One page that needs no network. With `path`, it is also written there, whole or not at all."""
        from ._page import render

        page = render(self, title)
        if path is not None:
            with atomic_write(path) as stream:
                stream.write(page.encode())
        return page

    @property
    def _labels(self) -> dict[str, str]:
        return {name: _summary.label(name) for name in self._forecasts}

    def __repr__(self) -> str:
        return as_text(_summary.blocks(self, self.after))

    def _repr_html_(self) -> str:
        return as_html(_summary.blocks(self, self.after))
