"""Quotes, times and market ids in X and in a stream."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_union

import pmbip

PRICE = [0.4, 0.5, 0.6]
TIMES = pd.date_range("2026", periods=3, freq="min", tz="UTC")
FORMS = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "frames": lambda X: [pd.DataFrame(row) for row in pd.DataFrame(X).to_dict("records")],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"bid": [0.3, np.nan, 0.7], "ask": [0.5, 0.6, 0.65]}, "period 2 has a crossed quote"),
        ({"ask": [0.5, 52.0, np.nan]}, "period 1 has ask 52"),
        ({"time": [60.0, np.nan, 0.0]}, "period 2 has a time 60 s before"),
        ({"time": list(TIMES[[0, 2, 1]].to_pydatetime())}, "period 2 has a time 60 s before"),
    ],
)
def test_a_bad_quote_or_time_is_named(form, columns, message):
    X = form({name: [values] for name, values in {"market_id": "a", "price": PRICE, **columns}.items()})
    with pytest.raises(ValueError, match=f"market 'a': {message}"):
        pmbip.infer(X)
    with pytest.raises(ValueError, match=message):
        pmbip.OnlinePosterior().update(PRICE, **columns)


@pytest.mark.parametrize(
    "columns",
    [
        {"bid": None, "ask": [np.nan] * 3, "time": None, "close_time": None},
        {"bid": 0.3, "time": TIMES[0], "close_time": "soon"},
        {"time": ["morning", "noon", "night"], "close_time": [1, 2]},
        {"time": list(TIMES[:2])},
        {"time": [1, "two", 3]},
    ],
)
def test_columns_that_hold_no_quotes_or_times_change_nothing(columns):
    X = {"price": [PRICE], **{name: [values] for name, values in columns.items()}}
    pd.testing.assert_frame_equal(pmbip.infer(X), pmbip.infer({"price": [PRICE]}))


def test_a_stream_remembers_its_latest_time():
    stream = pmbip.OnlinePosterior().update(0.4, time=TIMES[1], close_time="2026-02-01").update(0.5, bid=0.4)
    for time in (TIMES[0], TIMES[0].timestamp(), "2026-01-01T00:00Z", TIMES[0].to_datetime64()):
        with pytest.raises(ValueError, match="period 2 has a time 60 s before"):
            copy.deepcopy(stream).update(0.6, time=time)
    assert stream.update(0.6, time=TIMES[1]).n_bars == 3


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_column_of_market_ids_indexes_the_results(form):
    X = form({"market_id": ["b", "a"], "price": [PRICE, PRICE[::-1]]})
    wanted = pd.Index(["b", "a"], name="market_id")
    analyzer = pmbip.InformationGainAnalyzer(n_simulations=4).fit(X)
    for table in (pmbip.infer(X), pmbip.posterior_path(X), pmbip.posterior_draws(X).evidence, analyzer.analyze(X)):
        pd.testing.assert_index_equal(table.index.unique("market_id"), wanted)


def test_a_frame_with_a_column_of_ids_still_suits_scikit_learn():
    X, y = pmbip.simulate(30, 5, random_state=0)
    X = X.reset_index(drop=True).assign(market_id=[f"m{i}" for i in range(30)]).sample(frac=1, random_state=0)
    y = y.reset_index(drop=True).loc[X.index]
    assert pmbip.MarketOutcomeEstimator(anchor="only").fit(X, y).evidence(X).index.tolist() == X["market_id"].tolist()
    assert set(pmbip.backtest(None, X, y, horizons=1, n_splits=2, n_repeats=1).predictions.index) == set(X["market_id"])
    union = make_union(pmbip.InformationGainAnalyzer(n_simulations=4)).set_output(transform="pandas")
    assert union.fit_transform(X).index.equals(X.index)
    assert "m7" in pmbip.render_report(X, details=["m7"])


@pytest.mark.parametrize(
    "form",
    [
        lambda days: days,
        lambda days: days.tz_convert("Asia/Tokyo").array,
        lambda days: days.astype(str),
        lambda days: days.tz_localize(None).to_numpy().astype("M8[D]"),
        lambda days: list(days.tz_localize(None).to_numpy().astype("M8[D]")),
        pd.Series,
    ],
)
def test_times_are_read_from_any_kind_of_array(form):
    days = pd.date_range("2026", periods=3, tz="UTC")[[0, 2, 1]]
    with pytest.raises(ValueError, match="period 2 has a time 86400 s before"):
        pmbip.infer({"price": [PRICE], "time": [form(days)]})


@pytest.mark.parametrize("form", [list, pd.PeriodIndex, pd.Series])
@pytest.mark.parametrize("order", [1, -1])
def test_a_period_stands_for_its_end(form, order):
    days = pd.period_range("2026-01-01", periods=3, freq="D")
    path = pmbip.posterior_path({"price": [PRICE, PRICE], "time": [form(days), None][::order]})
    assert path["time"].dropna().tolist() == pd.date_range("2026-01-02", periods=3).tolist()


@pytest.mark.parametrize("text", ["01/02/2026", "13/02/2026", "1.2.26 10:00", "Mon 01-02-2026"])
def test_a_date_that_could_be_read_in_two_orders_is_refused(text):
    for columns in ({"time": [[text] * 3]}, {"close_time": [text]}, {"event_time": [text]}):
        with pytest.raises(ValueError, match="whether the day or the month comes first"):
            pmbip.infer({"price": [PRICE], **columns})


@pytest.mark.parametrize("text", ["2026/01/02", "Jan 2, 2026", "2 January 2026 00:00", "Fri, 02 Jan 2026 00:00:00 GMT"])
def test_other_spellings_of_a_date_are_read(text):
    with pytest.raises(ValueError, match="period 1 has a time 86400 s before"):
        pmbip.OnlinePosterior().update(0.4, time=text).update(0.5, time="2026-01-01")


def test_arrow_s_views_of_lists_are_read():
    views = pa.table({"price": pa.array([[0.1, 0.2], PRICE, [0.3]], pa.list_view(pa.float64()))})[1:]
    assert pmbip.infer(views).equals(pmbip.infer({"price": [PRICE, [0.3]]}))
