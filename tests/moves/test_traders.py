"""Traders' types, edges and accounts, on simulated trades whose truth is known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import SHARED
from scipy.stats import binom
from trader_cases import ADVERSARIAL, INFORMED, WHALE, tape

import pmbip

INFERRED = ["edge", "edge_lower", "edge_upper", "p_informed", "p_noise", "p_adversarial", "z_score", "q_value"]
RUNS = 30


def by_hand(*rows):
    columns = ["trader", "maker", "taker_side", "price", "size"]
    return pd.DataFrame(rows, columns=columns).assign(market_id="m")


def assert_same(first, second, columns=INFERRED):
    pd.testing.assert_frame_equal(first[columns].sort_index(), second[columns].sort_index(), atol=1e-5)


def test_planted_types_are_found_and_the_false_discovery_rate_holds():
    tables = [pmbip.traders(tape(seed, n_skilled=5)[0]) for seed in range(10)]
    false_shares = [(table.index[table["flagged"]] < INFORMED).mean() for table in tables]
    assert np.mean(false_shares) < 0.05 + 2 * np.std(false_shares) / 3
    table = pd.concat(tables)
    informed, adversarial = (table.loc[range(first, first + 5)] for first in (INFORMED, ADVERSARIAL))
    assert pd.concat([informed, adversarial])["flagged"].mean() > 0.95
    assert min(informed["p_informed"].mean(), adversarial["p_adversarial"].mean()) > 0.95
    assert informed["edge"].min() > adversarial["edge"].max()
    assert table.loc[table.index < INFORMED, "p_noise"].mean() > 0.9
    np.testing.assert_allclose(table[["p_informed", "p_noise", "p_adversarial"]].sum(axis=1), 1)


def shuffled(trades, random):
    return trades.assign(trader=trades.groupby("market_id")["trader"].transform(random.permutation))


def flipped(trades, random):
    return trades.assign(taker_side=random.choice(["yes", "no"], len(trades)))


def herd(trades, random):
    """Forty accounts ride the same moves: in each market they all take one side, one after another."""
    place, side = trades.groupby("market_id").cumcount(), random.choice(["yes", "no"], 60)[trades["market_id"]]
    rides = place.between(50, 89)
    return trades.assign(
        trader=trades["trader"].mask(rides, 500 + place), taker_side=trades["taker_side"].mask(rides, side)
    )


def habits(trades, random):
    """Accounts that only buy favourites, only buy long shots, chase the last moves or lean against them."""
    sign = np.where(trades["taker_side"] == "yes", 1, -1)
    paid, trend = 0.5 + sign * (trades["price"] - 0.5), sign * trades.groupby("market_id")["price"].diff(3).shift()
    habit = np.select([paid > 0.9, paid < 0.1, trend > 0.02, trend < -0.02], [500, 501, 502, 503], trades["trader"])
    return trades.assign(trader=trades["trader"].mask(random.random(len(trades)) < 0.5, habit))


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        ({"n_skilled": 5}, shuffled),
        ({"n_skilled": 5}, flipped),
        ({}, herd),
        ({}, habits),
        ({"whale": 0.15, "impact": 0.1}, lambda trades, _: trades),
    ],
    ids=["shuffled", "flipped", "herd", "habits", "impact"],
)
def test_trades_that_hold_no_skill_flag_no_one(settings, change):
    alarms = 0
    for seed in range(RUNS):
        trades, outcomes = tape(seed, **settings)
        table = pmbip.traders(change(trades, np.random.default_rng(seed)), outcomes if seed % 2 else None)
        alarms += table["flagged"].any()
    assert alarms <= binom.ppf(0.99, RUNS, 0.05)


def test_a_large_trader_s_own_impact_pays_but_is_not_skill():
    table = pmbip.traders(tape(0, 200, whale=0.15, impact=0.1)[0])
    assert table["edge"].idxmax() == WHALE
    assert table.loc[WHALE, "p_informed"] < 0.1


def test_outcomes_show_a_trader_whom_prices_do_not_follow():
    trades, outcomes = tape(1, 100)
    mine = trades[trades.index % 150 == 140]
    trades.loc[mine.index, ["trader", "taker_side"]] = pd.DataFrame(
        {"trader": INFORMED, "taker_side": mine["market_id"].map(outcomes).map({1: "yes", 0: "no"})}
    )
    assert not pmbip.traders(trades).loc[INFORMED, "flagged"]
    assert pmbip.traders(trades, outcomes).query("flagged and p_informed > 0.99").index.tolist() == [INFORMED]


def test_outcomes_that_are_known_for_one_side_alone_make_no_one_informed():
    """A question of the form "by June?" settles early only if it is YES."""
    trades, outcomes = tape(7, 200)
    trades["trader"] += 500 * ((trades["trader"] < 3) & (trades["taker_side"] == "yes"))
    assert not pmbip.traders(trades, outcomes[outcomes == 1])["flagged"].any()


def test_split_fills_count_once():
    trades, outcomes = tape(2, n_skilled=3)
    pieces = np.where(trades["trader"] % 7 == 0, 100, 1)
    split = trades.assign(size=trades["size"] / pieces).loc[trades.index.repeat(pieces)]
    assert_same(pmbip.traders(split, outcomes), pmbip.traders(trades, outcomes), [*INFERRED, "volume", "profit"])


def test_a_bet_repeated_across_an_event_counts_once():
    trades, outcomes = tape(3, n_skilled=3)
    copies = pd.concat(
        trades.assign(event_id=trades["market_id"], market_id=trades["market_id"] + 60 * k) for k in range(5)
    )
    repeated = pmbip.traders(copies, pd.Series(np.tile(outcomes, 5)))
    assert_same(repeated, pmbip.traders(trades, outcomes), [*INFERRED[3:], "n_events"])


def test_one_event_flags_no_one_and_gives_no_shares_of_types():
    trades = tape(4, n_skilled=3)[0]
    assert not pmbip.traders(trades.assign(event_id="all"))["flagged"].any()
    assert pmbip.traders(trades.assign(event_id="all"), by="market")["informed_share"].isna().all()
    own = trades[trades["market_id"] == 0]
    share = np.average(pmbip.traders(trades).loc[own["trader"], "p_informed"], weights=own["size"])
    assert pmbip.traders(trades, by="market").loc[0, "informed_share"] == pytest.approx(share)


def test_the_edge_is_the_markout_to_come_and_its_interval_covers_it():
    """The truth is each trader's mean markout in so many other markets that it has little error of its own."""
    later = tape(100, 4000, n_noise=20, n_skilled=8)[0]
    prices = later["price"].to_numpy().reshape(-1, 150)
    median = np.median(prices[:, np.minimum(np.arange(150)[:, None] + np.arange(5, 15), 149)], axis=2)
    truth = (
        (np.where(later["taker_side"] == "yes", 1, -1) * (median.ravel() - later["price"]))
        .groupby(later["trader"])
        .mean()
    )
    table = pd.concat(pmbip.traders(tape(seed, n_noise=20, n_skilled=8)[0]) for seed in range(10)).join(truth)
    assert table["edge"].corr(table["price"]) > 0.95
    assert (
        table["price"].between(table["edge_lower"], table["edge_upper"]).groupby(table.index // 1000).mean().min()
        > 0.85
    )
    assert (table["edge_upper"] - table["edge_lower"]).max() < np.ptp(truth) / 2


def test_the_rows_order_the_names_and_the_kind_of_frame_do_not_matter():
    trades, outcomes = tape(5, 20, n_skilled=2)
    expected = pmbip.traders(trades, outcomes)
    pd.testing.assert_frame_equal(pmbip.traders(trades.sample(frac=1, random_state=0), outcomes), expected)
    for other in (
        trades.drop(columns="time"),
        trades.assign(time=trades["time"].dt.floor("h"))[::-1],
        pl.from_pandas(trades),
        trades.astype({"time": str, "trader": "category"}),
    ):
        assert_same(pmbip.traders(other, outcomes.to_dict()), expected)
    backed_by_arrow = pmbip.traders(trades.convert_dtypes(dtype_backend="pyarrow"), outcomes)
    assert_same(backed_by_arrow.set_axis(backed_by_arrow.index.astype(int)), expected)
    named = pmbip.traders(trades.astype({"market_id": str, "trader": str}), outcomes == 1)
    assert_same(named.rename(index=int), expected)
    mirrored = trades.assign(price=1 - trades["price"], taker_side=trades["taker_side"].map({"yes": "no", "no": "yes"}))
    assert pmbip.traders(mirrored, 1 - outcomes)["z_score"].corr(expected["z_score"]) > 0.999


def test_volumes_profits_and_returns():
    trades = by_hand(("a", "mm", "yes", 0.4, 10), ("b", "mm", "no", 0.5, 20), ("", "a", "yes", 0.6, 5))
    table = pmbip.traders(trades, {"m": 1}).sort_index()
    assert table["volume"].to_dict() == {"a": 15, "b": 20, "mm": 30}
    np.testing.assert_allclose(table["profit"], [6 - 2, -10, -6 + 10])
    np.testing.assert_allclose(table[["maker_volume", "maker_profit"]], [[5, -2], [0, 0], [30, 4]])
    market = pmbip.traders(trades, {"m": 1}, by="market").loc["m"]
    assert market[["n_trades", "n_traders", "volume", "resolved"]].tolist() == [3, 3, 35, True]
    assert (market["taker_return"], market["maker_return"]) == pytest.approx((-2 / 17, 2 / 18))
    np.testing.assert_allclose(pmbip.traders(trades).sort_index()["profit"], [2, -2, 0], atol=1e-12)
    nameless = pmbip.traders(trades.drop(columns=["trader", "maker"]), {"m": 1}, by="market").loc["m"]
    assert nameless["taker_return"] == market["taker_return"]
    assert nameless[["informed_share", "circular_share"]].isna().all()


def test_a_maker_whom_the_informed_run_over_is_not_judged_for_it():
    trades = tape(6, n_skilled=5)[0]
    table = pmbip.traders(trades.assign(maker=np.where(trades["trader"] // 1000 == 1, 7000, 7001)))
    assert table.loc[7000, "maker_profit"] < 0
    assert table.loc[7000, ["flagged", "z_score", "n_events"]].tolist() == [False, 0, 0]
    assert_same(table.drop([7000, 7001]), pmbip.traders(trades))


@pytest.mark.parametrize("members", [1, 2, 3, 8])
def test_a_ring_goes_round_and_a_market_maker_does_not(members):
    customers = [(f"c{k}", "mm", side, 0.5, 5) for k in range(20) for side in ("yes", "no") * 3]
    ring = [(f"r{(k + 1) % members}", f"r{k}", "yes", 0.5, 10) for k in range(members)] * 6
    trades = by_hand(*customers, *ring, ("r0", "mm", "yes", 0.5, 30))
    table = pmbip.traders(trades)
    assert set(table.index[table["circular_share"] > 0]) == {f"r{k}" for k in range(members)}
    assert table.loc["r0", ["circular_share", "circular_trades"]].tolist() == pytest.approx([120 / 150, 12])
    share = pmbip.traders(trades, by="market")["circular_share"].item()
    assert share == pytest.approx(60 * members / (630 + 60 * members))


def test_a_chain_that_never_returns_is_no_ring():
    chain = by_hand(*[("b", "a", "yes", 0.5, 10), ("b", "c", "no", 0.5, 10), ("c", "a", "yes", 0.5, 10)] * 5)
    assert pmbip.traders(chain, by="market")["circular_share"].item() == 0


def test_an_account_is_one_whatever_its_column_s_type():
    trades = by_hand((None, "2", "yes", 0.4, 1), (2, "pool", "no", 0.5, 1))
    assert pmbip.traders(trades).loc["2", "n_trades"] == 2


def test_one_account_s_own_history_gets_a_warning():
    with pytest.warns(UserWarning, match="one account alone"):
        pmbip.traders(tape(0)[0].query("trader == 0"))


def test_tiny_tables():
    one = by_hand(("a", "b", "yes", 1.0, np.nan))
    assert pmbip.traders(one[:0]).empty
    assert pmbip.traders(one[:0], by="market").empty
    assert pmbip.traders(one).loc["a", ["volume", "flagged"]].tolist() == [1, False]
    flat = by_hand(*[(name, None, "yes", 0.5, 1) for name in "abc" * 9])
    np.testing.assert_allclose(pmbip.traders(flat)[["edge", "z_score"]], 0)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"price": 55}, {}, "trade 0 has the price 55"),
        ({"price": np.nan}, {}, "trade 0 has the price nan"),
        ({"price": "high"}, {}, "'high', which is not a number"),
        ({"size": -1}, {}, "has the size -1"),
        ({"taker_side": "buy"}, {}, "'buy', which is neither"),
        ({"taker_side": None}, {}, "no trade has a taker_side"),
        ({"time": ["2026-01-01", None]}, {}, "trade 1 has the time"),
        ({"time": "soon"}, {}, "not a time"),
        ({"time": "1/2/26"}, {}, "whether the day or the month comes first"),
        ({"timestamp": [2, 1]}, {}, "have times in 'timestamp'"),
        ({"market_id": None}, {}, "every trade needs one"),
        ({"event_id": ["e", "f"]}, {}, "other trades of its market have another"),
        ({"trader": None, "maker": None}, {}, "do not say who made them"),
        ({}, {"outcomes": {"m": 0.5}}, "must be 1, 0 or missing"),
        ({}, {"outcomes": {"other": 1}}, "of other markets"),
        ({}, {"outcomes": pd.Series([0, 1], ["m", "m"])}, "more than one outcome"),
        ({}, {"fdr": 5}, "between 0 and 1"),
        ({}, {"by": "event"}, "by must be"),
    ],
)
def test_bad_input_is_named(columns, settings, message):
    trades = by_hand(("a", "b", "yes", 0.4, 1), ("b", "a", "no", 0.5, 1))
    with pytest.raises(ValueError, match=message):
        pmbip.traders(trades.assign(**columns), **settings)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
@pytest.mark.parametrize("name", ["scicast_traders", "polymarket_wallets"])
def test_real_trades_flag_no_one_once_shuffled_or_flipped(name):
    folder = SHARED / "microstructure" / name
    trades = pmbip.read_trades(folder / "trades.parquet", folder / "markets.csv")
    outcomes = pmbip.read_outcomes(folder / "markets.csv")
    tables = [
        pmbip.traders(null(trades, np.random.default_rng(k)), outcomes)
        for null in (shuffled, flipped)
        for k in range(3)
    ]
    assert sum(table["flagged"].any() for table in tables) <= 1
