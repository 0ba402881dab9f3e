"""Manifold's bets. A question is an event, and a topic is a series."""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any, ClassVar

from ._client import RefusedError, segment
from ._store import Record
from ._venue import Event, Form, Market, Venue

PAGE = 1000


class Manifold(Venue):
    name, site, requests_a_second = "manifold", "manifold.markets", 7  # Manifold allows 500 a minute.
    bases: ClassVar = {"api": "https://api.manifold.markets/v0"}
    forms: ClassVar = {"trade": Form(None, lambda bet: bet["createdTime"] / 1000, "id")}
    why_left_out = "have no probabilities, such as polls"

    @staticmethod
    def name_in(path: list[str]) -> str | None:
        match path:
            case ["topic" | "browse" | "group", slug, *_]:
                return f"topic/{slug}"
            case ["embed", _, slug] | [_, slug]:
                return slug
        return None

    def events(self, name: str) -> list[Event]:
        slug, find = segment(name.removeprefix("topic/")), self.client.find
        if not name.startswith("topic/") and (market := find(f"api/slug/{slug}") or find(f"api/market/{slug}")):
            return [Event(market["id"], market)]
        if not (topic := find(f"api/group/{slug}")):
            return []

        def before(page: list[Record]) -> Record:
            later = [market for market in page if market["createdTime"] > page[-1]["createdTime"]]
            return {"before": (later or page)[-1]["id"]}

        pages = self._pages("markets", before, groupId=topic["id"])
        return list({market["id"]: Event(market["id"], market) for page in pages for market in page}.values())

    def details(self, listing: Record) -> Any:
        """A topic's list leaves out the answers and their results."""
        is_short = _has_answers(listing) and "answers" not in listing
        return self.client.get(f"api/market/{segment(listing['id'])}") if is_short else None

    def markets(self, listing: Record) -> list[Market]:
        ends = listing.get("resolutionTime", inf) if listing["isResolved"] else inf
        return [Market(listing["id"], listing["createdTime"] / 1000, ends / 1000, listing)]

    def form(self, listing: Record, market: Market, freq: str | None) -> str | None:
        return "trade" if listing["outcomeType"] == "BINARY" or _has_answers(listing) else None

    def history(self, listing: Record, market: Market, form: str, since: int, now: int) -> Iterator[list[Record]]:
        return self._pages(
            "bets",
            lambda page: {"beforeTime": page[-1]["createdTime"] + 1},
            contractId=market.id,
            afterTime=1000 * since - 1 if since else None,
            includeZeroShareRedemptions=True,  # A bet on one answer moves the others' prices by such rows.
        )

    def _pages(self, route: str, before: Callable[[list[Record]], Record], **params: Any) -> Iterator[list[Record]]:
        """Walk back in time. Manifold skips rows that share a boundary's time, so the pages must overlap."""
        seen: set[str] = set()
        while page := self.client.get(f"api/{route}", limit=PAGE, **params):
            if len(page) >= PAGE and page[0]["createdTime"] == page[-1]["createdTime"]:
                raise RefusedError(f"more than a page of {route} share one time, and Manifold cannot list the rest")
            if (ids := {row["id"] for row in page}) <= seen:
                return
            yield page
            seen, params = ids, params | before(page)


def _has_answers(market: Record) -> bool:
    return str(market["mechanism"]).startswith("cpmm-multi")
