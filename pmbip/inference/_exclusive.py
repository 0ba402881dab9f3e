"""Events with several exclusive outcomes (section 6)."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._arrays import market_at
from ..histories._labels import event_codes, one_for_each


def normalize_exclusive(probability: ArrayLike, event: ArrayLike | None = None) -> "pd.Series[Any]":
    """Probabilities that sum to one over contracts of which exactly one resolves YES.

    Each event's log-odds get one common shift. That is the coherent forecast nearest to the given ones in
    Kullback-Leibler divergence. Unlike division by the sum, it does not drag a clear favourite down.

    Parameters
    ----------
    probability : array-like of shape (n_contracts,)
        Each contract's own probability of YES, such as the column ``probability`` of `evidence`.
    event : array-like of shape (n_contracts,), optional
        Which contracts belong together; by default all of them. Every outcome of an event must be present, and no
        two may win together, as nested strikes can, so a total under 0.5 or far over 1 is refused. A contract whose
        event is missing keeps its probability.

    Returns
    -------
    Series, with the index of `probability` if it has one

    Examples
    --------
    >>> normalize_exclusive([0.6, 0.6], ["final", "final"]).round(2).tolist()
    [0.5, 0.5]
    """
    frame = pd.DataFrame(
        {"probability": probability if isinstance(probability, pd.Series) else np.asarray(probability)}
    )
    values = frame["probability"].to_numpy(float, copy=True, na_value=np.nan)
    labels = np.zeros(len(frame)) if event is None else one_for_each(frame, event, "event")
    if (bad := ~((values >= 0) & (values <= 1))).any():
        raise ValueError(f"{market_at(frame.index, bad)}: a probability must lie in [0, 1], not {values[bad][0]}")
    grouped = ~pd.isna(labels)
    codes = event_codes(labels[grouped])
    if (alone := np.bincount(codes)[codes] == 1).any():
        raise ValueError(
            f"{market_at(frame.index[grouped], alone)} is the only contract of its event, which would make it "
            "certain; pass the event's other outcomes too, or give this contract no event"
        )
    if implausible := _core.implausible_totals(values[grouped], codes):
        position = int(np.flatnonzero(codes == implausible[0])[0])
        total = values[grouped][codes == implausible[0]].sum()
        name = "the event" if event is None else f"event {labels[grouped].tolist()[position]!r}"
        cause = "several can win, as nested strikes can" if total > 1 else "some of its outcomes are missing"
        raise ValueError(
            f"the probabilities of {name} sum to {total:.2f}, so {cause}; give X an event_kind, and pmbip.infer "
            "handles both"
        )
    values[grouped] = _core.normalize_exclusive(values[grouped], codes)
    return pd.Series(values, index=frame.index, name="probability")
