"""What each market's own values show: running totals, zeros that mean no trade, void quotes, and gaps."""

from collections import Counter

import numpy as np

from ..._common._arrays import Flags
from .._meaning.plan import Kind
from .._meaning.read import Part
from .._meaning.rows import Rows
from .._reading import Reading

_MOST_FALLS = 1000  # A fixed count lets the first rows of a large table rule out a running total.
_NEAR_ZERO = 0.05
_WIDEST_SPREAD = 0.9  # A book of 0.01 to 0.99 holds token offers, whose mid is no price.


def may_show_totals(signs: Counter[str]) -> bool:
    """Whether more rows might show a running total. It is settled by a name, an option or a lack of bars' volume."""
    return not signs["settled"] and signs["falls"] < _MOST_FALLS


def show_totals(signs: Counter[str]) -> bool:
    return may_show_totals(signs) and signs["totals"] >= 5 + 10 * signs["falling"]


def difference_totals(rows: Rows, part: Part, reading: Reading) -> Flags:
    """Turn running totals into each bar's own volume, and return which markets had them."""
    may_be: Flags = (part.traits["kind"] != Kind.TRADES) & ~part.traits["is_fixed"] & (reading.volume_kind != "bar")
    if "volume" not in rows or not may_be.any():
        reading.volume_signs = Counter(settled=1)
        return np.zeros_like(may_be)
    total = rows.carried(rows["volume"])
    before = rows.previous(total)
    is_total: Flags = may_be & (part.traits["is_total"] | (reading.volume_kind == "total"))
    falls = rows.sum(total < 0.98 * before) * may_be  # Venues revise their totals a little.
    signs = Counter(settled=not (may_be & ~is_total).any(), falling=int(np.count_nonzero(falls)), falls=falls.sum())
    if (never_falls := may_be & (falls == 0)).any():
        # Bars' own volumes scatter over a factor of 20 or more. This is the chance that they would creep up so.
        with np.errstate(all="ignore"):
            steps = np.log((abs(np.log((total + 1) / before)) / 3).clip(1e-3, 1))
        is_total |= never_falls & (rows.sum(steps, before > 0) < np.log(1e-6))
    signs["totals"] = is_total.sum()
    reading.volume_signs = signs
    # A column means one thing. Where many markets show a total, so have those with too few rows to show it.
    is_total |= never_falls & (show_totals(signs) if reading.has_totals is None else reading.has_totals)
    is_constant = is_total & ~rows.any(abs(total - before) > 0)
    peak = rows.reduce(np.fmax, total)
    is_total &= ~(is_constant & (peak <= 1000) & (peak % 1 == 0) & (reading.volume_kind is None))  # A fixed stake.
    if is_total.any():
        own = np.where(np.isnan(before), total * 0, np.maximum(total - before, 0).round(9))
        is_constant &= is_total & (peak > 0)
        rows["volume"] = np.where(
            rows.spread(is_total), np.where(rows.spread(is_constant), np.nan, own), rows["volume"]
        )
        hint = '(volume_kind="bar" keeps it)'
        reading.note(
            f"markets whose volume only rises, taken as a running total {hint}", (is_total & ~is_constant).sum()
        )
        reading.note(f"markets whose volume never changes, taken as missing {hint}", is_constant.sum(), surprise=True)
    return is_total


def drop_void_quotes(rows: Rows, part: Part, reading: Reading) -> None:
    if "bid" in rows:
        bid, ask = (np.where((quote < 0) | (quote > 1), np.nan, quote) for quote in (rows["bid"], rows["ask"]))
        is_wild = (np.isnan(bid) & ~np.isnan(rows["bid"])) | (np.isnan(ask) & ~np.isnan(rows["ask"]))
        reading.note("quotes outside 0 to 1 dropped", is_wild.sum(), surprise=True)
        ask = np.where(ask == 0, np.nan, ask)  # It stands for no offer.
        if (bid > ask).any() and not (bid < ask).any():
            problem = "the quotes are crossed, and no row has its bid below its ask; the two columns may be swapped"
            part.fault(rows, (bid > ask) & ~rows.spread(rows.any(rows["price"] > 0)), lambda _: f": {problem}")
            reading.note("quotes dropped that are all crossed, as if swapped", (bid > ask).sum(), surprise=True)
        is_void = (bid > ask) | (~(bid > 0) & ~(ask < 1))
        reading.note("crossed or empty quotes dropped", (is_void & ~np.isnan(rows["bid"] + rows["ask"])).sum())
        rows["bid"], rows["ask"] = np.where(is_void, np.nan, bid), np.where(is_void, np.nan, ask)
        for side in ("bid", "ask") if "bid_size" in rows else ():
            size = rows[f"{side}_size"]
            rows[f"{side}_size"] = np.where(np.isnan(rows[side]) | (size < 0), np.nan, size)


