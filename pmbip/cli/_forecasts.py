"""The table of `infer` and `predict`: made a batch at a time, here or on a cluster, and written as it comes."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module

import pandas as pd

import pmbip

from .._common._run import progress_bar
from ..inference._prices import price_forecast
from ..io import ReadWarning
from ..models._source import ModelSource
from ._inputs import batch_settings, prior_column, read_batches, read_model, with_prior
from ._messages import with_flags
from ._output import destination, write_tables

Work = Callable[[pd.DataFrame], pd.DataFrame]

_READABLE = ("market_id", "last_price", "probability", "posterior", "fair_lower", "fair_upper", "log_bf", "log_bf_se",
             "ahead_q5", "ahead_q50", "ahead_q95", "ahead_p_above", "n_periods", "status")  # fmt: skip
_TITLE_WIDTH = 60


def infer(args: Namespace) -> bool:
    model, settings = read_model(args)
    return _write(partial(pmbip.infer, model=model, on_error=args.on_error, **settings), model, args)


def predict(args: Namespace) -> bool:
    estimator, _ = read_model(args)
    return _write(partial(estimator.evidence, on_error=args.on_error), estimator, args)


def _write(work: Work, model: ModelSource, args: Namespace) -> bool:
    if args.ahead is not None:
        settings = {name: getattr(args, name) for name in ("above", "on_error", "n_jobs")}
        work = partial(_with_later_prices, work, partial(price_forecast, when=args.ahead, model=model, **settings))
    elif args.above is not None:
        raise ValueError("--above needs --ahead, which says when")
    task = partial(_forecast, work, prior_column(args))
    all_valid = True

    def tables() -> Iterator[pd.DataFrame]:
        nonlocal all_valid
        for results in _on_cluster(task, args) if args.scheduler else map(task, read_batches(args)):
            table = results.reset_index()
            all_valid &= not table["status"].str.startswith("invalid").any()
            yield _readable(table) if args.format == "table" else table

    with destination(args.output) as stream:
        write_tables(tables(), stream, args.format)
    return all_valid


def _with_later_prices(work: Work, forecast: Work, X: pd.DataFrame) -> pd.DataFrame:
    """A market whose later price cannot be forecast takes that status."""
    table, later = work(X), forecast(X)
    table["status"] = table["status"].mask(later["status"].str.startswith("invalid").to_numpy(), later["status"].array)
    later = later.drop(columns=["last_price", "fair_price", "status"])
    if "time" not in later:  # Every batch must have the same columns.
        later.insert(0, "time", pd.Series(pd.NaT, later.index, "datetime64[us, UTC]").array)
    return table.assign(**{f"ahead_{name}": column.array for name, column in later.items()})


def _forecast(work: Work, prior: str | None, X: pd.DataFrame) -> pd.DataFrame:
    results = work(with_prior(X, prior))
    if "read_error" in X:
        is_bad = X["read_error"].notna().to_numpy()
        results.loc[is_bad, "status"] = [f"invalid: {with_flags(fault)}" for fault in X["read_error"][is_bad]]
    return results.assign(**{name: X[name].astype("string").array for name in X if name in ("event_id", "title")})


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    shown = table.filter(_READABLE)
    if "title" in table:
        titles = table["title"].str.replace(rf"(?s)^(.{{{_TITLE_WIDTH - 3}}}).{{4,}}", r"\1...", regex=True)
        shown.insert(shown.shape[1] - 1, "title", titles)
    return shown


def _on_cluster(task: Work, args: Namespace) -> Iterator[pd.DataFrame]:
    from ..dask import map_histories

    with warnings.catch_warnings(action="default", category=ReadWarning):  # No notes come back from a cluster.
        parts = map_histories(task, args.files, pd.DataFrame(), read=batch_settings(args)).to_delayed()
    has_rows = False
    with import_module("distributed").Client(args.scheduler) as client, progress_bar("partition") as show:
        waiting = client.compute(parts)[::-1]
        while waiting:
            if len(results := waiting.pop().result()):  # Each is dropped from the cluster once it is here.
                has_rows = True
                yield results
            if show is not None:
                show(len(parts) - len(waiting), len(parts))
    if not has_rows:
        raise ValueError("no market has a price")
