"""Quotes, signed volume and kept columns."""

import numpy as np
import pandas as pd
import pytest
from venue_records import (
    BETS,
    BOOK,
    KALSHI_STREAM,
    POLYMARKET_STREAM,
    T0,
    TOKEN,
    candles,
    history,
    kalshi_trade,
    polymarket_trade,
)

import pmbip


def test_quotes_and_event_columns_reach_the_histories():
    bars = pd.DataFrame(
        {
            "market_id": "a",
            "time": pd.date_range("2026-01-01 00:30", periods=4, freq="30min"),
            "price": [0.4, 0.41, 0.42, 0.43],
            "volume": [1, 2, 3, 4],
            "signed_volume": [1, -2, 3, 4],
            "bid": [0.39, 0.45, 0.0, 0.42],
            "ask": [0.41, 0.44, 1.0, 0.44],
        }
    )
    markets = pd.DataFrame({"market_id": ["a"], "event_id": "e", "event_kind": "nested", "lower": 2.5})
    X = pmbip.read_histories(bars, markets=markets)
    np.testing.assert_array_equal(np.array(X.loc["a", "bid"], float), [0.39, np.nan, np.nan, 0.42])
    assert (X.loc["a", "event_kind"], X.loc["a", "lower"]) == ("nested", 2.5)
    hourly = pmbip.read_histories(X, freq="1h")
    assert list(hourly.loc["a", "signed_volume"]) == [-1, 7]
    np.testing.assert_array_equal(np.array(hourly.loc["a", "ask"], float), [np.nan, 0.44])


def lists(X, *names):
    return [np.array(X[name].iloc[0], float).tolist() for name in names]


def test_quotes_stand_for_the_price_until_the_first_trade(save):
    rows = [f"{T0 + n},{row}\n" for n, row in enumerate(["0,0,100,0", "0,39,42,0", "45,40,102,5", "0,44,46,0"])]
    with pytest.warns(pmbip.io.ReadWarning, match="quotes outside 0 to 1 dropped: 1"):
        X = pmbip.read_histories(save("ts,yes_price,yes_bid,yes_ask,volume\n" + "".join(rows)))
    expected = [[(0.39 + 0.42) / 2, 0.45, 0.45], [0.39, 0.4, 0.44], [0.42, np.nan, 0.46], [0, 5, 0]]
    np.testing.assert_array_equal(lists(X, "price", "bid", "ask", "volume"), expected)


def test_quotes_and_their_sizes_are_not_carried_across_a_gap(tmp_path):
    bars = pd.DataFrame({"market": "a", "time": [T0, T0 + 120], "bid": 0.4, "ask": 0.5, "bid_size": 7, "ask_size": 9})
    bars.to_parquet(tmp_path / "bars.parquet")
    pmbip.write_parquet(pmbip.iter_histories(tmp_path / "bars.parquet"), tmp_path / "X.parquet")
    for source in (bars, tmp_path / "X.parquet"):
        found = lists(pmbip.read_histories(source, freq="1min"), "price", "bid", "ask_size")
        np.testing.assert_array_equal(found, [[0.45] * 3, [0.4, np.nan, 0.4], [9, np.nan, 9]])


def test_a_bid_for_no_is_an_ask_for_yes():
    X = pmbip.read_histories(pd.DataFrame({"ts": [T0, T0], "best_yes_bid": [10, 20], "best_no_bid": [60, 70]}))
    assert lists(X, "price", "bid", "ask") == [[0.25], [0.2], [0.3]]


@pytest.mark.parametrize("dialect", ["cents", "live", "historical"])
def test_kalshis_quotes(dialect):
    assert lists(pmbip.read_histories(candles(dialect)), "bid") == [[0.02] * 3]


def test_a_book_is_replayed(save):
    X = pmbip.read_histories(save(BOOK))
    assert history(X) == ([1, 2, 3, 4], [0.25, 0.35, 0.5, 0.5], [0, 0, 4, 0])
    assert lists(X, "bid", "ask") == [[0.2, 0.2, 0.2, 0.4], [0.3, 0.5, 0.5, 0.6]]


def test_kalshis_stream_gives_its_book_and_trades_and_counts_the_rest():
    with pytest.warns(pmbip.io.ReadWarning, match="type is 'subscribed': 1.*type is 'ticker': 1"):
        X = pmbip.read_histories(KALSHI_STREAM, freq="1s")
    assert (X.index.tolist(), X.at["K", "venue"]) == (["K"], "kalshi")
    assert lists(X, "ask", "ask_size", "signed_volume") == [[0.45] * 4, [9] * 4, [0, 0, 0, -2]]


def test_both_tokens_of_polymarkets_stream_count():
    with pytest.warns(pmbip.io.ReadWarning, match="event_type is 'new_kind': 1"):
        X, y = pmbip.read_markets(POLYMARKET_STREAM, [TOKEN])
    assert y.to_dict() == {"0xc": 0}
    assert lists(X, "bid", "bid_size", "signed_volume") == [[0.3, 0.3, 0.32, 0.32], [9, 9, 5, 5], [0, 0, 0, -3]]


def test_each_venues_takers_give_the_signed_volume():
    kalshi = [kalshi_trade(side, n, 40, n) | {"taker_side": side} for n, side in ((1, "yes"), (2, "no"))]
    sale_of_no = polymarket_trade("0x3", 3, 0.5, 3, index=1) | {"side": "SELL"}
    polymarket = [polymarket_trade("0x1", 1, 0.5, 1), polymarket_trade("0x2", 2, 0.5, 2, index=1), sale_of_no]
    for source, signed in ((kalshi, [1, -2]), (polymarket, [1, -2, 3]), (BETS, [0, 10, 11, 6, -3])):
        assert lists(pmbip.read_histories(source, freq="trade"), "signed_volume") == [signed]


def test_kept_columns_give_each_bars_last_value_or_the_markets_own():
    bars = pd.DataFrame({"market": "a", "time": T0 + np.array([30, 60, 180]), "price": 0.5, "depth": [1, 2, 3]})
    markets = pd.DataFrame({"market": ["a"], "topic": "rain"})
    X = pmbip.read_histories(
        bars.assign(phase=list("pqr")), markets=markets, freq="1min", keep=["depth", "phase", "topic"]
    )
    assert [X.at["a", name] for name in ("depth", "phase", "topic")] == [[2, 2, 3], list("qqr"), "rain"]
    assert pmbip.read_histories(X, until=T0 + 120).at["a", "depth"] == [2, 2]
    with pytest.raises(pmbip.io.ReadError, match="no column 'width' to keep"):
        pmbip.read_histories(bars, keep="width")
