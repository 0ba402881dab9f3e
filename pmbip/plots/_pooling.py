"""More bars than a picture has room for, pooled so that no spike is lost."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Floats, Integers


def columns_of(x: NDArray[Any], count: int) -> Integers:
    """The column, of `count` equally wide ones, in which each of these rising numbers or times lies."""
    elapsed = (x - x[0]).astype(float)
    return np.asarray(count * elapsed / (elapsed[-1] or 1), np.int64).clip(max=count - 1)


def first_in_each(groups: Integers) -> Integers:
    """The position at which each group starts. Groups are numbered in rising order."""
    return np.flatnonzero(np.diff(groups, prepend=-1))


def _last_in_each(groups: Integers) -> Integers:
    return np.flatnonzero(np.diff(groups, append=-1))


def _largest_in_each(groups: Integers, values: Floats) -> Integers:
    return np.lexsort((values, groups))[_last_in_each(groups)]


def extremes(groups: Integers, values: Floats) -> Integers:
    """The positions of the first value, and of each group's least, greatest and last."""
    ends = [_largest_in_each(groups, side * values) for side in (-1, 1)]
    return np.unique(np.concatenate([[0], *ends, _last_in_each(groups)]))


def largest_moves(groups: Integers, bars: Integers, price: Floats) -> Integers:
    """The position, among the moves that end at these bars, of each group's largest in log-odds."""
    return _largest_in_each(groups, np.abs(np.diff(_core.price_to_log_odds(price)))[bars - 1])
