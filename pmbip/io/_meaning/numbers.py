"""Prices and volumes as people write them: 57%, $0.57, 0,57, 1 234."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np
import pyarrow as pa

from ..._common._arrays import Flags, Floats, Integers
from .._names import words_of
from .._tables.table import MISSING, Table
from .rows import Rows

_HUNDREDTHS = re.compile(r"(%|¢|c|ct|cents?|pct|percent)$")
_CURRENCY = re.compile(r"^(us\$|[$€£]|usdc?)|([$€£]|usdc?|dollars?|shares|contracts)$")
_CENT_WORDS = frozenset(("%", "¢", "cent", "cents", "pct", "percent"))
_IF_CENTS = 'mend it or, if the whole column is in cents, give price_unit="cents"'


def plain_numbers(table: Table, column: str | None) -> Floats | None:
    """Return the column as floats if it needs no tidying. A missing cell is NaN."""
    if column is None:
        return np.full(table.height, np.nan)
    try:
        return np.asarray(table.raw(column).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def read_numbers(table: Table, column: str | None, spell: Callable[[str], str] | None = None) -> Floats:
    """Read numbers, flagging other cells. `spell` turns a tidied cell into Python's spelling of a number."""
    if spell is None and (plain := plain_numbers(table, column)) is not None:
        return plain

    def convert(text: str) -> tuple[float, bool]:
        try:
            text = _tidy(text)
            return np.nan if text in MISSING else float(spell(text) if spell else text.replace(",", ".")), False
        except ValueError:
            return np.nan, True

    cells = table.labels(column).map(convert, [("value", float), ("is_bad", bool)])
    table.flag(str(column), cells["is_bad"], "which is not a number")
    return np.ascontiguousarray(cells["value"])


def coalesced(columns: Iterable[Floats]) -> Floats:
    """Each row's number from the first of these columns that has one."""
    return reduce(lambda first, second: np.where(np.isnan(first), second, first), columns)


def _tidy(text: str) -> str:
    return re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", text)).replace("\u2212", "-").lower()


def from_cents(values: Floats) -> Floats:
    """Rescale, rounding so that 57 gives the very float that 0.57 does."""
    return (values / 100).round(14)


def read_prices(table: Table, columns: list[str], rows: Rows, unit: str | None) -> tuple[list[Floats], list[str]]:
    """Read a table's price and quotes, and return also their units.

    A cell's symbol settles its unit; else the option, the column's name, the venue's `unit`, or the values do.
    """
    values, bare = zip(*(price_cells(table, column, rows["index"]) for column in columns), strict=True)
    peaks = [np.fmax.reduce(cells, initial=0) for cells in bare]
    prices, units = [], []
    for column, cells, unmarked, peak in zip(columns, values, bare, peaks, strict=True):
        own = table.reading.price_unit or ("cents" if words_of(column) & _CENT_WORDS else unit)
        if own is None and peak in (0, 1) and not (unmarked % 1 > 0).any() and len(columns) > 1:
            own = "cents" if max(peaks) > 1 else "probability"  # Such as bids of 0 and 1 alone.
        own = own or _infer_unit(table, column, unmarked, peak, rows)
        if own == "cents":
            table.reading.note("prices rescaled from cents or percent", np.count_nonzero(~np.isnan(unmarked)))
            cells = np.where(np.isnan(unmarked), cells, from_cents(unmarked))
        elif own == "odds":
            cells = np.divide(1, cells, out=cells.copy(), where=unmarked > 0)
        prices.append(cells)
        units.append(own)
    return prices, units


def price_cells(table: Table, column: str | None, index: Integers | None = None) -> tuple[Floats, Floats]:
    """Return some rows' values, and those again with NaN where a symbol has settled the unit."""
    index = np.arange(table.height) if index is None else index
    if (plain := plain_numbers(table, column)) is not None:
        return (plain := plain.take(index)), plain
    values = read_numbers(table, column, lambda text: _CURRENCY.sub("", _HUNDREDTHS.sub("", text)).replace(",", "."))[
        index
    ]
    cells = table.labels(column).renamed(map(_tidy, table.labels(column).names))
    is_cents, is_money = (cells.map(mark.search, bool)[index] for mark in (_HUNDREDTHS, _CURRENCY))
    table.reading.note("prices rescaled from cents or percent", is_cents.sum())
    return np.where(is_cents, from_cents(values), values), np.where(is_cents | is_money, np.nan, values)


