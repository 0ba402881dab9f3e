"""The geometry of a market's chart. Bars are pooled by pixel column, so its size does not grow with the history."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .._common._arrays import Floats
from ..plots._pooling import largest_in_each, largest_moves, last_in_each

WIDTH = 800
#: The heights of the panels.
LINES, VOLUME, TYPES = 200, 44, 14
_COLUMNS = 200
_TICKS = 5
#: The share of the width that the bars take. The rest shows the last values, which would otherwise have no length.
_SPAN = 0.98
#: The spacings of the price axis, in points.
_LEVEL_STEPS = (1, 2, 5, 10, 20, 25)
#: An estimate gets a line of its own if it is ever this far from the fair price.
_DISTINCT = 0.002


def _times(path: pd.DataFrame) -> pd.DatetimeIndex | None:
    if "time" not in path or not pd.api.types.is_datetime64_any_dtype(path["time"]):
        return None
    times = pd.DatetimeIndex(path["time"])
    return times if times.is_monotonic_increasing and times[-1] > times[0] else None


def spell_times(times: pd.DatetimeIndex, with_clock: bool) -> list[str]:
    return [f"{time.day} {time:%b %Y}" + (f" {time:%H:%M}" if with_clock else "") for time in times]


def bar_labels(path: pd.DataFrame, bars: NDArray[np.int64]) -> list[str]:
    if (times := _times(path)) is None:
        return [f"bar {bar}" for bar in bars]
    return spell_times(times[bars], with_clock=not times.is_normalized)


def _axis(path: pd.DataFrame) -> tuple[Floats, list[tuple[float, str]], str]:
    """Each bar's place in [0, 1], the ticks, and the time zone."""
    if (times := _times(path)) is None:
        last = max(len(path) - 1, 1)
        ticks = [(bar / last, f"bar {bar}") for bar in np.unique(np.linspace(0, len(path) - 1, _TICKS).astype(int))]
        return np.arange(len(path)) / last, ticks, ""
    span = times[-1] - times[0]
    labels = spell_times(pd.date_range(times[0], times[-1], _TICKS), with_clock=span < pd.Timedelta(days=2 * _TICKS))
    ticks = list(zip(np.linspace(0, 1, _TICKS).tolist(), labels, strict=True))
    return np.asarray((times - times[0]) / span), ticks, str(times.tz or "")


def _steps(x: Floats, columns: NDArray[np.int64], values: Floats) -> str:
    """A step line through each column's extremes and last value."""
    extremes = [largest_in_each(columns, side * values) for side in (-1, 1)]
    kept = np.unique(np.concatenate([[0], *extremes, last_in_each(columns)]))
    places, heights = np.rint(x[kept]).astype(int), np.rint(LINES * (1 - values[kept])).astype(int)
    turns = np.flatnonzero(np.diff(heights)) + 1
    corners = zip(places[turns].tolist(), heights[turns].tolist(), strict=True)
    return f"M0 {heights[0]}" + "".join(f"H{place}V{height}" for place, height in corners) + f"H{WIDTH}"


def _band(columns: NDArray[np.int64], low: Floats, high: Floats) -> str:
    """The area between two series, as of each column's last bar. It breaks off where either is unknown."""
    last = last_in_each(columns)
    edges = np.append(columns[last] * (WIDTH // _COLUMNS), WIDTH)
    known = np.isfinite(low + high)[last]
    top, bottom = (np.rint(LINES * (1 - np.nan_to_num(side[last]).clip(0, 1))).astype(int) for side in (high, low))
    areas = []
    for start, stop in np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2).tolist():
        there = "".join(f"V{top[at]}H{edges[at + 1]}" for at in range(start, stop))
        back = "".join(f"V{bottom[at]}H{edges[at]}" for at in reversed(range(start, stop)))
        areas.append(f"M{edges[start]} {top[start]}{there}{back}z")
    return "".join(areas)


def _levels(lines: Floats) -> range:
    """The price axis's ticks, in points: round numbers that span the lines with a little room."""
    low, high = max(100 * lines.min() - 1.5, 0), min(100 * lines.max() + 1.5, 100)
    step = next(step for step in _LEVEL_STEPS if high - low <= 4 * step)
    return range(step * math.floor(low / step), step * math.ceil(high / step) + 1, step)


def _strokes(x: ArrayLike, start: ArrayLike, length: ArrayLike) -> str:
    strokes = np.rint(np.column_stack(np.broadcast_arrays(x, start, length))).astype(int)
    return "".join(f"M{at} {top}v{size}" for at, top, size in strokes.tolist() if size)


def chart(path: pd.DataFrame, types: pd.DataFrame, episodes: pd.DataFrame, latest: float) -> dict[str, Any]:
    """SVG path data and labels, from two tables indexed by bar, rows of `scan`, and the estimate now."""
    place, ticks, zone = _axis(path)
    place = _SPAN * place
    x, columns = WIDTH * place, np.rint(_COLUMNS * place).astype(np.int64)
    pitch = WIDTH / _COLUMNS
    price, bars = path["price"].to_numpy(), types.index.to_numpy()
    volume = np.bincount(columns, path["volume"].to_numpy())
    tallest = volume.max()
    shown = largest_moves(columns[bars], bars, price)
    stripes = pitch * columns[bars[shown]]
    edges = np.rint(TYPES * np.pad(types.to_numpy()[shown].cumsum(axis=1), [(0, 0), (1, 0)]))
    estimate = "probability" if "probability" in path else "posterior"
    is_distinct = (path[estimate] - path["fair_price"]).abs().max() > _DISTINCT
    lines = ["fair_price", *[estimate] * bool(is_distinct), "price"]
    levels = _levels(np.append(path[lines], latest))

    def scaled(name: str) -> Floats:
        return np.asarray((100 * path[name].to_numpy() - levels[0]) / (levels[-1] - levels[0]))

    bands = {"quotes": ("bid", "ask"), "interval": ("fair_lower", "fair_upper")}
    lefts, rights = x[episodes["start"].to_numpy() - 1], x[episodes["end"].to_numpy()]
    return {
        "width": WIDTH,
        "heights": (LINES, VOLUME, TYPES),
        "ticks": [(round(WIDTH * _SPAN * at), label) for at, label in ticks],
        "zone": zone,
        "levels": [(round(LINES * (1 - at / (len(levels) - 1))), level) for at, level in enumerate(levels)],
        "bands": {
            name: area
            for name, ends in bands.items()
            if set(ends) <= set(path) and (area := _band(columns, *map(scaled, ends)))
        },
        "lines": {name: _steps(x, columns, scaled(name)) for name in lines},
        "latest": round(LINES * (levels[-1] - 100 * latest) / (levels[-1] - levels[0])),
        "episodes": [
            (round((left + right) / 2), max(round(right - left), 4)) for left, right in zip(lefts, rights, strict=True)
        ],
        # As wide as the closest two columns allow.
        "stroke": min(pitch * np.diff(np.unique(columns)).min(initial=_COLUMNS), 12),
        "volume": _strokes(pitch * np.arange(len(volume)), VOLUME, -np.ceil(VOLUME * volume / tallest))
        if tallest
        else "",
        "tallest": tallest,
        "types": [_strokes(stripes, edges[:, k], edges[:, k + 1] - edges[:, k]) for k in range(types.shape[1])],
    }
