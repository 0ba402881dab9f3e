"""Whose trades the price follows."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .. import _core
from .._common._arguments import number
from .._common._arrays import Floats
from .._common._run import running
from ..histories._labels import event_codes
from ..histories._optional import moments_in_seconds

Outcomes: TypeAlias = "pd.Series[Any] | Mapping[Any, Any] | None"

FDR = 0.05
DISCLAIMER = "These figures describe trades and accuse no one."
_SIDES = {"yes": 1, "no": -1}
_ACCOUNTS = ("trader", "maker")


def traders(
    trades: pd.DataFrame, outcomes: Outcomes = None, *, fdr: float = FDR, by: Literal["trader", "market"] = "trader"
) -> pd.DataFrame:
    """Judge each trader by the prices that followed their trades. The result describes trades and accuses no one.

    The price follows an informed trader, ignores a noise trader, and turns back after an adversarial one. Only the
    orders that an account took are judged, since a maker does not choose when to trade. Consecutive fills count as one
    order, and a bet repeated across an event counts once.

    Parameters
    ----------
    trades : pandas.DataFrame
        A row for each trade, in any order, as from `read_trades`. It needs ``market_id``, ``price`` (of YES, from 0 to
        1), ``taker_side`` ("yes" or "no") and ``trader``, the taker. It may have ``time``, without which the rows must
        be in order; ``size``, in contracts, which is 1 where it is missing; ``maker``; ``event_id``; and
        ``price_after``, where an automated market maker's price stood after the trade.
    outcomes : Series or mapping, optional
        1 for YES and 0 for NO, by market id. Open markets may be missing or NaN.
    fdr : float
        The false discovery rate: the share of flagged traders that are expected to be noise traders, at most.
    by : {"trader", "market"}
        What each row of the result describes. The table of markets does not need the column ``trader``.

    Returns
    -------
    pandas.DataFrame
        By trader, it has a row for each taker and maker, in falling order of the size of ``z_score``. ``edge`` is the
        expected markout a contract of the trader's next order, with the 90% interval ``edge_lower`` to ``edge_upper``.
        ``p_informed``, ``p_noise`` and ``p_adversarial`` are the types' probabilities. ``flagged`` says that
        ``q_value`` is at most `fdr`, and ``z_score`` is positive for the informed. The rest are ``n_trades``,
        ``n_events``, ``volume``, ``profit``, ``maker_volume``, ``maker_profit``, and the ``circular_share`` and
        ``circular_trades`` that only went round among a few accounts.

        By market, it has ``n_trades``, ``n_traders``, ``volume``, ``informed_share``, ``noise_share``,
        ``adversarial_share``, ``taker_return``, ``maker_return``, ``circular_share`` and ``resolved``.

        Profits and returns are before fees, and value a market with no outcome at its last price.
    """
    if by not in ("trader", "market"):
        raise ValueError(f'by must be "trader" or "market", not {by!r}')
    by_trader, by_market = trader_tables(trades, outcomes, fdr)
    if by == "trader" and len(trades) and by_trader.empty:
        raise ValueError('the trades do not say who made them, in a column "trader"; by="market" needs no names')
    if by == "trader" and by_market["n_trades"][by_market["n_traders"] == 1].sum() > len(trades) / 2:
        warnings.warn(
            "Most of these trades are in markets that show one account alone, so its type and edge say nothing, and "
            "open markets are valued at its own last price. Give every trade of each market.",
            stacklevel=2,
        )
    return by_trader if by == "trader" else by_market


def trader_tables(
    trades: pd.DataFrame, outcomes: Outcomes = None, fdr: float = FDR
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return both of the tables of `traders`, from one fit."""
    if not 0 < number("fdr", fdr) < 1:
        raise ValueError(f"fdr must be between 0 and 1, not {fdr!r}")
    if convert := getattr(type(trades), "to_pandas", None):
        trades = convert(trades)
    if not isinstance(trades, pd.DataFrame):
        raise TypeError(f"trades must be a frame, as from pmbip.read_trades, not {type(trades).__name__}")
    if missing := [name for name in ("market_id", "price", "taker_side") if name not in trades]:
        raise ValueError(f"trades need the column {missing[0]!r}, as from pmbip.read_trades; they have {list(trades)}")
    if "time" not in trades and (clocks := _clocks(trades)):
        raise ValueError(f"trades have times in {clocks[0]}; make them the column 'time', or drop them to go by row")
    _refuse(trades["market_id"], trades["market_id"].isna(), "but every trade needs one")
    (market,), markets = _codes([trades["market_id"]])
    (taker, maker), accounts = _codes([trades.get(name) for name in _ACCOUNTS])
    outcome = _outcomes(outcomes, markets)
    columns: dict[str, Any] = {name: _numbers(trades.get(name)) for name in ("price", "size", "price_after")}
    columns |= {"side": _sides(trades["taker_side"]), "time": _times(trades.get("time"))}
    columns["event"] = _events(trades.get("event_id"), market, markets)
    pa.default_memory_pool().release_unused()  # Numbering a million addresses leaves much behind.
    with running(1) as run:
        found = _core.traders(market=market, taker=taker, maker=maker, outcome=outcome, run=run, **columns)
    by_trader = pd.DataFrame(found[0], accounts.rename("trader"))
    by_trader.insert(6, "flagged", by_trader["q_value"] <= fdr)
    by_market = pd.DataFrame(found[1], markets.rename("market_id")).assign(resolved=~np.isnan(outcome))
    return by_trader.sort_values("z_score", key=lambda z: -abs(z), kind="stable"), by_market


