"""Whether a market's history can be trusted to reveal its outcome: section 4 of the paper."""

from ._identifiability import KLGapAnalyzer, effective_informativeness, kl_gap
from ._information import InformationGainAnalyzer, expected_information_gain
from ._stability import StabilityAnalyzer, lipschitz_constants

__all__ = [
    "InformationGainAnalyzer",
    "KLGapAnalyzer",
    "StabilityAnalyzer",
    "effective_informativeness",
    "expected_information_gain",
    "kl_gap",
    "lipschitz_constants",
]
