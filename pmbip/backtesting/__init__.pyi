from ._calibration import CalibrationResult as CalibrationResult
from ._calibration import calibration as calibration
from ._result import BacktestResult as BacktestResult
from ._run import backtest as backtest