def _infer_unit(table: Table, column: str, values: Floats, peak: float, rows: Rows) -> str:
    """A market whose own values point to another unit than most is at fault, and is never read in theirs."""

    def first(where: Flags) -> str:
        return table.describe(column, rows["index"][where].min())

    if peak < 1:
        return "probability"
    is_fraction, is_large = (values > 0) & (values < 1), (values > 1) & (values < np.inf)
    if not is_large.any():
        if not is_fraction.any() and peak == 1:
            which = 'Say which with price_unit="cents" or price_unit="probability"'
            raise table.error(f"{first(values == 1)}: a cent or a certainty? {which}")
        return "probability"
    if is_fraction.sum() >= (values >= 1).sum():
        table.flag(column, rows["index"][is_large & (values <= 100)], f"which is above 1, unlike most; {_IF_CENTS}")
        return "probability"
    large = values[is_large]
    # Where most prices in cents are low, one is usually the favourite's.
    is_like_odds = np.median(large) <= 10 and not 30 <= large.max() <= 100 and (large % 1).any()
    if (is_like_odds or "odds" in words_of(column)) and not is_fraction.any():
        raise table.error(
            f'{first(is_large)}: cents or decimal odds? Say which with price_unit="cents" or price_unit="odds"'
        )
    # A market in cents that falls below one cent passes through the low cents on its way.
    passes = rows.any((values >= 1) & (values <= 5)) & rows.any(is_large)
    problem = f"while most prices look like cents; {_IF_CENTS}"
    table.flag(column, rows["index"][is_fraction & ~rows.spread(passes)], problem)
    return "cents"


def read_volumes(table: Table, column: str, price_column: str | None = None, *, is_signed: bool = False) -> Floats:
    """Read amounts, which may have thousands marks. The prices help to tell the decimal mark."""
    values = plain_numbers(table, column)
    may_group_by_points = table.separator not in (None, ",") or table.reading.decimal == ","
    if values is None or (may_group_by_points and table.raw(column).type in (pa.string(), pa.large_string())):
        decimal = table.reading.decimal or _infer_decimal(table, column, price_column)
        mark = "," if decimal == "." else "."
        grouped = re.compile(rf"-?\d{{1,3}}([{mark}]\d{{2,3}})*[{mark}]\d{{3}}([{decimal}]|$)")

        def spell(text: str) -> str:
            digits = _CURRENCY.sub("", text)
            return (digits.replace(mark, "") if grouped.match(digits) else digits).replace(decimal, ".")

        values = read_numbers(table, column, spell)
    table.flag(column, np.isinf(values), "which is not a finite number")
    if not is_signed:
        table.flag(column, values < 0, "which is negative")
    return values


def _infer_decimal(table: Table, column: str, price_column: str | None) -> str:
    cells = table.labels(column)
    digits = [_CURRENCY.sub("", _tidy(text)).lstrip("-") for text in cells.names]
    unclear = [code for code, text in enumerate(digits) if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)]
    clear = "\n".join(np.delete(np.array(digits, object), unclear))
    if re.search(r"(?m)^[^.\n]*\.[^.,\n]*$|,\d{3},", clear):
        return "."
    if re.search(r"(?m)^[^,\n]*,[^.,\n]*$|\.\d{3}\.", clear):
        return ","
    if not unclear:
        return "."
    mark = digits[unclear[0]][-4]
    if re.search(r"(?m)^\d{4}", clear) and (mark == "." or table.separator != ","):
        return mark  # Thousands go unmarked here, so the mark is a decimal one.
    prices = "".join(table.labels(price_column).names)
    if "," in prices:
        return ","
    if table.separator in (None, ",") or ("." in prices and mark == ","):
        return "."
    raise table.error(
        f"{table.describe(column, np.isin(cells.codes, unclear).argmax())}: is {mark!r} a decimal or a thousands "
        'mark? Give the decimal mark with decimal="." or decimal=","'
    )
