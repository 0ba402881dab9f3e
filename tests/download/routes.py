"""The venues' routes, as their published specifications describe them. A function's arguments are its parameters."""

import json
from collections import defaultdict
from datetime import UTC, datetime

from download.markets import DAY, HOUR, iso

ROUTES = {}
SERIES = "KXGAME"


class Refusal(Exception):
    """Its arguments are a status and a message."""


def route(pattern):
    return lambda function: ROUTES.setdefault(pattern.replace("{}", "([^/]+)"), function)


def one(found):
    for item in found:
        return item
    raise Refusal(404, "not found")


def contracts(mock):
    return [contract for game in mock.listed() for contract in game]


def newest_first(trade):
    return [-trade.time, -int(trade.id.rpartition("x")[2])]


# Kalshi. Its archive begins three days back here, so that one market's trades can lie on both sides.


def event_ticker(contract):
    return f"{SERIES}-G{contract.game}"


def ticker_of(contract):
    return f"{event_ticker(contract)}-{'AB'[contract.side]}"


def tier(mock, historical):
    return [contract for contract in contracts(mock) if (contract.closes < mock.now - 3 * DAY) == bool(historical)]


def kalshi_page(mock, field, rows, key, cursor, limit, describe):
    rows, cursor = mock.page(rows, key, cursor, limit)
    return {field: list(map(describe, rows)), "cursor": cursor or ""}


def kalshi_market(mock, contract):
    # The readers take a game to last three hours, so with four only the milestone gives the right start.
    is_over, expected_end = contract.closes <= mock.now, iso(contract.kickoff + 4 * HOUR)
    prices = "yes_bid yes_ask no_bid no_ask last_price previous_yes_bid previous_yes_ask previous_price notional_value"
    return {
        **{"ticker": ticker_of(contract), "event_ticker": event_ticker(contract), "market_type": "binary"},
        **{"status": "finalized" if is_over else "active", "result": ("no", "yes")[contract.pays] * is_over},
        **dict.fromkeys(("created_time", "updated_time", "open_time"), iso(contract.opens)),
        **dict.fromkeys(("occurrence_datetime", "expected_expiration_time", "latest_expiration_time"), expected_end),
        **{"close_time": iso(contract.closes if is_over else contract.kickoff + 14 * DAY), "can_close_early": True},
        **dict.fromkeys(("title", "yes_sub_title", "no_sub_title"), f"Team {contract.side} wins"),
        **dict.fromkeys(("expiration_value", "rules_primary", "rules_secondary", "price_level_structure"), ""),
        **{f"{name}_dollars": "0.5000" for name in prices.split()},
        **{f"{name}_fp": "1.00" for name in ("yes_bid_size", "yes_ask_size", "volume", "volume_24h", "open_interest")},
        **{"settlement_timer_seconds": 60, "price_ranges": []},
    }


def kalshi_event(game):
    return {
        **{"event_ticker": event_ticker(game[0]), "series_ticker": SERIES, "mutually_exclusive": True},
        **{"title": "A game", "sub_title": "", "collateral_return_type": "MECNET", "available_on_brokers": True},
        **{"settlement_sources": [], **({"fee_multiplier_override": 1} if game[0].game == 1 else {})},
    }


@route("/kalshi/series/{}")
def _(mock, name):
    texts = dict.fromkeys(("frequency", "title", "contract_url", "contract_terms_url"), "")
    lists = {name: [] for name in ("tags", "settlement_sources", "additional_prohibitions")}
    fee = {"fee_type": "quadratic", "fee_multiplier": 0.5}
    return {"series": {"ticker": one({SERIES} & {name}), "category": "Sports"} | fee | texts | lists}


@route("/kalshi/events")
def _(mock, series_ticker, limit=200, cursor=None):
    games = mock.listed() * (series_ticker == SERIES)
    return kalshi_page(mock, "events", games, lambda game: game[0].game, cursor, limit, kalshi_event)


