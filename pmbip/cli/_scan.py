"""`pmbip scan`."""

from argparse import Namespace

import pandas as pd

import pmbip

from .. import _core
from ..models._source import resolve_source
from ..moves._scan import LEVEL
from ._inputs import given, read_model, read_open, read_trade_files
from ._messages import note, say
from ._output import destination, write_table

_TITLE_WIDTH = 60
#: The columns that a terminal shows, with the format of each number.
_FORMATS = {
    **dict.fromkeys(("price_from", "price_peak", "price_to"), ".2f"),
    "money": ",.0f",
    "relative_volume": ".1f",
    "p_value": ".1g",
    "top_share": ".0%",
}


def scan(args: Namespace) -> bool:
    model, settings = read_model(args)
    X = read_open(args)
    source = resolve_source(model, settings.get("outcome_prior"))
    faults = source.pack(X, args.on_error).faults
    if "read_error" not in X:  # Reading has named its own faults.
        for position, fault in list(faults.items())[:5]:
            say("warning", f"market {X.index[position]!r}: {fault}")
    X = X[~pd.RangeIndex(len(X)).isin(list(faults))]
    trades = read_trade_files(args) if args.trade_files else None
    episodes = pmbip.scan(X, model, args.level, top=args.top, trades=trades, **settings | given(args, "n_jobs"))
    note(args, _summary(episodes, len(X), LEVEL if args.level is None else args.level))
    if "title" in X and X.index.is_unique:
        episodes["title"] = X["title"].reindex(episodes["market_id"]).to_numpy()
    with destination(args.output) as stream:
        write_table(_for_reading(episodes) if args.format == "table" else episodes, stream, args.format)
    return not faults


def _summary(episodes: pd.DataFrame, markets: int, level: float) -> str:
    text = f"{len(episodes):,} episodes in {markets:,} markets (a market needs {_core.LEAST_TRADES_TO_SCAN} trades)"
    if level == 1:
        return text
    return (
        f"{text}; {episodes['flagged'].sum():,} have a p-value of at most {level:g}, "
        f"where chance alone gives up to about {level * markets:,.1f} of each kind"
    )


def _for_reading(episodes: pd.DataFrame) -> pd.DataFrame:
    """Few enough columns for a terminal, with times in place of bars where there are any."""
    table = episodes.filter(["market_id", "kind", "start", "end", *_FORMATS, "title"]).copy()
    for end in ("start", "end"):
        if pd.api.types.is_datetime64_any_dtype(times := episodes.get(f"{end}_time", episodes[end])):
            table[end] = times.dt.strftime("%Y-%m-%d %H:%M")
    for name in table.columns.intersection(list(_FORMATS)):
        cells = ["-" if pd.isna(value) else format(value, _FORMATS[name]) for value in table[name]]
        width = max(map(len, [name, *cells]))
        table[name] = [cell.rjust(width) for cell in cells]
    if "title" in table:
        table["title"] = table["title"].astype("string").str.slice(0, _TITLE_WIDTH)
    return table
