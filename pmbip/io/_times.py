"""Times in any usual spelling, as microseconds since 1970 in UTC."""

import re

import polars as pl
import pyarrow as pa

from ._table import MISSING, Table, encode

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EARLIEST, _LATEST = -25_567 * DAY, 84_006 * DAY  # The years 1900 to 2199.

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(?P<zone>Z|[+-][\d:]+)?)?")
_PARTS = (
    r"^(?<date>.*?)(?:(?:t|,? (?:at )?)(?<hour>\d{1,2})"
    r"(?:[:.](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?<half>[ap])?|(?: ?(?<bare_half>[ap])))(?:\.?m\.?)?)?"
    r" ?(?<zone>z|utc|gmt|[ecmp][sd]t|ces?t)?$"
)
_OFFSET = r"(:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?:utc|gmt)?(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?$"
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2} | {
    f"{zone}{season}t": hours + (season == "d")
    for zone, hours in {"e": -5, "c": -6, "m": -7, "p": -8}.items()
    for season in "sd"
}


def is_period_number(table: Table, column: str) -> bool:
    """Tell whether a column counts periods (0, 1, 2, ...) and so gives an order but no times."""
    raw = table.raw(column)
    if raw.dtype.is_temporal() or raw.dtype.is_nested():
        return False
    sample = raw if table.is_stack else raw.head(1000)
    if not sample.dtype.is_numeric():
        sample = sample.cast(pl.String).str.strip_chars()
    numbers = sample.cast(pl.Float64, strict=False)
    if not numbers.count() or not numbers.is_between(-1e7, 1e7, closed="none").all():
        return False
    is_day_count = numbers.is_between(30_000, 80_000).all() and re.search("(?i)date|time|day", column)
    return not is_day_count


def read_times(
    table: Table,
    column: str,
    *,
    zone: str = "UTC",
    dayfirst: bool | None = None,
    values: pl.Series | None = None,
    markets: pl.Series | None = None,
) -> pl.Series:
    """Read a column of times, or `values` in its place. Missing cells are null; others are flagged.

    `zone` and `dayfirst` are the venue's habits, which the options override. With `markets`, a market's
    second row in the hour that a clock change repeats is placed in the second such hour.
    """
    raw = table.raw(column) if values is None else values
    if raw.dtype.is_nested() or raw.dtype in (pl.Time, pl.Duration, pl.Object):
        raise table.error(f"column {column!r} holds {raw.dtype.base_type()} values, which are not times")
    zone = "UTC" if "utc" in column.lower() else table.reading.timezone or zone
    is_given = raw.is_not_null()
    if raw.dtype.is_temporal():
        clock = raw.dt.epoch("us")
        is_local: pl.Series | bool = getattr(raw.dtype, "time_zone", None) is None
    elif raw.dtype.is_numeric():
        clock, is_local = _from_numbers(raw)
    elif (quick := _from_uniform_text(raw.cast(pl.String))) is not None:
        clock, is_local = quick
    else:
        distinct, codes = encode(raw.cast(pl.String))
        texts = distinct.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
        parsed = _from_any_text(table, column, texts, codes, dayfirst)
        clock, is_local = parsed[0].gather(codes), parsed[1].gather(codes)
        is_given = ~texts.is_in([*MISSING, "nan"]).gather(codes)
    if (is_wild := ~clock.is_between(_EARLIEST, _LATEST)).any():
        clock = clock.set(is_wild.fill_null(False), None)
    if zone != "UTC" and is_local is not False:
        placed = _place(clock, zone, markets, table.file)
        clock = placed if is_local is True else placed.zip_with(is_local.fill_null(False), clock)
    table.flag(column, clock.is_null() & is_given, "which is not a date or time")
    return clock


def _place(clock: pl.Series, zone: str, markets: pl.Series | None, files: pl.Series | None) -> pl.Series:
    """Turn a zone's wall-clock times into UTC."""
    wall = pl.col("clock").cast(pl.Datetime("us"))
    is_first = pl.lit(True) if markets is None else pl.struct("clock", "market", "file").is_first_distinct()
    which = pl.when(is_first).then(pl.lit("earliest")).otherwise(pl.lit("latest"))
    placed = [  # A time in the hour that a clock change skips is read as an hour later.
        time.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.epoch("us")
        for time in (wall, wall + pl.duration(hours=1))
    ]
    rows = pl.DataFrame({"clock": clock}).with_columns(market=markets, file=files)
    return rows.select(pl.coalesce(placed)).to_series()


def _from_numbers(numbers: pl.Series) -> tuple[pl.Series, pl.Series | bool]:
    """Read epoch times, in whichever unit puts them after 1973; 20240131; and spreadsheets' day counts."""
    if numbers.dtype.is_integer():
        for low, high, factor in ((10**8, 10**10, SECOND), (3 * 10**11, 10**13, 1000), (10**14, 10**16, 1)):
            if numbers.cast(pl.Int64, strict=False).is_between(low, high).all():
                return numbers.cast(pl.Int64, strict=False) * factor, False
    number, whole = pl.first().cast(pl.Float64), pl.first().cast(pl.Int64, strict=False)
    digits = whole.cast(pl.String).str.pad_end(14, "0")
    is_compact = pl.any_horizontal(number.is_between(1900 * 10.0**n, 2200 * 10.0**n) for n in (4, 8, 10))
    clock = (
        pl.when(is_compact)
        .then(digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False).dt.epoch("us"))
        .when(number.is_between(30_000, 80_000))
        .then((((number - 25_569) * 86_400).round() * SECOND).cast(pl.Int64, strict=False))
        .when(number >= 1e17)
        .then(whole // 1000)
        .when(number >= 1e8)
        .then(
            (number * pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).otherwise(1.0))
            .round()
            .cast(pl.Int64, strict=False)
        )
    )
    parsed = numbers.to_frame().select(clock=clock, is_local=is_compact | (number < 1e8))
    return parsed["clock"], parsed["is_local"]


