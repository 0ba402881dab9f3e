"""Read a command's files, and tell the user what reading did."""

from argparse import Namespace
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..io import Inspection, ReadError, ReadOptions, inspect_files, iter_histories, read_histories, read_markets
from ..io._batches.parquet import ParquetTable, changes_asked, holds_histories
from ..io._batches.reader import BATCH_SIZE
from ..io._names import NAMES
from ..io._read import histories_of
from ..io._reading import Reading
from ..io._tables.sources import Item, expand
from ..io._trades import read_trades, trades_and_markets
from ._messages import say, with_flags

_NAMED_FAULTS = 5
_NO_EVENTS = "there is no event_id column, so every market counts as an independent event"
_MOST_ROWS_AT_ONCE = 2 * BATCH_SIZE


def input_paths(args: Namespace) -> list[Path]:
    others = [name for option in ("markets", "blocks", "trade_files") for name in getattr(args, option, None) or ()]
    return [item for item in expand([*args.files, *others]) if isinstance(item, Path)]


def is_stored(args: Namespace) -> bool:
    """Tell whether the files hold whole histories, which are taken as they are."""
    return holds_histories(_history_items(args)[0], Reading(**_options(args)))


def _history_items(args: Namespace) -> list[Item]:
    return expand(args.files, expand(args.markets) if args.markets else ())


def read_open(args: Namespace) -> pd.DataFrame:
    """Read histories. A bad market keeps its row, with its fault in `read_error`."""
    X = read_histories(args.files, **batch_settings(args))
    _report(X, args)
    return with_prior(X, prior_column(args))


def read_with_traders(args: Namespace) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """As `read_open`, and also the trades, if the files say who took each and on which side."""
    reading, until = Reading(**_options(args)), _until(args, None)
    X = histories_of(args.files, args.freq, until, args.markets, reading)
    X.attrs["notes"] = reading.report()
    _report(X, args)
    X = with_prior(X, prior_column(args))
    if "trader" not in reading.columns and reading.seen_columns.keys().isdisjoint(NAMES["trader"]):
        return X, None
    again = Reading(**_options(args))
    again.cache = reading.cache  # A pipe can be read only once.
    try:
        trades = trades_and_markets(args.files, args.markets, until, again)[0]
    except ReadError as error:
        problem = with_flags(str(error))
    else:
        if "trader" in trades and "time" in trades and trades["taker_side"].notna().any():
            return X, trades
        problem = "that needs each trade's time, its taker and the taker's side"
    if not args.quiet:
        say("note", f"the traders are left out: {problem}")
    return X, None


def read_trade_files(args: Namespace) -> pd.DataFrame:
    """Options such as --column describe the main files, so they serve --trades only if those are the same."""
    settings = {name: value for name, value in batch_settings(args).items() if name != "freq"}
    if args.trade_files != args.files:
        settings = {name: settings[name] for name in ("markets", "blocks", "timezone", "on_error")}
    return read_trades(args.trade_files, **settings)


def inspection(args: Namespace) -> Inspection:
    return inspect_files(args.files, **batch_settings(args))


def read_batches(args: Namespace) -> Iterator[pd.DataFrame]:
    """As `read_open`, but large Parquet comes a batch at a time. The column of priors is still called `prior`."""
    notes: Counter[str] = Counter()
    named: list[tuple[Hashable, str]] = []
    any_good = False
    for X in _batches(args):
        faults = _faults(X)
        notes.update(X.attrs["notes"])
        named += faults.head(_NAMED_FAULTS - len(named)).items()
        any_good |= len(faults) < len(X)
        yield X
    _tell(notes, named, any_good, args)


