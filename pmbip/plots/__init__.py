"""Pictures of one market, in the style of scikit-learn's displays. They need matplotlib: ``pmbip[plot]``."""

from ._informativeness import InformativenessDisplay
from ._market import MarketDisplay
from ._stability import StabilityDisplay

__all__ = ["InformativenessDisplay", "MarketDisplay", "StabilityDisplay"]
