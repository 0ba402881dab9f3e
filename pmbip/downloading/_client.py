"""Send GET requests at a venue's pace, retry those that fail for a while, and follow cursors."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from time import monotonic, sleep, time
from typing import Any
from urllib.parse import quote

import httpx
import tenacity

from ._store import Record, hashed, load_sound, save

TIMEOUT_SECONDS, ATTEMPTS = 30.0, 8
_LONGEST_WAIT_SECONDS, _MOST_BYTES = 300, 2**28
_BACK_OFF = tenacity.wait_exponential(max=60) + tenacity.wait_random(0, 1)


class RefusedError(ConnectionError):
    """The venue's reply cannot be used, and asking again would not help."""


class NotFoundError(RefusedError):
    pass


class UnavailableError(ConnectionError):
    """The venue gave no usable reply this time. It may have asked for a wait of `retry_after` seconds."""

    retry_after = 0


def segment(text: str) -> str:
    """Escape text as one segment of a URL's path. Dots alone would lead to another route."""
    return quote(text, safe="") if text.strip(".") else text.replace(".", "%2E")


def _wait(state: tenacity.RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
    return max(_BACK_OFF(state), min(asked, _LONGEST_WAIT_SECONDS))


@dataclass
class Client:
    http: httpx.Client
    #: The address of each of the venue's APIs. A route is written as "name/path".
    bases: dict[str, str]
    requests_a_second: float
    #: It is called with a few words on what is happening, and whether a wait follows.
    show: Callable[[str, bool], None]
    #: While this folder is set, it keeps each reply and answers the same request again, so that a walk can resume.
    journal: Path | None = None
    n_requests: int = 0
    _latest_date: float = 0.0
    _next_turn: float = 0.0

    @property
    def now(self) -> int:
        """The venue's time by its replies, since the user's own clock may be wrong."""
        return int(self._latest_date or time())

    def get(self, route: str, **params: Any) -> Any:
        api, _, path = route.partition("/")
        given = {name: value for name, value in params.items() if value is not None}
        kept = self.journal and self.journal / f"{hashed(route, json.dumps(given))}.json"
        if kept and (reply := load_sound(kept)) is not None:
            return reply
        retrying = tenacity.Retrying(
            sleep=sleep,
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_wait,
            retry=tenacity.retry_if_exception_type(UnavailableError),
            before_sleep=lambda state: self.show(f"retrying in {state.upcoming_sleep:.0f} s", True),
            reraise=True,
        )
        reply = retrying(self._send, httpx.URL(f"{self.bases[api]}/{path}", params=given))
        if kept:
            save(kept, reply)
        return reply

    def find(self, route: str, **params: Any) -> Any:
        """As `get`, but return None if the venue has no such thing."""
        try:
            return self.get(route, **params)
        except NotFoundError:
            return None

    def pages(self, route: str, cursor_in: Callable[[Record], Any], sent_as: str, **params: Any) -> Iterator[Record]:
        """Yield pages until one has no cursor. A short or empty page is not the end."""
        cursor, seen = None, set[str | None]()
        while cursor not in seen:
            seen.add(cursor)
            yield (page := self.get(route, **params, **{sent_as: cursor}))
            if not (cursor := cursor_in(page)):
                return
        raise RefusedError(f"the pages of {route.partition('/')[2]} go round in a circle")

    def _send(self, url: httpx.URL) -> Any:
        sleep(max(self._next_turn - monotonic(), 0))
        self._next_turn = monotonic() + 1 / self.requests_a_second
        self.n_requests += 1
        self.show(f"{self.n_requests:,} requests", False)
        body = bytearray()
        try:
            with self.http.stream("GET", url, timeout=TIMEOUT_SECONDS, follow_redirects=False) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _MOST_BYTES:
                        raise RefusedError(f"{url} sent more than {_MOST_BYTES:,} bytes")
        except httpx.RequestError as error:
            raise UnavailableError(f"{url} could not be fetched ({type(error).__name__}: {error})") from error
        if (status := response.status_code) == 200:
            if date := response.headers.get("Date"):
                self._latest_date = max(self._latest_date, parsedate_to_datetime(date).timestamp())
            try:
                return json.loads(body)
            except (ValueError, RecursionError):
                pass  # A body that was cut short, or a gateway's page, is worth another try.
        problem = f"{url} answered {status} with {body[:200].decode(errors='replace')!r}"
        if status not in (200, 408, 429) and status < 500:
            raise (NotFoundError if status == 404 else RefusedError)(problem)
        failure, asked = UnavailableError(problem), response.headers.get("Retry-After", "")
        failure.retry_after = int(asked) if asked.isdecimal() else 0
        raise failure
