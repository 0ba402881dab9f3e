"""The lasting and passing parts of a price's movement."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._common._run import running
from ..histories._bars import bar_table
from ..histories._frame import Histories, as_frame, pack
from ..models._source import ModelSource, resolve_source

SHARES = ("lasting", "noise", "pressure")
PARTS = (*SHARES, "reversal")


def attribute(X: Histories, model: ModelSource = None, *, n_jobs: int | None = None) -> pd.DataFrame:
    """How much of each market's movement lasted, and how much was noise or pressure.

    Noise is gone by the next trade, and pressure fades over several. The shares are of the variance of the moves from
    trade to trade. They come from the market's own prices, and with under about 100 trades their intervals are wide.

    Parameters
    ----------
    X : histories
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        Its filter's ``persistence`` centres the prior on how fast pressure fades.
    n_jobs : int, optional

    Returns
    -------
    DataFrame with the index of X
        ``lasting``, ``noise`` and ``pressure``, which sum to 1; the ends of their 90% intervals, such as
        ``lasting_lower`` and ``lasting_upper``; and ``n_trades``. A price that never moved has NaNs.
    """
    core, packed = resolve_source(model).model._core, pack(X)
    with running(n_jobs) as run:
        found = _core.attribute(core, packed.core, run)
    estimates = {name: found[name]["estimate"] for name in SHARES}
    ends = {f"{name}_{end}": found[name][end] for name in SHARES for end in ("lower", "upper")}
    return pd.DataFrame({**estimates, **ends, "n_trades": found["n_trades"].astype(np.int64)}, index=packed.index)


def _parts(moves: NDArray[Any], when: str, prefix: str) -> dict[str, Any]:
    points = {f"{prefix}{name}": 100 * moves[when][name] for name in PARTS}
    lasting, noise, pressure, reversal = np.array(list(points.values())) * np.sign(moves["move"])
    passes = noise + pressure > lasting + reversal
    # A print that lagged a long fall counts as noise, but the move that catches up with the fall turns nothing back.
    turns = (np.diff(np.sign(moves["move"]), prepend=0) != 0) & (np.diff(moves["market"].astype(int), prepend=-1) == 0)
    kind = np.where(passes, np.where(noise >= pressure, 1, 2), np.where(turns & (reversal > lasting), 3, 0))
    return {f"{prefix}kind": pd.Categorical.from_codes(kind, pd.Index(PARTS)), **points}


def attribute_moves(X: Histories, model: ModelSource = None, *, n_jobs: int | None = None) -> pd.DataFrame:
    """What kind each move was, as known at the time and with hindsight, under the model's fair-price filter.

    Parameters
    ----------
    X : histories
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
    n_jobs : int, optional

    Returns
    -------
    DataFrame indexed by market and the ``bar`` at which the move ends
        ``time`` if X has it; the move in ``points``, once quotes are heeded; its expected parts ``lasting``, ``noise``,
        ``pressure`` and ``reversal`` (the undoing of earlier noise and pressure), which sum to it; and its ``kind``:
        the larger of noise and pressure if together they are over half of it, and else the larger of the other two,
        though only a move against the one before it is a reversal. These use nothing after the bar. The same five,
        prefixed ``hindsight_``, use the whole history. Bars with no move have no row.
    """
    core, frame = resolve_source(model).model._core, as_frame(X)
    packed = pack(frame)
    with running(n_jobs) as run:
        moves = _core.attribute_moves(core, packed.core, run)
    table = pd.DataFrame(
        {
            "points": 100 * moves["move"],
            **_parts(moves, "at_the_time", ""),
            **_parts(moves, "in_hindsight", "hindsight_"),
        }
    )
    return bar_table(table, frame, packed.lengths, moves["market"].astype(np.int64), moves["bar"].astype(np.int64))
