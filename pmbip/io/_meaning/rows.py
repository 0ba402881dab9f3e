"""Rows in order of market and time, and the sums and shifts within each market that reading needs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._common._arrays import Flags, Floats, Integers
from .._reading import Reading
from .._tables.labels import Labels


@dataclass
class Rows:
    """Columns of one length. `market` is a position in `ids`, and `time` is in microseconds."""

    ids: list[str]
    columns: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def __setitem__(self, name: str, values: Any) -> None:
        self.columns[name] = values

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(self["market"])

    def take(self, rows: NDArray[Any]) -> "Rows":
        """Keep the rows that a mask or their positions give."""
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return Rows(self.ids, {name: values.take(rows) for name, values in self.columns.items()})

    def drop(self, where: Flags, what: str, reading: Reading, *, surprise: bool = False) -> "Rows":
        """Drop some rows, and count them in the notes."""
        reading.note(what, where.sum(), surprise=surprise)
        return self.take(~where)

    @cached_property
    def offsets(self) -> Integers:
        """Market i holds the rows from ``offsets[i]`` to ``offsets[i + 1]``, which may be none."""
        return np.searchsorted(self["market"], np.arange(len(self.ids) + 1, dtype=self["market"].dtype))

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.offsets)

    @cached_property
    def is_first(self) -> Flags:
        first = np.zeros(len(self), bool)
        first[self.offsets[:-1][self.sizes > 0]] = True
        return first

    def reduce(self, operation: np.ufunc, values: NDArray[Any], empty: Any = 0, dtype: Any = None) -> NDArray[Any]:
        """Combine each market's values into one."""
        result = np.full(len(self.ids), empty, dtype or values.dtype)
        if len(self):
            result[self.sizes > 0] = operation.reduceat(values, self.offsets[:-1][self.sizes > 0], dtype=dtype)
        return result

    def any(self, flags: Flags) -> Flags:
        return self.reduce(np.logical_or, flags, False)

    def sum(self, values: NDArray[Any], where: Flags | None = None) -> Floats:
        values = values if where is None else np.where(where, values, 0)
        return self.reduce(np.add, values, dtype=np.int32 if values.dtype == bool else float)

    def spread(self, per_market: NDArray[Any]) -> NDArray[Any]:
        """Give each row its market's value."""
        return per_market.repeat(self.sizes)

    def previous(self, values: NDArray[Any], first: Any = np.nan) -> NDArray[Any]:
        """Each row's value in the row before, with `first` at the start of a market."""
        before = np.roll(values, 1)
        before[self.is_first] = first
        return before

    def carried(self, values: Floats) -> Floats:
        """Fill each NaN with its market's last value before it."""
        known = np.where(self.is_first | ~np.isnan(values), np.arange(len(values)), 0)
        return values.take(np.maximum.accumulate(known))

    def first(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each market's first value. A market with no rows gets another's."""
        return values.take(self.offsets[:-1], mode="clip")

    def last(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.take(self.offsets[1:] - 1, mode="clip")

    def first_known(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each market's first value that is not missing."""
        found = self.first(values)
        if pd.isna(found).any():
            at = self.reduce(np.minimum, np.where(pd.isna(values), len(self), np.arange(len(self))), len(self))
            found = np.where(at < len(self), values.take(at, mode="clip"), found)
        return found

    def closing(self, name: str, lasts: Integers) -> Any:
        """A column's value for each run of rows that ends at one of `lasts`. A kept column gives its last known one."""
        values = self[name]
        if name.startswith("keep "):
            is_known = ~np.isnan(values) if isinstance(values, np.ndarray) else np.array(pc.utf8_length(values)) > 0
            is_known[(lasts + 1) % len(self)] = True  # The search stops at the start of a run.
            lasts = np.maximum.accumulate(np.arange(len(self)) * is_known)[lasts]
        return values.take(lasts)

    def is_tie(self) -> Flags:
        """Whether each row has the market and time of the row before."""
        return np.asarray((self["time"] == np.roll(self["time"], 1)) & ~self.is_first)

    def sorted(self) -> "Rows":
        """Order the rows by market and time, keeping the order of those at one instant."""
        rows = self if is_rising(self["market"]) else self.take(stable_order(self["market"]))
        time = rows["time"]
        if not ((time[1:] < time[:-1]) & ~rows.is_first[1:]).any():
            return rows
        by_time = np.argsort(time, kind="stable")
        return rows.take(by_time[stable_order(rows["market"][by_time])])

    def divided(self, parts: Labels) -> "Rows":
        """Divide the markets by a further label of each row, which joins the id unless it is empty."""
        markets = Labels(self["market"], self.ids).joined(parts)
        markets = markets.renamed([*markets.names, *compress(self.ids, self.sizes == 0)])
        return Rows(markets.names, self.columns | {"market": markets.codes}).sorted()


def is_rising(values: NDArray[Any]) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def stable_order(codes: NDArray[Any]) -> Integers:
    """A stable argsort of codes below 2^31. Sorting them with their positions in the low bits is far quicker."""
    keys = codes.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(codes))
    keys.sort()
    keys &= 2**32 - 1
    return keys
