"""`pmbip events`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

import pmbip

from .._common._extras import matplotlib
from ..histories._frame import pack
from ._inputs import read_open
from ._messages import say
from ._output import aligned, destination, write_table

_READABLE_OUTCOMES = ["event_id", "outcome", "probability", "prior", "separated"]
_DETAILS = ["lower_tail", "upper_tail", "information_gain", "n_contracts"]


def write_events(args: Namespace, model: Any, settings: dict[str, Any]) -> bool:
    """Write the events of the command's files, and tell whether every market could be used."""
    if args.plot and Path(args.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"--plot must name a .png, .svg or .pdf file, not {args.plot}")
    read = read_open(args)
    X = _usable(read, args)
    if args.event:
        ids = X["event_id"].astype(str)
        if unknown := sorted(set(args.event) - set(ids)):
            raise ValueError(f"there is no event {unknown[0]!r}")
        chosen = X[ids.isin(args.event)]
    else:
        chosen = X
    levels = {"quantiles": args.quantile} if args.quantile else {}

    tables = []
    if args.summary or args.path or args.format == "table":
        tables.append(pmbip.event_summary(chosen, model, path=args.path, **levels, **settings).reset_index())
    if not (args.summary or args.path):
        outcomes = pmbip.event_distribution(chosen, model, **settings).reset_index()
        tables.insert(0, outcomes.astype({"outcome": "string", "market_id": "string"}))
    if args.plot:
        _draw(chosen, model, settings, args.plot)
    with destination(args.output) as stream:
        if args.format == "table":
            stream.write("\n".join(aligned(_readable(table)) for table in tables).encode())
        else:
            write_table(tables[0], stream, args.format)
    return len(X) == len(read)


def _usable(X: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    """Less the markets that could not be read, or whose strikes are faulty."""
    if "read_error" in X:
        X = X[X["read_error"].isna()]
    packed = pack(X, on_error=args.on_error, events=True)
    if packed.contracts is None:
        raise ValueError("no file says which markets form an event; give --event-kind, or event_kind in --markets")
    for position, fault in packed.faults.items():
        say("warning", f"market {X.index[position]!r}: {fault}")
    return X.drop(X.index[list(packed.faults)])


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    if "outcome" in table:
        return table[_READABLE_OUTCOMES]
    return table.drop(columns=_DETAILS).dropna(axis="columns", how="all")


def _draw(X: pd.DataFrame, model: Any, settings: dict[str, Any], path: str) -> None:
    if (count := X["event_id"][X["event_kind"].notna()].nunique()) != 1:
        raise ValueError(f"--plot draws one event, but there are {count}; name it with --event")
    figure = matplotlib("figure").Figure(figsize=(9, 6.5), layout="constrained")
    options = {name: value for name, value in settings.items() if name != "n_jobs"}
    pmbip.EventDisplay.from_estimator(model, X, ax=figure.subplots(2), **options)
    with destination(path) as stream:
        figure.savefig(stream, format=Path(path).suffix[1:].lower())
