"""From a source to the public frame: join the table of markets, cut, clean, make bars and pack the lists."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._common._arrays import Flags, Integers, list_column
from ...histories._optional import QUOTES
from .._listing import Listing
from .._meaning.events import with_one_time, with_stated_kind
from .._meaning.listing import market_error
from .._meaning.plan import Kind
from .._meaning.read import CUT, Part
from .._meaning.rows import Rows
from .._meaning.tokens import levels
from .._reading import WANTED, MixedError, ReadError, Reading, columns_option
from .._tables.sources import Item
from . import values
from .bars import AS_GIVEN, Frequency, default_widths, parse_width, spell_width, to_bars, with_openings
from .cutoffs import Cutoffs
from .gather import gather_histories
from .repeats import drop_repeats, merge_updates

_MOST_TRIALS = 6
_SLIGHT_CHANCE = 0.025  # Betfair pays earlier bets in full after the removal of such an outsider.
_VOIDED = "rows from before a non-runner's removal dropped"
_LISTS = ("price", "log_odds", "volume", "time", *QUOTES, "signed_volume")


def read_aligned(
    items: list[Item], freq: Frequency, cutoffs: Cutoffs, reading: Reading, *, resolved_only: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the histories, and every market in the source with its outcome if there is a table of markets."""

    def works(choice: dict[str, list[str]]) -> bool:
        columns = {**reading.columns, **choice}
        trial = reading.fork(columns=columns, on_error="raise", is_trial=True, layouts=None, pending=None)
        with suppress(ReadError):
            _read_aligned(items, width, cutoffs, trial, resolved_only)
            return True
        return False

    width = parse_width(freq)
    try:
        return _read_aligned(items, width, cutoffs, reading, resolved_only)
    except MixedError as error:
        if choice := next(filter(works, error.choices[:_MOST_TRIALS]), None):
            raise ReadError(f"{error}; name it with {columns_option(**choice)}{error.last_resort}") from None
        raise ReadError(f"{error}{error.last_resort}. {WANTED}") from None


def read_until(
    items: list[Item], width: int | None, cutoffs: Cutoffs, reading: Reading, resolved_only: bool = False
) -> tuple[Part, pd.DataFrame, Integers | None]:
    """Return a source's rows up to the cut-offs, its markets' facts, and those cut-offs if there are any."""
    part = gather_histories(items, cutoffs, reading)
    reading.check_columns()
    markets = _market_facts(part, resolved_only, reading)
    times = cutoffs.final(markets, part.has_clock, reading)
    if not part.has_clock and (times is not None or width):
        remedy = " and ".join(["leave out freq="] * bool(width) + ["give until=None"] * (times is not None))
        raise ReadError(f"the table has an order but no times, so it has no bars or cut-off; {remedy}")
    if times is not None:
        part.rows = part.rows.drop(part.rows["time"] > part.rows.spread(times), CUT, reading)
    return part, markets, times


