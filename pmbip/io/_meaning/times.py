"""Times in any usual spelling, as microseconds since 1970 in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from ..._common._arrays import Flags, Integers
from .._names import PERIODS, name_key, word_set, words_of
from .._tables.table import MISSING, Table
from .numbers import plain_numbers

SECOND = 1_000_000
HOUR, DAY = 3600 * SECOND, 86_400 * SECOND
#: No time, as NumPy spells it.
NAT = np.iinfo(np.int64).min
_EARLIEST, _LATEST = -25_567 * DAY, 84_006 * DAY  # The years 1900 to 2199.

# The time of day is taken out first, so that dateutil is asked once for each day and not for each row.
_CLOCK = (
    r"^(?P<day>.*?[\st_])(?P<hour>\d\d?)[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?P<zone>(?:[^\d.:].*)?)$"
)
_THREE_NUMBERS = re.compile(r"(?<![\d:/.-])(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)(?![\d:])")
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d\d")  # Six digits of an epoch time are right only to within hours.
#: The words by which a column's name may give its zone.
_ZONES = {
    "America/New_York": word_set("et est edt eastern"),
    "America/Chicago": word_set("ct cdt central"),
    "America/Denver": word_set("mt mst mdt mountain"),
    "America/Los_Angeles": word_set("pt pst pdt pacific"),
    "Europe/Paris": word_set("cet cest"),
}
_OTHER_ZONE = re.compile(r"(?i)(utc|gmt) ?[+-]0*[1-9]|(?<![a-z])([bcijk]st|hkt|sgt|ae[sd]t)(?![a-z])")
_ZONE_HOURS = {"CET": 1, "CEST": 2} | {
    f"{zone}{season}T": hours + (season == "D") for hours, zone in enumerate("PMCE", -8) for season in "SD"
}


def is_period_number(table: Table, column: str) -> bool:
    """Tell whether a column counts periods (0, 1, 2, ...) and so gives an order but no times."""
    try:
        numbers = np.array([cell.replace(",", ".") for cell in table.head(column)], float)
    except ValueError:
        return False
    if name_key(column) in PERIODS:  # They may be the numbers of a chain's blocks.
        return bool(len(numbers) and (abs(numbers) < 1e9).all())
    is_day_count = re.search("(?i)time|day|^t$", column) and ((numbers >= 30_000) & (numbers <= 80_000)).all()
    return bool(len(numbers) and (abs(numbers) < 1e7).all() and not is_day_count and "date" not in words_of(column))


def zone_of(table: Table, column: str, usual: str) -> str:
    """The zone of times that state none. The column's name may tell, as in "Time (ET)"."""
    words, given = words_of(column), table.reading.timezone
    if other := _OTHER_ZONE.search(column):
        if given is None:
            raise table.error(
                f'column {column!r} names the zone {other[0]}; say which that is with timezone="Area/City"'
            )
        return given
    named = (zone for zone, names in _ZONES.items() if words & names and words != {"pt"})  # That is Betfair's time.
    return "UTC" if "utc" in words else given or next(named, usual)


def is_never_time(kind: Any) -> bool:
    return bool(pa.types.is_nested(kind) or pa.types.is_time(kind) or pa.types.is_duration(kind))


