"""One run of the downloader: claim the folder, list the target's events, and update each."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

try:
    import filelock
    import httpx
    import tenacity  # noqa: F401
except ImportError:
    raise ImportError("downloads need httpx, tenacity and filelock, which pmbip[download] installs") from None

from ._client import Client, UnavailableError
from ._events import EventUpdate
from ._store import FORMAT, JOURNALS, MANIFEST, Record, Store, load_sound, save
from ._targets import parse_bases, parse_target
from ._venue import Event, Venue, well_formed

_MOST_OUTAGES_IN_A_ROW = 3


def update(target: str, folder: Path, base_url: str | None, freq: str | None, progress: bool) -> Counter[str]:
    """Return counts of what the folder now holds of the target."""
    venue_type, name = parse_target(target)
    bases, target, store = parse_bases(venue_type, base_url), f"{venue_type.name}:{name}", Store(folder)
    choices = ("1min", "1h", "trade") if venue_type.name == "kalshi" else ("trade",)
    if freq is not None and freq not in choices:
        raise ValueError(f"a download from {venue_type.name} takes a freq of {' or '.join(choices)}, not {freq!r}")
    seconds = 0.1 if sys.stderr and sys.stderr.isatty() else 10  # A log keeps every state of the bar.
    with (
        _claimed(store) as manifest,
        httpx.Client(headers={"User-Agent": "pmbip"}) as http,
        tqdm(unit="market", disable=not progress, leave=False, miniters=0, smoothing=0, mininterval=seconds) as bar,
    ):
        if venue_type.name == "kalshi" and manifest.setdefault("freq", freq) != freq and freq is not None:
            held = f"freq {manifest['freq']}" if manifest["freq"] else "the default freq"
            raise ValueError(f"{folder}: was downloaded from Kalshi with {held}; use another folder for {freq}")

        def show(state: str, is_waiting: bool) -> None:
            bar.set_postfix_str(state, refresh=is_waiting)
            bar.update(0)

        venue = venue_type(Client(http, bases, venue_type.requests_a_second, show))
        with well_formed():
            events = [event for event in venue.events(name) if venue.markets(event.listing)]
        if not events:
            raise ValueError(f"{venue.name} has no series, event or market called {name!r}, or it has no markets")
        others = [other for other in manifest["unfinished"] if other.lower() != target.lower()]
        save(folder / MANIFEST, manifest | {"unfinished": [*others, target]})
        counts = _update_events(venue, store, events, manifest.get("freq"), bar)
        save(folder / MANIFEST, manifest | {"unfinished": others})
    return counts


@contextmanager
def _claimed(store: Store) -> Iterator[Record]:
    """Lock the folder and yield its manifest. The readers would pass over any files of the user's own in it."""
    root = store.root
    root.mkdir(parents=True, exist_ok=True)
    if any(root.glob("[!.]*")) and not (root / MANIFEST).exists() and not (root / JOURNALS).exists():
        raise ValueError(f"{root}: holds other files; download into a new or empty folder")
    try:
        lock = filelock.FileLock(root / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"{root}: another download into this folder is running") from None
    with lock:
        for draft in root.rglob(".pmbip-*.tmp"):  # A kill leaves these behind.
            draft.unlink()
        yield store.manifest() if load_sound(root / MANIFEST) else {"format": FORMAT, "unfinished": []}


def _update_events(venue: Venue, store: Store, events: list[Event], freq: str | None, bar: tqdm) -> Counter[str]:
    """Take the newest events first, so that a download that is stopped early has the most useful ones."""
    markets = {event.id: venue.markets(event.listing) for event in events}
    events.sort(key=lambda event: -max(market.starts for market in markets[event.id]))
    sizes = [1 if event.only else len(markets[event.id]) for event in events]
    bar.total, n_outages, failures, counts = sum(sizes), 0, [], Counter[str]()
    for event, size in zip(events, sizes, strict=True):
        done = bar.n + size
        try:
            with well_formed():
                histories = EventUpdate(venue, store, event, freq).run(bar.update)
        except ConnectionError as error:
            failures.append(f"event {event.id!r}: {error}")
            n_outages += isinstance(error, UnavailableError)
            if n_outages == _MOST_OUTAGES_IN_A_ROW:
                break
        else:
            n_outages = 0
            counts["events"] += 1
            counts.update(state.get("left_out", "markets") for state in histories.values())
        bar.update(done - bar.n)
    if failures:
        missing = f"{len(events) - counts['events']:,} of {len(events):,} events were not fetched"
        raise ConnectionError(f"{missing}; download again to resume. The first was {failures[0]}")
    return counts
