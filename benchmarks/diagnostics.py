"""The analyzers beside their peers, on one core.

    python benchmarks/diagnostics.py [gap] [analyzers] [scaling] [search] [limit] [report] [cost] [nothing]

gap        kl_gap against the same search in NumPy with SciPy's L-BFGS-B
analyzers  each analyzer against blackjax's evidence, for one history of 100 periods
scaling    each analyzer on short and long histories, under both ready-made models
search     how often the default number of starts misses what eight times as many find
limit      log BF / T on long histories, beside the gap (Theorem 4.2)
report     the time and the size of the HTML report
cost       each analyzer under the default, in units of infer, on simulated and real markets
nothing    the shares of flow and of identifiable markets on real sets, with their outcomes and with coin flips
"""

import sys
import time
import warnings

import numpy as np
from harness import active_histories, best_seconds, pin_to_one_core, run_peer
from real_markets import real_sets
from scipy import optimize, special, stats
from sklearn.frozen import FrozenEstimator

import pmbip
from pmbip import PAPER_THETA, InformationGainAnalyzer, KLGapAnalyzer, LatentTypeModel, StabilityAnalyzer

PAPER = LatentTypeModel.paper()
ANALYZERS = (KLGapAnalyzer, StabilityAnalyzer, InformationGainAnalyzer)
SCALARS = [name for name in PAPER.free_parameters if name != "omega"]


def design(scale):
    return stats.gamma(2, scale=scale).ppf((np.arange(100) + 0.5) / 100)


def numpy_density(x, v, t, sign):
    gates = [w * (1 + v) ** g for w, g in zip(t["omega"], (t["gamma1"], 0, t["gamma3"]), strict=True)]
    scale, nu = t["sigma1"] / np.sqrt(1 + t["kappa1"] * v), t["nu"]
    informed = np.exp(-0.5 * ((x + sign * t["mu1"] * np.expm1(-t["lambda1"] * v)) / scale) ** 2) / scale
    noise = np.exp(-0.5 * (x / t["sigma2"]) ** 2) / t["sigma2"]
    residual = (x + sign * t["mu3"] * (v > t["tau3"])) / t["sigma3"]
    student = (1 + residual**2 / nu) ** (-(nu + 1) / 2) / (np.sqrt(nu) * special.beta(0.5, nu / 2) * t["sigma3"])
    return ((gates[0] * informed + gates[1] * noise) / np.sqrt(2 * np.pi) + gates[2] * student) / sum(gates)


def numpy_gap(volume, starts=32):
    """Over the same unit cube, with 40 nodes a period. Half of the starts have tau3 at its lowest, as kl_gap's do."""
    u = np.linspace(-4.5, 4.5, 40)
    x, v = 0.3 * np.sinh(u), volume[:, None]
    truth = numpy_density(x, v, PAPER_THETA, 1)
    weights = truth * np.cosh(u)
    weights /= weights.sum(axis=1, keepdims=True) * len(volume)
    entropy = (weights * np.log(truth)).sum()
    priors = [PAPER.priors[name] for name in SCALARS]

    def divergence(point):
        theta = {"omega": (point[0], (1 - point[0]) * point[1], (1 - point[0]) * (1 - point[1]))}
        for name, prior, at in zip(SCALARS, priors, point[2:], strict=True):
            geometric = isinstance(prior, pmbip.LogUniform)
            low, high = prior.lower, prior.upper
            theta[name] = low * (high / low) ** at if geometric else low + (high - low) * at
        return entropy - (weights * np.log(numpy_density(x, v, theta, -1) + 1e-300)).sum()

    points = np.random.default_rng(0).random((starts, 2 + len(SCALARS)))
    points[::2, 2 + SCALARS.index("tau3")] = 0
    bounds = [(0, 1)] * points.shape[1]
    return min(optimize.minimize(divergence, point, method="L-BFGS-B", bounds=bounds).fun for point in points)


def gap():
    for scale in (0.5, 2):
        volume = design(scale)
        ours = best_seconds(lambda volume=volume: pmbip.kl_gap(volume, PAPER_THETA, PAPER), 5)
        start = time.process_time()
        theirs = numpy_gap(volume)
        seconds = time.process_time() - start
        print(
            f"volume scale {scale}: kl_gap {pmbip.kl_gap(volume, PAPER_THETA, PAPER).gap:.7f} in {ours * 1e3:.1f} ms, "
            f"NumPy {theirs:.7f} in {seconds:.2f} s: {seconds / ours:.0f} times"
        )


