"""The figures in docs/real-markets.md: python benchmarks/real_markets.py JOB

scores [--horizon 0.5]    log loss on the real sets, over the last price's
jumps                     log loss of the posterior right after a jump, over the price's
simulations               log loss on the paper's simulations, over the oracle's
calibrated                expected log loss where the price is right, over the price's
speed                     fit and predict_proba on one core, beside blackjax
"""

import argparse
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import SHARED, active_histories, best_seconds, pin_to_one_core, run_peer
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin

import pmbip
from pmbip import LatentTypeModel, MarketOutcomeEstimator

CLIP = 0.005
NESTED_STRIKES = "kalshi_jobs_reports"  # Several contracts of one event can win there.
MODELS = {"default": None, "paper": LatentTypeModel.paper()}


class Unfitted(ClassifierMixin, BaseEstimator):
    """`pmbip.infer` with its defaults, as something that `backtest` can score."""

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        posterior = pmbip.infer(X)["posterior"].to_numpy()
        return np.column_stack([1 - posterior, posterior])


def log_loss(probability, outcome):
    probability = np.clip(probability, CLIP, 1 - CLIP)
    return -np.log(np.where(outcome == 1, probability, 1 - probability))


def normalized(rows):
    """The model's forecasts, made to sum to one in each event whose prices show its contracts to be complete."""
    prices = rows.groupby(["repeat", "event"])["price"]
    complete = (prices.transform("size") > 1) & prices.transform("sum").between(0.75, 1.25)
    return pmbip.normalize_exclusive(rows["model"], prices.ngroup().where(complete))


def real_sets():
    for folder in sorted(path for path in (SHARED / "markets").iterdir() if path.is_dir()):
        with warnings.catch_warnings(action="ignore"):
            X, y = pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv")
        yield folder.name, X, y


def losses_by_event(name, X, y, horizon):
    rows = pmbip.backtest(None, X, y, n_repeats=5, horizons=horizon).predictions
    unfitted = pmbip.backtest(Unfitted(), X, y, horizons=horizon).predictions["model"]
    rows = rows.assign(unfitted=unfitted.loc[rows.index].to_numpy()).reset_index(drop=True)
    rows["siblings"] = rows["model"] if name == NESTED_STRIKES else normalized(rows)
    names = ["price", "unfitted", "model", "recalibration", "siblings"]
    return rows[names].apply(log_loss, outcome=rows["outcome"]).groupby(rows["event"]).sum()


def resampled_ratios(losses, random):
    """Each column's total over the price's. The first row is the sample itself; the rest resample its events."""
    counts = random.multinomial(len(losses), np.full(len(losses), 1 / len(losses)), 4001)
    counts[0] = 1
    totals = pd.DataFrame(counts @ losses.to_numpy(), columns=losses.columns)
    return totals.div(totals.pop("price"), axis=0)


def interval(draws, form):
    lower, upper = np.quantile(draws[1:], [0.025, 0.975])
    return f"{draws.iloc[0]:{form}} ({lower:{form}} to {upper:{form}})"


def scores(arguments):
    random = np.random.default_rng(0)
    ratios = {
        name: resampled_ratios(losses_by_event(name, X, y, arguments.horizon), random) for name, X, y in real_sets()
    }
    logs = {name: np.log(ratio) for name, ratio in ratios.items()}
    ratios["geometric mean"] = np.exp(sum(logs.values()) / len(logs))
    logs.pop("polymarket_fomc", None)
    ratios["without polymarket_fomc"] = np.exp(sum(logs.values()) / len(logs))
    print(pd.DataFrame({name: ratio.apply(interval, form=".3f") for name, ratio in ratios.items()}).T.to_string())
    for name in ("geometric mean", "without polymarket_fomc"):
        for ours, theirs in (("model", "recalibration"), ("siblings", "model"), ("siblings", "recalibration")):
            print(f"{name}: {ours} - {theirs} = {interval(ratios[name][ours] - ratios[name][theirs], '+.4f')}")


