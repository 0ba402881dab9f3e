"""The figures on attribute and check_model in docs/moves.md: python benchmarks/attribution.py JOB

shares      the error of the shares, and their intervals' coverage, on simulations
reversal    how much of each kind of move is later undone, on the real sets
checks      check_model on each model's own simulations, and on the real sets
foresight   whether the diagnostics foretell which real prices get revised or prove wrong
"""

import argparse
import sys

import numpy as np
import pandas as pd
from harness import SHARED
from real_markets import real_sets
from scipy.signal import lfilter
from scipy.special import expit

import pmbip
from pmbip import LatentTypeModel

PARTS = ["lasting", "noise", "pressure"]


def latent_markets(shares, persistence, periods, random, freedom=None, count=200):
    """Prices that are a random walk plus noise plus pressure, and each one's realised shares of squared moves."""
    shape = (3, count, periods + 51)
    draws = random.normal(size=shape) if freedom is None else random.standard_t(freedom, shape)
    paths = np.array([draws[0].cumsum(axis=1), draws[1], lfilter([1], [1, -persistence], draws[2])])[..., 50:]
    paths[0] -= paths[0][:, :1]
    paths *= np.sqrt(np.divide(shares, np.diff(paths).var(axis=(1, 2))) / periods)[:, None, None]
    squares = (np.diff(paths) ** 2).sum(axis=2)
    return {"price": expit(paths.sum(axis=0))}, (squares / squares.sum(axis=0)).T


def shares(_arguments):
    random, rows = np.random.default_rng(0), {}
    mixes = [(1, 0, 0), (0.1, 0.9, 0), (0.5, 0.5, 0), (0.5, 0, 0.5), (0.34, 0.33, 0.33), (0.2, 0.2, 0.6)]
    for periods in (100, 500, 2000):
        for mix in mixes:
            for persistence, freedom in ((0.4, None), (0.6, 4), (0.8, None)):
                X, truth = latent_markets(mix, persistence, periods, random, freedom)
                found = pmbip.attribute(X)
                errors = found[PARTS].to_numpy() - truth
                lower, upper = (found[[f"{part}_{end}" for part in PARTS]].to_numpy() for end in ("lower", "upper"))
                rows[periods, str(mix), persistence] = {
                    **dict(zip(PARTS, np.abs(errors).mean(axis=0), strict=True)),
                    "largest bias": np.abs(errors.mean(axis=0)).max(),
                    "coverage": ((lower <= truth) & (truth <= upper)).mean(),
                }
    table = pd.DataFrame(rows).T.rename_axis(["T", "shares", "persistence"])
    print("Mean absolute errors:", table.round(2).to_string(), table.groupby("T").mean().round(3), sep="\n")


def reversal(_arguments):
    """The share of the moves' total size that the next move undoes, and that is gone five moves later."""
    rows = {}
    for name, X, _ in real_sets():
        moves = pmbip.attribute_moves(X)
        level = moves["points"].groupby("market_id").cumsum()
        for when, later in (("kind", 1), ("kind", 5), ("hindsight_kind", 5)):
            undone = (level - level.groupby("market_id").shift(-later)) * np.sign(moves["points"])
            known = moves.assign(undone=undone, size=moves["points"].abs()).dropna(subset="undone")
            sums = known.groupby(when, observed=False)[["undone", "size"]].sum()
            rows[f"{when}, {later} later", name] = (sums["undone"] / sums["size"]).where(
                known[when].value_counts() >= 30
            )
        rows["share of moves", name] = moves["kind"].value_counts(normalize=True)
    table = pd.DataFrame(rows).T.sort_index()
    print(table.round(2).to_string(), table.groupby(level=0).mean().round(2), sep="\n")


def checks(_arguments):
    def row(X, model):
        found = pmbip.check_model(X, model)
        marked = found.checks["observed"].map("{:.3f}".format) + np.where(found.checks["fits"], " ", "*")
        expected = found.checks["expected"]["reversals"]
        return {"fits": found.fits, "markets failing": 1 - found.markets["fits"].mean(), **marked, "expected": expected}

    models = {"default": LatentTypeModel.market(), "paper": LatentTypeModel.paper()}
    rows = {}
    for source, truth in models.items():
        X = pmbip.simulate(300, 100, model=truth, random_state=0)[0]
        rows |= {(name, f"simulated from {source}"): row(X, model) for name, model in models.items()}
    for title, X, _ in real_sets() if SHARED.is_dir() else ():
        X = X.iloc[:: len(X) // 60 + 1]
        rows |= {(name, title): row(X, model) for name, model in models.items()}
        rows["fitted", title] = row(X, pmbip.MarketOutcomeEstimator().fit(X))
    print(pd.DataFrame(rows).T.sort_index().infer_objects().round(3).to_string(), "* fails", sep="\n")


def foresight(_arguments):
    """Rank correlations two thirds through each history, given distance from one half and volume."""
    rows = {}
    for name, X, y in real_sets():
        lists = [column for column in ("price", "volume", "time", "bid", "ask") if column in X]
        early = X.assign(**{c: [None if np.ndim(v) == 0 else v[: 2 * len(v) // 3 + 1] for v in X[c]] for c in lists})
        found, price = pmbip.infer(early), np.array([prices[-1] for prices in early["price"]])
        scores = pmbip.scan(early, level=1).pivot_table("score", "market_id", "kind")
        features = scores.assign(
            passing_share=1 - pmbip.attribute(early)["lasting"],
            misfit=-pmbip.check_model(early).markets.filter(like="_p").drop(columns="n_periods").min(axis=1),
            fair_gap=(found["fair_price"] - price).abs(),
            interval=found["fair_upper"] - found["fair_lower"],
        )
        known = pd.DataFrame({"distance": abs(price - 0.5)}, index=X.index)
        known["volume"] = [np.sum(volumes) for volumes in early["volume"]] if "volume" in early else 0
        targets = {"revised": abs([prices[-1] for prices in X["price"]] - price), "wrong": abs(y - price)}
        table = features.join([known, pd.DataFrame(targets, index=X.index)]).dropna().rank(pct=True)
        if len(table) < 50:
            continue
        design = np.column_stack([np.vander(table["distance"], 6), np.vander(table["volume"], 3)])
        left = table - design @ np.linalg.lstsq(design, table, rcond=None)[0]
        rows |= {(target, name): left[features.columns].corrwith(left[target]) for target in targets}
    table = pd.DataFrame(rows).T.sort_index()
    print(table.round(2).to_string(), table.groupby(level=0).agg(["mean", "sem"]).T.round(3), sep="\n")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (shares, reversal, checks, foresight)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parsed = parser.parse_args()
    if parsed.job in {"reversal", "foresight"} and not SHARED.is_dir():
        print(f"skipped: there is no {SHARED}; set PMBIP_SHARED")
        sys.exit()
    jobs[parsed.job](parsed)
