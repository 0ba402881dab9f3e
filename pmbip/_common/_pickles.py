"""The names that pickles hold."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

# The private modules that pickles of version 0.1.0 name.
_OLD_MODULES = (
    "_arrays",
    "_backtest.result",
    "_draws",
    "_estimator",
    "_model",
    "_online",
    "_parts",
    "_priors",
    "_source",
)
#: Where the classes are that pickles name and that users do not.
UNLISTED_CLASSES = {
    "_BacktestDesign": "pmbip.backtesting._design:_BacktestDesign",
    "_MarketFees": "pmbip.forecast._costs:_MarketFees",
    "_ListArray": "pmbip._common._arrays:_ListArray",
    "_ListDtype": "pmbip._common._arrays:_ListDtype",
}
_OLD_CLASSES = {**UNLISTED_CLASSES, "Source": "pmbip.models._source:Source"}


def public(cls: _Class) -> _Class:
    """Make pickles call the class ``pmbip.Name``, so that its module is free to move."""
    cls.__module__ = "pmbip"
    return cls


def find_class(path: str) -> Any:
    """The class at ``module:name``."""
    module, name = path.split(":")
    return getattr(import_module(module), name)


def _old_class(module: str, name: str) -> Any:
    if name not in _OLD_CLASSES and name not in sys.modules["pmbip"].__all__:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return find_class(_OLD_CLASSES.get(name, f"pmbip:{name}"))


def register_old_modules() -> None:
    """Let pickles of version 0.1.0 find their classes."""
    for name in ("_backtest", *_OLD_MODULES):
        module = sys.modules[f"pmbip.{name}"] = ModuleType(f"pmbip.{name}")
        vars(module)["__getattr__"] = partial(_old_class, module.__name__)
