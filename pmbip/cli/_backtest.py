"""`pmbip backtest` and `pmbip calibration`: the summary or its table, and the other files that are asked for."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import pandas as pd

import pmbip

from ..io._names import FACTS
from ._inputs import given, new_estimator, read_resolved
from ._output import choose_format, destination, write_plot, write_summary, write_table

#: The options that name a plot, which are also the methods that draw them, and the size of each.
PLOTS = {"plot": (5.5, 5.5), "plot_gain": (9, 4), "plot_profit": (9, 4), "plot_returns": (9, 4)}
#: The options that name a file for a table, and how each is made from the result.
TABLES: dict[str, Callable[[Any], pd.DataFrame]] = {
    "predictions": lambda result: result.predictions,
    "trades": lambda result: pd.concat([result.trades(horizon) for horizon in result.profit.index]),
    "bins": lambda result: result.bins,
}


def backtest(args: Namespace) -> bool:
    settings = _settings(args, "split", "n_splits", "n_repeats", "spread", "min_edge", "random_state")
    X, y, n_bad = read_resolved(args, "auto" if args.horizons else None)  # Later bars are scored apart.
    _write(args, pmbip.backtest(new_estimator(args), X, y, **settings), _score_table)
    return not n_bad


def calibration(args: Namespace) -> bool:
    settings = _settings(args, "by", "price", "n_bins")
    args.keep = [*args.keep, *(name for name in args.by or () if name not in {*FACTS, *args.keep})]
    X, y, n_bad = read_resolved(args)
    _write(args, pmbip.calibration(X, y, **settings), lambda result: _flat(result.summary))
    return not n_bad


def _settings(args: Namespace, *names: str) -> dict[str, Any]:
    """These options, and those that both commands have. Two of them make a fee."""
    settings = given(args, "cluster", "horizons", "n_cuts", "decided", "fee", *names)
    if args.fee_on and not isinstance(args.fee, float):
        raise ValueError("--fee-on needs a rate, as in --fee 0.1")
    return settings | {"fee": pmbip.Fee(args.fee, args.fee_on)} if args.fee_on else settings


def _write(args: Namespace, result: Any, summarise: Callable[[Any], pd.DataFrame]) -> None:
    with ExitStack() as files:  # No file appears unless all are written.
        for name, path in given(args, *TABLES, "report", *PLOTS).items():
            stream = files.enter_context(destination(path))
            if name in TABLES:
                write_table(_flat(TABLES[name](result)), stream, choose_format(path, None, "csv"))
            elif name in PLOTS:
                write_plot(getattr(result, name), stream, path, PLOTS[name])
            else:
                stream.write(result.to_html().encode())
        stream = files.enter_context(destination(args.output))
        if args.format == "table":
            write_summary(result, stream)
        else:
            write_table(summarise(result), stream, args.format)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """Turn the index into columns. Horizons mix numbers with durations, so they become text."""
    return table.reset_index().astype({"horizon": str})


def _score_table(result: "pmbip.BacktestResult") -> pd.DataFrame:
    """Each forecast's scores and its log loss as a ratio to each baseline's; for the model, findings and profit."""
    keys = ["horizon", "forecast"]
    table, comparisons = _flat(result.scores), _flat(result.comparisons).query("metric == 'log_loss'")
    findings = _flat(result.findings).assign(forecast="model")
    for baseline in findings["baseline"].unique():
        for source, columns in ((comparisons, "^ratio"), (findings, "^finding")):
            part = source[source["baseline"] == baseline].set_index(keys).filter(regex=columns)
            table = table.join(part.add_prefix(f"to_{baseline}_"), on=keys)
    profit = _flat(result.profit).astype({"n_trades": "Int64", "n_assumed": "Int64"}).assign(forecast="model")
    shown = profit.set_index(keys).filter(regex="^(n_trades|n_assumed|claimed|realised|finding)")
    return table.join(shown.add_prefix("profit_"), on=keys)
