"""Numbers and times, as a newspaper would print them."""

from typing import Any

import pandas as pd

CENT, MINUS = "\N{CENT SIGN}", "\N{MINUS SIGN}"


def _hundredths(share: float, unit: str) -> str:
    """In whole numbers, but for a decimal near the ends. What is not certain never rounds to certainty."""
    if 0 < share < 0.0005:
        return f"under 0.1{unit}"
    if 0.9995 <= share < 1:
        return f"over 99.9{unit}"
    return f"{100 * share:.{0 if 0.05 <= share <= 0.95 else 1}f}".removesuffix(".0") + unit


def percent(probability: float) -> str:
    return _hundredths(probability, "%")


def cents(price: float) -> str:
    return _hundredths(price, CENT)


def points(difference: float, signed: bool = False) -> str:
    size = f"{100 * abs(difference):.1f}"
    return size if not signed or size == "0.0" else ("+" if difference > 0 else MINUS) + size


def amount(value: float) -> str:
    """A count, or any other figure, to about three digits if it is very large or small."""
    for size, name in ((1e9, "billion"), (1e6, "million")):
        if size <= abs(value) < 1e12:
            return f"{value / size:,.1f} {name}".replace("-", MINUS)
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}").replace("-", MINUS)


def dollars(value: float) -> str:
    return f"{MINUS if round(value) < 0 else ''}${amount(abs(round(value)))}"


def counted(count: float, noun: str) -> str:
    return f"{amount(count)} {noun}{'' if count == 1 else 's'}"


def duration(length: pd.Timedelta) -> str:
    """In the largest unit that leaves at least two, or exactly one."""
    for unit in ("day", "hour", "minute"):
        if (count := length / pd.Timedelta(1, unit)) >= 2 or count == 1:
            return counted(round(count), unit)
    return counted(round(length.total_seconds()), "second")


def day(time: pd.Timestamp) -> str:
    return f"{time.day} {time:%b %Y}"


def moment(bars: pd.DataFrame, bar: int) -> str:
    """When a bar ended. Daily bars need no clock."""
    if "time" not in bars:
        return f"bar {bar}"
    time = bars["time"][bar]
    return day(time) if bars.attrs["is_daily"] else f"{day(time)}, {time:%H:%M} {time:%Z}".rstrip()


def period(bars: pd.DataFrame, first: int, last: int) -> str:
    """From the end of one bar to the end of another, with a shared day or time zone given once."""
    start, end = moment(bars, first), moment(bars, last)
    if start == end:
        return start
    if "time" in bars and not bars.attrs["is_daily"]:
        early, late = bars["time"][first], bars["time"][last]
        start, end = start.removesuffix(f" {late:%Z}"), end.removeprefix(f"{day(early)}, ")
    return f"{start} to {end}"


def change(start: float, end: float) -> str:
    if cents(start) == cents(end):
        return f"stayed at {cents(end)}"
    return f"{'rose' if end > start else 'fell'} from {cents(start)} to {cents(end)}"


def quantity(value: Any, step: float = 0) -> str:
    """A strike or a quantile. It keeps every digit that tells values `step` apart."""
    if isinstance(value, pd.Timestamp):
        return day(value)
    if step > 0:
        value = round(value, 1 - int(f"{step:e}".partition("e")[2]))
    return f"{value + 0:,.12g}".replace("-", MINUS)


FILTERS = {
    function.__name__: function
    for function in (percent, cents, points, amount, dollars, counted, duration, day, change)
}