@route("/kalshi/events/{}")
def _(mock, name):
    game = one(game for game in mock.listed() if event_ticker(game[0]) == name)
    return {"event": kalshi_event(game), "markets": [kalshi_market(mock, c) for c in game if c in tier(mock, False)]}


@route("/kalshi/milestones")
def _(mock, related_event_ticker, limit, cursor=None):
    def describe(contract):
        tickers = dict.fromkeys(("related_event_tickers", "primary_event_tickers"), (related_event_ticker,))
        texts = dict.fromkeys(("id", "title", "notification_message"), "A game")
        times = {"start_date": iso(contract.kickoff), "last_updated_ts": iso(contract.opens)}
        return {"category": "Sports", "type": "basketball_game", "details": {}} | tickers | texts | times

    found = [game[0] for game in mock.listed() if event_ticker(game[0]) == related_event_ticker]
    return kalshi_page(mock, "milestones", found, ticker_of, cursor, limit, describe)


@route("/kalshi/(markets|historical)/trades")
def _(mock, kind, ticker, limit=100, cursor=None, min_ts=0):
    def describe(trade):
        side = ("no", "yes")[trade.is_yes]
        return {
            **{"trade_id": trade.id, "ticker": ticker, "count_fp": f"{trade.size}.00", "created_time": iso(trade.time)},
            **{"yes_price_dollars": f"{trade.cents / 100:.4f}", "no_price_dollars": f"{1 - trade.cents / 100:.4f}"},
            **{"taker_side": side, "taker_outcome_side": side, "taker_book_side": ("ask", "bid")[trade.is_yes]},
            "is_block_trade": False,
        }

    trades = [t for c in contracts(mock) if ticker_of(c) == ticker for t in c.traded(mock.now) if t.time > int(min_ts)]
    trades = [trade for trade in trades if (trade.time < mock.now - 3 * DAY) == (kind == "historical")]
    return kalshi_page(mock, "trades", trades, newest_first, cursor, limit, describe)


@route("/kalshi/(historical/|)markets")
def _(mock, historical, limit=100, cursor=None, **scope):
    if len(scope) != 1 or not scope.keys() <= {"series_ticker", "event_ticker"}:
        raise Refusal(400, "filters are mutually exclusive")
    found = [
        c for c in tier(mock, historical) if scope in ({"series_ticker": SERIES}, {"event_ticker": event_ticker(c)})
    ]
    return kalshi_page(mock, "markets", found, ticker_of, cursor, limit, lambda c: kalshi_market(mock, c))


@route("/kalshi/(historical/|)markets/{}")
def _(mock, historical, name):
    return {"market": kalshi_market(mock, one(c for c in tier(mock, historical) if ticker_of(c) == name))}


