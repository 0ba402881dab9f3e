"""Tables that could be misread are read right, or refused with a remedy that reads them right."""

import numpy as np
import pandas as pd
import pytest
from venue_records import T0, history, remedies, suggestions

from pmbip.io import ReadError, ReadWarning, inspect_files, read_histories, read_markets

pytestmark = pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")

LOW, HIGH = [0.2, 0.21, 0.23, 0.22, 0.2, 0.21], [0.8, 0.78, 0.79, 0.81, 0.8, 0.82]


def two_markets(column, labels=("x", "y"), step=1, **more):
    """Their rows alternate, at the same times if `step` is 2."""
    times = T0 + np.arange(12) // step
    return pd.DataFrame({column: labels * 6, "time": times, "price": np.ravel([LOW, HIGH], "F"), **more})


def refusal(source, **options):
    with pytest.raises(ReadError) as caught:
        read_histories(source, **options)
    return str(caught.value)


def prices(source, **options):
    return read_histories(source, **{"freq": "trade"} | options)["price"].to_dict()


@pytest.mark.parametrize("column", ["game_id", "candidate", "outcome"])
def test_a_usual_name_serves_as_the_id(column):
    assert prices(two_markets(column, step=2)) == {"x": LOW, "y": HIGH}


@pytest.mark.parametrize(
    "frame",
    [
        two_markets("option_type", size=1),
        two_markets("mkt", size=1),
        two_markets("mkt", step=2),
        two_markets("mkt", step=2, bid=0.1, ask=0.9),
        two_markets("mkt", step=2, party="z", source=["p", "p", "q", "q"] * 3),
        two_markets("team", step=2, market="cup"),
        two_markets("strike", (4, 4.5), 2, market="cpi"),
        two_markets("venue", ("kalshi", "polymarket"), market="m"),
    ],
    ids=lambda frame: " ".join(frame),
)
def test_another_column_that_tells_markets_apart_is_refused_with_a_remedy_that_works(frame):
    assert list(prices(frame, **remedies(refusal(frame))[0]).values()) == [LOW, HIGH]


@pytest.mark.parametrize("more", [{}, {"market": "m"}])
def test_the_caller_may_say_that_it_does_not(more):
    frame = two_markets("mkt", size=1, **more)
    assert list(prices(frame, **remedies(refusal(frame))[1]).values()) == [frame["price"].tolist()]


def test_numbers_that_happen_to_tell_rows_apart_are_never_offered_as_ids():
    frame = two_markets("numerator", (7, 8), step=2)
    assert "numerator" not in refusal(frame)


def test_markets_that_follow_one_another_under_an_unknown_column_are_refused():
    frame = pd.DataFrame({"mkt": np.repeat(list("xyz"), 6), "time": T0 + np.arange(18), "price": LOW + HIGH + LOW})
    assert prices(frame, **remedies(refusal(frame))[0]) == {"x": LOW, "y": HIGH, "z": LOW}


def test_a_name_that_returns_in_a_later_season_is_another_market():
    frame = pd.DataFrame(
        {"name": "x", "time": T0 + np.arange(12), "year": np.repeat([2025, 2026], 6), "price": LOW + HIGH}
    )
    assert list(prices(frame)) == ["x"]
    frame.loc[:5, "time"] -= 300 * 86_400
    assert prices(frame, **remedies(refusal(frame))[0]) == {"x:2025": LOW, "x:2026": HIGH}


def test_prices_that_seesaw_with_nothing_to_tell_them_apart_are_refused():
    frame = two_markets("market", ("m", "m"), size=1)
    assert "keeps leaping between two levels" in (message := refusal(frame))
    assert prices(frame, **remedies(message)[0]) == {"m": frame["price"].tolist()}


def test_labels_that_mean_nothing_divide_nothing():
    rng = np.random.default_rng(0)
    for _ in range(150):
        n = rng.integers(6, 120)
        side = rng.choice([-1, 1], n)
        price = (0.5 + rng.normal(0, rng.choice([0.005, 0.03]), n).cumsum() + 0.02 * side).clip(0.01, 0.99).round(2)
        noise = {
            "desk": rng.choice(list("pqr"), n),
            "team": rng.choice(list("uv"), n),
            "leader": np.where(price > 0.5, "u", "v"),
        }
        frame = pd.DataFrame(
            {"time": T0 + np.arange(n), "price": price, "size": 1, "side": np.where(side > 0, "buy", "sell"), **noise}
        )
        assert prices(frame) == {"market": price.tolist()}


