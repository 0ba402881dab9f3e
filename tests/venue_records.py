"""Invented records in each venue's format, and a plain view of what a reader returns."""

import json
import re

T0 = 1767225600  # 2026-01-01 00:00 UTC


def history(X, market=None):
    """Return (seconds after T0, prices, volumes) of one market, or of the only one."""
    if market is None:
        (market,) = X.index
    times = [time.timestamp() - T0 for time in X.at[market, "time"]] if "time" in X else None
    return times, X.at[market, "price"], X.at[market, "volume"] if "volume" in X else None


def candles(dialect):
    """A trade at 40 cents, a quiet hour, and a trade at one cent."""
    spell = (lambda cents: cents) if dialect == "cents" else (lambda cents: cents and f"{cents / 100:.4f}")
    suffix = "_dollars" if dialect == "live" else ""
    return [
        {
            "end_period_ts": T0 + 3600 * hour,
            "price": {"close" + suffix: spell(close), "previous" + suffix: spell(previous)},
            "yes_bid": {"close" + suffix: spell(2)},
            "volume_fp" if suffix else "volume": volume if dialect == "cents" else f"{volume:.2f}",
        }
        for hour, close, previous, volume in [(1, 40, None, 10), (2, None, 40, 0), (3, 1, 40, 3)]
    ]


def kalshi_trade(trade_id, second, cents, count):
    time = f"2026-01-01T00:00:{second:02}Z"
    return {"trade_id": trade_id, "ticker": "K", "created_time": time, "yes_price": cents, "count": count}


def polymarket_trade(transaction, second, price, size, index=0, wallet="0xa"):
    return {
        "proxyWallet": wallet,
        "side": "BUY",
        "asset": "7" * 76 + str(index),
        "conditionId": "0xc0",
        "size": size,
        "price": price,
        "timestamp": T0 + second,
        "outcome": {0: "Reds", 1: "Blues"}.get(index),
        "outcomeIndex": index,
        "transactionHash": transaction,
    }


def history_v2(*points):
    data = [{"timestamp": T0 + t, "price": price, "resolution_seconds": width} for t, price, width in points]
    return {"data": data, "pagination": {"has_more": False}}


def bet(bet_id, second, amount, before, after, fills=(), **more):
    return {
        "id": bet_id,
        "contractId": "demo",
        "createdTime": (T0 + second) * 1000,
        "outcome": "YES",
        "amount": amount,
        "probBefore": before,
        "probAfter": after,
        "fills": [{"matchedBetId": other, "timestamp": (T0 + t) * 1000, "amount": x} for other, t, x in fills],
        **more,
    }


BETS = [
    bet("sale", 50, -3, 0.5, 0.48, [(None, 50, -3)]),
    bet("r2", 40, -6.25, 0.5, 0.5, isRedemption=True),
    bet("r1", 40, -6.25, 0.5, 0.5, isRedemption=True),
    bet("b3", 40, 6, 0.55, 0.5, [(None, 40, 6)]),
    bet("b2", 30, 11, 0.55, 0.55, [("maker", 30, 11)]),
    bet("idle", 20, 0, 0.55, 0.55, limitProb=0.3),
    bet("maker", 10, 9, 0.55, 0.55, [("b2", 30, 9)], limitProb=0.55, isCancelled=True),
    bet("b1", 0, 10, 0.5, 0.55, [(None, 0, 10)]),
]


def gamma_market(market_id, prices, status="resolved", names='["Yes", "No"]', **more):
    closed = status is not None
    return {
        "id": market_id,
        "closed": closed,
        "outcomes": names,
        "outcomePrices": prices,
        "umaResolutionStatus": status,
    } | more


