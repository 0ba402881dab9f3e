"""Every interface gives a market the same answer, and live markets are safe in a bot."""

import os
import pickle
import signal
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from event_cases import alone, every_shape, simulated
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.frozen import FrozenEstimator

import pmbip
from pmbip import InformationGainAnalyzer, LatentTypeModel, LiveMarkets, MarketOutcomeEstimator, StabilityAnalyzer

X, y = every_shape(2, noise=0.3)


@pytest.mark.parametrize("model", [None, LatentTypeModel.market(b1=1.3), LatentTypeModel.paper()])
def test_draws_and_analyzers_give_infer_s_answer(model):
    table = pmbip.infer(X, model, tol=0.3)
    assert (table["posterior"] - pmbip.infer(alone(X), model, tol=0.3)["posterior"]).abs().max() > 0.02
    assert_frame_equal(pmbip.posterior_draws(X, model, tol=0.3, n_draws=16).evidence, table)
    assert_allclose(StabilityAnalyzer(model, tol=0.3).fit(X).leave_out(X, 1, 1)["posterior"], table["posterior"])
    gain = InformationGainAnalyzer(model, tol=0.3).fit_transform(X)["information_gain"]
    assert_allclose(gain, table["information_gain"])


def test_a_fitted_estimator_has_one_answer():
    timid, outcomes = every_shape(40, seed=10)
    estimator = MarketOutcomeEstimator().fit(timid.assign(price=[0.15 + 0.7 * p for p in timid["price"]]), outcomes)
    table = estimator.evidence(X)
    assert (table["probability"] - table["posterior"]).abs().max() > 0.005
    assert_frame_equal(pmbip.infer(X, estimator.model_), table.drop(columns="probability"))
    assert_frame_equal(
        pickle.loads(pickle.dumps(LiveMarkets(estimator).update(X))).evidence(), table, check_index_type=False
    )
    analyzer = StabilityAnalyzer(estimator=FrozenEstimator(estimator)).fit(X)
    assert_allclose(analyzer.leave_out(X, 1, 1)["posterior"], table["probability"], atol=1e-4)


def test_a_large_event_is_read_on_a_grid_that_ends_at_its_answer():
    ladder, _, _, truth = simulated("above", 1, 0, strikes=200, bars=6, spacing=0.02)
    ladder["time"] = [times + place for place, times in enumerate(ladder["time"])]
    assert len(pmbip.event_summary(ladder, path=True)) < 200 * 6 / 4
    last = pmbip.posterior_path(ladder).groupby("market_id", sort=False)["posterior"].last()
    assert last.iloc[-1] == pytest.approx(pmbip.infer(ladder)["posterior"].iloc[-1], abs=1e-6)
    assert (last - truth).abs().mean() < 1.5 * (pmbip.infer(alone(ladder))["posterior"] - truth).abs().mean()


@pytest.mark.parametrize("event", [7, 2**60 + 1])
def test_a_missing_event_id_does_not_split_a_live_event(event):
    live = LiveMarkets().update(
        {"market_id": ["a", "b"], "price": [0.55, 0.45], "event_id": event, "event_kind": "exclusive"}
    )
    live.update({"market_id": ["c", "d"], "price": [0.3, 0.5], "event_id": [event, None], "event_kind": "exclusive"})
    live.update(pd.DataFrame({"market_id": ["e"], "price": 0.1, "event_id": 8.0, "event_kind": "exclusive"}))
    assert live.posterior[["a", "b", "c"]].sum() == pytest.approx(1)
    assert list(live.event_summary().index) == [str(event), "8"]


@pytest.mark.parametrize("model", [None, LatentTypeModel.paper()])
@pytest.mark.parametrize("resent", [1, 3, 6])
def test_bars_that_are_sent_again_are_not_counted_twice(model, resent):
    bars = pd.DataFrame(
        {"market_id": "a", "time": [0, 1, 2, 3, 4, 4, 4, 5.0], "price": [0.5, 0.51, 0.5, 0.5, 0.51, 0.9, 0.9, 0.6]}
    )
    bars["volume"] = [0, 40, 25, 30, 35, 2, 3, 10.0]  # The two trades at 0.9 differ in size.
    live = pickle.loads(pickle.dumps(LiveMarkets(model, n_particles=64).update(bars[:6])))
    before = live.evidence()
    assert_frame_equal(live.update(bars[6 - resent : 6]).evidence(), before)
    whole = LiveMarkets(model, n_particles=64).update(bars).evidence()
    assert_frame_equal(live.update(bars[6 - resent :]).evidence(), whole)


def new_bars(count, time):
    ids = np.arange(count)
    return {
        "market_id": ids,
        "price": 0.2 + time / 100,
        "time": float(time),
        "event_id": ids // 5,
        "event_kind": "exclusive",
    }


def test_an_interrupt_at_any_line_leaves_live_markets_unchanged_or_whole():
    def fresh():
        return LiveMarkets().update(new_bars(7, 0))

    def interrupted_at(line):
        def trace(frame, event, _):
            nonlocal line
            line -= event == "line"
            if line < 0:
                raise KeyboardInterrupt
            return trace if frame.f_code.co_filename.endswith(("_live.py", "_updates.py")) else None

        live = fresh()
        sys.settrace(trace)
        try:
            live.update(new_bars(15, 1))
        except KeyboardInterrupt:
            return live
        finally:
            sys.settrace(None)

    states, seen, line = [fresh().evidence(), fresh().update(new_bars(15, 1)).evidence()], set(), 0
    while (live := interrupted_at(line)) is not None:
        now = pickle.loads(pickle.dumps(live)).evidence()
        seen.add(next(i for i, state in enumerate(states) if now.equals(state)))
        assert_frame_equal(live.update(new_bars(15, 1)).evidence(), states[1])
        line += 1
    assert seen == {0, 1}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_an_update_does_not_hang():
    live, inside = LiveMarkets().update(new_bars(10, 0)), threading.Event()

    def hold():
        with live._lock:
            inside.set()
            threading.Event().wait(0.2)

    thread = threading.Thread(target=hold)
    thread.start()
    inside.wait()
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(len(live.evidence()) != 10)
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
