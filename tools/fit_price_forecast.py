"""Makes the default coefficients in cpp/src/prices/terms.inc from real markets. It uses no outcomes.

    python tools/fit_price_forecast.py FOLDER... [--write] [--hold-out FILE]

Each folder holds bars.parquet and markets.csv, and its name begins with its venue's. Every set counts alike. If it has
trades.parquet, bars of one minute are another set, in which most bars are empty. Simulated markets are added,
so that the defaults also suit prices that move at every bar or resolve exactly at their close.
`--hold-out` also fits once without each venue, and writes those coefficients for benchmarks/price_forecast.py to score.
"""

import argparse
import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import pmbip
from pmbip import _core
from pmbip.histories._frame import pack

TABLE = Path(__file__).parents[1] / "cpp/src/prices/terms.inc"
TERM = re.compile(r"^(PMBIP_TERM\((\w+), .*,\n *).*\)$", re.MULTILINE)
#: Beside a real set's 1.
SHARES = {"simulated fair price": 3, "simulated random walk": 0.5, "simulated resolution": 0.3}
MARKETS_BY_THE_MINUTE = 60
#: The search starts from a random walk, and not from the built coefficients, which have seen every venue.
START = {name: [0.0] * 4 for _, name in TERM.findall(TABLE.read_text())} | {
    "constant": [1, -2, -2.5, -1],
    "horizon": [1, 0.5, 0.5, 0],
}


def real_sets(folders):
    for folder in folders:
        with warnings.catch_warnings(action="ignore"):
            yield folder.name, pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv", until=None)[0]
            if (folder / "trades.parquet").exists():
                trades = pd.read_parquet(folder / "trades.parquet")
                ids = trades["market_id"].drop_duplicates().sample(frac=1, random_state=1)[:MARKETS_BY_THE_MINUTE]
                markets = pd.read_csv(folder / "markets.csv").drop(columns="outcome")
                X = pmbip.read_histories(trades[trades["market_id"].isin(ids)], markets=markets, freq="1min")
                yield f"{folder.name} by the minute", X


def simulated_sets(markets=600):
    random = np.random.default_rng(0)
    model = pmbip.LatentTypeModel.market()
    sizes = {8: 1500, 80: 300, 500: 80}  # Markets of each length.
    parts = [pmbip.simulate(n, bars, model=model, theta="prior", random_state=bars)[0] for bars, n in sizes.items()]
    yield "simulated fair price", pd.concat(parts, ignore_index=True)

    def history(price, **more):
        decimals = random.choice([2, 2, 3, 12])
        volume = random.lognormal(0, 1, len(price)) if random.random() < 0.7 else None
        price = price.round(decimals).clip(10.0**-decimals, 1 - 10.0**-decimals)
        return {"price": price, "volume": volume, "time": 3600.0 * np.arange(len(price)), **more}

    walks, bridges = [], []
    for bars in random.integers(20, 300, markets):
        scale, noise = np.exp(random.uniform(-4.5, -1.5)), random.choice([0, 0, 1]) * random.normal(size=bars)
        walk = random.normal() + scale * (random.standard_t(random.choice([3, 30]), bars).cumsum() + noise)
        # Most of them print a new price only at some of their bars.
        is_new = random.random(bars) < min(np.exp(random.uniform(-3.5, 1)), 1)
        walks.append(history(expit(walk[np.maximum.accumulate(np.arange(bars) * is_new)])))
        if random.random() < 0.1:  # Bars that are far finer than the trading.
            walks.append(history(expit(walk[:20].repeat(random.geometric(np.exp(random.uniform(-7, -4)), 20)))))
        # The probability that a random walk ends above 0, where it ends at the close.
        walk = random.normal(0, 0.7 * bars**0.5) + random.normal(size=bars).cumsum()
        bridges.append(history(ndtr(walk / np.sqrt(np.arange(bars)[::-1] + 1e-9)), close_time=3600.0 * (bars - 1)))
    yield "simulated random walk", pd.DataFrame(walks)
    yield "simulated resolution", pd.DataFrame(bridges)


def venue_of(name):
    return re.split("[_ ]", name)[0]


def fit(sets):
    """The core draws from a market in proportion to its weight and the root of its length."""
    weights = [
        np.full(len(packed), SHARES.get(name, 1) / np.sqrt(packed.lengths).sum()) for name, packed in sets.items()
    ]
    return _core.learn_price_terms([packed.core for packed in sets.values()], np.concatenate(weights), START)


def write(terms):
    def row(match):
        return match[1] + ", ".join(f"{round(value, 3) + 0:g}" for value in terms[match[2]]) + ")"

    TABLE.write_text(TERM.sub(row, TABLE.read_text()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--hold-out", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    folders = sorted(folder for folder in arguments.folders if folder.is_dir())
    sets = {name: pack(X) for name, X in (*real_sets(folders), *simulated_sets())}
    terms = fit(sets)
    print(pd.DataFrame(terms, ["move", "return", "scale", "jump"]).T.round(2).to_string())
    if arguments.write:
        write(terms)
    if arguments.hold_out:
        venues = sorted({venue_of(folder.name) for folder in folders})
        without = {venue: fit({name: X for name, X in sets.items() if venue_of(name) != venue}) for venue in venues}
        arguments.hold_out.write_text(json.dumps(without))


if __name__ == "__main__":
    main()