GAMMA_MARKETS = [
    gamma_market("won", '["1", "0"]'),
    gamma_market("split", '["0.5", "0.5"]'),
    gamma_market("open", '["0.9995", "0.0005"]', None),
    gamma_market("proposed", '["1", "0"]', "proposed"),
    gamma_market("teams", '["0", "1"]', names='["Reds", "Blues"]'),
    gamma_market("reversed", ["0", "1"], names=["No", "Yes"]),
]
KALSHI_MARKETS = [
    {"ticker": "K-NO", "event_ticker": "K", "status": "finalized", "result": "no"},
    {"ticker": "K-PART", "event_ticker": "K", "status": "finalized", "result": "scalar"},
    {"ticker": "K-WAIT", "event_ticker": "K", "status": "closed", "result": ""},
    {"ticker": "K-ROW", "event_ticker": "K", "status": "disputed", "result": "yes"},
]
MANIFOLD_MARKETS = [
    {"id": "m-yes", "outcomeType": "BINARY", "resolution": "YES"},
    {"id": "m-mkt", "outcomeType": "BINARY", "resolution": "MKT", "resolutionProbability": 0.8},
    {"id": "m-void", "outcomeType": "BINARY", "resolution": "CANCEL"},
    {
        "id": "m-one",
        "outcomeType": "MULTIPLE_CHOICE",
        "resolution": "b",
        "answers": [{"id": "a"}, {"id": "b"}],
    },
    {
        "id": "m-any",
        "outcomeType": "MULTIPLE_CHOICE",
        "answers": [{"id": "a", "resolution": "NO"}, {"id": "b"}],
    },
]

PREDICTIT = """ContractName,Date,OpenSharePrice,HighSharePrice,LowSharePrice,CloseSharePrice,TradeVolume
Red,1/2/2026 12:00:00 AM,$0.39,$0.41,$0.36,$0.40,5065
Blue,1/2/2026 12:00:00 AM,$0.60,$0.66,$0.58,$0.62,12
Red,1/3/2026 12:00:00 AM,$0.40,$0.57,$0.40,$0.57,30
Blue,1/3/2026 12:00:00 AM,$0.62,$0.62,$0.44,$0.44,7
"""


def _betfair(second, **change):
    return json.dumps({"op": "mcm", "pt": (T0 + second) * 1000, "mc": [{"id": "1.100", **change}]}) + "\n"


def _definition(*statuses, **more):
    runners = [{"id": n, "name": f"Horse {n}", "status": status} for n, status in enumerate(statuses, 1)]
    return {"numberOfWinners": 1, "marketTime": "2026-01-01T00:00:05.000Z", "runners": runners, **more}


BETFAIR = "".join(
    [
        _betfair(0, marketDefinition=_definition("ACTIVE", "ACTIVE", "ACTIVE")),
        _betfair(1, rc=[{"id": 1, "ltp": 2, "trd": [[2, 100]], "atb": [[1.6, 5], [2, 5]], "atl": [[2.5, 5], [4, 1]]}]),
        _betfair(2, rc=[{"id": 1, "ltp": 2.5, "trd": [[2.5, 40]], "tv": 40, "atl": [[2.5, 0]]}, {"id": 2, "ltp": 4}]),
        _betfair(3, rc=[{"id": 1, "ltp": 2, "trd": [[2, 160]], "tv": 160}, {"id": 3, "ltp": 50}]),
        _betfair(
            4,
            rc=[{"id": 1, "trd": [[2.5, 39.98]]}],
            marketDefinition=_definition("ACTIVE", "ACTIVE", "REMOVED", inPlay=True),
        ),
        _betfair(5, rc=[{"id": 1, "ltp": 1.25, "trd": [[1.25, 7]]}]),
        _betfair(6, rc=[{"id": 1, "trd": [[2, 0], [2.5, 0], [1.25, 0]], "tv": 0}]),
        _betfair(7, marketDefinition=_definition("WINNER", "LOSER", "REMOVED", inPlay=True)),
    ]
)


def non_runner(places):
    """Runner 1 is removed at the third second, and runner 3 does not trade again."""
    before, after = (_definition(first, "ACTIVE", "ACTIVE", numberOfWinners=places) for first in ("ACTIVE", "REMOVED"))
    after["runners"][0]["adjustmentFactor"] = 50
    odds = [{"id": n, "ltp": ltp, "batb": [[0, ltp, 9]]} for n, ltp in enumerate((2, 4, 4), 1)]
    changes = [{"marketDefinition": before}, {"rc": odds}, {"marketDefinition": after}, {"rc": [{"id": 2, "ltp": 2}]}]
    return [json.loads(_betfair(second, **change)) for second, change in enumerate(changes)]


