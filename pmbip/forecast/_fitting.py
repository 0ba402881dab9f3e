"""The settings of the core's fit, and a fit of last prices alone."""

from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._common._arrays import Flags, Floats, Integers, list_column
from .._common._run import running
from ..histories._frame import pack
from ..inference._infer import make_options
from ..models._model import resolve_model

# In the order of the core's enumerations.
POOLINGS = ("none", "complete", "partial")
ANCHORS = (False, True, "only")


def position(name: str, value: Any, choices: tuple[Any, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")
    return choices.index(value)


def fit_recalibration(prices: Floats, outcomes: Flags, events: Integers, markets: Integers) -> tuple[float, float]:
    """The intercept and slope that ``anchor="only"`` learns from these prices, of which a market may have several.

    How many it has may hint at its outcome. So an event's weight is shared among its markets, and not its prices.
    """
    contracts = np.bincount(events[np.unique(markets, return_index=True)[1]])
    weights = np.bincount(events)[events] / contracts[events]
    packed = pack(pd.DataFrame({"price": list_column(prices, np.ones(len(prices), np.int64))}))
    settings = POOLINGS.index("none"), ANCHORS.index("only"), "first_price", make_options()
    with running(1) as run:
        anchor = _core.Forecaster.fit(
            resolve_model(None)._core, packed.core, outcomes, events, weights, [], True, *settings, [], run
        ).anchor
    return anchor[0], anchor[1]
