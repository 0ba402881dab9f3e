"""Prices and volumes as people write them: 57%, $0.57, 0,57, 1 234."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from ..._common._arrays import Flags, Floats, Integers
from .._names import words_of
from .._reading import ReadError
from .._tables.table import MISSING, Table
from .rows import Rows

_HUNDREDTHS = re.compile(r"(%|¢|c|ct|cents?|pct|percent)$")
_CURRENCY = re.compile(r"^(us\$|[$€£]|usdc?)|([$€£]|usdc?|dollars?|shares|contracts)$")
_CENT_WORDS = frozenset(("%", "¢", "cent", "cents", "pct", "percent"))
_UNCLEAR = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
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
    prices, units = [], []
    for column, cells, unmarked in zip(columns, values, bare, strict=True):
        own = table.reading.price_unit or ("cents" if words_of(column) & _CENT_WORDS else unit)
        own = own or _infer_unit(table, column, unmarked, bare, rows)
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
    values = read_numbers(table, column, lambda text: _CURRENCY.sub("", _HUNDREDTHS.sub("", text)).replace(",", "."))
    cells = table.labels(column).renamed(map(_tidy, table.labels(column).names))
    is_cents, is_money = (cells.map(mark.search, bool) for mark in (_HUNDREDTHS, _CURRENCY))
    table.reading.note("prices rescaled from cents or percent", is_cents[index].sum())
    return np.where(is_cents, from_cents(values), values)[index], np.where(is_cents | is_money, np.nan, values)[index]


def _infer_unit(table: Table, column: str, values: Floats, columns: Sequence[Floats], rows: Rows) -> str:
    """Most of a column's values lie either below 1 or above it, and a market with one on the other side is at fault.

    Where the column leaves a doubt, the table's other `columns` of prices may settle it.
    """

    def doubt(where: Flags, question: str, other: str) -> ReadError:
        cell = table.describe(column, rows["index"][where].min())
        return table.error(f'{cell}: {question}? Say which with price_unit="cents" or price_unit="{other}"')

    if 0 < (peak := np.fmax.reduce(values, initial=0)) < 1:
        return "probability"
    is_fraction, is_large = (values > 0) & (values < 1), (values > 1) & (values < np.inf)
    if not is_fraction.any() and not is_large.any():  # Such as bids of 0 and 1 alone.
        if peak == 1 and len(columns) == 1:
            raise doubt(values == 1, "a cent or a certainty", "probability")
        return "cents" if any(((cells > 1) & (cells <= 100)).any() for cells in columns) else "probability"
    if not is_large.any() or is_fraction.sum() >= (values >= 1).sum():
        table.flag(column, rows["index"][is_large & (values <= 100)], f"which is above 1, unlike most; {_IF_CENTS}")
        return "probability"
    # Cents are whole, and a bookmaker's odds have decimals up to 20. Percentages have them higher up too.
    has_decimals = is_large & (values != values.round())
    is_low = values < (10 if (values[has_decimals] > 20).any() else 20)
    is_like_odds = (has_decimals & is_low) | (is_large & ("odds" in words_of(column)))
    if is_like_odds.any() and not is_fraction.any():
        others = (cells for cells in columns if cells is not values)
        if not any((cells > 1).any() and not (cells % 1 > 0).any() for cells in others):  # A mid of whole cents.
            raise doubt(is_like_odds, "cents or decimal odds", "odds")
    # A market in cents that falls below one cent passes through the low cents on its way.
    passes = rows.any((values >= 1) & (values <= 5)) & rows.any(is_large)
    problem = f"while most prices look like cents; {_IF_CENTS}"
    table.flag(column, rows["index"][is_fraction & ~rows.spread(passes)], problem)
    return "cents"


def read_amounts(table: Table, column: str | None, price_column: str | None = None) -> Floats:
    """Read numbers that may have thousands marks. The prices help to tell the decimal mark."""
    values = plain_numbers(table, column)
    may_group_by_points = table.separator not in (None, ",") or table.reading.decimal == ","
    is_text = table.raw(column).type in (pa.string(), pa.large_string())
    if values is not None and not (column and is_text and may_group_by_points):
        return values
    decimal = table.reading.decimal or _decimal_mark(table, str(column), price_column)
    mark = "," if decimal == "." else "."
    grouped = re.compile(rf"-?\d{{1,3}}([{mark}]\d{{2,3}})*[{mark}]\d{{3}}([{decimal}]|$)")

    def spell(text: str) -> str:
        digits = _CURRENCY.sub("", text)
        return (digits.replace(mark, "") if grouped.match(digits) else digits).replace(decimal, ".")

    return read_numbers(table, column, spell)


def read_volumes(table: Table, column: str, price_column: str | None = None, *, is_signed: bool = False) -> Floats:
    values = read_amounts(table, column, price_column)
    table.flag(column, np.isinf(values), "which is not a finite number")
    if not is_signed:
        table.flag(column, values < 0, "which is negative")
    return values


def _decimal_mark(table: Table, column: str, price_column: str | None) -> str:
    """A cell such as 5,25 or 1,234.5 shows the mark, and so does a price with a comma. One such as 1.234 does not."""
    cells = table.labels(column)
    digits = cells.renamed(_CURRENCY.sub("", _tidy(text)).lstrip("-") for text in cells.names)
    unclear = set(filter(_UNCLEAR.fullmatch, digits.names))
    shown = "\n".join(set(digits.names) - unclear)
    if re.search(r"(?m)^[^.\n]*\.[^.,\n]*$|,\d{3},", shown):
        return "."
    prices = "".join(table.labels(price_column).names)
    if re.search(r"(?m)^[^,\n]*,[^.,\n]*$|\.\d{3}\.", shown) or "," in prices:
        return ","
    if not unclear or table.separator in (None, ",") or ("." in prices and "." not in "".join(unclear)):
        return "."
    cell = table.describe(column, digits.is_in(unclear).argmax())
    raise table.error(f'{cell}: a decimal or a thousands mark? Give the decimal mark with decimal="." or decimal=","')
