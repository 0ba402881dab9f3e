"""The figures in docs/real-markets.md: python benchmarks/real_markets.py JOB [SET ...]

scores         log loss on the real sets over the recalibrated price's, beside the peers'; it needs lightgbm
lives          log loss of the fair price at every trade, before and after event_time, over the price's
jumps          log loss of the posterior right after a jump, over the price's
verdicts       what the default backtest says of each set
speed          a backtest of each set beside the peers' own, on one core; it needs lightgbm
simulations    log loss on the paper's simulations, over the oracle's
"""

import argparse
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, best_seconds, pin_to_one_core
from scipy import stats
from scipy.special import logit

import pmbip
from pmbip import LatentTypeModel, MarketOutcomeEstimator

CLIP, FOLDS = 0.005, 5
#: Reported apart from the slow sets: sports, and one whose favourite never lost.
NOT_SLOW = {"kalshi_nba_games", "polymarket_us_matches", "pinnacle_mlb_2016", "polymarket_fomc"}


def read(folder):
    return pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv")


def real_sets():
    for folder in sorted(path for path in (SHARED / "markets").iterdir() if path.is_dir()):
        with warnings.catch_warnings(action="ignore"):
            X, y = read(folder)
        yield folder.name, X, y


def log_ratio(ours, theirs, clusterings):
    """The log of a paired ratio of totals, and the widest of its 95% half-intervals under these clusterings."""
    sums = [(ours / ours.sum() - theirs / theirs.sum()).groupby(codes).sum() for codes in clusterings]
    half = max(stats.t.ppf(0.975, len(part) - 1) * part.std() * len(part) ** 0.5 for part in sums)
    return {"log_ratio": np.log(ours.sum() / theirs.sum()), "half": half}


def spell(log_ratio, half):
    return "{:.4f} ({:.4f} to {:.4f})".format(*np.exp([log_ratio, log_ratio - half, log_ratio + half]))


def held_out(rows):
    """For each fold of whole days or events, its rows."""
    folds = np.random.default_rng(0).permutation(rows["cluster"].max() + 1)[rows["cluster"]] % FOLDS
    return [folds == fold for fold in range(FOLDS)]


def histories_at_cuts(folder, rows):
    """For each cut, its rows, and the histories as the reader gives them up to it."""
    markets = pd.read_csv(folder / "markets.csv", dtype={"market_id": str, "event_id": str}).drop(columns="outcome")
    bars = pd.read_parquet(folder / "bars.parquet")
    for _, part in rows.groupby("cut"):
        until = pd.to_datetime(part.set_index("market_id")["t"], unit="s", utc=True)
        X = pmbip.read_histories(bars[bars["market_id"].isin(until.index)], markets=markets, until=until)
        yield part.index, X.loc[until.index]


def our_forecasts(rows, cuts, train):
    """pmbip's log-odds, unfitted and fitted. Its own intercept and slope give way to the peers' recalibration."""
    from peers.forecasts import recalibrated

    last, whole = cuts[-1]
    outcomes, prices = rows["outcome"].to_numpy(float), rows["z"].to_numpy()
    estimator = MarketOutcomeEstimator().fit(whole[train[last]], outcomes[last][train[last]])
    for name, forecast in (
        ("pmbip, unfitted", lambda X: pmbip.infer(X)["posterior"].to_numpy()),
        ("pmbip", lambda X: estimator.predict_proba(X)[:, 1]),
    ):
        log_odds = np.empty(len(rows))
        for at, X in cuts:
            log_odds[at] = logit(forecast(X).clip(1e-12, 1 - 1e-12))
        plain = train & (abs(prices) < 4)
        slope, intercept = np.polyfit(prices[plain], log_odds[plain], 1)
        yield name, recalibrated(rows, train, ((log_odds - intercept) / slope).clip(-5.3, 5.3), outcomes)


def score_set(folder):
    from peers.forecasts import build, forecasts, loss

    rows, features = build(folder)
    cuts = list(histories_at_cuts(folder, rows))
    parts = [
        pd.DataFrame(dict([*forecasts(rows, features, ~test), *our_forecasts(rows, cuts, ~test)]))[test]
        for test in held_out(rows)
    ]
    losses = pd.concat(parts).sort_index().apply(loss, y=rows["outcome"])
    baseline, clusterings = losses.pop("recalibration"), [rows["event_id"], rows["cluster"]]
    return pd.DataFrame({name: log_ratio(losses[name], baseline, clusterings) for name in losses}).T


