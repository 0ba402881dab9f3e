"""What a backtest found: tables, a verdict in words, and the reliability plot."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._common._extras import matplotlib
from .._common._pickles import public
from . import _scores as scores
from ._scores import FORECASTS, METRICS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PAIRS = (("model", "price"), ("model", "recalibration"), ("recalibration", "price"))
_LABELS = {"model": "Model", "recalibration": "Recalibrated price", "price": "Last price"}
#: With fewer events than this an interval is too rough to call a winner.
_FEWEST_EVENTS = 10


@public
class BacktestResult:
    """Held-out forecasts and their scores. ``print`` gives a summary in words.

    Intervals are 95%, paired by market and clustered by event. They take the fitted models as given, and events as
    independent, which the events of one election day are not.

    Attributes
    ----------
    scores : DataFrame
        By ``horizon`` and ``forecast`` (``model``, ``recalibration``, ``price``): ``log_loss``, ``brier`` and
        ``calibration_error`` (the mean gap between forecast and frequency in ten bins), each with ``_lower`` and
        ``_upper``; ``n_markets`` and ``n_events``.
    comparisons : DataFrame
        By ``horizon``, ``forecast``, ``baseline`` and ``metric``: the ``difference`` and the ``ratio``, each with
        ``_lower`` and ``_upper``. A ratio below 1 favours the forecast.
    predictions : DataFrame
        A row for each held-out forecast, indexed as X: ``horizon``, ``repeat``, ``fold``, ``row`` (its position in
        X), ``event`` (a code), ``outcome``, and the three probabilities of YES before clipping.
    """

    def __init__(self, predictions: pd.DataFrame, n_markets: int, clip: float) -> None:
        self.predictions = predictions
        self.clip = clip
        self._n_markets = n_markets
        levels, pairs = [], []
        for horizon in self.horizons:
            part = self._at(horizon)
            _, first, market = np.unique(part["row"], return_index=True, return_inverse=True)
            events = part["event"].to_numpy()[first]
            terms = {}
            for name in FORECASTS:
                level = {"horizon": horizon, "forecast": name}
                probability = part[name].to_numpy().clip(clip, 1 - clip)
                for metric, values in scores.losses(probability, part["outcome"].to_numpy()).items():
                    terms[name, metric] = np.bincount(market, values) / np.bincount(market)
                    level |= _columns(metric, np.maximum(scores.mean_interval(terms[name, metric], events), 0))
                levels.append(level | {"n_markets": len(events), "n_events": len(np.unique(events))})
            for name, baseline in _PAIRS:
                for metric in METRICS:
                    ours, theirs = terms[name, metric], terms[baseline, metric]
                    pairs.append(
                        {"horizon": horizon, "forecast": name, "baseline": baseline, "metric": metric}
                        | _columns("difference", scores.mean_interval(ours - theirs, events))
                        | _columns("ratio", scores.ratio_interval(ours, theirs, events))
                    )
        self.scores = pd.DataFrame(levels).set_index(["horizon", "forecast"])
        self.comparisons = pd.DataFrame(pairs).set_index(["horizon", "forecast", "baseline", "metric"])

    @property
    def horizons(self) -> list[Any]:
        return list(self.predictions["horizon"].unique())

    def verdict(self, horizon: Any = None) -> str:
        """In words, how the model's log loss compares with each baseline's. By default, at the first horizon."""
        horizon = self._known(horizon)
        few = self._at(horizon)["event"].nunique() < _FEWEST_EVENTS
        sentences = []
        for baseline, noun in (("price", "the last price"), ("recalibration", "recalibration alone")):
            row = self.comparisons.iloc[self.comparisons.index.tolist().index((horizon, "model", baseline, "log_loss"))]
            if few:
                finding = f"There are too few events to rank the model and {noun}"
            elif row["ratio_upper"] < 1:
                finding = f"The model beats {noun}"
            elif row["ratio_lower"] > 1:
                finding = f"The model is worse than {noun}"
            else:
                finding = f"The model is not clearly different from {noun}"
            interval = f"{row['ratio_lower']:.3f} to {row['ratio_upper']:.3f}"
            sentences.append(f"{finding}: log loss ratio {row['ratio']:.3f} ({interval}).")
        return "\n".join(sentences)

    def reliability(self, horizon: Any = None, n_bins: int = scores.N_BINS) -> pd.DataFrame:
        """By ``forecast`` and ``bin``: the mean ``probability``, the ``frequency`` of YES, and its interval."""
        if n_bins < 1:
            raise ValueError(f"n_bins must be at least 1, not {n_bins!r}")
        part = self._at(self._known(horizon))
        rest = part["outcome"].to_numpy(), part["event"].to_numpy(), part["repeat"].nunique(), n_bins
        tables = {name: scores.reliability(part[name].to_numpy(), *rest) for name in FORECASTS}
        return pd.concat(tables, names=["forecast", "bin"])

    def plot(self, horizon: Any = None, n_bins: int = scores.N_BINS, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability diagram. It needs matplotlib, which ``pmbip[plot]`` installs."""
        if ax is None:
            ax = matplotlib("pyplot").subplots(figsize=(5.5, 5.5), layout="constrained")[1]
        table = self.reliability(horizon, n_bins)
        ax.plot([0, 1], [0, 1], color="0.6", linestyle=":", label="Perfect calibration")
        for name, marker, layer in zip(FORECASTS, "os^", (4, 3, 2), strict=True):
            x, y, lower, upper, _ = table.xs(name).to_numpy().T
            (line,) = ax.plot(x, y, marker=marker, markersize=5, linewidth=1.2, label=_LABELS[name], zorder=layer)
            ax.vlines(x, lower, upper, color=line.get_color(), alpha=0.35, zorder=layer)
        ax.set(xlabel="Forecast probability of YES", ylabel="Share that resolved YES", aspect="equal")
        ax.set_title(f"Reliability, {_describe(self._known(horizon))}")
        ax.legend(loc="upper left", frameon=False)
        return ax

    def _known(self, horizon: Any) -> Any:
        if horizon is not None and horizon not in self.horizons:
            raise ValueError(f"the backtest has no horizon {horizon!r}; it has {self.horizons}")
        return self.horizons[0] if horizon is None else horizon

    def _at(self, horizon: Any) -> pd.DataFrame:
        return self.predictions.iloc[np.flatnonzero(self.predictions["horizon"] == horizon)]

    def __repr__(self) -> str:
        blocks = []
        for horizon in self.horizons:
            table = self.scores[self.scores.index.get_level_values("horizon") == horizon].droplevel("horizon")
            markets, events = table[["n_markets", "n_events"]].iloc[0]
            heading = f"Scored {markets} of {self._n_markets} markets, in {events} events; {_describe(horizon)}"
            numbers = table[list(METRICS)].rename_axis(index=None).to_string(float_format="{:.4f}".format)
            blocks.append(f"{heading}\n{numbers}\n{self.verdict(horizon)}")
        return "\n\n".join(blocks)


def _columns(name: str, interval: Any) -> dict[str, float]:
    return dict(zip((name, f"{name}_lower", f"{name}_upper"), interval, strict=True))


def _describe(horizon: Any) -> str:
    if isinstance(horizon, float | int | np.floating | np.integer) and not isinstance(horizon, np.timedelta64):
        return "whole histories" if horizon == 1 else f"first {100 * horizon:g}% of each history"
    return f"as of {horizon} before the event"
