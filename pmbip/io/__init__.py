"""Read venue downloads and long tables into histories and outcomes.

Data flows one way. `_tables` makes a `Table` of each file or frame. A module of `_venues` makes a `Plan` of what its
columns mean. `_meaning` carries the plan out and checks the result, and `_bars` joins the files into histories.
"""

from ._batches.reader import iter_histories
from ._inspect import Inspection, inspect_files
from ._read import read_histories, read_market_facts, read_markets, read_outcomes
from ._reading import ReadError, ReadOptions, ReadWarning
from ._trades import read_trades
from ._write import write_parquet

__all__ = [
    "Inspection",
    "ReadError",
    "ReadOptions",
    "ReadWarning",
    "inspect_files",
    "iter_histories",
    "read_histories",
    "read_market_facts",
    "read_markets",
    "read_outcomes",
    "read_trades",
    "write_parquet",
]
