"""Text held as codes, so that each distinct name is handled once however many rows have it."""

from collections.abc import Callable, Collection, Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._common._arrays import Flags


class Labels(NamedTuple):
    """A column of text, in which row i holds ``names[codes[i]]``. A missing cell is ""."""

    codes: NDArray[Any]
    names: list[str]

    def map(self, convert: Callable[[str], Any], dtype: Any = object) -> NDArray[Any]:
        """Convert each distinct text once, and give every row its result."""
        return np.fromiter(map(convert, self.names), dtype, len(self.names)).take(self.codes)

    def is_in(self, texts: Collection[str]) -> Flags:
        return self.map(texts.__contains__, bool)

    def renamed(self, names: Iterable[str]) -> "Labels":
        """Give the names new spellings, of which equal ones merge, and put them in order."""
        ordered = sorted(set(names := list(names)))
        if ordered == names:
            return Labels(self.codes, ordered)
        position = dict(zip(ordered, range(len(ordered)), strict=True))
        return Labels(Labels(self.codes, names).map(position.__getitem__, np.int32), ordered)

    def compacted(self) -> "Labels":
        """Drop the names that no row has."""
        is_used = np.zeros(len(self.names), bool)
        is_used[self.codes] = True
        codes = self.codes if is_used.all() else (is_used.cumsum(dtype=np.int32) - 1)[self.codes]
        return Labels(codes, list(compress(self.names, is_used)))

    def to_arrow(self) -> Any:
        return pa.DictionaryArray.from_arrays(self.codes, pa.array(self.names, pa.string()))

    def joined(self, other: "Labels") -> "Labels":
        """Join two parts of an id with a colon, leaving out one that is empty or "n/a"."""
        pairs = pc.dictionary_encode(self.codes.astype(np.int64) * len(other.names) + other.codes)
        places = (divmod(pair, len(other.names)) for pair in pairs.dictionary.to_pylist())
        parts = ((self.names[first], other.names[second]) for first, second in places)
        names = (":".join(part for part in pair if part not in ("", "n/a", "N/A")) for pair in parts)
        return Labels(pairs.indices.to_numpy(), []).renamed(names)
