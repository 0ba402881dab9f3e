"""A file or frame as named columns, whatever its format, with the means to blame a cell."""

import ast
import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import jiter
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._common._arrays import Flags, Integers, is_list
from .._limits import MAX_COLUMNS, MAX_ROWS
from .._names import NAMES, name_key, words_of
from .._reading import ReadError, Reading

Record = dict[str, Any]

MISSING = frozenset(("", "na", "n/a", "#n/a", "null", "none", "-", "--", "<na>", "nat", "nan"))
_LIST = re.compile(r"(?s)\[([^]]*|\s*[\[{].*)]")
_LEVELS = frozenset((*NAMES["price"], *NAMES["bid"], "bestbid", "bids", "pricechanges"))


class Labels(NamedTuple):
    """A column of text, in which row i holds ``names[codes[i]]``. A missing cell is ""."""

    codes: NDArray[Any]
    names: list[str]

    def map(self, convert: Callable[[str], Any], dtype: Any = object) -> NDArray[Any]:
        """Convert each distinct text once, and give every row its result."""
        return np.fromiter(map(convert, self.names), dtype, len(self.names)).take(self.codes)

    def is_in(self, texts: Collection[str]) -> Flags:
        return self.map(texts.__contains__, bool)

    def renamed(self, names: Iterable[str]) -> "Labels":
        """Give the names new spellings, of which equal ones merge, and put them in order."""
        ordered = sorted(set(names := list(names)))
        if ordered == names:
            return Labels(self.codes, ordered)
        position = dict(zip(ordered, range(len(ordered)), strict=True))
        return Labels(Labels(self.codes, names).map(position.__getitem__, np.int32), ordered)

    def compacted(self) -> "Labels":
        """Drop the names that no row has."""
        is_used = np.zeros(len(self.names), bool)
        is_used[self.codes] = True
        codes = self.codes if is_used.all() else (is_used.cumsum(dtype=np.int32) - 1)[self.codes]
        return Labels(codes, list(compress(self.names, is_used)))

    def joined(self, other: "Labels") -> "Labels":
        """Join two parts of an id with a colon, leaving out one that is empty or "n/a"."""
        pairs = pc.dictionary_encode(self.codes.astype(np.int64) * len(other.names) + other.codes)
        places = (divmod(pair, len(other.names)) for pair in pairs.dictionary.to_pylist())
        parts = ((self.names[first], other.names[second]) for first, second in places)
        names = (":".join(part for part in pair if part not in ("", "n/a", "N/A")) for pair in parts)
        return Labels(pairs.indices.to_numpy(), []).renamed(names)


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
        full_names = _enveloped(self.columns, reading)
        if full_names:
            own_names = {full: own for own, full in full_names.items()}
            self.columns = [own_names.get(column, column) for column in columns]
        self.numbers = numbers
        self.separator: str | None = None
        self.has_header = True
        self.paths = [name]
        self.file: Integers | None = None
        #: Each row's first problem, as a position in `_problems` counted from 1, once any row has one.
        self.faults: NDArray[np.int32] | None = None
        self.fetched: set[str] = set()
        self._read, self._full_names = fetch, full_names
        self._problems: list[tuple[str, str]] = []
        self._arrays: dict[str, Any] = {}
        self._labels: dict[str, Labels] = {}
        self._by_key: dict[str, list[str]] = {}
        for column in self.columns:
            self._by_key.setdefault(name_key(column), []).append(column)
        self._by_key |= {name_key(full): [own] for own, full in full_names.items()}
        reading.seen_columns.update({key: names[0] for key, names in self._by_key.items()})

    def _fetch(self, column: str) -> Any:
        return self._read(self._full_names.get(column, column))

    def reshaped(self, columns: Mapping[str, Any], origins: Integers) -> "Table":
        """A table of other columns, whose rows came from these rows of this one."""
        return self._reshaped(list(columns), columns.__getitem__, origins)

    def _reshaped(self, columns: list[str], fetch: Callable[[str], Any], origins: Integers) -> "Table":
        table = Table(self.name, self.reading, columns, fetch, len(origins), self.number(origins))
        table.separator, table.paths = self.separator, self.paths
        table.file = None if self.file is None else self.file[origins]
        return table

    def unnested(self, records: list[dict[str, Any]], origins: Integers, lists: Collection[str]) -> "Table":
        """A row for each record of the columns `lists`. What a record does not say, the row that held it does."""
        inner = dict.fromkeys(chain.from_iterable(records))

        def fetch(column: str) -> Any:
            if column not in inner:
                return self.raw(column).take(origins)
            outer = self.raw(self.named(name_key(column))).take(origins).to_pylist()
            return [record.get(column, cell) for record, cell in zip(records, outer, strict=True)]

        replaced = {*lists, *(self.named(name_key(name)) for name in inner)}
        return self._reshaped([*inner, *(name for name in self.columns if name not in replaced)], fetch, origins)

    def derive(self, name: str, values: Any) -> str:
        """Add a column that a venue computes from others, under a name that says how."""
        self._arrays[name] = pa.array(values, from_pandas=True)
        return name

    def has(self, *keys: str) -> bool:
        return all(key in self._by_key for key in keys)

    def named(self, *names: str) -> str | None:
        """Return the column that goes by the first of these names that the table has."""
        for found in filter(None, map(self._by_key.get, names)):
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
        if not self.reading.columns:
            return self.named(*(names or NAMES[role]))
        if chosen := self.chosen(role):
            return chosen[0]
        others = (other for other in self.reading.columns if other not in ("market_id", "cutoff"))
        taken = {name_key(column) for other in others for column in self.chosen(other)}
        return self.named(*(name for name in names or NAMES[role] if name not in taken))

    def raw(self, column: str | None) -> Any:
        """Return a column as one Arrow array; all null for no column."""
        if column is None:
            return pa.nulls(self.height, pa.string())
        self.fetched.add(column)
        if column not in self._arrays:
            values = self._fetch(column)
            if isinstance(values, pa.ChunkedArray):
                values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
            self._arrays[column] = _to_array(values)
        return self._arrays[column]

    def text(self, column: str | None) -> Any:
        values = self.raw(column)
        if pa.types.is_nested(values.type):
            raise self.error(f"column {column!r} holds lists or objects; a long table has one value a cell")
        if pa.types.is_floating(values.type) and (pc.all(pc.equal(pc.floor(values), values)).as_py()):
            # pandas holds whole numbers as floats once one is missing.
            values = values.cast(pa.int64()) if pc.max(pc.abs(values)).as_py() < 2**53 else values
        return values if pa.types.is_string(values.type) else values.cast(pa.large_string())

    def head(self, column: str | None) -> list[str]:
        """The first cells that are not empty, as text."""
        cells = self.raw(column)[:1000].drop_null()[:20].to_pylist()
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

    def is_true(self, *names: str) -> Flags:
        return self.words(self.named(*names)).is_in(("true", "1", "yes"))

    def note_kinds(self, column: str | None, known: Collection[str]) -> Flags:
        """Count the messages of each kind that is not `known`, and return their rows."""
        kinds = self.words(column)
        for kind, count in zip(kinds.names, np.bincount(kinds.codes, minlength=len(kinds.names)), strict=True):
            self.reading.note(
                f"rows passed over whose {column} is {kind[:40]!r}", count * (kind not in known), surprise=True
            )
        return ~kinds.is_in(known)

    def holds_lists(self, column: str | None) -> bool:
        """In JSON and CSV, a list is text. A title such as "[A] or [B]" is none."""
        return is_list(self.raw(column).type) or any(map(_LIST.fullmatch, self.head(column)))

    def objects(self, column: str | None) -> list[list[Any]]:
        """Return a column of lists: native in JSON or a frame, or as text in JSON's or Python's spelling."""
        if column is None:
            return [[]] * self.height
        self.fetched.add(column)
        cells = self._fetch(column)
        lists = list(map(_to_list, cells if isinstance(cells, list) else cells.to_pylist()))
        self.flag(column, np.array([cell is None for cell in lists]), "which is not a list")
        return [cell or [] for cell in lists]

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


