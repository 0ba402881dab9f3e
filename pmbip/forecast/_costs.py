"""What a forecast is worth after the spread and the venue's fee."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import _core
from .._common._arguments import count, number
from .._common._arrays import Flags, Floats, Integers, market_at, places
from .._common._pickles import public
from ..histories import _optional
from ..histories._frame import Histories, as_frame, market_index
from ..histories._labels import one_for_each
from ..histories._timeline import Timeline
from ..histories._updates import FEE_COLUMNS, to_frame
from ..inference._live import LiveMarkets

_BASES = {"price": "of the price paid", "profit": "of the profit", "variance": "of price x (1 - price)"}


@public
@dataclass(frozen=True)
class Fee:
    """A venue's fee for taking a quote, on a contract that pays 1.

    Parameters
    ----------
    rate : float
    on : {"price", "profit", "variance"}
        What the rate multiplies, at a price p: p, the profit 1 - p if the contract pays, or p (1 - p).
    order_size : int, optional
        If given, the fee of an order of this many contracts is rounded up to a cent.
    exponent : float
        The power to which that quantity is raised. Some Polymarket schedules have one.
    """

    rate: float
    on: Literal["price", "profit", "variance"] = "price"
    order_size: int | None = None
    exponent: float = 1

    def __post_init__(self) -> None:
        if not 0 <= number("a fee's rate", self.rate) < 1:
            raise ValueError(f"a fee's rate must lie in [0, 1), such as 0.02 for 2%, not {self.rate!r}")
        if self.on not in _BASES:
            raise ValueError(f"a fee is on one of {tuple(_BASES)}, not {self.on!r}")
        if not 0 <= number("a fee's exponent", self.exponent) < np.inf:
            raise ValueError(f"a fee's exponent must be finite and at least 0, not {self.exponent!r}")
        if self.order_size is not None:
            count("order_size", self.order_size, 1)

    def charge(self, price: Floats, pays: ArrayLike) -> Floats:
        """The fee on one contract bought at `price`, which pays with this probability."""
        due = (
            self.rate * {"price": price, "profit": 1 - price, "variance": price * (1 - price)}[self.on] ** self.exponent
        )
        if self.order_size is not None:
            due = np.ceil(np.round(100 * self.order_size * due, 9)) / (100 * self.order_size)
        return np.asarray(due * np.asarray(pays) if self.on == "profit" else due)

    def __str__(self) -> str:
        if self == KALSHI:
            return "Kalshi's taker fee"
        power = "" if self.exponent == 1 else f" to the power {self.exponent:g}"
        return f"a fee of {100 * self.rate:g}% {_BASES[self.on]}{power}" if self.rate else "no fee"


#: Kalshi's general schedule for takers: 0.07 C p (1 - p) for C contracts, rounded up to a cent.
KALSHI = Fee(0.07, "variance", order_size=100)
#: What each venue charges in most of its markets. Manifold trades play money.
VENUE_FEES = {
    "kalshi": KALSHI,
    "polymarket": Fee(0.05, "variance"),
    "betfair": Fee(0.05, "profit"),
    "predictit": Fee(0.1, "profit"),
    "manifold": Fee(0),
}
#: Kalshi's series on the S&P 500 and the Nasdaq-100 have a multiplier of a half.
_KALSHI_INDICES, _INDEX_TICKERS = Fee(0.035, "variance", order_size=100), r"(KX)?(INX|NASDAQ100)"
FeeLike: TypeAlias = Fee | float | str | None


@public
@dataclass(frozen=True, eq=False)
class _MarketFees:
    """A fee for each market: the distinct fees, their names in a sentence, and each market's position among them."""

    fees: tuple[Fee, ...]
    names: tuple[str, ...]
    codes: Integers

    def take(self, rows: Integers) -> "Fees":
        return Fees(self.fees, self.names, self.codes[rows])

    def charge(self, price: Floats, pays: ArrayLike) -> Floats:
        """As `Fee.charge`, with a price for each market."""
        due, pays = np.empty(len(self.codes)), np.broadcast_to(pays, len(self.codes))
        for code in np.unique(self.codes):
            rows = self.codes == code
            due[rows] = self.fees[code].charge(price[rows], pays[rows])
        return due

    def __str__(self) -> str:
        return " or ".join(dict.fromkeys(self.names[code] for code in np.unique(self.codes)))


Fees = _MarketFees


