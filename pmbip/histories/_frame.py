"""From every accepted form of `X` to the packed arrays that the core reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Floats, Integers, Ragged, list_column, market_at, pandas_dtype, ragged, sigmoid
from . import _optional
from ._contracts import Contracts, contracts_of, warn_of_contradictions
from ._outside import outside_lists, require_outside

# A pandas or polars frame or a dict with list columns, a sequence of (T + 1, 2) arrays or frames, or a 3-D array.
Histories: TypeAlias = Any
OutcomePrior: TypeAlias = float | str
OnError: TypeAlias = Literal["raise", "status"]

# In a frame of one market's bars, these columns describe the market.
_OF_THE_MARKET = ("market_id", *_optional.SCHEDULE, "event_id", "event_kind", "lower", "upper", "step")


@dataclass(frozen=True)
class Packed:
    """Checked histories, ready for the core."""

    core: _core.Histories
    index: "pd.Index[Any]"
    #: The bars of each market.
    lengths: Integers
    #: What is wrong, by row position. Empty unless ``on_error="status"``.
    faults: dict[int, str]
    #: None if every market is read alone.
    contracts: Contracts | None = None

    def warn(self, statuses: NDArray[Any]) -> None:
        """Of the events whose prices contradict their kind, given each market's status."""
        if self.contracts is not None:
            warn_of_contradictions(self.contracts.labels, self.contracts.codes, statuses)

    def __len__(self) -> int:
        return len(self.index)


def as_frame(X: Histories) -> pd.DataFrame:
    """Any accepted form of histories as a pandas frame with list columns. Quotes alone gain their mid as a price."""
    if isinstance(X, pd.DataFrame):
        frame = X
    elif isinstance(X, Mapping):
        frame = pd.DataFrame({name: list(column) for name, column in X.items()})
    elif isinstance(X, pd.Series) and {"price", "log_odds"} & set(X.index):
        raise ValueError("X is one row of a frame; keep it a frame, as with X.iloc[[0]] or X.loc[[market]]")
    elif isinstance(X, pa.Table) or hasattr(X, "to_arrow"):
        table = X if isinstance(X, pa.Table) else X.to_arrow()
        frame = table.to_pandas(types_mapper=pandas_dtype)
    elif isinstance(X, np.ndarray) and X.ndim == 3 and X.shape[2] == 2:
        lengths = np.full(len(X), X.shape[1])
        columns = {name: X[..., i].astype(float).ravel() for i, name in enumerate(("price", "volume"))}
        frame = pd.DataFrame({name: list_column(values, lengths) for name, values in columns.items()})
    elif isinstance(X, np.ndarray) and X.ndim == 2 and X.size and np.ndim(X[0, 0]) == 1:  # As from a ColumnTransformer.
        if X.shape[1] > 2:
            raise ValueError(
                f"X has lost the names of its {X.shape[1]} columns; keep only price and volume, or give a "
                'ColumnTransformer verbose_feature_names_out=False and set_output(transform="pandas")'
            )
        frame = pd.DataFrame(X, columns=["price", "volume"][: X.shape[1]])
    elif isinstance(X, tuple) and len(X) == 2 and isinstance(X[1], pd.Series):
        raise TypeError("X is the pair (X, y); unpack it, as in X, y = pmbip.read_markets(...)")
    elif isinstance(X, Sequence | np.ndarray | pd.Series) and not isinstance(X, str):
        rows = [_split_history(history, position) for position, history in enumerate(X)]
        frame = pd.DataFrame(
            rows, columns=None if rows else ["price"], index=X.index if isinstance(X, pd.Series) else None
        )
    else:
        raise TypeError(
            "X must be a frame with list columns 'price' and 'volume', or a sequence of (T + 1, 2) arrays, "
            f"not {type(X).__name__}; pmbip.read_histories reads files"
        )
    frame = _optional.with_timestamps(frame)
    if "price" not in frame and "log_odds" not in frame:
        if {"bid", "ask"} <= (quotes := _optional.quotes(frame)).keys():
            return frame.assign(price=_optional.mids(quotes["bid"], quotes["ask"], frame.index))
        raise ValueError(
            f"X needs a list column 'price' or 'log_odds', but has the columns {list(frame.columns)}; "
            "pmbip.read_histories reads other tables, and an analyzer keeps the histories with passthrough=True"
        )
    return frame


