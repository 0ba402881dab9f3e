"""The fair price while news arrives: quotes, siblings that move together, and contracts that drop out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import pmbip

NAN = np.nan
CASES = 200


def quiet(random, levels, bars=60):
    """Prices on a cent grid that wobble about these levels, and their volumes."""
    levels = np.asarray(levels)[..., None]
    price = (levels + random.normal(0, 0.006, (*levels.shape[:-1], bars)) * np.sqrt(4 * levels * (1 - levels))).round(2)
    return price.clip(0.01, 0.99), 100 * random.lognormal(0, 0.5, price.shape)


def then(history, *later):
    """With more bars, each of which has a value for every market or one for all."""
    return np.concatenate([history, *(np.broadcast_to(bar, history.shape[:-1])[..., None] for bar in later)], axis=-1)


def infer(kind=None, **columns):
    """Of markets (rows), or with a kind of events (rows) by contracts (columns). Strikes are 0, 1, 2 and so on."""
    shape = columns["price"].shape[:-1]
    X = pd.DataFrame({name: list(values.reshape(-1, values.shape[-1])) for name, values in columns.items()})
    if kind:
        X["event_id"], place = np.divmod(X.index, shape[1])
        X = X.assign(event_kind=kind, lower=place if kind == "nested" else NAN)
    return pmbip.infer(X)["fair_price"].to_numpy().reshape(shape)


@pytest.mark.parametrize("spread", [0.01, 0.05, 0.3])
@pytest.mark.parametrize("traded", [0, 1, 1000])
def test_it_lies_within_a_fresh_quote(random, spread, traded):
    price, volume = quiet(random, random.uniform(0.02, 0.98, CASES))
    bid = random.uniform(0.01, 0.99 - spread, CASES).round(2)
    last = price[:, -1] if traded == 0 else random.uniform(0.01, 0.99, CASES)
    found = infer(
        price=then(price, last),
        volume=then(volume, traded),
        bid=then(price - 0.01, bid),
        ask=then(price + 0.01, bid + spread),
    )
    assert_allclose(found, found.clip(bid, bid + spread), atol=1e-5)


def test_a_quote_bounds_a_fair_price_that_still_doubts_the_last_print(random):
    price, volume = quiet(random, random.uniform(0.2, 0.5, CASES))
    bid = then(NAN * price, NAN, 0.78)
    assert infer(price=then(price, 0.8, 0.8), volume=then(volume, 1, 0), bid=bid).min() > 0.78 - 1e-5


def test_a_missing_side_says_nothing(random):
    levels = random.uniform(0.55, 0.92, CASES)
    price, volume = quiet(random, levels)
    idle = [price[:, -1]] * 24
    columns = {"price": then(price, *idle), "volume": then(volume, *[0] * 24), "bid": then(price, *idle) - 0.01}
    for missing in (NAN, 1):
        assert_allclose(infer(**columns, ask=then(price + 0.01, *[missing] * 24)), price[:, -1], atol=0.005)


def test_a_frozen_quote_loses_its_force_and_a_live_one_keeps_it(random):
    old, new = random.uniform(0.2, 0.4, CASES).round(2), random.uniform(0.5, 0.9, CASES)
    price, volume = (np.hstack(parts) for parts in zip(quiet(random, old, 20), quiet(random, new, 6), strict=True))
    price[:, :20] = price[:, :20].clip(old[:, None] - 0.01, old[:, None] + 0.01)
    bid = np.repeat(old[:, None] - 0.01, 26, axis=1)
    assert_allclose(infer(price=price, volume=volume, bid=bid, ask=bid + 0.02), new, atol=0.025)
    assert_allclose(
        infer(price=price[:, :21], volume=volume[:, :21], bid=bid[:, :21], ask=bid[:, :21] + 0.02), old, atol=0.0101
    )
    bid += 0.001 * (np.arange(26) % 2)
    assert_allclose(infer(price=price, volume=volume, bid=bid, ask=bid + 0.02), old, atol=0.012)


def test_the_larger_side_of_the_book_pushes_the_price_away(random):
    price, volume = quiet(random, random.uniform(0.1, 0.9, CASES))
    book = {"price": price, "volume": volume, "bid": price - 0.01, "ask": price + 0.01}
    even, bid_heavy, unknown = (infer(**book, bid_size=size * volume, ask_size=volume) for size in (1, 9, NAN))
    assert (bid_heavy - even).min() > 0.002
    assert_allclose([even, unknown], [infer(**book)] * 2)


@pytest.mark.parametrize("start", [0.001, 0.01, 0.5, 0.999])
@pytest.mark.parametrize("bars", [1, 60])
def test_a_leap_is_believed_by_the_second_trade(random, start, bars):
    level = random.choice([0.2, 0.3, 0.6, 0.7, 0.8], CASES)
    price, volume = np.full((CASES, bars), start), 100 * random.lognormal(0, 0.5, (CASES, bars))
    assert_allclose(infer(price=then(price, level, level), volume=then(volume, 1000, 1000)), level, atol=0.03)
    assert_allclose(infer(price=then(price, level, level), volume=then(volume, 100, 100)), level, atol=0.06)


def test_volume_decides_how_far_a_lone_jump_is_believed(random):
    price, volume = quiet(random, random.uniform(0.2, 0.5, CASES))
    last = price[:, -1]
    thin, usual, heavy, very_heavy = (
        (infer(price=then(price, last + 0.4), volume=then(volume, size)) - last) / 0.4
        for size in (2, 100, 2000, 100_000)
    )
    assert ((thin < usual) & (usual < heavy) & (heavy < very_heavy)).all()
    assert np.median(thin) < 0.5
    assert very_heavy.min() > 0.97


def book(random, contracts=4):
    return 0.05 + (1 - 0.05 * contracts) * random.dirichlet([2] * contracts, CASES)


def ladder(random):
    return expit(random.normal(0, 0.3, (CASES, 1)) + np.linspace(2, -2, 6))


@pytest.mark.parametrize("size", [5, 100])
def test_siblings_that_jump_together_are_news(random, size):
    for kind, before in (("exclusive", book(random)), ("nested", ladder(random))):
        after = np.roll(before, 1, axis=1) if kind == "exclusive" else expit(logit(before) + 1.5)
        price, volume = quiet(random, before)
        columns = {"price": then(price, after), "volume": then(volume, size)}
        together, apart = (np.abs(infer(how, **columns) - after).max(axis=1) for how in (kind, None))
        assert np.median(together) < min(0.03, 0.6 * np.median(apart))


def test_a_contract_that_jumps_alone_on_thin_volume_is_doubted(random):
    for kind, levels in (("exclusive", book(random)), ("nested", ladder(random))):
        price, volume = quiet(random, levels)
        price[:, 3, -1], volume[:, 3, -1] = 0.95, 2
        assert np.quantile(np.abs(infer(kind, price=price, volume=volume) - levels).max(axis=1), 0.95) < 0.08


@pytest.mark.parametrize("idle", [1, 10])
@pytest.mark.parametrize("rises", [True, False])
def test_a_contract_that_has_moved_pulls_its_idle_siblings(random, idle, rises):
    for kind, levels in (("exclusive", -np.sort(-book(random))), ("nested", ladder(random))):
        mover, level = (2, 0.9) if rises else (0, 0.05)
        price, volume = quiet(random, levels)
        price, volume = then(price, *[price[..., -1]] * idle), then(volume, *[0] * idle)
        price[:, mover, -1], volume[:, mover, -1] = level, 3000
        found = infer(kind, price=price, volume=volume)
        assert np.quantile(np.abs(found[:, mover] - level), 0.95) < 0.045  # The largest in 30 seeds is 0.04.
        if kind == "exclusive":
            assert_allclose(found.sum(axis=1), 1, atol=0.01)


@pytest.mark.filterwarnings("ignore:the prices of event")
@pytest.mark.parametrize("kind", ["exclusive", "nested"])
def test_siblings_leave_a_tight_quote_within_two_points(random, kind):
    """One contract is quoted after news, and the others have only their old trades."""
    price, volume = quiet(random, book(random, 6) if kind == "exclusive" else ladder(random))
    level = random.uniform(0.05, 0.95, CASES).round(2)
    bid = NAN * price
    bid[:, 2, -1] = level - 0.005
    found = infer(kind, price=price, volume=volume, bid=bid, ask=bid + 0.01)
    assert_allclose(found[:, 2], level, atol=0.0205)


def test_incoherent_quotes_give_way_only_as_far_as_they_must():
    price = np.full((1, 2, 30), 0.6)
    assert_allclose(infer("exclusive", price=price, bid=price - 0.005, ask=price + 0.005), 0.5)
    price[0, 1] = 0.7
    assert_allclose(infer("nested", price=price, bid=price - 0.005, ask=price + 0.005), 0.65, atol=0.03)


@pytest.mark.parametrize(
    "levels",
    [[0.98, 0.55, 0.54, 0.53, 0.52, 0.5], [0.98, 0.5, 0.5, 0.5, 0.5, 0.02], [0.99, 0.99, 0.95, 0.02, 0.01, 0.01]],
)
@pytest.mark.parametrize("quoted", [True, False])
def test_steady_trading_overrules_smoothness(random, levels, quoted):
    price, volume = quiet(random, np.tile(levels, (20, 1)), 200)
    quotes = {"bid": price - 0.005, "ask": price + 0.005} if quoted else {}
    assert np.abs(infer("nested", price=price, volume=volume, **quotes) - levels).max() < 0.025


def field(random, *spans, **columns):
    """An event whose contracts each trade at some (level, bars) in turn, every hour."""
    bars = [
        [np.concatenate(part) for part in zip(*(quiet(random, *span) for span in one), strict=True)] for one in spans
    ]
    X = pd.DataFrame(bars, columns=["price", "volume"]).assign(event_id="e", event_kind="exclusive")
    return X.assign(
        time=[pd.date_range("2026", periods=len(price), freq="h", tz="UTC").to_list() for price in X["price"]],
        **columns,
    )


def test_a_withdrawn_contract_holds_no_probability_from_then_on(random):
    X = field(random, [(0.5, 40)], [(0.3, 40)], [(0.2, 40)])
    withdrawn = X.assign(withdrawn_time=[None, None, X["time"][2][-1]])
    table = pmbip.infer(withdrawn)
    assert table["status"].tolist() == ["ok", "ok", "withdrawn"]
    assert_allclose(table["fair_price"], [0.625, 0.375, 0], atol=0.03)
    assert table["posterior"][2] < 2e-6
    pd.testing.assert_frame_equal(*(pmbip.posterior_path(one).drop(39, level="bar") for one in (withdrawn, X)))
    assert_allclose(pmbip.LiveMarkets().update(withdrawn.rename_axis("market_id")).posterior, table["posterior"])
    assert pmbip.infer(withdrawn.drop(columns="event_kind"))["posterior"][2] < 2e-6


def test_a_contract_whose_bars_stop_gives_way_to_those_that_trade(random):
    X = field(random, [(0.42, 20), (0.6, 28)], [(0.28, 20), (0.4, 28)], [(0.3, 20)])
    assert_allclose(pmbip.infer(X)["fair_price"], [0.6, 0.4, 0], atol=0.04)


def test_a_settled_contract_is_not_revived(random):
    X = field(random, [(0.5, 100), (0.5, 5)], [(0.3, 20), (0.5, 80), (0.42, 5)], [(0.2, 15), (0.01, 5)])
    assert pmbip.infer(X)["fair_price"][2] < 0.02
    X = field(
        random, [(0.7, 40), (0.99, 5)], [(0.3, 250)], [(0.2, 250)], [(0.12, 250)], event_kind="nested", lower=range(4)
    )
    assert_allclose(pmbip.infer(X)["fair_price"], [0.99, 0.3, 0.2, 0.12], atol=0.02)


def test_a_deadline_that_has_passed_settles_its_contract(random):
    deadlines = pd.to_datetime(["2026-01-03", "2026-01-31", "2026-02-28"], utc=True)
    X = field(random, [(0.2, 45)], [(0.3, 250)], [(0.45, 250)], event_kind="nested", upper=deadlines)
    assert_allclose(pmbip.infer(X)["fair_price"], [0, 0.3, 0.45], atol=0.02)
    assert pmbip.posterior_path(X).loc[0, "fair_price"].min() > 0.15


def test_the_siblings_that_still_trade_say_how_a_passed_deadline_settled(random):
    dates = [*pd.to_datetime(["2026-01-03", "2026-01-31", "2026-02-28"], utc=True)]
    X = field(random, [(0.6, 45)], [(0.7, 45), (0.6, 50)], [(0.8, 45), (0.7, 50)], event_kind="nested", upper=dates)
    assert_allclose(pmbip.infer(X)["fair_price"], [0, 0.6, 0.7], atol=0.02)
    X = field(random, [(0.4, 45)], [(0.3, 45), (0.8, 50)], [(0.1, 45), (0.6, 50)], event_kind="nested", lower=dates)
    assert_allclose(pmbip.infer(X)["fair_price"], [1, 0.8, 0.6], atol=0.02)
    bounds = {"lower": [pd.NaT, *dates[:2]], "upper": [*dates[:2], pd.NaT]}
    X = field(random, [(0.55, 45)], [(0.3, 45), (0.67, 50)], [(0.15, 45), (0.33, 50)], **bounds)
    assert_allclose(pmbip.infer(X)["fair_price"], [0, 0.67, 0.33], atol=0.02)
    X = field(random, [(0.55, 45)], [(0.3, 45), (0.01, 50)], [(0.15, 45), (0.01, 50)], **bounds)
    assert pmbip.infer(X)["fair_price"][0] > 0.9


def test_siblings_that_have_traded_since_a_withdrawal_keep_their_prices(random):
    X = field(random, [(0.4, 5)], *[[(0.3, 5), (0.5, 50), (0.3, 50)]] * 2)
    X["withdrawn_time"] = [X["time"][1][5], None, None]
    assert_allclose(pmbip.infer(X)["fair_price"], [0, 0.3, 0.3], atol=0.02)


def test_one_idle_bar_does_not_make_a_contract_bear_a_lasting_overround(random):
    price, volume = quiet(random, np.tile([0.35, 0.5, 0.55], (20, 1)))
    price[:, 0, -1], volume[:, 0, -1] = price[:, 0, -2], 0
    assert infer("exclusive", price=price, volume=volume)[:, 0].min() > 0.15


@pytest.mark.parametrize("empty", [0, 1])
def test_an_empty_book_is_no_locked_quote(empty):
    price = np.full((1, 30), 0.5)
    quotes = {"bid": then(price - 0.01, empty), "ask": then(price + 0.01, empty)}
    assert_allclose(infer(price=then(price, 0.5), volume=then(100 * price, 0), **quotes), 0.5, atol=1e-3)


@pytest.mark.parametrize("bad", [False, 0, "soon"])
def test_a_withdrawal_that_cannot_be_read_is_refused(random, bad):
    X = field(random, [(0.5, 9)], [(0.5, 9)])
    with pytest.raises(ValueError, match="withdrawn_time must hold"):
        pmbip.infer(X.assign(withdrawn_time=[bad, None]))
    assert pmbip.infer(X.assign(withdrawn_time=["", None])).equals(pmbip.infer(X))
    with pytest.raises(ValueError, match="withdrawn_time needs"):
        pmbip.infer(X.assign(withdrawn_time=[X["time"][0][5], None]).drop(columns="time"))


def test_a_withdrawal_may_come_with_a_repeated_bar():
    bars = pd.DataFrame({"market_id": ["a", "b"], "price": [0.6, 0.4], "time": 100.0, "event_id": "e"})
    live = pmbip.LiveMarkets().update(bars.assign(event_kind="exclusive"))
    live.update(bars[:1].assign(withdrawn_time=150.0))
    assert live.update(bars[1:].assign(time=200.0)).posterior["a"] < 2e-6


@pytest.mark.parametrize(
    ("later", "volume", "least", "most"),
    [
        ([0.5] * 32, [100] * 15 + [0] * 17, 0.98, 1),  # It has not traded since before the news.
        ([0.5] * 20 + [0.94] * 12, [100] * 32, 0.9, 1),
        ([0.5] * 20 + [0.99] * 14 + [0.9] * 2, [100] * 34 + [1] * 2, 0.88, 1),
        ([0.5] * 20 + [0.99] * 10 + [0.4] * 4, [100] * 34, 0, 0.001),  # The thing had not happened after all.
    ],
)
def test_an_expired_contract_near_1_is_settled_as_no_only_by_a_later_one_in_real_doubt(later, volume, least, most):
    hours = pd.date_range("2026", periods=40, freq="h", tz="UTC").to_list()
    X = pd.DataFrame({"price": [[0.2] * 20 + [0.99] * 10, later], "volume": [[100] * 20 + [5000] * 10, volume]})
    X = X.assign(time=[hours[:30], hours[: len(later)]], event_id="e", event_kind="nested")
    assert least < pmbip.infer(X.assign(upper=[hours[30], pd.Timestamp("2027", tz="UTC")]))["posterior"][0] < most


def test_a_sibling_whose_quote_never_changes_does_not_pull_back_one_that_trades():
    bid = np.array([[0.49] * 30 + [0.88, 0.89] * 10, [0.49] * 50])
    X = {"price": bid + 0.01, "bid": bid, "ask": bid + 0.02, "volume": [[100] * 50, [100] * 30 + [0] * 20]}
    found = pmbip.infer(X | {"event_id": ["e"] * 2, "event_kind": ["exclusive"] * 2})
    assert found["posterior"][0] > 0.86
