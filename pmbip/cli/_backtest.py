"""`pmbip backtest` and `pmbip calibration`: the summary or its table, and the other files that are asked for."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

import pmbip

from ..io._names import FACTS
from ._inputs import read_resolved
from ._messages import printable, with_flags
from ._output import choose_format, destination, write_table

#: The options that name a plot, which are also the methods that draw them, and the size of each.
_PLOTS = {"plot": (5.5, 5.5), "plot_gain": (9, 4), "plot_profit": (9, 4), "plot_returns": (9, 4)}
OUTPUTS = ("predictions", "trades", "bins", "report", *_PLOTS)
SETTINGS = (
    *("cluster", "split", "n_splits", "n_repeats", "horizons", "n_cuts", "decided"),
    *("fee", "spread", "min_edge", "random_state"),
)
CALIBRATION_SETTINGS = ("by", "cluster", "horizons", "n_cuts", "price", "n_bins", "decided", "fee")
_Maker = Callable[[], pd.DataFrame]


def run(args: Namespace, estimator: "pmbip.MarketOutcomeEstimator", settings: dict[str, Any]) -> int:
    """Returns how many markets could not be used."""
    settings = _checked(args, settings)
    X, y, n_bad = read_resolved(args, "auto" if args.horizons else None)  # Later bars are scored apart.
    result = pmbip.backtest(estimator, X, y, **settings)
    tables = {
        "predictions": lambda: _flat(result.predictions),
        "trades": lambda: _flat(pd.concat([result.trades(horizon) for horizon in result.profit.index])),
    }
    _write(args, result, lambda: _score_table(result), tables)
    return n_bad


def run_calibration(args: Namespace, settings: dict[str, Any]) -> int:
    """Returns how many markets could not be used."""
    settings = _checked(args, settings)
    args.keep = [*args.keep, *(name for name in args.by or () if name not in {*FACTS, *args.keep})]
    X, y, n_bad = read_resolved(args)
    result = pmbip.calibration(X, y, **settings)
    _write(args, result, lambda: _flat(result.summary), {"bins": lambda: _flat(result.bins)})
    return n_bad


def _checked(args: Namespace, settings: dict[str, Any]) -> dict[str, Any]:
    """Refuses bad options before the long work, and joins the two that make a fee."""
    for name in OUTPUTS:
        if (
            (path := vars(args).get(name))
            and name in _PLOTS
            and Path(path).suffix.lower() not in {".png", ".svg", ".pdf"}
        ):
            raise ValueError(f"--{name.replace('_', '-')} must name a .png, .svg or .pdf file, not {path}")
    if args.fee_on and not isinstance(args.fee, float):
        raise ValueError("--fee-on needs a rate, as in --fee 0.1")
    return settings | {"fee": pmbip.Fee(args.fee, args.fee_on)} if args.fee_on else settings


def _write(args: Namespace, result: Any, summary: _Maker, tables: dict[str, _Maker]) -> None:
    with ExitStack() as files:  # No file appears unless all are written.
        for name in OUTPUTS:
            if not (path := vars(args).get(name)):
                continue
            stream = files.enter_context(destination(path))
            if name in tables:
                write_table(tables[name](), stream, choose_format(path, None, "csv"))
            else:
                stream.write(result.to_html().encode() if name == "report" else _picture(result, name, path))
        stream = files.enter_context(destination(args.output))
        if args.format == "table":
            stream.write("".join(f"{printable(line)}\n" for line in with_flags(str(result)).split("\n")).encode())
        else:
            write_table(summary(), stream, args.format)


def _picture(result: Any, name: str, path: str) -> bytes:
    from matplotlib.figure import Figure

    figure, picture = Figure(figsize=_PLOTS[name], layout="constrained"), BytesIO()
    getattr(result, name)(ax=figure.subplots())
    figure.savefig(picture, format=Path(path).suffix[1:].lower())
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
