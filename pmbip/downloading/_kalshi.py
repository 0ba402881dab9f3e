"""Kalshi's candles or trades. What is older than about three months is served only under /historical."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, ClassVar

from ._client import segment
from ._store import Record
from ._venue import Event, Form, Market, Venue, seconds

_MINUTES = {"1min": 1, "1h": 60}
CANDLES_A_REQUEST = 4000  # Kalshi refuses a span of more than 5,000.
_HOUR, _FEWEST_HOURLY_CANDLES = 3600, 30


class Kalshi(Venue):
    name, site, requests_a_second = "kalshi", "kalshi.com", 15  # Kalshi's lowest tier allows 20.
    bases: ClassVar = {"api": "https://external-api.kalshi.com/trade-api/v2"}
    forms: ClassVar = {
        **dict.fromkeys(_MINUTES, Form("candlesticks", itemgetter("end_period_ts"), is_newest_first=False)),
        "trade": Form("trades", lambda trade: seconds(trade["created_time"]), "trade_id"),
    }

    @staticmethod
    def name_in(path: list[str]) -> str | None:
        match path:
            case ["markets", _, _, ticker, *_] | ["markets" | "events", ticker, *_]:
                return ticker
        return None

    def events(self, name: str) -> list[Event]:
        ticker, find = name.upper(), self.client.find
        # An event that bears its series' ticker stands for the series.
        if (found := find(f"api/events/{segment(ticker)}")) and found["event"]["series_ticker"] != ticker:
            return self._listed(found["event"]["series_ticker"], event_ticker=ticker)
        if found := find(f"api/markets/{segment(ticker)}") or find(f"api/historical/markets/{segment(ticker)}"):
            event = self._event(found["market"]["event_ticker"])
            listed = self._listed(event["series_ticker"], event_ticker=event["event_ticker"])
            return [whole._replace(only=ticker) for whole in listed]
        return self._listed(ticker, series_ticker=ticker)

    def _listed(self, name: str, **scope: str) -> list[Event]:
        if not (series := self.client.find(f"api/series/{segment(name)}")):
            return []
        markets: dict[str, Record] = defaultdict(dict)
        archived = set()
        # Markets move from the first route to the second, so in this order none can slip between them.
        for route in ("markets", "historical/markets"):
            for market in self._rows(route, "markets", limit=1000, **scope):
                markets[market["event_ticker"]][market["ticker"]] = market
                if route != "markets":
                    archived.add(market["ticker"])
        listed = self._rows("events", "events", limit=200, **scope) if "series_ticker" in scope else []
        events = {event["event_ticker"]: event for event in listed}
        found = []
        for ticker, own in markets.items():
            event = (events.get(ticker) or self._event(ticker)) | {"markets": [own[name] for name in sorted(own)]}
            found.append(Event(ticker, {"event": event, "archived": sorted(archived.intersection(own)), **series}))
        return found

    def _event(self, ticker: str) -> Any:
        return self.client.get(f"api/events/{segment(ticker)}")["event"]

    def _pages(self, route: str, **params: Any) -> Iterator[Record]:
        return self.client.pages(f"api/{route}", lambda page: page.get("cursor"), "cursor", **params)

    def _rows(self, route: str, field: str, **params: Any) -> list[Record]:
        return [row for page in self._pages(route, **params) for row in page[field] or ()]

    def details(self, listing: Record) -> list[Record]:
        """Only its milestones say when a game starts."""
        return self._rows("milestones", "milestones", limit=500, related_event_ticker=listing["event"]["event_ticker"])

    def markets(self, listing: Record) -> list[Market]:
        # The candle in which a market closes may end up to an hour later.
        return [
            Market(market["ticker"], seconds(market["open_time"]), seconds(market["close_time"]) + _HOUR, market)
            for market in listing["event"]["markets"]
        ]

    def form(self, listing: Record, market: Market, freq: str | None) -> str:
        """The width goes by the schedule, since the time of an early close would hint at the outcome."""
        scheduled = max(
            seconds(sibling.record.get("expected_expiration_time") or sibling.record["close_time"]) - sibling.starts
            for sibling in self.markets(listing)
        )
        return freq or ("1h" if scheduled >= _FEWEST_HOURLY_CANDLES * _HOUR else "1min")

    def history(self, listing: Record, market: Market, form: str, since: int, now: int) -> Iterator[Record]:
        if form == "trade":
            for route in ("markets/trades", "historical/trades"):
                yield from self._pages(route, ticker=market.id, limit=1000, min_ts=since - 1 if since else None)
            return
        candles, period = f"markets/{segment(market.id)}/candlesticks", 60 * _MINUTES[form]
        live = f"api/series/{segment(listing['series']['ticker'])}/{candles}"
        last, span = int(min(market.ends, now + period)), period * CANDLES_A_REQUEST
        for start in range(max(int(market.starts), since), last if market.starts <= now else 0, span):
            # Both ends are inclusive, so the last request is the only one that may keep its end.
            end = last if start + span >= last else start + span - 1
            window = {"start_ts": start, "end_ts": end, "period_interval": _MINUTES[form]}
            page = None if market.id in listing["archived"] else self.client.find(live, **window)
            yield page or self.client.get(f"api/historical/{candles}", **window)
