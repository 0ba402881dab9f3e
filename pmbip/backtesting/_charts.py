"""A backtest's charts as plain data, and their drawing with matplotlib. The page draws the same data."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._common._arrays import Floats
from .._common._extras import matplotlib
from ..plots._common import FORECAST, POSTERIOR, PRICE, legend, type_colour
from ._horizons import describe
from ._summary import label, of_horizon, time_left
from ._tables import BacktestTables
from ._verdict import FEWEST_CLUSTERS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


#: Each forecast's colour in matplotlib, its class in the page's style sheet, and its marker.
STYLES = {
    "model": (FORECAST, "probability", "o"),
    "recalibration": (POSTERIOR, "posterior", "s"),
    "price": (PRICE, "price", "^"),
    "mid": (type_colour(0), "t0", "v"),
}
_MOST_TICKS, _MOST_POINTS = 10, 2000


class Line(NamedTuple):
    style: str
    label: str
    x: Floats
    y: Floats
    #: An interval at each point, which is then marked.
    bounds: tuple[Floats, Floats] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    xlabel: str
    ylabel: str
    lines: list[Line]
    #: What no gain, or perfect calibration, looks like.
    reference: Line
    ticks: dict[float, str] = field(default_factory=dict)
    is_square: bool = False


def reliability(result: BacktestTables, horizon: Any, n_bins: int) -> Chart:
    table, lines = result.reliability(horizon, n_bins), []
    for name in result._forecasts:
        x, y, lower, upper, _ = table.xs(name).to_numpy().T
        lines.append(Line(name, label(name), x, y, (lower, upper)))
    diagonal = Line("price", "Perfect calibration", np.arange(2.0), np.arange(2.0))
    names = f"Reliability, {describe(horizon)}", "Forecast probability of YES", "Share that resolved YES"
    return Chart(*names, lines, diagonal, is_square=True)


def gain(result: BacktestTables) -> Chart:
    labels, lines = time_left(result), []
    places = np.arange(len(labels), dtype=float)
    has_intervals = (result.findings["n_effective"].round() >= FEWEST_CLUSTERS).all()
    for number, name in enumerate(result._baselines):
        rows = [of_horizon(result.comparisons, cut).loc[[("model", name, "log_loss")]] for cut in labels]
        y, lower, upper = np.concatenate([row[["ratio", "ratio_lower", "ratio_upper"]] for row in rows]).T
        x = places + 0.08 * (number - (len(result._baselines) - 1) / 2)  # Side by side, so that intervals show.
        lines.append(Line(name, f"Over the {label(name).lower()}", x, y, (lower, upper) if has_intervals else (y, y)))
    ticks = dict(list(zip(places.tolist(), labels.values(), strict=True))[:: -(len(labels) // -_MOST_TICKS)])
    level = Line("price", "No gain", np.array([-0.5, len(labels) - 0.5]), np.ones(2))
    xlabel = "Median time left" if "hours_left" in result.predictions else "Share of the history left"
    return Chart("The model's log loss over each baseline's", xlabel, "Ratio (below 1 is a gain)", lines, level, ticks)


def profit(result: BacktestTables, horizon: Any) -> Chart:
    trades = result.trades(horizon)
    shown = np.unique(np.linspace(0, len(trades), _MOST_POINTS).round().astype(int))
    lines = [
        Line(style, name.capitalize(), shown.astype(float), np.append(0, trades[name].cumsum())[shown])
        for name, style in (("claimed", "recalibration"), ("realised", "model"))
    ]
    level = Line("price", "Breaking even", np.array([0.0, max(len(trades), 1)]), np.zeros(2))
    title = "Profit after costs" + (", at an assumed spread" if trades["assumed"].any() else "")
    xlabel = "Trades of one contract" + (", in time order" if "time" in trades else "")
    return Chart(title if len(trades) else "No trades", xlabel, "Total profit (a contract pays 1)", lines, level)


def draw(chart: Chart, ax: "Axes | None") -> "Axes":
    if ax is None:
        ax = matplotlib("pyplot").subplots(figsize=(5.5, 5.5) if chart.is_square else (9, 4), layout="constrained")[1]
    ax.plot(chart.reference.x, chart.reference.y, color="0.6", linestyle=":", label=chart.reference.label)
    for depth, line in enumerate(chart.lines):
        colour, _, marker = STYLES[line.style]
        looks: dict[str, Any] = {"color": colour, "zorder": 10 - depth}
        ax.plot(line.x, line.y, marker=marker if line.bounds else None, ms=5, lw=1.2, label=line.label, **looks)
        if line.bounds:
            ax.vlines(line.x, *line.bounds, alpha=0.35, **looks)
    if chart.ticks:
        ax.set_xticks(list(chart.ticks), list(chart.ticks.values()))
    ax.set(title=chart.title, xlabel=chart.xlabel, ylabel=chart.ylabel, aspect="equal" if chart.is_square else "auto")
    ax.spines[["top", "right"]].set_visible(False)
    if chart.is_square:
        ax.legend(loc="upper left", frameon=False)
    else:
        legend(ax)
    return ax
