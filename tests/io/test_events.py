"""Events, their kinds, strikes and times, from the venues' own fields."""

import numpy as np
import pandas as pd
import pytest
from venue_records import PREDICTIT, T0, gamma_market

from pmbip import event_summary
from pmbip.io import ReadError, read_histories, read_market_facts, read_markets, read_outcomes

NAN = np.nan


def kalshi(ticker, kind=None, floor=None, cap=None, **more):
    fields = {"strike_type": kind, "floor_strike": floor, "cap_strike": cap, "status": "finalized", "result": "no"}
    return {"ticker": ticker, "event_ticker": "E", **fields, **more}


def assert_event(facts, kind, ends):
    assert facts["event_kind"].tolist() == [kind] * len(ends)
    np.testing.assert_array_equal(facts.reindex(columns=["lower", "upper"]), ends)


def test_kalshis_brackets_of_whole_degrees_meet_halfway():
    markets = [kalshi("E-B70.5", "between", 70, 71), kalshi("E-T70", "less", None, 70), kalshi("E-T71", "greater", 71)]
    assert_event(read_market_facts(markets), "exclusive", [[69.5, 71.5], [NAN, 69.5], [71.5, NAN]])


def test_kalshis_strikes_are_nested_only_on_one_quantity():
    ladder = [kalshi("E-T-5", "greater", -5), kalshi("E-T4.5", "greater", 4.5)]
    assert_event(read_market_facts(ladder), "nested", [[-5, NAN], [4.5, NAN]])
    assert "event_kind" not in read_market_facts([kalshi("E-MIL3", "greater", 3.5), kalshi("E-IND6", "greater", 6.5)])


def test_kalshis_strikes_that_are_a_millionth_too_low_keep_their_step():
    facts = read_market_facts([kalshi("E-T4.1", "greater", 4.099999), kalshi("E-T4.2", "greater", 4.2)])
    assert facts[["lower", "step"]].to_numpy().tolist() == [[4.1, 0.1], [4.2, 0.1]]


def test_each_venue_says_which_events_are_exclusive(save):
    event = {"event_ticker": "E", "mutually_exclusive": True}
    answers = {"id": "E", "outcomeType": "MULTIPLE_CHOICE", "answers": [{"id": "a"}], "shouldAnswersSumToOne": True}
    for source in (
        {"event": event | {"markets": [kalshi("E-A")]}, "markets": []},
        {"event": event, "markets": [kalshi("E-A")]},
        [{"slug": "empty", "id": "6"}, {"slug": "E", "negRisk": True, "markets": [gamma_market("1", '["1", "0"]')]}],
        save(pd.DataFrame([gamma_market("1", '["1", "0"]', negRisk=True, events=[{"slug": "E"}])]).to_csv()),
        {"condition_id": "c", "neg_risk": True, "neg_risk_market_id": "E", "tokens": [{"outcome": "Yes"}]},
        answers,
    ):
        assert read_market_facts(source).iloc[0][["event_id", "event_kind"]].tolist() == ["E", "exclusive"]
    assert "event_kind" not in read_market_facts(answers | {"shouldAnswersSumToOne": False})


def test_predictit_contracts_are_an_event_whose_kind_the_caller_gives(save):
    X = read_histories(path := save(PREDICTIT, "E.csv"))
    assert set(X["event_id"]) == {"E"}
    assert "event_kind" not in X
    assert set(read_histories(path, event_kind="exclusive")["event_kind"]) == {"exclusive"}


def test_a_neg_risk_flag_binds_only_the_markets_that_share_its_id():
    markets = [gamma_market(str(n), '["1", "0"]', negRisk=True) for n in range(3)]
    bars = pd.DataFrame({"market_id": ["0", "1", "2"], "time": T0, "price": 0.9})
    assert read_histories(bars, markets=markets).get("event_kind", pd.Series()).isna().all()
    grouped = [market | {"negRiskMarketID": group} for market, group in zip(markets, "abb", strict=True)]
    with pytest.warns(UserWarning, match="exclusive in which several contracts paid: 1"):
        facts = read_market_facts([{"slug": "E", "markets": grouped}])
    assert facts["event_id"].tolist() == ["E:a", "E:b", "E:b"]


