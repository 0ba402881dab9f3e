"""Saved models."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pmbip import LatentTypeModel, MarketOutcomeEstimator, read_histories, read_markets, write_parquet

FORMAT_1 = Path(__file__).with_name("model_format_1.json")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": LatentTypeModel.paper(sigma1=0.3), "pooling": "complete", "outcome_prior": 0.4, "anchor": False},
        {"pooling": "none", "method": "smc", "n_particles": 64, "random_state": 2**64 - 1, "event": None},
        {"anchor": "only", "outcome_prior": "poll", "pos_label": "gagné"},
    ],
)
def test_loading_restores_the_estimator_exactly(simulated, tmp_path, settings):
    X, y = simulated
    X, y = X.assign(poll=0.6), y.map({0: "perdu", 1: "gagné"} if "pos_label" in settings else {0: False, 1: True})
    estimator = MarketOutcomeEstimator(**settings).fit(X, y)
    estimator.save(tmp_path / "model")
    loaded = MarketOutcomeEstimator.load(tmp_path / "model")
    assert loaded.get_params() == estimator.get_params()
    assert loaded.model_ == estimator.model_
    assert_array_equal(loaded.predict(X), estimator.predict(X))
    pd.testing.assert_frame_equal(loaded.evidence(X), estimator.evidence(X), check_exact=True)
    pd.testing.assert_frame_equal(loaded.anchor_, estimator.anchor_, check_exact=True)


def test_format_1_still_predicts_what_it_did():
    estimator = MarketOutcomeEstimator.load(FORMAT_1).set_params(tol=0.002)
    X = pd.DataFrame({"price": [[0.5, 0.55, 0.55, 0.7, 0.66], [0.2, 0.1, 0.12]], "volume": [[4, 0, 9, 2], [1, 5]]})
    assert_allclose(estimator.predict_proba(X)[:, 1], [0.5361, 0.2075], atol=0.02)
    assert estimator.predict(X).tolist() == ["yes", "no"]


def test_layout_and_line_endings_may_change(tmp_path):
    text = json.dumps(json.loads(FORMAT_1.read_text()), indent=4).replace("\n", "\r\n")
    (tmp_path / "model").write_bytes(text.encode("utf-8-sig"))
    assert MarketOutcomeEstimator.load(tmp_path / "model").model_ == MarketOutcomeEstimator.load(FORMAT_1).model_


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace(b'"format": 1', b'"format": 4'), "format 4 by a newer pmbip"),
        (lambda text: text.replace(b'"slope": ', b'"slope": -'), "does not match its checksum"),
        (lambda text: text[:500], "damaged"),
        (lambda text: b"", "not a saved pmbip model"),
        (lambda text: b'{"prices": [0.5]}', "not a saved pmbip model"),
        (lambda text: b"\x80\x04\x95 a pickle", "not a saved pmbip model"),
        (lambda text: b"[" * 100_000, "nests more than 32 deep"),
        (lambda text: text + b" " * 2**24, "over 16777216 bytes"),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, damage, message):
    (tmp_path / "bad.json").write_bytes(damage(FORMAT_1.read_bytes()))
    with pytest.raises(ValueError, match=rf"bad\.json: .*{message}"):
        MarketOutcomeEstimator.load(tmp_path / "bad.json")


def test_a_changed_byte_is_refused_or_changes_nothing(tmp_path):
    text, path = FORMAT_1.read_bytes(), tmp_path / "model"
    original = MarketOutcomeEstimator.load(FORMAT_1)._forecaster.to_json()
    random = np.random.default_rng(0)
    refusals = []
    for position in random.integers(len(text), size=300):
        path.write_bytes(text[:position] + random.bytes(1) + text[position + 1 :])
        try:
            assert MarketOutcomeEstimator.load(path)._forecaster.to_json() == original
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 250
    assert all("saved" in message for message in refusals)


def test_the_width_of_the_bars_is_kept_and_another_is_questioned(tmp_path):
    files = [Path(__file__).parents[2] / "examples" / name for name in ("bars.csv", "markets.csv")]
    X, y = read_markets(*files, freq="120min")
    MarketOutcomeEstimator(anchor="only").fit(X[:50], y[:50]).save(tmp_path / "model")
    loaded = MarketOutcomeEstimator.load(tmp_path / "model")
    loaded.evidence(read_markets(*files, freq=loaded.freq_)[0])
    with pytest.warns(UserWarning, match="fitted on 2h bars"):
        loaded.predict_proba(read_markets(*files, freq="6h")[0])


def test_stored_histories_keep_their_width(tmp_path):
    X = read_histories(Path(__file__).parents[2] / "examples" / "bars.csv", freq="6h")
    X.to_parquet(tmp_path / "pandas.parquet")
    write_parquet(X, tmp_path / "pmbip.parquet")
    assert [read_histories(path).attrs["freq"] for path in tmp_path.iterdir()] == ["6h", "6h"]


def test_default_bars_are_questioned_only_if_their_width_differs(recwarn):
    def trades(hours):
        return pd.DataFrame({"time": pd.date_range("2026", periods=hours, freq="h"), "price": 0.5, "size": 1})

    files = [Path(__file__).parents[2] / "examples" / name for name in ("bars.csv", "markets.csv")]
    estimator = MarketOutcomeEstimator(anchor="only").fit(*read_markets(*files, freq="1h"))
    estimator.predict(read_histories(trades(40)))
    assert not recwarn
    with pytest.warns(UserWarning, match="fitted on 1h bars"):
        estimator.predict(read_histories(trades(400)))
