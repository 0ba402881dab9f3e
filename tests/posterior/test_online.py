import copy
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import pmbip
from pmbip import OnlinePosterior, _core


@pytest.fixture(scope="module")
def market():
    X, _ = pmbip.simulate(1, 80, random_state=2)
    return X, np.array(X["log_odds"][0]), np.array(X["volume"][0])


def assert_same(one, other):
    pd.testing.assert_series_equal(one.evidence(), other.evidence(), check_exact=True)
    pd.testing.assert_frame_equal(one.draws().to_frame(), other.draws().to_frame(), check_exact=True)


def test_it_matches_the_grid(grid):
    stream = OnlinePosterior(grid.model, n_particles=8000)
    evidence = stream.update(grid.X["price"][0], grid.X["volume"][0]).evidence()
    assert evidence["log_bf_se"] < 0.04
    np.testing.assert_allclose(
        evidence[["log_m0", "log_m1"]].astype(float), grid.log_m(), atol=4 * evidence["log_bf_se"]
    )
    mean = (grid.posterior() * grid.values["omega1"]).sum()
    summary = stream.draws().summary().loc[0, "omega1"]
    assert summary["mean"] == pytest.approx(mean, abs=4 * summary["sd"] / np.sqrt(1500))


def test_it_agrees_with_the_batch_within_its_error(paper):
    X, _ = pmbip.simulate(30, 30, random_state=4)
    batch = pmbip.infer(X, paper)
    streams = [OnlinePosterior(paper, random_state=i).update(X["price"][i], X["volume"][i]) for i in X.index]
    table = pd.DataFrame([stream.evidence() for stream in streams])
    scores = (table["log_bf"] - batch["log_bf"]) / np.hypot(table["log_bf_se"], batch["log_bf_se"])
    assert abs(scores.mean()) < 4 / np.sqrt(30)
    assert 0.5 < scores.std() < 1.6
    assert table[["last_price", "n_periods"]].to_numpy() == pytest.approx(batch[["last_price", "n_periods"]].to_numpy())


def test_bar_by_bar_it_is_the_path_and_the_same_as_all_at_once(market, paper):
    X, log_odds, volume = market
    stream = OnlinePosterior(paper, n_jobs=1)
    seen = [stream.update(log_odds=x, volume=v).posterior for x, v in zip(log_odds, volume, strict=True)]
    np.testing.assert_allclose(seen, pmbip.posterior_path(X, paper)["posterior"], rtol=1e-14)
    assert_same(stream, OnlinePosterior(paper, n_jobs=2).update(log_odds=log_odds, volume=volume[1:]))
    assert stream.n_bars == 81


@pytest.mark.parametrize("cut", [0, 1, 37])
@pytest.mark.parametrize(
    "model", [pmbip.LatentTypeModel.paper(), pmbip.LatentTypeModel.paper(**pmbip.PAPER_THETA), None]
)
def test_it_resumes_exactly(market, model, cut):
    _, log_odds, volume = market
    stream = OnlinePosterior(model, n_particles=200).update(log_odds=log_odds[:cut], volume=volume[:cut])
    twins = [pickle.loads(pickle.dumps(stream)), copy.copy(stream), copy.deepcopy(stream)]
    stream.update(log_odds=log_odds[cut:], volume=volume[cut:])
    for twin in twins:
        assert twin.n_bars == cut
        assert_same(twin.update(log_odds=log_odds[cut:], volume=volume[cut:]), stream)


def test_damaged_state_is_refused():
    saved = OnlinePosterior(n_particles=64).update([0.5, 0.6])._stream.to_bytes()
    flipped = bytearray(saved)
    flipped[len(saved) // 2] ^= 1
    for damaged in (b"", b"short", saved[:-1], saved + b"\0", bytes(flipped)):
        with pytest.raises(ValueError, match="damaged"):
            _core.LiveMarkets.from_bytes(damaged)


@pytest.mark.parametrize(
    ("bar", "message"),
    [
        ({"price": 55, "volume": 1}, "period 2 has price 55"),
        ({"price": np.nan}, "period 2 has price nan"),
        ({"price": [0.6, 0.7], "volume": [1, -1]}, "period 3 has volume -1"),
        ({"price": [0.6, 0.7], "volume": [1]}, "2 prices need 2 volumes, not 1"),
        ({"log_odds": np.inf}, "period 2 has log_odds inf"),
        ({"price": "soon"}, "price must be a number"),
        ({"price": [[0.5, 1]]}, r"has shape \(1, 2\)"),
        ({"volume": 3}, "needs a price"),
    ],
)
def test_a_rejected_update_changes_nothing(bar, message):
    stream = OnlinePosterior().update([0.5, 0.55], [0, 2])
    with pytest.raises(ValueError, match=message):
        stream.update(**bar)
    assert_same(stream.update(0.4, 7), OnlinePosterior().update([0.5, 0.55, 0.4], [0, 2, 7]))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_an_interrupted_update_changes_nothing(market, paper):
    _, log_odds, volume = market
    stream = OnlinePosterior(paper).update(log_odds=log_odds[:20], volume=volume[:20])
    endless = np.random.default_rng(0).normal(size=1_000_000)
    rescued = []

    def interrupt(*_):
        rescued.append(pickle.dumps(stream))
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            stream.update(log_odds=endless)
    finally:
        signal.signal(signal.SIGALRM, previous)
    expected = OnlinePosterior(paper).update(log_odds=log_odds, volume=volume)
    for survivor in (stream, pickle.loads(rescued[0])):
        assert_same(survivor.update(log_odds=log_odds[20:], volume=volume[20:]), expected)


def test_threads_may_share_one():
    stream = OnlinePosterior()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: stream.update(0.3 + i / 1000, 1).posterior, range(400)))
    assert stream.evidence()["n_periods"] == 399


def test_it_gives_an_estimators_forecast(fitted):
    estimator, X = fitted
    stream = pickle.loads(pickle.dumps(OnlinePosterior(estimator).update(X["price"][1], X["volume"][1])))
    last = pmbip.posterior_path(X, estimator).loc[1].iloc[-1]
    assert stream.probability == stream.evidence()["probability"] != stream.posterior
    assert stream.probability == pytest.approx(last["probability"], abs=1e-6)
    assert stream.evidence().index.tolist() == estimator.evidence(X).columns.tolist()
    assert stream.evidence()["prior"] == pytest.approx(0.4)


def test_the_start_and_the_status():
    stream = OnlinePosterior()
    assert repr(stream) == "<OnlinePosterior: no bar yet>"
    with pytest.raises(ValueError, match="no price yet"):
        stream.evidence()
    assert stream.update(0.3).posterior == stream.probability == pytest.approx(0.3)
    assert stream.evidence()["status"] == "no_moves"
    assert stream.update(0.4).evidence()["status"] == "no_volume"
    assert stream.update(0.45, 5).evidence()["status"] == "ok"
    with pytest.raises(ValueError, match="no columns"):
        OnlinePosterior(outcome_prior="poll")
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        OnlinePosterior(outcome_prior=1)