@route(f"/kalshi/(historical|series/{SERIES})/markets/{{}}/candlesticks")
def _(mock, kind, name, start_ts, end_ts, period_interval):
    historical = kind == "historical"
    contract, width = one(c for c in tier(mock, historical) if ticker_of(c) == name), 60 * int(period_interval)
    if period_interval not in ("1", "60", "1440") or not 0 < int(end_ts) - int(start_ts) <= 5000 * width:
        raise Refusal(400, "bad request")
    periods, candles = defaultdict(list), []
    for trade in contract.traded(mock.now):
        periods[-(-trade.time // width) * width].append(trade)
    dollars, fp = ("", "") if historical else ("_dollars", "_fp")

    def spread(cents, *more):
        return {name + dollars: f"{cents / 100:.4f}" for name in ("open", "low", "high", "close", *more)}

    for end, trades in periods.items():
        cents, volume = trades[-1].cents, f"{sum(trade.size for trade in trades)}.00"
        quotes = {
            "yes_bid": spread(cents - 1),
            "yes_ask": spread(cents + 1),
            "price": spread(cents, "mean", "previous"),
        }
        candles.append({"end_period_ts": end, f"volume{fp}": volume, f"open_interest{fp}": "1.00"} | quotes)
    return {"ticker": name, "candlesticks": [c for c in candles if int(start_ts) <= c["end_period_ts"] <= int(end_ts)]}


# Polymarket


def condition_of(contract):
    return f"0x{2 * contract.game + contract.side + 1:064x}"


def tokens_of(contract):
    return [f"{7**90}{contract.game}{contract.side}{index}"[-77:] for index in (0, 1)]


def gamma_market(mock, contract):
    is_over, name = contract.closes <= mock.now, f"game-{contract.game}-{'ab'[contract.side]}"
    paid = [str(int(contract.pays)), str(int(not contract.pays))] if is_over else ["0.5", "0.5"]
    closed_time = f"{datetime.fromtimestamp(contract.closes, UTC)}"[:-3]
    return {
        **{"id": str(100 + 2 * contract.game + contract.side), "conditionId": condition_of(contract), "slug": name},
        **{"question": f"Will {name} win?", "createdAt": iso(contract.opens), "endDate": iso(contract.kickoff)},
        **{"outcomes": '["Yes", "No"]', "outcomePrices": json.dumps(paid), "negRisk": True, "closed": is_over},
        **{"clobTokenIds": json.dumps(tokens_of(contract)), "version": "v1", "gameStartTime": iso(contract.kickoff)},
        **({"closedTime": closed_time, "umaResolutionStatus": "resolved"} if is_over else {}),
        "feesEnabled": contract.game != 1,
        "feeSchedule": {"exponent": 1, "rate": 0.03, "takerOnly": True, "rebateRate": 0.25},
    }


def gamma_event(mock, game):
    names = {"id": str(game[0].game + 1), "slug": f"game-{game[0].game}", "title": "A game"}
    state = {"closed": game[0].closes <= mock.now, "negRisk": True, "createdAt": iso(game[0].opens)}
    return names | state | {"markets": [gamma_market(mock, contract) for contract in game]}


@route("/polymarket/series")
def _(mock, slug, exclude_events):
    return [{"id": "7", "slug": slug, "title": "Games"}] * (slug == "games")


@route("/polymarket/events/slug/{}")
def _(mock, slug):
    return one(event for game in mock.listed() if (event := gamma_event(mock, game))["slug"] == slug)


@route("/polymarket/(events|markets)/keyset")
def _(mock, field, closed="false", limit=20, after_cursor=None, series_id=None, slug=None, condition_ids=None):
    rows = [gamma_event(mock, game) for game in mock.listed() if series_id in (None, "7")]
    if field == "markets":
        rows = [market | {"events": [{"id": e["id"], "slug": e["slug"]}]} for e in rows for market in e["markets"]]
        rows = [row for row in rows if slug in (None, row["slug"]) and condition_ids in (None, row["conditionId"])]
    rows = [row for row in rows if json.dumps(row["closed"]) == closed]
    rows, cursor = mock.page(rows, lambda row: int(row["id"]), after_cursor, limit)
    return {field: rows} | ({"next_cursor": cursor} if cursor else {})


def data_page(mock, rows, key, cursor, limit, describe):
    rows, cursor = mock.page(rows, key, cursor, limit)
    pagination = {"limit": int(limit), "offset": 0, "has_more": bool(cursor), "next_cursor": cursor}
    return {"data": list(map(describe, rows)), "pagination": pagination}


@route("/polymarket/v2/trades")
def _(mock, condition, taker_only, limit=100, cursor=None):
    contract = one(c for c in contracts(mock) if condition_of(c) == condition)

    def describe(trade):
        index = int(not trade.is_yes)
        return {
            **{"proxy_wallet": f"0x{trade.size % 5:040x}", "side": "BUY", "condition_id": condition},
            **{"token_id": tokens_of(contract)[index], "outcome": ("Yes", "No")[index], "outcome_index": index},
            **{"size": trade.size, "price": (trade.cents, 100 - trade.cents)[index] / 100, "timestamp": trade.time},
            **{"transaction_hash": "0x" + trade.id.encode().hex().zfill(64), "event_slug": f"game-{contract.game}"},
            **dict.fromkeys(("title", "slug", "icon", "name", "pseudonym", "bio"), ""),
            **dict.fromkeys(("profile_image", "profile_image_optimized"), ""),
        }

    trades = [trade for trade in contract.traded(mock.now) if trade.time > mock.now - 3 * 365 * DAY]
    return data_page(mock, trades, newest_first, cursor, limit, describe)


@route("/polymarket/v2/prices-history")
def _(mock, token_id, interval, bucket_seconds, limit=10_000, cursor=None):
    contract, width = one(c for c in contracts(mock) if tokens_of(c)[0] == token_id), int(bucket_seconds)
    prices = {trade.time // width * width: trade.cents / 100 for trade in contract.traded(mock.now)}
    points = [{"timestamp": time, "price": price, "resolution_seconds": width} for time, price in prices.items()]
    payout = {"timestamp": max(prices) + width, "price": int(contract.pays), "resolution_seconds": 0}
    points += [payout] * (contract.closes <= mock.now)
    return data_page(mock, points, lambda point: point["timestamp"], cursor, limit, dict)


# Manifold. An even game is a question with two answers, and an odd game is a yes/no question on its first team.


def manifold_market(mock, game, is_full=True):
    first, is_over = game[0], game[0].closes <= mock.now
    market = {
        **{"id": f"q{first.game}", "slug": f"game-{first.game}", "question": "Who wins?", "isResolved": is_over},
        **{"createdTime": 1000 * first.opens, "closeTime": 1000 * first.closes},
        **{"sportsStartTimestamp": iso(first.kickoff), **({"resolutionTime": 1000 * first.closes} if is_over else {})},
    }
    if first.game % 2:
        result = {"resolution": ("NO", "YES")[first.pays]} if is_over else {}
        return market | result | {"outcomeType": "BINARY", "mechanism": "cpmm-1"}
    market |= {"outcomeType": "MULTIPLE_CHOICE", "mechanism": "cpmm-multi-1"}
    answers = {"answers": [{"id": f"a{c.side}", "text": f"Team {c.side}"} for c in game], "shouldAnswersSumToOne": True}
    return market | ({"resolution": f"a{int(game[1].pays)}"} if is_over else {}) | (answers if is_full else {})


@route("/manifold/(slug|market)/{}")
def _(mock, kind, name):
    return one(m for game in mock.listed() if (m := manifold_market(mock, game))[kind.replace("market", "id")] == name)


@route("/manifold/group/{}")
def _(mock, slug):
    return {"id": "topic7", "slug": one({"games"} & {slug})}


@route("/manifold/markets")
def _(mock, groupId, limit=500, before=None):
    markets = [manifold_market(mock, game, False) for game in reversed(mock.listed()) if groupId == "topic7"]
    bound = one(m["createdTime"] for m in markets if m["id"] == before) if before else float("inf")
    return [market for market in markets if market["createdTime"] < bound][: min(int(limit), mock.page_size)]


@route("/manifold/bets")
def _(mock, contractId, limit=1000, beforeTime="inf", afterTime=0, includeZeroShareRedemptions="false"):
    game, bets = one(game for game in mock.listed() if f"q{game[0].game}" == contractId), []
    for contract in game[: 2 - game[0].game % 2]:
        for cents, trade in zip([50, *(t.cents for t in contract.trades)], contract.traded(mock.now), strict=False):
            bet = {"id": trade.id, "contractId": contractId, "createdTime": 1000 * trade.time, "userId": "u"}
            bet |= {"probBefore": cents / 100, "probAfter": trade.cents / 100, "outcome": ("NO", "YES")[trade.is_yes]}
            bet |= {"amount": trade.size, "shares": 2 * trade.size, "isRedemption": False}
            bets.append(bet | ({} if contract.game % 2 else {"answerId": f"a{contract.side}"}))
    if game[0].game % 2 == 0 and includeZeroShareRedemptions != "true":
        bets = [bet for bet in bets if bet["answerId"] == "a0"]  # The other's prices stand for the hidden rows.
    bets = [bet for bet in bets if int(afterTime) < bet["createdTime"] < float(beforeTime)]
    return sorted(bets, key=lambda bet: bet["createdTime"])[::-1][: min(int(limit), mock.page_size)]
