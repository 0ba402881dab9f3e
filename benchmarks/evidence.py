"""Marginal likelihoods beside the peers, on one core, under LatentTypeModel.paper().

    python benchmarks/evidence.py [--periods 25 100 500] [--histories 20] [--seeds 5] [--no-peers]
    python benchmarks/evidence.py --long --histories 4    # time and memory at 100 to 100,000 periods

The figure of merit is the mean squared error of log_bf times CPU seconds; lower is better. The reference is a long run
of "auto" on another seed. The peers' mean error checks it independently. Past 500 periods no peer is accurate enough
for that, and the reference is importance sampling in jax.
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from harness import active_histories, pin_to_one_core, run_peer
from scipy import special, stats
from sklearn.mixture import GaussianMixture

import pmbip

MODEL = pmbip.LatentTypeModel.paper()
OURS = {"auto": {}, "auto, tol=0.01": {"tol": 0.01, "max_draws": 2**22}, "smc": {"method": "smc"}}
# The first is the best peer at that length.
PEERS = {25: ["sobol"], 100: ["blackjax", "ibis"], 500: ["blackjax"]}


def run_ours(X: pd.DataFrame, seeds: range, **options: object) -> pd.DataFrame:
    runs = []
    for seed in seeds:
        start = time.process_time()
        table = pmbip.infer(X, MODEL, random_state=seed, n_jobs=1, **options)
        runs.append(table.assign(market=range(len(X)), cpu=(time.process_time() - start) / len(X)))
    return pd.concat(runs, ignore_index=True)


def score(runs: pd.DataFrame, reference: pd.DataFrame) -> dict[str, float]:
    errors = runs[["log_m1", "log_m0"]] - reference[["log_m1", "log_m0"]].to_numpy()[runs.market]
    error = errors.log_m1 - errors.log_m0
    return {
        "runs": len(runs),
        "ms": 1e3 * runs.cpu.mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "rms se": np.sqrt(np.mean(runs.log_bf_se**2)) if "log_bf_se" in runs else np.nan,
        "covered": (abs(error) <= 2 * runs.log_bf_se).mean() if "log_bf_se" in runs else np.nan,
        "ok": (runs.status == "ok").mean() if "status" in runs else np.nan,
        "log_m1 error": errors.log_m1.mean(),
        "log_m0 error": errors.log_m0.mean(),
        "mse x cpu": np.mean(error**2) * runs.cpu.mean(),
    }


def long_histories(count: int, seed: int) -> None:
    for periods in (100, 1000, 10_000, 100_000):
        runs = run_ours(active_histories(count, periods, seed + periods), range(1))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"T = {periods}: {runs.cpu.mean():.3g} s, peak {peak} MB, {set(runs.status)}", flush=True)


def peer_coordinates(theta: dict[str, np.ndarray]) -> np.ndarray:
    """The z of peers/with_jax.py."""
    first, second, third = theta["omega"].T
    quantiles = [1 - (1 - third) ** 4, stats.beta.cdf(first / (first + second), 2, 2)]
    for name in ("mu1", "lambda1", "sigma1", "kappa1", "sigma2", "mu3", "tau3", "sigma3", "nu", "gamma1", "gamma3"):
        prior = MODEL.priors[name]
        law = stats.loguniform(prior.lower, prior.upper)
        if isinstance(prior, pmbip.Uniform):
            law = stats.uniform(prior.lower, prior.upper - prior.lower)
        quantiles.append(law.cdf(theta[name]))
    return stats.norm.ppf(np.clip(quantiles, 1e-7, 1 - 1e-7)).T


def independent_reference(X: pd.DataFrame) -> pd.DataFrame:
    """Importance sampling in jax on the exact likelihood. Our draws, from four runs, only place its proposal."""
    rows = []
    for history in (X[i : i + 1] for i in range(len(X))):
        runs = [
            pmbip.posterior_draws(history, MODEL, n_draws=2000, method=method, random_state=1000 + seed)
            for seed, method in enumerate(["auto", "auto", "laplace", "laplace"])
        ]
        mixtures = []
        for y in (0, 1):
            z = np.vstack([peer_coordinates(run.resample(outcome=y, n_draws=2000, random_state=0)) for run in runs])
            fit = GaussianMixture(24, reg_covar=1e-5, tol=0.02, random_state=0).fit(z)
            parts = zip(fit.weights_.tolist(), fit.means_.tolist(), fit.covariances_.tolist(), strict=True)
            mixtures.append([dict(zip(("share", "mean", "covariance"), part, strict=True)) for part in parts])
        repeats = run_peer("importance", history, range(1, 9), mixtures=mixtures, draws=2**14)[["log_m1", "log_m0"]]
        error = (repeats.log_m1 - repeats.log_m0).sem()
        rows.append([*special.logsumexp(repeats, axis=0, b=1 / len(repeats)), error])
    return pd.DataFrame(rows, columns=["log_m1", "log_m0", "log_bf_se"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--periods", type=int, nargs="+", default=list(PEERS))
    parser.add_argument("--histories", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=5, help="runs for each history")
    parser.add_argument("--data-seed", type=int, default=2029)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-smc", action="store_true")
    parser.add_argument("--long", action="store_true")
    arguments = parser.parse_args()
    pin_to_one_core()
    if arguments.long:
        long_histories(arguments.histories, arguments.data_seed)
        return
    seeds = range(1, 1 + arguments.seeds)
    for periods in arguments.periods:
        X = active_histories(arguments.histories, periods, arguments.data_seed + periods)
        if periods > max(PEERS):
            reference = independent_reference(X)
        else:
            reference = pmbip.infer(X, MODEL, tol=0.007 if periods > 25 else 0.003, max_draws=2**22, random_state=0)
        peers = [] if arguments.no_peers else PEERS.get(periods, [])
        runs = {name: run_peer(name, X, seeds) for name in peers}
        for name, options in OURS.items():
            if (periods <= 100 or "tol" not in options) and not (name == "smc" and arguments.no_smc):
                runs[name] = run_ours(X, seeds, **options)
        table = pd.DataFrame({name: score(found, reference) for name, found in runs.items()}).T
        if peers:
            table["efficiency"] = table["mse x cpu"].iloc[0] / table["mse x cpu"]
        if "sobol" in peers:  # The easy histories are the half on which its error is least.
            errors = pd.Series(
                {market: score(one, reference)["rmse"] for market, one in runs["sobol"].groupby("market")}
            )
            easy = errors.index[errors <= errors.median()]
            merit = [score(found[found.market.isin(easy)], reference)["mse x cpu"] for found in runs.values()]
            table["on easy ones"] = merit[0] / np.array(merit)
        print(f"\nT = {periods}; the reference's standard error is {np.sqrt(np.mean(reference.log_bf_se**2)):.4f}")
        print(table.to_string(float_format="{:.3g}".format, na_rep=""), flush=True)


if __name__ == "__main__":
    main()
