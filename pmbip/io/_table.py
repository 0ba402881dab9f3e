"""A file or frame as named columns, whatever its format, with the means to blame a cell."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import polars as pl

from ._limits import MAX_COLUMNS, MAX_ROWS
from ._names import NAMES, name_key
from ._reading import ReadError, Reading

MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-", "--", "<na>", "nat")


class Table:
    """Columns are fetched on first use, so those that no venue asks for cost nothing and cannot fail.

    Attributes
    ----------
    rows : pl.Series
        Each row's number as its author sees it.
    faults : pl.Series or None
        Each row's first problem, once any row has one.
    separator : str or None
        That of a delimited file.
    paths : list of str
        The files that the rows come from.
    file : pl.Series or None
        Each row's position in `paths`, if there are several.
    is_stack : bool
        Whether those are whole files, which can be read again one by one.
    """

    def __init__(
        self,
        name: str,
        reading: Reading,
        columns: Sequence[str],
        fetch: Callable[[str], pl.Series],
        rows: pl.Series | int,
    ) -> None:
        self.name, self.reading, self.columns = name, reading, list(columns)
        self.height = rows if isinstance(rows, int) else len(rows)
        if self.height > MAX_ROWS or len(columns) > MAX_COLUMNS:
            raise self.error(f"is past the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
        self.rows = pl.int_range(1, rows + 1, dtype=pl.UInt32, eager=True) if isinstance(rows, int) else rows
        self.raw = cache(fetch)
        self.faults: pl.Series | None = None
        self.separator: str | None = None
        self.paths = [name]
        self.file: pl.Series | None = None
        self.is_stack = False
        self._by_key: dict[str, list[str]] = {}
        for column in columns:
            self._by_key.setdefault(name_key(column), []).append(column)
        reading.seen_columns.update({key: names[0] for key, names in self._by_key.items()})

    def error(self, problem: str) -> ReadError:
        return ReadError(f"{self.name}: {problem}")

    def judge_files_apart(self) -> None:
        """Call before a guess that could differ from file to file, so that a stack is read again a file at a time."""
        if self.is_stack:
            raise self.error("the files must be read one by one")

    def reshaped(self, frame: pl.DataFrame) -> "Table":
        """Return the `price` column of rows that came from `frame()`, in any order, as a table."""
        table = Table(self.name, self.reading, ["price"], frame.get_column, frame["row"])
        table.paths, table.is_stack = self.paths, self.is_stack
        table.file, table.faults = (frame.get_column(name, default=None) for name in ("file", "fault"))
        return table

    def listing(self) -> str:
        """Return the first column names, for a message."""
        shown = ", ".join(repr(column[:40]) for column in self.columns[:12])
        return shown + (", ..." if len(self.columns) > 12 else "")

    def has(self, *keys: str) -> bool:
        return all(key in self._by_key for key in keys)

    def named(self, *names: str) -> str | None:
        """Return the column that goes by the first of these names that the table has."""
        for name in names:
            found = self._by_key.get(name) or self._by_key.get(name_key(name), [])
            if len(found) > 1 and not all(self.raw(found[0]).equals(self.raw(other)) for other in found[1:]):
                raise self.error(
                    f"columns {found[0]!r} and {found[1]!r} have one name and different values; "
                    "remove one, or choose with columns="
                )
            if found:
                return found[0]
        return None

    def chosen(self, role: str) -> list[str]:
        """Return the columns that the caller gave for a role, as far as this table has them."""
        found = (name if name in self.columns else self.named(name) for name in self.reading.chosen(role))
        return [column for column in found if column is not None]

    def find(self, role: str, *names: str) -> str | None:
        """Return the column for a role: the caller's choice, else the first of `names` or the usual names."""
        if chosen := self.chosen(role):
            return chosen[0]
        column = self.named(*(names or NAMES[role]))
        taken = (column in self.chosen(other) for other in self.reading.columns if other != "market_id")
        return None if any(taken) else column

    def require(self, role: str, *names: str) -> str:
        if (column := self.find(role, *names)) is None:
            if self.separator and not any(re.search(r"[a-zA-Z]{2}", name) for name in self.columns):
                raise self.error("has no header; add a first line that names the columns, such as time,price,volume")
            raise self.error(f'no {role} column among {self.listing()}; name it with columns={{"{role}": "NAME"}}')
        return column

    def text(self, column: str | None) -> pl.Series:
        """Return a column as text; all null for no column."""
        if column is None:
            return pl.repeat(None, self.height, dtype=pl.String, eager=True)
        values = self.raw(column)
        if values.dtype == pl.String:
            return values
        if values.dtype.is_nested() or values.dtype == pl.Object:
            raise self.error(f"column {column!r} holds lists or objects; a long table has one value a cell")
        if values.dtype.is_float():  # pandas holds whole numbers as floats once one is missing.
            return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return values.cast(pl.String)

    def words(self, column: str | None) -> pl.Series:
        """Return a column of keywords in lower case, with "" for a missing one."""
        if column is None:
            return pl.repeat("", self.height, eager=True)
        return each_distinct(
            self.text(column).fill_null(""),
            lambda words: words.str.normalize("NFKC").str.strip_chars(" \t.").str.to_lowercase(),
        )

    def is_true(self, *names: str) -> pl.Series:
        return self.words(self.named(*names)).is_in(["true", "1", "yes"])

    def describe(self, column: str, bad: pl.Series) -> str:
        """Name the first bad cell of a column."""
        index = bad.arg_true()[0]
        file = "" if self.file is None else f" of {self.paths[self.file[index]]}"
        return f"row {self.rows[index]}{file}: {column} is {str(self.raw(column).slice(index, 1).to_list()[0])[:40]!r}"

    def flag(self, column: str, bad: pl.Series, problem: str) -> None:
        """Record a problem with some cells. It costs their markets, and not the rest of the table."""
        if not bad.any():
            return
        self.judge_files_apart()
        where = bad.arg_true()
        value = self.text(column).gather(where).fill_null("").str.head(40).str.replace_all(r"\p{C}", "?")
        file = self.name if self.file is None else pl.Series(self.paths).gather(self.file.gather(where))
        texts = (
            file + (", row " + self.rows.gather(where).cast(pl.String)) + f": {column} is '" + value + f"', {problem}"
        )
        faults = self.text(None).scatter(where, texts)
        self.faults = faults if self.faults is None else self.faults.fill_null(faults)

    def frame(self, **columns: pl.Series | None) -> pl.DataFrame:
        """Gather the given columns, with each row's number, file and fault."""
        columns |= {"row": self.rows, "file": self.file, "fault": self.faults}
        given = {name: values for name, values in columns.items() if values is not None}
        # NumPy takes numbers in one piece with no copy.
        return pl.DataFrame({name: v.rechunk() if v.dtype.is_numeric() else v for name, v in given.items()})


def each_distinct(values: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a costly conversion of text once to each distinct value."""
    distinct, codes = encode(values)
    return convert(distinct).gather(codes)


def encode(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the distinct texts in order, and each value's position among them."""
    if len(values) > 10_000 and values.head(1000).rle().len() < 200:  # Hash a run of equal values once.
        runs = values.rle().struct.unnest()
        if runs.height < len(values) / 4 and not values.has_nulls():
            distinct, codes = encode(runs["value"])
            return distinct, pl.Series(np.repeat(codes.to_numpy(), runs["len"].to_numpy()))
    distinct = values.unique().drop_nulls().sort()
    return distinct, values.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)
