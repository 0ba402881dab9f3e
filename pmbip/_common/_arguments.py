"""The types of plain arguments. The core checks the ranges of those that it takes."""

from numbers import Integral, Real
from typing import Any


def count(name: str, value: Any, least: int = 0) -> int:
    if not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def number(name: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise ValueError(f"{name} must be a number, not {value!r}")
    return float(value)
