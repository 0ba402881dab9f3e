"""Rerun the four experiments of the paper's section 5.2, print their numbers and draw their figures.

    python examples/paper_experiments.py [--quick] [--output FOLDER]

docs/paper.md sets the results beside the paper's claims.
"""

import argparse
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

import pmbip
from pmbip import PAPER_THETA, LatentTypeModel, StabilityAnalyzer

MODEL = LatentTypeModel.paper()
ORACLE = LatentTypeModel.paper(**PAPER_THETA)  # It is told the true parameters.
DESIGN = stats.gamma(2, scale=0.5).ppf((np.arange(100) + 0.5) / 100)  # The mid-quantiles of the volumes' law.
OURS, KNOWN, THEORY = "#0072b2", "#009e73", "#d55e00"


def spread(values: pd.DataFrame) -> pd.DataFrame:
    return values.quantile([0.1, 0.5, 0.9]).set_axis(["10%", "median", "90%"]).T


def band(ax: Axes, table: pd.DataFrame) -> None:
    ax.fill_between(table.index, table["10%"], table["90%"], color=OURS, alpha=0.15, linewidth=0, label="10% to 90%")


def concentration(ax: Axes, log_bf: pd.DataFrame, known_log_bf: pd.DataFrame) -> pd.DataFrame:
    horizons = [T for T in (10, 25, 50, 100, 200, 500) if T in log_bf]
    table = spread(-np.logaddexp(0, log_bf[horizons])).rename_axis("T")
    table["oracle median"] = -np.logaddexp(0, known_log_bf[horizons]).median()
    found = pmbip.kl_gap(DESIGN, PAPER_THETA, MODEL)
    ax.plot(table["median"], "o-", color=OURS, label="Median")
    band(ax, table)
    ax.plot(table["oracle median"], "s-", color=KNOWN, label="Median, parameters known")
    for slope, style, label in ((found.gap, "--", "Projection gap"), (found.kl_at_truth, ":", "KL at the truth")):
        ax.plot(horizons, np.log(0.5) - slope * np.array(horizons), style, color=THEORY, label=f"{label}, {slope:.4f}")
    ax.set(title="1. Posterior concentration", xlabel="Horizon T", ylabel="log(1 - posterior)")
    return table


def identifiability(ax: Axes, replications: int) -> pd.DataFrame:
    rows = {}
    for share in (0.05, 0.1, 0.2, 0.3, 0.4, 0.5):
        theta = {**PAPER_THETA, "omega": (share, (1 - share) / 2, (1 - share) / 2)}
        X, y = pmbip.simulate(replications, 100, theta=theta, random_state=2)
        found = pmbip.kl_gap(DESIGN, theta, MODEL)
        rows[share] = {
            "accuracy": ((pmbip.infer(X, MODEL, method="smc").log_bf > 0) == y).mean(),
            "oracle accuracy": ((pmbip.infer(X, MODEL.replace(**theta)).log_bf > 0) == y).mean(),
            "gap": found.gap,
            "KL at the truth": found.kl_at_truth,
        }
    table = pd.DataFrame(rows).T.rename_axis("omega1")
    error = np.sqrt(table["accuracy"] * (1 - table["accuracy"]) / replications)
    ax.errorbar(table.index, table["accuracy"], 2 * error, fmt="o-", color=OURS, capsize=3, label="Two standard errors")
    ax.plot(table["oracle accuracy"], "s-", color=KNOWN, label="Parameters known")
    ax.axhline(0.5, color="0.6", linestyle=":", label="Chance")
    ax.set(title="2. Identifiability", xlabel="Informed weight $\\omega_1$", ylabel="Accuracy at T = 100")
    return table


def stability(ax: Axes, replications: int) -> pd.DataFrame:
    X, _ = pmbip.simulate(replications, 100, random_state=3)
    log_odds = np.array(X["log_odds"].tolist())
    radius = np.quantile(np.abs(np.diff(log_odds)).max(axis=1), 0.99)
    analyzer = StabilityAnalyzer(MODEL, radius=radius, method="smc", outcome_prior=0.5).fit(X)
    noise = np.random.default_rng(3).standard_normal(log_odds.shape).cumsum(axis=1)
    results = {
        sigma: analyzer.compare(X, X.assign(log_odds=list(log_odds + sigma * (noise - noise[:, :1]))))
        for sigma in (0.01, 0.02, 0.05, 0.1, 0.2)
    }
    change = pd.DataFrame({sigma: result["change"].abs() for sigma, result in results.items()})
    bound = pd.DataFrame({sigma: result["bound"] for sigma, result in results.items()})  # Missing outside E_R.
    table = spread(change).assign(bound=bound.median(), broken=(change > bound).sum()).rename_axis("sigma")
    ax.plot(table["median"], "o-", color=OURS, label="Median")
    band(ax, table)
    ax.plot(table["bound"], "--", color=THEORY, label=f"Bound (17), R = {radius:.1f}")
    ax.set(title="3. Stability", xlabel="Noise $\\sigma$", ylabel="Change in log BF", xscale="log", yscale="log")
    return table


def information(ax: Axes, gain: pd.DataFrame, known_gain: pd.DataFrame) -> pd.DataFrame:
    table = spread(gain).assign(mean=gain.mean(), **{"oracle mean": known_gain.mean()}).rename_axis("t")
    ax.plot(table["mean"], color=OURS, label="Mean")
    band(ax, table)
    ax.plot(table["oracle mean"], color=KNOWN, label="Mean, parameters known")
    ax.axhline(np.log(2), color=THEORY, linestyle="--", label="log 2")
    ax.set(title="4. Information gain", xlabel="Period t", ylabel="Realised gain (nats)", ylim=(0, 1))
    return table[table.index.isin([50, 100, 200, 400, 600])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="20 replications in place of 1,000, to T = 200")
    parser.add_argument("--output", type=Path, default=Path("figures"), help="the figures' folder (default: figures)")
    args = parser.parse_args()
    replications, horizon = (20, 200) if args.quick else (1000, 600)
    args.output.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()

    # Experiments 1 and 4 follow the same histories.
    X, _ = pmbip.simulate(replications, horizon, outcome=1, random_state=1)
    ours, known = (pmbip.posterior_path(X, model, outcome_prior=0.5).unstack("bar") for model in (MODEL, ORACLE))
    experiments = {
        "concentration": lambda ax: concentration(ax, ours["log_bf"], known["log_bf"]),
        "identifiability": lambda ax: identifiability(ax, replications),
        "stability": lambda ax: stability(ax, replications),
        "information": lambda ax: information(ax, ours["information_gain"], known["information_gain"]),
    }
    for name, experiment in experiments.items():
        figure, ax = plt.subplots(figsize=(5.6, 4), layout="constrained")
        table = experiment(ax)
        print(f"{ax.get_title()}\n{table.to_string(float_format='{:.4g}'.format)}\n", flush=True)
        ax.legend(frameon=False)
        ax.spines[["top", "right"]].set_visible(False)
        figure.savefig(args.output / f"{name}.png", dpi=90)
    print(f"{time.perf_counter() - start:.0f} s, {time.process_time():.0f} s of CPU; the figures are in {args.output}")


if __name__ == "__main__":
    main()
