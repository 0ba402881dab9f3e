"""New bars for live markets, laid out for the core."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import _core
from .._common._arrays import Floats, Integers, Ragged, market_at
from . import _optional
from ._contracts import Contracts, contracts_of
from ._frame import OutcomePrior, as_frame, list_columns, market_index, priors_of
from ._outside import outside_by_row, outside_lists

FEE_COLUMNS = ["venue", "fee_rate", "fee_exponent"]


class Update(NamedTuple):
    #: Of the markets that have bars: among the known ones, and then among `new_ids`.
    positions: Integers
    bars: _core.Histories
    new_ids: "pd.Index[Any]"
    new_priors: Floats | None
    new_contracts: Contracts | None


def _numbers(column: "pd.Series[Any]") -> Floats:
    try:
        if column.name == "time":
            return _optional.moments_in_seconds(column)
        return column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the column {column.name!r} must hold {'times' if column.name == 'time' else 'numbers'}: {error}"
        ) from None


def _bar_columns(frame: pd.DataFrame, covariates: Sequence[str]) -> dict[str, Floats]:
    names = ["log_odds" if "log_odds" in frame else "price", "volume", *_optional.QUOTES, "time", *covariates]
    columns = {name: _numbers(frame[name]) for name in names if name in frame}
    if names[0] not in columns:
        if not {"bid", "ask"} <= columns.keys():
            raise ValueError(
                f"new bars need a column 'price', 'log_odds', or 'bid' and 'ask', not {list(frame.columns)}"
            )
        columns["price"] = (columns["bid"] + columns["ask"]) / 2
    return columns


def id_kind(ids: "pd.Index[Any]") -> str:
    """ "string" or "integer"."""
    if ids.hasnans:
        raise ValueError("every bar needs a market_id")
    if ids.inferred_type not in {"string", "integer"}:
        raise ValueError(f"market ids must be all text or all integers, not {ids.inferred_type}")
    return ids.inferred_type


def find_markets(live: _core.LiveMarkets, ids: "pd.Index[Any]") -> Integers:
    """The position of each id, or -1. The core holds ids as text."""
    texts = pa.array(ids).cast(pa.large_string())
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return live.find(np.frombuffer(data or b"", np.uint8), starts)


def to_frame(given: Any) -> pd.DataFrame:
    """A pandas or polars frame, an Arrow table, or a dict of columns or of one row's values."""
    if not isinstance(given, Mapping):
        return given if isinstance(given, pd.DataFrame) else pd.DataFrame(given.to_pandas())
    if all(map(pd.api.types.is_scalar, given.values())):
        return pd.DataFrame(given, index=[0])
    frame = pd.DataFrame(
        {name: list(cells) if getattr(cells, "ndim", 1) > 1 else cells for name, cells in given.items()}
    )
    if isinstance(given.get("event_id"), list):  # Beside a missing id, pandas would round large integers to floats.
        frame["event_id"] = pd.Series(given["event_id"], frame.index, object)
    return frame


def bar_frame(given: Any) -> tuple[pd.DataFrame, "pd.Index[Any]"]:
    """New bars as a frame, and each row's market."""
    frame = to_frame(given)
    ids = market_index(frame)
    if isinstance(ids.dtype, pd.CategoricalDtype):
        ids = ids.astype(ids.dtype.categories.dtype)
    if len(frame) and ids.name is None and isinstance(ids, pd.RangeIndex):
        raise ValueError("new bars need a market_id, as a column or as the index")
    return frame, ids


def fee_terms(frame: pd.DataFrame, ids: "pd.Index[Any]", new_ids: "pd.Index[Any]") -> dict[str, list[Any]]:
    """What the first row of each new market says of its fee."""
    if not len(new_ids) or not any(name in frame for name in FEE_COLUMNS):
        return {}
    firsts = frame.reindex(columns=FEE_COLUMNS).set_axis(ids)[~ids.duplicated()].loc[new_ids]
    terms = firsts.astype({"venue": "string", "fee_rate": float, "fee_exponent": float}).fillna({"venue": ""})
    return dict(zip(map(str, new_ids.tolist()), terms.to_numpy().tolist(), strict=True))


def read_update(
    frame: pd.DataFrame,
    ids: "pd.Index[Any]",
    live: _core.LiveMarkets,
    outcome_prior: OutcomePrior,
    covariates: Sequence[str],
    outside: Sequence[str],
) -> Update:
    """From a table with a row for each bar, or from histories."""
    positions = find_markets(live, ids)
    unknown = np.flatnonzero(positions < 0)
    new_ids, priors, contracts = ids[:0], None, None
    if len(unknown):
        codes, _ = ids[unknown].factorize()
        positions[unknown] = len(live) + codes
        first_rows = unknown[np.unique(codes, return_index=True)[1]]
        new_ids, new_rows = ids[first_rows], frame.iloc[first_rows]
        priors, contracts = priors_of(new_rows, outcome_prior), contracts_of(new_rows, new_ids)

    schedule = _optional.schedule(frame)
    if any(_optional.holds_lists(frame[name]) for name in ("price", "log_odds", "bid") if name in frame):
        if not ids.is_unique:
            raise ValueError(f"{market_at(ids, ids.duplicated())} has two rows of histories")
        lists = list_columns(as_frame(frame), covariates)
        _, starts, stops = lists.get("log_odds") or lists["price"]
        if (empty := starts == stops).any():
            raise ValueError(f"{market_at(ids, empty)}: the history has no prices")
        forecasts = outside_lists(frame, outside, lists)
    else:
        columns = _bar_columns(frame, covariates)
        by_row = outside_by_row(frame, outside, columns.get("time"))
        counts = np.ones(len(positions), np.int64)
        if not (np.diff(positions) > 0).all():
            bits = len(counts).bit_length()  # With the row in the low bits, a plain sort is stable and far quicker.
            keys = np.sort((positions << bits) + np.arange(len(counts)))
            positions, order = keys >> bits, keys & ((1 << bits) - 1)
            columns = {name: values[order] for name, values in columns.items()}
            by_row = {name: values[order] for name, values in by_row.items()}
            firsts = np.flatnonzero(np.diff(positions, prepend=-1))
            positions, counts = positions[firsts], np.diff(firsts, append=len(order))
            schedule = {name: np.fmax.reduceat(times[order], firsts) for name, times in schedule.items()}
        stops = np.cumsum(counts)
        starts = stops - counts
        lists = {name: Ragged(values, starts, stops) for name, values in columns.items()}
        forecasts = {name: Ragged(values, starts, stops) for name, values in by_row.items()}
    bars = _core.Histories(len(positions), lists, None, schedule, outside=forecasts)
    return Update(positions, bars, new_ids, priors, contracts)
