"""How a backtest was run, as far as that bears on what it may claim."""

from dataclasses import dataclass
from typing import Any

from .._common._pickles import public
from ..forecast._costs import KALSHI, Fee, Fees


@public
@dataclass(frozen=True)
class _BacktestDesign:
    #: What is taken as independent: "day" or "event".
    unit: str = "event"
    #: Whether the horizons are cuts along each history, to be scored together.
    is_along: bool = False
    is_forward: bool = False
    folds_share_a_day: bool = False
    #: Whether the cuts lie after ``event_time``.
    is_after: bool = False
    #: Whether the cuts were placed with some knowledge of what came later. No gain is then a win.
    has_hindsight: bool = False
    notes: tuple[str, ...] = ()
    #: One for all markets, or one for each row of X.
    fee: Fee | Fees = KALSHI
    spread: float | None = None
    min_edge: float = 0.0

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "ends_depend_on_outcomes" in state:  # Of an earlier release.
            state["has_hindsight"] = state.pop("ends_depend_on_outcomes") or bool(state["notes"])
        vars(self).update(state)


Design = _BacktestDesign
