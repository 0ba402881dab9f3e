from ._event import EventDisplay as EventDisplay
from ._informativeness import InformativenessDisplay as InformativenessDisplay
from ._market import MarketDisplay as MarketDisplay
from ._pit import PitDisplay as PitDisplay
from ._stability import StabilityDisplay as StabilityDisplay
