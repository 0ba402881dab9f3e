"""Does any diagnostic foretell which real prices prove wrong, or get revised? python benchmarks/foresight.py

Each history is cut at five points, and the unfitted diagnostics see only the bars up to the cut.

wrong      (outcome - price)^2 - price (1 - price), whose mean is 0 wherever the price is right
revised    the rank of the size of the price's change over the next ten bars

A figure is the correlation of a diagnostic's rank with one of those, within sets, once the controls are taken out of
both. The first controls are the distance from one half and the volume. The second add the sizes of recent and of all
moves, which anyone can see. Each set counts alike. z is the figure over its standard error, clustered by event.
"""

import numpy as np
import pandas as pd
from real_markets import real_sets

import pmbip
from pmbip import InformationGainAnalyzer, KLGapAnalyzer, StabilityAnalyzer

CUTS = (0.3, 0.45, 0.6, 0.75, 0.9)
AHEAD = 10
DIAGNOSTICS = [
    *("kl_gap", "error_bound", "p_no_lasting_move", "information_gain"),
    *("price_sensitivity", "volume_sensitivity", "largest_influence", "largest_print_influence"),
    *("band_width", "off_fair", "random"),
]
CONTROLS = {"half, volume": ["half", "volume", "recent_volume"]}
CONTROLS["and moves"] = [*CONTROLS["half, volume"], "moves", "recent_moves", "last_move"]


def rows_at(X, y, share, random):
    ends = (share * X["price"].map(len)).astype(int)
    X, y, ends = X[ends >= 3], y[ends >= 3], ends[ends >= 3]
    columns = [name for name in ("price", "volume", "time", "bid", "ask") if name in X]
    cut = np.frompyfunc(lambda cell, end: cell[:end] if np.ndim(cell) else None, 2, 1)
    seen = pd.DataFrame({name: list(cut(X[name].to_numpy(object), ends.to_numpy())) for name in columns})
    kinds = (KLGapAnalyzer, StabilityAnalyzer, InformationGainAnalyzer)
    rows = pd.concat([kind().fit(seen).analyze(seen).drop(columns="status") for kind in kinds], axis=1)
    evidence = pmbip.infer(seen)
    price = np.array([path[-1] for path in seen["price"]])
    later = np.array([path[min(end - 1 + AHEAD, len(path) - 1)] for path, end in zip(X["price"], ends, strict=True)])
    volumes = seen.get("volume", pd.Series([None] * len(seen))).map(lambda cell: [0] if cell is None else cell)
    sizes = seen["price"].map(lambda path: np.abs(np.diff(path)))
    return rows.assign(
        band_width=evidence["fair_upper"] - evidence["fair_lower"],
        off_fair=np.abs(evidence["fair_price"] - price),
        random=random.random(len(X)),
        half=np.abs(price - 0.5),
        volume=volumes.map(np.sum),
        recent_volume=volumes.map(lambda values: np.sum(values[-AHEAD:])),
        moves=sizes.map(np.mean),
        recent_moves=sizes.map(lambda values: values[-AHEAD:].mean()),
        last_move=sizes.map(lambda values: values[-1]),
        wrong=(y.to_numpy() - price) ** 2 - price * (1 - price),
        revised=np.abs(later - price),
        event=X.get("event_id", X.index).to_numpy(),
    )


def partial_correlations(rows, target, controls):
    """For each diagnostic, the correlation and its variance."""
    ranks = rows[[*DIAGNOSTICS, *controls, "revised"]].round(9).rank(pct=True).assign(wrong=rows["wrong"])
    design = np.column_stack([ranks[controls].to_numpy() ** power for power in range(4)])
    values = ranks[[*DIAGNOSTICS, target]].to_numpy()
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    residuals /= np.maximum(np.linalg.norm(residuals, axis=0), 1e-6)
    products = pd.DataFrame(residuals[:, :-1] * residuals[:, -1:], columns=DIAGNOSTICS)
    return products.sum(), ((products - products.mean()).groupby(rows["event"]).sum() ** 2).sum()


def main():
    random = np.random.default_rng(0)
    sets = [pd.concat([rows_at(X, y, share, random) for share in CUTS], ignore_index=True) for _, X, y in real_sets()]
    table = {}
    for target in ("wrong", "revised"):
        for label, controls in CONTROLS.items():
            values, variances = map(
                pd.DataFrame, zip(*(partial_correlations(rows, target, controls) for rows in sets), strict=True)
            )
            table[target, label, "r"] = values.mean()
            table[target, label, "z"] = values.sum() / np.sqrt(variances.sum())
            table[target, label, "sets > 0"] = (values > 0).sum()
    print(f"{len(sets)} sets, {sum(map(len, sets)):,} cuts")
    print(pd.DataFrame(table).round(2).to_string())


if __name__ == "__main__":
    main()
