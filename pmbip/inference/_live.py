"""The posteriors of many live markets."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._common._arrays import Integers, market_at
from .._common._atomic import atomic_write
from .._common._locks import fork_safe_lock
from .._common._pickles import public
from .._common._run import RandomState, running
from ..histories._contracts import warn_of_contradictions
from ..histories._frame import OutcomePrior, Packed
from ..histories._updates import FEE_COLUMNS, bar_frame, fee_terms, find_markets, id_kind, read_update
from ..models._model import LatentTypeModel
from ..models._source import ModelSource, Source, resolve_source
from ._events import (
    QUANTILES,
    Events,
    Realised,
    cdf_query,
    cdf_table,
    distribution_table,
    realised_by_event,
    summary_table,
)
from ._infer import N_PARTICLES, forecast_table, make_options
from ._prices import PRICE_QUANTILES, When, ask, price_table

_NO_HISTORIES = _core.Histories(0, {}, None, {})


@public
class LiveMarkets:
    """Follow many live markets. One call takes new bars for any of them.

    Under the default model, fitted or not, a market takes about 700 bytes whatever its age. Under a model with free
    parameters each one keeps its history and runs Algorithm 1. An update that is rejected changes nothing, and one
    that is interrupted is taken whole or not at all. Threads may share one, and a forked child may use its copy.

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
        self._adopt(_core.LiveMarkets(source.pipeline(options)), source, "string", {}, n_jobs)

    def _adopt(
        self, core: _core.LiveMarkets, source: Source, kind: str, events: dict[str, int], n_jobs: int | None
    ) -> None:
        # The core holds all that is known of the markets. It changes in one call, which no interrupt can split.
        self._core, self._source, self.n_jobs = core, source, n_jobs
        self._id_kind = kind
        self._event_codes = events
        #: The values of `FEE_COLUMNS` that came with a market's first bar, by its id as text.
        self._fees: dict[str, list[Any]] = {}
        self._new_codes = count(max(events.values(), default=-1) + 1)
        self._cached_ids: pd.Index[Any] = pd.Index([], name="market_id")
        # Updates release the GIL. Re-entrant, because a signal handler may read or save the markets during one.
        self._lock = fork_safe_lock()

    def update(self, frame: Any) -> Self:
        """Take new bars, all or none. A market that is not yet known starts with its first one.

        Parameters
        ----------
        frame : pandas or polars frame, Arrow table or dict of columns
            A row for each bar, with ``market_id`` as a column or as the index, and ``price`` or ``log_odds``.
            ``volume`` (traded since the bar before), ``bid``, ``ask``, ``time``, the model's covariates and the
            estimator's outside forecasts are read if they are there. A forecast stands until another comes.
            A market's rows must be in order. To catch up, pass histories: a row for each market,
            with lists. The columns of its venue's fee and of its event, such as ``step``, are read in a market's first
            row, and its results are then read together with its siblings'. A bar with the time, price, volume and
            quotes of a market's latest is that bar sent again. It is dropped, with the market's earlier rows, but a
            new outside forecast that comes with it is taken.
        """
        bars, ids = bar_frame(frame)
        if not len(ids):
            return self
        with self._lock:
            if (kind := id_kind(ids)) != self._id_kind and len(self):
                raise ValueError("market ids must be all text or all integers, not integer and string")
            self._id_kind = kind
            positions, new_bars, new_ids, priors, contracts = read_update(
                bars, ids, self._core, self._source.outcome_prior, self.model._columns, self._source.outside
            )
            columns = None
            if contracts is not None:
                codes = [
                    self._event_codes.setdefault(_text(label), next(self._new_codes)) for label in contracts.labels
                ]
                columns = (np.array([*codes, -1])[contracts.codes], *contracts.columns[1:])
            try:
                self._fees |= fee_terms(bars, ids, new_ids)
                names = list(map(str, new_ids.tolist()))
                with running(self.n_jobs) as run:
                    fault = self._core.update(positions, new_bars, names, priors, columns, run)
                if fault:
                    raise ValueError(f"{market_at(self._ids.append(new_ids), [positions[fault[0]]])}: {fault[1]}")
            except BaseException:
                self._forget_absent()
                raise
        return self

    def remove(self, markets: Iterable[Any]) -> Self:
        """Forget these markets, as when they have closed."""
        with self._lock:
            positions = self._positions(markets)
            self._cached_ids = self._cached_ids[:0]
            self._core.remove(positions)
            self._forget_absent()
        return self

    def _forget_absent(self) -> None:
        """Drop the fees and events of markets that the core does not hold."""
        self._fees = {name: self._fees[name] for name in self._core.ids if name in self._fees} if self._fees else {}
        kept = set(self._core.events.tolist())
        self._event_codes = {name: code for name, code in self._event_codes.items() if code in kept}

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
        wanted = None if markets is None else _index(markets)
        with self._lock, running(self.n_jobs) as run:
            positions = self._positions(wanted)
            forecasts = self._core.forecasts(positions, run)
            ids = self._ids if wanted is None else wanted
            if (statuses := forecasts["evidence"]["status"] & _core.CONTRADICTED).any():
                codes, events = self._named(self._core.events[positions][statuses > 0])
                warn_of_contradictions(events.labels, codes, statuses[statuses > 0])
        return forecast_table(forecasts, Packed(_NO_HISTORIES, ids, np.empty(0, np.int64), {}), self._source)

    def price_forecast(
        self,
        when: When,
        quantiles: Sequence[float] = PRICE_QUANTILES,
        *,
        above: ArrayLike | None = None,
        markets: Iterable[Any] | None = None,
    ) -> pd.DataFrame:
        """The table of `pmbip.price_forecast`, from each market's latest bar, for these markets or for all."""
        wanted = None if markets is None else _index(markets)
        with self._lock, running(self.n_jobs) as run:
            positions = self._positions(wanted)
            packed = Packed(_NO_HISTORIES, self._ids if wanted is None else wanted, np.empty(0, np.int64), {})
            question = ask(packed.index, when, quantiles, above)
            return price_table(_core.live_price_forecast(self._core, positions, question, run), packed, question)

    def quotes(self) -> pd.DataFrame:
        """Each market's last ``price``, and the ``bid`` and ``ask`` that can be taken now.

        A side is NaN if there is none, or if a trade has gone through it since it last changed. The whole row is NaN if
        the contract has a ``withdrawn_time``, or if its bars stopped before its siblings' did.
        """
        with self._lock:
            return pd.DataFrame(self._core.quotes(), self._ids)

    def _fee_table(self) -> pd.DataFrame:
        rows = [self._fees.get(str(name), [None] * len(FEE_COLUMNS)) for name in self._ids.tolist()]
        return pd.DataFrame(rows, self._ids, FEE_COLUMNS).astype({"fee_rate": float, "fee_exponent": float})

    def event_distribution(self) -> pd.DataFrame:
        """The table of `pmbip.event_distribution`, now. Event ids are text, and dated strikes are in seconds."""
        with self._lock, running(self.n_jobs) as run:
            rows = self._core.event_distribution(run)
            return distribution_table(rows, self._ids, self._name_rows(rows))

    def event_summary(
        self, quantiles: Sequence[float] = QUANTILES, *, realised: Realised = None, random_state: RandomState = 0
    ) -> pd.DataFrame:
        """The table of `pmbip.event_summary`, now, without ``time``. After ``event_time`` it has no scores."""
        if isinstance(realised, pd.Series | Mapping):
            realised = pd.Series(realised).rename(index=_text)
        with self._lock, running(self.n_jobs) as run:
            codes = list(self._event_codes.values())
            known = realised_by_event(realised, Events(pd.Index(list(self._event_codes))), random_state)
            query = _core.EventQuery(np.append(0.5, quantiles), [], {codes[at]: pair for at, pair in known.items()})
            rows, values, _ = self._core.event_summary(query, run)
            return summary_table(rows, values, quantiles, realised is not None, self._name_rows(rows))

    def event_cdf(self, values: ArrayLike) -> pd.DataFrame:
        """The table of `pmbip.event_cdf`, now, in the same terms."""
        with self._lock, running(self.n_jobs) as run:
            columns, query = cdf_query(values, Events(pd.Index([])), len(self._event_codes))
            rows, _, found = self._core.event_summary(query, run)
            return cdf_table(rows, found, columns, self._name_rows(rows))

    def _named(self, codes: Integers) -> tuple[Integers, Events]:
        """The core's codes as positions among their events' names."""
        positions, distinct = pd.factorize(codes)
        names = {code: name for name, code in self._event_codes.items()}
        return positions, Events(pd.Index(list(map(names.get, distinct.tolist())), name="event_id"))

    def _name_rows(self, rows: NDArray[Any]) -> Events:
        if not len(rows):
            raise ValueError("no live market has an event_kind; give event_id and event_kind with a market's first bar")
        rows["event"], events = self._named(rows["event"])
        return events

    @property
    def _ids(self) -> "pd.Index[Any]":
        if len(self._cached_ids) != len(self._core):
            ids = self._core.ids
            self._cached_ids = pd.Index(list(map(int, ids)) if self._id_kind == "integer" else ids, name="market_id")
        return self._cached_ids

    def _find(self, ids: "pd.Index[Any]") -> Integers:
        return find_markets(self._core, ids) if ids.inferred_type == self._id_kind else np.full(len(ids), -1)

    def _positions(self, markets: Iterable[Any] | None) -> Integers:
        if markets is None:
            return np.arange(len(self))
        positions = self._find(wanted := _index(markets))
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
        with self._lock:
            notes = {"outcome_prior": self._source.outcome_prior, "integer_ids": self._id_kind == "integer"}
            self._core.notes = json.dumps(notes | {"event_codes": self._event_codes, "fees": self._fees}, default=float)
            return self._core.to_bytes(), self.n_jobs

    def __setstate__(self, state: tuple[bytes, int | None]) -> None:
        core = _core.LiveMarkets.from_bytes(state[0])
        forecaster = core.forecaster
        try:
            notes = json.loads(core.notes or "{}")  # C++ writes none.
            prior = notes.get("outcome_prior", forecaster.outcome_prior)
            source = Source(
                LatentTypeModel._wrap(forecaster.model), prior, forecaster if forecaster.summary.events else None
            )
            events = {name: int(code) for name, code in notes.get("event_codes", {}).items()}
            events |= {str(code): code for code in set(core.events.tolist()) - {-1, *events.values()}}
            self._adopt(core, source, "integer" if notes.get("integer_ids") else "string", events, state[1])
            self._fees = dict(notes.get("fees", {}))
            _ = self._fee_table()
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"the saved markets are damaged: their notes cannot be right ({error})") from None

    def __len__(self) -> int:
        with self._lock:
            return len(self._core)

    def __contains__(self, market: Any) -> bool:
        with self._lock:
            return bool(self._find(pd.Index([market]))[0] >= 0)

    def __repr__(self) -> str:
        return f"<LiveMarkets: {len(self):,} markets>"


def _index(markets: Iterable[Any]) -> "pd.Index[Any]":
    return pd.Index([markets] if isinstance(markets, str) else list(markets), name="market_id")


def _text(event: Any) -> str:
    """Beside a missing id pandas makes integers floats, so 7.0 is the event 7."""
    return str(int(event) if isinstance(event, float) and event.is_integer() else event)
