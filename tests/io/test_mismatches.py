"""Invented inputs in the venues' formats, each of which was once read against the venue's own specification."""

import numpy as np
import pandas as pd
import pytest
from reference import SHARED
from venue_records import history

import pmbip
from pmbip.io import ReadError, read_histories, read_market_facts, read_markets, read_outcomes

CASES, CONDITION = SHARED / "cases/venues", "0x" + "09" * 32
pytestmark = [
    pytest.mark.skipif(not CASES.is_dir(), reason="needs the shared data"),
    pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning"),
]
NAN = np.nan
BOOK = {"bid": [0.4, 0.41, 0.41], "ask": [0.43, 0.43, 0.45], "bid_size": [10, 4, 4], "ask_size": [5, 5, 9]}
WINDOWS = {"price": [0.4, 0.42, 0.41, 0.43, 0.45, 0.44]}
FILLS = {"volume": [100] * 3, "signed_volume": [100] * 3}
GAMMA = {"markets": CASES / "poly_gamma_v1.json"}


@pytest.mark.parametrize(
    ("name", "options", "market", "expected"),
    [
        ("betfair_non_runner.jsonl", {}, "1.900000001:1", {"price": [0.5, 1 / 2.02, 1 / 2.02]}),
        ("betfair_non_runner.jsonl", {}, "1.900000001:2", {"price": [0.25, 1 / 3.95, 0.5, 1 / 2.02]}),
        ("betfair_hidden_then_active.jsonl", {}, "1.900000001:3", {"price": [1 / 3, 0.5]}),
        ("betfair_reinstated.jsonl", {}, "1.900000001:3", {"price": [1 / 3] * 3 + [1 / 2.4, 0.5]}),
        ("betfair_tv_only.jsonl", {}, "1.900000001:1", {"volume": [0, 50, 250], "bid_size": [5] * 3}),
        ("betfair_null_definition.jsonl", {}, "1.900000001:1", {"price": [0.5, 1 / 2.1]}),
        ("poly_v2_windows_off_grid.jsonl", {}, None, WINDOWS),
        ("poly_v2_windows_one_file.jsonl", {}, None, WINDOWS),
        ("poly_v2_fractional_payout.json", {}, None, {"price": [0.4, 0.42, 0.41]}),
        ("poly_fills_exchange_v3.csv", GAMMA, CONDITION, FILLS),
        ("poly_fills_exchange_v2.csv", {"markets": CASES / "poly_gamma_v2_both_ids.json"}, CONDITION, FILLS),
        ("kalshi_ws_book.jsonl", {}, "KXDEMO-A", BOOK),
        ("kalshi_ws_book_stamped.jsonl", {}, "KXDEMO-A", BOOK),
        ("kalshi_ws_book_flat.jsonl", {}, "KXDEMO-A", BOOK),
        ("kalshi_ws_book_yes_leg.jsonl", {"use_yes_price": True}, "KXDEMO-A", BOOK),
        ("kalshi_rest_book.json", {}, None, {"bid": [0.4], "ask": [0.43]}),
        ("kalshi_taker_side_null.json", {}, None, {"signed_volume": [3, 7, -5]}),
        ("kalshi_block_trade.json", {}, None, {"price": [0.5, 0.51]}),
        ("poly_ws_two_tokens.jsonl", {}, None, {"price": [0.315, 0.33, 0.33, 0.31, 0.31], "volume": [0, 4, 0, 100, 0]}),
        ("poly_ws_no_subscription.jsonl", GAMMA, CONDITION, {"price": [0.315, 0.32, 0.31, 0.31]}),
        ("poly_ws_emptied_book.jsonl", {}, None, {"bid": [0.3, 0.3, 0.31, NAN, 0.1], "ask": [0.33] * 3 + [NAN] * 2}),
        ("poly_ws_two_schemas.jsonl", {}, None, {"price": [0.42, 0.43, 0.45, 0.47]}),
        ("dune_poly_candles.csv", {}, None, {"price": [0.4, 0.6, 0.8, 0.8], "volume": [15, 500, 700, 0]}),
        ("dune_candles_5050.csv", {}, None, {"price": [0.8, 0.82, 0.85, 0.85]}),
        ("dune_prices_hourly.csv", GAMMA, CONDITION, {"price": [0.6, 0.62, 0.65]}),
        ("json_lone_surrogate.json", {}, None, {"price": [0.3, 0.4]}),
    ],
)
def test_histories(name, options, market, expected):
    X = read_histories(CASES / name, freq="trade", **options)
    (row,) = (row for label, row in X.iterrows() if market in (None, label))
    for column, values in expected.items():
        np.testing.assert_allclose(np.array(row[column], float), values, err_msg=column)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("poly_v2_tokens.json", {CONDITION: 0}),
        ("poly_v2_resolutions.json", {CONDITION: 1}),
        ("poly_sdk_markets.json", {CONDITION: 1}),
        ("poly_sdk_markets.parquet", {CONDITION: 1}),
        ("poly_v2_fractional_payout.json", {}),
        ("manifold_choose_multiple.json", {"c1:a3": 0}),
        ("betfair_place_dead_heat.jsonl", {}),
        ("betfair_asian_handicap.jsonl", {"1.900000001:1:-1.0": 0, "1.900000001:2:1.0": 1}),
        ("metaculus_removed_option_question_data.csv", {"1:1": 0, "1:2": 1, "1:3": 0, "1:4": 0, "2": 1}),
    ],
)
def test_outcomes(name, expected):
    assert read_outcomes(CASES / name).to_dict() == expected


