"""How histories depart from what a model expects."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._common import FORECAST, POSTERIOR, PRICE, make_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_checks(
    checks: pd.DataFrame, markets: pd.DataFrame, ranks: "pd.Series[int]", ax: "Sequence[Axes] | None"
) -> "list[Axes]":
    """The tables of a ``ModelCheck``, on three axes or on a new figure."""
    panels: Any = ax
    if ax is None:
        import matplotlib.pyplot as plt

        panels = plt.subplots(1, 3, figsize=(11, 3.6), width_ratios=(3, 2, 3), layout="constrained")[1]
    verdict = "The model passes its checks" if checks["fits"].all() else "The model does not fit"
    left, middle, right = axes = make_axes(panels, (1, 1, 1), verdict)
    colours = checks["fits"].map({True: POSTERIOR, False: FORECAST})

    density = ranks * len(ranks) / max(ranks.sum(), 1)
    left.bar(ranks.index, density, -1 / len(ranks), align="edge", color=colours["uniformity"], edgecolor="white")
    left.axhline(1, color=PRICE, linewidth=1)
    left.set(xlim=(0, 1), xlabel="Rank of the surprise, from least to greatest", ylabel="Observed over expected")

    rates = ["tails", "reversals"]
    middle.bar(["Extreme\nmoves", "Moves exactly\nundone"], 100 * checks["observed"][rates], 0.6, color=colours[rates])
    middle.hlines(100 * checks["expected"][rates], np.arange(2) - 0.4, np.arange(2) + 0.4, PRICE, label="Expected")
    middle.set_ylabel("Per cent")
    middle.legend(frameon=False)

    right.scatter(markets["direction"], markets["clustering"], 8, "0.6", alpha=0.5, linewidths=0, label="A market")
    colour = POSTERIOR if checks["fits"][["direction", "clustering"]].all() else FORECAST
    right.scatter(checks["observed"]["direction"], checks["observed"]["clustering"], 60, colour, label="The set")
    right.axhline(0, color=PRICE, linewidth=1)
    right.axvline(0, color=PRICE, linewidth=1)
    right.set(xlabel="Correlation of successive directions", ylabel="Correlation of successive sizes")
    right.legend(frameon=False)
    return axes