def test_two_named_tokens_are_one_market_that_bears_the_name_of_its_yes():
    mirrored = np.ravel([LOW, 1 - np.array(LOW)], "F").round(2)
    trades = two_markets("outcome", ("Reds", "Blues"), conditionId="0xc", size=1).assign(price=mirrored)
    assert prices(trades) == {"0xc:Reds": np.repeat(LOW, 2).tolist()}
    gamma = {"conditionId": "0xc", "outcomes": ["Blues", "Reds"], "outcomePrices": ["1", "0"], "closed": True}
    X, y = read_markets(trades, gamma, freq="trade")
    assert (X.at["0xc", "price"][0], y["0xc"]) == (0.8, 1)


def test_a_side_that_no_price_explains_is_refused_and_both_remedies_work():
    frame = pd.DataFrame({"time": [T0, T0 + 1], "side": "no", "price": 0.9, "size": 1})
    assert [prices(frame, **remedy)["market"][0] for remedy in remedies(refusal(frame))] == [0.1, 0.9]


def test_an_outcome_that_never_changes_within_a_market_may_be_its_result():
    trades = two_markets("market", outcome=["yes", "no"] * 6, size=1)
    as_token, as_result = remedies(refusal(trades))
    assert (prices(trades, **as_token)["y"][0], prices(trades, **as_result)["y"][0]) == (0.2, 0.8)
    assert read_markets(trades, freq="trade")[0].at["y", "price"] == HIGH
    assert prices(trades.rename(columns={"size": "volume"}))["y"] == HIGH


@pytest.mark.parametrize(
    ("volume", "options", "expected"),
    [
        ([5000, 5040, 5040, 5100, 5101, 5200], {}, [0, 40, 0, 60, 1, 99]),
        ([5000, 5040, 5040, 5100, 5101, 5200], {"volume_kind": "bar"}, [5000, 5040, 5040, 5100, 5101, 5200]),
        ([0, 0, 5, 20, 90, 400], {}, [0, 0, 5, 20, 90, 400]),
        ([0, 0, 5, 20, 90, 400], {"volume_kind": "total"}, [0, 0, 5, 15, 70, 310]),
        ([91_234.5] * 6, {}, None),
        ([10] * 6, {}, [10] * 6),
    ],
)
def test_running_and_lifetime_totals(volume, options, expected):
    frame = pd.DataFrame({"time": T0 + np.arange(6), "price": LOW, "volume": volume})
    assert history(read_histories(frame, **options))[2] == expected


def test_a_total_is_differenced_across_a_file_a_day():
    days = [pd.DataFrame({"market": ["m"], "time": T0 + n, "price": 0.5, "volume": 5000 + 7 * n}) for n in range(4)]
    assert history(read_histories(days))[2] == [0, 7, 7, 7]


def test_zero_is_no_price_unless_one_near_it_was_rounded():
    bars = pd.DataFrame({"price": [0, 0.4, 0, 0.01, 0], "volume": [0, 5, 0, 3, 2]})
    assert history(read_histories(bars))[1:] == ([0.4, 0.4, 0.01, 0], [5, 0, 3, 2])
    assert history(read_histories(bars.rename(columns={"volume": "size"})))[1] == [0.4, 0.01]


def test_rows_that_are_not_trades():
    frame = pd.DataFrame({"time": T0 + np.arange(3), "price": [0.5, 1, 0.9], "size": 1})
    assert prices(frame.assign(type=["TRADE", "REDEEM", "TRADE"], status=["MINED", "", "FAILED"])) == {"market": [0.5]}


