"""A command's model and files. It tells the user what reading them did."""

from argparse import Namespace
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

import pmbip

from ..io import ReadError, ReadOptions, iter_histories, read_histories, read_markets
from ..io._batches.parquet import ParquetTable, changes_asked, holds_histories
from ..io._batches.reader import BATCH_SIZE
from ..io._names import NAMES
from ..io._read import histories_of
from ..io._reading import Reading
from ..io._tables.sources import Item, expand
from ..io._trades import read_trades, trades_and_markets
from ._arguments import PRESETS
from ._messages import note, say, with_flags

_ACCURACY = ("method", "tol", "max_draws", "n_particles", "n_jobs")
_NAMED_FAULTS = 5
_NO_EVENTS = "there is no event_id column, so every market counts as an independent event"
_MOST_ROWS_AT_ONCE = 2 * BATCH_SIZE


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set, so that every default stays the library's."""
    return {name: value for name in names if (value := vars(args).get(name)) is not None}


def input_paths(args: Namespace) -> list[Path]:
    names = [name for files in given(args, "files", "markets", "blocks", "trade_files").values() for name in files]
    single = given(args, "realised", *["model"] * _names_a_saved_model(args)).values()
    return [*(item for item in expand(names) if isinstance(item, Path)), *map(Path, single)]


def _names_a_saved_model(args: Namespace) -> bool:
    return args.command == "predict" or vars(args).get("model", PRESETS[0]) not in PRESETS


def read_model(args: Namespace) -> tuple[Any, dict[str, Any]]:
    """A preset with the options of `infer`; or a saved estimator, which holds them and says how to read the files."""
    if not _names_a_saved_model(args):
        return getattr(pmbip.LatentTypeModel, args.model)(), given(args, *_ACCURACY, "outcome_prior", "random_state")
    if given(args, "outcome_prior"):
        raise ValueError("a saved model brings its own prior, so --outcome-prior cannot be given")
    estimator = pmbip.MarketOutcomeEstimator.load(args.model).set_params(**given(args, *_ACCURACY))
    args.outcome_prior = estimator.outcome_prior
    args.keep = list(dict.fromkeys([*args.keep, *estimator.model_._columns, *estimator.outside_.index]))
    # Whole histories are taken as they are.
    if (
        args.freq is None
        and estimator.freq_
        and not holds_histories(_history_items(args)[0], Reading(**_options(args)))
    ):
        args.freq = estimator.freq_
        note(args, f"reading with --freq {args.freq}, as the model was fitted")
    return estimator, {}


def new_estimator(args: Namespace) -> "pmbip.MarketOutcomeEstimator":
    model, settings = read_model(args)
    return pmbip.MarketOutcomeEstimator(model, **settings, **given(args, "outside", "pooling", "anchor", "decided"))


def _history_items(args: Namespace) -> list[Item]:
    return expand(args.files, expand(args.markets) if args.markets else ())


def read_open(args: Namespace) -> pd.DataFrame:
    """Read histories. A bad market keeps its row, with its fault in `read_error`."""
    return _reported(read_histories(args.files, **batch_settings(args)), args)


def read_with_traders(args: Namespace) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """As `read_open`, and also the trades, if the files say who took each and on which side."""
    reading, until = Reading(**_options(args)), _until(args, None)
    X = histories_of(args.files, args.freq, until, args.markets, reading)
    X.attrs["notes"] = reading.report()
    X = _reported(X, args)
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
    note(args, f"the traders are left out: {problem}")
    return X, None


def read_trade_files(args: Namespace) -> pd.DataFrame:
    """Options such as --column describe the main files, so they serve --trades only if those are the same."""
    settings = {name: value for name, value in batch_settings(args).items() if name != "freq"}
    if args.trade_files != args.files:
        settings = given(args, "markets", "blocks", "timezone", "on_error")
    return read_trades(args.trade_files, **settings)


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
    X, faults = _reported(X, args), _faults(X)
    n_bad = len(faults) + X.attrs["notes"].get("markets left out as unreadable", 0)
    if "event_id" not in X:
        note(args, _NO_EVENTS)
    is_good = ~X.index.isin(faults.index)
    return X.loc[is_good], y.loc[is_good], n_bad


def read_tape(args: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read trades, less those of bad markets; and their markets' facts and outcomes."""
    reading = Reading(**_options(args))
    trades, markets = trades_and_markets(args.files, args.markets, _until(args, None), reading)
    _tell(reading.report(), list(trades.attrs["left_out"].items())[:_NAMED_FAULTS], True, args)
    if "event_id" not in trades:
        note(args, _NO_EVENTS)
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


def _options(args: Namespace) -> dict[str, Any]:
    columns: dict[str, list[str]] = {}
    for role, name in args.column:
        columns.setdefault(role, []).append(name)
    if prior := prior_column(args):
        columns.setdefault("prior", [prior])
    return {"columns": columns} | given(args, *ReadOptions.__annotations__)


def _reported(X: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    """Print the notes and the first faults, and return the histories as the model takes them."""
    faults = _faults(X)
    _tell(X.attrs["notes"], list(faults.head(_NAMED_FAULTS).items()), len(faults) < len(X), args)
    return with_prior(X, prior_column(args))


def _faults(X: pd.DataFrame) -> "pd.Series[str]":
    return X["read_error"].dropna() if "read_error" in X else pd.Series([], dtype=str)


def _tell(notes: Mapping[str, int], faults: list[tuple[Hashable, str]], any_good: bool, args: Namespace) -> None:
    lines = [f"market {market!r}: {fault}" for market, fault in faults]
    if not any_good:
        raise ValueError(lines[0])
    for what, count in notes.items():
        note(args, f"{with_flags(what)}: {count:,}")
    for line in lines:
        say("warning", with_flags(line))
