"""Trade on held-out forecasts at the quotes, and see what is left after costs."""

from typing import Any

import numpy as np
import pandas as pd

from ..forecast._costs import Fees, price_trades
from ._design import Design
from ._scores import Sample
from ._verdict import Evidence, counted, lacking, shortage, summary_row

#: A smaller profit on a contract is not worth a claim.
_LEAST_PROFIT = 0.001


def _fees(rows: pd.DataFrame, design: Design) -> Fees:
    if isinstance(design.fee, Fees):
        return design.fee.take(rows["row"].to_numpy())
    return Fees((design.fee,), (str(design.fee),), np.zeros(len(rows), np.int64))


def make_trades(rows: pd.DataFrame, design: Design) -> pd.DataFrame:
    """One contract in each market, at the first cut with an edge, held to its resolution."""
    rows = rows[rows["repeat"] == 0].assign(**{name: np.nan for name in ("bid", "ask") if name not in rows})
    offers = price_trades(rows["model"].to_numpy(), rows, _fees(rows, design), design.spread)
    chosen = np.flatnonzero(offers["edge"] > design.min_edge)
    chosen = chosen[~rows["row"].iloc[chosen].duplicated().to_numpy()]
    rows, offers = rows.iloc[chosen], offers.iloc[chosen]
    buys = offers["side"].to_numpy() == "buy"
    cost = np.where(buys, offers["ask"], 1 - offers["bid"])
    payout = np.where(buys, rows["outcome"], 1 - rows["outcome"])
    fee = _fees(rows, design).charge(cost, payout)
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
        unknown = dict.fromkeys(("claimed", "realised", "realised_lower", "realised_upper"), np.nan)
        return {"n_trades": 0, "n_assumed": 0, **unknown, "finding": "no_trades"}
    sample, cost = Sample(trades), trades["cost"].to_numpy()
    payout, stakes = trades["payout"].to_numpy(), np.ones(len(trades))
    on_loss, on_win = (_fees(trades, design).charge(cost, pays) for pays in (0, 1))
    even = (cost + on_loss) / (1 - on_win + on_loss)
    realised = sample.mean(trades["realised"].to_numpy(), sample.unseen_upsets(stakes, even))
    later = np.nan if forward is None else float(forward["realised"].mean())
    # A profit that no forward trade repeats has not held.
    held = 0.0 if forward is not None and forward.empty else later
    claimed = float(trades["claimed"].mean())
    evidence = Evidence(
        realised, sample.p_value(stakes, even, payout), sample.expected_upsets(even), held, _LEAST_PROFIT
    )
    counts = {"n_trades": len(trades), "n_assumed": int(trades["assumed"].sum()), "claimed": claimed}
    row = counts | realised.columns("realised") | {"forward_realised": later} | summary_row(sample, evidence, design)
    if row["finding"] == "better" and row["n_assumed"]:
        quoted = summarise(
            trades[~trades["assumed"]], None if forward is None else forward[~forward["assumed"]], design
        )
        row["finding"] = "better" if quoted["finding"] == "better" else "assumed_spread"
    return row


def sentences(row: Any, forecasts: pd.DataFrame, design: Design) -> list[str]:
    has_quotes = bool(forecasts.filter(["bid", "ask"]).notna().any(axis=None))
    if not has_quotes and design.spread is None:
        return [
            "There are no quotes to trade at, or none that is fresh. Give spread=0.02 to assume a spread of two cents."
        ]
    costs = f"the spread and {_fees(forecasts, design)}"
    if row["n_trades"] == 0:
        assumed = "" if has_quotes else f" The spread of {100 * (design.spread or 0):g}c is assumed."
        return [f"No forecast has an edge after {costs}.{assumed}"]
    interval = f" ({100 * row['realised_lower']:+.1f} to {100 * row['realised_upper']:+.1f})"
    found = [
        f"After {costs}: {counted(row['n_trades'], 'trade')}, which claimed {100 * row['claimed']:+.1f}c a contract "
        f"and realised {100 * row['realised']:+.1f}c{'' if lacking(row, design.unit) else interval}."
    ]
    finding = {
        "better": "The edge survives costs.",
        "worse": "The trades lose money.",
        "unclear": "That is not clearly different from breaking even.",
        "unconfirmed": "That profit may be luck.",
        "negligible": "That is too little to matter.",
        "not_forward": "The profit does not hold forward in time.",
        "lookahead": "That cannot be trusted, as the horizon was placed with hindsight.",
        "assumed_spread": "That profit rests on an assumed spread, so it is no finding.",
    }.get(row["finding"], f"There are too few {lacking(row, design.unit)} to judge that.")
    found.append(finding + shortage(row, design.unit))
    if row["n_assumed"]:
        found.append(
            f"A spread of {100 * (design.spread or 0):g}c around the last price is assumed for "
            f"{counted(row['n_assumed'], 'trade')}. Nothing shows that those prices were on offer."
        )
    return found
