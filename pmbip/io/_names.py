"""The column names that each role goes by, in order of preference, spelt as `name_key` spells them."""

import re
import unicodedata
from functools import lru_cache


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


CLOSES = _names("close closeprice closingprice closeshareprice priceclose priceclosedollars closedollars")
BAR_ENDS = _names("endperiodts endtime periodend barend endts")
BAR_STARTS = _names("starttime opentime hour minute")
DAYS = _names("date day tradedate")
PERIODS = _names("period step bar")
TOTALS = _names("totalvolume volumetotal cumulativevolume volumecumulative cumvolume volumenum totalmatched")
FILLED = _names("quantityfilled filledquantity filledqty filledsize sizefilled sizematched fillcount")
ODDS = _names("ltp lastpricetraded decimalodds")
CONTRACTS = _names("contractid contract contractname")
TOKEN_IDS = _names("tokenid assetid asset")
MESSAGE_KINDS = _names("eventtype type msgtype op")

NAMES: dict[str, tuple[str, ...]] = {
    "market_id": _names(
        "marketid marketticker ticker tickername conditionid market marketslug slug symbol marketsymbol marketname "
        "instrument"
    ),
    "time": BAR_ENDS
    + _names(
        "timestamputc timeutc datetimeutc tsutc timestamp time datetime tsms ts timestampms timestampunix unixtime "
        "tradetimestamp tradetime matchtime blocktime executedat createdtime createdat starttime opentime"
    )
    + (*DAYS, "t", *PERIODS),
    "price": _names("yesprice priceyes yespricedollars")
    + CLOSES
    + _names(
        "price marketprice marketprobability marketprob impliedprobability impliedprob probability prob lastprice "
        "lasttradeprice last midprice mid pricecents pricedollars priceusd pyes p"
    )
    + ODDS,
    "no_price": ("noprice", "priceno", "nopricedollars"),
    "log_odds": ("logodds",),
    "bid": ("yesbid", "bid", "bestsellyescost"),
    "ask": ("yesask", "ask", "bestbuyyescost"),
    "no_bid": ("nobid",),
    "no_ask": ("noask",),
    "bid_size": _names("bidsize yesbidsize yesbidsizefp bestbidsize bidqty yesbidqty bidquantity noasksize noaskqty"),
    "ask_size": _names("asksize yesasksize yesasksizefp bestasksize askqty yesaskqty askquantity nobidsize nobidqty"),
    "volume": _names("volume tradevolume vol volumefp volumecontracts volumeusd usdvolume v") + TOTALS,
    "size": FILLED
    + _names(
        "size quantity qty shares contracts numcontracts contractstraded tokenamount sizetokens countfp "
        "amount amountindollars count"
    ),
    "signed_volume": ("signedvolume",),
    "token": _names("tokenoutcome outcometoken nonusdcside yesno optionyesno outcome outcomename tokenname token"),
    "taker_side": _names("takerside takeroutcomeside takerdirection tradedirection direction side"),
    "trader": _names("trader traderid taker takeraddress proxywallet wallet walletaddress userid user account"),
    "maker": _names("maker makerid makeraddress"),
    "trade_id": _names("tradeid id transactionhash txhash"),
    "sequence": _names("logindex evtindex sequence seq tradeid"),
    "outcome": _names("result resolution marketoutcome outcome resolvedyes label winner won y"),
    "title": _names("title question marketname markettitle marketquestion questiontitle"),
    "event_id": _names("eventid eventticker eventslug event"),
    "event_kind": ("eventkind",),
    "event_time": _names("eventtime gamestarttime eventstarttime sportsstarttimestamp"),
    "close_time": _names("closetime enddate enddateiso marketendtime scheduledclosetime expectedexpirationtime"),
    "withdrawn_time": ("withdrawntime",),
    "venue": ("venue",),
    "lower": ("lower",),
    "upper": ("upper",),
    "step": ("step",),
    "realised": _names("realised realisedvalue realizedvalue"),
    "prior": ("prior",),
    "cutoff": (),  # The column that until= names.
}

_QUOTE = "quote quotes book bbo best top 1 price px close dollars cents c"
_YES = "quote yes up last trade traded recent current implied market dollars cents usd pct percent % ¢"
#: Where no name fits: the sets of words of which a role's column must have one, and the only others that it may have.
WORDS = {
    "price": ([{"price"}, {"prob"}, {"probability"}], word_set(_YES)),
    "bid": ([{"bid"}], word_set(f"yes up call {_QUOTE}")),
    "ask": ([{"ask"}], word_set(f"yes up call {_QUOTE}")),
    "no_bid": ([{"no", "bid"}], word_set(_QUOTE)),
    "no_ask": ([{"no", "ask"}], word_set(_QUOTE)),
    "volume": ([{"volume"}], word_set("daily hourly bar traded token tokens shares contracts usd usdc dollars")),
    "size": ([{"shares"}], word_set("transaction trade traded fill filled num")),
}

#: The two parties to a trade. Only `read_trades` reads them.
ACCOUNTS = ("trader", "maker")
#: The roles that describe a market as a whole.
FACTS = _names(
    "title event_id event_kind event_time close_time withdrawn_time venue lower upper step realised prior cutoff"
)
#: The values of two facts. A column of such a name that has none of them is the user's own, as a stadium is a venue.
VALUES = {
    "event_kind": word_set("exclusive nested"),
    "venue": word_set("kalshi polymarket betfair manifold metaculus predictit intrade"),
}

#: In brackets, these words change what a column holds.
_NO_UNIT = "(?:no|24 ?h|24 ?hr|total|cumulative|all)"

_OTHERS = _names("tokenid probafter outcomeprices open high low")
KNOWN = frozenset(name for names in (*NAMES.values(), CONTRACTS, _OTHERS) for name in names)


@lru_cache(4096)
def name_key(name: str) -> str:
    """Reduce a column name to its letters and digits, less any unit in brackets: "Price ($)" is "price"."""
    name = unicodedata.normalize("NFKC", name).casefold()
    key = re.sub(rf"\((?!{_NO_UNIT}\))[^()]*\)|\[[^\[\]]*\]|[\W_]", "", name)
    return key if len(key) > 1 else re.sub(r"[\W_]", "", name)  # The brackets of P(rain) hold no unit.


@lru_cache(4096)
def words_of(name: str) -> frozenset[str]:
    """The whole words of a column name: "lastPrice (%)" has last, price and %."""
    return frozenset(re.findall(r"[^\W_]+|[%¢]", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
