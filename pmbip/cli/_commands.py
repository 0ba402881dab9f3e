"""Check a command's files, and run it. Each command tells whether every market could be used."""

import warnings
from argparse import Namespace
from pathlib import Path

import pmbip

from ..io import ReadWarning, inspect_files
from ._backtest import PLOTS, TABLES, backtest, calibration
from ._events import events
from ._forecasts import infer, predict
from ._inputs import (
    batch_settings,
    given,
    input_paths,
    new_estimator,
    read_model,
    read_open,
    read_resolved,
    read_trade_files,
    read_with_traders,
)
from ._messages import note
from ._output import aligned, check_destinations, choose_format, destination, write_summary
from ._scan import scan
from ._simulation import simulate
from ._traders import traders

DONE, FAILED, SOME_MARKETS_FAILED = 0, 1, 3


def run(args: Namespace) -> int:
    warnings.simplefilter("ignore", ReadWarning)  # The notes say it all.
    plots = given(args, *PLOTS, "plot_pit")
    if args.command == "simulate":
        check_destinations([args.output, args.markets], [])
    else:
        check_destinations((given(args, "output", "report", *TABLES) | plots).values(), input_paths(args))
    for name, path in plots.items():
        if Path(path).suffix.lower() not in {".png", ".svg", ".pdf"}:
            raise ValueError(f"--{name.replace('_', '-')} must name a .png, .svg or .pdf file, not {path}")
    if "decided" in args and args.decided is None and (args.until or "").lower() == "none":
        args.decided = "keep"
    if vars(args).get("outside"):
        args.keep = list(dict.fromkeys([*args.keep, *args.outside]))
    if "format" in args:
        args.format = choose_format(args.output, args.format, args.default_format)
    if args.command == "inspect":
        return inspect(args)
    commands = (infer, fit, predict, backtest, calibration, report, events, scan, traders, simulate)
    command = next(command for command in commands if command.__name__ == args.command)
    return DONE if command(args) else SOME_MARKETS_FAILED


def fit(args: Namespace) -> bool:
    # The estimator learns the noise from whole histories, and matches outcomes only with the bars before event_time.
    X, y, n_bad = read_resolved(args, "auto" if args.decided == "keep" else None)
    estimator = new_estimator(args).fit(X, y)
    estimator.save(args.output)
    note(args, f"fitted on {len(X):,} markets in {estimator.n_events_:,} events, and saved as {args.output}")
    with destination(None) as stream:
        names = {"types_": "type", "anchor_": "anchor", "outside_": "outside"}  # The settings say which are learnt.
        learnt = [
            getattr(estimator, name).rename_axis(label) for name, label in names.items() if hasattr(estimator, name)
        ]
        stream.write("\n".join(aligned(table.reset_index()) for table in learnt if len(table)).encode())
    return not n_bad


def report(args: Namespace) -> bool:
    model, settings = read_model(args)
    X, trades = (read_open(args), read_trade_files(args)) if args.trade_files else read_with_traders(args)
    page = pmbip.render_report(X, model, trades=trades, **settings, **given(args, "details", "title", "on_error"))
    with destination(args.output) as stream:
        stream.write(page.encode())
    return "read_error" not in X or bool(X["read_error"].isna().all())


def inspect(args: Namespace) -> int:
    found = inspect_files(args.files, **batch_settings(args))
    with destination(None) as stream:
        write_summary(found, stream)
    if found.histories is None:
        return FAILED
    return SOME_MARKETS_FAILED if found.histories["price"].isna().any() else DONE