def read_times(
    table: Table,
    column: str,
    zone: str = "UTC",
    dayfirst: bool | None = None,
    series: Any = None,
    *,
    strict: bool = True,
) -> Integers:
    """Read a column of times. A missing cell is `NAT`; so is any other that is no time, which `strict` flags.

    `zone` and `dayfirst` are the venue's habits, which the options override. With each row's `series`, a second row
    in the hour that a clock change repeats is placed in the second such hour.
    """
    raw = table.raw(column)
    if is_never_time(raw.type):
        raise table.error(f"column {column!r} holds {str(raw.type)[:40]} values, which are not times")
    zone = zone_of(table, column, zone)
    is_local: Any
    if (stamps := raw if pa.types.is_temporal(raw.type) else _from_iso(table, column)) is not None:
        is_local = getattr(stamps.type, "tz", None) is None
        clock = stamps.cast(pa.timestamp("us", None if is_local else "UTC"), safe=False).view(pa.int64())
        clock = np.asarray((clock.fill_null(NAT) if clock.null_count else clock).to_numpy())
    elif (numbers := plain_numbers(table, column)) is not None:
        if (head := table.head(column)) and all(map(_ROUNDED.fullmatch, head)):
            raise table.error(f"{table.describe(column, 0)}: a spreadsheet rounded these times; use the original file")
        clock, is_local = _from_numbers(numbers)
    else:
        if any(re.search(r"\sET$", cell) for cell in table.head(column)):
            zone = "America/New_York"
        clock, is_local = _from_text(table, column, dayfirst)
    if clock.min() < _EARLIEST or clock.max() > _LATEST:
        clock = np.where((clock < _EARLIEST) | (clock > _LATEST), NAT, clock)
        if strict and (clock == NAT).sum() > raw.null_count:
            table.flag(column, (clock == NAT) & ~table.words(column).is_in(MISSING), "which is not a date or time")
    is_assumed = zone == "UTC" and table.reading.timezone is None and "utc" not in words_of(column)
    if is_assumed and np.any(is_local) and (zones := set(table.head(table.named("timezone", "tz"))) - {"UTC", "GMT"}):
        raise table.error(
            f"column {column!r} states no zone, but another names {min(zones)!r}; write each time with its offset or, "
            'if all are in one zone, give timezone="Area/City" or timezone="UTC"'
        )
    if zone != "UTC" and np.any(is_local):
        is_first = True if series is None else ~pd.DataFrame({"series": series, "time": clock}).duplicated().to_numpy()
        clock = np.where(is_local, from_wall_clock(clock, zone, is_first), clock)
    return np.asarray(clock)


def in_utc(times: Integers) -> Any:
    """Make a column of times that have been read already, so that no zone is applied to them again."""
    return pa.array(times, pa.timestamp("us", "UTC"), mask=times == NAT)


def from_wall_clock(clock: Integers, zone: str, is_first: Any) -> Integers:
    """A time in the hour that a clock change skips is read as an hour later."""
    wall, is_first = pd.DatetimeIndex(clock.view("M8[us]")), np.broadcast_to(is_first, len(clock))
    placed = wall.tz_localize(zone, ambiguous=is_first, nonexistent=timedelta(hours=1))
    return placed.tz_convert(None).to_numpy("M8[us]").view(np.int64)


def to_wall_clock(clock: Integers, zone: str) -> Integers:
    if zone == "UTC":
        return clock
    local = pd.DatetimeIndex(clock.view("M8[us]"), tz="UTC").tz_convert(zone)
    return local.tz_localize(None).to_numpy("M8[us]").view(np.int64)


def _from_iso(table: Table, column: str) -> Any:
    """The quick path, for a column that a program wrote in ISO 8601."""
    first = "".join(table.head(column)[:1])
    if match := re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:.]+(?P<zone>Z| UTC|[+-][\d:]+)?)?", first):
        texts = pc.replace_substring(table.text(column), " UTC", "Z") if " UTC" in first else table.text(column)
        for unit in ("us", "ns"):
            with suppress(pa.ArrowInvalid):
                return texts.cast(pa.timestamp(unit, match["zone"] and "UTC"))
    return None


def _from_numbers(numbers: Any) -> tuple[Integers, Flags]:
    """Read epoch times, in whichever unit puts them after 1985; 2024013114; and spreadsheets' day counts."""
    clock, is_local = np.full(len(numbers), np.nan), np.zeros(len(numbers), bool)
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)

    def between(start: float, stop: float) -> Any:
        return np.flatnonzero((numbers >= start) & (numbers < stop)) if low < stop and high >= start else []

    for unit in (1, 1e3, 1e6, 1e9):
        if len(at := between(1e8 if unit == 1 else 4.7e8 * unit, 1e10 * unit)):
            clock[at] = (numbers[at] * (SECOND / unit)).round()
    if len(at := between(30_000, 80_000)):
        clock[at], is_local[at] = ((numbers[at] - 25_569) * 86_400).round() * SECOND, True
    for digits in (4, 6, 8, 10):  # After the year. As ten digits, epoch seconds would be past 2033.
        if len(at := between((2000 if digits == 6 else 1900) * 10.0**digits, 2200 * 10.0**digits)):
            texts = (numbers[at].astype(np.int64) * 10 ** (10 - digits)).astype(str)
            compact = pd.to_datetime(texts, format="%Y%m%d%H%M%S", errors="coerce").to_numpy("M8[us]")
            at = at[is_valid := ~np.isnat(compact)]
            clock[at], is_local[at] = compact[is_valid].view(np.int64), True
    return np.where(np.isnan(clock), NAT, clock).astype(np.int64), is_local


