"""Score forecasts on held-out markets, against the markets' own prices."""

from .result import BacktestResult
from .run import backtest

__all__ = ["BacktestResult", "backtest"]
