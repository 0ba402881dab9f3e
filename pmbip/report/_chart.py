"""The geometry of a market's chart. Bars are pooled by pixel column, so its size does not grow with the history."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .._common._arrays import Floats
from ..plots._pooling import largest_in_each, largest_moves, last_in_each

WIDTH = 800
#: The heights of the panels.
LINES, VOLUME, TYPES = 200, 44, 28
_COLUMNS = 200
_TICKS = 5


def _times(path: pd.DataFrame) -> pd.DatetimeIndex | None:
    if "time" not in path or not pd.api.types.is_datetime64_any_dtype(path["time"]):
        return None
    times = pd.DatetimeIndex(path["time"])
    return times if times.is_monotonic_increasing and times[-1] > times[0] else None


def _spell(times: pd.DatetimeIndex, with_clock: bool) -> list[str]:
    return [f"{time.day} {time:%b %Y}" + (f" {time:%H:%M}" if with_clock else "") for time in times]


def bar_labels(path: pd.DataFrame, bars: NDArray[np.int64]) -> list[str]:
    if (times := _times(path)) is None:
        return [f"bar {bar}" for bar in bars]
    return _spell(times[bars], with_clock=not times.is_normalized)


def _axis(path: pd.DataFrame) -> tuple[Floats, list[tuple[float, str]], str]:
    """Each bar's place in [0, 1], the ticks, and the time zone."""
    if (times := _times(path)) is None:
        last = max(len(path) - 1, 1)
        ticks = [(bar / last, f"bar {bar}") for bar in np.unique(np.linspace(0, last, _TICKS).astype(int))]
        return np.arange(len(path)) / last, ticks, ""
    span = times[-1] - times[0]
    labels = _spell(pd.date_range(times[0], times[-1], _TICKS), with_clock=span < pd.Timedelta(days=2 * _TICKS))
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


def _strokes(x: ArrayLike, start: ArrayLike, length: ArrayLike) -> str:
    strokes = np.rint(np.column_stack(np.broadcast_arrays(x, start, length))).astype(int)
    return "".join(f"M{at} {top}v{size}" for at, top, size in strokes.tolist() if size)


def chart(path: pd.DataFrame, types: pd.DataFrame, marked: NDArray[np.int64]) -> dict[str, Any]:
    """SVG path data and labels, from tables indexed by bar."""
    place, ticks, zone = _axis(path)
    x, columns = WIDTH * place, np.rint(_COLUMNS * place).astype(np.int64)
    pitch = WIDTH / _COLUMNS
    price, bars = path["price"].to_numpy(), types.index.to_numpy()
    volume = np.bincount(columns, path["volume"].to_numpy())
    tallest = volume.max()
    shown = largest_moves(columns[bars], bars, price)
    stripes = pitch * columns[bars[shown]]
    edges = np.rint(TYPES * np.pad(types.to_numpy()[shown].cumsum(axis=1), [(0, 0), (1, 0)]))
    lines = [name for name in ("posterior", "probability", "price") if name in path]
    return {
        "width": WIDTH,
        "heights": (LINES, VOLUME, TYPES),
        "ticks": [(round(WIDTH * at), label) for at, label in ticks],
        "zone": zone,
        "lines": {name: _steps(x, columns, path[name].to_numpy()) for name in lines},
        "marks": [(round(x[bar]), round(LINES * (1 - price[bar]))) for bar in marked],
        # As wide as the closest two columns allow.
        "stroke": min(pitch * np.diff(np.unique(columns)).min(initial=_COLUMNS), 12),
        "volume": _strokes(pitch * np.arange(len(volume)), VOLUME, -np.ceil(VOLUME * volume / tallest))
        if tallest
        else "",
        "tallest": tallest,
        "types": [_strokes(stripes, edges[:, k], edges[:, k + 1] - edges[:, k]) for k in range(types.shape[1])],
    }