def _enveloped(columns: list[str], reading: Reading) -> dict[str, str]:
    """Where the prices are in one nested object, as a recorder wraps a message, its fields go by their own names."""
    if not _LEVELS.isdisjoint(keys := set(map(name_key, columns))):
        return {}
    parts = {column: column.rpartition(".") for column in columns if "." in column}
    priced = [name for name in reading.chosen("price") if name in parts]
    outers = {parts[name][0] for name in priced or (name for name in parts if name_key(parts[name][2]) in _LEVELS)}
    if len(outers) != 1 or words_of(*outers) & {"no", "bid", "ask", "down", "price"}:
        return {}
    return {own: column for column, (outer, _, own) in parts.items() if outer in outers and name_key(own) not in keys}


def _tidy(text: str | None) -> str:
    return unicodedata.normalize("NFC", text or "").strip().strip("\0\ufeff\u200b")


def _to_array(values: Any) -> Any:
    """Numbers stay numbers if all fit, and text stays text. Anything else, such as a 77-digit id, becomes text."""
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


def _to_list(cell: Any) -> list[Any] | None:
    if cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING):
        return []
    try:
        if isinstance(cell, str):
            try:
                cell = jiter.from_json(cell.encode())
            except ValueError:
                cell = ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return cell if isinstance(cell, list) else None
