"""Score forecasts on held-out markets, against the markets' own prices."""

from ._result import BacktestResult
from ._run import backtest

__all__ = ["BacktestResult", "backtest"]