def test_among_labelled_trades_quotes_stay_and_other_messages_are_counted():
    columns = {"type": ["trade", "quote", "order"], "price": [0.5, None, 0.9], "size": [1, None, 7]}
    X = read_histories(pd.DataFrame(columns | {"time": T0 + np.arange(3), "bid": [0.4, 0.45, 0.45], "ask": 0.6}))
    assert X.loc["market", ["price", "bid"]].tolist() == [[0.5, 0.5], [0.4, 0.45]]
    assert X.attrs["notes"]["rows of an unknown type dropped"] == 1


def test_trades_at_one_instant_go_by_their_numbers():
    frame = pd.DataFrame(
        {"trade_id": [1, 4, 2, 3], "time": [T0] + [T0 + 9] * 3, "price": [0.1, 0.4, 0.2, 0.3], "size": 1}
    )
    assert prices(frame)["market"] == [0.1, 0.2, 0.3, 0.4]


def test_a_short_market_has_a_total_where_its_many_siblings_do():
    long = [
        pd.DataFrame({"market": n, "time": T0 + np.arange(6), "price": LOW, "volume": 900 + np.arange(6)})
        for n in range(5)
    ]
    short = pd.DataFrame({"market": 9, "time": [T0, T0 + 1], "price": 0.5, "volume": [700, 800]})
    assert history(read_histories(pd.concat([*long, short])), "9")[2] == [0, 100]


def test_the_end_of_a_columns_name_is_no_market():
    quotes = pd.DataFrame({"time": T0 + np.arange(6), "price_bid": LOW, "price_ask": np.add(LOW, 0.02)})
    assert prices(quotes) == {"market": pytest.approx(np.add(LOW, 0.01))}
    assert "no price column" in refusal(quotes.set_axis(["time", "price_high", "price_low"], axis=1))


def test_a_word_in_a_columns_name_flips_nothing():
    frame = pd.DataFrame({"time": [T0], "no_vig_prob": 0.68})
    assert prices(frame, columns={"price": "no_vig_prob"}) == {"market": [0.68]}
    assert prices(frame, columns={"no_price": "no_vig_prob"}) == {"market": [0.32]}
    for name in ("no_price", "Price (No)"):
        assert prices(frame.rename(columns={"no_vig_prob": name})) == {"market": [0.32]}


def test_columns_of_the_users_own_that_bear_our_names_pass_by(tmp_path):
    bars = pd.DataFrame({"market_id": "a", "time": [1, 2], "price": [0.4, 0.5], "venue": "Ascot"})
    X, _ = read_markets(bars, pd.DataFrame({"market_id": ["a"], "outcome": 1, "event_kind": "single"}))
    assert X.columns.tolist() == ["price"]
    assert read_histories(bars.assign(venue="Kalshi"))["venue"].tolist() == ["kalshi"]
    assert "rename it" in refusal(bars.assign(event_kind="sports"), keep="event_kind")
    assert read_histories(bars.assign(event_id="e"), keep="event_id")["event_id"].tolist() == ["e"]
    X.assign(event_kind="sports").to_parquet(tmp_path / "stored.parquet")
    assert read_histories(tmp_path / "stored.parquet").columns.tolist() == ["price"]


def test_a_zone_in_the_name_of_the_time_places_the_cut_off_too():
    times = {"Time (CET)": ["2026-01-01 18:00", "2026-01-01 19:30"], "event_time": "2026-01-01 19:00"}
    bars = pd.DataFrame(times | {"market_id": "a", "price": [0.4, 0.99], "result": "yes"})
    assert history(read_markets(bars)[0])[:2] == ([17 * 3600], [0.4])
    for name in ("Time (UTC+8)", "time_cst"):
        assert "timezone=" in refusal(elsewhere := bars.rename(columns={"Time (CET)": name}))
        assert history(read_markets(elsewhere, timezone="Asia/Shanghai")[0])[0] == [10 * 3600]


def test_a_sale_of_yes_is_signed_as_a_purchase_of_no():
    sides = {"side": ["yes", "yes", "no", "no"], "action": ["buy", "sell"] * 2}
    trades = pd.DataFrame(sides | {"time": T0 + np.arange(4), "yes_price": 0.6, "count": 3})
    assert read_histories(trades)["signed_volume"].iloc[0] == [3, -3, -3, 3]


