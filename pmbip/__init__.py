"""Read prediction markets: outcome probabilities and diagnostics from price and volume histories."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `pmbip --help` and `pmbip infer` do not pay for scikit-learn.
_HOMES: dict[str, str] = {
    "read_histories": ".io",
    "read_markets": ".io",
    "read_outcomes": ".io",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pmbip' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
