"""Who traded, where the trades name their accounts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..histories._optional import moments_in_seconds
from ..moves._concentration import market_rows
from ..moves._traders import FDR, trader_tables
from ._words import counted, percent

_LISTED = 6
#: A smaller share of circular trading is not worth a sentence.
_LEAST_CIRCULAR = 0.05


@dataclass(frozen=True)
class Traders:
    #: The trades in the report's markets. Their ``market_id`` is a position in X, as in the other analyses.
    trades: pd.DataFrame
    #: The two tables of `traders`.
    by_trader: pd.DataFrame
    by_market: pd.DataFrame

    def describe(self) -> dict[str, Any]:
        """What the template needs for the part on all the accounts."""
        accounts, flagged = self.by_trader, self.by_trader[self.by_trader["flagged"]]
        followed, circular = flagged["z_score"] > 0, self.by_market["circular_share"]
        return {
            "n_accounts": len(accounts),
            "n_trades": len(self.trades),
            "has_sizes": "size" in self.trades and self.trades["size"].notna().any(),
            "n_followed": followed.sum(),
            "n_undone": (~followed).sum(),
            "luck": round(1 / FDR),
            "flagged": list(flagged.head(_LISTED).itertuples()),
            "largest": list(accounts.nlargest(_LISTED, "volume").itertuples()),
            "circular": circular[circular >= _LEAST_CIRCULAR].nlargest(_LISTED).to_dict(),
        }

    def in_market(self, row: int) -> str:
        if row not in self.by_market.index or not (market := self.by_market.loc[row].to_dict())["n_traders"]:
            return ""
        sentences = [f"It had {counted(market['n_trades'], 'trade')} by {counted(market['n_traders'], 'account')}."]
        if np.isfinite(gain := market["taker_return"]):
            result = f"{'up' if gain >= 0 else 'down'} {abs(gain):,.1%}"
            sentences.append(f"At the last price, those who started trades are {result} on their stakes.")
        if market["circular_share"] >= _LEAST_CIRCULAR:
            sentences.append(
                f"Of its volume, {percent(market['circular_share'])} only went round among a few accounts."
            )
        return " ".join(sentences)


def judge_traders(trades: pd.DataFrame, table: pd.DataFrame) -> Traders:
    """Fit the trades of the usable markets of `summarise`'s table, as far as their bars go."""
    rows = market_rows(trades, pd.Index(table["id"]))
    ends = moments_in_seconds(table["last_time"])[rows]
    is_kept = (rows >= 0) & table["is_usable"].to_numpy()[rows] & ~(moments_in_seconds(trades["time"]) > ends)
    trades = trades[is_kept].assign(market_id=rows[is_kept])
    if table["event"].notna().any():
        trades["event_id"] = table["event"].to_numpy()[rows[is_kept]]
    return Traders(trades, *trader_tables(trades))
