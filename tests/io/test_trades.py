"""`read_trades` gives each trade as its taker saw it, in terms of YES."""

import numpy as np
import pandas as pd
import pytest
from venue_records import BETS, PREDICTIT, T0, bet, kalshi_trade, polymarket_trade

import pmbip
from pmbip.io import ReadError, ReadWarning

EXCHANGE = "0x4bfb41d5b3570defd03c39a9a4d8de6bd8b8982e"
TABLE = """market,time,price,size,side,outcome,wallet,event
a,2026-01-01 10:00,0.40,5,buy,Yes,0xAB,e
a,2026-01-01 11:00,0.55,7,buy,No,0xab,e
a,2026-01-01 12:00,0.50,2,sell,No,,e
b,2026-01-01 10:30,0.10,1,sell,Yes,Ann,e
"""


def rows(trades, columns):
    cells = trades[columns.split()].astype(object)
    return cells.where(cells.notna(), None).to_numpy().tolist()


def test_a_table_of_trades(save):
    trades = pmbip.read_trades(save(TABLE))
    assert list(trades) == ["market_id", "time", "price", "size", "taker_side", "trader", "event_id"]
    assert rows(trades, "market_id price size taker_side trader") == [
        ["a", 0.4, 5, "yes", "0xab"],
        ["a", 0.45, 7, "no", "0xab"],
        ["a", 0.5, 2, "yes", None],
        ["b", 0.1, 1, "no", "Ann"],
    ]
    assert trades["time"][0] == pd.Timestamp("2026-01-01 10:00", tz="UTC")
    assert len(pmbip.read_trades(save(TABLE), until="2026-01-01 10:45")) == 2
    for again in (trades, save(trades.to_csv(index=False))):
        pd.testing.assert_frame_equal(pmbip.read_trades(again), trades)


def test_unusual_names_and_no_sizes(save):
    path = save("market,time,price,taker_side,who,note\na,2026-01-01,0.4,yes,7,x\na,2026-01-01,0.3,no,8,y\n")
    trades = pmbip.read_trades(path, columns={"trader": "who"}, keep="note")
    assert rows(trades, "size taker_side trader note") == [[None, "yes", "7", "x"], [None, "no", "8", "y"]]


def test_overlapping_pages_count_once(save):
    first, second, third = (kalshi_trade(f"t{k}", k, 40 + k, 1) | {"taker_side": "no"} for k in range(3))
    with pytest.warns(ReadWarning, match="repeated rows"):
        trades = pmbip.read_trades([save([third, second], "1.csv"), save([second, first], "2.csv")])
    assert rows(trades, "price taker_side") == [[0.4, "no"], [0.41, "no"], [0.42, "no"]]
    assert "trader" not in trades


def test_polymarket_s_rows_of_makers_become_the_fills(save):
    """The taker buys 30 YES. One maker sells 10 YES, and another buys 10 NO twice."""
    yes, no = {"outcome": "Yes"}, {"outcome": "No"}
    page = [
        polymarket_trade("0x2", 9, 0.5, 4, 1, "0xd") | no,
        polymarket_trade("0x1", 0, 0.41, 30, 0, "0xa") | yes,
        polymarket_trade("0x1", 0, 0.39, 10, 0, "0xb") | yes | {"side": "SELL"},
        *[polymarket_trade("0x1", 0, 0.58, 10, 1, "0xc") | no] * 2,
    ]
    assert sorted(rows(pmbip.read_trades(save(page)), "price size taker_side trader maker")) == [
        [0.39, 10, "yes", "0xa", "0xb"],
        *[[0.42, 10, "yes", "0xa", "0xc"]] * 2,
        [0.5, 4, "no", "0xd", None],
    ]


@pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")
def test_on_chain_fills_name_both_accounts_and_never_the_exchange(save):
    header = "timestamp,maker,taker,makerAssetId,takerAssetId,makerAmountFilled,takerAmountFilled,transactionHash\n"
    fill, order = f"{T0},0xb,0xa,77,0,10000000,4000000,0x1\n", f"{T0},0xa,{EXCHANGE},0,77,4000000,10000000,0x1\n"
    trades = pmbip.read_trades(save(header + fill + order))
    assert rows(trades, "price size taker_side trader maker") == [[0.4, 10, "yes", "0xa", "0xb"]]
    trades = pmbip.read_trades(save(header + order))
    assert rows(trades, "price size taker_side trader") == [[0.4, 10, "yes", "0xa"]]
    assert "maker" not in trades


def test_manifold_s_bets_are_in_shares_at_the_price_paid(save):
    bets = [
        bet("sale", 20, -5.5, 0.4, 0.5, shares=-10, outcome="NO", userId="v"),
        bet("no", 10, 10, 0.6, 0.4, shares=20, outcome="NO", userId="v"),
        bet("yes", 0, 11, 0.5, 0.6, shares=20, userId="u"),
    ]
    trades = pmbip.read_trades(save(bets))
    np.testing.assert_allclose(
        trades[["price", "size", "price_after"]], [[0.55, 20, 0.6], [0.5, 20, 0.4], [0.45, 10, 0.5]]
    )
    assert rows(trades, "taker_side trader") == [["yes", "u"], ["no", "v"], ["yes", "v"]]
    assert pmbip.read_trades(save(BETS))["taker_side"].tolist() == ["yes", "yes", "yes", "no"]


def test_bars_are_refused_or_left_out(save):
    with pytest.raises(ReadError, match="holds bars or quotes, not trades"):
        pmbip.read_trades(save(PREDICTIT))
    with pytest.warns(ReadWarning, match="no trades left out: 2"):
        assert set(pmbip.read_trades([save(PREDICTIT), save(TABLE, "more.csv")])["market_id"]) == {"a", "b"}


def test_a_bad_market_stops_the_reading_or_is_left_out(save):
    path = save(TABLE.replace("0.10", "oops"))
    with pytest.raises(ReadError, match="market 'b'"):
        pmbip.read_trades(path)
    with pytest.warns(ReadWarning):
        trades = pmbip.read_trades(path, on_error="status")
    assert (set(trades["market_id"]), list(trades.attrs["left_out"])) == ({"a"}, ["b"])
