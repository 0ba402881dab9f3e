"""Read prediction markets: outcome probabilities and diagnostics from price and volume histories."""

from importlib import import_module

import lazy_loader

from . import _startup
from ._common import _pickles

_startup.load_extension(__path__)

# The names in __init__.pyi load on first use, so that `pmbip --help` and `pmbip infer` do not pay for scikit-learn.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_pickles.register_old_modules()


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import distributions

        return next((found.version for found in distributions(name=__name__)), "(not installed)")
    if name == "io":  # It stays out of __all__, where it would hide Python's own.
        return import_module(".io", __name__)
    if name in _pickles.UNLISTED_CLASSES:
        return _pickles.find_class(_pickles.UNLISTED_CLASSES[name])
    return _load(name)
