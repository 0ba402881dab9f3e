"""The table of all markets."""

import numpy as np
import pandas as pd
from scipy.special import expit

from .. import _core
from .._common._arrays import Floats
from ..histories._frame import price_lists
from ..models._source import Source
from . import _words

#: Among markets with no departure and no episode, how much a jump counts against a difference from the price.
_JUMP_WEIGHT = 0.2
#: No estimate is shown as certain.
_LEAST = 1e-9


def _largest_jumps(frame: pd.DataFrame) -> Floats:
    values, starts, stops = price_lists(frame)
    with np.errstate(invalid="ignore"):
        jumps = np.abs(np.diff(values, prepend=0, append=0))
    jumps[starts] = jumps[stops] = 0
    return np.asarray(np.maximum.reduceat(jumps, starts))


def summarise(frame: pd.DataFrame, evidence: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A row for each market, indexed by its position."""
    price = evidence["last_price"].to_numpy()
    last = _core.price_to_log_odds(price)
    table = pd.DataFrame({"id": evidence.index.to_flat_index(), "n_periods": evidence["n_periods"].to_numpy()})
    table["title"] = [title if isinstance(title, str) else "" for title in frame.get("title", [""] * len(frame))]
    table["event"] = pd.Series(frame.get("event_id"), table.index, object)
    table["price"], table["log_bf"] = price, evidence["log_bf"].to_numpy()
    table["log_odds"] = _core.price_to_log_odds(evidence["prior"].to_numpy()) + table["log_bf"]
    estimate = "posterior" if source.forecaster is None else "probability"
    for name, column in {"estimate": estimate, "low": "fair_lower", "high": "fair_upper"}.items():
        table[name] = evidence[column].to_numpy().clip(_LEAST, 1 - _LEAST)

    def forecast(posterior_log_odds: Floats) -> Floats:
        if source.forecaster is None:
            return np.asarray(expit(posterior_log_odds))
        return np.asarray(expit(source.forecaster.calibrate(posterior_log_odds, last)))

    low, high = (forecast((table["log_odds"] + side * evidence["log_bf_se"].to_numpy()).to_numpy()) for side in (-2, 2))
    table["error"] = abs(high - low) / 2
    table["difference"] = table["estimate"] - price
    # What an estimator would say from the last price alone is no merit of the history.
    table["recalibration"] = 0.0 if source.forecaster is None else forecast(last) - price
    table["status"] = evidence["status"].to_numpy()
    if "read_error" in frame:
        faults = frame["read_error"].to_numpy()
        table.loc[pd.notna(faults), "status"] = [f"invalid: {fault}" for fault in faults[pd.notna(faults)]]
    table["jump"] = _largest_jumps(frame)
    verdicts = [_words.verdict(market) for market in table.itertuples()]
    table["kind"], table["verdict"] = np.array(verdicts, dtype=object).reshape(-1, 2).T
    return table


def departures(summary: pd.DataFrame) -> pd.DataFrame:
    """The markets whose estimate departs from the price, farthest first."""
    departing = summary[summary["kind"].isin(["higher", "lower"])]
    return departing.sort_values("difference", key=abs, ascending=False, kind="stable")


def by_notability(summary: pd.DataFrame, episodes: pd.DataFrame) -> pd.DataFrame:
    """The largest departures and the rarest episodes take turns. The markets that could not be used come last."""
    place = np.full(len(summary), np.inf)
    for rows in (departures(summary).index.to_numpy(), episodes["market_id"].unique().astype(np.int64)):
        place[rows] = np.minimum(place[rows], np.arange(len(rows)))
    rest = summary["difference"].abs() + _JUMP_WEIGHT * summary["jump"]
    return summary.iloc[np.lexsort((-rest, place, summary["kind"] == "invalid"))]


def by_event(markets: pd.DataFrame) -> pd.DataFrame:
    """Each event's contracts move up to join the first of them."""
    events, alone = markets["event"], markets["event"].isna().to_numpy()
    first = pd.Series(np.arange(len(markets))).groupby(pd.factorize(events)[0]).transform("min")
    return markets.iloc[np.argsort(np.where(alone, np.arange(len(markets)), first), kind="stable")]
