"""What a backtest found. Each table is computed when it is first asked for."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._common._atomic import atomic_write
from .._common._display import as_html, as_text
from .._common._pickles import public
from ..plots._backtest import draw_gain, draw_profit, draw_reliability
from . import _event_scores, _scores, _summary, _trades, _verdict
from ._design import Design
from ._horizons import ALL, describe
from ._scores import FORECASTS, LOSSES, N_BINS, Interval, Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Rows = Iterator[dict[str, Any]]


@public
class BacktestResult:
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

    def __init__(
        self,
        predictions: pd.DataFrame,
        n_markets: int,
        clip: float,
        design: Design | None = None,
        contracts: pd.DataFrame | None = None,
        forward: pd.DataFrame | None = None,
    ) -> None:
        self.predictions = predictions if "cluster" in predictions else predictions.assign(cluster=predictions["event"])
        self.forward_predictions = forward
        self.clip = clip
        self._n_markets = n_markets
        self._design = design or Design()
        self._contracts = contracts

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_design" not in state:  # Of version 0.1.0.
            BacktestResult.__init__(self, state.pop("predictions"), state["_n_markets"], state["clip"])
        vars(self).update(state)

    @cached_property
    def horizons(self) -> list[Any]:
        return [*[ALL] * self._design.is_along, *self.predictions["horizon"].unique().tolist()]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By ``forecast``: ``log_loss``, ``brier`` and ``calibration_error`` with bounds, and what was scored."""
        return self._scores(self.horizons)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """By ``forecast``, ``baseline`` and ``metric``: the ``difference`` and the ``ratio``, with bounds."""

        def rows(part: pd.DataFrame) -> _Rows:
            sample, outcome = Sample(part), part["outcome"].to_numpy()
            pairs = [("model", baseline) for baseline in self._baselines]
            for name, baseline in pairs + [("recalibration", "price")] * ("recalibration" in part):
                ours, theirs = self._clipped(part, name), self._clipped(part, baseline)
                for metric in LOSSES:
                    difference, ratio = _scores.compare(sample, ours, theirs, outcome, metric)
                    keys = {"forecast": name, "baseline": baseline, "metric": metric}
                    yield keys | difference.columns("difference") | ratio.columns("ratio")

        return self._by_horizon(rows, ["forecast", "baseline", "metric"], self.horizons)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """By ``baseline``, the hardest first: the verdict's ``finding`` on log loss, and the evidence for it."""
        return pd.concat(list(map(self._findings, self._judged)), keys=self._judged, names=["horizon"])

    @cached_property
    def later_scores(self) -> pd.DataFrame:
        """By ``baseline``: the ``ratio`` of the model's divergence from a later price to the baseline's.

        It detects a gain sooner than outcomes do, but is not log loss. For ``recalibration``, the later price is
        recalibrated too.
        """
        return self._later_scores(self.horizons)

    @cached_property
    def event_scores(self) -> pd.DataFrame:
        """By ``metric`` and ``forecast``: whole events' mean ``score``, and the ``ratio`` of the model's to it.

        The metrics are the multi-outcome ``log_score``, and for numeric events ``crps``, also as ``scaled_crps`` in
        gaps between strikes. It is empty unless X has ``event_kind``.
        """
        return self._event_scores(self.horizons)

    @cached_property
    def profit(self) -> pd.DataFrame:
        """``n_trades``, the ``claimed`` and the ``realised`` profit a contract with bounds, and the ``finding``."""
        rows = []
        for horizon in self._judged:
            ahead = self._forward_at(horizon)
            forward = None if ahead is None else _trades.make_trades(ahead, self._design)
            rows.append(_trades.summarise(self.trades(horizon), forward, self._design))
        return pd.DataFrame(rows, pd.Index(self._judged, name="horizon"))

    def trades(self, horizon: Any = None) -> pd.DataFrame:
        """Each trade in time order: ``side``, ``cost``, ``fee``, ``payout``, ``claimed`` and ``realised``."""
        return _trades.make_trades(self._at(self._known(horizon)), self._design)

    def verdict(self, horizon: Any = None) -> str:
        """In words, how the model's log loss compares with each baseline's. By default, at the first horizon."""
        horizon = self._known(horizon)
        findings = _summary.of_horizon(self.findings, horizon) if horizon in self._judged else self._findings(horizon)
        return "\n".join(_verdict.sentence(row, str(name), self._design.unit) for name, row in findings.iterrows())

    def reliability(self, horizon: Any = None, n_bins: int = N_BINS) -> pd.DataFrame:
        """By ``forecast`` and ``bin``: the mean ``probability``, the ``frequency`` of YES, and its interval."""
        if n_bins < 1:
            raise ValueError(f"n_bins must be at least 1, not {n_bins!r}")
        part = self._at(self._known(horizon))
        tables = {name: _scores.reliability(part[name].to_numpy(), part, n_bins) for name in self._forecasts}
        return pd.concat(tables, names=["forecast", "bin"])

    def plot(self, horizon: Any = None, n_bins: int = N_BINS, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability diagram."""
        title = f"Reliability, {describe(self._known(horizon))}"
        return draw_reliability(self.reliability(horizon, n_bins), self._labels, title, ax)

    def plot_gain(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the model's log loss over each baseline's, against the time left."""
        cuts = _summary.time_left(self)
        table = pd.concat([_summary.of_horizon(self.comparisons, cut) for cut in cuts])
        has_intervals = (self.findings["n_effective"].round() >= _verdict.FEWEST_CLUSTERS).all()
        columns = ["ratio", "ratio_lower", "ratio_upper"] if has_intervals else ["ratio"] * 3
        ratios = {name: table.loc[table.index.isin([("model", name, "log_loss")]), columns] for name in self._baselines}
        xlabel = "Median time left" if "hours_left" in self.predictions else "Share of the history left"
        return draw_gain(ratios, self._labels, list(cuts.values()), xlabel, ax)

    def plot_profit(self, horizon: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the claimed and the realised profit, summed over the trades."""
        return draw_profit(self.trades(horizon), ax)

    def to_html(self, path: str | os.PathLike[str] | None = None, title: str = "Backtest") -> str:
        """One page that needs no network. With `path`, it is also written there, whole or not at all."""
        page = _summary.page(self, title)
        if path is not None:
            with atomic_write(path) as stream:
                stream.write(page.encode())
        return page

    def __repr__(self) -> str:
        return as_text(_summary.blocks(self))

    def _repr_html_(self) -> str:
        return as_html(_summary.blocks(self))

    @property
    def _labels(self) -> dict[str, str]:
        return {name: _summary.label(name) for name in self._forecasts}

    @property
    def _forecasts(self) -> list[str]:
        return [name for name in FORECASTS if name in self.predictions]

    @property
    def _baselines(self) -> list[str]:
        return [name for name in ("price", "mid", "recalibration", "market_alone") if name in self.predictions]

    @property
    def _judged(self) -> list[Any]:
        """The horizons that get a verdict. One for each of many cuts would win somewhere by chance."""
        return [ALL] if self._design.is_along else self.horizons

    def _findings(self, horizon: Any) -> pd.DataFrame:
        part, forward = self._at(horizon), self._forward_at(horizon)
        rows = [_verdict.rank(part, forward, name, self.clip, self._design) for name in self._baselines]
        table = pd.DataFrame(rows, pd.Index(self._baselines, name="baseline"))
        return table.sort_values("ratio", ascending=False, kind="stable")

    def _claims_a_win(self) -> bool:
        return any((table["finding"] == "better").any() for table in (self.findings, self.profit))

    def _scores(self, horizons: list[Any]) -> pd.DataFrame:
        def rows(part: pd.DataFrame) -> _Rows:
            sample, outcome = Sample(part), part["outcome"].to_numpy()
            for name in self._forecasts:
                row: dict[str, Any] = {"forecast": name}
                for metric, loss in LOSSES.items():
                    mean = sample.mean(loss(self._clipped(part, name), outcome))
                    row |= Interval(*np.maximum(mean, 0)).columns(metric)
                yield row | {"n_markets": sample.n_markets, "n_events": sample.n_events}

        return self._by_horizon(rows, ["forecast"], horizons)

    def _later_scores(self, horizons: list[Any]) -> pd.DataFrame:
        def rows(part: pd.DataFrame) -> _Rows:
            if "later" not in part or (part := part[part["later"].notna()]).empty:
                return
            sample = Sample(part)
            counts = {"n_forecasts": len(part), "n_effective": sample.n_effective}
            for baseline in self._baselines:
                truth = self._clipped(part, "later_recalibrated" if baseline == "recalibration" else "later")
                ours, theirs = (_scores.divergence(truth, self._clipped(part, name)) for name in ("model", baseline))
                yield {"baseline": baseline} | sample.ratio(ours, theirs).columns("ratio") | counts

        return self._by_horizon(rows, ["baseline"], horizons)

    def _event_scores(self, horizons: list[Any]) -> pd.DataFrame:
        rows = partial(_event_scores.summarise, names=self._forecasts)
        return self._by_horizon(rows, ["metric", "forecast"], horizons, self._scored_events)

    @cached_property
    def _scored_events(self) -> pd.DataFrame:
        return _event_scores.score_events(self.predictions, self._contracts, self._forecasts, self.clip)

    def _by_horizon(
        self,
        rows: Callable[[pd.DataFrame], _Rows],
        levels: list[str],
        horizons: list[Any],
        table: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        found = [{"horizon": horizon} | row for horizon in horizons for row in rows(self._at(horizon, table))]
        return pd.DataFrame(found, columns=None if found else ["horizon", *levels]).set_index(["horizon", *levels])

    def _clipped(self, part: pd.DataFrame, name: str) -> Any:
        return part[name].to_numpy().clip(self.clip, 1 - self.clip)

    def _known(self, horizon: Any) -> Any:
        if horizon is not None and horizon not in self.horizons:
            raise ValueError(f"the backtest has no horizon {horizon!r}; it has {self.horizons}")
        return self.horizons[0] if horizon is None else horizon

    def _at(self, horizon: Any, table: pd.DataFrame | None = None) -> pd.DataFrame:
        table = self.predictions if table is None else table
        return table if horizon == ALL else table.iloc[np.flatnonzero(table["horizon"] == horizon)]

    def _forward_at(self, horizon: Any) -> pd.DataFrame | None:
        return None if self.forward_predictions is None else self._at(horizon, self.forward_predictions)
