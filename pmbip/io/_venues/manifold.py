"""Manifold: bets and markets."""

import polars as pl

from .._numbers import read_numbers, read_prices
from .._table import Table
from ._common import (
    OPEN,
    SPLIT,
    VOID,
    Rows,
    drop,
    join_ids,
    labels,
    lookup,
    market_columns,
    read_facts,
    read_ids,
    read_objects,
    required_times,
)

_FILL = ("matchedBetId", "amount", "timestamp")
_PAYOUTS = {"yes": 1.0, "no": 0.0, "mkt": 0.5}  # MKT pays some fraction; which one makes no label.
_PLACEMENT_MS = 1000  # A bet and its own fills are stamped by separate readings of the clock.


def histories(table: Table) -> Rows | None:
    if not table.has("probafter", "createdtime"):
        return None
    market = read_ids(table, "contractid", "marketid", "market")
    if market is not None and not table.chosen("market_id"):
        market = join_ids(market, table.text(table.named("answerid")))
    time = required_times(table, table.require("time", "createdtime"))
    after = read_prices(table, table.require("price", "probafter"), "probability")
    before = read_prices(table, column, "probability") if (column := table.named("probbefore")) else after
    amount_column = table.require("size", "amount")
    amount = read_numbers(table, amount_column).abs()  # A sale is negative.
    table.flag(amount_column, ~amount.is_finite(), "which is not a finite number")

    is_limit = read_numbers(table, table.named("limitprob")).is_not_null()
    if is_limit.any():
        amount = _taken_at_placement(table, time, amount * (before != after)).zip_with(is_limit, amount)
    is_bookkeeping = table.is_true("isredemption") | table.is_true("isrebalance")
    frame = table.frame(
        market=market,
        time=time,
        price=after,
        price_before=before,
        volume=amount.set(is_bookkeeping, 0.0),
        trade_id=table.text(table.named("id")),
    )
    is_idle = (frame["volume"] == 0) & (before == after)
    frame = drop(table, frame, is_idle, "redemptions and resting orders dropped")
    return Rows(frame, is_trades=True, is_newest_first=True)


def _taken_at_placement(table: Table, time: pl.Series, without_fills: pl.Series) -> pl.Series:
    """Return what each order traded as it was placed. Its later fills are counted on the takers' bets."""
    if (column := table.named("fills")) is None:
        return without_fills
    bets = pl.DataFrame(
        {"id": table.text(table.named("id")), "placed": time // 1000, "fill": read_objects(table, column, *_FILL)}
    )
    makers = bets.select(matchedBetId="id", matched_placed="placed").unique("matchedBetId")
    fills = bets.with_row_index().explode("fill").select("index", "placed", pl.col("fill").struct.field(*_FILL))
    fills = fills.cast({"amount": pl.Float64, "timestamp": pl.Float64}).join(makers, on="matchedBetId", how="left")
    is_taker = pl.col("matchedBetId").is_null() | (
        (pl.col("timestamp") <= pl.col("placed") + _PLACEMENT_MS)
        & (pl.col("matched_placed") <= pl.col("placed")).fill_null(True)
    )
    taken = fills.filter(is_taker).group_by("index").agg(pl.col("amount").abs().sum().cast(pl.Float64))
    return pl.zeros(table.height, eager=True).scatter(taken["index"], taken["amount"])


def outcomes(table: Table) -> pl.DataFrame | None:
    if table.has("probafter"):
        raise table.error("holds Manifold bets, whose 'outcome' is the side bet on; use Manifold markets")
    if not table.has("outcometype", "id"):
        return None
    resolution = table.words(table.named("resolution"))
    is_binary = table.words(table.named("outcometype")) == "binary"
    reason = lookup(resolution, {"cancel": VOID}).set(~is_binary, "not a yes/no market")
    payout = lookup(resolution, _PAYOUTS).set(~is_binary, None)
    frame = labels(table, read_ids(table, "id"), payout, reason, **read_facts(table, "closetime"))
    if (column := table.named("answers")) is None:
        return frame

    # Each answer of a multiple-choice market is a yes/no market of its own.
    frame = frame.with_columns(
        answer=read_objects(table, column, "id", "resolution"), winner=table.text(table.named("resolution"))
    )
    has_answers = (frame["answer"].list.len() > 0).fill_null(False)
    answer, winner = pl.col("answer").struct, pl.col("winner")
    is_won_by_one = (answer.field("id") == winner).any().over(market_columns(frame))
    verdict = pl.coalesce(
        pl.when(is_won_by_one).then(pl.when(answer.field("id") == winner).then(pl.lit("YES")).otherwise(pl.lit("NO"))),
        answer.field("resolution"),
        winner,
    )
    outcome = verdict.replace_strict({"YES": 1, "NO": 0}, default=None, return_dtype=pl.Int64)
    why = pl.when(verdict.is_null()).then(pl.lit(OPEN)).when(verdict == "CANCEL").then(pl.lit(VOID))
    answers = (
        frame.filter(has_answers)
        .explode("answer")
        .with_columns(
            market=pl.col("market") + ":" + answer.field("id"),
            event_id="market",
            outcome=outcome,
            reason=why.when(outcome.is_null()).then(pl.lit(SPLIT)),
        )
    )
    return pl.concat([part.drop("answer", "winner") for part in (frame.filter(~has_answers), answers)], how="diagonal")
