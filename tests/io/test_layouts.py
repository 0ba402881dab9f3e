"""The same six prices, laid out as recorders and spreadsheets lay them out."""

import json

import numpy as np
import pandas as pd
import pytest
from venue_records import T0, history, remedies

from pmbip.io import ReadError, read_histories, read_market_facts

pytestmark = pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")

YES = np.array([0.2, 0.25, 0.25, 0.2, 0.25, 0.2])
CENTS, SECONDS = (100 * YES).astype(int), 3600 * np.arange(6)
TIMES = pd.to_datetime(T0 + SECONDS, unit="s")
IS_NO = np.arange(6) % 2 == 1
OWN, SIDES = np.where(IS_NO, 1 - YES, YES), np.where(IS_NO, "No", "Yes")
POINTS = list(zip((T0 + SECONDS).tolist(), YES.tolist(), strict=True))


def table(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def levels(*prices, size=5):
    return [{"price": str(price), "size": str(size)} for price in prices]


LAYOUTS = {
    "a date beside the moment": table(date=TIMES.date, snapshot_at=TIMES, price=YES),
    "the market's creation beside the moment": table(ticker="A", created_at="2020-01-01", seen_at=TIMES, price=YES),
    "local time beside UTC": table(timestamp=TIMES + pd.Timedelta("8h"), timestamp_utc=TIMES, price=YES),
    "a zone in the name": table(
        time_et=TIMES.tz_localize("UTC").tz_convert("America/New_York").tz_localize(None), p=YES
    ),
    "asks alone": table(time=TIMES, yes_ask=CENTS + 1, no_ask=101 - CENTS),
    "up and down quotes": table(time=TIMES, up_bid=YES - 0.01, up_ask=YES + 0.01, down_bid=0.99 - YES),
    "up and down prices": table(time=TIMES, slug="A", down_price=1 - YES, up_price=YES),
    "Betfair's last price": table(time=TIMES, ltp=1 / YES),
    "a direction": table(time=TIMES, side="BUY", direction=np.where(IS_NO, "DOWN", "UP"), price=OWN, size=1),
    "an action": table(time=TIMES, action=np.where(IS_NO, "BUY_NO", "SELL_YES"), price=OWN, qty=1),
    "cash and tokens": table(timestamp=TIMES, usdcAmount=8 * OWN, tokenAmount=8, tokenName=SIDES),
    "orders": table(time=TIMES.repeat(2), price=np.ravel([YES, YES + 0.1], "F"), size=9, size_matched=[4, 0] * 6),
    "bets with no amounts": table(contractId="A", createdTime=1000 * (T0 + SECONDS), probAfter=YES),
    "candles of quotes": table(end_period_ts=T0 + SECONDS, yes_bid_close=CENTS - 1, yes_ask_close=CENTS + 1, volume=3),
    "Kalshi's candles under other names": table(time=TIMES, price_close=CENTS, price_mean=CENTS, open_interest=9),
    "Polymarket's stream, which opens with a list": "\n".join(
        json.dumps([book] if t == T0 else book)
        for t, p in POINTS
        for book in [{"event_type": "book", "timestamp": t, "bids": levels(p - 0.01), "asks": levels(p + 0.01)}]
    ),
    "candles with void dollars": [
        {"end_period_ts": t, "price": {"close": round(100 * p), "close_dollars": [0, 0]}} for t, p in POINTS
    ],
    "changes beside the best quotes": table(
        time=TIMES, best_bid=YES - 0.01, best_ask=YES + 0.01, side="SELL", price=0.9, size=[0, 7] * 3
    ),
    "Kalshi's changes beside its quotes": table(
        time=TIMES, type="orderbook_delta", side="no", price=70, delta=5, yes_bid=CENTS - 1, yes_ask=CENTS + 1
    ),
    "trades with a depth": table(time=TIMES, side="buy", price=YES, size=1, depth=400),
    "an envelope": [{"type": "trade", "msg": {"ts": t, "price": p, "size": 1}} for t, p in POINTS],
    "Polymarket's books": [
        {"timestamp": t, "bids": levels(0.01, p - 0.01), "asks": levels(0.9, p + 0.01)} for t, p in POINTS
    ],
    "Kalshi's books": [
        {"timestamp": t, "orderbook": {"yes": [[1, 5], [round(100 * p) - 1, 5]], "no": [[99 - round(100 * p), 5]]}}
        for t, p in POINTS
    ],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_prices_at_their_times(save, name):
    times, prices, _ = history(read_histories(save(LAYOUTS[name]), freq="trade"))
    assert times == SECONDS.tolist()
    assert prices == pytest.approx(YES)


def test_a_books_changes_apply_to_its_snapshot(save):
    messages = [
        {"event_type": "book", "timestamp": T0, "bids": levels(0.3, 0.4), "asks": levels(0.5)},
        {"event_type": "price_change", "timestamp": T0 + 1, "changes": [{"side": "BUY", "price": "0.4", "size": "0"}]},
        {"event_type": "last_trade_price", "timestamp": T0 + 2, "side": "BUY", "price": "0.5", "size": "2"},
    ]
    X = read_histories(messages)
    assert history(X) == ([0, 1, 2], [0.45, 0.4, 0.5], [0, 0, 2])
    assert X["bid"].iloc[0] == [0.4, 0.3, 0.3]
    with pytest.raises(ReadError, match="no snapshot"):
        read_histories(messages[1:2])


def test_the_levels_of_one_side_of_a_book_are_no_trades(save):
    with pytest.raises(ReadError, match="no market has a price, nor a bid and an ask"):
        read_histories(save(table(time=TIMES[:2].repeat(3), side="ask", price=[0.6, 0.7, 0.9] * 2, size=5)))


def test_kalshis_deltas_add_to_a_level():
    messages = [{"type": "orderbook_snapshot", "ts": T0, "msg": {"yes": [[30, 5], [40, 5]], "no": [[50, 5]]}}]
    messages += [
        {"type": "orderbook_delta", "ts": T0 + t, "msg": {"side": "yes", "price": 40, "delta": delta}}
        for t, delta in ((1, -3), (2, -2))
    ]
    assert read_histories(messages)["bid"].iloc[0] == [0.4, 0.4, 0.3]


def kalshi(kind, **fields):
    return {"type": kind, "msg": {"market_ticker": "K", **fields}}


def test_each_of_kalshis_messages_keeps_its_own_time_and_place():
    messages = [
        kalshi("orderbook_snapshot", yes=[[40, 5]], no=[[50, 5]]),
        kalshi("trade", yes_price=40, count=1, ts=T0 + 1, ts_ms=1000 * (T0 + 1)),
        kalshi("orderbook_delta", side="yes", price=45, delta=1, ts=T0 + 5),
        kalshi("orderbook_snapshot", yes=[[30, 5]], no=[[65, 5]]),
        kalshi("orderbook_delta", side="yes", price=31, delta=1, ts=T0 + 5),
    ]
    X = read_histories(messages)
    assert (history(X)[0][1:], X["bid"].iloc[0]) == ([1, 5], [0.4, 0.4, 0.31])


def test_kalshis_ticker_has_a_running_total_and_other_messages_are_no_prices():
    messages = [kalshi("ticker", price=40, volume=total, ts=T0 + n) for n, total in enumerate((1000, 1004))]
    X = read_histories([*messages, kalshi("market_lifecycle_v2", result="yes")])
    assert history(X) == ([0, 1], [0.4, 0.4], [0, 4])


def test_the_mid_of_token_offers_is_no_price(save):
    assert history(read_histories(save(table(time=TIMES[:2], bid=[0.01, 0.2], ask=[0.99, 0.3]))))[1] == [0.25]


def test_a_selection_or_a_platform_divides_a_market_however_near_the_prices(save):
    for column in ("selection_name", "platform"):
        rows = {"time": T0 + np.arange(24), "market": "m", column: ["a", "b"] * 12, "price": [0.3, 0.32] * 12}
        with pytest.raises(ReadError) as caught:
            read_histories(path := save(table(**rows)))
        assert read_histories(path, **remedies(str(caught.value))[0])["price"].to_dict() == {
            "m:a": [0.3] * 12,
            "m:b": [0.32] * 12,
        }


def test_a_wide_tables_totals_and_counters_are_no_markets(save):
    wide = table(n=range(12), time=T0 + np.arange(12), Ann=30, Bob=60, Total=90, Spread=30)
    assert read_histories(save(wide)).index.tolist() == ["Ann", "Bob"]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (
            table(time=TIMES, home_bid=YES - 0.01, home_ask=YES + 0.01, away_bid=0.99 - YES, away_ask=1.01 - YES),
            {"bid": "home_bid", "ask": "home_ask"},
        ),
        (
            [{"parsed": {"ts": t, "price": p, "size": 1}, "raw": {"yes_price_dollars": p}} for t, p in POINTS],
            {"price": "parsed.price"},
        ),
        (table(time=TIMES, PredictIt_Yes=YES, lastClosePrice=0.5, volume=1), {"price": "PredictIt_Yes"}),
    ],
)
def test_prices_under_unusual_names_must_be_named(save, content, columns):
    with pytest.raises(ReadError, match="no price column"):
        read_histories(save(content))
    assert history(read_histories(save(content), columns=columns))[1] == pytest.approx(YES)