def jumps(_arguments):
    """Whether the default model is right to hold back part of a fresh jump."""
    random = np.random.default_rng(0)
    losses, count = {}, 0
    for name, X, y in real_sets():
        path = pmbip.posterior_path(X).join(y).join(X["event_id"])
        moves = logit(path["price"].clip(1e-6, 1 - 1e-6)).groupby("market_id").diff()
        after = path[moves.abs() > 1]
        losses[name] = (
            after[["price", "posterior"]].apply(log_loss, outcome=after["outcome"]).groupby(after["event_id"]).sum()
        )
        count += len(after)
    losses[f"all {count} jumps"] = pd.concat(losses)
    for name, by_event in losses.items():
        print(f"{name}: {interval(resampled_ratios(by_event, random)['posterior'], '.3f')}")


def simulations(_arguments):
    paper = MODELS["paper"]
    estimators = {name: MarketOutcomeEstimator(model) for name, model in MODELS.items()}
    estimators["paper, complete"] = MarketOutcomeEstimator(paper, pooling="complete")
    rows = []
    for seed in range(100, 110):
        X, y = pmbip.simulate(11_000, horizon=100, random_state=seed)
        X, y, new, truth = X[:1000], y[:1000], X[1000:], y[1000:].to_numpy()
        right, wrong = (paper.log_likelihood(new, pmbip.PAPER_THETA, outcome) for outcome in (truth, 1 - truth))
        oracle = np.logaddexp(0, wrong - right).mean()
        log_probabilities = {name: one.fit(X, y).predict_log_proba(new) for name, one in estimators.items()}
        rows.append({name: -np.choose(truth, logs.T).mean() / oracle for name, logs in log_probabilities.items()})
    print(pd.DataFrame(rows).agg(["mean", "min", "max"]).round(4))


def calibrated(_arguments):
    """What fitting costs where there is nothing to learn, because the price is the true probability."""
    random = np.random.default_rng(0)
    for count in (20, 60, 200):
        ratios = []
        for _ in range(100):
            log_odds = random.normal(0, 2, (count + 500, 1)) + random.normal(0, 0.2, (count + 500, 20)).cumsum(axis=1)
            X, price = pd.DataFrame({"log_odds": list(log_odds)}), expit(log_odds[:, -1])
            estimator = MarketOutcomeEstimator().fit(X[:count], random.random(count) < price[:count])
            truth, forecast = price[count:], estimator.predict_proba(X[count:])[:, 1]
            ours, theirs = ((truth * log_loss(p, 1) + (1 - truth) * log_loss(p, 0)).mean() for p in (forecast, truth))
            ratios.append(ours / theirs)
        median, worst = np.quantile(ratios, [0.5, 0.95])
        print(f"{count} events: median {median:.3f}, mean {np.mean(ratios):.3f}, 95th percentile {worst:.3f}")


def speed(_arguments):
    pin_to_one_core()
    peer = run_peer("blackjax", active_histories(2, 100, seed=0), seeds=(1, 2, 3))["cpu"].median()
    print(f"blackjax: {peer:.3f} s a history")
    for label, theta in (("one parameter vector", None), ("parameters drawn for each market", "prior")):
        X, y = pmbip.simulate(1500, horizon=100, theta=theta, random_state=0)
        for name, model in MODELS.items():
            estimator = MarketOutcomeEstimator(model, n_jobs=1).fit(X[:1000], y[:1000])
            seconds = best_seconds(partial(estimator.predict_proba, X[1000:]), 1) / 500
            first, second = (pmbip.infer(X[1000:], estimator.model_, random_state=seed)["log_bf"] for seed in (1, 2))
            print(
                f"{name}, {label}: {1e6 * seconds:.0f} us a history, 1/{peer / seconds:.0f} of blackjax; "
                f"Monte Carlo error {np.sqrt(((first - second) ** 2).mean() / 2):.4f}"
            )
    for count in (300, 3000, 30_000):
        X, y = pmbip.simulate(count, horizon=100, random_state=1)
        seconds = best_seconds(partial(MarketOutcomeEstimator(n_jobs=1).fit, X, y), 1)
        print(f"fit on {count} markets: {seconds:.2f} s")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (scores, jumps, simulations, calibrated, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--horizon", type=float, default=1.0, help="the share of each history to keep")
    parsed = parser.parse_args()
    if parsed.job in {"scores", "jumps"} and not SHARED.is_dir():
        print(f"skipped: there is no {SHARED}; set PMBIP_SHARED")
        sys.exit()
    jobs[parsed.job](parsed)
