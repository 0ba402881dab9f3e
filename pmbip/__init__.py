"""Read prediction markets: outcome probabilities and diagnostics from price and volume histories."""

import lazy_loader

from . import _startup

_startup.load_extension(__path__)

# The names in __init__.pyi load on first use, so that `pmbip --help` and `pmbip infer` do not pay for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
