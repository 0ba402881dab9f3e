"""Long tables that quote each row in its own token, YES or NO.

A yes/no column may instead be the market's result, or the taker's side beside a YES price, so the prices decide.
"""

import polars as pl

from .._names import name_key
from .._table import Table
from ._common import as_yes, by_market, drop

_TOKENS = ("outcome", "token", "side", "nonusdcside", "asset", "assetid")
_YES, _NO = ("yes", "token1"), ("no", "token2")


def orient(table: Table, frame: pl.DataFrame, is_trades: bool) -> pl.DataFrame:
    """Flip the NO rows."""
    token = pl.col("token")
    for column in filter(None, map(table.named, _TOKENS)):
        if column in table.chosen("market_id"):
            continue
        if table.text(column).head(100).str.contains(r"(?i)^\s*(buy|sell)").any():
            if table.is_stack and table.words(column).is_in(_NO).any():
                table.judge_files_apart()
            continue
        sided = frame.with_columns(token=table.words(column))
        is_named = by_market(sided, token.is_in(_YES + _NO).any())
        unnamed = sided.filter(~is_named)
        if _are_opposite(table, unnamed.with_columns(is_no=by_market(unnamed, token != token.first()))):
            raise table.error(
                f"a market's rows quote opposite tokens, told apart by {column!r}, and none is called Yes or No; "
                f"keep one token's rows, or add {column!r} to the market's id with columns="
            )
        sided = sided.with_columns(is_no=token.is_in(_NO))
        if name_key(column) == "nonusdcside" or _are_opposite(table, sided):
            frame = frame.with_columns(price=as_yes(table, frame["price"], sided["is_no"]))
            is_mirror = sided["is_no"] & by_market(sided, ~pl.col("is_no").all()) & (not is_trades)
            return drop(table, frame, is_mirror, "NO bars dropped where YES bars are given")
    return frame


def _are_opposite(table: Table, sided: pl.DataFrame) -> bool:
    """Tell whether neighbouring rows of different sides are far nearer to summing to one than to being equal."""
    if not sided["is_no"].any():
        return False
    ordered, price = sided.sort("time", maintain_order=True), pl.col("price")
    before = by_market(ordered, pl.when(pl.col("is_no") != pl.col("is_no").shift()).then(price.shift()))
    if before.count():
        table.judge_files_apart()
    return bool(ordered.select((price + before - 1).abs().sum() < 0.5 * (price - before).abs().sum()).item())
