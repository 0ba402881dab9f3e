"""How a backtest was run, as far as that bears on what it may claim."""

from dataclasses import dataclass

from .._common._pickles import public
from ..forecast._costs import KALSHI, Fee


@public
@dataclass(frozen=True)
class _BacktestDesign:
    #: What is taken as independent: "day" or "event".
    unit: str = "event"
    #: Whether the horizons are cuts along each history, to be scored together.
    is_along: bool = False
    is_forward: bool = False
    folds_share_a_day: bool = False
    ends_depend_on_outcomes: bool = False
    #: What was cut for looking decided.
    notes: tuple[str, ...] = ()
    fee: Fee = KALSHI
    spread: float | None = None
    min_edge: float = 0.0

    @property
    def has_hindsight(self) -> bool:
        """Whether the cuts were placed with some knowledge of what came later. No gain is then a win."""
        return self.ends_depend_on_outcomes or bool(self.notes)


Design = _BacktestDesign