def fill_prices(rows: Rows, part: Part, reading: Reading) -> Rows:
    """Give a row with no trade the price before it or, until the first trade, the mid of its quotes."""
    price = rows["price"]
    if (price > 0).all():
        return rows
    volume = rows["volume"] if "volume" in rows else np.full(len(rows), np.nan)
    is_lost = np.isnan(price) & (volume > 0) & rows.spread(part.traits["kind"] != Kind.UPDATES)
    part.fault(rows, is_lost, lambda at: f": the price is missing, though the volume is {volume[at]:g}")

    # Nothing trades at 0, so it mostly stands for no price. It stays where a price near 0 may have been rounded.
    is_trade, is_zero = rows.spread(part.traits["kind"] == Kind.TRADES), (price == 0) & ("log_odds" not in rows)
    earlier = rows.carried(np.where(is_zero, np.nan, price))
    is_rounded = (earlier <= _NEAR_ZERO) & (volume != 0)
    if "ask" in rows:
        is_rounded |= (rows["ask"] <= _NEAR_ZERO) & (earlier > 0)
    is_zero &= (is_trade | ~is_rounded) & rows.spread(part.traits["kind"] != Kind.STORED)
    reading.note("prices of 0 taken to mean no trade", is_zero.sum())
    filled = rows.carried(price := np.where(is_zero, np.nan, price))
    reading.note(
        "quiet bars given the previous price", (np.isnan(price) & ~np.isnan(filled) & ~(is_zero & is_trade)).sum()
    )
    if "bid" in rows:
        is_early = np.isnan(filled)
        if "volume" in rows:
            rows["volume"] = np.where(is_early & np.isnan(volume) & rows.spread(rows.any(volume >= 0)), 0, volume)
        mid = np.where(rows["ask"] - rows["bid"] < _WIDEST_SPREAD, (rows["bid"] + rows["ask"]) / 2, np.nan)
        filled = np.where(is_early, rows.carried(mid), filled)
        reading.note(
            "bars before a market's first trade given the mid of its quotes", (is_early & ~np.isnan(filled)).sum()
        )
    reading.note("rows before a market's first price dropped", (np.isnan(filled) & ~is_zero).sum())
    rows["price"] = filled
    return rows.take(~np.isnan(filled) & ~(is_zero & is_trade))


def settle_volume(rows: Rows, reading: Reading) -> Flags:
    """Fill the blank volumes that must be 0, and return which markets lack volume."""
    if "volume" not in rows:
        reading.note("markets with no volume, read from prices alone", np.count_nonzero(rows.sizes))
        return np.ones(len(rows.ids), bool)
    volume, price, has_rows = rows["volume"], rows["price"], rows.sizes > 0
    if (rows.reduce(np.maximum, volume, 1) > 0).all():
        return ~has_rows
    has_moved = (price != np.roll(price, 1)) & ~rows.is_first
    is_absent = ~rows.any(~np.isnan(volume))
    is_blank = np.isnan(volume) & ~has_moved & ~rows.spread(is_absent)
    reading.note(
        "blank volumes taken as 0 where the price did not move", (is_blank & ~rows.is_first).sum(), surprise=True
    )
    rows["volume"] = np.where(is_blank, 0.0, volume)
    peak = rows.reduce(np.maximum, rows["volume"])
    if "bid" in rows:  # A mid moves without a trade.
        has_moved &= price != (rows["bid"] + rows["ask"]) / 2
    has_gaps, is_all_zero = np.isnan(peak) & ~is_absent, (peak == 0) & rows.any(has_moved)
    reading.note("markets with no volume, read from prices alone", (is_absent & has_rows).sum())
    reading.note("markets with gaps in their volume, read from prices alone", has_gaps.sum(), surprise=True)
    reading.note("markets that move on all-zero volume, taken as missing", is_all_zero.sum(), surprise=True)
    return np.asarray(is_absent | has_gaps | is_all_zero)
