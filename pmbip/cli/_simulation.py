"""Simulated markets as the two tables that the readers take."""

from datetime import UTC, datetime

import pandas as pd
import polars as pl

_START = datetime(2026, 1, 1, tzinfo=UTC)


def simulated_tables(X: pd.DataFrame, y: "pd.Series[int]", tick: float | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return hourly bars, and a table of markets. Each market is its own event, and opens an hour after the last."""
    number = pl.col("number").cast(pl.String).str.zfill(len(str(len(X) - 1)))
    markets = pl.from_pandas(X.reset_index(drop=True)).with_row_index("number")
    markets = markets.with_columns(
        market_id="m" + number, hour=pl.int_ranges("number", pl.col("number") + pl.col("price").list.len())
    )
    values = ["price", "log_odds", "volume"]
    bars = markets.select("market_id", "hour", *values).explode("hour", *values)
    bars = bars.select("market_id", (_START + pl.duration(hours="hour")).alias("time"), *values)
    if tick is not None:
        if not 1e-9 <= tick < 0.5:
            raise ValueError(f"--tick must lie between 1e-9 and 0.5, not {tick}")
        price = ((pl.col("price") / tick).round() * tick).clip(tick, 1 - tick).round(12)
        bars = bars.with_columns(price, pl.col("volume").round(2)).drop("log_odds")
    return bars, markets.select(
        "market_id",
        outcome=pl.Series(y.to_numpy()),
        title="Simulated market " + number,
        event_id="e" + number,
        event_time=_START + pl.duration(hours=pl.col("hour").list.last()),
    )
