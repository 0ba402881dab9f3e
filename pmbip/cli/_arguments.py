"""The commands' arguments and help."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

import pmbip

from ._messages import printable

FORMATS = ("table", "csv", "json", "parquet")
PRESETS = ("market", "paper")
USAGE_ERROR = 2

_OVERVIEW = """\
examples:
  pmbip download kalshi:KXHIGHNY data
  pmbip infer candles.json
  pmbip backtest bars.parquet --outcomes markets.csv
  pmbip fit bars.parquet --outcomes markets.csv -o model.json
  pmbip predict open.csv --model model.json -o forecasts.csv
  pmbip report candles.json -o report.html

exit codes: 0 done; 1 failed; 2 bad arguments; 3 done, but some markets could not be used"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR, f"pmbip: error: {printable(message)} (see {self.prog} --help)\n")


class _Command(_Parser):
    """It reports an unknown option itself, so that the message points to the help that lists the options."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return parsed, unknown


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        print("pmbip", pmbip.__version__)
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pmbip",
        description="Outcome probabilities from the price and volume histories of prediction markets.",
        epilog=_OVERVIEW,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(
        dest="command", metavar="COMMAND", required=True, title="commands", parser_class=_Command
    )

    def command(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        inputs = {"simulate": "", "download": " TARGET FOLDER"}.get(name, " FILE [FILE ...]")
        sub = commands.add_parser(
            name,
            help=summary,
            description=summary[0].upper() + summary[1:] + ".",
            usage=f"pmbip {name}{inputs} [options]",
            epilog=f"example: pmbip {name} {example}",
            allow_abbrev=False,
        )
        sub.prog = f"pmbip {name}"
        sub.add_argument("-q", "--quiet", action="store_true", help="print no notes on what reading changed")
        sub.add_argument("--traceback", action="store_true", help="show Python's traceback on an error")
        return sub

    _add_download(command("download", "fetch a venue's series, event or market into a folder", "kalshi:KXHIGHNY data"))

    infer = command("infer", "give each market's probability of YES; needs no outcomes", "trades.json --freq 1h")
    _add_output(infer)
    _add_ahead(infer)
    _add_model(infer)
    _add_accuracy(infer, distributes=True)
    _add_reading(infer, needs_outcomes=False)

    fit = command("fit", "learn from resolved markets and save the model", "bars.csv --outcomes markets.csv -o model")
    fit.add_argument("-o", "--output", required=True, metavar="FILE", help="the model file to write (required)")
    _add_model(fit, learns=True)
    _add_accuracy(fit)
    _add_reading(fit, needs_outcomes=True)

    predict = command("predict", "forecast markets with a saved model", "open.csv --model model")
    predict.add_argument("--model", required=True, metavar="FILE", help="a file that `pmbip fit` wrote (required)")
    _add_output(predict)
    _add_ahead(predict)
    _add_accuracy(predict, distributes=True)
    _add_reading(predict, needs_outcomes=False)

    backtest = command(
        "backtest", "score held-out forecasts against the markets' own prices", "bars.csv --outcomes markets.csv"
    )
    _add_output(backtest)
    _add_backtest(backtest)
    _add_model(backtest, learns=True)
    _add_accuracy(backtest)
    _add_reading(backtest, needs_outcomes=True)

    calibration = command("calibration", "compare prices with outcomes", "bars.csv --outcomes markets.csv --by venue")
    _add_output(calibration)
    _add_calibration(calibration)
    _add_reading(calibration, needs_outcomes=True)

    report = command(
        "report", "write a page on what happened and who traded", "bars.csv --markets markets.csv -o report.html"
    )
    _add_report(report)
    _add_model(report, loads=True)
    _add_accuracy(report)
    _add_reading(report, needs_outcomes=False)

    events = command("events", "give each event's distribution over its brackets, strikes or candidates", "bars.csv")
    _add_output(events)
    _add_events(events)
    _add_model(events, loads=True)
    _add_reading(events, needs_outcomes=False)

    scan = command("scan", "rank a venue's spikes, jumps and bursts of volume", "bars.csv --markets markets.csv")
    scan.add_argument("--level", type=float, metavar="P", help="the largest p-value to flag and list (default: 0.01)")
    scan.add_argument(
        "--top", type=int, metavar="N", help="also list the N most important (default: 10, or 0 with --level)"
    )
    _add_trades(scan, "trades that name traders, to say who took most")
    scan.add_argument("-j", "--n-jobs", type=int, metavar="N", help="threads (default: all that are allowed)")
    _add_output(scan)
    _add_model(scan, loads=True)
    _add_reading(scan, needs_outcomes=False)

    traders = command("traders", "find whose trades the price follows", "trades.json --markets markets.json")
    traders.add_argument("--by", choices=("trader", "market"), default="trader", help="a row each (default: trader)")
    traders.add_argument("--fdr", type=float, metavar="P", help="the flags' false discovery rate (default: 0.05)")
    _add_output(traders)
    _add_reading(traders, needs_outcomes=False)

    inspect = command("inspect", "show how files are read, and the options that would change it", "trades.csv")
    _add_reading(inspect, needs_outcomes=False)

    simulate = command("simulate", "write simulated markets as a long table", "-o bars.csv --outcomes markets.csv")
    _add_output(simulate, default="csv")
    _add_simulation(simulate)
    return parser


def _add_output(parser: argparse.ArgumentParser, default: str = "table") -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help="write here, whole or not at all (default: stdout)")
    parser.add_argument("--format", choices=FORMATS, help=f"default: from the extension of -o, else {default}")
    parser.set_defaults(default_format=default)


def _add_reading(parser: argparse.ArgumentParser, *, needs_outcomes: bool) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a venue's download, or a long table of bars, trades or quotes (CSV, JSON, Parquet, xlsx, zip); files, "
        "folders and globs make one table; - is standard input",
    )
    add = parser.add_argument_group("reading").add_argument
    listing = "outcomes (default: in the histories)" if needs_outcomes else "titles, events and cut-off times"
    add("--markets", "--outcomes", action="append", metavar="FILE", help=f"a table of the markets' {listing}")
    add(
        "--freq",
        metavar="WIDTH",
        help="bar width such as 5min, 1h or 1d, or 'trade' (default: a saved model's, else one that suits the trades)",
    )
    default = " (default: event_time, if there is one; 'none' keeps all)" if needs_outcomes else ""
    add(
        "--until", metavar="WHEN", help=f"use only what was known by this time, or by each time in this column{default}"
    )
    add(
        "--on-error",
        choices=("status", "raise"),
        default="status",
        help="carry on past a bad market (default), or stop",
    )
    add(
        "--column",
        action="append",
        default=[],
        type=_role_and_name,
        metavar="ROLE=NAME",
        help="an unusual column name, as in price=px; the roles include market_id (may be repeated), time, price, "
        "bid, ask, volume (of bars), size (of trades), token, taker_side, outcome, title, event_id and event_time",
    )
    add("--keep", action="append", default=[], metavar="NAME", help="carry this column too; may be repeated")
    add("--event-kind", choices=("exclusive", "nested"), help="how an event's contracts relate, if no file says")
    add("--market-id", metavar="ID", help="the market in files that name none (default: the file's name)")
    add("--price-unit", choices=("probability", "cents", "odds"), help="the unit of prices that have no symbol")
    add("--volume-kind", choices=("bar", "total"), help="whether a bar's volume is its own or a running total")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark of volumes such as 1.234")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="whether 01/02/2024 is the first of February")
    add("--timezone", metavar="ZONE", help="of times that state none (default: UTC; US Eastern for PredictIt)")
    add("--stamp", choices=("start", "end"), help="which end of its period a bar's time marks")
    add("--encoding", metavar="NAME", help="of text that is not UTF-8 or UTF-16 (default: cp1252)")
    add("--use-yes-price", action="store_true", help="Kalshi's book was recorded with that setting")
    add("--blocks", action="append", metavar="FILE", help="the times of blocks, for on-chain fills that have none")


def _add_ahead(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("later price").add_argument
    add("--ahead", metavar="WHEN", help="also forecast the price: after 1h or '4 bars', or at 2026-11-03T18:00Z")
    add("--above", type=float, metavar="PRICE", help="with --ahead, the probability of a higher price than this")


def _add_model(parser: argparse.ArgumentParser, *, learns: bool = False, loads: bool = False) -> None:
    add = parser.add_argument_group("model").add_argument
    if loads:
        add("--model", default="market", help="market (default), paper, or a file that `pmbip fit` wrote")
    else:
        add("--model", type=_preset, default="market", help="market, for real venues (default), or paper")
    add(
        "--outcome-prior",
        type=_number_or_text,
        metavar="PRIOR",
        help="P(YES) before the history: first_price (default), a probability, or the name of a column",
    )
    if learns:
        add(
            "--outside",
            action="append",
            metavar="NAME",
            help="a column of your own probabilities of YES, to pool with the market's; may be repeated",
        )
        add(
            "--pooling", choices=("partial", "complete", "none"), help="how markets share parameters (default: partial)"
        )
        add(
            "--anchor",
            action=argparse.BooleanOptionalAction,
            help="learn how far to trust the last price (default: on)",
        )
        add("--decided", choices=("cut", "keep"), help="prices that already show the result (default: cut)")
    add("--random-state", type=int, default=0, metavar="SEED", help="default: 0")


def _add_accuracy(parser: argparse.ArgumentParser, *, distributes: bool = False) -> None:
    add = parser.add_argument_group("accuracy and speed").add_argument
    add("--method", choices=("auto", "smc", "laplace", "vi"), help="how to compute the evidence (default: auto)")
    add("--tol", type=float, metavar="SE", help="auto's target for the error of the log Bayes factor (default: 0.05)")
    add("--max-draws", type=int, metavar="N", help="auto's budget for a market")
    add("--n-particles", type=int, metavar="N", help="for smc (default: 1000)")
    add("-j", "--n-jobs", type=int, metavar="N", help="threads (default: all that are allowed)")
    if distributes:
        add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers can read the Parquet files")


def _add_trades(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--trades", dest="trade_files", action="append", metavar="FILE", help=purpose)


def _add_download(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET", help="kalshi:TICKER, polymarket:SLUG, manifold:SLUG, or the address of its page")
    add("folder", metavar="FOLDER", help="a new folder, or an earlier download to resume, update or add to")
    add(
        "--freq",
        choices=("1min", "1h", "trade"),
        help="for Kalshi, the candles' width, or trades in their place (default: 1h, or 1min for a short event)",
    )
    add("--base-url", metavar="URL", help="the address of the venue's API, in place of the usual one")


def _add_cuts(add: Callable[..., Any]) -> None:
    add("--cluster", choices=("day", "event"), help="what is independent: each resolution day (default), or each event")
    add("--n-cuts", type=int, metavar="N", help="how many points along each history are scored (default: 10)")
    add(
        "--horizons",
        "--horizon",
        action="append",
        type=_number_or_text,
        metavar="WHEN",
        help="score only at this share of each history (0.5) or this long before the event (2D); may be repeated",
    )


def _add_fee(add: Callable[..., Any]) -> None:
    add("--fee", type=_number_or_text, metavar="FEE", help="venue (default), a venue's name, or a rate such as 2%%")
    add("--fee-on", choices=("price", "profit", "variance"), help="what that rate multiplies (default: price)")


def _add_calibration(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("study").add_argument
    add("--by", action="append", metavar="NAME", help="study each value of this column apart; may be repeated")
    _add_cuts(add)
    add("--price", choices=("last", "mid"), help="the last price (default), or the quote's mid")
    add("--n-bins", type=int, metavar="N", help="equal bins of price (default: 10)")
    add("--decided", choices=("cut", "keep"), help="prices that already show the result (default: cut)")
    _add_fee(add)

    add = parser.add_argument_group("also write").add_argument
    add("--bins", metavar="FILE", help="the frequency of YES and the return at each price")
    add("--plot", metavar="FILE", help="the reliability diagram, as .png, .svg or .pdf")
    add("--plot-returns", metavar="FILE", help="the return from buying at each price")


def _add_backtest(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("backtest").add_argument
    add("--split", choices=("event", "forward"), help="deal days at random (default), or go forward in time")
    add("--n-splits", type=int, metavar="N", help="folds (default: 5)")
    add("--n-repeats", type=int, metavar="N", help="how often they are dealt afresh (default: 1)")
    _add_cuts(add)

    add = parser.add_argument_group("costs").add_argument
    _add_fee(add)
    add("--spread", type=_number_or_text, metavar="SIZE", help="to assume where there is no quote, such as 0.02")
    add("--min-edge", type=_number_or_text, metavar="SIZE", help="the expected profit that a trade needs (default: 0)")

    add = parser.add_argument_group("also write").add_argument
    add("--report", metavar="FILE", help="an HTML page with the verdict, the scores and the charts")
    add("--predictions", metavar="FILE", help="every held-out forecast")
    add("--trades", metavar="FILE", help="every trade")
    add("--plot", metavar="FILE", help="the reliability diagram, as .png, .svg or .pdf")
    add("--plot-gain", metavar="FILE", help="the gain against the time left")
    add("--plot-profit", metavar="FILE", help="the cumulative profit")


def _add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the HTML file to write (required)")
    _add_trades(parser, "trades that name traders, if the files are bars (default: the files, if they do)")
    group = parser.add_argument_group("report")
    group.add_argument("--title", metavar="TEXT", help="the page's heading")
    add = group.add_mutually_exclusive_group().add_argument
    add("--details", type=int, metavar="N", help="how many of the most notable markets get a section (default: 30)")
    add("--show", dest="details", action="append", metavar="ID", help="give this market one instead; may be repeated")


def _add_events(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("events")
    add, choose = group.add_argument, group.add_mutually_exclusive_group().add_argument
    choose("--summary", action="store_true", help="give only each event's moments, quantiles and entropy")
    choose("--distribution", action="store_true", help="give only the probabilities of its outcomes")
    choose("--cdf", action="append", metavar="VALUE", help="give the probability of this value or less; repeatable")
    add("--path", action="store_true", help="give the table after every bar (by default the summary)")
    add("--step", type=float, metavar="STEP", help="the grid on which the quantity is published, such as 0.1")
    add("--realised", metavar="FILE", help="a CSV file of event_id and realised, for the surprise, PIT and CRPS")
    add("--quantile", action="append", type=float, metavar="P", help="repeatable (default: 0.05, 0.25, 0.75, 0.95)")
    add("--event", action="append", metavar="ID", help="only this event; may be repeated")
    add("--plot", metavar="FILE", help="also draw one event's distribution and fan chart, as .png, .svg or .pdf")
    add("--plot-pit", metavar="FILE", help="also draw a histogram of the realised values' PIT")
    add("-j", "--n-jobs", type=int, metavar="N", help="threads (default: all that are allowed)")


def _add_simulation(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("simulation").add_argument
    add("-n", "--n-markets", type=int, default=100, metavar="N", help="default: 100")
    add("--horizon", type=int, default=100, metavar="T", help="hourly periods in each market (default: 100)")
    add("--model", choices=PRESETS, default="paper", help="the paper's set-up (default), or that for real venues")
    add("--tick", type=float, metavar="STEP", help="round prices to a grid such as 0.01, and write no log_odds")
    add("--markets", "--outcomes", metavar="FILE", help="also write the table of markets, with their outcomes")
    add("--random-state", type=int, default=0, metavar="SEED", help="default: 0")


def _role_and_name(text: str) -> tuple[str, str]:
    role, _, name = text.partition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"expected ROLE=NAME, such as price=px, not {text!r}")
    return role.strip().replace("-", "_"), name


def _preset(text: str) -> str:
    if text not in PRESETS:
        raise argparse.ArgumentTypeError(f"expected market or paper, not {text!r}; `pmbip predict` takes a saved model")
    return text


def _number_or_text(text: str) -> float | str:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return text
