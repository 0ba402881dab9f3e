"""Small stand-ins for the inputs that are streamed or shared out."""

import numpy as np
import polars as pl


def long_table(X):
    """Hourly bars from one opening time, with each market's rows together but its id (m0, m1, ...) out of order."""
    markets = pl.from_pandas(X[["price", "volume"]].reset_index(drop=True)).with_row_index()
    hours = pl.int_ranges(pl.col("price").list.len())
    bars = markets.with_columns(hour=hours).explode("price", "volume", "hour")
    time = pl.datetime(2026, 1, 1) + pl.duration(hours="hour")
    return bars.select(pl.format("m{}", "index").alias("market_id"), time.alias("time"), "price", "volume")


def write_parts(frame, folder, n_files):
    """Cut a frame into files of several row groups, with no regard for where a market ends."""
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), n_files)):
        frame[rows].write_parquet(folder / f"part-{number}.parquet", row_group_size=max(len(rows) // 3, 1))
    return folder
