"""Polymarket's events from Gamma, and its trades from the Data API, or its prices where the trades have expired."""

import json
from collections.abc import Iterator
from math import inf
from operator import itemgetter
from typing import Any, ClassVar

from ._client import RefusedError, segment
from ._store import Record
from ._venue import Event, Form, Market, Venue, seconds

# Trades are served for three years. The week to spare lets a long download finish.
_TRADES_REACH, _WEEK = 3 * 365 * 86_400, 7 * 86_400
_FIRST_PRICES, _BUCKET_SECONDS = seconds("2022-11-18"), 10_800


class Polymarket(Venue):
    name, site, requests_a_second = "polymarket", "polymarket.com", 15  # The strictest route used allows 20.
    bases: ClassVar = {"gamma": "https://gamma-api.polymarket.com", "data": "https://data-api.polymarket.com"}
    forms: ClassVar = {
        "trade": Form("data", itemgetter("timestamp")),
        "3h": Form("data", lambda _: inf),  # The series is short and its end is revised, so all of it is replaced.
    }
    why_left_out = "are older than Polymarket's records"

    @staticmethod
    def name_in(path: list[str]) -> str | None:
        match path:
            case [*_, "event", event, market]:
                return f"{event}/{market}"
            case [*_, _, slug]:
                return slug
        return None

    def events(self, name: str) -> list[Event]:
        slug, _, market = name.partition("/")
        if event := self.client.find(f"gamma/events/slug/{segment(slug)}"):
            if not market:
                return [Event(event["id"], {"event": event})]
            own = [found.id for found in self.markets({"event": event}) if found.record.get("slug") == market]
            return [Event(event["id"], {"event": event}, only) for only in own]
        if market:
            return []
        for found in self._keyset("markets", **{"condition_ids" if slug.startswith("0x") else "slug": slug}):
            return self.events(f"{found['events'][0]['slug']}/{found['slug']}")
        for series in self.client.get("gamma/series", slug=slug, exclude_events=True):
            events = {event["id"]: event for event in self._keyset("events", series_id=series["id"])}
            return [Event(event["id"], {"event": event}) for event in events.values()]
        return []

    def _keyset(self, field: str, **params: Any) -> Iterator[Record]:
        """Gamma lists the open and the closed apart. In this order, one that closes meanwhile is not missed."""
        for closed in (False, True):
            query = params | {"closed": closed, "limit": 100}
            for page in self.client.pages(
                f"gamma/{field}/keyset", lambda p: p.get("next_cursor"), "after_cursor", **query
            ):
                yield from page[field] or ()

    def markets(self, listing: Record) -> list[Market]:
        return [
            Market(
                market["conditionId"],
                seconds(market.get("createdAt") or listing["event"]["createdAt"]),
                seconds(market["closedTime"]) if market.get("closed") and market.get("closedTime") else inf,
                market,
            )
            for market in listing["event"].get("markets") or ()
            if market.get("conditionId")  # A placeholder for a later candidate has none.
        ]

    def form(self, listing: Record, market: Market, freq: str | None) -> str | None:
        if market.starts > self.client.now - _TRADES_REACH + _WEEK:
            return "trade"
        return "3h" if market.starts >= _FIRST_PRICES and _yes_token(market.record) else None

    def history(self, listing: Record, market: Market, form: str, since: int, now: int) -> Iterator[Record]:
        if form == "3h":
            token = _yes_token(market.record)
            for page in self._pages("prices-history", token_id=token, interval="max", bucket_seconds=_BUCKET_SECONDS):
                yield {"condition_id": market.id} | page  # The reply does not say whose prices it holds.
            return
        if max(market.starts, since) < self.client.now - _TRADES_REACH:
            raise RefusedError(f"Polymarket no longer has the trades that {market.id} lacks here; use a new folder")
        for page in self._pages("trades", condition=market.id, limit=1000, taker_only=True):
            yield page
            # The route ignores bounds on time, but it sends the newest trades first.
            if page["data"] and page["data"][-1]["timestamp"] < since:
                return

    def _pages(self, route: str, **params: Any) -> Iterator[Record]:
        def cursor_in(page: Record) -> Any:
            return None if page == {"data": None} else page["pagination"]["next_cursor"]

        return self.client.pages(f"data/v2/{route}", cursor_in, "cursor", **params)


def _yes_token(market: Record) -> str | None:
    """YES is the token so named, or else the first, as it is for the readers."""
    cells = market.get("outcomes"), market.get("positionIds" if market.get("version") == "v2" else "clobTokenIds")
    names, tokens = (json.loads(cell) if cell and isinstance(cell, str) else cell or [] for cell in cells)
    return str(tokens[names[1].lower() == "yes"]) if len(names) == len(tokens) == 2 else None
