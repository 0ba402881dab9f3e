"""Axes, colours and legends. Every chart is a function that draws on Axes, and `_svg.picture` puts one in a page.

matplotlib takes half a second to load, so modules import it inside the functions that draw.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._labels import cut

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PRICE, POSTERIOR, FORECAST = "#404040", "#0072b2", "#d55e00"
FAIR, QUOTES, QUIET, GRID = "#6a3d9a", "#e69f00", "#8c8c8c", "#d9d9d9"
_TYPE_COLOURS = ("#009e73", "#999999", "#cc79a7", "#e69f00", "#56b4e9", "#0072b2", "#d55e00", "#f0e442")
#: For ticks a year, month, day, hour, minute and second apart; for those that start a larger unit; and for the corner.
_DATE_FORMATS: dict[str, Any] = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"],
    "offset_formats": ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"],
}


def type_colour(position: int) -> str:
    return _TYPE_COLOURS[position % len(_TYPE_COLOURS)]


def name_of(row: pd.DataFrame) -> str:
    title = row["title"].iloc[0] if "title" in row else None
    return title if isinstance(title, str) else f"Market {row.index[0]}"


def make_axes(
    ax: "Axes | Sequence[Axes] | None", heights: Sequence[float], name: str, width: float = 8, sharex: bool = True
) -> "list[Axes]":
    """The axes given, or a new figure with a panel of each height, in inches."""
    if ax is None:
        import matplotlib.pyplot as plt

        size = (width, sum(heights) + 0.8)
        ax = plt.subplots(len(heights), sharex=sharex, height_ratios=heights, figsize=size, layout="constrained")[1]
    axes: list[Any] = list(np.ravel(np.asarray(ax, dtype=object)))
    if len(axes) != len(heights):
        raise ValueError(f"ax must hold {len(heights)} axes, not {len(axes)}")
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    # Titles hold dollar signs, which must not start mathematics.
    axes[0].set_title(cut(" ".join(name.split()), 90), loc="left", parse_math=False)
    return axes


def abscissa(table: pd.DataFrame, ax: "Axes") -> Any:
    """The table's times, or else its bars. Labels the axis to match."""
    if "time" not in table or not pd.api.types.is_datetime64_any_dtype(table["time"]) or table["time"].hasnans:
        ax.set_xlabel("Bar")
        return table.index.to_numpy()
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    times = pd.DatetimeIndex(table["time"])
    ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, **_DATE_FORMATS))  # type: ignore[no-untyped-call]
    ax.set_xlabel("" if times.tz is None else f"Time ({times.tz})")
    return times.tz_localize(None).to_numpy()


def legend(ax: "Axes", inside: bool = False) -> None:
    """By default beside the panel, where it hides nothing."""
    for text in ax.legend(loc="upper left", bbox_to_anchor=None if inside else (1, 1), frameon=False).get_texts():
        text.set_parse_math(False)
