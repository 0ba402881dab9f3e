"""Which markets train and which are scored. An event is never on both sides."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from .._common._arrays import Integers

Fold: TypeAlias = tuple[Integers, Integers]


def event_folds(events: Integers, n_splits: int, random: np.random.Generator) -> Iterator[Fold]:
    """Events dealt at random into folds, each scored after a fit on the others."""
    known, events = np.unique(events, return_inverse=True)
    if len(known) < n_splits:
        raise ValueError(
            f"{n_splits} folds need at least {n_splits} events, but there are {len(known)}; lower n_splits"
        )
    folds = (random.permutation(len(known)) % n_splits)[events]
    for fold in range(n_splits):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def forward_folds(events: Integers, n_splits: int, ends: Integers, made_at: Integers) -> Iterator[Fold]:
    """Events in time order, in n_splits + 1 blocks. Each block after the first is scored after a fit on the events
    that had ended before its first forecast was made. Events that end together stay in one block."""
    known, events = np.unique(events, return_inverse=True)
    event_ends = np.full(len(known), np.iinfo(np.int64).min)
    np.maximum.at(event_ends, events, ends)
    ends = event_ends[events]
    blocks = np.searchsorted(np.sort(event_ends), ends, side="right") * (n_splits + 1) - 1
    blocks //= len(known)
    for block in np.unique(blocks)[1:]:
        test = np.flatnonzero(blocks == block)
        yield np.flatnonzero((blocks < block) & (ends < made_at[test].min())), test