def _from_uniform_text(texts: pl.Series) -> tuple[pl.Series, pl.Series | bool] | None:
    """The quick path, for a column that a program wrote: all whole numbers, or all ISO 8601."""
    first = texts.drop_nulls().first() if texts[0] is None else texts[0]
    if not isinstance(first, str):
        return None
    if first.isdigit():
        numbers = texts.cast(pl.Int64, strict=False)
        return _from_numbers(numbers) if numbers.null_count() == texts.null_count() else None
    if (match := _ISO.fullmatch(first)) is None:
        return None
    is_local = match["zone"] is None
    try:
        times = texts.to_arrow().cast(pa.timestamp("ns", None if is_local else "UTC"))
    except pa.ArrowInvalid:
        return None
    return pl.Series(times.view(pa.int64())) // 1000, is_local


def _from_any_text(
    table: Table, column: str, texts: pl.Series, codes: pl.Series, dayfirst: bool | None
) -> tuple[pl.Series, pl.Series]:
    offsets = texts.str.extract_groups(_OFFSET).struct.unnest()
    parts = texts.str.replace(_OFFSET, "${1}").str.extract_groups(_PARTS).struct.unnest().hstack(offsets)
    hour, half = pl.col("hour").cast(pl.Int64, strict=False), pl.coalesce("half", "bare_half")
    minute = pl.col("minute").cast(pl.Int64, strict=False).fill_null(0)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    hour = (
        pl.when(half.is_null() | (hour > 12))
        .then(hour)
        .otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int64))
        .fill_null(0)
    )
    offset = pl.col("hours").cast(pl.Int64, strict=False) * 60 + pl.col("minutes").cast(
        pl.Int64, strict=False
    ).fill_null(0)
    parts = parts.select(
        "date",
        clock=pl.when((hour <= 24) & (minute < 60) & (second < 61)).then(
            (hour * 60 + minute) * 60 * SECOND + (second * SECOND).round().cast(pl.Int64)
        ),
        offset=pl.coalesce(
            pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset),
            pl.col("zone").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64) * 60,
        ),
    )
    days = _read_days(table, column, parts["date"], codes, dayfirst)
    clock = days * DAY + parts["clock"] - parts["offset"].fill_null(0) * 60 * SECOND

    numbers = texts.str.replace(r"^(\d{5}|\d{10}),(\d+)$", "${1}.${2}").cast(pl.Float64, strict=False)
    from_number, is_local = _from_numbers(numbers)
    is_number = from_number.is_not_null()
    assert isinstance(is_local, pl.Series)
    return from_number.zip_with(is_number, clock), is_local.zip_with(is_number, parts["offset"].is_null())


def _read_days(table: Table, column: str, dates: pl.Series, codes: pl.Series, habit: bool | None) -> pl.Series:
    """Return days since 1970. One order of day and month must serve the whole column."""
    words = (
        dates.str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b( of)?", "${1}")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)$", "${1} ${2} ${3}")
        .str.replace(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", "${1}")
        .str.replace_all(r"[-/., 年月日]+", " ")
        .str.strip_chars()
        .str.replace(r"^(\w{1,3} \w{1,3}) ([0-6]\d)$", "${1} 20${2}")
        .str.replace(r"^(\w{1,3} \w{1,3}) ([7-9]\d)$", "${1} 19${2}")
    )

    def parse(*formats: str) -> pl.Series:
        days = [pl.first().str.to_date(form, strict=False).cast(pl.Int64) for form in formats]
        plausible = [pl.when(day >= _EARLIEST // DAY).then(day) for day in days]
        return words.to_frame().select(pl.coalesce(plausible)).to_series()

    certain = parse("%Y %m %d", "%b %d %Y", "%d %b %Y", "%Y %b %d")
    day_first, month_first = parse("%d %m %Y"), parse("%m %d %Y")
    dayfirst = table.reading.dayfirst
    if dayfirst is None:
        only_day_first = day_first.is_not_null() & month_first.is_null()
        only_month_first = month_first.is_not_null() & day_first.is_null()
        is_unclear = day_first != month_first
        if only_day_first.any() and only_month_first.any():
            raise table.error(
                f"mixes day-first dates ({table.describe(column, only_day_first.gather(codes))}) with "
                f"month-first ones ({table.describe(column, only_month_first.gather(codes))})"
            )
        if only_day_first.any() or only_month_first.any() or not is_unclear.any():
            dayfirst = only_day_first.any()
        elif dates.filter(is_unclear).str.contains(r"^\d+\.").all():  # Dotted dates put the day first.
            dayfirst = True
        elif (dayfirst := habit) is None:
            raise table.error(
                f"{table.describe(column, is_unclear.gather(codes))}: day or month first? Say which with "
                "dayfirst=True or dayfirst=False"
            )
        if is_unclear.any() and dayfirst != habit:
            table.judge_files_apart()
    return certain.fill_null(day_first if dayfirst else month_first)
