"""The markets that a report is about: a row of facts for each, and any one's bars."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._common._arrays import Floats, ragged, sigmoid
from ..histories._bars import bar_times
from ..histories._frame import price_lists
from ..histories._optional import quotes
from ..models._source import ModelSource, Source

#: No estimate is shown as certain.
_LEAST = 1e-9
#: The spans over which the page looks back and ahead.
SPANS = pd.to_timedelta(["10min", "1h", "6h", "1D", "7D", "30D"])


@dataclass(frozen=True)
class Markets:
    """Ids need not be unique, so both tables are indexed by each market's position in X."""

    #: The histories that could be used.
    frame: pd.DataFrame
    #: The columns of `summarise`, for every market.
    table: pd.DataFrame
    model: ModelSource
    source: Source
    #: The arguments that the analyses share.
    settings: dict[str, Any]
    #: `infer`, or the estimator's ``evidence``, for any histories.
    evaluate: Callable[..., pd.DataFrame]
    #: The axes that the pictures of histories share.
    spare: dict[Any, Any] = field(default_factory=dict)

    def bars(self, row: int) -> pd.DataFrame:
        """One market's ``price`` and ``volume``, and its ``time``, ``bid`` and ``ask`` where it has them."""
        history = self.frame.loc[row:row]
        price = price_lists(history).values
        volume = ragged(history["volume"]).values if "volume" in history else np.empty(0)
        sides = {name: side.values for name, side in quotes(history).items() if len(side.values)}
        volume = np.pad(np.nan_to_num(volume), (len(price) - len(volume), 0))
        bars = pd.DataFrame({"price": price, "volume": volume, **sides})
        times = _times(history, np.array([len(price)]), np.zeros(len(price), np.int64), np.arange(len(price)))
        if times is not None and times.is_monotonic_increasing:
            bars["time"], bars.attrs["is_daily"] = times, times.is_normalized
        return bars

    def siblings(self, row: int) -> pd.DataFrame:
        """The rows of `table` for the usable markets of this one's event, itself included."""
        table, event = self.table, self.table["event"]
        chosen: pd.Series[bool] = table["is_usable"] & ((event == event[row]) | (table.index == row))
        return table[chosen]

    def read_with(self, rows: "pd.Index[int]") -> pd.DataFrame:
        """The histories of these markets, and of the siblings that their estimates depend on."""
        together = self.table["is_read_together"][self.frame.index]
        events = self.table["event"][self.frame.index]
        needed = self.frame.index.isin(rows)
        return self.frame[needed | (together & events.isin(events[needed & together]))]


def one_for_each_event(table: pd.DataFrame) -> pd.DataFrame:
    """Siblings move together, so a short list names only the first of them."""
    return table[table["event"].isna() | ~table["event"].duplicated()]


def span_for(life: pd.Timedelta) -> pd.Timedelta:
    """A round span of time that is short beside a history this long."""
    return SPANS[max(int((life / 5 >= SPANS).sum()) - 1, 0)]


def _times(frame: pd.DataFrame, lengths: Any, rows: Any, bars: Any) -> pd.DatetimeIndex | None:
    times = bar_times(frame, lengths, rows, bars)
    is_dated = times is not None and pd.Index(times).inferred_type in {"datetime64", "date"}
    return pd.DatetimeIndex(times) if is_dated else None


def _history_facts(frame: pd.DataFrame) -> pd.DataFrame:
    values, starts, stops = price_lists(frame)
    lengths, rows = stops - starts, np.arange(len(frame))
    jumps = np.abs(np.diff(values, prepend=0))
    jumps[starts] = 0
    facts = pd.DataFrame({"jump": np.maximum.reduceat(jumps, starts), "volume": 0.0}, frame.index)
    if "volume" in frame:
        volume = ragged(frame["volume"])
        facts["volume"] = np.bincount(
            rows.repeat(volume.stops - volume.starts), np.nan_to_num(volume.values), len(rows)
        )
    for name, bars in {"first_time": 0 * rows, "last_time": lengths - 1}.items():
        times = _times(frame, lengths, rows, bars)
        facts[name] = pd.NaT if times is None else times
    return facts


def summarise(frame: pd.DataFrame, evidence: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A row for each market. Its ``error`` is two Monte Carlo standard errors of its ``estimate``."""
    price = evidence["last_price"].to_numpy()
    table = pd.DataFrame({"id": evidence.index.to_flat_index(), "price": price})
    table["title"] = [title if isinstance(title, str) else "" for title in frame.get("title", [""] * len(frame))]
    table["name"] = [title or str(market) for title, market in zip(table["title"], table["id"], strict=True)]
    table["event"] = pd.Series(frame.get("event_id"), table.index, object)
    table["is_read_together"] = table["event"].notna() & pd.Series(frame.get("event_kind"), table.index, object).notna()
    estimate = "posterior" if source.forecaster is None else "probability"
    for name, column in {"estimate": estimate, "low": "fair_lower", "high": "fair_upper"}.items():
        table[name] = evidence[column].to_numpy().clip(_LEAST, 1 - _LEAST)

    last = _core.price_to_log_odds(price)

    def forecast(posterior_log_odds: Floats) -> Floats:
        if source.forecaster is None:
            return sigmoid(posterior_log_odds)
        return sigmoid(source.forecaster.calibrate(posterior_log_odds, last))

    log_odds = _core.price_to_log_odds(evidence["prior"].to_numpy()) + evidence["log_bf"].to_numpy()
    low, high = (forecast(log_odds + side * evidence["log_bf_se"].to_numpy()) for side in (-2, 2))
    table["error"] = abs(high - low) / 2
    table["difference"] = table["estimate"] - price
    # What an estimator would say from the last price alone is no merit of the history.
    table["recalibration"] = 0.0 if source.forecaster is None else forecast(last) - price
    table["outside"] = table["estimate"] - forecast(log_odds) if source.outside else 0.0
    table["status"] = evidence["status"].to_numpy()
    if "read_error" in frame:
        faults = frame["read_error"].to_numpy()
        table.loc[pd.notna(faults), "status"] = [f"invalid: {fault}" for fault in faults[pd.notna(faults)]]
    table["is_usable"] = np.array([not status.startswith("invalid") for status in table["status"]], bool)
    usable = np.flatnonzero(table["is_usable"])
    return table.join(_history_facts(frame.set_axis(evidence.index).iloc[usable]).set_axis(usable))
