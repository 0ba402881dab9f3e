"""`pmbip simulate`: simulated markets as the two tables that the readers take."""

from argparse import Namespace
from contextlib import ExitStack

import numpy as np
import pandas as pd

import pmbip

from .._common._arrays import places, ragged
from ._inputs import read_model
from ._output import choose_format, destination, write_table

_START = pd.Timestamp("2026-01-01", tz="UTC").as_unit("us")


def simulate(args: Namespace) -> bool:
    X, y = pmbip.simulate(args.n_markets, args.horizon, model=read_model(args)[0], random_state=args.random_state)
    bars, markets = _tables(X, y, args.tick)
    with ExitStack() as files:  # Neither file appears unless both are written.
        write_table(bars, files.enter_context(destination(args.output)), args.format)
        if args.markets:
            form = choose_format(args.markets, None, "csv")
            write_table(markets, files.enter_context(destination(args.markets)), form)
    return True


def _tables(X: pd.DataFrame, y: "pd.Series[int]", tick: float | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return hourly bars, and a table of markets. Each market is its own event, and opens an hour after the last."""
    number = pd.Index(range(len(X))).astype(str).str.zfill(len(str(len(X) - 1)))
    lengths = X["price"].list.len().to_numpy(np.int64)
    time = _START + pd.Index((np.arange(len(X)).repeat(lengths) + places(lengths)).astype("m8[h]"))
    values = {name: ragged(X[name]).values for name in ("price", "log_odds", "volume")}
    if tick is not None:
        if not 1e-9 <= tick < 0.5:
            raise ValueError(f"--tick must lie between 1e-9 and 0.5, not {tick}")
        price = ((values["price"] / tick).round() * tick).clip(tick, 1 - tick).round(12)
        values = {"price": price, "volume": values["volume"].round(2)}
    markets = {
        "market_id": "m" + number,
        "outcome": y.to_numpy(),
        "title": "Simulated market " + number,
        "event_id": "e" + number,
        "event_time": time[lengths.cumsum() - 1],
    }
    return pd.DataFrame({"market_id": ("m" + number).repeat(lengths), "time": time, **values}), pd.DataFrame(markets)
