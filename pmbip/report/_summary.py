"""The table of all markets."""

import numpy as np
import pandas as pd
from scipy.special import expit

from .. import _core
from .._common._arrays import Floats
from ..histories._frame import price_lists
from ..models._source import Source
from . import _words

#: How much a jump in the price counts toward being notable, against a departure of the same size from the price.
_JUMP_WEIGHT = 0.2


def _largest_jumps(frame: pd.DataFrame) -> Floats:
    values, starts, stops = price_lists(frame)
    with np.errstate(invalid="ignore"):
        jumps = np.abs(np.diff(values, prepend=0, append=0))
    jumps[starts] = jumps[stops] = 0
    return np.asarray(np.maximum.reduceat(jumps, starts))


def summarise(frame: pd.DataFrame, evidence: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A row for each market, indexed by its position."""
    price, log_bf, error = (evidence[name].to_numpy() for name in ("last_price", "log_bf", "log_bf_se"))
    last = _core.price_to_log_odds(price)
    log_odds = _core.price_to_log_odds(evidence["prior"].to_numpy()) + log_bf

    def estimate(posterior_log_odds: Floats) -> Floats:
        if source.forecaster is None:
            return np.asarray(expit(posterior_log_odds))
        return np.asarray(_core.forecast(source.forecaster, posterior_log_odds, last))

    table = pd.DataFrame({"id": evidence.index.to_flat_index(), "n_periods": evidence["n_periods"].to_numpy()})
    table["title"] = [title if isinstance(title, str) else "" for title in frame.get("title", [""] * len(frame))]
    table["price"], table["log_odds"], table["log_bf"] = price, log_odds, log_bf
    table["estimate"] = evidence["posterior" if source.forecaster is None else "probability"].to_numpy()
    table["low"], table["high"] = np.sort([estimate(log_odds + side * error) for side in (-2, 2)], axis=0)
    table["difference"] = table["estimate"] - price
    # What an estimator would say from the last price alone is no merit of the history.
    table["added"] = table["estimate"] - (price if source.forecaster is None else estimate(last))
    table["status"] = evidence["status"].to_numpy()
    if "read_error" in frame:
        faults = frame["read_error"].to_numpy()
        table.loc[pd.notna(faults), "status"] = [f"invalid: {fault}" for fault in faults[pd.notna(faults)]]
    table["jump"] = _largest_jumps(frame)
    verdicts = [_words.verdict(market) for market in table.itertuples()]
    table["kind"], table["verdict"] = np.array(verdicts, dtype=object).reshape(-1, 2).T
    departs = table["kind"].isin(["higher", "lower"])  # These come first.
    table["notability"] = departs + table["added"].abs() + _JUMP_WEIGHT * table["jump"]
    return table
