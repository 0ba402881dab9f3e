"""The scan's figures in docs/moves.md: python benchmarks/episodes.py JOB

recall    planted episodes found, with 5% of untouched markets flagged, beside shared/peers/peer_scan.py
levels    how often untouched markets, real and simulated, have an episode at each p-value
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
from real_markets import real_sets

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


def simulated_sets(random):
    def walks(moves):
        volumes = random.lognormal(0, 1, moves.shape)
        return {"price": (1 / (1 + np.exp(-moves.cumsum(axis=1)))).round(2), "volume": volumes}

    for periods in (30, 300):
        yield (
            f"default, T={periods}",
            pmbip.simulate(1000, periods, model=pmbip.LatentTypeModel.market(), random_state=0)[0],
        )
        yield f"paper, T={periods}", pmbip.simulate(1000, periods, random_state=0)[0]
        yield f"Gaussian walk, T={periods}", walks(random.normal(0, 0.05, (1000, periods)))
        yield f"Student-t(3) walk, T={periods}", walks(0.03 * random.standard_t(3, (1000, periods)))


def flagged(X):
    found = pmbip.scan(X, level=1)
    shares = {
        (level, kind): (p <= level).mean() for level in (0.05, 0.01) for kind, p in found.groupby("kind")["p_value"]
    }
    return {("markets", ""): found["market_id"].nunique(), **shares}


def levels(_arguments):
    real = pd.DataFrame({name: flagged(X) for name, X, _ in real_sets()}).T
    real.loc["mean of the sets"] = real.mean()
    simulated = pd.DataFrame({name: flagged(X) for name, X in simulated_sets(np.random.default_rng(0))}).T
    print(pd.concat([real, simulated]).round(3).to_string())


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
    jobs = {job.__name__: job for job in (recall, levels, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parsed = parser.parse_args()
    if parsed.job != "speed" and not SHARED.is_dir():
        print(f"skipped: there is no {SHARED}; set PMBIP_SHARED")
        sys.exit()
    jobs[parsed.job](parsed)
