"""Optional dependencies."""

from importlib import import_module
from typing import Any


def matplotlib(module: str) -> Any:
    """One of its modules, or an error that says how to install it."""
    try:
        return import_module(f"matplotlib.{module}")
    except ImportError:
        raise ImportError("plots need matplotlib, which pmbip[plot] installs") from None
