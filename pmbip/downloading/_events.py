"""Bring one event in a folder up to date, so that a kill at any moment leaves it as it was or complete."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from ._client import RefusedError
from ._store import Record, Store, has_sound_lines, load_lines, load_sound, save, save_lines
from ._venue import Event, Form, Market, Venue, well_formed

# Caches and indexers can hold a row back for minutes, so a history's last hour is fetched again.
_LAG_SECONDS = 3600
_PLAN = "event.json"


class EventUpdate:
    """The event's new record waits in its journal as a plan, and replaces the old one once its histories are in."""

    def __init__(self, venue: Venue, store: Store, event: Event, freq: str | None) -> None:
        self.venue, self.store, self.event, self.freq = venue, store, event, freq
        self.path, self.journal = store.event(venue.name, event.id), store.journal(venue.name, event.id)

    def run(self, on_market: Callable[[], Any]) -> Record:
        """Return the state of each of the event's histories."""
        if plan := load_sound(self.journal / _PLAN):
            # The journal's replies go with the results of their own day. Their cursors may have expired since.
            with suppress(RefusedError):
                self._carry_out(plan, lambda: None)
        shutil.rmtree(self.journal, ignore_errors=True)
        listing, held = self._held()
        histories = self._plan(held)
        if (self.event.listing, histories) != (listing, held):
            plan = {"venue": self.venue.name, "listing": self.event.listing, "histories": histories}
            plan["details"] = self.venue.details(self.event.listing)
            save(self.journal / _PLAN, plan)
            self._carry_out(plan, on_market)
        return histories

    def _held(self) -> tuple[Record, Record]:
        """Return the folder's listing and states of histories. One that is lost or damaged counts as unfetched."""
        record = load_sound(self.path) or {"listing": {}, "histories": {}}
        return record["listing"], {
            market: state if has_sound_lines(self.store.history(self.venue.name, market)) else state | {"fetched": 0}
            for market, state in record["histories"].items()
        }

    def _plan(self, held: Record) -> Record:
        """Markets that came from another target are updated too, since the record will hold their new results."""
        histories, listing = {}, self.event.listing
        for market in self.venue.markets(listing):
            state = held.get(market.id, {"fetched": 0})
            if market.ends + _LAG_SECONDS < state["fetched"]:
                histories[market.id] = state
            elif market.id in held or self.event.only in (None, market.id):
                form = state["form"] if state["fetched"] else self.venue.form(listing, market, self.freq)
                left_out = {"fetched": 0, "left_out": f"markets left out as they {self.venue.why_left_out}"}
                histories[market.id] = {"form": form, "fetched": self.venue.client.now} if form else left_out
        return histories

    def _carry_out(self, plan: Record, on_market: Callable[[], Any]) -> None:
        held, self.venue.client.journal = self._held()[1], self.journal
        try:
            with well_formed():
                for market in self.venue.markets(plan["listing"]):
                    state, before = plan["histories"].get(market.id), held.get(market.id, {"fetched": 0})
                    if state and state["fetched"] and state != before:
                        self._fetch(plan["listing"], market, state, max(before["fetched"] - _LAG_SECONDS, 0))
                        on_market()
        finally:
            self.venue.client.journal = None
        self.path.parent.mkdir(exist_ok=True)
        (self.journal / _PLAN).replace(self.path)
        shutil.rmtree(self.journal)

    def _fetch(self, listing: Record, market: Market, state: Record, since: int) -> None:
        """Rows from `since` on are replaced. That needs no trade ids, and mends a candle that was still open."""
        form, path = self.venue.forms[state["form"]], self.store.history(self.venue.name, market.id)
        pages = self.venue.history(listing, market, state["form"], since, state["fetched"])
        new = _trimmed(pages, form, lambda time: time >= since)
        old = _trimmed(map(json.loads, load_lines(path) if since else ()), form, lambda time: time < since)
        save_lines(path, chain(new, old) if form.is_newest_first else chain(old, new))


def _trimmed(pages: Iterable[Any], form: Form, is_wanted: Callable[[float], bool]) -> Iterator[Any]:
    """Keep each page's rows that have a wanted time, and that no earlier page had."""
    seen: set[str] = set()
    for page in pages:
        rows = [row for row in (page[form.field] if form.field else page) or () if is_wanted(form.time(row))]
        if form.id:
            rows = [row for row in rows if row[form.id] not in seen]
            seen.update(row[form.id] for row in rows)
        if rows:
            yield page | {form.field: rows} if form.field else rows
