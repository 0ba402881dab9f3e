"""Losses, and intervals and tests for them that allow for dependence within a day or an event."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr, rel_entr, stdtrit

from .._common._arrays import Floats

#: The forecasts that a backtest may hold, and their names in a sentence.
FORECASTS = {
    "model": "the model",
    "market_alone": "the model without outside forecasts",
    "recalibration": "recalibration alone",
    "price": "the last price",
    "mid": "the quote mid",
}
N_BINS = 10
Columns: TypeAlias = pd.DataFrame | dict[str, NDArray[Any]]
_Z = 1.959964
#: A regression on log-odds clips prices to this distance from 0 and 1.
_CLIP, _NEWTON_STEPS = 0.001, 50


class Interval(NamedTuple):
    estimate: float
    lower: float
    upper: float

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.estimate, f"{name}_lower": self.lower, f"{name}_upper": self.upper}


def bins_of(probability: Floats, n_bins: int) -> NDArray[np.int64]:
    """Equal bins on [0, 1]. Rounding keeps a price on an edge in one bin, whatever arithmetic it went through."""
    return np.minimum(np.round(probability * n_bins, 9).astype(np.int64), n_bins - 1)


def _calibration_error(probability: Floats, outcome: Floats) -> Floats:
    """The mean of these is the expected calibration error, the sum over bins of |sum of residuals| / n."""
    residual, bins = outcome - probability, bins_of(probability, N_BINS)
    return np.asarray(residual * np.sign(np.bincount(bins, residual))[bins])


#: Each forecast's term in the mean of each metric.
LOSSES: dict[str, Callable[[Floats, Any], Floats]] = {
    "log_loss": lambda probability, outcome: -np.log(np.where(outcome == 1, probability, 1 - probability)),
    "brier": lambda probability, outcome: (outcome - probability) ** 2,
    "calibration_error": _calibration_error,
}


def divergence(truth: Floats, probability: Floats) -> Floats:
    """Kullback and Leibler's, of a forecast from another probability."""
    return np.asarray(rel_entr(truth, probability) + rel_entr(1 - truth, 1 - probability))


class Sample:
    """Forecasts, each of a market in an independent cluster. A market's forecasts are in time order."""

    def __init__(self, rows: Columns) -> None:
        self.markets, self.events, self.clusters = (
            pd.factorize(np.asarray(rows[name]))[0] for name in ("row", "event", "cluster")
        )
        self.n_markets, self.n_events = self.markets.max() + 1, self.events.max() + 1
        sizes = np.bincount(self.clusters)
        self.n_clusters = len(sizes)
        #: As many equal clusters would make a mean as precise (Kish's effective size).
        self.n_effective = float(sizes.sum() ** 2 / (sizes**2).sum())
        self.student = float(stdtrit(self.n_effective - 1, 0.975)) if self.n_effective > 1.5 else np.inf

    def margin(self, deviations: Floats, unseen: float = 0) -> float:
        """Half the 95% interval of a mean, from its terms' deviations: Student's t on the clusters' sums.

        `unseen` is added to the variance of their total.
        """
        if np.isinf(self.student):
            return np.inf
        variance = (np.bincount(self.clusters, deviations) ** 2).sum() * self.n_effective / (self.n_effective - 1)
        return self.student * float(np.sqrt(variance + unseen)) / len(deviations)

    def mean(self, values: Floats, unseen: float = 0) -> Interval:
        mean = float(values.mean())
        half = self.margin(values - mean, unseen)
        return Interval(mean, mean - half, mean + half)

    def ratio(self, ours: Floats, theirs: Floats, unseen: float = 0) -> Interval:
        """The ratio of paired means, with the delta method's interval for its logarithm."""
        top, bottom = float(ours.mean()), float(theirs.mean())
        if min(top, bottom) <= 0:
            return Interval(np.nan, np.nan, np.nan)
        half = self.margin(ours / top - theirs / bottom, unseen / (top * bottom))
        return Interval(top / bottom, *(top / bottom * np.exp([-half, half if half < 700 else np.inf])))

    def unseen_upsets(self, stakes: Floats, probability: Floats) -> float:
        """The variance that two more upsets would add, where an outcome changes each term by its stake.

        A sample with no upset has next to no variance of its own. This is the idea of Agresti and Coull's interval.
        """
        weights = self._by_market(probability * (1 - probability))
        return 2 * float(np.average(np.bincount(self.markets, stakes) ** 2, weights=weights if weights.any() else None))

    def expected_upsets(self, probability: Floats) -> float:
        """How many events should go against the favourite, by the most doubtful contract of each."""
        doubts = np.zeros(self.n_events)
        np.maximum.at(doubts, self.events, self._by_market(np.minimum(probability, 1 - probability))[self.markets])
        return float(doubts.sum())

    def p_value(self, stakes: Floats, probability: Floats, outcome: Floats) -> float:
        """How often bets of these stakes would win as much, if outcomes were drawn from `probability`.

        The winnings, the sum of stake (outcome - probability), then have mean 0. Along a history the probability is a
        martingale, so a market with the running stake D has the variance sum (D_t^2 - D_(t-1)^2) p_t (1 - p_t).
        That is too small for a longshot that came in, so the markets' own squared winnings serve if they are larger.
        Both are then widened by as much as the winnings within a cluster go together.
        """
        held = pd.Series(stakes).groupby(self.markets).cumsum().to_numpy()
        drawn = np.bincount(self.markets, stakes * (2 * held - stakes) * probability * (1 - probability)).clip(0).sum()
        winnings = stakes * (outcome - probability)
        alone, together = ((np.bincount(codes, winnings) ** 2).sum() for codes in (self.markets, self.clusters))
        if alone == 0:
            return 1.0
        return float(ndtr(-winnings.sum() / np.sqrt(max(drawn, alone) * max(together / alone, 1))))

    def _by_market(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.markets, values) / np.bincount(self.markets))