def market_index(frame: pd.DataFrame) -> "pd.Index[Any]":
    """The index of results: X's column ``market_id`` if it has one, and else its index."""
    if "market_id" in frame and "market_id" not in frame.index.names:
        return frame[["market_id"]].set_index("market_id").index
    return frame.index


def _split_history(history: Any, position: int) -> dict[str, Any]:
    if {"price", "log_odds"} & set(getattr(history, "columns", ())):
        columns = {name: np.asarray(history[name]) for name in history.columns}
        lists = {
            name: values
            for name, values in columns.items()
            if name in {"price", "log_odds", "volume", "bid", "ask", "time"}
            or (values.dtype.kind in "biuf" and name not in _OF_THE_MARKET)
        }
        return lists | {name: columns[name][0] for name in _OF_THE_MARKET if len(columns.get(name, ()))}
    values = np.asarray(history)
    if values.ndim != 2 or values.shape[1] != 2:
        raise ValueError(
            f"market {position}: a history must have shape (T + 1, 2), for price and volume, not {values.shape}; "
            "pass a single history as [history], and prices alone as {'price': [prices]}"
        )
    return {"price": values[:, 0], "volume": values[:, 1]}


def price_lists(frame: pd.DataFrame) -> Ragged:
    """Each market's prices, from its log-odds where X has those."""
    if "log_odds" not in frame:
        return ragged(frame["price"])
    levels = ragged(frame["log_odds"])
    return levels._replace(values=sigmoid(levels.values))


def last_prices(frame: pd.DataFrame) -> Floats:
    """Of histories that `pack` has checked."""
    prices = price_lists(frame)
    return prices.values[prices.stops - 1]


def priors_of(frame: pd.DataFrame, outcome_prior: OutcomePrior) -> Floats | None:
    if isinstance(outcome_prior, str) and outcome_prior == "first_price":
        return None
    if isinstance(outcome_prior, str) and outcome_prior in frame:
        return frame[outcome_prior].to_numpy(float, na_value=np.nan)
    if isinstance(outcome_prior, Real) and 0 < float(outcome_prior) < 1:
        return np.full(len(frame), float(outcome_prior))
    raise ValueError(
        "outcome_prior must be 'first_price', a probability strictly between 0 and 1, or a column of X, "
        f"not {outcome_prior!r}"
    )


def _covariates(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Ragged]:
    if missing := [name for name in names if name not in frame and len(frame)]:
        raise ValueError(
            f"the model reads the covariate {missing[0]!r}, but X has the columns {list(frame.columns)}; "
            f"the readers carry it with keep=[{missing[0]!r}]"
        )
    return {name: ragged(frame[name]) for name in names if name in frame}


def list_columns(frame: pd.DataFrame, covariates: Sequence[str]) -> dict[str, Ragged]:
    """Those that the core reads."""
    level = "log_odds" if "log_odds" in frame else "price"
    lists = {name: ragged(frame[name]) for name in (level, "volume") if name in frame}
    bars = lists[level].stops - lists[level].starts
    return lists | _optional.quotes(frame) | _optional.times(frame, bars) | _covariates(frame, covariates)


def pack(
    X: Histories,
    outcome_prior: OutcomePrior = "first_price",
    on_error: OnError = "raise",
    covariates: Sequence[str] = (),
    *,
    events: bool = False,
    outside: Sequence[str] = (),
) -> Packed:
    """Checks `X` and lays it out for the core, with these covariates and outside forecasts and, if asked, its events.

    An error names the market, period and value.
    """
    if on_error not in {"raise", "status"}:
        raise ValueError(f"on_error must be 'raise' or 'status', not {on_error!r}")
    frame = as_frame(X)
    lists = list_columns(frame, covariates)
    _, starts, stops = lists.get("log_odds") or lists["price"]
    bars = stops - starts
    index = market_index(frame)
    contracts = contracts_of(frame, index) if events else None
    priors, schedule = priors_of(frame, outcome_prior), _optional.schedule(frame)
    require_outside(frame, outside)
    columns = None if contracts is None else contracts.columns
    core = _core.Histories(len(frame), lists, priors, schedule, columns, outside_lists(frame, outside, lists))
    faults = core.faults()
    if faults and on_error == "raise":
        position, fault = next(iter(faults.items()))
        others = f" ({len(faults) - 1} more markets have faults)" if len(faults) > 1 else ""
        raise ValueError(f"{market_at(index, [position])}: {fault}{others}")
    return Packed(core, index, bars, faults, contracts)
