"""`pmbip events`."""

from argparse import Namespace
from functools import partial
from typing import Any

import pandas as pd

import pmbip

from ..histories._frame import pack
from ._inputs import given, read_model, read_open
from ._messages import say
from ._output import aligned, destination, write_plot, write_table

_READABLE_OUTCOMES = ["event_id", "step", "time", "outcome", "probability", "prior", "separated"]
_DETAILS = ["lower_tail", "upper_tail", "information_gain", "n_contracts"]


def events(args: Namespace) -> bool:
    settings = given(args, "outcome_prior", "random_state")
    model, _ = read_model(args)
    if args.step is not None and not 0 < args.step < float("inf"):
        raise ValueError(f"--step must be positive, not {args.step:g}")
    read = read_open(args)
    if args.step is not None:
        read = read.assign(step=args.step)
    chosen = X = _usable(read, args)
    if args.event:
        ids = X["event_id"].astype(str)
        if unknown := sorted(set(args.event) - set(ids)):
            raise ValueError(f"there is no event {unknown[0]!r}")
        chosen = X[ids.isin(args.event)]
    if args.realised:
        chosen = chosen.assign(realised=_read_realised(args.realised, X["event_id"]))

    tables = _tables(chosen, model, args, settings | given(args, "n_jobs", "path"))
    if args.plot:
        if (count := chosen["event_id"][chosen["event_kind"].notna()].nunique()) != 1:
            raise ValueError(f"--plot draws one event, but there are {count}; name it with --event")
        with destination(args.plot) as stream:
            draw = partial(pmbip.EventDisplay.from_estimator, model, chosen, **settings)
            write_plot(draw, stream, args.plot, (9, 6.5), panels=2, dpi=200)
    if args.plot_pit:
        with destination(args.plot_pit) as stream:
            write_plot(
                partial(pmbip.PitDisplay.from_estimator, model, chosen, **settings),
                stream,
                args.plot_pit,
                (8, 4),
                dpi=200,
            )
    with destination(args.output) as stream:
        if args.format == "table":
            stream.write("\n".join(aligned(_readable(table)) for table in tables).encode())
        else:
            write_table(tables[0], stream, args.format)
    return len(X) == len(read)


def _tables(X: pd.DataFrame, model: Any, args: Namespace, settings: dict[str, Any]) -> list[pd.DataFrame]:
    """The table that was asked for. If none was, the outcomes, which a reader gets with their summary."""
    if args.cdf:
        return [pmbip.event_cdf(X, args.cdf, model, **settings).reset_index()]
    wants_summary = not args.distribution and (args.summary or args.path or args.realised)
    tables = []
    if not wants_summary:
        outcomes = pmbip.event_distribution(X, model, **settings).reset_index()
        tables.append(outcomes.astype({"outcome": "string", "market_id": "string"}))
    if wants_summary or (args.format == "table" and not args.distribution):
        levels = {"quantiles": args.quantile} if args.quantile else {}
        tables.append(pmbip.event_summary(X, model, **levels, **settings).reset_index())
    return tables


def _read_realised(path: str, ids: "pd.Series[Any]") -> "pd.Series[Any]":
    """Each market's realised value, from a CSV file with a row for each event."""
    table = pd.read_csv(path, dtype=str)
    others = table.columns.drop("event_id", errors="ignore")
    if "event_id" not in table or not ("realised" in table or len(others) == 1):
        raise ValueError(f"{path} needs the columns event_id and realised, but has {', '.join(table.columns)}")
    values = table.set_index("event_id")["realised" if "realised" in table else others[0]]
    if values.index.has_duplicates:
        raise ValueError(f"{path} has event {values.index[values.index.duplicated()][0]!r} more than once")
    if (found := ids.astype(str).map(values)).isna().all():
        raise ValueError(f"{path} gives a value for none of the events, such as {ids.iloc[0]!r}")
    return found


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
        return table.filter(_READABLE_OUTCOMES)
    return table.drop(columns=_DETAILS).dropna(axis="columns", how="all") if "status" in table else table