def test_a_token_under_an_unusual_name_is_suggested(save):
    with pytest.raises(ReadError) as caught:
        read_histories(path := save(table(time=TIMES, bought=SIDES, price=OWN, size=1)))
    assert history(read_histories(path, freq="trade", **remedies(str(caught.value))[0]))[1] == pytest.approx(YES)


def test_repeated_rows_do_not_hide_a_column_that_tells_markets_apart():
    bars = pd.DataFrame(
        {"time": TIMES.repeat(3), "cid": [7, 8, 8] * 6, "price": np.ravel([YES, YES + 0.1, YES + 0.1], "F")}
    )
    with pytest.raises(ReadError) as caught:
        read_histories(bars)
    assert history(read_histories(bars, **remedies(str(caught.value))[0]), "7")[1] == pytest.approx(YES)


def test_polymarkets_payouts_need_no_names_of_outcomes():
    market = {"condition_id": "c", "closed": True, "outcome_prices": ["0", "1"], "token_ids": ["8", "9"]}
    assert read_market_facts([market])["outcome"].to_dict() == {"c": 0}


def betfair(definition, *changes):
    runners = {"runners": [{"id": 1, "status": "ACTIVE"}], "numberOfWinners": 1}
    messages = [{"marketDefinition": runners | definition}, *({"rc": [{"id": 1} | change]} for change in changes)]
    return "\n".join(json.dumps({"pt": 1000 * (T0 + t), "mc": [{"id": "1.2"} | m]}) for t, m in enumerate(messages))


def test_betfairs_traded_ladder_gives_the_price_where_there_is_no_last_one(save):
    stream = betfair({}, {"trd": [[4, 10]]}, {"trd": [[4, 10], [5, 3]]})
    assert history(read_histories(save(stream, "a.jsonl"), freq="trade"))[1:] == ([0.25, 0.2], [10, 3])


@pytest.mark.parametrize("definition", [{"bettingType": "LINE"}, {"marketType": "EACH_WAY"}])
def test_betfairs_lines_and_each_way_bets_are_not_yes_or_no(save, definition):
    path = save(betfair(definition, {"ltp": 150.5}), "a.jsonl")
    with pytest.raises(ReadError, match="yes/no market"):
        read_histories(path)
    assert read_market_facts(path)["reason"].tolist() == ["not a yes/no market"]
