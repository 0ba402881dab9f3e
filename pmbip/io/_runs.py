"""Runs of equal values. Rows mostly come in order within long runs, and moving runs is far cheaper than sorting."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._common._arrays import Integers


def run_offsets(values: NDArray[Any]) -> Integers:
    """Where each run starts, and then where the last one ends."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]])[: len(values) + 1])


def rows_of_runs(
    offsets: Integers, order: Integers, is_reversed: NDArray[np.bool_] | None = None
) -> NDArray[np.uint32]:
    """The rows of the runs in this order, with some runs backwards."""
    lengths, firsts, lasts = np.diff(offsets)[order], offsets[:-1][order], offsets[1:][order] - 1
    starts = np.cumsum(lengths) - lengths
    rows = np.arange(offsets[-1], dtype=np.int32)
    if is_reversed is None:
        rows += (firsts - starts).astype(np.int32).repeat(lengths)
    else:
        rows *= np.where(is_reversed[order], -1, 1).astype(np.int32).repeat(lengths)
        rows += np.where(is_reversed[order], lasts + starts, firsts - starts).astype(np.int32).repeat(lengths)
    return rows.view(np.uint32)
