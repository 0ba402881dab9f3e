"""Polymarket's on-chain OrderFilled events: raw (Becker's dump, poly_data) or priced (poly_data, Dune)."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..._common._arrays import Flags, Integers
from .._meaning.numbers import read_numbers, read_volumes
from .._meaning.plan import Plan
from .._meaning.times import NAT, in_utc, read_times
from .._reading import KindError, Reading
from .._tables.labels import Labels
from .._tables.open import blaming, files_of
from .._tables.sources import expand
from .._tables.table import Table
from . import long

#: The CTF exchange and its neg-risk twin, in versions 1 and 2, and the exchange of version 3.
_EXCHANGES = (
    "0x4bfb41d5b3570defd03c39a9a4d8de6bd8b8982e",
    "0xc5d563a36ae78145c45a50134d48a1215220f80a",
    "0xe111180000d2663c0091e4f400237545b87b996b",
    "0xe2222d279d744050d28e00520010520000310f59",
    "0xe3333700ca9d93003f00f0f71f8515005f6c00aa",
)
_MILLIONTHS = 1e6


def histories(table: Table) -> Plan | None:
    if table.has("blocknumber", "timestamp") and len(table.columns) == 2:
        raise table.error("holds the times of blocks; give it apart from the fills, as blocks=", KindError)
    is_raw = table.has("makerassetid", "takerassetid") or table.has("tokenid", "side", "makeramountfilled")
    if not is_raw and not (table.has("taker") and table.named("nonusdcside", "tokenoutcome")):
        return None
    is_summary = _is_summary(table)
    plan = _raw(table, is_summary) if is_raw and not table.has("price") else long.histories(table, "Polymarket fills")
    if not is_summary.all():
        plan.skipped["the exchange's second record of each trade dropped"] = is_summary
    else:  # Each row is a taker's whole order, with the taker in the maker's place.
        if "taker_side" in plan.roles and table.has("makerdirection"):
            plan.roles["taker_side"] = str(table.named("makerdirection"))
        if plan.roles.pop("trader", None) and "maker" in plan.roles:
            plan.roles["trader"] = plan.roles.pop("maker")
    if plan.ids:
        plan.skipped["fills in an unknown market dropped"] = table.joined(plan.ids).is_in([""])
    # With no log index, like fills of one transaction are told apart only by their count.
    transaction, log_index = plan.roles.pop("trade_id", None), table.named("logindex", "evtindex")
    if transaction and log_index:
        both = table.joined([transaction, log_index])
        plan.roles["trade_id"] = table.derive("transaction and log index", both.to_arrow())
    plan.unit, plan.is_fixed = "probability", bool(plan.ids)
    return plan


def _is_summary(table: Table) -> Flags:
    """A match logs a row for each maker, and then the taker's whole order again, with the exchange as its taker.

    An exchange that is not listed here shows itself: it takes often and never makes, and its makers have just taken.
    """
    takers = table.labels(table.named("taker"))
    is_exchange = takers.map(lambda address: address.lower() in _EXCHANGES, bool)
    may_be = ~is_exchange & (np.bincount(takers.codes) > 0.01 * table.height).take(takers.codes)
    maker, transaction = table.named("maker"), table.named("transactionhash", "txhash", "evttxhash")
    if maker and transaction and may_be.any():
        makers = table.labels(maker)
        if (may_be := may_be & ~takers.is_in(set(makers.names))).any():
            match = pc.dictionary_encode(table.text(transaction).fill_null("")).indices.to_numpy() * np.int64(2**32)
            as_taker = pd.Index(takers.names).get_indexer(pd.Index(makers.names))[makers.codes]
            is_exchange |= may_be & pd.Index(match + as_taker).isin(match + takers.codes)
    return is_exchange


def tokens_of(table: Table) -> tuple[Labels, Flags]:
    """Each raw fill's token, and whether its maker paid cash for it. Asset 0 is cash."""
    if not table.has("makerassetid"):
        return table.labels(table.named("tokenid")), table.words(table.named("side")).is_in(("0", "buy"))
    given, taken = (table.labels(table.named(name)) for name in ("makerassetid", "takerassetid"))
    maker_buys = given.is_in(["0"])
    codes = np.where(maker_buys, taken.codes + len(given.names), given.codes)
    return Labels(codes, []).renamed(given.names + taken.names), maker_buys


def markets_of(tokens: Labels, reading: Reading) -> tuple[Labels, Labels]:
    """Each token's market and side by the table of markets. One that is not there is a market of its own."""
    listed = {} if reading.listing is None else reading.listing.tokens
    found = [listed.get(token, (token, 1)) for token in tokens.names]
    sides = tokens.renamed("yes" if side > 0 else "no" for _, side in found)
    return tokens.renamed(market for market, _ in found), sides


def _raw(table: Table, is_summary: Flags) -> Plan:
    reading, (tokens, maker_buys) = table.reading, tokens_of(table)
    given, taken = (table.named(f"{party}amountfilled", f"{party}amount") for party in ("maker", "taker"))
    if given is None or taken is None:
        raise table.error("holds on-chain fills, but not the amounts that maker and taker gave", KindError)
    amounts = read_volumes(table, given), read_volumes(table, taken)
    cash, shares = np.where(maker_buys, *amounts), np.where(maker_buys, *amounts[::-1])
    markets, sides = markets_of(tokens, reading)
    if reading.listing is None:
        what = "tokens read as markets of their own, for want of a table of markets"
        reading.note(what, len(set(tokens.names) - {"0", ""}), surprise=True)
    price = np.divide(cash, shares, out=np.zeros(len(cash)), where=shares > 0).round(12)
    taker_sides = Labels((maker_buys != is_summary) * 1, ["buy", "sell"])
    roles = {
        "price": table.derive("cash / shares", price),
        "size": table.derive("shares", shares / _MILLIONTHS),
        "token": table.derive("the token's side", sides.to_arrow()),
        "taker_side": table.derive("the taker's side", taker_sides.to_arrow()),
    }
    time = table.find("time", "timestamp", "blocktime", "evtblocktime", "blocktimestamp")
    if time is not None and table.raw(time).null_count < table.height:
        roles["time"] = time
    elif block := table.named("blocknumber"):
        if reading.blocks is None:
            reading.note(
                "fills in the order of their blocks, with no times for want of blocks=", table.height, surprise=True
            )
            roles["time"] = table.derive("period", read_numbers(table, block))
        else:
            roles["time"] = table.derive("the block's time", in_utc(_block_times(table, block)))
    plan = long.histories(table, "Polymarket's on-chain fills", **roles)
    plan.ids = [table.derive("the token's market", markets.to_arrow())]
    return plan


def _block_times(table: Table, column: str) -> Integers:
    reading = table.reading
    if "blocks" not in reading.cache:
        parts = []
        for file in files_of(expand(reading.blocks), reading):
            with blaming(file.name):
                blocks = file.open()
                if not (number := blocks.named("blocknumber", "number")) or not (time := blocks.find("time")):
                    raise blocks.error("must have the columns block_number and timestamp, to serve as blocks=")
                parts.append((read_numbers(blocks, number), read_times(blocks, time)))
        numbers, times = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(numbers, kind="stable")
        reading.cache["blocks"] = numbers[order], times[order]
    (numbers, times), wanted = reading.cache["blocks"], read_numbers(table, column)
    at = np.searchsorted(numbers, wanted).clip(max=len(numbers) - 1)
    table.flag(column, numbers[at] != wanted, "which is not in the table of blocks")
    return np.where(numbers[at] == wanted, times[at], NAT)
