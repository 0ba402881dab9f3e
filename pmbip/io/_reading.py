"""The options of one call to a reader, and its tally of what was done to the data."""

import codecs
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, SupportsInt, TypedDict
from zoneinfo import ZoneInfo

from ._names import NAMES, name_key


class ReadError(ValueError):
    """The input cannot be read, or can be read in more than one way. The message names the cause."""


class ReadWarning(UserWarning):
    """Reading dropped or reinterpreted something that the caller may not expect."""


class ReadOptions(TypedDict, total=False):
    """The keyword options of every reader. Each settles something that the content may leave open.

    Attributes
    ----------
    columns : mapping of role to column name
        For unusual names, such as ``{"price": "px"}``. The roles are market_id (a name, or several to join),
        time, price, log_odds, volume (rows are bars), size (rows are trades), outcome, title, event_id,
        event_time, close_time and prior.
    market_id : str
        The market in files that do not name one. By default, each file's name without its extension.
    price_unit : {"probability", "cents"}
        Whether prices with no symbol run to 1 or to 100.
    decimal : {".", ","}
        The decimal mark of volumes such as 1.234.
    dayfirst : bool
        Whether 01/02/2024 is the first of February.
    timezone : str
        The zone of times that state none. By default UTC, and US Eastern for PredictIt.
    stamp : {"start", "end"}
        Which end of its period a bar's time marks, in a table of no known venue.
    encoding : str, default "utf-8"
        The encoding of text files.
    on_error : {"raise", "status"}, default "raise"
        With "status", a market that holds a bad value keeps its row, with no history and the cause in a
        `read_error` column, and the other markets are read as usual.
    """

    columns: Mapping[str, str | Sequence[str]]
    market_id: str | None
    price_unit: Literal["probability", "cents"] | None
    decimal: Literal[".", ","] | None
    dayfirst: bool | None
    timezone: str | None
    stamp: Literal["start", "end"] | None
    encoding: str
    on_error: Literal["raise", "status"]


_CHOICES = {
    "price_unit": (None, "probability", "cents"),
    "decimal": (None, ".", ","),
    "dayfirst": (None, True, False),
    "stamp": (None, "start", "end"),
    "on_error": ("raise", "status"),
}


@dataclass
class Reading:
    """Checked `ReadOptions`, and the notes gathered so far."""

    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    market_id: str | None = None
    price_unit: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    timezone: str | None = None
    stamp: str | None = None
    encoding: str = "utf-8"
    on_error: str = "raise"
    notes: Counter[str] = field(default_factory=Counter, init=False)
    surprises: set[str] = field(default_factory=set, init=False)
    seen_columns: dict[str, str] = field(default_factory=dict, init=False)
    #: In a batch, what `require_any` left for the end: by kind, the complaint, or None once it is met.
    pending: dict[str, str | None] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.columns = dict(self.columns or {})
        for option, choices in _CHOICES.items():
            if (value := getattr(self, option)) not in choices:
                raise ValueError(f"{option} must be one of {choices}, not {value!r}")
        for role in self.columns:
            if role not in NAMES:
                roles = ", ".join(role for role in NAMES if role != "cutoff")
                raise ValueError(f"columns= maps a role to a column's name, and {role!r} is none of {roles}")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {self.encoding!r}") from None
        self.encoding = codecs.lookup(self.encoding).name
        try:
            ZoneInfo(self.timezone or "UTC")
        except (LookupError, ValueError, OSError):
            raise ValueError(f"unknown timezone {self.timezone!r}; use a name like Europe/Paris") from None

    def chosen(self, role: str) -> list[str]:
        """Return the column names that the caller gave for a role."""
        names = self.columns.get(role, ())
        return [names] if isinstance(names, str) else [str(name) for name in names]

    def check_columns(self) -> None:
        """Insist that each column that the caller named was in one of the tables read."""
        for role in self.columns:
            for name in self.chosen(role):
                if role != "cutoff" and name_key(name) not in self.seen_columns:
                    known = ", ".join(map(repr, list(self.seen_columns.values())[:20]))
                    raise ReadError(f"there is no column {name!r} to serve as {role}; the columns are {known}")

    def note(self, what: str, count: SupportsInt, *, surprise: bool = False) -> None:
        """Count something done to the data. A surprise is also raised as a `ReadWarning`."""
        if count:
            self.notes[what] += int(count)
            if surprise:
                self.surprises.add(what)

    def require_any(self, kind: str, is_met: bool, complaint: str) -> None:
        """Insist that some market meets a condition. A batch leaves the verdict until all have been read."""
        if self.pending is not None:
            self.pending[kind] = None if is_met else self.pending.get(kind, complaint)
        elif not is_met:
            raise ReadError(complaint)

    def report(self) -> dict[str, int]:
        """Warn of the surprises, and return all the notes."""
        if self.surprises:
            summary = "; ".join(f"{what}: {self.notes[what]:,}" for what in sorted(self.surprises))
            warnings.warn(summary, ReadWarning, stacklevel=4)
        return dict(self.notes)
