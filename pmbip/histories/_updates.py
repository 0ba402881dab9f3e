"""New bars for live markets, laid out for the core."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._common._arrays import Floats, Integers, Ragged, market_at
from . import _optional
from ._frame import OutcomePrior, as_frame, list_columns, market_index, priors_of


class Update(NamedTuple):
    #: Of the markets that have bars: among the known ones, and then among `new_ids`.
    positions: Integers
    bars: _core.Histories
    new_ids: "pd.Index[Any]"
    new_priors: Floats | None
    #: The first row of each new market; None if there is none.
    new_rows: pd.DataFrame | None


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
    names = ["log_odds" if "log_odds" in frame else "price", "volume", "bid", "ask", "time", *covariates]
    columns = {name: _numbers(frame[name]) for name in names if name in frame}
    if names[0] not in columns:
        if not {"bid", "ask"} <= columns.keys():
            raise ValueError(
                f"new bars need a column 'price', 'log_odds', or 'bid' and 'ask', not {list(frame.columns)}"
            )
        columns["price"] = (columns["bid"] + columns["ask"]) / 2
    return columns


def _find(ids: "pd.Index[Any]", known: "pd.Index[Any]") -> Integers:
    """pandas keeps its hash table, but makes a Python object of each text id. Arrow does neither, and wins on many."""
    if len(ids) * 10 > len(known) and all(isinstance(index.dtype, pd.StringDtype) for index in (ids, known)):
        return np.array(pc.index_in(pa.array(ids.array), pa.array(known.array)).fill_null(-1), np.int64)
    return known.get_indexer(ids).astype(np.int64)


def _locate(ids: "pd.Index[Any]", known: "pd.Index[Any]") -> tuple[Integers, "pd.Index[Any]"]:
    """The position of each id among the known ones, which the new ones follow; and those new ones."""
    if len(ids) == len(known) and ids.equals(known):
        return np.arange(len(ids)), ids[:0]
    positions = _find(ids, known)
    unknown = positions < 0
    codes, distinct = ids[unknown].factorize()
    new = pd.Index(distinct)
    if (codes < 0).any():
        raise ValueError("every bar needs a market_id")
    kinds = {index.inferred_type for index in (known, new) if len(index)}
    if len(kinds) > 1 or not kinds <= {"string", "integer"}:
        raise ValueError(f"market ids must be all text or all integers, not {' and '.join(sorted(kinds))}")
    positions[unknown] = len(known) + codes
    return positions, new


def read_update(given: Any, known: "pd.Index[Any]", outcome_prior: OutcomePrior, covariates: Sequence[str]) -> Update:
    """From a table with a row for each bar, or from histories."""
    if isinstance(given, Mapping):
        frame = pd.DataFrame(given, index=[0] if all(map(pd.api.types.is_scalar, given.values())) else None)
    else:
        frame = given if isinstance(given, pd.DataFrame) else pd.DataFrame(given.to_pandas())
    ids = market_index(frame)
    if isinstance(ids.dtype, pd.CategoricalDtype):
        ids = ids.astype(ids.dtype.categories.dtype)
    if len(frame) and ids.name is None and isinstance(ids, pd.RangeIndex):
        raise ValueError("new bars need a market_id, as a column or as the index")
    positions, new_ids = _locate(ids, known)
    first_rows = np.flatnonzero(positions >= len(known))
    first_rows = first_rows[np.unique(positions[first_rows], return_index=True)[1]]
    new_rows = frame.iloc[first_rows] if len(new_ids) else None
    priors = None if new_rows is None else priors_of(new_rows, outcome_prior)

    if any(_optional.holds_lists(frame[name]) for name in ("price", "log_odds", "bid") if name in frame):
        if not ids.is_unique:
            raise ValueError(f"{market_at(ids, ids.duplicated())} has two rows of histories")
        lists = list_columns(as_frame(frame), covariates)
        _, starts, stops = lists.get("log_odds") or lists["price"]
        if (empty := starts == stops).any():
            raise ValueError(f"{market_at(ids, empty)}: the history has no prices")
    else:
        columns = _bar_columns(frame, covariates)
        counts = np.bincount(positions, minlength=1)
        if counts.max() > 1:
            order = np.argsort(positions, kind="stable")
            columns = {name: values[order] for name, values in columns.items()}
            positions = np.flatnonzero(counts)
        stops = np.cumsum(counts[positions])
        starts = stops - counts[positions]
        lists = {name: Ragged(values, starts, stops) for name, values in columns.items()}
    return Update(positions, _core.Histories(len(positions), lists, None, None), new_ids, priors, new_rows)
