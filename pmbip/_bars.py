"""One market's bars, for the plots and the report."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ._histories import Histories, as_frame, ragged
from ._model import Floats


def one_market(X: Histories, market: Hashable) -> pd.DataFrame:
    """The row of X with this label, or its only row."""
    frame = as_frame(X)
    rows = np.arange(len(frame)) if market is None else np.flatnonzero(frame.index.isin([market]))
    if len(rows) != 1:
        found = f"X has {len(rows)} markets" + ("" if market is None else f" called {market!r}")
        raise ValueError(f"{found}; market= must name one of its index")
    return frame.iloc[rows]


def by_bar(table: pd.DataFrame) -> pd.DataFrame:
    """One market's table, indexed by ``bar`` alone."""
    return table.set_axis(table.index.get_level_values("bar"))


def bar_volumes(row: pd.DataFrame, bars: int) -> Floats:
    """The volume that came with the move to each bar: 0 for the first, and where it is unknown."""
    given = ragged(row["volume"]).values if "volume" in row else np.empty(0)
    volumes = np.zeros(bars)
    if len(given):
        volumes[1:] = given[len(given) - (bars - 1) :]
    return volumes
