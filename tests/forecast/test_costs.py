"""Edge after costs, for a forecast and in a backtest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pmbip import Fee, LiveMarkets, backtest, expected_value

QUOTED = {"price": [[0.5]] * 4, "bid": [[0.48], [0.48], [0.48], [0.0]], "ask": [[0.5], [0.5], [0.5], [np.nan]]}


@pytest.mark.parametrize(
    ("price", "size", "dollars"), [(0.5, 100, 1.75), (0.1, 100, 0.63), (0.01, 100, 0.07), (0.5, 1, 0.02)]
)
def test_kalshi_s_fee_is_rounded_up_to_a_cent_an_order(price, size, dollars):
    assert size * Fee(0.07, "variance", size).charge(np.array(price), 1) == pytest.approx(dollars)


def test_expected_value_buys_at_the_ask_and_sells_at_the_bid():
    table = expected_value(QUOTED, [0.6, 0.4, 0.51, 0.9])
    assert_allclose(table["buy"], [0.0825, -0.1175, -0.0075, np.nan])
    assert_allclose(table["sell"], [-0.1375, 0.0625, -0.0475, np.nan])
    assert table["side"].tolist() == ["buy", "sell", "none", "none"]
    assert expected_value(QUOTED, [0.6] * 4, fee=0.02)["edge"][0] == pytest.approx(0.6 - 0.5 * 1.02)
    assert expected_value(QUOTED, [0.6] * 4, fee=Fee(0.1, "profit"))["edge"][0] == pytest.approx(0.6 * 0.45 - 0.4 * 0.5)


def test_without_quotes_a_spread_must_be_assumed(venue):
    with pytest.raises(ValueError, match="give the spread to assume"):
        expected_value({"price": [[0.5]]}, [0.6])
    row = expected_value({"price": [[0.5]]}, [0.6], fee=None, spread=0.04).iloc[0]
    assert (row["edge"], row["assumed"]) == (pytest.approx(0.08), True)
    X, y = venue(100, 0, slope=3)
    assert "no quotes to trade at" in str(backtest(None, X, y, horizons=1))
    assert "A spread of 2c around the last price is assumed" in str(backtest(None, X, y, horizons=1, spread=0.02))


@pytest.mark.parametrize(
    ("options", "message"), [({"fee": 2}, "such as 0.02 for 2%"), ({"probability": [60] * 4}, "must lie in")]
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        expected_value(QUOTED, **{"probability": [0.5] * 4} | options)


def test_each_market_is_traded_once_at_its_first_edge(venue):
    X, y = venue(100, 0, slope=3)
    prices = np.stack(X["price"])
    result = backtest(None, X.assign(bid=list(0.97 * prices), ask=list(prices)), y, fee=0.01, min_edge=0.12, n_cuts=4)
    expected = {}
    for row in result.predictions.sort_values("time").itertuples():
        for cost, chance, pays in ((row.ask, row.model, row.outcome), (1 - row.bid, 1 - row.model, 1 - row.outcome)):
            if chance - 1.01 * cost > 0.12:
                expected.setdefault(row.Index, (chance - 1.01 * cost, pays - 1.01 * cost))
    expected = pd.DataFrame(expected).T.sort_index()
    assert 20 < len(expected) < 100
    assert_allclose(result.trades().sort_index()[["claimed", "realised"]], expected)
    assert_allclose(
        result.profit.loc["all", ["n_trades", "claimed", "realised"]].tolist(), [len(expected), *expected.mean()]
    )


def test_a_quote_from_long_before_the_cut_cannot_be_taken(venue):
    X, y = venue(100, 0, slope=3)
    X = X.assign(bid=X["price"], ask=X["price"])
    assert len(backtest(None, X, y, horizons=1).trades()) > 50
    assert backtest(None, X.assign(event_time=X["event_time"] + pd.Timedelta(days=5)), y, horizons=1).trades().empty


def test_the_sizes_of_the_quotes_do_not_change_the_costs():
    X = pd.DataFrame({"price": [[0.4, 0.5]], "bid": [[0.39, 0.49]], "ask": [[0.41, 0.51]]})
    sized = X.assign(bid_size=[[5, 6]], ask_size=[[7, 8]])
    pd.testing.assert_frame_equal(expected_value(sized, [0.6]), expected_value(X, [0.6]))


def test_neither_a_frozen_quote_nor_a_withdrawn_contract_is_traded():
    X = pd.DataFrame({"price": [[0.4, 0.4, 0.39, 0.41], [0.4, 0.4, 0.4, 0.7], [0.4] * 4]})
    X = X.assign(bid=[[0.39] * 4] * 3, ask=[[0.41] * 4] * 3, time=[[10.0, 20, 30, 40]] * 3)
    found = expected_value(X.assign(withdrawn_time=[None, None, 50.0]), [0.7] * 3)
    assert found["side"].tolist() == ["buy", "none", "none"]


def test_a_contract_whose_bars_have_stopped_is_not_traded():
    days = pd.date_range("2026", periods=9, tz="UTC").to_list()
    X = pd.DataFrame({"price": [[0.5] * 2, [0.5] * 3, [0.5] * 4], "time": [days[:2], days[:3], days[:4]]})
    X = X.assign(event_id="e", event_kind="nested", upper=[days[2], days[6], days[8]])
    assert expected_value(X, [0.1] * 3, spread=0.02)["side"].tolist() == ["none", "none", "sell"]
    assert expected_value(X.assign(event_id=[1, 2, 3]), [0.1] * 3, spread=0.02)["side"].tolist() == ["sell"] * 3


def test_each_market_pays_its_own_venue_s_fee():
    venues = {
        "KXRAIN": ("kalshi", None, None, 0.0168),
        "KXINX-26": ("kalshi", None, None, 0.0084),
        "listed": ("kalshi", 0.01, 1, 0.0024),
        "squared": ("polymarket", 0.25, 2, 0.25 * 0.24**2),
        "free": ("polymarket", 0, 1, 0),
        "unlisted": ("Polymarket", None, None, 0.05 * 0.24),
        "runner": ("betfair", None, None, 0.05 * 0.6 * 0.7),
        "elsewhere": (None, None, None, 0.0168),
    }
    X = pd.DataFrame(venues.values(), list(venues), ["venue", "fee_rate", "fee_exponent", "due"])
    table = expected_value(X.assign(price=[[0.4]] * 8, ask=[[0.4]] * 8), [0.7] * 8)
    assert_allclose(table["buy"], 0.3 - X["due"])
    assert table["fee"].str.contains("assumed").tolist() == [False] * 7 + [True]


def test_a_backtest_charges_and_names_each_venue_s_fee(venue):
    X, y = venue(100, 0, slope=3)
    X = X.assign(bid=X["price"], ask=X["price"], venue=["manifold", "betfair"] * 50)
    result = backtest(None, X, y, horizons=1, n_splits=2)
    trades = result.trades()
    assert_allclose(trades["fee"], 0.05 * (trades["row"] % 2) * trades["payout"] * (1 - trades["cost"]))
    assert "5% of the profit (the usual one on Betfair)" in str(result)


def test_a_backtest_takes_no_quote_that_may_be_stale(venue):
    X, y = venue(30, 0, bars=11)
    prices = np.stack(X["price"])
    late = X.assign(bid=list(np.roll(prices, 2, axis=1)), ask=list(np.roll(prices, 2, axis=1)))
    rows = backtest(None, late, y, n_splits=2).predictions
    assert rows["ask"].notna().any()
    assert not ((rows["ask"] < rows["price"]) | (rows["bid"] > rows["price"])).any()
    prices[:, 6:] = prices[:, [5]]  # The feed stops, and its last row is carried forward.
    X = X.assign(price=list(prices), bid=list(prices), ask=list(prices), volume=[np.arange(11) < 6] * 30)
    rows = backtest(None, X, y, n_splits=2).predictions
    assert (rows["ask"].notna() == (rows["horizon"] <= 0.5)).all()


def test_a_profit_at_an_assumed_spread_is_no_finding(venue):
    row = backtest(None, *venue(600, 0, slope=3), horizons=1, spread=0.02, n_splits=2).profit.iloc[0]
    assert row["realised_lower"] > 0
    assert row["finding"] == "assumed_spread"


def test_live_markets_keep_their_venues(tmp_path):
    bars = pd.DataFrame({"market_id": [3, 1, 2], "bid": 0.39, "ask": 0.41})
    named = bars.assign(venue=["betfair", "polymarket", None], fee_rate=[None, 0.02, None])
    LiveMarkets().update(named).update(bars).save(tmp_path / "live")
    live = LiveMarkets.load(tmp_path / "live")
    wanted = expected_value(named, live.probability)
    assert wanted["fee"].nunique() == 3
    for found in (expected_value(live), expected_value(bars, live)):
        pd.testing.assert_frame_equal(found, wanted)
    assert "assumed" in expected_value(live.remove([3]).update(bars)).loc[3, "fee"]