def scores(folders):
    def show(name, tables):
        """The geometric mean over sets, which are taken as independent."""
        means = sum(table["log_ratio"] for table in tables) / len(tables)
        halves = np.sqrt(sum(table["half"] ** 2 for table in tables)) / len(tables)
        print(name, *(f"  {row:20} {spell(means[row], halves[row])}" for row in means.index), sep="\n", flush=True)

    tables = {}
    for folder in folders:
        tables[folder.name] = score_set(folder)
        show(folder.name, [tables[folder.name]])
    if slow := [table for name, table in tables.items() if name not in NOT_SLOW]:
        show("the slow sets", slow)
    if others := [table for name, table in tables.items() if name != "polymarket_fomc"]:
        show("all but polymarket_fomc", others)
    show("all the sets", list(tables.values()))


def whole_lives(folders):
    sys.path.append(str(Path(__file__).parents[1] / "tools"))
    from fit_filter import label_bars

    ratios = {}
    for folder in folders:
        X, y = pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv", until=None)
        bars = label_bars(X, y).assign(fair=pmbip.posterior_path(X)["fair_price"].to_numpy())
        for after, part in bars[bars["is_trade"]].groupby("after"):
            losses = -np.log(part[["fair", "price"]].sub(1 - part["outcome"], axis=0).abs().clip(CLIP, 1 - CLIP)).sum()
            if len(part) >= 1000:
                ratios["after" if after else "before", folder.name] = losses["fair"] / losses["price"]
    table = pd.Series(ratios).unstack(0)
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    return table


def lives(folders):
    print(whole_lives(folders).round(4))


def jumps(folders):
    """At the bars that end a move of more than 1 in log-odds, from each market's own history and with its siblings."""
    for label, dropped in (("alone", ["event_kind"]), ("with siblings", [])):
        parts = {}
        for folder in folders:
            X, y = read(folder)
            path = pmbip.posterior_path(X.drop(columns=dropped, errors="ignore")).join(y).join(X["event_id"])
            moves = logit(path["price"].clip(1e-6, 1 - 1e-6)).groupby("market_id").diff()
            after = path[moves.abs() > 1]
            right = after[["price", "posterior"]].sub(1 - after["outcome"], axis=0).abs()
            parts[folder.name] = -np.log(right.clip(CLIP, 1 - CLIP)).set_index(folder.name + after["event_id"])
        for name, losses in {**parts, "all the sets": pd.concat(parts.values())}.items():
            if losses.index.nunique() > 1:
                ratio = spell(**log_ratio(losses["posterior"], losses["price"], [losses.index]))
                print(f"{label}, {name}: {ratio} on {len(losses):,} jumps")


def verdicts(folders):
    for folder in folders:
        print(folder.name, pmbip.backtest(None, *read(folder)), sep="\n", end="\n\n", flush=True)


def speed(folders):
    """Both start from the files, and score 20 cuts in five folds."""
    from peers.forecasts import build, forecasts

    def ours(folder):
        return str(pmbip.backtest(MarketOutcomeEstimator(n_jobs=1), *read(folder), n_cuts=20))

    def peers(folder):
        rows, features = build(folder)
        return [dict(forecasts(rows, features, ~test)) for test in held_out(rows)]

    pin_to_one_core()
    ours(folders[0])  # Loads the modules.
    for folder in folders:
        times = [best_seconds(partial(work, folder), 1) for work in (ours, peers)]
        print("{}: pmbip {:.2f} s, the peers {:.2f} s".format(folder.name, *times), flush=True)


def simulations(_folders):
    paper = LatentTypeModel.paper()
    estimators = {"default": MarketOutcomeEstimator(), "paper": MarketOutcomeEstimator(paper)}
    rows = []
    for seed in range(100, 110):
        X, y = pmbip.simulate(11_000, horizon=100, random_state=seed)
        X, y, new, truth = X[:1000], y[:1000], X[1000:], y[1000:].to_numpy()
        right, wrong = (paper.log_likelihood(new, pmbip.PAPER_THETA, outcome) for outcome in (truth, 1 - truth))
        oracle = np.logaddexp(0, wrong - right).mean()
        log_probabilities = {name: one.fit(X, y).predict_log_proba(new) for name, one in estimators.items()}
        rows.append({name: -np.choose(truth, logs.T).mean() / oracle for name, logs in log_probabilities.items()})
    print(pd.DataFrame(rows).agg(["mean", "min", "max"]).round(4))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (scores, lives, jumps, verdicts, speed, simulations)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("sets", nargs="*", metavar="SET", help="folders of PMBIP_SHARED/markets (default: all)")
    parsed = parser.parse_args()
    if parsed.job != "simulations" and not SHARED.is_dir():
        print(f"skipped: there is no {SHARED}; set PMBIP_SHARED")
        sys.exit()
    warnings.simplefilter("ignore", UserWarning)
    chosen = [SHARED / "markets" / name for name in parsed.sets]
    jobs[parsed.job](chosen or sorted(path.parent for path in SHARED.glob("markets/*/bars.parquet")))