@pytest.mark.parametrize(
    "content",
    [
        {"groups": [{"of": {"ticker": "A", "points": [{"t": T0, "p": 0.5}]}}]},
        {"K": [{"t": T0, "p": 0.5}], "L": [{"t": T0, "p": 0.4}]},
        [{"timestamp": T0, "markets": [{"ticker": "A", "last_price": 0.5}]}],
        "1/13/2026,x,0.2\n1/14/2026,x,0.3\n",
        "date,close_A,close_B,volume_A,volume_B\n2026-01-01,0.4,0.6,5,7\n",
        "date,op,hi,lo,cl\n2026-01-01,0.4,0.6,0.3,0.5\n",
        {"2026-01-01": {"a": 74.5}, "2026-01-02": {"a": 73.5}},
        "date,Red_Back,Red_Lay,Blue_Back,Blue_Lay\n2026-01-01,1.5,1.6,3,3.1\n",
        "date,runner,back,lay\n2026-01-01,Red,1.5,1.6\n",
        [[T0, 0.5], [T0 + 1, 0.6]],
        "date,hour,price\n2026-01-01,3,0.5\n",
        "year,month,day,price\n2026,1,3,0.5\n",
    ],
)
def test_a_layout_of_the_users_own_is_refused_with_the_table_that_is_wanted(save, content):
    assert "market_id,time,price" in (message := refusal(save(content)))
    assert not suggestions(message)


def test_a_column_is_suggested_only_if_it_reads():
    frame = two_markets("mkt", step=2, market="m")
    assert suggestions(refusal(frame)) == [{"columns": {"market_id": ["market", "mkt"]}}]
    assert not suggestions(refusal(frame.assign(volume=-1)))


def test_candles_whose_columns_are_letters_are_one_market():
    candles = pd.DataFrame({"t": T0 + 60 * np.arange(6), "o": 0.2, "h": 0.3, "l": 0.1, "c": LOW, "v": [3, 1] * 3})
    assert history(read_histories(candles), "market") == (list(range(60, 420, 60)), LOW, [3, 1] * 3)
    assert history(read_histories(candles.assign(t=candles["t"] / 86_400 + 25_569)))[0] == list(range(60, 420, 60))
    assert list(prices(pd.DataFrame({"t": [T0], "H": 0.5, "D": 0.3, "A": 0.2}))) == ["A", "D", "H"]


def test_the_plan_names_each_columns_role_and_unit():
    frame = two_markets("game_id", step=2, volume=1, score=3).assign(price=lambda x: (100 * x["price"]).round())
    found = inspect_files(frame)
    plan = found.columns.set_index("column")
    assert plan["role"].to_dict() == {
        "game_id": "market_id",
        "time": "time",
        "price": "price",
        "volume": "volume",
        "score": "not used",
    }
    assert plan.at["price", "unit"] == "cents"
    assert all(part in str(found) for part in ("not used: score", "markets: 2", "first rows of x", "price_unit="))
    refused = inspect_files(two_markets("mkt", size=1))
    assert refused.histories is None
    assert "'mkt' seems to tell" in refused.error
    assert "not used: mkt" in str(refused)


@pytest.mark.parametrize("flag", [{"is_yes": (True, False)}, {"outcome": (1, 0)}, {"token_index": (0, 1)}])
def test_a_flag_of_tokens_is_refused_since_either_value_may_be_yes(flag):
    ((column, values),) = flag.items()
    frame = two_markets(column, values, market="m", size=1).assign(price=[0.55, 0.45] * 6)
    assert "whether each price is of YES or of NO" in (message := refusal(frame))
    assert prices(frame, **remedies(message)[0]) == {"m": [0.55, 0.45] * 6}
    assert prices(frame.assign(token=["yes", "no"] * 6).drop(columns=column)) == {"m": [0.55] * 12}
    assert prices(frame.assign(price=0.55)) == {"m": [0.55] * 12}


@pytest.mark.parametrize("column", ["side", "outcome"])
def test_tokens_may_be_single_letters(column):
    frame = two_markets(column, ("Y", "N"), size=1).assign(price=[0.55, 0.45] * 6)
    assert prices(frame) == {"market": [0.55] * 12}