@pytest.mark.parametrize(
    "strikes",
    [
        [("E-ANN", "greater", 3), ("E-BOB", "greater", 4)],
        [("E-26JAN15", "greater", 3), ("E-26JAN31", "greater", 3)],
        [("E-T5", "greater", 5), ("E-T3", "less", None, 3)],
    ],
    ids=["two people", "two deadlines", "a high and a low"],
)
def test_kalshis_strikes_on_several_quantities_have_no_kind(strikes):
    assert "event_kind" not in read_market_facts([kalshi(*strike) for strike in strikes])


@pytest.mark.parametrize(
    ("kind", "names", "ends"),
    [
        ("nested", ["Above -0.1%", "Above 4.4%"], [[-0.1, NAN], [4.4, NAN]]),
        ("nested", ["$90,000 or above", "↑ 100k"], [[89_990, NAN], [99_990, NAN]]),
        (
            "exclusive",
            ["46.6% or lower", "46.7% to 46.9%", "47.0% or higher"],
            [[NAN, 46.65], [46.65, 46.95], [46.95, NAN]],
        ),
        ("exclusive", ["1-2", "2-3", "<1"], [[1, 2], [2, 3], [NAN, 1]]),
        ("exclusive", ["Blues", "Reds"], [[NAN, NAN]] * 2),
    ],
)
def test_the_option_makes_a_file_an_event_and_reads_strikes_from_names(save, kind, names, ends):
    X = read_histories(
        save(pd.DataFrame({"time": [T0]} | dict.fromkeys(names, 0.3)).to_csv(index=False)), event_kind=kind
    )
    assert_event(X, kind, ends)
    assert set(X["event_id"]) == {"data"}


def test_nested_markets_with_no_strike_are_refused():
    with pytest.raises(ReadError, match="'Blues': its name gives no strike"):
        read_histories(pd.DataFrame({"time": [T0], "Blues": 0.3, "Above 4": 0.3}), event_kind="nested")


@pytest.mark.parametrize(
    "markets",
    [
        [kalshi("a", occurrence_datetime="2026-01-01T00:01:00Z"), kalshi("b")],
        [
            gamma_market(n, '["1", "0"]', events=[{"slug": "E"}], gameStartTime=t)
            for n, t in (("a", "2026-01-01 00:01:00+00"), ("b", "2026-01-02 00:00:00+00"))
        ],
        [gamma_market(n, '["1", "0"]', eventStartTime="2026-01-01T00:01:00Z") for n in "ab"],
        [
            {"id": n, "outcomeType": "BINARY", "resolution": "NO", "sportsStartTimestamp": "2026-01-01T00:01:00.000Z"}
            for n in "ab"
        ],
    ],
)
def test_an_event_is_cut_at_the_venues_own_time(markets):
    bars = pd.DataFrame({"market": list("aabb"), "time": [T0 + 60, T0 + 61] * 2, "price": [0.5, 0.99] * 2})
    assert read_markets(bars, markets)[0]["price"].tolist() == [[0.5], [0.5]]


@pytest.mark.parametrize(
    ("ticker", "hour"), [("KXNBAGAME-G1-A", 15), ("KXMLBF5-26AUG081505ATLNYY-ATL", 15), ("KXCPI-26AUG-T3", 20)]
)
def test_a_kalshi_game_starts_three_hours_before_its_expected_end(ticker, hour):
    market = kalshi(ticker, occurrence_datetime="2026-08-08T20:00Z", expected_expiration_time="2026-08-08T18:00Z")
    own = {"market_id": ticker, "outcome": 1} | {name: market[name] for name in market if "time" in name}
    assert [read_market_facts([one]).at[ticker, "event_time"].hour for one in (market, own)] == [hour] * 2


def test_close_time_is_the_scheduled_end_and_may_be_far_off():
    market = gamma_market("1", '["1", "0"]', endDate="2026-03-01T00:00:00Z", closedTime="2026-01-02 03:04:05+00")
    assert read_market_facts(market).at["1", "close_time"].month == 3
    far = [
        {"id": str(t), "outcomeType": "BINARY", "resolution": "NO", "closeTime": t}
        for t in (16_725_225_600_000, 253_402_300_740_000)
    ]
    assert read_market_facts(far)["close_time"].isna().all()
    assert len(read_outcomes(far)) == 2


