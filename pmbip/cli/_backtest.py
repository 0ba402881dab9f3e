"""`pmbip backtest`: the summary or its table, and the page, plots and forecasts that are asked for."""

from argparse import Namespace
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

import pmbip

from ._inputs import read_resolved
from ._messages import with_flags
from ._output import choose_format, destination, write_table

#: The options that name a plot, and the method and size of each.
_PLOTS = {"plot": ("plot", (5.5, 5.5)), "plot_gain": ("plot_gain", (9, 4)), "plot_profit": ("plot_profit", (9, 4))}
OUTPUTS = ("predictions", "trades", "report", *_PLOTS)
SETTINGS = (
    *("cluster", "split", "n_splits", "n_repeats", "horizons", "n_cuts", "decided"),
    *("fee", "spread", "min_edge", "random_state"),
)


def run(args: Namespace, estimator: "pmbip.MarketOutcomeEstimator", settings: dict[str, Any]) -> int:
    """Returns how many markets could not be used."""
    forms = {name: choose_format(vars(args)[name], None, "csv") for name in ("predictions", "trades")}
    plots = {name: path for name in _PLOTS if (path := vars(args)[name])}
    for name, path in plots.items():
        if Path(path).suffix.lower() not in {".png", ".svg", ".pdf"}:
            raise ValueError(f"--{name.replace('_', '-')} must name a .png, .svg or .pdf file, not {path}")
    if args.fee_on:
        if not isinstance(args.fee, float):
            raise ValueError("--fee-on needs a rate, as in --fee 0.1")
        settings = settings | {"fee": pmbip.Fee(args.fee, args.fee_on)}
    X, y, n_bad = read_resolved(args)
    result = pmbip.backtest(estimator, X, y, **settings)

    with ExitStack() as files:  # No file appears unless all are written.
        for name, path in plots.items():
            files.enter_context(destination(path)).write(_picture(result, name, Path(path).suffix[1:].lower()))
        if args.report:
            files.enter_context(destination(args.report)).write(result.to_html().encode())
        if args.predictions:
            stream = files.enter_context(destination(args.predictions))
            write_table(_flat(result.predictions), stream, forms["predictions"])
        if args.trades:
            trades = pd.concat([result.trades(horizon) for horizon in result.profit.index])
            write_table(_flat(trades), files.enter_context(destination(args.trades)), forms["trades"])
        stream = files.enter_context(destination(args.output))
        if args.format == "table":
            stream.write(f"{with_flags(str(result))}\n".encode())
        else:
            write_table(_score_table(result), stream, args.format)
    return n_bad


def _picture(result: "pmbip.BacktestResult", name: str, kind: str) -> bytes:
    from matplotlib.figure import Figure

    method, size = _PLOTS[name]
    figure, picture = Figure(figsize=size, layout="constrained"), BytesIO()
    getattr(result, method)(ax=figure.subplots())
    figure.savefig(picture, format=kind)
    return picture.getvalue()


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
    profit = (
        _flat(result.profit)
        .astype({"n_trades": "Int64", "n_assumed": "Int64"})
        .assign(forecast="model")
        .set_index(keys)
    )
    return table.join(
        profit.filter(regex="^(n_trades|n_assumed|claimed|realised|finding)").add_prefix("profit_"), on=keys
    )
