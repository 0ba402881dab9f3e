"""Betfair, on-chain fills, Dune and Metaculus."""

import bz2
import json
import zipfile

import pandas as pd
import pytest
from venue_records import BETFAIR, EXCHANGE, FILLS, NO, T0, YES, gamma_market, history, non_runner

from pmbip.io import ReadError, ReadWarning, iter_histories, read_histories, read_markets

GAMMA = [gamma_market("1", '["1", "0"]', conditionId="0xc", clobTokenIds=json.dumps([YES, NO]))]
BLOCKS = pd.DataFrame({"block_number": [3, 2, 1], "timestamp": [f"2026-01-01T00:00:0{2 * n}Z" for n in (3, 2, 1)]})


def test_betfair_runners_are_priced_at_one_over_their_odds(save):
    path = save(bz2.compress(BETFAIR.encode()), "1.100000000.bz2")
    X = read_histories(path.parent, freq="trade")
    assert history(X, "1.100:1") == ([1, 2, 3, 5], [0.5, 0.4, 0.5, 0.8], [100, 40, 60, 7])
    assert X.at["1.100:1", "bid"] == [0.4, 0.25, 0.25, 0.25]
    assert X.at["1.100:1", "ask"] == [0.5] * 4
    assert X.loc["1.100:2", ["title", "event_id", "event_kind"]].tolist() == ["Horse 2", "1.100", "exclusive"]


def test_betfair_gives_what_rests_at_the_best_quotes_and_a_runners_withdrawal(save):
    X = read_histories(path := save(BETFAIR), freq="1s")
    assert X.at["1.100:1", "bid_size"] == [5, 1, 1, 1, 1]
    assert X["withdrawn_time"].dropna().to_dict() == {"1.100:3": pd.Timestamp(T0 + 4, unit="s", tz="UTC")}
    assert set(X["venue"]) == {"betfair"}
    assert read_histories(path, until=T0 + 3)["withdrawn_time"].isna().all()
    assert read_histories(X, until=T0 + 3)["withdrawn_time"].isna().all()


def test_a_removal_is_a_bar_of_its_runner_and_changes_nothing_earlier():
    before, after = (read_histories(non_runner(1), freq="trade", until=until) for until in (T0 + 1, None))
    assert history(after, "1.100:1")[:2] == ([1, 2], [0.5, 0.5])
    assert history(after, "1.100:2")[:2] == ([1, 3], [0.25, 0.5])
    assert after["price"].list[0].tolist() == before["price"].list[0].tolist()


@pytest.mark.parametrize("places", [1, 2])
def test_prices_from_before_a_removal_get_no_outcome(places):
    results = pd.Series({"1.100:1": "void", "1.100:2": "yes", "1.100:3": "no"})
    with pytest.warns(ReadWarning, match="before a non-runner's removal"):
        X, _ = read_markets(non_runner(places), results, freq="trade", until=None)
    assert X["price"].to_dict() == {"1.100:2": [0.5]}


@pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")
def test_a_race_whose_runner_is_removed_after_the_cut_off_is_left_out():
    results = pd.Series({"1.100:1": "void", "1.100:2": "yes", "1.100:3": "no", "other": "yes"})
    sources = [non_runner(1), pd.DataFrame({"market": ["other"], "time": T0, "price": 0.5})]
    assert read_markets(sources, results, until=T0 + 1)[0].index.tolist() == ["other"]
    with pytest.raises(ReadError, match="except before a non-runner's removal"):
        read_markets(sources[0], results, until=T0 + 1)
    assert read_histories(sources, until=T0 + 1)["withdrawn_time"].isna().tolist() == [True] * 4


def test_betfair_results_come_from_the_same_file_and_prices_end_when_play_starts(save):
    X, y = read_markets(save(BETFAIR, "stream"), freq="trade")
    assert (y.to_dict(), y.attrs["left_out"]) == ({"1.100:1": 1, "1.100:2": 0}, {"1.100:3": "voided"})
    assert history(X, "1.100:1")[0] == [1, 2, 3]


def test_fills_count_once_and_find_their_market_and_time(tmp_path):
    pd.DataFrame(FILLS).to_parquet(path := tmp_path / "fills.parquet")
    settings = {"markets": GAMMA, "blocks": BLOCKS, "freq": "trade"}
    for X in (read_histories(path, **settings), pd.concat(iter_histories(path, batch_size=1, **settings))):
        assert history(X, "0xc") == ([2, 4, 6], [0.6, 0.62, 0.5], [100, 50, 10])
        assert X.at["0xc", "signed_volume"] == [100, 50, -10]
    with pytest.raises(ReadError, match="not in the table of blocks"):
        read_histories(path, markets=GAMMA, blocks=BLOCKS[:2])


