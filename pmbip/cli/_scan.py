"""`pmbip scan`."""

from argparse import Namespace
from typing import Any

import pandas as pd

import pmbip

from .. import _core
from ..models._source import ModelSource, resolve_source
from ..moves._scan import LEVEL
from ._inputs import read_open
from ._messages import say
from ._output import destination, write_table

_TITLE_WIDTH = 60


def write_episodes(args: Namespace, model: ModelSource, **settings: Any) -> bool:
    """Scan the files, write the episodes, and tell whether every market could be used."""
    X = read_open(args)
    source = resolve_source(model, settings.get("outcome_prior"))
    faults = source.pack(X, args.on_error).faults
    if "read_error" not in X:  # Reading has named its own faults.
        for position, fault in list(faults.items())[:5]:
            say("warning", f"market {X.index[position]!r}: {fault}")
    X = X[~pd.RangeIndex(len(X)).isin(list(faults))]
    level = LEVEL if args.level is None else args.level
    episodes = pmbip.scan(X, model, level, **settings)
    if not args.quiet:
        say("note", _summary(len(episodes), len(X), level))
    if "title" in X and X.index.is_unique:
        episodes["title"] = X["title"].reindex(episodes["market_id"]).to_numpy()
    with destination(args.output) as stream:
        write_table(_for_reading(episodes) if args.format == "table" else episodes, stream, args.format)
    return not faults


def _summary(episodes: int, markets: int, level: float) -> str:
    text = f"{episodes:,} episodes in {markets:,} markets (a market needs {_core.LEAST_TRADES_TO_SCAN} trades)"
    return text if level == 1 else f"{text}; chance alone gives up to about {level * markets:,.1f} of each kind"


def _for_reading(episodes: pd.DataFrame) -> pd.DataFrame:
    """Few enough columns for a terminal, with times in place of bars where there are any."""
    table = episodes.copy()
    for end in ("start", "end"):
        if f"{end}_time" in table and pd.api.types.is_datetime64_any_dtype(times := table.pop(f"{end}_time")):
            table[end] = times.dt.strftime("%Y-%m-%d %H:%M")
    forms = {"points": "+.1f", "volume": ",.0f", "relative_volume": ".1f", "p_value": ".1g", "posterior_peak": "+.1f"}
    for name, form in forms.items():
        cells = ["-" if pd.isna(value) else format(value, form) for value in table[name]]
        width = max(map(len, [name, *cells]))
        table[name] = [cell.rjust(width) for cell in cells]
    if "title" in table:
        table["title"] = table["title"].astype("string").str.slice(0, _TITLE_WIDTH)
    return table.drop(columns=["score", "posterior_change"])
