"""Simulation-based calibration (Talts et al. 2018): are the posteriors right on average over the prior?

python benchmarks/calibration.py [--markets 2000] [--horizon 50] [--model paper] [--method auto]

With the outcome and the parameters drawn from the prior, the posterior weight below each true value is uniform,
and YES happens as often as the posterior says. The log-likelihood is ranked too: the parameters' ranks alone
would pass a method that returned the prior.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

import pmbip


def calibrate(model, n_markets, horizon, seed=0, **options):
    """The evidence table with each market's ``outcome``, and the ranks of the true values, in [0, 1]."""
    truth = model.sample_prior(n_markets, random_state=seed)
    X, y = pmbip.simulate(
        n_markets,
        horizon,
        model=model,
        theta=truth,
        volume=lambda rng, size: rng.gamma(2, 2, size),
        random_state=seed + 1,
    )
    draws = pmbip.posterior_draws(X, model, n_draws=200, **options)
    ranks = []
    for i, outcome in y.items():
        theta, weights = draws.theta(i, outcome), draws.weights(i, outcome)
        both = {name: np.concatenate([truth[name][[i]], values]) for name, values in theta.items()}
        both["log_likelihood"] = model.log_likelihood(X[i : i + 1], both, outcome, n_jobs=1)[0]
        both |= {f"omega{k}": shares for k, shares in enumerate(np.transpose(both.pop("omega", [])), 1)}
        ranks.append({name: weights @ (values[1:] < values[0]) for name, values in both.items()})
    return draws.evidence.assign(outcome=y), pd.DataFrame(ranks)


def outcome_scores(table):
    """Two standard normal statistics if the posterior is calibrated: for its level and for its confidence."""
    posterior = table["posterior"]
    residual, variance = table["outcome"] - posterior, posterior * (1 - posterior)
    return {
        name: (weight * residual).sum() / np.sqrt((weight**2 * variance).sum())
        for name, weight in {"level": 1, "confidence": 2 * posterior - 1}.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--markets", type=int, default=2000)
    parser.add_argument("--horizon", type=int, default=50)
    parser.add_argument("--method", choices=["auto", "smc", "laplace", "vi"], default="auto")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()

    model = pmbip.LatentTypeModel.paper()
    table, ranks = calibrate(model, args.markets, args.horizon, args.seed, method=args.method, n_jobs=args.jobs)
    uniformity = {
        "KS p-value": ranks.apply(lambda column: stats.kstest(column, "uniform").pvalue),
        "in 50% interval": ((ranks - 0.5).abs() < 0.25).mean(),
        "in 90% interval": ((ranks - 0.5).abs() < 0.45).mean(),
    }
    print(pd.DataFrame(uniformity).round(3), end="\n\n")
    bins = table.groupby(
        pd.cut(table["posterior"], [0, 0.02, 0.2, 0.4, 0.6, 0.8, 0.98, 1], include_lowest=True), observed=True
    )
    print(bins.agg(markets=("outcome", "size"), posterior=("posterior", "mean"), yes=("outcome", "mean")).round(3))
    print("\nz-scores:", ", ".join(f"{name} {score:+.2f}" for name, score in outcome_scores(table).items()))
    print("status:", table["status"].value_counts().to_dict())


if __name__ == "__main__":
    main()