@pytest.mark.parametrize("trades", ["poly_sdk_trades.parquet", "poly_v2_trades.json"])
@pytest.mark.parametrize("markets", ["poly_v2_resolutions.json", "poly_sdk_markets.json", "poly_sdk_markets.parquet"])
def test_polymarkets_trades_find_their_outcome(trades, markets):
    assert read_markets(CASES / trades, CASES / markets)[1].to_dict() == {CONDITION: 1}


def test_a_kalshi_game_is_cut_at_its_start():
    X, _ = read_markets(CASES / "kalshi_game_trades.json", CASES / "kalshi_game_markets.json", freq="trade")
    assert [prices[-1] for prices in X["price"]] == [0.52, 0.48]
    assert set(X["venue"]) == {"kalshi"}


def test_a_count_of_at_least_so_many_has_a_whole_median():
    ladder = read_market_facts(CASES / "kalshi_ladder_at_least.json")
    X = ladder[["event_id", "event_kind", "lower"]].assign(price=[[p] * 3 for p in (0.99, 0.98, 0.02, 0.01)])
    assert pmbip.event_summary(X)[["mean", "median"]].iloc[0].tolist() == pytest.approx([2, 2], abs=0.02)


def test_a_removed_option_is_stamped_when_it_goes():
    path = CASES / "metaculus_removed_option_forecast_data.csv"
    assert read_histories(path)["withdrawn_time"].dropna().dt.day.to_dict() == {"1:1": 3}
    assert read_histories(path, until="2026-12-03")["withdrawn_time"].isna().all()


def test_a_runner_that_returns_was_withdrawn_only_for_a_while():
    path = CASES / "betfair_reinstated.jsonl"
    counts = [read_histories(path, until=until)["withdrawn_time"].count() for until in (1796482250, 1796482270, None)]
    assert counts == [0, 1, 0]


def test_a_race_with_a_non_runner_is_scored_on_a_full_book():
    X, _ = read_markets(CASES / "betfair_non_runner_season.jsonl.gz")
    books = X["price"].list[0].groupby(X["event_id"].to_numpy()).sum()
    np.testing.assert_allclose(books.to_numpy(float), np.ones(300), atol=0.01)


def test_an_empty_page_is_skipped():
    X = read_histories([CASES / "poly_v2_trades.json", CASES / "poly_v2_null.json"])
    assert X.attrs["notes"]["files with no rows skipped"] == 1


def test_a_hidden_sheet_is_passed_over():
    X = read_histories(CASES / "xlsx_hidden_and_chart_sheets.xlsx")
    assert (len(X), X.attrs["notes"]["hidden sheets passed over"]) == (1, 1)


def test_messages_of_other_kinds_are_counted():
    notes = read_histories(CASES / "poly_ws_two_schemas.jsonl").attrs["notes"]
    assert notes["rows passed over whose event_type is 'tick_size_change'"] == 1


def test_swapped_quotes_are_named():
    with pytest.raises(ReadError, match="row 2: the quotes are crossed"):
        read_histories(CASES / "swapped_quotes.csv")


def test_an_exchange_that_is_not_listed_shows_itself():
    fills = pd.read_csv(CASES / "poly_fills_exchange_v3.csv", dtype=str)
    fills["taker"] = fills["taker"].str.replace("0xe3333", "0xe4444")
    assert history(read_histories(fills, freq="trade", **GAMMA))[2] == [100] * 3
