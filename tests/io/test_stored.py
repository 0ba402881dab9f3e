"""Histories that have been read already, as a source."""

from pathlib import Path

import pandas as pd
import pytest

import pmbip
from pmbip.io import ReadError

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def X():
    return pmbip.read_histories(EXAMPLES / "bars.csv")[:6]


@pytest.mark.parametrize("lines", [False, True])
def test_json_with_a_record_a_market(X, tmp_path, lines):
    X.reset_index().to_json(tmp_path / "X.json", orient="records", lines=lines, date_format="iso")
    pd.testing.assert_frame_equal(pmbip.read_histories(tmp_path / "X.json"), X)


def test_a_list_may_be_missing_for_the_first_thousand_markets():
    X = pd.DataFrame({"market_id": range(1001), "price": [[0.4, 0.5]] * 1001, "volume": [None] * 1000 + [[1, 2]]})
    assert pmbip.read_histories(X)["volume"].dropna().to_dict() == {"1000": [1, 2]}


def test_lists_printed_into_csv_are_refused(X, tmp_path):
    X.to_csv(tmp_path / "X.csv")
    with pytest.raises(ReadError, match="store histories with to_parquet"):
        pmbip.read_histories(tmp_path / "X.csv")


def test_histories_and_outcomes_that_were_read_apart_are_aligned(X):
    y = pmbip.read_outcomes(EXAMPLES / "markets.csv")[:1:-1]
    with pytest.raises(ValueError, match=r'X.align\(y, join="inner", axis=0\)'):
        pmbip.MarketOutcomeEstimator().fit(X, y)
    pd.testing.assert_frame_equal(X.align(y, join="inner", axis=0)[0], X[2:])
    with pytest.warns(pmbip.io.ReadWarning, match="not listed: 2"):
        both, outcomes = pmbip.read_markets(X, y)
    pd.testing.assert_frame_equal(both, X[2:])
    pd.testing.assert_series_equal(outcomes, y[both.index])


def test_a_nan_in_a_list_is_named_with_its_market():
    records = [
        {"market": name, "price": [0.4, last], "volume": [5]} for name, last in (("a", 0.5), ("b", float("nan")))
    ]
    with pytest.raises(ReadError, match="market 'b': the JSON, row 2: the price is missing"):
        pmbip.read_histories(records)
