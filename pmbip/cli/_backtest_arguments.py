"""The arguments that only `pmbip backtest` and `pmbip calibration` have."""

import argparse
from collections.abc import Callable
from typing import Any


def _add_cuts(add: Callable[..., Any]) -> None:
    add("--cluster", choices=("day", "event"), help="what is independent: each resolution day (default), or each event")
    add("--n-cuts", type=int, metavar="N", help="how many points along each history are scored (default: 10)")
    add(
        "--horizons",
        "--horizon",
        action="append",
        type=number_or_text,
        metavar="WHEN",
        help="score only at this share of each history (0.5) or this long before the event (2D); may be repeated",
    )


def _add_fee(add: Callable[..., Any]) -> None:
    add("--fee", type=number_or_text, metavar="FEE", help="venue (default), a venue's name, or a rate such as 2%%")
    add("--fee-on", choices=("price", "profit", "variance"), help="what that rate multiplies (default: price)")


def add_calibration(parser: argparse.ArgumentParser) -> None:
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


def add_backtest(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("backtest").add_argument
    add("--split", choices=("event", "forward"), help="deal days at random (default), or go forward in time")
    add("--n-splits", type=int, metavar="N", help="folds (default: 5)")
    add("--n-repeats", type=int, metavar="N", help="how often they are dealt afresh (default: 1)")
    _add_cuts(add)

    add = parser.add_argument_group("costs").add_argument
    _add_fee(add)
    add("--spread", type=number_or_text, metavar="SIZE", help="to assume where there is no quote, such as 0.02")
    add("--min-edge", type=number_or_text, metavar="SIZE", help="the expected profit that a trade needs (default: 0)")

    add = parser.add_argument_group("also write").add_argument
    add("--report", metavar="FILE", help="an HTML page with the verdict, the scores and the charts")
    add("--predictions", metavar="FILE", help="every held-out forecast")
    add("--trades", metavar="FILE", help="every trade")
    add("--plot", metavar="FILE", help="the reliability diagram, as .png, .svg or .pdf")
    add("--plot-gain", metavar="FILE", help="the gain against the time left")
    add("--plot-profit", metavar="FILE", help="the cumulative profit")


def number_or_text(text: str) -> float | str:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return text