def _batches(args: Namespace) -> Iterator[pd.DataFrame]:
    items, reading = _history_items(args), Reading(**_options(args))
    try:
        source = ParquetTable(items, reading)
    except ReadError:  # They are not one sound table of Parquet, and the usual reader knows what to do with that.
        is_streamed = False
    else:
        if source.layout.holds_histories:
            is_streamed = not changes_asked(reading, **_requests(args))
        else:
            is_streamed = bool(source.layout.ids or source.layout.assets) and source.n_rows > _MOST_ROWS_AT_ONCE
    settings = batch_settings(args)
    return iter_histories(items, **settings) if is_streamed else iter([read_histories(items, **settings)])


def _requests(args: Namespace) -> dict[str, Any]:
    return {"freq": args.freq, "until": _until(args, None), "markets": args.markets}


def batch_settings(args: Namespace) -> dict[str, Any]:
    return {**_requests(args), **_options(args)}


def read_resolved(args: Namespace, until: str | None = "auto") -> tuple[pd.DataFrame, "pd.Series[int]", int]:
    """Read histories and outcomes, less the bad markets; and count those."""
    X, y = read_markets(args.files, args.markets, freq=args.freq, until=_until(args, until), **_options(args))
    faults = _report(X, args)
    n_bad = len(faults) + X.attrs["notes"].get("markets left out as unreadable", 0)
    if "event_id" not in X and not args.quiet:
        say("note", _NO_EVENTS)
    is_good = ~X.index.isin(faults.index)
    return with_prior(X.loc[is_good], prior_column(args)), y.loc[is_good], n_bad


def read_tape(args: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read trades, less those of bad markets; and their markets' facts and outcomes."""
    reading = Reading(**_options(args))
    trades, markets = trades_and_markets(args.files, args.markets, _until(args, None), reading)
    _tell(reading.report(), list(trades.attrs["left_out"].items())[:_NAMED_FAULTS], True, args)
    if "event_id" not in trades and not args.quiet:
        say("note", _NO_EVENTS)
    return trades, markets


def _until(args: Namespace, default: str | None) -> str | None:
    if args.until is None:
        return default
    return None if args.until.lower() == "none" else str(args.until)


def prior_column(args: Namespace) -> str | None:
    prior = getattr(args, "outcome_prior", None)
    return prior if isinstance(prior, str) and prior != "first_price" else None


def with_prior(X: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """Give the column of priors back the name that the model knows it by."""
    return X.rename(columns={"prior": name}) if name else X


def _options(args: Namespace) -> ReadOptions:
    columns: dict[str, list[str]] = {}
    for role, name in args.column:
        columns.setdefault(role, []).append(name)
    if prior := prior_column(args):
        columns.setdefault("prior", [prior])
    return {
        "columns": columns,
        "keep": args.keep,
        "event_kind": args.event_kind,
        "volume_kind": args.volume_kind,
        "blocks": args.blocks,
        "market_id": args.market_id,
        "price_unit": args.price_unit,
        "decimal": args.decimal,
        "dayfirst": args.dayfirst,
        "timezone": args.timezone,
        "stamp": args.stamp,
        "encoding": args.encoding,
        "use_yes_price": args.use_yes_price,
        "on_error": args.on_error,
    }


def _report(X: pd.DataFrame, args: Namespace) -> "pd.Series[str]":
    """Print the notes and the first faults, and return all the faults."""
    faults = _faults(X)
    _tell(X.attrs["notes"], list(faults.head(_NAMED_FAULTS).items()), len(faults) < len(X), args)
    return faults


def _faults(X: pd.DataFrame) -> "pd.Series[str]":
    return X["read_error"].dropna() if "read_error" in X else pd.Series([], dtype=str)


def _tell(notes: Mapping[str, int], faults: list[tuple[Hashable, str]], any_good: bool, args: Namespace) -> None:
    lines = [f"market {market!r}: {fault}" for market, fault in faults]
    if not any_good:
        raise ValueError(lines[0])
    if not args.quiet:
        for what, count in notes.items():
            say("note", f"{with_flags(what)}: {count:,}")
    for line in lines:
        say("warning", with_flags(line))
