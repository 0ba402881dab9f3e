"""`pmbip traders`."""

from argparse import Namespace

import pandas as pd

import pmbip

from ..moves._traders import DISCLAIMER, FDR
from ._inputs import read_tape
from ._messages import note
from ._output import destination, write_table

_ROWS_FOR_READING = 20
_TRADERS_FOR_READING = (
    "trader edge edge_lower edge_upper p_informed p_adversarial flagged n_trades n_events volume profit circular_share"
)


def traders(args: Namespace) -> bool:
    if args.freq:
        raise ValueError("--freq does not apply, since trades are read one by one")
    trades, markets = read_tape(args)
    fdr = FDR if args.fdr is None else args.fdr
    table = pmbip.traders(trades, markets.get("outcome"), fdr=fdr, by=args.by)
    if args.by == "trader":
        note(
            args, f"{table['flagged'].sum():,} of {len(table):,} traders flagged, at a false discovery rate of {fdr:g}"
        )
    elif "title" in markets:
        table["title"] = markets["title"]
    table = table.reset_index()
    if args.by == "trader" and args.format == "table":
        table = _for_reading(table)
        note(args, "this table has only the main rows and columns; CSV, JSON and Parquet have them all")
    note(args, DISCLAIMER)
    with destination(args.output) as stream:
        write_table(table, stream, args.format)
    return not trades.attrs["left_out"]


def _for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """The flagged traders, the first of the others, and the largest of those whose volume mostly goes round."""
    circular = table[table["circular_share"] > 0.5].nlargest(_ROWS_FOR_READING, "circular_trades")
    is_shown = table["flagged"] | (table.index < _ROWS_FOR_READING) | table.index.isin(circular.index)
    return table.loc[is_shown, _TRADERS_FOR_READING.split()].round({"volume": 0}).astype({"volume": "int64"})
