"""The posteriors of many live markets."""

import json
import os
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._common._arrays import Integers, market_at, sigmoid
from .._common._atomic import atomic_write
from .._common._pickles import public
from .._common._run import RandomState, running
from ..events._distribution import QUANTILES
from ..events._live import LiveEvents
from ..histories._frame import OutcomePrior, Packed
from ..histories._updates import read_update
from ..models._model import LatentTypeModel
from ..models._source import ModelSource, Source, resolve_source
from ._infer import N_PARTICLES, evidence_table, make_options

_NO_HISTORIES = _core.Histories(0, {}, None, None)


@public
class LiveMarkets:
    """Follow many live markets. One call takes new bars for any of them.

    Under the default model, fitted or not, a market takes about 300 bytes whatever its age. Under a model with free
    parameters each one keeps its history and runs Algorithm 1. An update that is rejected or interrupted changes
    nothing. Threads may share one.

    Parameters
    ----------
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        ``LatentTypeModel.market()`` by default. Refitting the estimator later has no effect here.
    outcome_prior : "first_price", a probability or the name of a column, optional
        By default the estimator's, or the first price. A column is read in a market's first update.
    n_particles, n_jobs, random_state
        As for `infer`.

    Examples
    --------
    >>> live = LiveMarkets().update({"market_id": ["a", "b"], "price": [0.40, 0.81], "volume": [10, 4]})
    >>> live.update({"market_id": ["b"], "price": [0.85], "volume": [30]}).n_bars.to_dict()
    {'a': 1, 'b': 2}
    """

    def __init__(
        self,
        model: ModelSource = None,
        *,
        outcome_prior: OutcomePrior | None = None,
        n_particles: int = N_PARTICLES,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        source = resolve_source(model, outcome_prior)
        options = make_options("smc", n_particles=n_particles, random_state=random_state)
        self._adopt(_core.LiveMarkets(source.model._core, options), source, pd.Index([]), n_jobs)

    def _adopt(self, core: _core.LiveMarkets, source: Source, ids: "pd.Index[Any]", n_jobs: int | None) -> None:
        self._core, self._source, self.n_jobs = core, source, n_jobs
        self._ids = ids.rename("market_id")
        self._events = LiveEvents()
        # Updates release the GIL. Re-entrant, because a signal handler may read or save the markets during one.
        self._lock = threading.RLock()

    def update(self, frame: Any) -> Self:
        """Take new bars, all or none. A market that is not yet known starts with its first one.

        Parameters
        ----------
        frame : pandas or polars frame, Arrow table or dict of columns
            A row for each bar, with ``market_id`` as a column or as the index, and ``price`` or ``log_odds``.
            ``volume`` (traded since the bar before), ``bid``, ``ask``, ``time`` and the model's covariates are read if
            they are there. A market's rows must be in order. To catch up, pass histories: a row for each market,
            with lists. ``event_id``, ``event_kind``, ``lower`` and ``upper`` are read in a market's first row, and its
            results are then read together with its siblings'.
        """
        with self._lock:
            update = read_update(frame, self._ids, self._source.outcome_prior, self.model._columns)
            known = len(self._ids)
            events = self._events if update.new_rows is None else self._events.adding(known, update.new_rows)
            try:
                self._core.add(_texts(update.new_ids), update.new_priors)
                with running(self.n_jobs) as run:
                    fault = self._core.update(update.positions, update.bars, run)
                ids = self._ids.append(update.new_ids) if known else update.new_ids
                if fault:
                    raise ValueError(f"{market_at(ids, [update.positions[fault[0]]])}: {fault[1]}")
            except BaseException:
                self._core.remove(np.arange(known, len(self._core)))
                raise
            if len(update.new_ids):
                self._ids = ids.rename("market_id")
            if events:
                events.note_times(update.positions, update.bars, known)
                self._events = events
        return self

    def remove(self, markets: Iterable[Any]) -> Self:
        """Forget these markets, as when they have closed."""
        with self._lock:
            positions = self._positions(markets)
            self._core.remove(positions)
            self._ids = self._ids.delete(positions)
            self._events = self._events.without(positions)
        return self

    @property
    def model(self) -> LatentTypeModel:
        """The model; an estimator's has what it learnt."""
        return self._source.model

    @property
    def n_bars(self) -> "pd.Series[int]":
        """The bars that each market has taken."""
        with self._lock:
            return pd.Series(self._core.n_bars(self._positions(None)), self._ids, name="n_bars")

    @property
    def posterior(self) -> "pd.Series[float]":
        """Each market's probability of YES, equation (7)."""
        return self.evidence()["posterior"]

    @property
    def probability(self) -> "pd.Series[float]":
        """The fitted estimator's forecast for each market; from a plain model, the posterior."""
        table = self.evidence()
        return table.get("probability", table["posterior"])

    def evidence(self, markets: Iterable[Any] | None = None) -> pd.DataFrame:
        """The table of `infer`, or of the estimator's ``evidence``, for these markets or for all."""
        with self._lock:
            positions = self._positions(markets)
            forecaster = self._source.forecaster
            joint = self._events.read_together(self._core, positions, forecaster, self.n_jobs)
            records: NDArray[Any] = self._core.evidence(positions) if joint is None else joint[0]
            ids = self._ids if markets is None else self._ids[positions]
        table = evidence_table(records, Packed(_NO_HISTORIES, ids, np.empty(0, np.int64), {}), self.model)
        if forecaster is not None and joint is not None:
            table.insert(0, "probability", sigmoid(joint[1]))
        elif forecaster is not None:
            table.insert(
                0, "probability", _core.forecast(forecaster, records["posterior_log_odds"], records["last_log_odds"])
            )
        return table

    def event_distribution(self) -> pd.DataFrame:
        """The table of `pmbip.event_distribution`, now. Event ids are text, and dated strikes are in seconds."""
        with self._lock:
            return self._events.distribution(self._core, self._ids, self._source.forecaster, self.n_jobs)

    def event_summary(self, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
        """The table of `pmbip.event_summary`, now, in the same terms and without ``time``."""
        with self._lock:
            return self._events.summary(self._core, quantiles, self._source.forecaster, self.n_jobs)

    def _positions(self, markets: Iterable[Any] | None) -> Integers:
        if markets is None:
            return np.arange(len(self._ids))
        wanted = pd.Index([markets] if isinstance(markets, str) else list(markets))
        positions = self._ids.get_indexer(wanted).astype(np.int64)
        if (positions < 0).any():
            raise KeyError(f"{market_at(wanted, positions < 0)} is not being followed")
        return positions

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state, which `load` and the C++ ``LiveMarkets::from_bytes`` read. The file holds no code."""
        with atomic_write(path) as stream:
            stream.write(self.__getstate__()[0])

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, n_jobs: int | None = None) -> Self:
        """Resume exactly where `save` left off. A damaged or newer file raises ValueError."""
        live = cls.__new__(cls)
        try:
            live.__setstate__((Path(path).read_bytes(), n_jobs))
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None
        return live

    def __getstate__(self) -> tuple[bytes, int | None]:
        forecaster = self._source.forecaster
        with self._lock:
            self._core.notes = json.dumps(
                {
                    "forecaster": forecaster and forecaster.to_json(),
                    "outcome_prior": self._source.outcome_prior,
                    "integer_ids": self._ids.dtype.kind in "iu",
                    "events": self._events.to_notes(),
                },
                default=float,
            )
            return self._core.to_bytes(), self.n_jobs

    def __setstate__(self, state: tuple[bytes, int | None]) -> None:
        core = _core.LiveMarkets.from_bytes(state[0])
        try:
            notes = json.loads(core.notes or "{}")  # C++ writes none.
            forecaster = notes.get("forecaster") and _core.Forecaster.from_json(notes["forecaster"])
            source = Source(LatentTypeModel._wrap(core.model), notes.get("outcome_prior", "first_price"), forecaster)
            ids = pd.Index(list(map(int, core.ids)) if notes.get("integer_ids") else core.ids)
            events = LiveEvents.from_notes(notes.get("events"), len(ids))
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"the saved markets are damaged: their notes cannot be right ({error})") from None
        self._adopt(core, source, ids, state[1])
        self._events = events

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, market: Any) -> bool:
        return market in self._ids

    def __repr__(self) -> str:
        return f"<LiveMarkets: {len(self):,} markets>"


def _texts(ids: "pd.Index[Any]") -> list[str]:
    return [str(market) for market in ids.tolist()]
