"""The column names that each role goes by, in order of preference, spelt as `name_key` spells them."""

import re
import unicodedata
from functools import lru_cache

CLOSES = ("close", "closeprice", "closingprice", "closeshareprice", "priceclose")
BAR_ENDS = ("endperiodts", "endtime", "periodend", "barend", "endts")
BAR_STARTS = ("starttime", "opentime")
DAYS = ("date", "day", "tradedate")
PERIODS = ("period", "step", "bar")
CONTRACTS = ("contractid", "contract", "contractname", "tokenid")

NAMES: dict[str, tuple[str, ...]] = {
    "market_id": (
        *("marketid", "marketticker", "ticker", "conditionid", "market", "marketslug", "slug", "symbol"),
        *("marketsymbol", "marketname", "instrument"),
    ),
    "time": (
        *BAR_ENDS,
        *("timestamp", "time", "datetime", "ts", "timestamputc", "timeutc", "datetimeutc", "timestampms"),
        *("unixtime", "createdtime", "createdat", "tradetime", *BAR_STARTS, *DAYS, "t", *PERIODS),
    ),
    "price": (
        *("yesprice", "priceyes", *CLOSES, "price", "probability", "prob", "lastprice", "lasttradeprice"),
        *("last", "midprice", "mid", "pricecents", "pricedollars", "priceusd", "p"),
    ),
    "log_odds": ("logodds",),
    "volume": ("volume", "tradevolume", "vol", "volumeusd", "usdvolume", "v"),
    "bid": ("bid",),
    "ask": ("ask",),
    "signed_volume": ("signedvolume",),
    "size": ("size", "quantity", "qty", "shares", "contracts", "tokenamount", "amount", "count"),
    "outcome": ("result", "resolution", "outcome", "resolvedyes", "label", "winner", "won", "y"),
    "title": ("title", "question", "marketname"),
    "event_id": ("eventid", "eventticker", "eventslug", "event"),
    "event_time": ("eventtime",),
    "close_time": (),
    "event_kind": ("eventkind",),
    "lower": ("lower",),
    "upper": ("upper",),
    "prior": ("prior",),
    "cutoff": (),  # The column that until= names.
}

_VENUE_NAMES = ("id", "probafter", "outcomeprices", "yespricedollars", "open", "high", "low")
KNOWN = frozenset(name for names in (*NAMES.values(), CONTRACTS, _VENUE_NAMES) for name in names)


@lru_cache(4096)
def name_key(name: str) -> str:
    """Reduce a column name to its letters and digits, less any unit in brackets: "Price ($)" is "price"."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()