def test_no_resolved_manifold_market_has_a_close_time_since_an_early_result_moves_it():
    due, early = 1000 * (T0 + 9000), 1000 * (T0 + 60)
    markets = [
        {"id": "early", "resolution": "YES", "closeTime": early, "resolutionTime": early},
        {"id": "late", "resolution": "NO", "closeTime": due, "resolutionTime": due + 5000},
        {"id": "open", "closeTime": due},
    ]
    assert read_market_facts(markets)["close_time"].dropna().index.tolist() == ["open"]
    markets = [market | {"outcomeType": "BINARY"} for market in markets]
    for source in (markets, [pd.DataFrame([market]) for market in markets]):
        assert read_market_facts(source)["close_time"].dropna().index.tolist() == ["open"]
    assert read_market_facts(markets, columns={"close_time": "closeTime"})["close_time"].notna().all()


@pytest.mark.parametrize(
    ("fields", "day"),
    [
        ({"can_close_early": False, "expected_expiration_time": "2026-01-05"}, 2),
        ({"can_close_early": True, "expected_expiration_time": "2026-01-05"}, 5),
        ({"expected_expiration_time": "2026-01-05", "latest_expiration_time": "2026-01-09"}, 5),
        ({"can_close_early": True, "expected_expiration_time": None, "latest_expiration_time": "2026-01-09"}, 9),
        ({"can_close_early": True}, NAN),
    ],
)
def test_a_kalshi_market_that_can_close_early_has_its_scheduled_end(fields, day):
    own = {"market_id": "K", "outcome": 1, "close_time": "2026-01-02"} | fields
    for market in (kalshi("K", close_time="2026-01-02", **fields), own):
        np.testing.assert_equal(read_market_facts([market])["close_time"].dt.day.item(), day)


def test_the_time_at_which_a_polymarket_market_closed_is_no_close_time():
    assert "close_time" not in read_market_facts(gamma_market("1", '["1", "0"]', closedTime="2026-01-02 03:04:05+00"))


@pytest.mark.parametrize(
    ("kind", "strikes", "ends", "step"),
    [
        ("greater", ["4.1", "4.2", "4.4"], [4.1, 4.2, 4.4], 0.1),
        ("greater_or_equal", ["4.1", "4.2"], [4.05, 4.15], 0.1),
        ("less", ["4.1", "4.2"], [4.05, 4.15], 0.1),
        ("less_or_equal", ["1", "2"], [1.5, 2.5], 1),
        ("greater", ["3.10", "3.20"], [3.1, 3.2], None),
        ("greater", ["100000", "150000"], [1e5, 1.5e5], None),
    ],
)
def test_strikes_that_are_one_last_digit_apart_state_the_step(kind, strikes, ends, step):
    side = "cap" if kind.startswith("less") else "floor"
    facts = read_market_facts([kalshi(f"E-T{text}", kind, **{side: float(text)}) for text in strikes])
    assert facts["upper" if side == "cap" else "lower"].tolist() == ends
    assert set(facts.get("step", [None])) == {step}


@pytest.mark.parametrize(
    ("titles", "ends"),
    [
        (["71°F or below", "72-73°F", "74°F or higher"], [[NAN, 71.5, 1], [71.5, 73.5, 1], [73.5, NAN, 1]]),
        (
            ["50+ bps decrease", "25 bps decrease", "No change", "25+ bps increase"],
            [[NAN, -37.5, 25], [-37.5, -12.5, 25], [-12.5, 12.5, 25], [12.5, NAN, 25]],
        ),
        (["0", "1", "2+"], [[-0.5, 0.5, 1], [0.5, 1.5, 1], [1.5, NAN, 1]]),
        (["0-10k", "11k-20k", "21k+"], [[-500, 10_500, 1000], [10_500, 20_500, 1000], [20_500, NAN, 1000]]),
        (["<80", "80-90", "90-100"], [[NAN, 80, NAN], [80, 90, NAN], [90, 100, NAN]]),
        (["1-0", "2-1", "0-0"], [[NAN] * 3] * 3),
        (["March 1-7", "April 8-14"], [[NAN] * 3] * 2),
        (["49ers", "76ers"], [[NAN] * 3] * 2),
    ],
)
def test_polymarkets_short_titles_state_brackets_and_their_step(titles, ends):
    markets = [gamma_market(str(n), '["0", "1"]', groupItemTitle=title) for n, title in enumerate(titles)]
    facts = read_market_facts([{"slug": "E", "negRisk": True, "markets": markets}])
    np.testing.assert_array_equal(facts.reindex(columns=["lower", "upper", "step"]), ends)


