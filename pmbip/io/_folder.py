"""Read a folder that `pmbip.download` wrote, by handing its replies to the venues' readers.

The folder stands for its manifest and the records of its events, and each record names its markets' histories.
"""

import json
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from ..downloading._store import MANIFEST, Record, Store, is_record, load, load_lines
from ._reading import ReadError, Reading
from ._tables.open import File, blaming, files_of
from ._tables.records import read_json
from ._tables.sources import Item, name_of, runs
from ._venues import markets_in

# Small tables are slow to read one by one, and a huge one would take too much memory.
_PACKED_BYTES, _TABLE_BYTES, _PACKED_BYTES_A_ROW = 2**20, 2**26, 40
_KALSHI_RATE = 0.07
_NO_PRICE = "no market in this download has a price yet"


def downloaded(items: Sequence[Item]) -> list[Path]:
    return [item for item in items if isinstance(item, Path) and is_record(item)]


def others(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if not (isinstance(item, Path) and is_record(item))]


def _records(paths: list[Path]) -> Iterator[tuple[Store, Record]]:
    return ((Store(path.parents[1]), load(path)) for path in paths if path.name != MANIFEST)


def _histories(paths: list[Path]) -> Iterator[tuple[str, Path, int]]:
    """Yield the name of its folder, venue and form, the file, and its size, for each history that has rows."""
    for store, record in _records(paths):
        for market, state in record["histories"].items():
            if state["fetched"] and next(load_lines(path := store.history(record["venue"], market)), None):
                yield f"{store.root} ({record['venue']}, {state['form']})", path, path.stat().st_size


def history_files(items: list[Item], reading: Reading) -> Generator[File, None, None]:
    """As `files_of`, but a download's pages are joined into a few tables, each of one venue and form."""
    groups: dict[str, dict[Path, int]] = defaultdict(dict)
    for name, path, size in _histories(downloaded(items)):
        # A large history has tables of its own, which keeps its pages in order.
        groups[str(path) if size > _PACKED_BYTES else name][path] = size
    if not groups and not others(items):
        raise ReadError(f"{name_of(items[0])}: {_NO_PRICE}")
    for name, sizes in groups.items():
        for paths in runs(sizes, _PACKED_BYTES, sizes.__getitem__):
            for lines in runs((line for path in paths for line in load_lines(path)), _TABLE_BYTES, len):
                yield File(name, name, False, partial(read_json, name, b"".join(lines), reading))
    yield from files_of(others(items), reading)


def event_batches(paths: list[Path], n_rows: int) -> Iterator[list[Path]]:
    """Group the records of the events that have prices, about this many rows at a time."""
    sizes = {path: sum(size for _, _, size in _histories([path])) for path in paths}
    if not any(sizes.values()):
        raise ReadError(f"{paths[0].parent}: {_NO_PRICE}")
    return runs(filter(sizes.get, paths), n_rows * _PACKED_BYTES_A_ROW, sizes.__getitem__)


def listed_markets(paths: list[Path], reading: Reading) -> Iterator[pd.DataFrame]:
    """Yield a table of markets for each venue, with what the folder knows beyond the venue's own list."""
    for path in (path for path in paths if path.name == MANIFEST):
        for target in Store(path.parent).manifest()["unfinished"]:
            what = f"downloads that did not finish, so events of {target} are missing or old until it is run again"
            reading.note(what, 1, surprise=True)
        if not Store(path.parent).events():
            raise ReadError(f"{path.parent}: no event has been downloaded whole yet; download again to resume")
    events: dict[str, list[Record]] = defaultdict(list)
    facts: dict[str, Record] = {}
    for _, record in _records(paths):
        venue, listing, details = record["venue"], record["listing"], record["details"]
        if venue == "manifold":  # The details are the market in full.
            events[venue].append(details or listing)
        else:
            events[venue].append(_kalshi(listing, details, facts) if venue == "kalshi" else _polymarket(listing, facts))
        for state in record["histories"].values():
            reading.note(state.get("left_out", ""), "left_out" in state, surprise=True)
    for venue, found in events.items():
        with blaming(name := f"the markets downloaded from {venue}"):
            markets = markets_in(read_json(name, json.dumps(found).encode(), reading), need_outcome=False)
        own = pd.DataFrame([facts.get(market, {}) for market in markets["market"]], markets.index)
        yield markets.assign(**{str(name): cells.fillna(markets.get(name, cells)) for name, cells in own.items()})


def _fee(rate: float | None, exponent: float | None = 1) -> Record:
    """A taker pays rate * (p (1 - p)) ** exponent on each contract."""
    return {} if rate is None or exponent is None else {"fee_rate": float(rate), "fee_exponent": float(exponent)}


def _kalshi(listing: Record, milestones: list[Record], facts: dict[str, Record]) -> Record:
    """An event may override its series' fee, and a game starts at its own milestone, not at its tournament's."""
    event, series = listing["event"], listing["series"]
    kind, multiplier = (
        series.get(name) if event.get(f"{name}_override") is None else event[f"{name}_override"]
        for name in ("fee_type", "fee_multiplier")
    )
    own = _fee(_KALSHI_RATE * multiplier) if str(kind).startswith("quadratic") and multiplier is not None else {}
    games = [one for one in milestones if "sports" in str(one.get("category")).lower() and one.get("start_date")]
    primary = [game for game in games if event["event_ticker"] in (game.get("primary_event_tickers") or ())]
    if starts := [game["start_date"] for game in primary or games]:
        own["event_time"] = pd.to_datetime(starts, utc=True, format="ISO8601").min().tz_localize(None).as_unit("us")
    facts |= {market["ticker"]: own for market in event["markets"]}
    return {"event": event}


def _polymarket(listing: Record, facts: dict[str, Record]) -> Record:
    markets = [market for market in listing["event"].get("markets") or () if market.get("conditionId")]
    for market in markets:
        schedule = (market.get("feeSchedule") or {}) if market.get("feesEnabled") else {"rate": 0, "exponent": 1}
        facts[market["conditionId"]] = _fee(schedule.get("rate"), schedule.get("exponent"))
    return {"event": listing["event"] | {"markets": markets}}
