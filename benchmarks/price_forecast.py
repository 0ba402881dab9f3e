"""The price forecast beside moving-average volatility and LightGBM's quantiles, on real markets. It needs lightgbm.

    python benchmarks/price_forecast.py [SET_FOLDER...] [--held-out FILE]

From 10 points along each history before its event_time, each method gives 19 quantiles of the price 1, 4 and 16 bars
later. The score is the pinball loss over that of "no change", in three folds of whole days or events. `--held-out`
takes the file that tools/fit_price_forecast.py wrote, and also scores each venue with coefficients that did not see it.
"""

import argparse
import json
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from harness import SHARED, best_seconds, pin_to_one_core

import pmbip
from pmbip import _core
from pmbip.histories._frame import pack
from pmbip.inference._prices import ask, forecast_prices

LEVELS, HORIZONS, CUTS, FOLDS, MOST_ORIGINS = np.arange(1, 20) / 20, (1, 4, 16), 10, 3, 6000
TREES = {"objective": "quantile", "learning_rate": 0.12, "num_leaves": 12, "min_data_in_leaf": 60, "max_bin": 63}


def seconds(times):
    return (pd.to_datetime(times, utc=True, format="mixed") - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def features_of(bars):
    """What the peers know after each bar."""
    by = bars["market_id"]
    move, volume = np.arcsin(np.sqrt(bars["price"])).groupby(by).diff(), np.log1p(bars["volume"].fillna(0))

    def mean(values, halflife):
        return values.groupby(by).ewm(halflife=halflife).mean().droplevel(0)

    return pd.DataFrame({f"size{halflife}": mean(move.abs(), halflife) for halflife in (1, 4, 16)}).assign(
        move=move,
        gap=mean(bars["price"], 2) - bars["price"],
        active=mean((move != 0) * 1.0, 8),
        volume=volume - mean(volume, 8),
        mid=(bars["bid"] + bars["ask"]) / 2 - bars["price"],
        spread=bars["ask"] - bars["bid"],
    )


def questions(bars, markets):
    """A row for each market, cut `t` and time `then`, with the `later` price and a fold; and the peers' features."""
    bars = bars.reindex(columns=["market_id", "price", "volume", "bid", "ask"]).assign(t=seconds(bars["time"]))
    bars, markets = bars.dropna(subset="price").sort_values("t"), markets.set_index("market_id")
    times = bars.groupby("market_id")["t"]
    markets["end"] = seconds(markets["event_time"]).fillna(times.max())
    markets["start"] = times.min().reindex(markets.index).groupby(markets["event_id"]).transform("min")
    bars = bars[bars["t"] <= bars["market_id"].map(markets["end"])]
    width, features = bars.groupby("market_id")["t"].diff().median(), features_of(bars)
    prices = bars[["market_id", "t", "price"]]

    rows = markets.dropna(subset="start").reset_index().merge(pd.Series(range(1, CUTS + 1), name="cut"), how="cross")
    rows["t"] = (
        rows["start"] + ((rows["end"] - rows["start"]) * (rows["cut"] / (CUTS + 1)) / width).round() * width + 1e-3
    )
    events = rows["event_id"].drop_duplicates().sample(frac=min(MOST_ORIGINS / len(rows), 1), random_state=0)
    rows = rows[rows["event_id"].isin(events)].merge(pd.Series(HORIZONS, name="bars"), how="cross")
    rows["then"] = np.minimum(rows["t"] + rows["bars"] * width, rows["end"] + 2e-3)
    rows = pd.merge_asof(rows.sort_values("t"), prices.join(features), on="t", by="market_id").dropna(subset="price")
    later = prices.set_axis(["market_id", "then", "later"], axis=1)
    rows = pd.merge_asof(rows.sort_values("then"), later, on="then", by="market_id")
    rows = rows[rows["then"] - rows["t"] > width / 2].reset_index(drop=True)
    day = ((rows["end"] - 6 * 3600) // 86400).where(rows["event_time"].notna())
    cluster = pd.factorize(day if day.nunique() >= 10 else rows["event_id"])[0]
    rows["fold"] = np.random.default_rng(0).permutation(cluster.max() + 1)[cluster] % FOLDS
    steps, left = ((rows[name] - rows["t"]) / width for name in ("then", "end"))
    return rows, rows[[*features, "price"]].assign(steps=steps, left=left, hour=rows["t"] % 86400)


def moving_average(rows, features, train):
    """Filtered historical simulation: past moves, in units of a moving average of the market's own."""
    angle, usual = np.arcsin(np.sqrt(rows["price"])), features["size4"][train].mean()
    scale = (0.7 * features["size4"].fillna(usual) + 0.3 * usual) * np.sqrt(features["steps"])
    surprise = (np.arcsin(np.sqrt(rows["later"])) - angle) / scale
    moves = surprise[train].groupby(rows["bars"]).quantile(LEVELS).unstack().loc[rows["bars"]].to_numpy()
    return (np.sin((angle.to_numpy()[:, None] + scale.to_numpy()[:, None] * moves).clip(0, np.pi / 2)) ** 2)[~train]


def trees(rows, features, train):
    data = lightgbm.Dataset(features[train], (rows["later"] - rows["price"])[train], free_raw_data=False)
    settings = [TREES | {"alpha": level, "num_threads": 1, "verbose": -1} for level in LEVELS]
    moves = [lightgbm.train(one, data, 60).predict(features[~train], num_threads=1) for one in settings]
    return np.sort(rows.loc[~train, ["price"]].to_numpy() + np.transpose(moves)).clip(0, 1)


def histories_at_cuts(rows, bars, markets):
    """A history for each row as it stood at its cut, in events of its own cut and horizon."""
    parts = []
    for cut, part in rows.groupby("cut"):
        until = pd.to_datetime(part.groupby("market_id")["t"].first(), unit="s", utc=True)
        X = pmbip.read_histories(bars[bars["market_id"].isin(until.index)], markets=markets, until=until)
        X = X.loc[part["market_id"]].set_axis(part.index)
        parts.append(X.assign(event_id=X["event_id"].astype(str) + f" {cut} " + part["bars"].astype(str)))
    return pd.concat(parts).sort_index()


def score(folder, held_out):
    markets = pd.read_csv(folder / "markets.csv", dtype={"market_id": str, "event_id": str}).drop(columns="outcome")
    bars = pd.read_parquet(folder / "bars.parquet").astype({"market_id": str})
    whole, cpu = pmbip.read_histories(bars, markets=markets), Counter()

    @contextmanager
    def timed(name):
        start = time.process_time()
        yield
        cpu[name] += time.process_time() - start

    rows, features = questions(bars, markets)
    X, then = histories_at_cuts(rows, bars, markets), pd.to_datetime(rows["then"], unit="s", utc=True)
    found = {name: np.tile(rows[["price"]], len(LEVELS)) for name in ("no change", "EWMA", "LightGBM", "fitted")}
    for fold in range(FOLDS):
        train = (rows["fold"] != fold).to_numpy()
        found["EWMA"][~train] = moving_average(rows, features, train)
        with timed("LightGBM"):
            found["LightGBM"][~train] = trees(rows, features, train)
        past, test = whole.loc[rows["market_id"][train].unique()], X[~train]
        with timed("fit"):
            fitted = pmbip.MarketOutcomeEstimator().fit(past)
        with timed("forecast"):
            table = pmbip.price_forecast(test, then[~train], fitted, LEVELS)
        found["fitted"][~train] = table.filter(regex=r"^q\d")
    found["unfitted"] = pmbip.price_forecast(X, then, quantiles=LEVELS).filter(regex=r"^q\d").to_numpy()
    if terms := held_out.get(folder.name.split("_")[0]):
        pipeline = _core.with_price_terms(_core.Forecaster(pmbip.LatentTypeModel.market()._core), terms)
        table = forecast_prices(pipeline, pack(X, events=True), ask(X.index, then, LEVELS, None), 1)
        found["venue held out"] = table.filter(regex=r"^q\d").to_numpy()

    errors = {name: rows[["later"]].to_numpy() - quantiles for name, quantiles in found.items()}
    loss = pd.Series({name: np.maximum(LEVELS * error, (LEVELS - 1) * error).mean() for name, error in errors.items()})
    below = {name: ((error < -1e-6) + 0.5 * (abs(error) <= 1e-6)).mean(axis=0) for name, error in errors.items()}
    cost = best_seconds(lambda: pmbip.price_forecast(X, then)) / best_seconds(lambda: pmbip.infer(X))
    check = pmbip.check_model(whole, pmbip.MarketOutcomeEstimator().fit(whole))
    return {
        "pinball loss": (loss / loss["no change"]).drop("no change"),
        "share within the 90% range": pd.Series({name: low[-1] - low[0] for name, low in below.items()}).drop(
            "no change"
        ),
        "check_model on whole histories, fitted": pd.concat(
            [pd.Series({"fits": float(check.fits)}), check.checks["observed"]]
        ),
        "CPU seconds": pd.Series(cpu),
        "ratios of CPU time": pd.Series(
            {"forecast over infer": cost, "LightGBM over ours": cpu["LightGBM"] / (cpu["fit"] + cpu["forecast"])}
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=sorted((SHARED / "markets").glob("*/")))
    parser.add_argument("--held-out", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    held_out = json.loads(arguments.held_out.read_text()) if arguments.held_out else {}
    pin_to_one_core()
    warnings.simplefilter("ignore")
    results = pd.DataFrame({folder.name: score(folder, held_out) for folder in arguments.folders})
    for title, by_set in results.iterrows():
        table = pd.DataFrame(by_set.to_dict()).T
        if not title.startswith("check"):
            table.loc["geometric mean"] = np.exp(np.log(table).mean())
        print(title, table.round(3).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
