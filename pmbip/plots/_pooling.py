"""More bars than a picture has room for, pooled so that no spike is lost."""

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Floats


def last_in_each(groups: NDArray[np.int64]) -> NDArray[np.int64]:
    """The position at which each group ends. Groups are numbered in rising order."""
    return np.flatnonzero(np.diff(groups, append=groups[-1:] + 1))


def largest_in_each(groups: NDArray[np.int64], values: Floats) -> NDArray[np.int64]:
    """The position of each group's largest value."""
    return np.lexsort((values, groups))[last_in_each(groups)]


def largest_moves(groups: NDArray[np.int64], bars: NDArray[np.int64], price: Floats) -> NDArray[np.int64]:
    """The position, among the moves that end at these bars, of each group's largest in log-odds."""
    return largest_in_each(groups, np.abs(np.diff(_core.price_to_log_odds(price)))[bars - 1])