def _from_text(table: Table, column: str, habit: bool | None) -> tuple[Integers, Flags]:
    cells = table.text(column).fill_null("").dictionary_encode()
    texts = pc.utf8_lower(pc.utf8_normalize(pc.utf8_slice_codeunits(cells.dictionary, 0, 100), "NFKC"))
    texts = pc.utf8_trim_whitespace(texts).cast(pa.string())
    day, hour, minute, second, half, zone = pc.extract_regex(texts, _CLOCK).flatten()

    def number(digits: Any) -> Any:
        digits = pc.replace_substring(pc.utf8_lpad(digits.fill_null(""), 1, "0"), ",", ".")
        return digits.cast(pa.float64()).to_numpy()

    hours, half = number(hour), half.fill_null("").to_numpy(zero_copy_only=False)
    hours = np.where((half != "") & (hours <= 12), hours % 12 + 12 * (half == "p"), hours)
    of_day = ((hours * 3600 + number(minute) * 60 + number(second)) * SECOND).round().astype(np.int64)
    days = pc.coalesce(pc.binary_join_element_wise(day, "00:00", zone, ""), texts).dictionary_encode()
    codes, day_of = cells.indices.to_numpy(), days.indices.to_numpy()
    start, is_local = _read_days(table, column, days.dictionary.to_pylist(), day_of[codes], habit)[day_of].T
    clock = np.where((start == NAT) | (hours > 24), NAT, start + of_day)
    digits = pc.if_else(pc.match_substring_regex(texts, r"^\d{5,19}([.,]\d+)?$"), texts, "")
    counted, is_counted_local = _from_numbers(number(digits))
    is_counted = counted != NAT
    return np.where(is_counted, counted, clock)[codes], np.where(is_counted, is_counted_local, is_local > 0)[codes]


def _read_days(table: Table, column: str, texts: list[str], codes: Any, habit: bool | None) -> Integers:
    """Return each text's time and whether that is local. One order of day and month serves the whole column."""
    if (dayfirst := table.reading.dayfirst) is not None:
        return np.array([_parse(text, dayfirst) for text in texts])

    def first(where: Flags) -> str:
        return table.describe(column, where[codes].argmax())

    numbers = [match.groups() for match in map(_THREE_NUMBERS.search, texts) if match and len(match[3]) == 2]
    if len({last for _, _, last in numbers}) > max(len({parts[at] for parts in numbers}) for at in (0, 1)):
        raise table.error(f"{table.describe(column, 0)}: the year may come first; write it with four digits")
    by_day, by_month = (np.array([_parse(text, order) for text in texts]) for order in (True, False))
    only_day, only_month = ((a[:, 0] != NAT) & (b[:, 0] == NAT) for a, b in ((by_day, by_month), (by_month, by_day)))
    if only_day.any() and only_month.any():
        raise table.error(f"mixes day-first dates ({first(only_day)}) with month-first ones ({first(only_month)})")
    if only_day.any() or only_month.any():
        return by_day if only_day.any() else by_month
    if habit is None and (is_unclear := by_day[:, 0] != by_month[:, 0]).any():
        raise table.error(f"{first(is_unclear)}: day or month first? Say which with dayfirst=True or dayfirst=False")
    return by_day if habit else by_month


@lru_cache(2**14)
def _parse(text: str, dayfirst: bool) -> tuple[int, bool]:
    def as_iso(match: re.Match[str]) -> str:
        (day, month), year = match.group(1, 2) if dayfirst else match.group(2, 1), match[3]
        century = "" if len(year) == 4 else "19" if year >= "70" else "20"
        return f"{century}{year}-{month:0>2}-{day:0>2}"

    def offset(name: str | None, seconds: int | None) -> int | None:
        return seconds if seconds is not None or name is None else _ZONE_HOURS[name] * 3600

    # dateutil takes GMT+1 for an hour behind, as POSIX does.
    text = re.sub(r"(utc|gmt)(?=[+-])|\(.*\)|\set$|[_年月日]", " ", text)
    try:
        time = parser.parse(_THREE_NUMBERS.sub(as_iso, text, 1).upper(), default=datetime.min, tzinfos=offset)
        since = time.replace(tzinfo=time.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    except (ValueError, ArithmeticError, LookupError):
        return NAT, False
    is_whole = len(re.findall(r"\d+", text)) > 1 or len(text) > 7  # Not "2026", "May" or "301225".
    return since // timedelta(microseconds=1) if is_whole and time.year >= 1900 else NAT, time.tzinfo is None
