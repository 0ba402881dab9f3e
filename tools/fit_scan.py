"""Makes the values in cpp/src/moves/episodes/constants.hpp from real markets.

    python tools/fit_scan.py FOLDER... [--write]

Each folder holds bars.parquet and markets.csv. Starting from the header's values, the search tunes the shape constants
for recall of planted episodes, with 5% of untouched markets flagged. It sees half of each set's events, and the other
half scores it. Each kind's reference is then fitted to the top strengths of untouched markets, and raised until it also
holds on simulated markets in which nothing was planted.
"""

import argparse
import re
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import pmbip
from pmbip import _core
from pmbip.histories._frame import pack
from pmbip.moves._scan import KINDS

ROOT = Path(__file__).parents[1]
HEADER = ROOT / "cpp/src/moves/episodes/constants.hpp"
PLANTS = runpy.run_path(str(ROOT / "benchmarks/plants.py"))
PLANTED, VALUE, SHAPES = PLANTS["KINDS"], re.compile(r"-?\d+\.\d+(?=F)"), 17
FEWEST_HOSTS, MOST_HOSTS, COPIES, RESAMPLES = 30, 250, 3, 100
#: In standard errors. The search makes about 100 trials, so at 2 a few would pass by luck.
LEAST_GAIN = 2.5
AT_5, AT_1 = -np.log(-np.log([0.95, 0.99]))  # A standard Gumbel variable exceeds these 5% and 1% of the time.
LENGTHS, SIMULATED = (12, 30, 100, 300, 1000), 4000


def scores(values, histories, count):
    """Each market's top episode of each kind as a standard Gumbel variable, or NaN if it can have none."""
    found = _core.top_episodes(list(values), histories)
    table = np.full((count, len(KINDS)), np.nan)
    table[found["market"], found["kind"]] = found["score"] * np.log(10)
    return table


def read_set(folder):
    """The histories for the core, and a row for each market with its trades."""
    with warnings.catch_warnings(action="ignore"):
        X, _ = pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv", until=None)
    rows = []
    for price, volume in zip(X["price"], X.get("volume", [None] * len(X)), strict=True):
        price = np.array(price, float)
        volume = np.array(volume, float) if np.ndim(volume) else np.full(len(price), -1.0)
        trades = _core.is_trade(volume[1:], np.abs(np.diff(price)) > 1e-7).sum()
        # As in benchmarks/episodes.py: a plant needs room, and moves and volumes to take its size from.
        host = price[volume > 0][-200:].clip(0.01, 0.99), volume[volume > 0][-200:]
        rows.append((trades, host if len(host[0]) >= 30 and np.count_nonzero(np.diff(host[0])) >= 10 else None))
    events, names = pd.factorize(X["event_id"])
    held = np.random.default_rng(0).permutation(len(names))[events] % 2 == 1  # Siblings are alike, so stay together.
    return pack(X).core, pd.DataFrame(rows, columns=["trades", "host"]).assign(set=folder.name, event=events, held=held)


def planted_sets(markets, random):
    """For each set, its hosts untouched and then with each kind planted, and resamples of the hosts."""
    for _, part in markets.dropna(subset="host").groupby("set"):
        if len(part) >= FEWEST_HOSTS:
            hosts = list(part["host"].sample(min(len(part), MOST_HOSTS), random_state=random))
            planted = [PLANTS["plant"](host, kind, random) for kind in PLANTED for host in hosts * COPIES]
            draws = np.vstack([np.arange(len(hosts)), random.integers(len(hosts), size=(RESAMPLES, len(hosts)))])
            yield pack([np.column_stack(one) for one in hosts + planted]).core, len(hosts + planted), draws


def recall(values, planted):
    """By kind, as a mean over sets. The rows after the first are resamples, each with its own thresholds."""
    shares = []
    for histories, count, draws in planted:
        clean, found = np.split(scores(values, histories, count)[:, : len(PLANTED)], [draws.shape[1]])
        found = found.reshape(len(PLANTED), COPIES, -1, len(PLANTED)).diagonal(axis1=0, axis2=3)
        shares.append((found[:, draws] > np.quantile(clean[draws], 0.95, axis=1, keepdims=True)).mean(axis=(0, 2)))
    return np.mean(shares, axis=0)


def search(values, planted, rounds, random):
    best = recall(values, planted)
    for step in np.geomspace(1.5, 1.15, rounds):
        for index in random.permutation(SHAPES):
            for factor in (step, 1 / step):
                trial = values.copy()
                trial[index] = round(trial[index] * factor, 3)
                if trial[0] >= 1 or trial[SHAPES - 1] < 1:  # The memory and the slack mean nothing beyond 1.
                    continue
                found = recall(trial, planted)
                gain = (found - best).mean(axis=1)
                if gain[0] > LEAST_GAIN * gain[1:].std():
                    values, best = trial, found
                    break
    return values


