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
    spare: dict[Any, Any] | None = None,
) -> Picture:
    """Call ``draw`` with an Axes for each height, in points. They share their x axis.

    ``margins`` are the room at the left and at the bottom. Without them the labels are measured, which takes as long
    as the drawing. So does making the axes and their ticks, so pictures that set up their axes alike can share a
    ``spare`` dict, in which each leaves its axes for the next.
    """
    import matplotlib

    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        spare = {} if spare is None else spare
        if (axes := spare.get(key := (*heights, margins))) is None:
            axes = spare[key] = _new_axes(heights, margins)
        draw(*axes)
        title = axes[0].get_title("left") or axes[0].get_title()
        entries = {label: look for ax in axes for label, look in _take_legend(ax)}
        for place in ("left", "center"):
            axes[0].set_title("", loc=place, y=1)
        axes[0].figure.savefig(text := StringIO(), format="svg", transparent=True)
        for ax in axes:
            for artist in [*ax.lines, *ax.collections, *ax.patches]:
                artist.remove()
            ax.relim()
            ax.set_autoscale_on(True)
    return Picture(Markup(_inline(text.getvalue())), title, [(label, *look) for label, look in entries.items()])


def _new_axes(heights: Sequence[float], margins: tuple[float, float] | None) -> Any:
    from matplotlib.figure import Figure

    left, bottom = margins or (0, 40)
    height = sum(heights) + bottom
    figure = Figure(figsize=(WIDTH / 72, height / 72), dpi=72, layout=None if margins else "constrained")
    room = {"left": left / WIDTH, "right": 1 - 12 / WIDTH, "bottom": bottom / height, "top": 1 - 8 / height}
    grid = {**room, "hspace": 0.08} if margins else {}
    axes = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights, gridspec_kw=grid)[:, 0]
    for ax in axes if margins else ():
        ax.xaxis.set_label_coords(0.5, 14 / height, figure.transFigure)
        ax.yaxis.set_label_coords(0, 0.5, figure.transFigure)
    return axes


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


def _shorten_path(match: re.Match[str]) -> str:
    """Coordinates to a tenth of a point, with the short commands for level and upright lines."""
    commands = []
    at: tuple[str, ...] = ("", "")
    for command, numbers in re.findall(r"([A-Za-z])([^A-Za-z]*)", match[1]):
        values = tuple(f"{float(number):.1f}".removesuffix(".0") for number in numbers.split())
        if command != "L" or (values[0] != at[0] and values[1] != at[1]):
            commands.append(command + " ".join(values))
        elif values != at:
            commands.append(f"H{values[0]}" if values[1] == at[1] else f"V{values[1]}")
        at = values[-2:] or ("", "")
    return f' d="{"".join(commands)}"'


def _inline(document: str) -> str:
    """The ``svg`` element alone, without what the page's style sheet says or the eye cannot see."""

    def shorten(tag: re.Match[str]) -> str:
        text = re.sub(r'(?<=^<g) id="[^"]*"| transform="rotate\(-0 [^"]*"|font(-size|-family)?: [^;"]*;? ?', "", tag[0])
        return _themed(re.sub(r"(?<=\.\d\d)\d+", "", re.sub(r' d="([^"]*)"', _shorten_path, text)))

    # Text is escaped, so every match is a tag, and the text between the tags is left as it is.
    body = re.sub(r"<[^>]*>", shorten, document.partition("</defs>")[2])
    box = re.findall(r'viewBox="[^"]*"', document)[0]
    return f"<svg {box}>" + re.sub(r">\s+<", "><", body).strip()
