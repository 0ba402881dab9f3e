"""Time `read_histories` beside what Arrow alone and polars alone need to read, sort and group the same file.

python benchmarks/readers.py [--rows 2000000] [--markets 10000] [--formats parquet csv] [--folder DIR]
"""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
from harness import best_seconds

from pmbip.io import read_histories

WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
}
BARE_READERS = {
    "parquet": pl.read_parquet,
    "csv": partial(pl.read_csv, try_parse_dates=True),
    "jsonl": pl.read_ndjson,
    "json": pl.read_json,
}
ARROW_READERS = {
    "parquet": pyarrow.parquet.read_table,
    "csv": pyarrow.csv.read_csv,
    "jsonl": pyarrow.json.read_json,
    "json": lambda path: pa.Table.from_pylist(json.loads(path.read_bytes())),
}


def make_trades(n_rows: int, n_markets: int, by_market: bool) -> pl.DataFrame:
    """Trades over a year, in markets that each last 1 to 60 days."""
    rng = np.random.default_rng(0)
    day = 86_400e6
    opens, lives = 1.7e15 + rng.uniform(0, 365 * day, n_markets), rng.uniform(day, 60 * day, n_markets)
    market = rng.integers(n_markets, size=n_rows)
    trades = pl.DataFrame(
        {
            "market_id": pl.Series([f"KXDEMO-26JAN-T{n:06}" for n in range(n_markets)]).gather(market),
            "time": (opens[market] + lives[market] * rng.random(n_rows)).astype(np.int64),
            "price": rng.integers(1, 100, n_rows) / 100,
            "size": rng.integers(1, 500, n_rows),
        }
    ).with_columns(pl.col("time").cast(pl.Datetime("us", "UTC")))
    return trades.sort(["market_id", "time"] if by_market else "time")


def polars_alone(path: Path) -> pl.DataFrame:
    trades = BARE_READERS[path.suffix[1:]](path)
    return trades.sort("market_id", "time").group_by("market_id").agg("time", "price", "size")


def arrow_alone(path: Path) -> pa.Table:
    trades = ARROW_READERS[path.suffix[1:]](path).sort_by([("market_id", "ascending"), ("time", "ascending")])
    return trades.group_by("market_id", use_threads=False).aggregate([(n, "list") for n in ("time", "price", "size")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--markets", type=int, default=10_000)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=["parquet", "csv"])
    parser.add_argument("--by-market", action="store_true", help="a file that is already sorted by market")
    parser.add_argument("--freq", help="bar width; by default pmbip chooses")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        for form in args.formats:
            path = (args.folder or Path(scratch)) / f"trades-{args.rows}-{args.markets}-{args.by_market}.{form}"
            if not path.exists():
                WRITERS[form](make_trades(args.rows, args.markets, args.by_market), path)
            jobs = polars_alone, arrow_alone, partial(read_histories, freq=args.freq)
            polars, arrow, ours = (best_seconds(partial(job, path), args.repeats, time.perf_counter) for job in jobs)
            print(
                f"{form:8}{args.rows:,} trades, {args.markets:,} markets: polars {polars:.3f} s, Arrow {arrow:.3f} s, "
                f"read_histories {ours:.3f} s, ratios {ours / polars:.2f} and {ours / arrow:.2f}"
            )


if __name__ == "__main__":
    main()
