"""Arrays, and the list columns that hold one for each market."""

from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from ._pickles import public

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

_LISTS = pa.large_list(pa.float64())
_ARRAYS = np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray


@public
class _ListDtype(pd.ArrowDtype):
    """Arrow lists that ``pandas.read_parquet`` can read back.

    ``to_parquet`` records ``str(dtype)``, and pandas cannot parse its own text for an Arrow list. Recorded as "object",
    the column comes back as arrays, with or without pmbip.
    """

    def __str__(self) -> str:
        return "object"

    def __eq__(self, other: object) -> bool:
        return pd.ArrowDtype(self.pyarrow_dtype) == other

    def __hash__(self) -> int:
        return hash(pd.ArrowDtype(self.pyarrow_dtype))

    @classmethod
    def construct_array_type(cls) -> Any:
        return _ListArray


@public
class _ListArray(pd.arrays.ArrowExtensionArray):
    @property
    def dtype(self) -> Any:
        plain: Any = super().dtype
        return pandas_dtype(plain.pyarrow_dtype) or plain

    def __setitem__(self, key: Any, value: Any) -> None:
        """pandas would take the list in ``X.at[market, "price"] = prices`` for the values of several cells."""
        if isinstance(key, Integral) and isinstance(value, list | tuple | np.ndarray):
            value = pa.scalar(list(value), self.dtype.pyarrow_dtype)
        super().__setitem__(key, value)


def pandas_dtype(kind: Any) -> pd.ArrowDtype | None:
    """The dtype of X's column of this Arrow type, as a ``types_mapper``. None leaves the choice to Arrow."""
    return _ListDtype(kind) if pa.types.is_nested(kind) else None


class Ragged(NamedTuple):
    """Market i has ``values[starts[i]:stops[i]]``."""

    values: Floats
    starts: Integers
    stops: Integers


def sigmoid(log_odds: ArrayLike) -> Floats:
    """SciPy's expit, for the commands that start without SciPy."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(np.negative(log_odds))))


def market_at(index: "pd.Index[Any]", chosen: Any) -> str:
    """How an error names the first of the chosen markets."""
    return f"market {index[chosen].tolist()[0]!r}"


def places(lengths: Integers) -> Integers:
    """Each value's position within its own list."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def list_lengths(lists: Any) -> Integers:
    """The lengths of Arrow lists. A missing list is empty."""
    if isinstance(lists, pa.ListArray | pa.LargeListArray) and not lists.null_count:
        offsets = lists.offsets.to_numpy()
        return np.asarray(offsets[1:] - offsets[:-1], np.int64)
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _to_arrow(column: "pd.Series[Any]") -> Any:
    if isinstance(column.dtype, pd.ArrowDtype):
        cells = column.array.__arrow_array__()
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
        if hasattr(cells, "sizes"):  # Arrow miscasts its views of lists.
            return pa.LargeListArray.from_arrays(np.append(0, list_lengths(cells).cumsum()), cells.flatten())
        return cells
    given = column.to_numpy(object)
    try:
        cells = pa.array(given, from_pandas=True)
    except (pa.ArrowException, TypeError):
        cells = pa.array(list(map(_plain, given)), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _plain(cell: Any) -> Any:
    """Within a list, Arrow reads neither pandas' arrays and periods nor NumPy's times in days, hours or minutes."""
    if isinstance(cell, list | tuple | _ARRAYS) and isinstance(next(iter(cell), None), pd.Period):
        cell = (pd.PeriodIndex(cell) + 1).start_time  # A bar's time is its end.
    if isinstance(cell, list | tuple) and cell and isinstance(cell[0], np.datetime64 | np.timedelta64):
        cell = np.array(cell)
    if not isinstance(cell, _ARRAYS):
        return cell
    return np.asarray(cell, f"{cell.dtype.kind}8[us]" if cell.dtype.kind in "mM" else None)


def as_lists(column: "pd.Series[Any]") -> Any:
    """The column as one Arrow array of lists, or None if it holds anything else."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return _to_arrow(column) if hasattr(column.dtype.pyarrow_dtype, "value_field") else None
    cells = column.dropna()
    if cells.empty or not isinstance(cells.iloc[0], list | tuple | _ARRAYS):
        return None
    return _to_arrow(column)


def list_column(values: Any, lengths: Integers, missing: NDArray[np.bool_] | None = None) -> Any:
    """A frame's column that holds `values` cut into lists of these lengths, without a copy."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    mask = None if missing is None else pa.array(missing)
    return _ListArray(pa.LargeListArray.from_arrays(offsets, values, mask=mask))


def ragged(column: "pd.Series[Any]") -> Ragged:
    """A list column's numbers. A missing list is empty, and a missing number is NaN."""
    try:
        if (lists := _to_arrow(column)).type != _LISTS:
            lists = lists.cast(_LISTS, safe=False)
    except (pa.ArrowException, TypeError):
        # Cells of mixed types, or faulty ones: go cell by cell, to name the market.
        lists = pa.array([_cell(cell, column.name, label) for label, cell in column.items()], _LISTS)
    lengths = list_lengths(lists)
    stops = lengths.cumsum()
    return Ragged(lists.flatten().to_numpy(zero_copy_only=False), stops - lengths, stops)


def _cell(cell: Any, name: Any, label: Any) -> Floats | None:
    if cell is None or cell is pd.NA:
        return None
    try:
        values = np.asarray(cell, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"market {label!r}: {name} must be a list of numbers: {error}") from None
    if values.ndim != 1:
        raise ValueError(
            f"market {label!r}: {name} must be a list of numbers, not {cell!r}. X has one row for each market; "
            "pmbip.read_histories turns a long table into that"
        )
    return values


def is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))
