"""Pictures of one market or event, in the style of scikit-learn's displays."""

import lazy_loader

# The displays load on first use, so that the pages do not pay for the analyzers, which need scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