def test_fills_alone_give_each_tokens_prices_in_order():
    with pytest.warns(ReadWarning, match="no times.*tokens read as markets"):
        X = read_histories(FILLS)
    assert (history(X, YES), history(X, NO)) == ((None, [0.6, 0.5], [100, 10]), (None, [0.38], [50]))


@pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")
def test_real_block_numbers_are_an_order_too():
    fills = pd.DataFrame(FILLS).assign(block_number=lambda x: x["block_number"] + 120_000_000)
    assert history(read_histories(fills), YES) == (None, [0.6, 0.5], [100, 10])


def test_poly_datas_raw_and_processed_fills_agree(save):
    names = {"maker_amount": "makerAmountFilled", "taker_amount": "takerAmountFilled"}
    raw = pd.DataFrame(FILLS).rename(columns=names).assign(timestamp=lambda x: T0 + 2 * x.pop("block_number"))
    processed = "timestamp,market_id,taker,nonusdc_side,taker_direction,price,usd_amount,token_amount\n" + "".join(
        f"{T0 + second},{market},{taker},{token},{side},{price},1,{shares}\n"
        for second, market, taker, token, side, price, shares in [
            (2, "0xc", "0xt", "token1", "BUY", 0.6, 100),
            (2, "0xc", EXCHANGE, "token1", "SELL", 0.6, 100),
            (4, "0xc", "0xt", "token2", "SELL", 0.38, 50),
            (5, "", "0xt", "", "SELL", 0.1, 1),
            (6, "0xc", "0xt", "token1", "SELL", 0.5, 10),
        ]
    )
    with pytest.warns(ReadWarning, match="unknown market"):
        X = read_histories(save(processed), markets=GAMMA)
    pd.testing.assert_frame_equal(X, read_histories(save(raw.drop(columns="log_index").to_csv()), markets=GAMMA))


def test_dunes_candles_count_both_tokens_and_lose_the_payout(save):
    rows = [(0, "Yes", 0.7, 10), (0, "No", 0.3, 10), (1, "Yes", 0.8, 5), (2, "Yes", 1, 0), (2, "No", 0, 0)]
    text = "".join(f"2026-01-01 0{h}:00:00.000 UTC,m,{token},{p},{v},yes\n" for h, token, p, v in rows)
    X, y = read_markets(save("hour,market_id,outcome,close,volume_contracts,market_outcome\n" + text))
    assert (history(X), y.tolist()) == (([3600, 7200], [0.7, 0.8], [20, 5]), [1])


def test_dunes_daily_rows_have_no_order_and_give_their_mean(save):
    path = save("contracts_traded,date,price,report_ticker,ticker_name\n30,2026-01-01,1,K,K-A\n10,2026-01-01,5,K,K-A\n")
    assert history(read_histories(path), "K-A") == ([86_400], [0.02], [40])


def test_a_metaculus_export_gives_the_communitys_forecast_from_when_it_was_made(tmp_path):
    forecasts = pd.DataFrame(
        [
            (1, "someone", 0, None, 0.1, None),
            (1, "recency_weighted", 10, 3, 0.7, None),
            (1, "unweighted", 10, 3, 0.6, None),
            (1, "recency_weighted", 20, 4, 0.8, None),
            (2, "recency_weighted", 10, 3, None, [0.25, 0.75]),
        ],
        columns=[
            "Question ID",
            "Forecaster Username",
            "Start Time",
            "Forecaster Count",
            "Probability Yes",
            "Probability Yes Per Category",
        ],
    ).assign(**{"Start Time": lambda x: x["Start Time"] + T0, "End Time": T0 + 99})
    questions = pd.DataFrame(
        [(1, "binary", None, "no"), (2, "multiple_choice", ["Red", "Blue"], "Blue")],
        columns=["Question ID", "Question Type", "MC Options", "Resolution"],
    )
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("forecast_data.csv", forecasts.to_csv(index=False))
        archive.writestr("question_data.csv", questions.to_csv(index=False))
    X, y = read_markets(path)
    assert y.to_dict() == {"1": 0, "2:1": 0, "2:2": 1}
    assert history(X, "1") == ([10, 20], [0.7, 0.8], None)
    assert X.loc["2:2", ["event_id", "event_kind"]].tolist() == ["2", "exclusive"]
