"""The scan's figures in docs/moves.md: python benchmarks/episodes.py JOB

recall    planted episodes found, with 5% of untouched markets flagged, beside shared/peers/peer_scan.py
levels    how often untouched markets, real and simulated, have an episode at each p-value
largest   each set's largest sudden spike and jump, the scan's rank for it, and the largest of that shape in its top ten
speed     scan, attribute and check_model on one core, in inferences
"""

import argparse
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import plants
from harness import SHARED, best_seconds, pin_to_one_core

import pmbip

#: The peer's recall is quoted on these.
SIX_SETS = (
    "intrade_states_2008_2012",
    "kalshi_jobs_reports",
    "kalshi_nba_games",
    "predictit_2020_hourly",
    "predictit_congress_2016_2018",
    "replication_markets",
)


def our_scores(histories, kind):
    found = pmbip.scan([np.column_stack(history) for history in histories], level=1)
    return found[found["kind"] == kind]["score"].to_numpy()


def recall(_arguments):
    sys.path.append(str(SHARED / "peers"))
    import peer_scan

    warnings.simplefilter("ignore", RuntimeWarning)  # The peer divides 0 by 0 on a flat history.
    scorers = {"scan": our_scores, "peer": lambda some, kind: [peer_scan.simple_score(one, kind) for one in some]}
    rows = []
    for folder in sorted(path for path in (SHARED / "markets").iterdir() if path.is_dir()):
        clean = list(peer_scan.histories(folder))
        for family, module in (("the peer's", peer_scan), ("varied", plants)) if clean else ():
            random = np.random.default_rng(0)
            for kind in module.KINDS:
                planted = [module.plant(history, kind, random) for history in clean]
                for name, score in scorers.items():
                    if name == "scan" or kind in peer_scan.KINDS:
                        found = np.greater(score(planted, kind), np.quantile(score(clean, kind), 0.95)).mean()
                        rows.append((family, name, folder.name, kind, found))
    table = pd.DataFrame(rows, columns=["plants", "by", "set", "kind", "found"])
    by_set = table.pivot_table("found", ["plants", "by", "set"], "kind", sort=False)
    six = by_set[by_set.index.isin(SIX_SETS, level="set")]
    print(
        by_set.sort_index().round(2).to_string(),
        "The six sets:",
        six.groupby(["plants", "by"]).mean().round(3),
        sep="\n",
    )


def flagged(X):
    found = pmbip.scan(X, level=1)
    shares = {
        (level, kind): (p <= level).mean() for level in (0.05, 0.01) for kind, p in found.groupby("kind")["p_value"]
    }
    count = found["market_id"].nunique()
    return {("markets", ""): count, **shares, ("any", ""): pmbip.scan(X, top=10**9)["market_id"].nunique() / count}


def whole_lives(*folders):
    for folder in sorted(path for name in folders for path in (SHARED / name).iterdir() if path.is_dir()):
        with warnings.catch_warnings(action="ignore"):
            yield folder.name, pmbip.read_histories(folder / "bars.parquet", markets=folder / "markets.csv")


def levels(_arguments):
    real = pd.DataFrame({name: flagged(X) for name, X in whole_lives("markets")}).T
    real.loc["mean of the sets"] = real.mean()
    random = np.random.default_rng(1)
    empty = {f"{name}, T={T}": flagged(X) for T in (20, 200) for name, X in plants.empty_markets(4000, T, random)}
    print(pd.concat([real, pd.DataFrame(empty).T]).round(3).to_string())


def largest_moves(X):
    """Each event's largest spike and largest jump in points, by rules that know nothing of the scan."""
    rows = []
    for market in X.itertuples():
        price, volume = np.array(market.price), getattr(market, "volume", None)
        traded = np.array(volume)[1:] > 0 if np.ndim(volume) else True
        bars = np.flatnonzero(np.r_[True, traded | (abs(np.diff(price)) > 1e-7)])
        if len(bars) <= 10:
            continue
        near = np.lib.stride_tricks.sliding_window_view(np.pad(price[bars], 5, "edge"), 11)
        above = [near[:, 5] - np.median(side, axis=1) for side in (near[:, 2:5], near[:, 6:9])]
        kept = [near[:, 5] - near[:, 4], np.median(near[:, 5:10], axis=1) - np.median(near[:, :5], axis=1)]
        for shape, (a, b) in {"spike": above, "jump": kept}.items():
            size = np.where(a * b > 0, np.minimum(abs(a), abs(b)), 0)
            rows.append((market.event_id, shape, market.time[bars[size.argmax()]], 100 * size.max()))
    moves = pd.DataFrame(rows, columns=["event_id", "shape", "time", "points"])
    return moves.sort_values("points", ascending=False, kind="stable").drop_duplicates(["event_id", "shape"])


def largest(_arguments):
    rows = {}
    for name, X in whole_lives("markets", "microstructure"):
        found = pmbip.scan(X, top=10**9)
        for move in largest_moves(X).drop_duplicates("shape").itertuples():
            time = pd.to_datetime(move.time, utc=True)
            holds = (found["event_id"] == move.event_id) & (found["start_time"] <= time) & (time <= found["end_time"])
            kinds = ("round_trip", "stray_print") if move.shape == "spike" else ("news", "jump")
            rows.setdefault(name, {}).update(
                {
                    (move.shape, "points"): move.points,
                    (move.shape, "rank"): holds.argmax() + 1 if holds.any() else np.nan,
                    (move.shape, "largest in top ten"): found["points"][:10][found["kind"].isin(kinds)].abs().max(),
                }
            )
    print(pd.DataFrame(rows).T.round(0).to_string())


def speed(_arguments):
    pin_to_one_core()
    X = pmbip.simulate(3000, 200, model=pmbip.LatentTypeModel.market(), random_state=0)[0]
    jobs = {
        "infer": pmbip.infer,
        "scan": pmbip.scan,
        "scan, level=1": partial(pmbip.scan, level=1),
        "attribute": pmbip.attribute,
        "attribute_moves": pmbip.attribute_moves,
        "check_model": pmbip.check_model,
    }
    seconds = {name: best_seconds(partial(job, X, n_jobs=1)) for name, job in jobs.items()}
    for name, taken in seconds.items():
        print(f"{name}: {1e9 * taken / (3000 * 200):.0f} ns a bar, {taken / seconds['infer']:.0f} inferences")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (recall, levels, largest, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parsed = parser.parse_args()
    if parsed.job != "speed" and not SHARED.is_dir():
        print(f"skipped: there is no {SHARED}; set PMBIP_SHARED")
        sys.exit()
    jobs[parsed.job](parsed)