@pytest.mark.parametrize(("text", "value"), [("228,000", 228e3), ("228K", 228e3), ("228", None), ("Yes", None)])
def test_kalshis_realised_value_counts_if_the_results_bear_it_out(text, value):
    results = {200_000: "yes", 250_000: "no"}
    markets = [kalshi(f"E-T{k}", "greater", k, result=paid, expiration_value=text) for k, paid in results.items()]
    assert set(read_market_facts(markets).get("realised", [None])) == {value}


def test_a_table_of_markets_may_give_deadlines_as_bounds(save):
    bars = pd.DataFrame({"market_id": ["a", "b"], "time": T0, "price": [0.3, 0.6]})
    markets = save("market_id,event_id,event_kind,upper\na,E,nested,2026-03-01\nb,E,nested,2026-04-01T12:00:00Z\n")
    expected = pd.to_datetime(["2026-03-01 00:00", "2026-04-01 12:00"], utc=True).tolist()
    for options in ({}, {"event_kind": "nested"}):
        assert read_histories(bars, markets=markets, **options)["upper"].tolist() == expected


def test_a_column_that_counts_rows_is_no_step():
    bars = pd.DataFrame({"market_id": "Above 4", "time": [T0, T0 + 60], "price": 0.3, "step": [0, 1]})
    assert "step" not in read_histories(bars, event_kind="nested")


def test_a_step_and_a_realised_value_may_have_decimal_commas(save):
    facts = read_market_facts(save("market_id;outcome;lower;step;realised\na;1;4,1;0,1;4,2\n"))
    assert facts[["lower", "step", "realised"]].iloc[0].tolist() == [4.1, 0.1, 4.2]


@pytest.mark.parametrize(("separator", "strike"), [(",", '"2,500"'), (",", '"$2,500.00"'), (";", "2.500,0")])
def test_a_strike_may_have_a_thousands_mark(save, separator, strike):
    for header, cells in [
        ("market_id event_kind lower", "a nested"),
        ("ticker event_ticker strike_type floor_strike", "a E greater"),
    ]:
        path = save("\n".join(separator.join(line) for line in (header.split(), [*cells.split(), strike])))
        assert read_market_facts(path)["lower"].tolist() == [2500]


def test_a_strike_whose_mark_is_unclear_is_refused(save):
    path = save("market_id;event_kind;lower\na;nested;2.500\n")
    with pytest.raises(ReadError, match="a decimal or a thousands mark"):
        read_market_facts(path)
    assert [read_market_facts(path, decimal=mark)["lower"].item() for mark in ".,"] == [2.5, 2500]


@pytest.mark.parametrize(
    ("first", "others", "prices", "mean"),
    [
        ("At least ", "At least ", [0.99, 0.99, 0.01, 0.01], 4.5),
        ("At least ", "", [0.99, 0.99, 0.01, 0.01], 4.5),
        ("Above ", "", [0.99, 0.99, 0.01, 0.01], 4.75),
        ("", "", [0.99, 0.99, 0.01, 0.01], 4.75),
        ("Below ", "", [0.01, 0.01, 0.99, 0.99], 4.5),
        ("At most ", "At most ", [0.01, 0.01, 0.99, 0.99], 4.75),
    ],
)
def test_a_strike_keeps_its_wording_under_a_step_that_is_given_later(first, others, prices, mean):
    names = [f"{first}4.25%", *(f"{others}{rate}%" for rate in ("4.50", "4.75", "5.00"))]
    X = read_histories(
        pd.DataFrame({"time": [T0, T0 + 60]} | dict(zip(names, prices, strict=True))), event_kind="nested"
    )
    assert event_summary(X.assign(step=0.25))["mean"].item() == pytest.approx(mean, abs=0.01)
