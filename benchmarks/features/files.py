"""Each reader beside polars' bare read of the same file, and the command line beside the same work in Python."""

import json
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from measure import heading, measure, seconds_of, show

import pmbip

START = 1_767_225_600


def bars(count: int) -> pl.DataFrame:
    """Hourly bars, 100 to a market."""
    random = np.random.default_rng(count)
    row = np.arange(count)
    columns = {"time": START + 3600 * (row % 100), "cents": random.integers(30, 70, count)}
    frame = pl.DataFrame({"market": row // 100, **columns, "volume": random.integers(1, 500, count), "row": row})
    return frame.with_columns(pl.format("M{}", "market").alias("market"), price=pl.col("cents") / 100)


def downloads(frame: pl.DataFrame, folder: Path) -> Iterator[tuple[str, Path, Callable[[Path], object]]]:
    """The same bars in each venue's format, with the bare read of that file."""
    long = frame.select(market_id="market", time="time", price="price", volume="volume")
    long.write_csv(folder / "long.csv")
    yield "long CSV", folder / "long.csv", pl.read_csv
    long.write_parquet(folder / "long.parquet")
    yield "long Parquet", folder / "long.parquet", pl.read_parquet
    frame.head(20_000).pivot("market", index="time", values="price").rename({"time": "Timestamp (UTC)"}).write_csv(
        folder / "wide.csv"
    )
    yield "wide CSV (at most 20,000)", folder / "wide.csv", pl.read_csv

    candle = pl.struct("volume", end_period_ts="time", price=pl.struct(close="cents"))
    stamp = pl.from_epoch("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    row = pl.col("row").cast(pl.String)
    trades = frame.select(trade_id=row, ticker="market", created_time=stamp, yes_price="cents", count="volume")
    fills = frame.select(
        "price", conditionId="market", timestamp="time", size="volume", outcomeIndex=0, transactionHash=row
    )
    bets = frame.select(
        id=row,
        contractId="market",
        createdTime=pl.col("time") * 1000,
        amount="volume",
        probBefore=0.5,
        probAfter="price",
    )
    documents = {
        "Kalshi candles": {"markets": frame.group_by(market_ticker="market").agg(candlesticks=candle).to_dicts()},
        "Kalshi trades": {"trades": trades.to_dicts()},
        "Polymarket trades": fills.to_dicts(),
        "Manifold bets": bets.to_dicts(),
    }
    for name, document in documents.items():
        (path := folder / "download.json").write_text(json.dumps(document))
        yield name, path, pl.read_json


def folders(count: int, root: Path) -> Iterator[tuple[str, list[Path], Callable[[Path], object]]]:
    """A file of 100 bars for each market."""

    def write_candles(part: pl.DataFrame, path: Path) -> None:
        rows = [{"end_period_ts": t, "price": {"close": round(100 * p)}, "volume": v} for t, p, v in part.rows()]
        path.write_text(json.dumps({"ticker": path.stem, "candlesticks": rows}))

    parts = [part.select("time", "price", "volume") for part in bars(100 * count).iter_slices(100)]
    for name, suffix, write, bare in (
        ("CSV", "csv", pl.DataFrame.write_csv, pl.read_csv),
        ("Parquet", "parquet", pl.DataFrame.write_parquet, pl.read_parquet),
        ("Kalshi candles", "json", write_candles, pl.read_json),
    ):
        (folder := root / f"{suffix}-{count}").mkdir()
        paths = [folder / f"M{number}.{suffix}" for number in range(count)]
        for part, path in zip(parts, paths, strict=True):
            write(part, path)
        yield name, paths, bare


def read_each(read: Callable[[Path], object], paths: list[Path]) -> list[object]:
    return [read(path) for path in paths]


def run_readers(pattern: str, folder: Path) -> None:
    heading("Readers")
    warnings.simplefilter("ignore")
    for count in (100, 50_000, 500_000):
        for name, path, bare in downloads(bars(count), folder) if re.search(pattern, "read_histories") else ():
            floor = seconds_of(partial(bare, path))
            measure(f"read_histories, {name}", f"{count} rows", partial(pmbip.read_histories, path), floor)
    for count in (100, 1000):
        for name, paths, bare in folders(count, folder) if re.search(pattern, "read_histories of a folder") else ():
            floor = seconds_of(partial(read_each, bare, paths))
            read = partial(pmbip.read_histories, paths[0].parent)
            measure(f"read_histories of a folder, {name}", f"{count} files", read, floor)


def run_commands(pattern: str, folder: Path) -> None:
    """The floor is Python's start with the libraries that the command needs, plus the same calls in a warm process."""

    def python(*arguments: object) -> float:
        command = [sys.executable, *map(str, arguments)]
        return min(seconds_of(partial(subprocess.run, command, check=True, capture_output=True)) for _ in range(2))

    heading("Command line")
    if not re.search(pattern, "pmbip"):
        return
    show("pmbip --help", "", python("-m", "pmbip", "--help"), python("-c", "import argparse"))
    frames, learning = (
        python("-c", "import pandas, pyarrow"),
        python("-c", "import pandas, pyarrow, sklearn.model_selection"),
    )
    table, outcomes, model, out = (folder / name for name in ("bars.csv", "markets.csv", "model.json", "out"))
    estimator = pmbip.MarketOutcomeEstimator()
    read = partial(pmbip.read_markets, table, outcomes)
    for markets in (60, 2000):
        commands = {
            "simulate": (
                ["-n", markets, "-o", table, "--outcomes", outcomes],
                frames,
                partial(pmbip.simulate, markets),
            ),
            "infer": ([table], frames, lambda: pmbip.infer(read()[0])),
            "fit": ([table, "--outcomes", outcomes, "-o", model], learning, lambda: estimator.fit(*read())),
            "predict": ([table, "--model", model], learning, lambda: estimator.evidence(read()[0])),
            "backtest": ([table, "--outcomes", outcomes], learning, lambda: pmbip.backtest(None, *read())),
            "scan": ([table], frames, lambda: pmbip.scan(read()[0])),
            "report": ([table, "-o", out], learning, lambda: pmbip.render_report(read()[0])),
        }
        for name, (arguments, start, work) in commands.items():
            show(f"pmbip {name}", f"{markets} x 100", python("-m", "pmbip", name, *arguments), start + seconds_of(work))
