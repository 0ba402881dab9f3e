"""Losses, and intervals for their means that allow for dependence within an event."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from .._common._arrays import Floats

FORECASTS = ("model", "recalibration", "price")
METRICS = ("log_loss", "brier", "calibration_error")
N_BINS = 10


def bins_of(probability: Floats, n_bins: int) -> NDArray[np.int64]:
    """Equal bins on [0, 1]. Rounding keeps a price on an edge in one bin, whatever arithmetic it went through."""
    return np.minimum(np.round(probability * n_bins, 9).astype(np.int64), n_bins - 1)


def losses(probability: Floats, outcome: Floats) -> dict[str, Floats]:
    """Each forecast's term in the mean of each metric."""
    residual = outcome - probability
    bins = bins_of(probability, N_BINS)
    return {
        "log_loss": -np.log(np.where(outcome == 1, probability, 1 - probability)),
        "brier": residual**2,
        # The mean of these is the expected calibration error, sum over bins of |sum of residuals| / n.
        "calibration_error": residual * np.sign(np.bincount(bins, residual))[bins],
    }


def margin(deviations: Floats, events: NDArray[Any]) -> float:
    """Half the 95% interval of a mean, from its terms' deviations: Student's t on the events' sums."""
    sums = np.bincount(pd.factorize(events)[0], deviations)
    if len(sums) < 2:
        return np.inf
    se = np.sqrt(len(sums) / (len(sums) - 1) * (sums**2).sum()) / len(deviations)
    return float(stdtrit(len(sums) - 1, 0.975) * se)


def mean_interval(values: Floats, events: NDArray[Any]) -> tuple[float, float, float]:
    mean = float(values.mean())
    half = margin(values - mean, events)
    return mean, mean - half, mean + half


def ratio_interval(ours: Floats, theirs: Floats, events: NDArray[Any]) -> tuple[float, float, float]:
    """The ratio of paired means, with the delta method's interval for its logarithm."""
    if min(ours.mean(), theirs.mean()) <= 0:
        return np.nan, np.nan, np.nan
    ratio = float(ours.mean() / theirs.mean())
    factor = float(np.exp(min(margin(ours / ours.mean() - theirs / theirs.mean(), events), 700)))
    return ratio, ratio / factor, ratio * factor


def reliability(probability: Floats, outcome: Floats, events: NDArray[Any], repeats: int, n_bins: int) -> pd.DataFrame:
    """A row for each bin in use. The interval is Wilson's, at the size that independent markets would need to
    give the clustered variance; that size lies between the bin's events and its markets."""
    table = pd.DataFrame({"bin": bins_of(probability, n_bins), "p": probability, "y": outcome, "event": events})
    rows = {}
    for number, part in table.groupby("bin"):
        frequency = part["y"].mean()
        sums = (part["y"] - frequency).groupby(part["event"]).sum()
        variance = (sums**2).sum() / len(part) ** 2
        markets = len(part) / repeats
        size = frequency * (1 - frequency) / variance if variance > 0 else len(sums)
        pull = 1.959964**2 / min(size, markets)
        half = np.sqrt(pull * (frequency * (1 - frequency) + pull / 4))
        lower, upper = np.clip((frequency + pull / 2 + np.array([-half, half])) / (1 + pull), 0, 1)
        rows[number] = (part["p"].mean(), frequency, min(lower, frequency), max(upper, frequency), markets)
    return pd.DataFrame.from_dict(rows, "index", columns=["probability", "frequency", "lower", "upper", "n_markets"])
