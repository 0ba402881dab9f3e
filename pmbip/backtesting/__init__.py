"""Score forecasts on held-out markets, against the markets' own prices; and those prices against outcomes."""

from ._calibration import CalibrationResult, calibration
from ._result import BacktestResult
from ._run import backtest

__all__ = ["BacktestResult", "CalibrationResult", "backtest", "calibration"]
