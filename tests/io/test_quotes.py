"""Quotes, signed volume and the columns that describe an event."""

import numpy as np
import pandas as pd

import pmbip


def test_quotes_and_event_columns_reach_the_histories():
    bars = pd.DataFrame(
        {
            "market_id": "a",
            "time": pd.date_range("2026-01-01 00:30", periods=4, freq="30min"),
            "price": [0.4, 0.41, 0.42, 0.43],
            "volume": [1, 2, 3, 4],
            "signed_volume": [1, -2, 3, 4],
            "bid": [0.39, 0.45, 0.0, 0.42],
            "ask": [0.41, 0.44, 1.0, 0.44],
        }
    )
    markets = pd.DataFrame({"market_id": ["a"], "event_id": "e", "event_kind": "nested", "lower": 2.5})
    X = pmbip.read_histories(bars, markets=markets)
    np.testing.assert_array_equal(np.array(X.loc["a", "bid"], float), [0.39, np.nan, np.nan, 0.42])
    assert (X.loc["a", "event_kind"], X.loc["a", "lower"]) == ("nested", 2.5)
    hourly = pmbip.read_histories(X, freq="1h")
    assert list(hourly.loc["a", "signed_volume"]) == [-1, 7]
    np.testing.assert_array_equal(np.array(hourly.loc["a", "ask"], float), [np.nan, 0.44])
