"""Read venue downloads and long tables into histories and outcomes.

Data flows one way: `_open` makes a `Table` of each file or frame, a module of `_venues` turns that into the common
long table, `_gather` joins those, and `_clean`, `_bars` and `_paths` make one history a market.
"""

from ._batches import iter_histories
from ._read import read_histories, read_market_facts, read_markets, read_outcomes
from ._reading import ReadError, ReadOptions, ReadWarning
from ._write import write_parquet

__all__ = [
    "ReadError",
    "ReadOptions",
    "ReadWarning",
    "iter_histories",
    "read_histories",
    "read_market_facts",
    "read_markets",
    "read_outcomes",
    "write_parquet",
]
