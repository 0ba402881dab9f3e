"""Where the price will be: the predictive distribution of a later price."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._arrays import Floats, market_at
from .._common._run import running
from ..histories._frame import Histories, OnError, Packed
from ..histories._optional import moments_in_seconds
from ..models._source import ModelSource, resolve_source
from ._infer import make_options, status_column

#: A duration, a time or text such as "4 bars"; or one of a kind for each market.
When: TypeAlias = Any

PRICE_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# In the order of the core's Horizon::Unit.
SECONDS, TIME, BARS = range(3)
_IN_BARS = re.compile(r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*bars?\s*")
_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
_KINDS = "a duration such as '1h', a number of bars such as '4 bars', or a time such as '2026-11-03T18:00Z'"


class Question(NamedTuple):
    """As the core takes it."""

    horizons: Floats
    unit: int
    levels: Floats
    prices: Floats


def _by_market(values: Any, index: "pd.Index[Any]", name: str) -> "pd.Index[Any]":
    """One value, or one for each market. A mapping, or a Series that is not numbered from 0, is matched by id."""
    if isinstance(values, Mapping):
        values = pd.Series(values)
    if isinstance(values, pd.Series) and not values.index.equals(index):
        if not (missing := ~index.isin(values.index)).any() and values.index.is_unique:
            values = values.reindex(index)
        elif not isinstance(values.index, pd.RangeIndex):
            cause = f"lacks {market_at(index, missing)}" if missing.any() else "names a market twice"
            raise ValueError(f"{name} {cause}")
    if np.shape(values) not in {(), (len(index),)}:
        raise ValueError(f"{name} must be one value or one for each of {len(index)} markets, not {np.shape(values)}")
    found: pd.Index[Any] = pd.Index(values if np.ndim(values) else [values])
    return found


def _horizons(when: "pd.Index[Any]") -> tuple[Floats, int]:
    known = when.dropna()
    first = known[0] if len(known) else pd.NaT
    try:
        if isinstance(first, str) and _IN_BARS.fullmatch(first):
            return when.astype(object).str.extract(f"^{_IN_BARS.pattern}$")[0].to_numpy(float), BARS
        if first is pd.NaT or hasattr(first, "year") or (isinstance(first, str) and _DATE.match(first)):
            return moments_in_seconds(when), TIME
        # A bare number could be seconds, bars or a time, and pandas would take it for nanoseconds.
        if when.dtype.kind == "m" or pd.to_numeric(pd.Series(known.astype(str)), errors="coerce").isna().all():
            return np.asarray(pd.to_timedelta(when).total_seconds(), float), SECONDS
    except (TypeError, ValueError) as error:
        raise ValueError(f"when must be {_KINDS}, and of one kind for all markets ({error})") from None
    raise ValueError(f"when must be {_KINDS}, not the bare number {first}")


def ask(index: "pd.Index[Any]", when: When, quantiles: Sequence[float], above: ArrayLike | None) -> Question:
    """A user's arguments, checked."""
    levels = np.asarray(quantiles, float).ravel()
    prices = np.empty(0)
    if above is not None:
        prices = np.broadcast_to(_by_market(above, index, "above").to_numpy(float, na_value=np.nan), len(index))
        if (outside := (prices < 0) | (prices > 1)).any():
            raise ValueError(f"above must hold prices between 0 and 1, not {prices[outside][0]}")
    return Question(*_horizons(_by_market(when, index, "when")), levels, prices)


def price_table(answer: tuple[Any, Any], packed: Packed, question: Question) -> pd.DataFrame:
    """The table of `price_forecast`, from the core's rows and quantiles, or from a market's position and its fault."""
    rows, quantiles = answer
    if isinstance(quantiles, str):
        raise ValueError(f"{market_at(packed.index, [rows])}: {quantiles}")
    packed.warn(rows["status"][: len(packed)])
    columns: dict[str, Any] = {}
    if np.isfinite(rows["time"]).any():
        # Beyond 30,000 years no time is shown.
        moments = np.where(np.abs(rows["time"]) < 1e12, np.round(rows["time"] * 1e6), np.nan).astype("datetime64[us]")
        columns["time"] = pd.DatetimeIndex(moments, tz="UTC").array
    names = ["last_price", "fair_price", "mean", "sd", "p_unchanged"] + ["p_above"] * bool(len(question.prices))
    columns |= {name: rows[name].copy() for name in names}
    by_level = quantiles.reshape(len(rows), len(question.levels)).T.copy()
    columns |= {f"q{100 * level:.10g}": column for level, column in zip(question.levels, by_level, strict=True)}
    columns["status"] = status_column(rows["status"], packed)
    rounds = len(rows) // max(len(packed), 1)
    index = packed.index.append([packed.index] * (rounds - 1)) if rounds > 1 else packed.index
    return pd.DataFrame(columns, index, copy=False)


def price_forecast(
    X: Histories,
    when: When,
    model: ModelSource = None,
    quantiles: Sequence[float] = PRICE_QUANTILES,
    *,
    above: ArrayLike | None = None,
    on_error: OnError = "raise",
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """The distribution of each market's price at a later time, given its bars so far. No outcomes are needed.

    Parameters
    ----------
    X : histories
        As for `infer`. ``event_time`` and ``close_time`` are read if they are there, so they must be times that were
        known in advance. Soon after ``close_time`` the distribution becomes that of the outcome.
    when : duration, time or text, or one for each market
        A duration such as ``"1h"`` counts from the market's last bar. A time without a zone is in UTC. ``"4 bars"``
        counts in the market's usual time between bars, and is the only form that needs no times in X.
    model : LatentTypeModel or fitted MarketOutcomeEstimator, optional
        An estimator has learnt how prices move on its venue, even if it was fitted without outcomes.
    quantiles : sequence of float
        Each lies strictly between 0 and 1.
    above : float, or one for each market, optional
        A price, such as that of a resting order.
    on_error, n_jobs
        As for `infer`.

    Returns
    -------
    DataFrame with the index of X
        The ``time`` that the forecast is for, if X has times; ``last_price`` and ``fair_price`` now; the later price's
        ``mean`` and ``sd``; ``p_unchanged``; ``p_above``, the probability of a price strictly above `above`, if that is
        given; the quantiles as ``q5``, ``q25`` and so on, in the order asked; and ``status``. A quantile lies within
        0.00005 of a tick. That offset breaks ties, so that a range holds the share of prices that it claims.

    Examples
    --------
    >>> X = {"price": [[0.40, 0.41, 0.41, 0.43, 0.42]]}
    >>> price_forecast(X, "4 bars", quantiles=[0.5])["q50"].round(2).tolist()
    [0.42]
    """
    source = resolve_source(model)
    packed = source.pack(X, on_error)
    return forecast_prices(
        source.pipeline(make_options(on_error=on_error)), packed, ask(packed.index, when, quantiles, above), n_jobs
    )


def forecast_prices(pipeline: _core.Forecaster, packed: Packed, question: Question, n_jobs: int | None) -> pd.DataFrame:
    """The table of `price_forecast`. With several rounds of horizons, it holds the markets once for each."""
    with running(n_jobs) as run:
        return price_table(_core.price_forecast(pipeline, packed.core, question, run), packed, question)
