"""Score forecasts on held-out markets, against the markets' own prices; and those prices against outcomes."""

import lazy_loader

# The names load on first use, so that `calibration` does not pay for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