def test_the_markets_price_outranks_a_models_probability():
    assert prices(pd.DataFrame({"time": [T0], "probability": 0.6, "market_price": 0.4})) == {"market": [0.4]}


def test_of_two_columns_with_one_name_the_caller_may_choose():
    frame = pd.DataFrame({"time": [T0], "price": 0.4, "Price": 0.1})
    assert "choose with columns=" in refusal(frame)
    assert prices(frame, columns={"price": "Price"}) == {"market": [0.1]}


def test_a_message_names_the_option_that_is_at_fault():
    assert refusal(pd.DataFrame({"price": LOW}), freq="1h").endswith("; leave out freq=")
    assert refusal(pd.DataFrame({"price": LOW}), until="2026-01-01").endswith("; give until=None")
    assert "no price column 'pxx'" in refusal(pd.DataFrame({"time": [T0], "px": 0.5}), columns={"price": "pxx"})


def test_markets_side_by_side_get_no_remedy_that_reads_only_one():
    closes = {"close_A": LOW, "close_B": HIGH, "close_C": LOW}
    frame = pd.DataFrame({"time": T0 + np.arange(6), **closes, "volume_A": 5})
    assert not remedies(refusal(frame))
    assert not remedies(refusal({"2026-01-01": {"a": 74.5}, "2026-01-02": {"a": 73.5}}))
    renamed = frame[["time", *closes]].set_axis(["time", "A", "B", "C"], axis=1)
    assert prices(renamed) == {"A": LOW, "B": HIGH, "C": LOW}
    assert prices(renamed[["time", "A"]].assign(A=200), price_unit="odds") == {"A": [0.005] * 6}


def test_the_outcome_cannot_be_kept_in_x():
    with pytest.raises(ReadError, match="keep= cannot take 'outcome'"):
        read_markets("examples/bars.csv", "examples/markets.csv", keep=["outcome"])


def test_the_quotes_of_two_markets_with_no_ids_are_reported():
    quotes = pd.DataFrame({"time": np.tile(T0 + np.arange(3), 2), "bid": LOW[:3] + HIGH[:3]}).eval("ask = bid + 0.02")
    with pytest.warns(ReadWarning, match="as if of two markets: 3"):
        read_histories(quotes)


def test_prices_under_a_name_in_capitals_are_no_ids():
    lows = ["$0.10"] * 3 + ["$0.70"] * 3 + ["$0.10"] * 3 + ["$0.70"] * 3
    frame = pd.DataFrame(
        {"TIME": T0 + np.arange(12), "PRICE": LOW[:3] + HIGH[:3] + LOW[3:] + HIGH[3:], "LOWPRICE": lows}
    )
    assert len(read_histories(frame)) == 1


def test_a_bet_may_have_a_thousands_mark():
    bets = pd.DataFrame({"createdTime": [1000 * T0, 1000 * T0 + 1], "probAfter": [0.5, 0.6], "amount": ["1,250", "40"]})
    assert history(read_histories(bets, freq="trade"))[2] == [1250, 40]


def test_long_odds_are_not_taken_for_cents():
    def table(*values):
        return pd.DataFrame({"time": T0 + np.arange(3), "price": values})

    assert "cents or decimal odds" in refusal(table(12, 13.5, 15))
    assert prices(table(12, 13.5, 25.5)) == {"market": [0.12, 0.135, 0.255]}
    assert prices(table(2, 3, 4)) == {"market": [0.02, 0.03, 0.04]}


def test_a_measurement_beside_the_markets_of_a_wide_table_is_no_market():
    table = pd.DataFrame({"time": [T0, T0 + 60], "A": [40, 45], "B": [np.nan, 55], "temperature": [20, 21]})
    assert 'keep="temperature"' in refusal(table)
    X = read_histories(table, keep="temperature")
    assert X["temperature"].to_dict() == {"A": [20, 21], "B": [21]}


def test_quotes_are_found_in_a_nested_object():
    X = read_histories([{"time": T0 + n, "quote": {"bid": 0.4, "ask": 0.5}} for n in range(2)])
    assert X.iloc[0][["price", "bid", "ask"]].tolist() == [[0.45] * 2, [0.4] * 2, [0.5] * 2]