def _read_aligned(
    items: list[Item], width: int | None, cutoffs: Cutoffs, reading: Reading, resolved_only: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    part, markets, times = read_until(items, width, cutoffs, reading, resolved_only)
    rows = part.rows
    is_wanted = markets["outcome"].notna().to_numpy() if resolved_only else np.ones(len(markets), bool)
    if not is_wanted.any():
        raise ReadError(f"no market has an outcome: {markets.index[0]!r} is {markets['reason'].iloc[0]}")
    if "withdrawn_time" in markets:
        if resolved_only and "event_id" in markets and len(rows):
            rows = _since_voided_siblings(rows, markets, reading)
        if times is not None:
            is_later = markets["withdrawn_time"].to_numpy("M8[us]").view(np.int64) > times
            markets = markets.assign(withdrawn_time=markets["withdrawn_time"].mask(is_later))

    def sound(rows: Rows) -> Rows:
        is_sound = is_wanted & ~np.isin(np.arange(len(markets)), list(part.faults))
        return rows if is_sound.all() else rows.take(rows.spread(is_sound))

    if len(rows := sound(rows)):
        rows = drop_repeats(rows, part, width is not None, reading)
        is_updated = values.difference_totals(rows, part, reading) | (part.traits["kind"] == Kind.UPDATES)
        rows = merge_updates(rows, part, is_updated, width is not None, reading)
        values.drop_void_quotes(rows, part, reading)
        rows = sound(values.fill_prices(rows, part, reading))
    faults = {markets.index[market]: text for market, text in part.faults.items() if is_wanted[market]}
    if faults and reading.on_error == "raise":
        raise market_error(faults)
    is_kept = (rows.sizes > 0) | markets.index.isin(faults)
    reading.note("markets that could not be read", len(faults), surprise=True)
    reading.note("markets with no price, or none by the cut-off, left out", (is_wanted & ~is_kept).sum(), surprise=True)
    when = "" if times is None else " by the cut-off"
    when += ", except before a non-runner's removal" if _VOIDED in reading.notes else ""
    when += ", nor a bid and an ask close enough to give one" if "bid" in rows else ""
    reading.require_any("price", bool(is_kept.any()), f"{part.paths[0]}: no market has a price{when}")
    facts = markets if is_kept.all() else markets[is_kept]
    columns = {name: column for name, column in facts.items() if name not in ("outcome", "reason", "cutoff")}
    if reading.on_error == "status":
        columns["read_error"] = pd.Series(faults, facts.index, object)
    lists = _lists(_as_bars(rows, part, width, times, resolved_only, reading), is_kept, part.has_clock, reading)
    X = to_public(columns, facts.index, lists)
    X.attrs |= {} if width is None else {"freq": spell_width(width)}
    return X, markets


def _since_voided_siblings(rows: Rows, markets: pd.DataFrame, reading: Reading) -> Rows:
    """Start an event's histories when the last of its voided contracts was withdrawn, even if that leaves none.

    Earlier prices leave room for a contract that the outcomes lack, so any forecast that filled it would seem to win.
    """
    is_slight = rows.last(rows.carried(levels(rows))) < _SLIGHT_CHANCE
    is_sibling = markets.get("event_kind", "") != "nested"
    withdrawn = markets["withdrawn_time"].where(markets["outcome"].isna() & is_sibling & ~is_slight)
    starts = withdrawn.groupby(markets["event_id"]).transform("max").to_numpy("M8[us]").view(np.int64)
    return rows.drop(rows["time"] < rows.spread(starts), _VOIDED, reading, surprise=True)


def _market_facts(part: Part, resolved_only: bool, reading: Reading) -> pd.DataFrame:
    if (events := part.facts.get("event_id")) is not None:
        part.facts["event_id"] = np.where(events == "", part.traits["origin"], events)
    markets = with_one_time(pd.DataFrame(part.facts, pd.Index(part.rows.ids, dtype=object)), reading)
    if reading.listing is not None:
        markets = _join(markets, reading.listing, resolved_only, reading)
    has_kind = pd.notna(reading.event_kind or markets.get("event_kind"))
    if np.any(has_kind):  # With no id of its own, an event is a file.
        files = pd.Series(np.where(has_kind, part.traits["origin"], None), markets.index)
        markets["event_id"] = markets.get("event_id", files).astype(object).fillna(files)
    return markets if reading.event_kind is None else with_stated_kind(markets, reading)


def _join(markets: pd.DataFrame, listing: Listing, resolved_only: bool, reading: Reading) -> pd.DataFrame:
    at = listing.positions(markets.index.tolist())
    remedy = f"Choose the id with {columns_option(market_id='NAME')}"
    if (at < 0).all() and markets.index[0] in listing.tokens:
        remedy = "The first is a NO token; give the history of its market's YES token"
    examples = f"the histories have {markets.index[0]!r}, and the markets {listing.markets.index[0]!r}"
    reading.require_any("markets", bool((at >= 0).any()), f"no market id is in both tables: {examples}. {remedy}")
    if resolved_only:
        reading.note("listed markets with no history", len(listing.markets) - len(set(at[at >= 0])))
    else:
        reading.note("markets missing from the markets' table", (at < 0).sum(), surprise=True)
    matched = listing.markets.reset_index(drop=True).reindex(at).set_axis(markets.index)
    matched["reason"] = matched["reason"].mask(at < 0, "not listed")
    for name, own in markets.items():
        matched[name] = matched[name].where(matched[name].notna(), own) if name in matched else own
    return matched


def _as_bars(
    rows: Rows, part: Part, width: int | None, cutoffs: Integers | None, resolved_only: bool, reading: Reading
) -> Rows:
    if not len(rows):
        return rows
    rows.columns = {name: column for name, column in rows.columns.items() if name not in ("row", "file", "trade_id")}
    if width is None and part.has_clock:
        widths = default_widths(rows, part.traits["kind"] == Kind.TRADES, reading, are_shared=resolved_only)
    else:
        widths = np.full(len(rows.ids), width or AS_GIVEN)
    if "price_before" in rows:
        rows = with_openings(rows, widths)
    if widths.any():
        rows = to_bars(rows, widths, part.traits["is_stream"], reading)
        if cutoffs is not None:  # A bar that the cut-off falls in ends there.
            rows["time"] = np.minimum(rows["time"], rows.spread(cutoffs))
    return rows


def _lists(rows: Rows, is_kept: Flags, has_clock: bool, reading: Reading) -> dict[str, Any]:
    """Build the list columns on the rows' own memory. A market that lacks one has a null cell."""
    rows.columns.setdefault("price", np.zeros(0))
    lacks = {"volume": values.settle_volume(rows, reading)}
    if "signed_volume" in rows:
        lacks["signed_volume"] = ~rows.any(~np.isnan(rows["signed_volume"]))
    lists: dict[str, Any] = {}
    stamps = [f"keep time {name}_time" for name in reading.keep]
    for name in (*_LISTS, *stamps, *(f"keep {name}" for name in reading.keep)):
        is_null = (rows.sizes == 0) | lacks.get(name, False)
        if name in rows and (name == "price" or not is_null.all()) and (has_clock or name != "time"):
            column = pa.array(rows[name], pa.int64(), from_pandas=True) if name in stamps else pa.array(rows[name])
            column = column.filter(pa.array(~rows.spread(is_null))) if (is_null & (rows.sizes > 0)).any() else column
            column = column.view(pa.timestamp("us", "UTC")) if name in ("time", *stamps) else column
            cells = list_column(column, (rows.sizes * ~is_null)[is_kept], is_null[is_kept])
            lists.setdefault(name.removeprefix("keep time " if name in stamps else "keep "), cells)
    return lists


def to_public(facts: Any, ids: "pd.Index[Any]", first: dict[str, Any] | None = None) -> pd.DataFrame:
    """Give the named columns of some markets their public types and index, after any other columns."""
    columns = dict(first or {})
    for name, column in facts.items():
        if column.dtype.kind == "M":
            column = column.astype("M8[us]").dt.tz_localize("UTC")
        elif column.dtype.kind == "O":
            column = pa.array(column, pa.large_string(), from_pandas=True).to_pandas()
        columns.setdefault(str(name), column.array)
    return pd.DataFrame(columns, pd.Index(ids.tolist(), name="market_id"), copy=False)