def ordinary(values, sets):
    """A row for each untouched market and kind. Sets count alike, unless they have too few events to be sure of."""
    parts = []
    for histories, markets in sets:
        table = pd.DataFrame(scores(values, histories, len(markets)), columns=KINDS)
        rows = markets.join(table).melt(["set", "event", "held", "trades"], KINDS, "kind", "score").dropna()
        events = rows.groupby("kind")["event"]
        parts.append(rows.assign(weight=np.minimum(events.transform("nunique") / 50, 1) / events.transform("size")))
    return pd.concat(parts, ignore_index=True)


def simulated(values, random):
    """By set and length, the top strengths of markets that hold nothing: a row a market, and a column a kind."""
    return {
        (name, periods): scores(values, pack(X).core, SIMULATED) - AT_5
        for periods in LENGTHS
        for name, X in PLANTS["empty_markets"](SIMULATED, periods, random)
    }


def fit_reference(rows, empty):
    """Through the 95% and 99% quantiles. Only the tail is used, and a likelihood would follow the bulk instead."""
    strength, length, weight = rows["score"].to_numpy() - AT_5, np.log(rows["trades"].to_numpy() / 100), rows["weight"]

    def loss(line):
        excess = strength - line[0] - line[1] * length
        return np.average(np.maximum(0.95 * excess, -0.05 * excess), weights=weight)

    level, slope = minimize(loss, [np.quantile(strength, 0.95), 0.3], method="Nelder-Mead").x
    excess = strength - slope * length
    order = excess.argsort()
    real = [level, np.interp(0.99, weight.iloc[order].cumsum() / weight.sum(), excess[order])]
    others = [np.nanquantile(top, [0.95, 0.99]) - slope * np.log(periods / 100) for (_, periods), top in empty.items()]
    at_5, at_1 = np.max([real, *others], axis=0)
    return at_5, slope, (at_1 - at_5) / (AT_1 - AT_5)


def with_references(values, rows, empty):
    references = [
        fit_reference(rows[rows["kind"] == kind], {name: top[:, column] for name, top in empty.items()})
        for column, kind in enumerate(KINDS)
    ]
    return np.r_[values[:SHAPES], *references].round(3)


def false_alarms(rows):
    def share(part, least):
        return (part["weight"] * (part["score"] > least)).groupby(part["kind"]).sum() / part.groupby(
            "kind"
        ).weight.sum()

    lengths = rows.groupby(pd.cut(rows["trades"], [9, 30, 100, 300, np.inf]), observed=True)
    by_length = {f"5%, {band} trades": share(part, AT_5) for band, part in lengths}
    return pd.DataFrame({"1%": share(rows, AT_1), "5%": share(rows, AT_5), **by_length}).T[list(KINDS)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    random, text = np.random.default_rng(0), HEADER.read_text()
    before = np.array(VALUE.findall(text), float)
    sets = [read_set(folder) for folder in arguments.folders]
    markets = pd.concat([markets for _, markets in sets])
    seen, unseen = (list(planted_sets(markets[markets["held"] == held], random)) for held in (False, True))
    if not (seen and unseen):
        parser.error(f"no set has {FEWEST_HOSTS} markets to plant in, in each half of its events")
    shape = search(before, seen, arguments.rounds, random)
    raw = np.r_[shape[:SHAPES], [0, 0, 1] * len(KINDS)]  # These references only add AT_5.
    strengths, empty = ordinary(raw, sets), simulated(raw, random)
    # The fit to half of the events is there to be scored. The one to write uses all, as a tail needs many markets.
    half, after = (with_references(shape, rows, empty) for rows in (strengths[~strengths["held"]], strengths))

    old, new = recall(before, unseen), recall(half, unseen)
    recalls = pd.DataFrame(
        [old[0], new[0], (new - old)[1:].std(axis=0)], ["before", "after", "error of change"], PLANTED
    )
    tables = {"Recall, held-out events": recalls}
    for name, values, query in (("held-out events", half, "held"), ("all events", after, "held or not held")):
        both = {"before": ordinary(before, sets), "after": ordinary(values, sets)}
        tables[f"False alarms, {name}"] = pd.concat({when: false_alarms(both[when].query(query)) for when in both})
    for title, table in tables.items():
        print(f"{title}\n{table.round(3).to_string()}\n")
    print("Values before:", *before, "\nValues after: ", *after)
    if arguments.write:
        values = iter(after)
        HEADER.write_text(VALUE.sub(lambda _: str(next(values)), text))


if __name__ == "__main__":
    main()
