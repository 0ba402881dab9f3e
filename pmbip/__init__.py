"""Read prediction markets: outcome probabilities and diagnostics from price and volume histories."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `pmbip --help` and `pmbip infer` do not pay for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
