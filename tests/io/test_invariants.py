"""A row after the cut-off changes nothing before it, and no market's reading depends on the others in its file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from venue_records import T0, history

from pmbip.io import ReadError, read_histories

pytestmark = pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")

HOUR, DAY = 3600, 86_400
LAYOUTS = [
    {"time": "time", "price": "price", "amount": "size", "token": "outcome"},
    {"time": "time", "price": "price", "amount": "size", "token": "side"},
    {"time": "time", "price": "price", "amount": "volume", "bid": "bid", "ask": "ask"},
    {"time": "time", "price": "close", "amount": "volume"},
    {"time": "date", "price": "price", "amount": "volume"},
]


def market(rng, name, layout, scale):
    """Few rows or many, at one width or none, newest first or last, with volumes or totals, in one token or both."""
    n, step = rng.integers(1, 25), rng.choice([60, HOUR, DAY])
    gaps = rng.choice([[1], [1, 1, 2, 5], [0, 1, 3] if layout["amount"] == "size" else [1, 7]][rng.integers(3)], n)
    price = (rng.uniform(0.05, 0.95) + rng.normal(0, 0.04, n).cumsum()).clip(0.03, 0.97)
    is_no = (rng.random(n) < rng.choice([0, 0.5, 1])) & ("token" in layout)
    amount = rng.integers(1, 50, n)
    columns = {
        "time": T0 + step * gaps.cumsum(),
        "price": (np.where(is_no, 1 - price, price) * (rng.random(n) > 0.05)).round(2) * scale,
        "amount": 9000 + amount.cumsum() if rng.random() < 0.3 else amount,
        "token": np.where(is_no, "No", "Yes"),
        "bid": (price - 0.02).round(2) * scale,
        "ask": (price + 0.02).round(2) * scale,
    }
    return pd.DataFrame({"market": name} | {layout[role]: columns[role] for role in layout})[:: rng.choice([1, -1])]


def read(frame, **options):
    """Market a's lists, or None if it is refused."""
    try:
        X = read_histories(frame, on_error="status", **options)
    except ReadError:
        return None
    if "a" not in X.index or pd.notna(X.at["a", "read_error"]):
        return None
    (row,) = pa.table(X.loc[["a"]]).to_pylist()
    return repr({name: cell for name, cell in row.items() if cell is not None})


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: " ".join(layout.values()))
def test_later_rows_change_nothing(layout):
    rng, n_read = np.random.default_rng(0), 0
    for _ in range(60):
        rows, later = market(rng, "a", layout, rng.choice([1, 100])), market(rng, "a", layout, rng.choice([1, 100]))
        times = rows[layout["time"]]
        cut = int(rng.integers(times.min(), times.max() + DAY))
        later[layout["time"]] += cut - T0 + int(rng.integers(1, 1000))
        expected = read(rows[times <= cut], until=cut)
        assert read(pd.concat([rows, later]), until=cut) == expected
        n_read += expected is not None
    assert n_read > 30


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: " ".join(layout.values()))
def test_other_markets_change_nothing_but_may_settle_a_doubt(layout):
    rng, n_read = np.random.default_rng(1), 0
    for _ in range(60):
        scale = rng.choice([1, 100])
        own, *others = (market(rng, name, layout, scale) for name in "abc")
        alone, beside = read(own), read(pd.concat([others[0], own, others[1]]))
        assert alone == beside or None in (alone, beside)
        n_read += None not in (alone, beside)
    assert n_read > 35


@pytest.mark.parametrize(("time", "price"), [("date", "price"), ("time", "close")])
def test_a_live_row_does_not_bring_a_days_close_forward(time, price):
    rows = pd.DataFrame(
        {time: T0 + np.array([0, DAY, 2 * DAY, 3 * DAY, 3 * DAY + 300]), price: [0.3, 0.4, 0.5, 0.99, 0.99]}
    )
    assert history(read_histories(rows, until=T0 + 2.5 * DAY))[1] == [0.3, 0.4]
    assert history(read_histories(rows))[0][:3] == [DAY, 2 * DAY, 3 * DAY]


def test_sparse_hourly_candles_end_after_an_hour():
    assert history(read_histories(pd.DataFrame({"time": [T0 + HOUR, T0 + 9 * HOUR], "close": 0.5})))[0] == [
        2 * HOUR,
        10 * HOUR,
    ]