def analyzers():
    X = active_histories(8, 100, seed=41)
    peer = run_peer("blackjax", X).cpu.mean()
    print(f"blackjax: {peer * 1e3:.0f} ms a history")
    for model in (PAPER, LatentTypeModel.market()):
        for kind in ANALYZERS:
            analyzer = kind(model).fit(X)
            seconds = np.mean([best_seconds(lambda a=analyzer, i=i: a.transform(X.iloc[[i]])) for i in X.index])
            print(f"{kind.__name__:24} {model!r:25} {seconds * 1e3:5.1f} ms: 1/{peer / seconds:.0f} of blackjax's")


def scaling():
    for model, longest in ((PAPER, 3), (LatentTypeModel.market(), 5)):
        for periods in (10**power for power in range(1, longest + 1)):
            count = max(1000 // periods, 1)
            X = active_histories(count, periods, seed=42)
            jobs = {"infer": lambda X, model=model: pmbip.infer(X, model)}
            jobs |= {kind.__name__: kind(model).fit(X).transform for kind in ANALYZERS}
            costs = {name: best_seconds(lambda job=job, X=X: job(X), 1) / count for name, job in jobs.items()}
            print(
                repr(model), f"T={periods}:", ", ".join(f"{name} {cost * 1e3:.2f} ms" for name, cost in costs.items())
            )


def search():
    draws, random = PAPER.sample_prior(100, random_state=43), np.random.default_rng(43)
    excess = []
    for i in range(100):
        case = (random.gamma(2, (0.5, 2)[i % 2], 100), {name: values[i] for name, values in draws.items()}, PAPER)
        best = pmbip.kl_gap(*case, n_starts=1024, random_state=1).gap
        if best > 1e-5:  # The search runs in single precision, and resolves about 1e-6.
            excess += [pmbip.kl_gap(*case, random_state=seed).gap / best - 1 for seed in (0, 2)]
    print(f"of {len(excess)} searches, {np.sum(np.array(excess) > 0.01)} miss by over 1%; worst {max(excess):.0%}")


def limit():
    found = pmbip.kl_gap(design(2), PAPER_THETA, PAPER)
    print(f"gap {found.gap:.5f}, KL at the truth {found.kl_at_truth:.5f}")
    for count, periods in ((16, 1000), (16, 5000), (6, 20_000)):
        X, y = pmbip.simulate(count, volume=np.resize(design(2), periods), random_state=44)
        table = pmbip.infer(X, PAPER)
        rates = (2 * y - 1) * table.log_bf / periods
        print(
            f"T={periods}: log BF / T = {rates.mean():.5f} +- {rates.sem():.5f}", table.status.value_counts().to_dict()
        )


def report():
    for count in (1, 1000, 5000):
        X, _ = pmbip.simulate(count, 100, model=LatentTypeModel.market(), random_state=45)
        seconds = best_seconds(lambda X=X: pmbip.render_report(X), 2)
        print(f"{count} markets: {seconds:.2f} s, {len(pmbip.render_report(X).encode()) / 1e3:.0f} kB")


def cost():
    shapes = ((20_000, 10), (3000, 100), (300, 1000), (1, 100_000))
    cases = {f"{count} x {periods}": active_histories(count, periods, seed=46) for count, periods in shapes}
    for name, X in (cases | {name: X for name, X, _ in real_sets()}).items():
        unit = best_seconds(lambda X=X: pmbip.infer(X, n_jobs=1))
        jobs = {kind.__name__: kind(n_jobs=1).fit(X[:1]).analyze for kind in ANALYZERS}
        costs = {kind: best_seconds(lambda job=job, X=X: job(X), 2) / unit for kind, job in jobs.items()}
        print(f"{name:30} infer {unit * 1e3:5.1f} ms;", ", ".join(f"{kind} {x:4.1f}" for kind, x in costs.items()))


def nothing():
    random = np.random.default_rng(47)
    for name, X, y in real_sets():
        print(f"{name:30} unfitted {KLGapAnalyzer().fit(X).analyze(X).identifiable.mean():.2f} identifiable", end="")
        for label, outcomes in (("outcomes", y), ("coin flips", random.integers(0, 2, len(y)))):
            with warnings.catch_warnings(action="ignore"):
                estimator = pmbip.MarketOutcomeEstimator().fit(X, outcomes)
            flow = estimator.types_[["informed", "adversarial"]].to_numpy().sum()
            share = KLGapAnalyzer(estimator=FrozenEstimator(estimator)).fit(X).analyze(X).identifiable.mean()
            print(f"; {label}: flow {flow:.2f}, {share:.2f} identifiable", end="")
        print()


if __name__ == "__main__":
    pin_to_one_core()
    parts = {part.__name__: part for part in (gap, analyzers, scaling, search, limit, report, cost, nothing)}
    for name in sys.argv[1:] or parts:
        parts[name]()
