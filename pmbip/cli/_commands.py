"""What each command does. `infer` and `simulate` never load scikit-learn."""

import warnings
from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from typing import Any

import pmbip

from ..io import ReadWarning
from . import _backtest
from ._arguments import PRESETS
from ._events import write_events
from ._forecasts import write_forecasts
from ._inputs import input_paths, inspection, is_stored, read_open, read_resolved, read_trade_files, read_with_traders
from ._messages import printable, say, with_flags
from ._output import aligned, check_destinations, choose_format, destination, write_table
from ._scan import write_episodes
from ._simulation import simulated_tables
from ._traders import write_traders

DONE, FAILED, SOME_MARKETS_FAILED = 0, 1, 3

_ACCURACY = ("method", "tol", "max_draws", "n_particles", "n_jobs")
_INFERENCE = (*_ACCURACY, "outcome_prior", "random_state")


def run(args: Namespace) -> int:
    warnings.simplefilter("ignore", ReadWarning)  # The notes say it all.
    if args.command == "simulate":
        check_destinations([args.output, args.markets], [])
    else:
        inputs = [*input_paths(args), *([args.model] if _loads_model(args) else [])]
        check_destinations(_given(args, "output", *_backtest.OUTPUTS).values(), inputs)
    if "decided" in args and args.decided is None and (args.until or "").lower() == "none":
        args.decided = "keep"
    if vars(args).get("outside"):
        args.keep = list(dict.fromkeys([*args.keep, *args.outside]))
    if "format" in args:
        args.format = choose_format(args.output, args.format, args.default_format)
    commands = {
        "infer": infer,
        "fit": fit,
        "predict": predict,
        "backtest": backtest,
        "calibration": calibration,
        "report": report,
        "events": events,
        "scan": scan,
        "traders": traders,
        "inspect": inspect,
        "simulate": simulate,
    }
    return commands[args.command](args)


def infer(args: Namespace) -> int:
    work = partial(pmbip.infer, model=_model(args), on_error=args.on_error, **_given(args, *_INFERENCE))
    return DONE if write_forecasts(work, _model(args), args) else SOME_MARKETS_FAILED


def predict(args: Namespace) -> int:
    estimator = _saved_estimator(args)
    work = partial(estimator.evidence, on_error=args.on_error)
    return DONE if write_forecasts(work, estimator, args) else SOME_MARKETS_FAILED


def fit(args: Namespace) -> int:
    # The estimator learns the noise from whole histories, and matches outcomes only with the bars before event_time.
    X, y, n_bad = read_resolved(args, "auto" if args.decided == "keep" else None)
    estimator = _estimator(args).fit(X, y)
    estimator.save(args.output)
    if not args.quiet:
        say("note", f"fitted on {len(X):,} markets in {estimator.n_events_:,} events, and saved as {args.output}")
    with destination(None) as stream:
        names = {"types_": "type", "anchor_": "anchor", "outside_": "outside"}  # The settings say which are learnt.
        learnt = [
            getattr(estimator, name).rename_axis(label) for name, label in names.items() if hasattr(estimator, name)
        ]
        stream.write("\n".join(aligned(table.reset_index()) for table in learnt if len(table)).encode())
    return SOME_MARKETS_FAILED if n_bad else DONE


def backtest(args: Namespace) -> int:
    n_bad = _backtest.run(args, _estimator(args), _given(args, *_backtest.SETTINGS))
    return SOME_MARKETS_FAILED if n_bad else DONE


def calibration(args: Namespace) -> int:
    return (
        SOME_MARKETS_FAILED if _backtest.run_calibration(args, _given(args, *_backtest.CALIBRATION_SETTINGS)) else DONE
    )


def report(args: Namespace) -> int:
    settings = _model_and_settings(args)
    X, trades = (read_open(args), read_trade_files(args)) if args.trade_files else read_with_traders(args)
    page = pmbip.render_report(X, trades=trades, on_error=args.on_error, **settings, **_given(args, "details", "title"))
    with destination(args.output) as stream:
        stream.write(page.encode())
    return SOME_MARKETS_FAILED if "read_error" in X and X["read_error"].notna().any() else DONE


def events(args: Namespace) -> int:
    settings = _given(args, "outcome_prior", "n_jobs", "random_state")
    model = _model_and_settings(args)["model"]
    return DONE if write_events(args, model, settings) else SOME_MARKETS_FAILED


def scan(args: Namespace) -> int:
    settings = _model_and_settings(args) | _given(args, "n_jobs")
    return DONE if write_episodes(args, **settings) else SOME_MARKETS_FAILED


def traders(args: Namespace) -> int:
    return DONE if write_traders(args) else SOME_MARKETS_FAILED


def inspect(args: Namespace) -> int:
    found = inspection(args)
    with destination(None) as stream:
        stream.write("".join(f"{printable(with_flags(line))}\n" for line in str(found).split("\n")).encode())
    if found.histories is None:
        return FAILED
    return SOME_MARKETS_FAILED if found.histories["price"].isna().any() else DONE


def simulate(args: Namespace) -> int:
    X, y = pmbip.simulate(args.n_markets, args.horizon, model=_model(args), random_state=args.random_state)
    bars, markets = simulated_tables(X, y, args.tick)
    with ExitStack() as files:  # Neither file appears unless both are written.
        write_table(bars, files.enter_context(destination(args.output)), args.format)
        if args.markets:
            form = choose_format(args.markets, None, "csv")
            write_table(markets, files.enter_context(destination(args.markets)), form)
    return DONE


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set, so that every default stays the library's."""
    return {name: value for name in names if (value := vars(args).get(name)) is not None}


def _model(args: Namespace) -> "pmbip.LatentTypeModel":
    return pmbip.LatentTypeModel.paper() if args.model == "paper" else pmbip.LatentTypeModel.market()


def _model_and_settings(args: Namespace) -> dict[str, Any]:
    if not _loads_model(args):
        return {"model": _model(args), **_given(args, *_INFERENCE)}
    if args.outcome_prior is not None:
        raise ValueError("a saved model brings its own prior, so --outcome-prior cannot be given")
    return {"model": _saved_estimator(args)}


def _loads_model(args: Namespace) -> bool:
    return args.command == "predict" or vars(args).get("model", PRESETS[0]) not in PRESETS


def _saved_estimator(args: Namespace) -> "pmbip.MarketOutcomeEstimator":
    estimator: pmbip.MarketOutcomeEstimator = pmbip.MarketOutcomeEstimator.load(args.model)
    estimator.set_params(**_given(args, *_ACCURACY))
    args.outcome_prior = estimator.outcome_prior
    args.keep = list(dict.fromkeys([*args.keep, *estimator.model_._columns, *estimator.outside_.index]))
    if args.freq is None and estimator.freq_ and not is_stored(args):
        args.freq = estimator.freq_
        if not args.quiet:
            say("note", f"reading with --freq {args.freq}, as the model was fitted")
    return estimator


def _estimator(args: Namespace) -> "pmbip.MarketOutcomeEstimator":
    return pmbip.MarketOutcomeEstimator(
        _model(args), **_given(args, *_INFERENCE, "outside", "pooling", "anchor", "decided")
    )
