"""How well implied distributions recover a known law from prices in cents, with floors and far strikes.

Run `python benchmarks/quantities.py`. Errors are in true standard deviations, over events whose centre is drawn anew.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import pmbip

LAWS = {
    "normal": stats.norm(),
    "logistic": stats.logistic(),
    "gamma(9)": stats.gamma(9),
    "Gumbel": stats.gumbel_l(),
    "Student's t(8)": stats.t(8),
}
#: The strikes, in standard deviations.
STRIKES = {
    "dense": np.arange(-12, 12.1, 0.25),
    "usual": np.arange(-3.2, 3.3, 0.8),
    "far": np.r_[-20, np.arange(-3.2, 3.3, 0.8), 16, 48],
    "short": np.arange(-2, 2.1, 0.5),
}


def simulate(law, strikes, is_ladder, on_grid, n_events, seed=0, noise=0.05, bars=12):
    """Returns X, and each event's true mean, standard deviation and realised value.

    On a grid the quantity is rounded to the usual gap between strikes. Prints have noise in log-odds, and are rounded
    to cents from 1 to 99.
    """
    random = np.random.default_rng(seed)
    step = np.median(np.diff(strikes)).round(9)
    edges = strikes + on_grid * step / 2
    bounds = {"lower": strikes} if is_ladder else {"lower": np.r_[np.nan, strikes], "upper": np.r_[strikes, np.nan]}
    centres = random.uniform(-0.4, 0.4, (n_events, 1))

    def cdf(x):
        return law.cdf(law.mean() + law.std() * (x - centres))

    truth = (1 - cdf(edges) if is_ladder else np.diff(cdf(np.r_[-np.inf, edges, np.inf]))).clip(1e-9, 1 - 1e-9).ravel()
    prints = stats.logistic.cdf(stats.logistic.ppf(truth)[:, None] + random.normal(0, noise, (len(truth), bars)))
    X = pd.DataFrame({name: np.tile(values, n_events) for name, values in bounds.items()})
    X = X.assign(price=list(prints.round(2).clip(0.01, 0.99)), volume=[np.full(bars, 100.0)] * len(X))
    X = X.assign(event_id=X.index // len(bounds["lower"]), event_kind="nested" if is_ladder else "exclusive")
    realised = centres[:, 0] + (law.rvs(n_events, random_state=random) - law.mean()) / law.std()
    if not on_grid:
        return X, pd.DataFrame({"mean": centres[:, 0], "sd": 1.0, "realised": realised})
    values = step * np.arange(-200, 201)
    masses = cdf(values + step / 2) - cdf(values - step / 2)
    mean = masses @ values
    truths = {"mean": mean, "sd": np.sqrt(masses @ values**2 - mean**2), "realised": step * np.round(realised / step)}
    return X.assign(step=step), pd.DataFrame(truths)


def measure(X, truth):
    found = pmbip.event_summary(X, realised=truth["realised"])
    mean_errors, sd_errors = abs(found["mean"] - truth["mean"]) / truth["sd"], abs(found["sd"] / truth["sd"] - 1)
    return {
        "mean within 0.05": (mean_errors < 0.05).mean(),
        "worst mean": mean_errors.max(),
        "sd within 10%": (sd_errors < 0.1).mean(),
        "worst sd": sd_errors.max(),
        "PIT's p": stats.kstest(found["pit"], "uniform").pvalue,
    }


if __name__ == "__main__":
    rows = {}
    for seed, (law, strikes, shape, grid) in enumerate(product(LAWS, STRIKES, ("ladder", "brackets"), (False, True))):
        rows[law, strikes, shape, grid] = measure(
            *simulate(LAWS[law], STRIKES[strikes], shape == "ladder", grid, 300, seed)
        )
    table = pd.DataFrame(rows).T.rename_axis(["law", "strikes", "shape", "on a grid"])
    print(table.round(3).to_string())
    ways = {name: "max" if name.startswith("worst") else "mean" for name in table.columns[:-1]}
    print(table.groupby(["shape", "law"], sort=False).agg(ways).round(3).to_string())
    print("Uniformity of the PIT's p-values: p =", stats.kstest(table["PIT's p"], "uniform").pvalue.round(3))
