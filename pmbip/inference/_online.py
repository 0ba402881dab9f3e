"""The posterior of one live market."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._arrays import Floats
from .._common._locks import fork_safe_lock
from .._common._pickles import public
from .._common._run import RandomState, to_threads
from ..histories._frame import OutcomePrior, pack
from ..histories._optional import from_epoch, moments_in_seconds
from ..models._model import LatentTypeModel
from ..models._source import ModelSource, Source, resolve_source
from ._draws import PosteriorDraws
from ._infer import N_PARTICLES, forecast_table, make_options

# It lends a table of evidence its one row.
_ONE_MARKET = pack(np.full((1, 1, 2), 0.5))


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        numbers = np.ascontiguousarray(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a number or a sequence of numbers: {error}") from None
    if numbers.ndim > 1:
        raise ValueError(f"{name} must be a number or a sequence of numbers, but has shape {numbers.shape}")
    return numbers


def _seconds(name: str, moments: Any) -> Floats:
    if isinstance(moments, float | int):
        return from_epoch(np.asarray(moments, float))
    try:
        if isinstance(moments, pd.Timestamp):  # The usual live update, spared the cost of an index.
            return np.asarray(moments.value / 1e9)
        return moments_in_seconds(moments if np.ndim(moments) else [moments])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be timestamps, or seconds since 1970: {error}") from None


def _to_prior(outcome_prior: OutcomePrior) -> float | None:
    if isinstance(outcome_prior, Real):
        return float(outcome_prior)
    if outcome_prior != "first_price":
        raise ValueError(
            f"a stream has no columns, so outcome_prior must be 'first_price' or a probability, not {outcome_prior!r}"
        )
    return None


@public
class OnlinePosterior:
    """Follow one live market: Algorithm 1, a bar at a time.

    It pickles and copies at any point, and then carries on exactly as the original does. An update that is
    rejected or interrupted leaves it unchanged. Threads may share one.

    Parameters
    ----------
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        ``LatentTypeModel.market()`` by default. Refitting the estimator later does not affect the stream.
    outcome_prior : "first_price" or a probability, optional
        By default the estimator's, or the first price.
    n_particles, random_state
        As for `infer`.
    n_jobs : int, optional
        Threads, which only the rare, long updates use. Results do not depend on it.

    Examples
    --------
    >>> stream = OnlinePosterior().update([0.40, 0.42, 0.47], [0, 120, 300])
    >>> stream.update(0.55, 800).posterior > 0.47
    True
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
        self._source = resolve_source(model, outcome_prior)
        self._threads = to_threads(n_jobs)
        options = make_options("smc", n_particles=n_particles, random_state=random_state)
        self._stream = _core.LiveMarkets(self._source.pipeline(options))
        self._stream.add("", _to_prior(self._source.outcome_prior))
        # Updates release the GIL. Re-entrant, because a signal handler may read or pickle the stream during one.
        self._lock = fork_safe_lock()

    def update(
        self,
        price: ArrayLike | None = None,
        volume: ArrayLike | None = None,
        *,
        log_odds: ArrayLike | None = None,
        bid: ArrayLike | None = None,
        ask: ArrayLike | None = None,
        bid_size: ArrayLike | None = None,
        ask_size: ArrayLike | None = None,
        time: Any = None,
        close_time: Any = None,
        event_time: Any = None,
        withdrawn_time: Any = None,
        **covariates: ArrayLike,
    ) -> Self:
        """Take one bar, or several: all or none.

        Parameters
        ----------
        price : float or sequence of float
            The price of YES, in [0, 1].
        volume : float or sequence of float, optional
            What was traded since the bar before, not the running total. The first bar's is unused.
        log_odds : float or sequence of float, optional
            Stands in place of ``price``.
        bid, ask, bid_size, ask_size : float or sequence of float, optional
            The best quotes for YES, and what rests at them; NaN where there was none.
        time : timestamp or seconds since 1970, optional
            Each bar's time, which must not run backwards.
        close_time, event_time, withdrawn_time : timestamp or seconds since 1970, optional
            The market's scheduled end, when its outcome begins to be known, and when the venue withdrew it. The stream
            remembers them.
        **covariates : float or sequence of float
            Each of the model's covariates. The first bar needs none. The estimator's outside forecasts go here too,
            and each stands until another comes.
        """
        levels = price if log_odds is None else log_odds
        if levels is None:
            raise ValueError("update needs a price, or log_odds in its place")
        if covariates:
            self.model._check_columns(covariates.keys() - self._source.outside)
        name = "price" if log_odds is None else "log_odds"
        columns = {name: _numbers(name, levels)}
        given = {"volume": volume, "bid": bid, "ask": ask, "bid_size": bid_size, "ask_size": ask_size}
        for name, values in (given | covariates).items():
            if values is not None:
                columns[name] = _numbers(name, values)
        if time is not None:
            columns["time"] = _numbers("time", _seconds("time", time))
        schedule = {"close_time": close_time, "event_time": event_time, "withdrawn_time": withdrawn_time}
        times = {name: _seconds(name, moment).item() for name, moment in schedule.items() if moment is not None}
        with self._lock:
            self._stream.update_only(columns, times, _core.Run(self._threads))
        return self

    @property
    def model(self) -> LatentTypeModel:
        """The model; an estimator's has its learnt population."""
        return self._source.model

    @property
    def n_bars(self) -> int:
        """The bars taken so far."""
        with self._lock:
            return int(self._stream.n_bars(0))

    @property
    def posterior(self) -> float:
        """The probability of YES, equation (7)."""
        with self._lock:
            return self._stream.probabilities(0)[0]

    @property
    def probability(self) -> float:
        """The fitted estimator's forecast that YES wins; from a plain model, the posterior."""
        with self._lock:
            return self._stream.probabilities(0)[1]

    def evidence(self) -> "pd.Series[Any]":
        """The market's row of `infer`, or of the estimator's ``evidence``."""
        return self._table().iloc[0].rename(None)

    def draws(self) -> PosteriorDraws:
        """The particles, as weighted draws of the parameters."""
        with self._lock:
            records, samples = self._stream.draws(0)
            return PosteriorDraws(self.model, self._table(), records["posterior_log_odds"], samples)

    def _table(self) -> pd.DataFrame:
        with self._lock:
            return forecast_table(self._stream.forecasts([0], _core.Run(1)), _ONE_MARKET, self._source)

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            saved = self._stream.to_bytes()
        source = self._source
        return (
            (source.model, source.outcome_prior, source.forecaster and source.forecaster.to_json()),
            self._threads,
            saved,
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        source, self._threads, saved = state
        if not isinstance(source, Source):  # Version 0.1.0 pickled the Source itself.
            model, outcome_prior, forecaster = source
            source = Source(model, outcome_prior, forecaster and _core.Forecaster.from_json(forecaster))
        self._source = source
        self._stream = _core.LiveMarkets.from_bytes(saved)
        if source.forecaster is not None:  # Streams in formats 1 and 2 hold the model alone.
            self._stream.set_anchor(source.forecaster)
        self._lock = fork_safe_lock()

    def __repr__(self) -> str:
        state = f"posterior {self.posterior:.4g} after {self.n_bars} bars" if self.n_bars else "no bar yet"
        return f"<OnlinePosterior: {state}>"
