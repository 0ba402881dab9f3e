"""A plot as inline SVG, for the pages."""

import re
from collections.abc import Callable, Sequence
from io import StringIO
from typing import TYPE_CHECKING, Any, NamedTuple

from markupsafe import Markup

from ._common import GRID, PRICE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: In points, of which a phone's screen shows one to a pixel. The style sheet shrinks the text of a wider picture.
WIDTH = 380
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pmbip",  # The same plot gives the same text.
    "font.size": 11,
    "axes.edgecolor": GRID,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "path.simplify_threshold": 0.3,
}


class Picture(NamedTuple):
    """The title and the legend are left to the page, which can wrap them."""

    svg: Markup
    title: str
    #: Each entry's label and colour, and whether it is a line or an area.
    legend: list[tuple[str, str, str]]


def picture(
    draw: Callable[..., object],
    heights: Sequence[float] = (200,),
    margins: tuple[float, float] | None = None,
) -> Picture:
    """Call ``draw`` with an Axes for each height, in points. They share their x axis.

    ``margins`` are the room at the left and at the bottom. Without them the labels are measured, which takes as long
    as the drawing.
    """
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        left, bottom = margins or (0, 40)
        height = sum(heights) + bottom
        figure = Figure(figsize=(WIDTH / 72, height / 72), dpi=72, layout=None if margins else "constrained")
        room = {"left": left / WIDTH, "right": 1 - 12 / WIDTH, "bottom": bottom / height, "top": 1 - 8 / height}
        grid = {**room, "hspace": 0.08} if margins else {}
        axes = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights, gridspec_kw=grid)[:, 0]
        draw(*axes)
        title = axes[0].get_title("left") or axes[0].get_title()
        entries = {label: look for ax in axes for label, look in _take_legend(ax)}
        for place in ("left", "center"):
            axes[0].set_title("", loc=place, y=1)
        figure.savefig(text := StringIO(), format="svg", transparent=True)
    return Picture(Markup(_inline(text.getvalue())), title, [(label, *look) for label, look in entries.items()])


def _take_legend(ax: "Axes") -> list[tuple[str, tuple[str, str]]]:
    from matplotlib.colors import to_hex

    def look(handle: Any) -> tuple[str, str]:
        handle = handle[0] if isinstance(handle, tuple) else handle  # The bars of a bar chart.
        if hasattr(handle, "get_color"):
            return _themed(to_hex(handle.get_color())), "line"
        return _themed(to_hex(handle.get_facecolor(), keep_alpha=True)), "area"

    if (legend := ax.get_legend()) is not None:
        legend.remove()
    return [(label, look(handle)) for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)]


def _themed(text: str) -> str:
    """The greys follow the page, which may be dark."""
    return re.sub(f"{PRICE}(ff)?\\b", "var(--ink)", text).replace(GRID, "var(--rule)")


def _inline(document: str) -> str:
    """The ``svg`` element alone, without what the page's style sheet says or the eye cannot see."""

    def compact(tag: re.Match[str]) -> str:
        text = re.sub(r'(?<=^<g) id="[^"]*"|font: [^;"]*;? ?|font-(size|family): [^;"]*;? ?', "", tag[0])
        text = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(?<=\.\d)\d+|\s+(?=[MLz\"])|(?<=[ML])\s", "", path[0]), text)
        return _themed(re.sub(r"(?<=\.\d\d)\d+", "", text))

    box = re.findall(r'viewBox="[^"]*"', document)[0]
    body = re.sub(r"<[^>]*>", compact, document.partition("</defs>")[2])
    return f"<svg {box}>" + re.sub(r">\s+<", "><", body).strip()
