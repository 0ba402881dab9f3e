"""Read a command's files, and tell the user what reading did."""

import warnings
from argparse import Namespace
from pathlib import Path

import pandas as pd

from ..io import ReadOptions, ReadWarning, read_histories, read_markets
from ..io._sources import expand
from ._messages import say, with_flags

_NAMED_FAULTS = 5


def input_paths(args: Namespace) -> list[Path]:
    names = [*_files(args), *(vars(args).get("markets") or ()), *(vars(args).get("outcomes") or ())]
    return [item for item in expand(names) if isinstance(item, Path)]


def read_open(args: Namespace) -> pd.DataFrame:
    """Read histories. A bad market keeps its row, with its fault in `read_error`."""
    warnings.simplefilter("ignore", ReadWarning)
    X = read_histories(_files(args), freq=args.freq, until=_until(args, None), markets=args.markets, **_options(args))
    _report(X, args)
    return _with_prior(X, args)


def read_resolved(args: Namespace) -> tuple[pd.DataFrame, "pd.Series[int]", int]:
    """Read histories and outcomes, less the bad markets; and count those."""
    warnings.simplefilter("ignore", ReadWarning)
    X, y = read_markets(_files(args), args.outcomes, freq=args.freq, until=_until(args, "auto"), **_options(args))
    faults = _report(X, args)
    n_bad = len(faults) + X.attrs["notes"].get("markets left out as unreadable", 0)
    if "event_id" not in X and not args.quiet:
        say("note", "there is no event_id column, so every market counts as an independent event")
    is_good = ~X.index.isin(faults.index)
    return _with_prior(X.loc[is_good], args), y.loc[is_good], n_bad


def _files(args: Namespace) -> list[str]:
    return ["/dev/stdin" if name == "-" else name for name in args.files]


def _until(args: Namespace, default: str | None) -> str | None:
    if args.until is None:
        return default
    return None if args.until.lower() == "none" else str(args.until)


def _prior_column(args: Namespace) -> str | None:
    prior = args.outcome_prior
    return prior if isinstance(prior, str) and prior != "first_price" else None


def _with_prior(X: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    """Give the column of priors back the name that the model knows it by."""
    return X.rename(columns={"prior": name}) if (name := _prior_column(args)) else X


def _options(args: Namespace) -> ReadOptions:
    columns: dict[str, list[str]] = {}
    for role, name in args.column:
        columns.setdefault(role, []).append(name)
    if prior := _prior_column(args):
        columns.setdefault("prior", [prior])
    return {
        "columns": columns,
        "market_id": args.market_id,
        "price_unit": args.price_unit,
        "decimal": args.decimal,
        "dayfirst": args.dayfirst,
        "timezone": args.timezone,
        "stamp": args.stamp,
        "encoding": args.encoding,
        "on_error": "raise" if args.strict else "status",
    }


def _report(X: pd.DataFrame, args: Namespace) -> "pd.Series[str]":
    """Print the notes and the first faults, and return all the faults. With no good market, fail."""
    faults = X["read_error"].dropna() if "read_error" in X else pd.Series([], dtype=str)
    lines = [f"market {market!r}: {fault}" for market, fault in faults.head(_NAMED_FAULTS).items()]
    if len(faults) == len(X):
        raise ValueError(lines[0])
    if not args.quiet:
        for what, count in X.attrs["notes"].items():
            say("note", f"{what}: {count:,}")
    for line in lines:
        say("warning", with_flags(line))
    return faults