def fees_of(frame: pd.DataFrame, fee: FeeLike) -> Fees:
    """The fee of each row of a table. For ``"venue"`` it reads ``fee_rate``, ``fee_exponent`` and ``venue``."""
    if isinstance(fee, str) and fee.casefold() != "venue":
        if fee.casefold() not in VENUE_FEES:
            raise ValueError(
                f"fee must be 'venue', one of {tuple(VENUE_FEES)}, a rate such as 0.02, or a Fee, not {fee!r}"
            )
        fee = VENUE_FEES[fee.casefold()]
    if not isinstance(fee, str):
        chosen = fee if isinstance(fee, Fee) else Fee(fee or 0)
        return Fees((chosen,), (str(chosen),), np.zeros(len(frame), np.int64))
    table = frame.reindex(columns=FEE_COLUMNS)
    ids = market_index(frame)
    tickers = ids.get_level_values("market_id" if "market_id" in ids.names else 0).astype("string")
    keys = pd.DataFrame(
        {
            "venue": table["venue"].astype("string").fillna("").str.strip().str.lower().to_numpy(),
            "rate": table["fee_rate"].to_numpy(float, na_value=np.nan),
            "exponent": table["fee_exponent"].astype(float).fillna(1).to_numpy(),
            "is_index": tickers.fillna("").str.match(_INDEX_TICKERS).astype(bool),
        }
    )
    found = [_venue_fee(*key) for key in keys.drop_duplicates().itertuples(index=False)]
    codes = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy().astype(np.int64)
    return Fees(tuple(fee for fee, _ in found), tuple(name for _, name in found), codes)


def _venue_fee(venue: str, rate: float, exponent: float, is_index: bool) -> tuple[Fee, str]:
    if not np.isnan(rate):
        return Fee(rate, "variance", KALSHI.order_size if venue == "kalshi" else None, exponent), "the listed fee"
    if venue not in VENUE_FEES:
        return KALSHI, "Kalshi's taker fee (assumed, as the venue's own is not known)"
    fee = _KALSHI_INDICES if venue == "kalshi" and is_index else VENUE_FEES[venue]
    return fee, str(
        fee
    ) if fee == KALSHI else f"{fee} (the usual one on {'PredictIt' if venue == 'predictit' else venue.capitalize()})"


def check_share(name: str, value: float | None) -> None:
    if value is not None and not 0 <= number(name, value) < 1:
        raise ValueError(f"{name} must lie in [0, 1), such as 0.02 for two cents, not {value!r}")


class Quotes:
    """``bid`` and ``ask`` at every bar of checked histories, and whether they could be taken."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._sides = {name: np.full(len(timeline.times), np.nan) for name in ("bid", "ask")}
        given = {name: quotes for name, quotes in _optional.quotes(timeline.frame).items() if name in self._sides}
        for name, quotes in given.items():
            self._sides[name][np.repeat(quotes.stops > quotes.starts, timeline.bars)] = quotes.values
        self._passes = _core.quote_passes(timeline.core) if given else 0.0
        gaps = np.diff(timeline.times)[places(timeline.bars)[1:] > 0]
        self._typical_gap = np.median(gaps[gaps > 0]) if (gaps > 0).any() else np.inf

    def holding(self, most_passes: int = 0) -> dict[str, Floats]:
        """Both sides, NaN where there is no quote or more trades than this have gone through it."""
        return {name: np.where(self._passes > most_passes, np.nan, side) for name, side in self._sides.items()}

    def are_current(self, moments: Floats, kept: Integers) -> Flags:
        """Whether each market's last kept bar still stood at its moment. It does until the next one is due."""
        return moments - self._timeline.last_of(self._timeline.times, kept) < self._typical_gap


def price_trades(probability: Floats, market: pd.DataFrame, fee: Fees, spread: float | None) -> pd.DataFrame:
    """The table of `expected_value`, from the columns ``price``, ``bid`` and ``ask``."""
    price, bid, ask = (market[name].to_numpy() for name in ("price", "bid", "ask"))
    assumed = np.isnan(bid) & np.isnan(ask) & (spread is not None)
    half = (spread or 0) / 2
    bid, ask = np.where(assumed, price - half, bid), np.where(assumed, price + half, ask)
    # Venues write 0 or 1 for an empty side of the book.
    bid, ask = (np.where((side > 0) & (side < 1), side, np.nan) for side in (bid, ask))
    buy = probability - ask - fee.charge(ask, probability)
    sell = bid - probability - fee.charge(1 - bid, 1 - probability)
    side = np.select([buy > 0, sell > 0], ["buy", "sell"], "none")
    columns = {"probability": probability, "bid": bid, "ask": ask, "buy": buy, "sell": sell}
    return pd.DataFrame(
        columns
        | {"edge": np.fmax(buy, sell), "side": side, "assumed": assumed, "fee": np.array(fee.names, object)[fee.codes]},
        index=market.index,
    )


