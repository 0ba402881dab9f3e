"""The events of live markets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Floats, Integers
from .._common._run import running
from ._contracts import KINDS, Contracts, contracts_of
from ._distribution import distribution_table, summary_table

_COLUMNS = ["event_id", "event_kind", "lower", "upper"]


@dataclass(frozen=True)
class LiveEvents:
    """Each market's contract and the times of its first and last bars, by position. Empty until one has a kind."""

    rows: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_COLUMNS))
    times: Floats = field(default_factory=lambda: np.empty((0, 2)))

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    def adding(self, known: int, first_rows: pd.DataFrame) -> Self:
        """With new markets after the `known` ones, as described by the first row of each."""
        added = contracts_of(first_rows)
        if added is None and not self:
            return self
        parts, total = [self.rows] if self else [], known + len(first_rows)
        if added is not None:
            ids = np.append(added.labels.map(str), "")[added.codes]
            columns = (ids, np.take(KINDS, added.kinds), added.lower, added.upper)
            parts.append(pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)), index=range(known, total)))
        rows = pd.concat(parts).reindex(range(total))
        times = np.vstack([self.times, np.full((total - len(self.times), 2), np.nan)])
        grown = type(self)(rows, times)
        _ = grown._contracts  # An event may have grown too large.
        return grown

    def note_times(self, positions: Integers, bars: _core.Histories, known: int) -> None:
        """Takes the times of bars that have been accepted. Markets past the `known` ones begin with them."""
        clocks = _core.clocks_of(bars)
        is_new = positions >= known
        self.times[positions[is_new], 0] = clocks["first"][is_new]
        self.times[positions, 1] = np.fmax(self.times[positions, 1], clocks["last"])

    def without(self, positions: Integers) -> Self:
        if not self:
            return self
        return type(self)(self.rows.drop(positions).reset_index(drop=True), np.delete(self.times, positions, axis=0))

    @cached_property
    def _contracts(self) -> Contracts | None:
        return contracts_of(self.rows)

    def read_together(
        self, live: _core.LiveMarkets, positions: Integers, forecaster: _core.Forecaster | None, n_jobs: int | None
    ) -> tuple[NDArray[Any], Floats] | None:
        """These markets' Evidence and their forecasts' log-odds, or None if every market is read alone."""
        if not self or (contracts := self._contracts) is None or (forecaster and forecaster.siblings is None):
            return None
        is_needed = np.isin(contracts.codes, contracts.codes[positions]) & (contracts.kinds > 0)
        is_needed[positions] = True
        needed = np.flatnonzero(is_needed)
        records = live.evidence(needed)
        chosen = (values[needed] for values in (contracts.codes, contracts.kinds, contracts.lower, contracts.upper))
        events = _core.Events(_core.Contracts(*chosen), forecaster)
        with running(n_jobs) as run:
            log_odds, contradicted = events.read_together(self._clocks(live, needed), records, run)
        contracts.warn(needed[contradicted].tolist())
        wanted = np.searchsorted(needed, positions)
        return records[wanted], log_odds[wanted]

    def distribution(
        self, live: _core.LiveMarkets, ids: "pd.Index[Any]", forecaster: _core.Forecaster | None, n_jobs: int | None
    ) -> pd.DataFrame:
        contracts, clocks, records = self._everything(live)
        with running(n_jobs) as run:
            rows, contradicted = _core.Events(contracts.core, forecaster).distribution(clocks, records, run)
        contracts.warn(contradicted)
        return distribution_table(rows, ids, contracts)

    def summary(
        self,
        live: _core.LiveMarkets,
        quantiles: Sequence[float],
        forecaster: _core.Forecaster | None,
        n_jobs: int | None,
    ) -> pd.DataFrame:
        contracts, clocks, records = self._everything(live)
        levels = np.append(0.5, np.asarray(quantiles, float))
        with running(n_jobs) as run:
            rows, values, contradicted = _core.Events(contracts.core, forecaster).summary(clocks, records, levels, run)
        contracts.warn(contradicted)
        return summary_table(rows, values, levels, None, contracts)

    def _everything(self, live: _core.LiveMarkets) -> tuple[Contracts, NDArray[Any], NDArray[Any]]:
        """Every market's contract, clock and own Evidence."""
        if not self or self._contracts is None:
            raise ValueError("no live market has an event_kind; give event_id and event_kind with a market's first bar")
        positions = np.arange(len(self.rows))
        return self._contracts, self._clocks(live, positions), live.evidence(positions)

    def _clocks(self, live: _core.LiveMarkets, positions: Integers) -> NDArray[Any]:
        clocks = np.empty(len(positions), [("first", float), ("last", float), ("bars", np.uint64)])
        (clocks["first"], clocks["last"]), clocks["bars"] = self.times[positions].T, live.n_bars(positions)
        return clocks

    def to_notes(self) -> dict[str, Any]:
        """As JSON holds it, with text for the numbers, since JSON has no NaN."""
        numbers = np.column_stack([self.rows[_COLUMNS[2:]].to_numpy(float), self.times])
        return {
            "names": self.rows[_COLUMNS[:2]].fillna("").to_numpy().tolist(),
            "numbers": numbers.astype(str).tolist(),
        }

    @classmethod
    def from_notes(cls, notes: dict[str, Any] | None, markets: int) -> Self:
        if not notes or not notes.get("names"):
            return cls()
        numbers = np.array(notes.get("numbers"), float).reshape(markets, 4)
        rows = pd.DataFrame(notes["names"], columns=_COLUMNS[:2]).assign(lower=numbers[:, 0], upper=numbers[:, 1])
        return cls(rows, numbers[:, 2:])
