import json

import pandas as pd
import polars as pl
import pytest
from venue_records import (
    BETS,
    GAMMA_MARKETS,
    KALSHI_MARKETS,
    MANIFOLD_MARKETS,
    PREDICTIT,
    T0,
    bet,
    candles,
    gamma_market,
    history,
    history_v2,
    kalshi_trade,
    polymarket_trade,
)

from pmbip.io import ReadError, ReadWarning, read_histories, read_market_facts, read_markets, read_outcomes

CANDLES = ([3600, 7200, 10800], [0.4, 0.4, 0.01], [10, 0, 3])
WRAPPERS = {
    "single": lambda rows: {"ticker": "K", "candlesticks": rows},
    "batch": lambda rows: {"markets": [{"market_ticker": "K", "candlesticks": rows}]},
    "event": lambda rows: {"market_tickers": ["K"], "market_candlesticks": [rows]},
    "pages": lambda rows: [{"ticker": "K", "candlesticks": page} for page in (rows[:1], rows[1:], [])],
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("dialect", ["cents", "live", "historical"])
def test_kalshi_dialects_and_wrappers_agree(save, dialect, wrapper):
    document = WRAPPERS[wrapper](candles(dialect))
    assert history(read_histories(save(document)), "K") == history(read_histories(document), "K") == CANDLES
    assert document == WRAPPERS[wrapper](candles(dialect))


@pytest.mark.parametrize("dialect", ["cents", "live", "historical"])
def test_kalshi_candles_survive_frames_and_a_trip_through_csv(save, dialect):
    flat = pd.json_normalize(candles(dialect))
    for source in (flat, pl.DataFrame(candles(dialect)), pd.DataFrame(candles(dialect)), save(flat.to_csv())):
        assert history(read_histories(source)) == CANDLES


def test_one_kalshi_market_in_two_dialects(save):
    old = save({"ticker": "K", "candlesticks": candles("cents")[:2]}, "old.json")
    new = save({"ticker": "K", "candlesticks": candles("live")[1:]}, "new.json")
    with pytest.warns(ReadWarning, match="repeated rows dropped: 1"):
        assert history(read_histories([new, old])) == CANDLES


def test_kalshi_trades_at_one_instant_keep_their_order(save):
    trades = [kalshi_trade("c", 9, 1, 2), kalshi_trade("b", 9, 5, 2), kalshi_trade("a", 3, 57, 1)]
    X = read_histories(save({"trades": trades, "cursor": ""}), freq="trade")
    assert history(X, "K") == ([3, 9, 9], [0.57, 0.05, 0.01], [1, 2, 2])


def test_polymarket_pages_drop_the_repeat_and_flip_the_second_token(save):
    repeated = polymarket_trade("0x4", 20, 0.38, 8, index=1)
    save([polymarket_trade("0x6", 30, 0.63, 2), polymarket_trade("0x5", 30, 0.63, 2), repeated], "page1.json")
    save([repeated, polymarket_trade("0x3", 10, 0.6, 5)], "page2.json")
    with pytest.warns(ReadWarning):
        X = read_histories(save([], "page3.json").with_name("page*.json"), freq="trade")
    assert history(X, "0xc0") == ([10, 20, 30, 30], [0.6, 0.62, 0.63, 0.63], [5, 8, 2, 2])
    assert X.attrs["notes"]["repeated rows dropped"] == 1
    assert X.attrs["notes"]["NO prices flipped to YES"] == 2


def test_polymarket_maker_rows_do_not_double_the_volume(save):
    trades = [
        polymarket_trade("0x2", 20, 0.6, 4, wallet="maker1"),
        polymarket_trade("0x2", 20, 0.6, 10),
        polymarket_trade("0x2", 20, 0.4, 6, index=1, wallet="maker2"),
        polymarket_trade("0x1", 10, 0.5, 3),
    ]
    assert history(read_histories(save(trades), freq="trade")) == ([10, 20], [0.5, 0.6], [3, 10])


def test_polymarket_v2_trades_leave_out_an_unknown_token(save):
    names = {"conditionId": "condition_id", "outcomeIndex": "outcome_index", "asset": "token_id"}
    trades = [polymarket_trade("0x2", 20, 0.9, 4, index=999), polymarket_trade("0x1", 10, 0.3, 3, index=1)]
    data = [{names.get(key, key): value for key, value in trade.items()} for trade in trades]
    with pytest.warns(ReadWarning, match="unknown token"):
        assert history(read_histories(save({"data": data}), freq="trade"), "0xc0") == ([10], [0.7], [3])


def test_the_payout_is_the_label_and_a_bucket_counts_from_its_end(save):
    path = save(history_v2((0, 0.3, 100), (100, 0.35, 100), (200, 0.2, 100), (400, 1, 0)))
    X, y = read_markets(path)
    assert history(X) == ([100, 200, 300], [0.3, 0.35, 0.2], None)
    assert y.to_dict() == {"data": 1}
    assert history(read_histories(path, until=T0 + 250))[1] == [0.3, 0.35]


def test_an_ordinary_last_tick_is_the_last_price(save):
    path = save(history_v2((0, 0.3, 100), (100, 0.35, 100), (150, 0.41, 0)))
    assert history(read_histories(path))[:2] == ([100, 150], [0.3, 0.41])
    assert read_outcomes(path).attrs["left_out"] == {"data": "not resolved"}


def test_a_history_is_named_by_its_file_and_loses_a_closing_payout(save):
    points = {"history": [{"t": T0, "p": 0.3}, {"t": T0 + 60, "p": 0.4}, {"t": T0 + 120, "p": 1}]}
    X = read_histories([save(points, "rain/history.json"), save(points, "snow/history.json")])
    assert list(X.index) == ["rain/history", "snow/history"]
    assert history(X, "rain/history") == ([0, 60], [0.3, 0.4], None)


def test_an_empty_history_names_its_file_and_a_batch_can_carry_on(save):
    files = [save({"history": []}, "empty.json"), save({"history": [{"t": T0, "p": 0.3}]}, "one.json")]
    for source in (files[0], files):
        with pytest.raises(ReadError, match=r"empty\.json: holds no rows"):
            read_histories(source)
    with pytest.warns(ReadWarning):
        X = read_histories(files, on_error="status")
    assert "holds no rows" in X.at["empty", "read_error"]
    assert X["price"].isna().tolist() == [True, False]
    assert X.at["one", "price"] == [0.3]


def test_manifold_counts_takers_only_at_the_time_of_the_trade(save):
    expected = ([-0.001, 0, 30, 40, 50], [0.5, 0.55, 0.55, 0.5, 0.48], [0, 10, 11, 6, 3])
    frame = pd.DataFrame(BETS)
    for source in (save(BETS), frame, save(frame.to_csv(index=False))):
        times, *rest = history(read_histories(source, freq="trade"), "demo")
        assert ([round(time, 3) for time in times], *rest) == expected


def test_a_limit_order_counts_what_it_took_when_placed(save):
    order = bet("o", 10, 9, 0.5, 0.55, [(None, 10, 4), ("later", 30, 5)], limitProb=0.55, answerId="a")
    assert history(read_histories(save([order]), freq="1min"), "demo:a") == ([0, 60], [0.5, 0.55], [0, 4])


@pytest.mark.parametrize(
    ("markets", "labels", "reasons"),
    [
        (
            GAMMA_MARKETS,
            {"won": 1, "teams": 0, "reversed": 1},
            {"split": "paid out in part", "open": "not resolved", "proposed": "not resolved"},
        ),
        (
            {"markets": KALSHI_MARKETS, "cursor": ""},
            {"K-NO": 0},
            {"K-PART": "paid out in part", "K-WAIT": "not resolved", "K-ROW": "disputed"},
        ),
        (
            MANIFOLD_MARKETS,
            {"m-yes": 1, "m-one:a": 0, "m-one:b": 1, "m-any:a": 0},
            {"m-mkt": "paid out in part", "m-void": "voided", "m-any:b": "not resolved"},
        ),
        (
            [
                {
                    "condition_id": name,
                    "tokens": [{"outcome": "Yes", "winner": a}, {"outcome": "No", "winner": b}],
                }
                for name, a, b in [("no", False, True), ("both", True, True), ("open", False, False)]
            ],
            {"no": 0},
            {"both": "paid out in part", "open": "not resolved"},
        ),
    ],
    ids=["gamma", "kalshi", "manifold", "clob"],
)
@pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")
def test_only_resolved_markets_get_labels(save, markets, labels, reasons):
    y = read_outcomes(save(markets))
    assert y.to_dict() == labels
    assert y.attrs["left_out"] == reasons
    assert read_market_facts(save(markets))["reason"].dropna().to_dict() == reasons


def test_gamma_outcomes_that_do_not_pair_with_their_prices_are_refused(save):
    market = gamma_market("1", '["1", "0"]') | {"outcomes": '["Yes", "No", "Maybe"]'}
    with pytest.raises(ReadError, match="does not match outcomePrices"):
        read_outcomes(save([market]))


def test_gamma_markets_match_trades_by_condition_and_histories_by_token(save):
    token = "7" * 77
    markets = [
        gamma_market("1", '["0", "1"]', conditionId="0xc0"),
        gamma_market("2", '["1", "0"]', conditionId="0xc1", clobTokenIds=json.dumps([token, "8"]), question="Rain?"),
    ]
    files = [
        save([polymarket_trade("0x1", 10, 0.5, 3)]),
        save({"history": [{"t": T0, "p": 0.3}]}, f"{token}.json"),
    ]
    X, y = read_markets(files, save([{"slug": "weather", "markets": markets}], "events.json"))
    assert y.to_dict() == {"0xc0": 0, token: 1}
    assert X.loc[token, ["title", "event_id"]].tolist() == ["Rain?", "weather"]


@pytest.mark.parametrize("trades", [BETS, [polymarket_trade("0x1", 10, 0.5, 3)]])
def test_the_side_traded_is_not_taken_for_the_outcome(save, trades):
    with pytest.raises(ReadError, match="whose 'outcome' is the"):
        read_outcomes(save(trades))


@pytest.mark.parametrize(
    "market",
    [
        KALSHI_MARKETS[0] | {"created_time": T0, "last_price": 57, "volume": 9},
        GAMMA_MARKETS[0] | {"createdAt": T0, "lastTradePrice": 0.57},
        MANIFOLD_MARKETS[0] | {"createdTime": T0 * 1000, "probability": 0.57},
    ],
)
def test_a_markets_latest_price_is_not_taken_for_a_bar_at_its_creation(market):
    with pytest.raises(ReadError, match="lists markets"):
        read_histories(market)


def test_wide_downloads(save):
    kalshi = save("timestamp,Hold,Cut\n2026-01-01T00:00:00Z,,34.10\n2026-01-01T01:00:00Z,1.00,99.00\n")
    X = read_histories(kalshi)
    assert history(X, "Hold") == ([3600], [0.01], None)
    assert history(X, "Cut") == ([0, 3600], [0.341, 0.99], None)

    rows = [f'"01-01-2026 00:00","{T0 + n}","{0.2 if n > 30 else ""}","0.175"\n' for n in range(32)]
    X = read_histories(save('"Date (UTC)","Timestamp (UTC)","March 31","May 1, 2026"\n' + "".join(rows)))
    assert history(X, "March 31") == ([31], [0.2], None)
    assert X.at["May 1, 2026", "price"] == [0.175] * 32


def test_a_predictit_close_is_known_when_the_eastern_day_ends(save):
    day = 86_400
    assert history(read_histories(save(PREDICTIT)), "Red") == (
        [2 * day + 18_000, 3 * day + 18_000],
        [0.4, 0.57],
        [5065, 30],
    )


def test_predictit_contracts_of_two_files_stay_apart(save):
    X = read_histories([save(PREDICTIT, "ohio.csv"), save(PREDICTIT, "iowa.csv")])
    assert list(X.index) == ["iowa:Blue", "iowa:Red", "ohio:Blue", "ohio:Red"]


def test_the_hour_that_a_clock_change_repeats(save):
    rows = [f"Red,11/1/2026 {hour}:00:00 AM,$0.4,$0.5,$0.4,$0.4{n},1\n" for n, hour in enumerate([12, 1, 1, 2])]
    times, prices, _ = history(read_histories(save(PREDICTIT.splitlines(True)[0] + "".join(rows))))
    assert [time - times[0] for time in times] == [0, 3600, 7200, 10800]
    assert prices == [0.4, 0.41, 0.42, 0.43]


def test_an_intrade_long_shot_is_in_percent_and_its_settlement_is_dropped(save):
    text = 'Date,Open,Low,High,Close,Volume\n"Nov 6, 2012",0.5,0.5,0.5,0.5,3\n"Nov 6, 2012",0,0,0,0,900\n'
    for form in (text, text.lower(), "".join(f"note,{line}" for line in text.splitlines(True))):
        assert history(read_histories(save(form)))[1:] == ([0.005], [3])


def test_pmxt_volume_of_zero_throughout_is_missing(save):
    prices = [0.5, 0.62, 0.75, 0.88]
    rows = [
        {
            "timestamp": (T0 + 3600 * n) * 1000,
            **dict.fromkeys(["open", "high", "low", "close"], price),
            "volume": 0,
        }
        for n, price in enumerate(prices)
    ]
    with pytest.warns(ReadWarning, match="all-zero volume"):
        assert history(read_histories(save(rows))) == ([3600, 7200, 10800, 14400], prices, None)
    with pytest.warns(ReadWarning):
        assert history(read_histories(save(rows), stamp="end"))[0] == [0, 3600, 7200, 10800]
