"""What the downloader needs to know of a venue."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple

from ._client import Client, RefusedError
from ._store import Record


class Event(NamedTuple):
    id: str
    #: The venue's own objects for the event and all its markets.
    listing: Record
    #: The one market that was asked for, if it was not the whole event.
    only: str | None = None


class Market(NamedTuple):
    id: str
    #: In epoch seconds. It `ends` when its history can grow no more, which is infinity if that is not yet known.
    starts: float
    ends: float
    record: Record


class Form(NamedTuple):
    """A kind of history: the field of a page that holds its rows, and how to tell a row's time and its id."""

    field: str | None
    time: Callable[[Record], float]
    id: str | None = None
    is_newest_first: bool = True


@dataclass
class Venue(ABC):
    name: ClassVar[str]
    site: ClassVar[str]
    bases: ClassVar[dict[str, str]]
    requests_a_second: ClassVar[float]
    forms: ClassVar[dict[str, Form]]
    #: Why `form` may find none for a market.
    why_left_out: ClassVar[str] = ""

    client: Client

    @staticmethod
    @abstractmethod
    def name_in(path: list[str]) -> str | None:
        """Return the name of what a page of the site shows, given the segments of its path."""

    @abstractmethod
    def events(self, name: str) -> list[Event]:
        """List the events of a series, an event or a market. There are none if the name is unknown."""

    def details(self, listing: Record) -> Any:
        """Fetch what a listing does not say of its event."""
        return None

    @abstractmethod
    def markets(self, listing: Record) -> list[Market]: ...

    @abstractmethod
    def form(self, listing: Record, market: Market, freq: str | None) -> str | None:
        """Choose a form in which the venue has the market's whole history, if there is one."""

    @abstractmethod
    def history(self, listing: Record, market: Market, form: str, since: int, now: int) -> Iterator[Any]:
        """Yield pages that hold every row from `since` to `now`. They may hold other rows too, and repeats."""


def seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@contextmanager
def well_formed() -> Iterator[None]:
    """The venues' modules take replies at their word, so one that lacks a field or has another type fails here."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise RefusedError(f"a reply is not as the venue documents it ({type(error).__name__}: {error})") from error