def expected_value(
    X: Histories | LiveMarkets,
    probability: ArrayLike | LiveMarkets | None = None,
    *,
    fee: FeeLike = "venue",
    spread: float | None = None,
) -> pd.DataFrame:
    """The expected profit on one contract from buying YES at the last ask, or selling it at the last bid.

    It takes the forecast at its word. `backtest` shows how much of such an edge was realised. A quote that is unchanged
    after a trade went through it counts as none. A contract cannot be traded if it has a ``withdrawn_time``, or if its
    bars stopped before its siblings' did.

    Parameters
    ----------
    X : histories, LiveMarkets or a table of quotes
        A table of quotes has a row for each market, with the numbers ``bid`` and ``ask``, or ``price``. Live markets
        keep the columns of the fee from their first bars, and lend them to a table of quotes that has none.
    probability : array-like of shape (n_markets,) or LiveMarkets, optional
        The forecast that YES wins. Live markets give theirs for each ``market_id``, and by default their own.
    fee : "venue", the name of a venue, float or Fee
        ``"venue"`` takes each market's ``fee_rate`` and ``fee_exponent``, or else the usual fee of its ``venue``, or
        else Kalshi's. A number is a share of the price paid. To sell YES at the bid is to buy NO at 1 - bid.
    spread : float, optional
        The spread to assume around the last price, where the last bar has no quote.

    Returns
    -------
    DataFrame with the index of X
        ``probability``, ``bid``, ``ask``; the expected profits ``buy`` and ``sell`` (NaN without that quote), and the
        larger as ``edge``; ``side``: ``"buy"``, ``"sell"``, or ``"none"`` if neither pays; whether the quote was
        ``assumed``; and the ``fee`` in words.
    """
    check_share("spread", spread)
    if isinstance(X, LiveMarkets):
        with X._lock:  # So that the quotes and the forecasts are of one moment.
            frame, market = X._fee_table(), X.quotes()
            forecast = _forecasts(frame, X if probability is None else probability)
    else:
        frame, market = _quote_table(X) or _last_quotes(as_frame(X))
        forecast = _forecasts(frame, probability)
        if isinstance(probability, LiveMarkets) and frame.columns.intersection(FEE_COLUMNS).empty:
            known = probability._fee_table().reindex(market_index(frame))
            frame = frame.assign(**{name: known[name].array for name in FEE_COLUMNS})
    if spread is None and market["price"].notna().any() and market[["bid", "ask"]].isna().all(axis=None):
        raise ValueError(
            "no market ends with a bid or an ask that still holds; give the spread to assume, such as spread=0.02"
        )
    is_withdrawn = ~np.isnan(_optional.schedule(frame).get("withdrawn_time", np.full(len(frame), np.nan)))
    market.loc[is_withdrawn] = np.nan
    return price_trades(forecast, market, fees_of(frame, fee), spread)


def _forecasts(frame: pd.DataFrame, probability: ArrayLike | LiveMarkets | None) -> Floats:
    if probability is None:
        raise TypeError("expected_value needs a probability for each market, unless it is given LiveMarkets")
    if isinstance(probability, LiveMarkets):
        table = probability.evidence(market_index(frame))
        return table.get("probability", table["posterior"]).to_numpy(float)
    forecast = one_for_each(frame, probability, "probability").astype(float)
    if (bad := ~((forecast >= 0) & (forecast <= 1))).any():
        raise ValueError(
            f"{market_at(market_index(frame), bad)}: a probability must lie in [0, 1], not {forecast[bad][0]}"
        )
    return forecast


def _last_quotes(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The histories, and the ``price``, ``bid`` and ``ask`` that they end with."""
    timeline = Timeline(frame, "event_id")
    quotes, bars = Quotes(timeline), timeline.bars
    columns = quotes.holding() | {"price": timeline.prices}
    market = pd.DataFrame({name: timeline.last_of(side, bars) for name, side in columns.items()}, market_index(frame))
    market.loc[~quotes.are_current(timeline.latest(timeline.last_of(timeline.times, bars)), bars)] = np.nan
    return frame, market


def _quote_table(X: Any) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The same from a table with one number for each of those columns. None for histories."""
    if not (isinstance(X, pd.DataFrame | Mapping) or hasattr(X, "to_pandas")):
        return None
    frame = to_frame(X)
    names = [name for name in ("log_odds", "price", "bid", "ask") if name in frame]
    if not names or "log_odds" in names or any(_optional.holds_lists(frame[name]) for name in names):
        return None
    index = market_index(frame)
    try:
        market = frame.reindex(columns=["price", "bid", "ask"]).astype(float).set_axis(index)
    except (TypeError, ValueError) as error:
        raise ValueError(f"price, bid and ask must hold numbers: {error}") from None
    if (bad := ((market < 0) | (market > 1)).any(axis=1).to_numpy()).any():
        raise ValueError(f"{market_at(index, bad)}: price, bid and ask must lie in [0, 1]; divide cents by 100")
    # Venues write an ask of 0 or a bid of 1 for an empty side of the book.
    if (bad := ((market["bid"] > market["ask"]) & (market["ask"] > 0) & (market["bid"] < 1)).to_numpy()).any():
        raise ValueError(f"{market_at(index, bad)} has a crossed quote: its bid is above its ask")
    return frame, market
