"""A file or frame as named columns, whatever its format, with the means to blame a cell."""

import ast
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from itertools import chain, filterfalse, islice
from typing import Any

import jiter
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._common._arrays import Flags, Integers, is_list
from .._limits import MAX_COLUMNS, MAX_ROWS
from .._names import NAMES, VALUES, WORDS, name_key, words_of
from .._reading import EmptyError, ReadError, Reading
from .labels import Labels

Record = dict[str, Any]

MISSING = frozenset(("", "na", "n/a", "#n/a", "null", "none", "-", "--", "<na>", "nat", "nan"))
_LIST = re.compile(r"(?s)\[([^]]*|\s*[\[{].*)]")


class Table:
    """Columns are fetched on first use, so those that no plan asks for cost nothing and cannot fail.

    `fetch` returns an Arrow array, or a list of Python values. `numbers` has each row's number as its author sees it,
    by default from 1. If the rows come from several `paths`, `file` has each one's position among those.
    """

    def __init__(
        self,
        name: str,
        reading: Reading,
        columns: Sequence[str],
        fetch: Callable[[str], Any],
        height: int,
        numbers: Integers | None = None,
    ) -> None:
        self.name, self.reading, self.columns, self.height = name, reading, list(columns), height
        if height > MAX_ROWS or len(columns) > MAX_COLUMNS:
            raise self.error(f"is past the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
        self.numbers = numbers
        self.separator: str | None = None
        self.paths = [name]
        self.file: Integers | None = None
        #: Each row's first problem, as a position in `_problems` counted from 1, once any row has one.
        self.faults: NDArray[np.int32] | None = None
        self.fetched: set[str] = set()
        self._fetch = fetch
        self._problems: list[tuple[str, str]] = []
        self._arrays: dict[str, Any] = {}
        self._labels: dict[str, Labels] = {}
        self._by_key: dict[str, list[str]] = {}
        for column in self.columns:
            self._by_key.setdefault(name_key(column), []).append(column)
        reading.seen_columns.update({key: names[0] for key, names in self._by_key.items()})

    def reshaped(self, columns: Mapping[str, Any], origins: Integers, *, inherits: bool = False) -> "Table":
        """A table of other columns, whose rows came from these rows of this one. It may inherit the rest."""
        self.raise_fault()

        def fetch(column: str) -> Any:
            if column in columns:
                return columns[column]
            cells = self._fetch(column)
            return list(map(cells.__getitem__, origins.tolist())) if isinstance(cells, list) else cells.take(origins)

        replaced = set(map(name_key, columns))
        names = [*columns, *(name for name in self.columns if inherits and name_key(name) not in replaced)]
        table = Table(self.name, self.reading, names, fetch, len(origins), self.number(origins))
        table.separator, table.paths, table.fetched = self.separator, self.paths, set(self.fetched)
        table.file = None if self.file is None else self.file[origins]
        return table

    def expanded(self, records: list[Record]) -> "Table":
        """A row for each record, which has also the other columns of the `row` that it names."""
        columns = fields_of(records)
        return self.reshaped(columns, np.array(columns.pop("row", []), np.int64), inherits=True)

    def unwrapped(self, *outers: str) -> "Table":
        """Let the fields of these nested objects go by their own names, where no column has them already."""
        inner = ((column, *column.partition(".")[::2]) for column in self.columns)
        fields = {
            own: self._fetch(column) for column, outer, own in inner if outer in outers and not self.has(name_key(own))
        }
        return self.reshaped(fields, np.arange(self.height), inherits=True)

    def where(self, is_wanted: Flags, column: str | None) -> "Table":
        """Keep some messages, and report how many there were of each other kind, which `column` gives."""
        kinds = self.words(column)
        for code, count in enumerate(np.bincount(kinds.codes[~is_wanted])):
            self.reading.note(f"rows passed over whose {column} is {kinds.names[code][:40]!r}", count, surprise=True)
        if not is_wanted.any():
            raise self.error("holds no rows with a market's price", EmptyError)
        return self if is_wanted.all() else self.reshaped({}, np.flatnonzero(is_wanted), inherits=True)

    def derive(self, name: str, values: Any) -> str:
        """Add a column that a venue computes from others, under a name that says how."""
        self._arrays[name] = to_array(values)
        return name

    def has(self, *keys: str) -> bool:
        return all(key in self._by_key for key in keys)

    def named(self, *names: str) -> str | None:
        """Return the column that goes by the first of these names that the table has."""
        for found in filter(None, map(self._by_key.get, names)):
            if len(found) > 1:
                chosen = (name for role in self.reading.columns for name in self.reading.chosen(role))
                found = [name for name in chosen if name in found] or found
            if not all(self.raw(found[0]).equals(self.raw(other)) for other in found[1:]):
                raise self.error(
                    f"columns {found[0]!r} and {found[1]!r} have one name and different values; "
                    "remove one, or choose with columns="
                )
            return found[0]
        return None

    def exact(self, names: Iterable[str]) -> list[str]:
        """Return the columns that the caller means by these names, as far as this table has them."""
        return list(filter(None, (name if name in self.columns else self.named(name_key(name)) for name in names)))

    def chosen(self, role: str) -> list[str]:
        return self.exact(self.reading.chosen(role)) if role in self.reading.columns else []

    def find(self, role: str, *names: str) -> str | None:
        """Return the column for a role: the caller's choice, else the first of `names` or the usual names."""
        if chosen := self.chosen(role):
            return chosen[0]
        wanted, taken = names or NAMES[role], self._taken
        column = self.named(*(filterfalse(taken.__contains__, wanted) if taken else wanted))
        if column is None and not names and role in WORDS:
            needed, allowed = WORDS[role]
            fitting = (name for name in self.columns if words_of(name) - allowed in needed)
            return next((name for name in fitting if name_key(name) not in taken), None)
        values = set(self.words(column).names) - MISSING if column and role in VALUES else None
        return None if values and values.isdisjoint(VALUES[role]) else column

    @cached_property
    def _taken(self) -> set[str]:
        """The columns to which the caller gave a role. An id or a cut-off may serve another too."""
        roles = (role for role in self.reading.columns if role not in ("market_id", "cutoff"))
        return {name_key(column) for role in roles for column in self.chosen(role)}

    def raw(self, column: str | None) -> Any:
        """Return a column as one Arrow array; all null for no column."""
        if column is None:
            return pa.nulls(self.height, pa.string())
        self.fetched.add(column)
        if column not in self._arrays:
            self._arrays[column] = to_array(self._fetch(column))
        return self._arrays[column]

    def text(self, column: str | None) -> Any:
        values = self.raw(column)
        if pa.types.is_nested(values.type):
            raise self.error(f"column {column!r} holds lists or objects; a long table has one value a cell")
        if pa.types.is_floating(values.type) and (pc.all(pc.equal(pc.floor(values), values)).as_py()):
            # pandas holds whole numbers as floats once one is missing.
            values = values.cast(pa.int64()) if pc.max(pc.abs(values)).as_py() < 2**53 else values
        return values if pa.types.is_string(values.type) else values.cast(pa.large_string())

    def _start(self, column: str) -> Any:
        """The first values that are not null. Python's are not all converted, which is slow where they are nested."""
        if column not in self._arrays:
            if isinstance(cells := self._fetch(column), list):
                return to_array(list(islice((cell for cell in cells if cell is not None), 20)))
            self._arrays[column] = to_array(cells)
        return self._arrays[column][:1000].drop_null()[:20]

    def head(self, column: str | None) -> list[str]:
        """The first cells that are not empty, as text."""
        cells = [] if column is None else self._start(column).to_pylist()
        return [text for cell in cells if (text := str(cell).strip()).lower() not in MISSING]

    def labels(self, column: str | None) -> Labels:
        """Return a column as text, less the spaces around it."""
        if column is None:
            return Labels(np.zeros(self.height, np.int32), [""])
        if column not in self._labels:
            values = self.raw(column)
            coded = values if pa.types.is_dictionary(values.type) else self.text(column).dictionary_encode()
            names = [*coded.dictionary.cast(pa.large_string()).to_pylist(), *[""] * bool(coded.null_count)]
            codes = coded.indices.cast(pa.int32()).fill_null(len(names) - 1) if coded.null_count else coded.indices
            self._labels[column] = Labels(codes.to_numpy(), []).renamed(map(_tidy, names))
        return self._labels[column]

    def words(self, column: str | None) -> Labels:
        """Return a column of keywords, in lower case."""
        labels = self.labels(column)
        return labels.renamed(unicodedata.normalize("NFKC", name).rstrip(".").lower() for name in labels.names)

    def strings(self, *names: str) -> NDArray[Any]:
        """The text in each row of the column that goes by one of these names."""
        return self.labels(self.named(*names)).map(str)

    def joined(self, columns: list[str]) -> Labels:
        """Each row's id, from the columns that make it up."""
        return reduce(Labels.joined, map(self.labels, columns)) if columns else self.labels(None)

    def count_distinct(self, column: str | None) -> int:
        return len(pc.unique(self.raw(column)))

    def is_true(self, *names: str) -> Flags:
        return self.words(self.named(*names)).is_in(("true", "1", "yes"))

    def holds_lists(self, column: str | None) -> bool:
        """In JSON and CSV, a list is text. A title such as "[A] or [B]" is none."""
        return column is not None and (
            is_list(self._start(column).type) or any(map(_LIST.fullmatch, self.head(column)))
        )

    def objects(self, column: str | None, kind: type = list) -> list[Any]:
        """Return a column of lists or of dicts, which may be text in JSON's or Python's spelling."""
        if column is None:
            return [kind()] * self.height
        self.fetched.add(column)
        cells = self._fetch(column)
        cells = cells if isinstance(cells, list) else cells.to_pylist()
        found = [cell if type(cell) is kind else _parsed(cell, kind) for cell in cells]
        if None in found:
            raise self.error(f"{self.describe(column, found.index(None))}, which is not a {kind.__name__}")
        return found

    def number(self, rows: Any) -> Any:
        return rows + 1 if self.numbers is None else self.numbers[rows]

    def error(self, problem: str, kind: type[ReadError] = ReadError) -> ReadError:
        return kind(f"{self.name}: {problem}")

    def describe(self, column: str, row: Any) -> str:
        """Name a cell and its value."""
        value = self.raw(column)[int(row)].as_py()
        return f"row {self.number(row)}: {column} is {('' if value is None else str(value))[:40]!r}"

    def flag(self, column: str, bad: NDArray[Any], problem: str) -> None:
        """Record a problem with some rows, given by a mask or by position. It costs their markets alone."""
        if len(rows := np.flatnonzero(bad) if bad.dtype == bool else bad):
            self._problems.append((column, problem))
            self.faults = np.zeros(self.height, np.int32) if self.faults is None else self.faults
            self.faults[rows[self.faults[rows] == 0]] = len(self._problems)

    def fault(self, row: int) -> str:
        assert self.faults is not None
        column, problem = self._problems[self.faults[row] - 1]
        return f"{self.paths[0 if self.file is None else self.file[row]]}, {self.describe(column, row)}, {problem}"

    def raise_fault(self) -> None:
        """Refuse the whole table, where a problem cannot be put down to one market."""
        if self.faults is not None:
            raise ReadError(self.fault(int(np.argmax(self.faults > 0))))


def fields_of(records: list[Record]) -> dict[str, list[Any]]:
    """Turn records into columns."""
    return {key: [record.get(key) for record in records] for key in dict.fromkeys(chain.from_iterable(records))}


def _tidy(text: str | None) -> str:
    """pandas writes whole numbers, such as ids, with a point once one is missing."""
    text = unicodedata.normalize("NFC", text or "").strip().strip("\0\ufeff\u200b")
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def to_array(values: Any) -> Any:
    """Numbers stay numbers if all fit, and text stays text. Anything else, such as a 77-digit id, becomes text."""
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if not isinstance(values, list):
        return pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
    try:
        if isinstance(next(filter(None, values), None), str):
            return pa.array(values, pa.string())
        if (kinds := set(map(type, values)) - {type(None)}) <= {int, float}:
            return pa.array(values, pa.int64() if kinds == {int} else pa.float64() if kinds else pa.string())
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        pass
    texts = (json.dumps(value, default=str) if isinstance(value, list | dict) else value for value in values)
    return pa.array([None if text is None else str(text) for text in texts], pa.large_string())


def _parsed(cell: Any, kind: type) -> Any:
    """None if the cell is not of this kind."""
    if cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING):
        return kind()
    try:
        if isinstance(cell, str):
            try:
                cell = jiter.from_json(cell.encode())
            except ValueError:
                cell = ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return cell if isinstance(cell, kind) else None
