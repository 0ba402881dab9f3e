"""Trade on held-out forecasts at the quotes, and see what is left after costs."""

from typing import Any

import numpy as np
import pandas as pd

from ..forecast._costs import price_trades
from ._design import Design
from ._scores import Interval, Sample
from ._verdict import Evidence, counted, lacking, shortage, summary_row

#: A smaller profit on a contract is not worth a claim.
_LEAST_PROFIT = 0.001


def make_trades(rows: pd.DataFrame, design: Design) -> pd.DataFrame:
    """One contract in each market, at the first cut with an edge, held to its resolution."""
    rows = rows[rows["repeat"] == 0].assign(**{name: np.nan for name in ("bid", "ask") if name not in rows})
    offers = price_trades(rows["model"].to_numpy(), rows, design.fee, design.spread)
    chosen = np.flatnonzero(offers["edge"] > design.min_edge)
    chosen = chosen[~rows["row"].iloc[chosen].duplicated().to_numpy()]
    rows, offers = rows.iloc[chosen], offers.iloc[chosen]
    buys = offers["side"].to_numpy() == "buy"
    cost = np.where(buys, offers["ask"], 1 - offers["bid"])
    payout = np.where(buys, rows["outcome"], 1 - rows["outcome"])
    fee = design.fee.charge(cost, payout)
    trades = rows.filter(["horizon", "row", "event", "event_id", "cluster", "time"]).assign(
        side=offers["side"].to_numpy(),
        assumed=offers["assumed"].to_numpy(),
        cost=cost,
        fee=fee,
        payout=payout,
        claimed=offers["edge"].to_numpy(),
        realised=payout - cost - fee,
    )
    return trades.sort_values("time" if "time" in trades else "row", kind="stable")


def summarise(trades: pd.DataFrame, forward: pd.DataFrame | None, design: Design) -> dict[str, Any]:
    """A row of ``profit``. The null is that each trade pays just often enough to break even."""
    if trades.empty:
        return {
            "n_trades": 0,
            "n_assumed": 0,
            "claimed": np.nan,
            **Interval(*[np.nan] * 3).columns("realised"),
            "finding": "no_trades",
        }
    sample, cost = Sample(trades), trades["cost"].to_numpy()
    payout, stakes = trades["payout"].to_numpy(), np.ones(len(trades))
    on_loss, on_win = design.fee.charge(cost, 0), design.fee.charge(cost, 1)
    even = (cost + on_loss) / (1 - on_win + on_loss)
    realised = sample.mean(trades["realised"].to_numpy(), sample.unseen_upsets(stakes, even))
    later = np.nan if forward is None else float(forward["realised"].mean())
    p_values = sample.p_value(stakes, even, payout), sample.p_value(-stakes, even, payout)
    # A profit that no forward trade repeats has not held.
    held = 0.0 if forward is not None and forward.empty else later
    claimed = float(trades["claimed"].mean())
    evidence = Evidence(realised, *p_values, sample.expected_upsets(even), held, _LEAST_PROFIT, claimed)
    counts = {"n_trades": len(trades), "n_assumed": int(trades["assumed"].sum()), "claimed": claimed}
    return counts | realised.columns("realised") | {"forward_realised": later} | summary_row(sample, evidence, design)


def sentences(row: Any, has_quotes: bool, design: Design) -> list[str]:
    if not has_quotes and design.spread is None:
        return ["There are no quotes to trade at. Give spread=0.02 to assume a spread of two cents."]
    costs = f"the spread and {design.fee}" if design.fee.rate else "the spread, with no fee"
    if row["n_trades"] == 0:
        assumed = "" if has_quotes else f" The spread of {100 * (design.spread or 0):g}c is assumed."
        return [f"No forecast has an edge after {costs}.{assumed}"]
    interval = f" ({100 * row['realised_lower']:+.1f} to {100 * row['realised_upper']:+.1f})"
    found = [
        f"After {costs}: {counted(row['n_trades'], 'trade')}, which claimed {100 * row['claimed']:+.1f}c a contract "
        f"and realised {100 * row['realised']:+.1f}c{'' if lacking(row, design.unit) else interval}."
    ]
    finding = {
        "better": "The edge would survive these costs." if row["n_assumed"] else "The edge survives costs.",
        "worse": "The trades lose money.",
        "unclear": "That is not clearly different from breaking even.",
        "negligible": "That is too little to matter.",
        "not_forward": "The profit does not hold forward in time.",
        "lookahead": "That cannot be trusted without a true event_time.",
    }.get(row["finding"], f"There are too few {lacking(row, design.unit)} to judge that.")
    found.append(finding + shortage(row, design.unit))
    if row["n_assumed"]:
        found.append(
            f"A spread of {100 * (design.spread or 0):g}c around the last price is assumed for "
            f"{counted(row['n_assumed'], 'trade')}. Nothing shows that those prices were on offer."
        )
    return found