def compare(sample: Sample, ours: Floats, theirs: Floats, outcome: Floats, metric: str) -> tuple[Interval, Interval]:
    """The difference and the ratio of two forecasts' mean losses."""
    loss, unseen = LOSSES[metric], 0.0
    if metric != "calibration_error":
        stakes = loss(ours, 1) - loss(ours, 0) - loss(theirs, 1) + loss(theirs, 0)
        unseen = sample.unseen_upsets(stakes, theirs)
    top, bottom = loss(ours, outcome), loss(theirs, outcome)
    return sample.mean(top - bottom, unseen), sample.ratio(top, bottom, unseen)


def calibration_line(sample: Sample, probability: Floats, outcome: Floats) -> tuple[Interval, Interval]:
    """The intercept and slope of a logistic regression on the log-odds (Cox 1958); NaN if they have no finite value.

    The intervals come from the jackknife over clusters, each left out by one Newton step. Unlike the usual sandwich,
    it allows for a few clusters with much leverage (MacKinnon, Nielsen and Webb 2023). A sample that lacks upsets
    shows too little variance, so the floor is that of one outcome for each market, drawn from the fitted line.
    """
    unknown = Interval(np.nan, np.nan, np.nan)
    x = logit(probability.clip(_CLIP, 1 - _CLIP))
    yes, no = x[outcome == 1], x[outcome == 0]
    if yes.min(initial=np.inf) >= no.max(initial=-np.inf) or no.min(initial=np.inf) >= yes.max(initial=-np.inf):
        return unknown, unknown
    design, line = np.stack([np.ones(len(x)), x]), np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        fitted = expit(line @ design)
        scores, weighted = design * (outcome - fitted), design * fitted * (1 - fitted)
        line += (step := np.linalg.pinv(weighted @ design.T) @ scores.sum(axis=1))
        if np.abs(step).max() < 1e-8:
            break
    else:
        return unknown, unknown
    terms = np.vstack([scores, (weighted[:, None] * design).reshape(4, -1)])
    sums = np.stack([np.bincount(sample.clusters, term) for term in terms], axis=1)
    without = (sums.sum(axis=0) - sums)[:, 2:].reshape(-1, 2, 2)
    shifts = (np.linalg.pinv(without) @ sums[:, :2, None])[..., 0]
    # Satterthwaite's degrees of freedom, which are few where a few clusters make up most of the variance.
    variances = (shifts**2).sum(axis=0)
    freedom = np.minimum(3 * variances**2 / np.maximum((shifts**4).sum(axis=0), 1e-300), sample.n_effective - 1)
    halves = stdtrit(freedom, 0.975) * np.sqrt(variances) if np.isfinite(sample.student) else np.full(2, np.inf)
    stakes = np.linalg.pinv(weighted @ design.T) @ design * np.sqrt(fitted * (1 - fitted))
    floors = np.sqrt([(np.bincount(sample.markets, part) ** 2).sum() for part in stakes])
    halves = np.maximum(halves, sample.student * floors)
    intercept, slope = (Interval(value, value - half, value + half) for value, half in zip(line, halves, strict=True))
    return intercept, slope


def reliability(probability: Floats, rows: Columns, n_bins: int) -> pd.DataFrame:
    """A row for each bin in use. The interval is Wilson's, at the size that independent markets would need to
    give the clustered variance (Korn and Graubard 1998).

    A size above the bin's effective count of clusters must allow for the error in that variance, and for a cluster
    that goes wholly against the price. It is at most the count of events.
    """
    facts = {name: np.asarray(rows[name]) for name in ("outcome", "cluster", "event", "row")}
    bins, found = bins_of(probability, n_bins), {}
    for number in np.unique(bins):
        part = np.flatnonzero(bins == number)
        sample, outcome = Sample({name: values[part] for name, values in facts.items()}), facts["outcome"][part]
        frequency = outcome.mean()
        deviations, spread = outcome - frequency, frequency * (1 - frequency)
        variance = (np.bincount(sample.clusters, deviations) ** 2).sum() / len(part) ** 2
        size = min(spread / variance if variance > 0 else np.inf, sample.n_effective)
        cautious = spread * (_Z / sample.margin(deviations, (len(part) / sample.n_effective) ** 2)) ** 2
        pull = _Z**2 / max(size, min(cautious, sample.n_events))
        half = np.sqrt(pull * (spread + pull / 4))
        lower, upper = np.clip((frequency + pull / 2 + np.array([-half, half])) / (1 + pull), 0, 1)
        bounds = min(lower, frequency), max(upper, frequency)
        found[number] = (probability[part].mean(), frequency, *bounds, sample.n_markets)
    return pd.DataFrame.from_dict(found, "index", columns=["probability", "frequency", "lower", "upper", "n_markets"])