def _refuse(column: "pd.Series[Any]", is_bad: Any, why: str) -> None:
    if is_bad.any():
        row = int(is_bad.argmax())
        raise ValueError(f"trade {row} has the {column.name} {column.iloc[row : row + 1].tolist()[0]!r}, {why}")


def _clocks(trades: pd.DataFrame) -> list[str]:
    """Where the trades' times seem to be. Without them, a list with the newest first would be read backward."""
    if isinstance(trades.index, pd.DatetimeIndex):
        return ["the index"]
    counts = trades.filter(regex="(?i)(time|stamp|date|_at|^ts)$").groupby(trades["market_id"].to_numpy()).nunique()
    return [repr(name) for name in counts.columns[(counts > 1).any()]]


def _codes(columns: "list[pd.Series[Any] | None]") -> tuple[list[NDArray[np.int32]], "pd.Index[Any]"]:
    """Number the labels of some columns together, in the labels' order. A missing or empty label is -1."""
    own = []
    for column in columns:
        codes, labels = pd.factorize(pd.Series([]) if column is None else column)
        plain = labels.astype(labels.categories.dtype) if isinstance(labels, pd.CategoricalIndex) else labels
        own.append((codes.astype(np.int32), plain))
    if len({labels.inferred_type == "string" for _, labels in own if len(labels)}) > 1:  # 7 and "7" are one account.
        own = [(codes, pd.Index(labels.to_series().convert_dtypes()).astype(str)) for codes, labels in own]
    known = [labels for _, labels in own if len(labels)] or [own[0][1]]
    everyone = known[0].append(known[1:]).unique()
    everyone = pd.factorize(everyone.drop("", errors="ignore"), sort=True)[1]
    return [np.append(everyone.get_indexer(labels), -1).astype(np.int32)[codes] for codes, labels in own], everyone


def _numbers(column: "pd.Series[Any] | None") -> Floats:
    if column is None:
        return np.empty(0)
    values = column if pd.api.types.is_numeric_dtype(column) else pd.to_numeric(column, errors="coerce")
    _refuse(column, values.isna() & column.notna(), "which is not a number")
    return values.to_numpy(float, na_value=np.nan)


def _sides(column: "pd.Series[Any]") -> NDArray[np.int8]:
    (codes,), words = _codes([column])
    sides = np.array([*(_SIDES.get(str(word).lower(), 2) for word in words), 0], np.int8)[codes]
    _refuse(column, sides == 2, 'which is neither "yes" nor "no"')
    if len(sides) and not sides.any():
        raise ValueError("no trade has a taker_side, so none can be judged")
    return sides


def _times(column: "pd.Series[Any] | None") -> NDArray[np.int64]:
    """Integers in the order of the times."""
    if column is None:
        return np.empty(0, np.int64)
    _refuse(column, column.isna(), "but every trade needs one")
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy() if column.dtype == np.int64 else pd.factorize(column, sort=True)[0]
    seconds = moments_in_seconds(column, "coerce")
    _refuse(column, np.isnan(seconds), "which is not a time; convert the column with pandas.to_datetime")
    return np.asarray(np.rint(seconds * 1e6), np.int64)


def _events(column: "pd.Series[Any] | None", market: NDArray[np.int32], markets: "pd.Index[Any]") -> NDArray[np.int64]:
    if column is None:
        return np.empty(0, np.int64)
    (codes,), _ = _codes([column])
    events = np.full(len(markets), -1, np.int32)
    np.maximum.at(events, market, codes)
    _refuse(column, (codes >= 0) & (codes != events[market]), "but other trades of its market have another")
    return event_codes(np.where(events < 0, np.nan, events))


def _outcomes(outcomes: Outcomes, markets: "pd.Index[Any]") -> Floats:
    if outcomes is None:
        return np.full(len(markets), np.nan)
    if not isinstance(outcomes, pd.Series | Mapping):
        raise TypeError(f"outcomes must be a Series or a mapping by market id, not {type(outcomes).__name__}")
    given = pd.Series(outcomes).dropna()
    if len(odd := given[~given.isin([0, 1, False, True])]):
        raise ValueError(f"the outcome of market {odd.index[0]!r} must be 1, 0 or missing, not {odd.tolist()[0]!r}")
    given = given.astype(float).set_axis(given.index.map(str))  # The readers give ids as text.
    if (repeated := given.index.duplicated()).any():
        raise ValueError(f"market {given.index[repeated][0]!r} has more than one outcome")
    found = np.asarray(given.reindex(markets.map(str)), float)
    if len(given) and len(markets) and np.isnan(found).all():
        raise ValueError(
            f"the outcomes are of other markets than the trades: {given.index[0]!r} is one, and {markets[0]!r} another"
        )
    return found
