"""The options of one call to a reader, and its tally of what was done to the data."""

import copy
import json
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, SupportsInt, TypedDict, get_args
from zoneinfo import ZoneInfo

from ._listing import Listing
from ._names import NAMES, name_key

WANTED = (
    "pmbip wants a row for each price of YES, such as rain,2026-01-05 09:00,0.57 under the header "
    "market_id,time,price. Reshape the table"
)


class ReadError(ValueError):
    """The input cannot be read, or can be read in more than one way. The message names the cause."""


class MixedError(ReadError):
    """A market's rows seem to be of several. The `choices` for columns= may mend that, and must be tried first."""

    choices: Sequence[dict[str, list[str]]] = ()
    last_resort = ""


class EmptyError(ReadError):
    """A file holds no rows, as the last page of a download may."""


class KindError(ReadError):
    """A table is not of the kind that was asked for, as other sheets of a workbook may not be."""


class ReadWarning(UserWarning):
    """Reading dropped or reinterpreted something that the caller may not expect."""


class ReadOptions(TypedDict, total=False):
    """The keyword options of every reader. Each settles something that the content may leave open.

    Attributes
    ----------
    columns : mapping of role to column name
        For unusual names, such as ``{"price": "px"}``. docs/files.md lists the roles. market_id may be several
        names, which are joined.
    keep : str or sequence of str
        Other columns to carry: a list for each market from the histories, or one value from the table of markets.
        Each brings its column ``<name>_time``, if there is one, as timestamps.
    event_kind : {"exclusive", "nested"}
        How the contracts of an event relate, where the files do not say. With no `event_id`, a file is an event.
    market_id : str
        The market in files that do not name one. By default, each file's name without its extension.
    price_unit : {"probability", "cents", "odds"}
        Whether prices with no symbol run to 1, run to 100, or are decimal odds.
    volume_kind : {"bar", "total"}
        Whether a bar's volume is its own, or a running total.
    decimal : {".", ","}
        The decimal mark of volumes and strikes such as 1.234.
    dayfirst : bool
        Whether 01/02/2024 is the first of February.
    timezone : str
        The zone of times that state none. By default UTC, and US Eastern for PredictIt.
    stamp : {"start", "end"}
        Which end of its period a bar's time marks, in a table of no known venue.
    encoding : str
        The encoding of text that is neither UTF-8 nor UTF-16, by default Windows-1252.
    blocks : path, glob, folder or frame
        A table of `block_number` and `timestamp`, for on-chain fills that have no times.
    use_yes_price : bool
        Whether a recording of Kalshi's book was subscribed with that setting, under which its NO side has the prices
        of YES. No message shows it.
    on_error : {"raise", "status"}, default "raise"
        With "status", a market that holds a bad value keeps its row, with no history and the cause in a
        `read_error` column, and the other markets are read as usual.
    """

    columns: Mapping[str, str | Sequence[str]]
    keep: str | Sequence[str]
    event_kind: Literal["exclusive", "nested", None]
    market_id: str | None
    price_unit: Literal["probability", "cents", "odds", None]
    volume_kind: Literal["bar", "total", None]
    decimal: Literal[".", ",", None]
    dayfirst: Literal[True, False, None]
    timezone: str | None
    stamp: Literal["start", "end", None]
    encoding: str | None
    blocks: Any
    use_yes_price: bool
    on_error: Literal["raise", "status"]


@dataclass
class Reading:
    """Checked `ReadOptions`, and the notes gathered so far."""

    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    keep: str | Sequence[str] = ()
    event_kind: str | None = None
    market_id: str | None = None
    price_unit: str | None = None
    volume_kind: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    timezone: str | None = None
    stamp: str | None = None
    encoding: str | None = None
    blocks: Any = None
    use_yes_price: bool = False
    on_error: str = "raise"
    notes: Counter[str] = field(default_factory=Counter, init=False)
    surprises: set[str] = field(default_factory=set, init=False)
    seen_columns: dict[str, str] = field(default_factory=dict, init=False)
    #: In a batch, what `require_any` left for the end: by kind, the complaint, or None once it is met.
    pending: dict[str, str | None] | None = field(default=None, init=False)
    #: What the last rows read showed of a running total of volume; and, for batches, the whole table's verdict.
    volume_signs: Counter[str] = field(default_factory=Counter, init=False)
    has_totals: bool | None = field(default=None, init=False)
    #: The table of markets, once it has been read.
    listing: Listing | None = field(default=None, init=False)
    #: The role of the column that until= names.
    cut_at: str | None = field(default=None, init=False)
    #: Whether the histories' own table is also the table of outcomes.
    has_own_outcomes: bool = field(default=False, init=False)
    #: Whether the caller wants the trades themselves, with their sides and accounts, in place of histories.
    lists_trades: bool = field(default=False, init=False)
    #: What was read once and is needed again: the bytes of a pipe, and the times of blocks.
    cache: dict[str, Any] = field(default_factory=dict, init=False)
    #: For `inspect`: how each layout's columns were taken, and the first file that has it.
    layouts: dict[tuple[tuple[str, ...], ...], str] | None = field(default=None, init=False)
    #: Whether this read only tries out a remedy.
    is_trial: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.columns = dict(self.columns or {})
        self.keep = [self.keep] if isinstance(self.keep, str) else list(self.keep or ())
        for option, kind in ReadOptions.__annotations__.items():
            is_choice = isinstance(kind, type(Literal[0]))
            if is_choice and (value := getattr(self, option)) not in (choices := get_args(kind)):
                raise ValueError(f"{option} must be one of {choices}, not {value!r}")
        for role in self.columns:
            if role not in NAMES:
                roles = ", ".join(role for role in NAMES if role != "cutoff")
                raise ValueError(f"columns= maps a role to a column's name, and {role!r} is none of {roles}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {self.encoding!r}") from None
        try:
            ZoneInfo(self.timezone or "UTC")
        except (LookupError, ValueError, OSError):
            raise ValueError(f"unknown timezone {self.timezone!r}; use a name like Europe/Paris") from None

    def fork(self, **changes: Any) -> "Reading":
        """A copy whose notes are its own."""
        other = copy.copy(self)
        vars(other).update(notes=self.notes.copy(), surprises=set(self.surprises), **changes)
        return other

    def chosen(self, role: str) -> list[str]:
        """Return the column names that the caller gave for a role."""
        names = self.columns.get(role, ())
        return [names] if isinstance(names, str) else [str(name) for name in names]

    def check_columns(self) -> None:
        """Insist that each column that the caller named was in one of the tables read."""
        wanted = [(name, f"serve as {role}") for role in self.columns if role != "cutoff" for name in self.chosen(role)]
        for name, purpose in (*wanted, *((name, "keep") for name in self.keep)):
            if name_key(name) not in self.seen_columns:
                known = ", ".join(map(repr, list(self.seen_columns.values())[:20]))
                raise ReadError(f"there is no column {name!r} to {purpose}; the columns are {known}")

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
            warnings.warn(summary, ReadWarning, stacklevel=3)
        return dict(self.notes)


def columns_option(**roles: str | Sequence[str]) -> str:
    """Spell the option that gives columns these roles, for a message."""
    single = {role: names[0] if isinstance(names, list) and len(names) == 1 else names for role, names in roles.items()}
    return f"columns={json.dumps(single, ensure_ascii=False)}"
