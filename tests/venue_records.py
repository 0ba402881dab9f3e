"""Invented records in each venue's format, and a plain view of what a reader returns."""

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
