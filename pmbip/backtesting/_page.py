"""A backtest as one HTML page, with its charts as inline SVG."""

from typing import Any

import numpy as np
import pandas as pd

from .._common._arrays import Floats
from ..report._template import page_template
from . import _charts, _summary
from ._charts import STYLES, Chart, Line
from ._scores import LOSSES, N_BINS
from ._tables import BacktestTables
from ._verdict import cautions

_WIDTH, _HEIGHT, _SIDE = 560, 260, 340
_EVENT_METRICS = {"log_score": "Log score", "crps": "CRPS", "scaled_crps": "CRPS, in gaps between strikes"}


def _round_ticks(least: float, most: float) -> dict[float, str]:
    """About five round numbers within the range."""
    power = 10 ** np.floor(np.log10((most - least) / 6))
    step = next(power * size for size in (1, 2, 5, 10) if (most - least) / (power * size) <= 7)
    values = step * np.arange(np.ceil(least / step), np.floor(most / step) + 1) + 0.0
    return {value: f"{value:,.{max(-int(np.floor(np.log10(step))), 0)}f}" for value in values.tolist()}


def _range(parts: list[Floats]) -> tuple[float, float]:
    values = np.concatenate(parts)
    least, most = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    room = 0.03 * max(most - least, 1e-3)
    return least - room, most + room


def _svg(chart: Chart) -> dict[str, Any]:
    width, height = (_SIDE, _SIDE) if chart.is_square else (_WIDTH, _HEIGHT)
    lines = [chart.reference, *chart.lines]
    across = _range([line.x for line in lines])
    up = _range([values for line in lines for values in (line.y, *(line.bounds or ()))])

    def x(values: Any) -> Any:
        return np.interp(values, across, (0, width)).round(1).tolist()

    def y(values: Any) -> Any:
        return np.interp(values, up, (height, 0)).round(1).tolist()

    def shapes(line: Line) -> dict[str, Any]:
        points = list(zip(x(line.x), y(line.y), strict=True))
        bars = zip(x(line.x), *map(y, line.bounds), strict=True) if line.bounds else ()
        return {
            "label": line.label,
            "style": STYLES[line.style][1],
            "path": "M" + "L".join(f"{left} {top}" for left, top in points),
            "marks": points if line.bounds else [],
            "bars": "".join(f"M{left} {bottom}V{top}" for left, bottom, top in bars),
        }

    return {
        "chart": chart,
        "width": width,
        "height": height,
        "x_ticks": [(x(at), text) for at, text in (chart.ticks or _round_ticks(*across)).items()],
        "y_ticks": [(y(at), text) for at, text in _round_ticks(*up).items()],
        "reference": shapes(chart.reference),
        "lines": list(map(shapes, chart.lines)),
    }


def _score_table(result: BacktestTables, horizon: Any) -> pd.DataFrame:
    table = _summary.of_horizon(result.scores, horizon)[list(LOSSES)]
    table.columns = pd.Index(["Log loss", "Brier score", "Calibration error"])
    if len(events := _summary.of_horizon(result.event_scores, horizon)):
        table = table.join(
            events["score"].unstack("metric").filter(list(_EVENT_METRICS)).rename(columns=_EVENT_METRICS)
        )
    return table.rename(index=_summary.label)


def render(result: BacktestTables, title: str) -> str:
    sections = [
        {
            "heading": _summary.heading(result, horizon),
            "verdicts": zip(
                _summary.of_horizon(result.findings, horizon)["finding"],
                result.verdict(horizon).split("\n"),
                strict=True,
            ),
            "second_tests": _summary.second_tests(result, horizon),
            "scores": _score_table(result, horizon),
            "reliability": _svg(_charts.reliability(result, horizon, N_BINS)),
            "trading": _summary.trading(result, horizon),
            "profit": _svg(_charts.profit(result, horizon)) if len(result.trades(horizon)) else None,
        }
        for horizon in result._judged
    ]
    gain = _svg(_charts.gain(result)) if len(_summary.time_left(result)) > 1 else None
    fields = {"sections": sections, "gain": gain, "cautions": cautions(result._design), "unit": result._design.unit}
    return page_template(__package__).render(title=title, **fields) + "\n"
