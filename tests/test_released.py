"""What users saved with a released version opens in this one. data/released holds a folder for each."""

import copy
import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pmbip
from pmbip import LatentTypeModel, MarketOutcomeEstimator, OnlinePosterior

RELEASED = Path(__file__).parent / "data" / "released" / "0.1.0"
LATER = RELEASED.with_name("4b5aad9")
SAMPLES = [(folder, name) for folder in (RELEASED, LATER) for name in ("default", "paper")]
# The answers were stored to four digits or more, but another instruction set draws other samples.
TOLERANCE = 0.02


def expected(folder, name):
    return json.loads((folder / "expected.json").read_text())[name]


def unpickle(name, folder=RELEASED):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


def modules_named(value):
    texts = [argument for _, argument, _ in pickletools.genops(pickle.dumps(value)) if isinstance(argument, str)]
    return {text for text in texts if text.startswith("pmbip")}


@pytest.mark.parametrize(("folder", "name"), SAMPLES)
def test_estimators_forecast_what_they_did(folder, name, tmp_path):
    X = pmbip.read_histories(folder / f"{name}_histories.parquet")
    loaded, unpickled = (
        MarketOutcomeEstimator.load(folder / f"{name}_model.json"),
        unpickle(f"{name}_estimator", folder),
    )
    unpickled.save(tmp_path / "again.json")
    for estimator in (loaded, unpickled, MarketOutcomeEstimator.load(tmp_path / "again.json"), copy.deepcopy(loaded)):
        assert_allclose(estimator.predict_proba(X)[:, 1], expected(folder, name)["probability"], atol=TOLERANCE)
        pd.testing.assert_frame_equal(estimator.parameters_, loaded.parameters_)


@pytest.mark.parametrize(("folder", "name"), SAMPLES)
def test_streams_carry_on(folder, name):
    stream = unpickle(f"{name}_stream", folder)
    assert stream.n_bars == expected(folder, name)["n_bars"]
    again = copy.deepcopy(stream).update(0.52, 1)
    assert stream.update(0.52, 1).posterior == again.posterior
    assert stream.posterior == pytest.approx(expected(folder, name)["posterior_after_0.52_on_volume_1"], abs=TOLERANCE)


def test_live_markets_carry_on_with_their_events():
    saved = json.loads((LATER / "live.json").read_text())
    loaded = pmbip.LiveMarkets.load(LATER / "live.bin")
    for live in (copy.deepcopy(loaded), loaded):
        assert_allclose(live.probability, pd.Series(saved["probability"])[live.n_bars.index], atol=TOLERANCE)
        live.update(saved["update"])
        assert_allclose(live.probability, pd.Series(saved["probability_after"])[live.n_bars.index], atol=2 * TOLERANCE)
    distribution = loaded.event_distribution()
    assert distribution["market_id"].notna().sum() == 30
    assert_allclose(distribution.groupby("event_id")["probability"].sum(), 1)


def test_every_other_class_opens():
    old = unpickle("objects")
    X = old["X"]
    assert old["paper"] == LatentTypeModel.paper()
    assert LatentTypeModel(*old["parts"][:2], dynamics=old["parts"][2], preparation=old["parts"][3]) == old["paper"]
    assert old["priors"] == [pmbip.Fixed(1), pmbip.TruncatedNormal(0, 1, -1, 1)]
    assert_allclose(pmbip.infer(X, old["paper"])["posterior"], old["paper_posterior"], atol=TOLERANCE)
    assert len(old["draws"].summary()) == len(X) * 3
    assert "Scored 24" in str(old["backtest"])
    for analyzer in old["analyzers"]:
        assert len(analyzer.transform(X)) == len(X)


def test_an_old_default_model_still_learns_what_was_not_set():
    parameters = unpickle("objects")["market_with_rho"].parameters
    assert parameters["rho"] == pmbip.Fixed(0.2)
    assert parameters["phi"] == pmbip.Learnt(pmbip.Fixed(0.7), pmbip.Uniform(-0.2, 1.2))
    assert parameters["omega"].prior == pmbip.Dirichlet(4, 2, 1)


def test_new_pickles_name_only_public_paths():
    everything = [unpickle(name) for name in ("objects", "default_estimator", "paper_stream")]
    assert modules_named([*everything, LatentTypeModel.market().parameters, pmbip.simulate(2, 3)]) == {"pmbip"}


def with_checksum(body):
    mask, total = 2**64 - 1, len(body)
    for first in range(0, len(body), 8):
        x = (total + 0x9E3779B97F4A7C15 * (int.from_bytes(body[first : first + 8], "little") + 1)) & mask
        x = ((x ^ x >> 30) * 0xBF58476D1CE4E5B9) & mask
        x = ((x ^ x >> 27) * 0x94D049BB133111EB) & mask
        total = x ^ x >> 31
    return body + total.to_bytes(8, "little")


def split_items(saved):
    items, rest = [], saved[:-8]
    while rest:
        size = int.from_bytes(rest[:8], "little")
        items.append(rest[8 : 8 + size])
        rest = rest[8 + size :]
    return items


@pytest.mark.parametrize("version", [1, 3])
def test_odd_stream_bytes_with_a_valid_checksum_are_refused_or_harmless(version):
    stream = OnlinePosterior(LatentTypeModel.paper(), n_particles=64).update(
        [0.4, 0.45, 0.43, 0.6, 0.7], [1, 2, 3, 40, 5]
    )
    source, threads, saved = stream.__getstate__()
    items = split_items(unpickle("objects")["stream_bytes"] if version == 1 else saved)
    random, refused = np.random.default_rng(0), []
    for i, item in enumerate(items):
        for odd in (b"", item[:-4], item * 2, b"\xff" * len(item), bytes(len(item)), random.bytes(len(item))):
            body = b"".join(len(one).to_bytes(8, "little") + one for one in [*items[:i], odd, *items[i + 1 :]])
            try:
                stream.__setstate__((source, threads, with_checksum(body)))
            except ValueError:
                refused.append((i, odd))
            else:
                assert 0 <= stream.update([0.3, 0.5, 0.9], [1, 1, 1]).evidence()["posterior"] <= 1
    assert (0, b"") in refused
    assert version == 1 or (len(items) - 1, b"") in refused  # No ancestors.
    assert (len(items) - 1, bytes(len(items[-1]))) not in refused


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("settings", {}),
        ("settings", "x"),
        ("settings", {"model": None, "colour": 1}),
        ("settings", {"model": 3}),
        ("classes", 1),
        ("classes", [[0], [1]]),
        ("yes", 2),
        ("freq", []),
    ],
)
def test_odd_notes_with_a_valid_checksum_are_refused(tmp_path, name, value):
    forecaster = MarketOutcomeEstimator.load(RELEASED / "default_model.json")._forecaster
    forecaster.notes = json.dumps(json.loads(forecaster.notes) | {name: value})
    (tmp_path / "odd.json").write_text(forecaster.to_json())
    with pytest.raises(ValueError, match=r"odd\.json: "):
        MarketOutcomeEstimator.load(tmp_path / "odd.json")