def _kalshi_message(kind, second=None, **fields):
    time = {} if second is None else {"ts": T0 + second, "ts_ms": 1000 * (T0 + second)}
    return {"type": kind, "sid": 1, "msg": {"market_ticker": "K", "market_id": "0-1", **fields, **time}}


KALSHI_STREAM = [
    {"type": "subscribed", "msg": {"channel": "orderbook_delta"}},
    _kalshi_message(
        "orderbook_snapshot", yes_dollars_fp=[["0.40", "10.00"]], no_dollars_fp=[["0.55", "9"], ["0.57", "5"]]
    ),
    _kalshi_message("orderbook_delta", 1, price_dollars="0.57", delta_fp="-5.00", side="no"),
    _kalshi_message("ticker", 2, price_dollars="0.43", volume_fp="900.00", time="2026-01-01T00:00:02Z"),
    _kalshi_message("trade", 4, yes_price_dollars="0.40", no_price_dollars="0.60", count_fp="2.00", taker_side="no"),
]
POLYMARKET_STREAM = [
    {"event_type": kind, "market": "0xc", "timestamp": str(1000 * (T0 + second)), **fields}
    for second, (kind, fields) in enumerate(
        [
            (
                "book",
                {"asset_id": "7", "bids": [{"price": "0.3", "size": "9"}], "asks": [{"price": "0.4", "size": "8"}]},
            ),
            (
                "book",
                {"asset_id": "8", "bids": [{"price": "0.6", "size": "8"}], "asks": [{"price": "0.7", "size": "9"}]},
            ),
            ("price_change", {"price_changes": [{"asset_id": "8", "price": "0.68", "size": "5", "side": "SELL"}]}),
            ("new_kind", {"asset_id": "7"}),
            ("last_trade_price", {"asset_id": "8", "price": "0.68", "size": "3", "side": "BUY"}),
        ]
    )
]
TOKEN = {
    "token_id": "8",
    "opposite_token_id": "7",
    "condition_id": "0xc",
    "outcome_index": 1,
    "resolved": True,
    "final_price": 1,
}

EXCHANGE = "0x4bFb41d5B3570DeFd03C39a9A4D8dE6Bd8B8982E"
YES, NO = "7" * 77, "8" * 77


def _fill(block, index, taker, token, maker_buys, cash, shares):
    gives, takes = (("0", cash), (token, shares))[:: 1 if maker_buys else -1]
    return {
        "block_number": block,
        "transaction_hash": f"0x{block}",
        "log_index": index,
        "taker": taker,
        "maker_asset_id": gives[0],
        "taker_asset_id": takes[0],
        "maker_amount": gives[1] * 10**6,
        "taker_amount": takes[1] * 10**6,
    }


# A taker buys 100 YES at .60 from a seller; then 50 YES are minted at .62 against a buyer of NO; then one sells 10.
FILLS = [
    _fill(1, 0, "0xt", YES, False, 60, 100),
    _fill(1, 1, EXCHANGE, YES, True, 60, 100),
    _fill(2, 0, "0xt", NO, True, 19, 50),
    _fill(2, 1, EXCHANGE, YES, True, 31, 50),
    _fill(3, 0, "0xt", YES, True, 5, 10),
    _fill(3, 1, EXCHANGE, YES, False, 5, 10),
]

BOOK = "market,event_type,price,side,size,timestamp\n" + "".join(
    f"m,{kind},{price},{side},{size},{T0 + second}\n"
    for second, kind, price, side, size in [
        (0, "price_change", 0.9, "ask", 5),
        (1, "book", 0.1, "bid", 9),
        (1, "book", 0.2, "bid", 9),
        (1, "book", 0.3, "ask", 9),
        (1, "book", 0.5, "ask", 9),
        (2, "price_change", 0.3, "ask", 0),
        (3, "last_trade_price", 0.5, "BUY", 4),
        (4, "book", 0.4, "bid", 9),
        (4, "book", 0.6, "ask", 9),
    ]
)


def remedies(message):
    """The options that a message offers, each as keyword arguments."""
    return [{name: json.loads(value)} for name, value in re.findall(r'(\w+)=(\{.*?\}|"[^"]*")', message)]


def suggestions(message):
    """The remedies that name a column of the file, and leave no NAME for the reader to fill in."""
    return [remedy for remedy in remedies(message) if '"NAME"' not in json.dumps(remedy)]
