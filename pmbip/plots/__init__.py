"""Pictures of one market or event, in the style of scikit-learn's displays."""

from ._event import EventDisplay
from ._informativeness import InformativenessDisplay
from ._market import MarketDisplay
from ._pit import PitDisplay
from ._stability import StabilityDisplay

__all__ = ["EventDisplay", "InformativenessDisplay", "MarketDisplay", "PitDisplay", "StabilityDisplay"]
