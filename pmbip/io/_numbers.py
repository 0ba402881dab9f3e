"""Prices and volumes as people write them: 57%, $0.57, 0,57, 1 234."""

import re

import polars as pl

from ._table import MISSING, Table, each_distinct

_HUNDREDTHS = r"(?i)(%|¢|c|ct|cents?|pct|percent)$"
_CURRENCY = r"(?i)^(us\$|[$€£]|usdc?)|([$€£]|usdc?|dollars?|shares|contracts)$"
_ASK_UNIT = 'say which with price_unit="cents" or price_unit="probability"'


def read_numbers(table: Table, column: str | None) -> pl.Series:
    """Read numbers that have no thousands marks. Missing cells are null; others are flagged."""
    if column is None:
        return table.text(None).cast(pl.Float64)
    if (plain := _plain(table, column)) is not None:
        return plain
    cells = _tidy(table.text(column))
    return _finish(table, column, cells, cells.str.replace(",", ".", literal=True))


def read_prices(table: Table, column: str, unit: str | None = None, markets: pl.Series | None = None) -> pl.Series:
    """Read probabilities. A cell's symbol settles its unit, else the option, the venue, or the values."""
    values, is_bare = _plain(table, column), None
    if values is None:
        cells = _tidy(table.text(column))
        digits = each_distinct(
            cells, lambda c: c.str.replace(_HUNDREDTHS, "").str.replace(_CURRENCY, "").str.replace(",", ".")
        )
        is_bare = digits.str.len_bytes() == cells.str.len_bytes()
        values = from_cents(table, _finish(table, column, cells, digits), cells.str.contains(_HUNDREDTHS))
    bare = values if is_bare is None else values.set(~is_bare.fill_null(False), None)
    if re.search(r"(?i)%|¢|cents?(?![a-z])|pct", column):
        unit = "cents"
    unit = table.reading.price_unit or unit or _infer_unit(table, column, bare, markets)
    if unit == "cents":
        values = from_cents(table, values, bare.is_not_null())
    flag_improbable(table, column, values)
    return values


def flag_improbable(table: Table, column: str, prices: pl.Series) -> None:
    table.flag(column, ~prices.is_between(0, 1) & prices.is_not_nan(), "which is not a price from 0 to 1")


def from_cents(table: Table, values: pl.Series, where: pl.Series) -> pl.Series:
    """Rescale some values, rounding so that 57 gives the very float that 0.57 does."""
    if not where.any():
        return values
    where = where.fill_null(False)
    table.reading.note("prices rescaled from cents or percent", where.sum())
    return (values / 100).round(14).zip_with(where, values)


def _infer_unit(table: Table, column: str, values: pl.Series, markets: pl.Series | None) -> str:
    values = values.set(~values.is_finite().fill_null(False), None) if not values.is_finite().all() else values
    is_fraction, is_large = values.is_between(0, 1, closed="none"), values > 1
    if not is_large.any():
        if not is_fraction.any() and (values == 1).any() and not table.has("logodds"):
            raise table.error(f"{table.describe(column, values == 1)}: a cent or a certainty? {_ASK_UNIT}")
        return "probability"
    if is_fraction.any():
        table.judge_files_apart()
    if is_fraction.sum() >= (values >= 1).sum():
        table.flag(column, is_large & (values <= 100), f"above 1: cents or a stray value? {_ASK_UNIT}")
        return "probability"
    if not (values > 10).any() and (values != values.round()).any():
        raise table.error(
            f"{table.describe(column, is_large)}, and none is above 10: cents or decimal odds? Give "
            'price_unit="cents", or turn odds into probabilities first'
        )
    if is_fraction.any():
        # A market in cents that falls below one cent passes through the low cents on its way.
        passes = pl.col("value").is_between(1, 5).any() & (pl.col("value") > 1).any()
        frame = pl.DataFrame({"value": values}).with_columns(market=0 if markets is None else markets)
        is_stray = is_fraction & ~frame.select(passes.over("market")).to_series()
        if is_stray.any():
            raise table.error(
                f"{table.describe(column, is_stray)}, while most prices look like cents; mend the file if it "
                f"mixes units, or {_ASK_UNIT}"
            )
    return "cents"


def read_volumes(table: Table, column: str, price_column: str | None = None) -> pl.Series:
    """Read amounts, which may have thousands marks. The prices help to tell the decimal mark."""
    values = _plain(table, column)
    may_group_by_points = table.separator not in (None, ",") or table.reading.decimal == ","
    if values is None or (may_group_by_points and table.raw(column).dtype == pl.String):
        cells = _tidy(table.text(column))
        digits = cells.str.replace(_CURRENCY, "")
        decimal = table.reading.decimal or _infer_decimal(table, column, digits, price_column)
        thousands = "," if decimal == "." else "."
        is_grouped = digits.str.contains(rf"^-?\d{{1,3}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}([{decimal}]|$)")
        digits = digits.str.replace_all(thousands, "", literal=True).zip_with(is_grouped.fill_null(False), digits)
        values = _finish(table, column, cells, digits.str.replace(decimal, ".", literal=True))
    table.flag(column, ~values.is_finite(), "which is not a finite number")
    table.flag(column, values < 0, "which is negative")
    return values


def _infer_decimal(table: Table, column: str, digits: pl.Series, price_column: str | None) -> str:
    is_unclear = digits.str.contains(r"^[1-9]\d{0,2}[.,]\d{3}$")
    if is_unclear.any():
        table.judge_files_apart()
    clear = digits.filter(~is_unclear)
    if clear.str.contains(r"^[^.]*\.[^.,]*$|,\d{3},").any():
        return "."
    if clear.str.contains(r"^[^,]*,[^.,]*$|\.\d{3}\.").any():
        return ","
    if not is_unclear.any():
        return "."
    mark = digits.filter(is_unclear)[0][-4]
    if clear.str.contains(r"^\d{4}").any() and (mark == "." or table.separator != ","):
        return str(mark)  # Thousands go unmarked here, so the mark is a decimal one.
    prices = table.text(price_column)
    if prices.str.contains(",", literal=True).any():
        return ","
    if table.separator in (None, ",") or (prices.str.contains(".", literal=True).any() and mark == ","):
        return "."
    raise table.error(
        f"{table.describe(column, is_unclear)}: is {mark!r} a decimal or a thousands mark? Give the decimal "
        'mark with decimal="." or decimal=","'
    )


def _plain(table: Table, column: str) -> pl.Series | None:
    """Return the column as floats if it needs no tidying."""
    raw = table.raw(column)
    if raw.dtype.is_numeric():
        return raw.cast(pl.Float64)
    values = table.text(column).cast(pl.Float64, strict=False)
    return values if values.null_count() == raw.null_count() else None


def _tidy(cells: pl.Series) -> pl.Series:
    def tidy(distinct: pl.Series) -> pl.Series:
        distinct = distinct.str.normalize("NFKC").str.replace_all(r"[\s'\u2019]", "").str.replace("\u2212", "-")
        return distinct.set(distinct.str.to_lowercase().is_in(MISSING), None)

    return each_distinct(cells, tidy)


def _finish(table: Table, column: str, cells: pl.Series, digits: pl.Series) -> pl.Series:
    values = digits.cast(pl.Float64, strict=False)
    table.flag(column, values.is_null() & cells.is_not_null(), "which is not a number")
    return values
