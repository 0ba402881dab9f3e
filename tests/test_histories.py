import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer

import pmbip
from pmbip import LatentTypeModel

PRICE = [[0.5, 0.55, 0.53, 0.6], [0.3, 0.2, 0.25, 0.1]]
VOLUME = [[0, 3, 1, 8], [0, 5, 5, 2]]
CUBE = np.stack([PRICE, VOLUME], axis=-1)


def infer(X, **options):
    return pmbip.infer(X, LatentTypeModel.paper(), tol=0.3, **options)


def strided_read_only():
    cube = np.repeat(CUBE, 2, axis=1)[:, ::2]
    cube.flags.writeable = False
    return cube


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"price": PRICE, "volume": [v[1:] for v in VOLUME], "title": ["a", "b"]}),
        pd.DataFrame({"price": list(np.array(PRICE)), "volume": [(np.nan, *v[1:]) for v in VOLUME]}),
        pd.DataFrame({"price": list(strided_read_only()[..., 0]), "volume": [np.array(VOLUME[0]), VOLUME[1]]}),
        pl.DataFrame({"price": PRICE, "volume": VOLUME}),
        pl.concat([pl.DataFrame({"price": PRICE, "volume": VOLUME})] * 2, rechunk=False)[[2, 1]],
        pl.DataFrame({"price": np.array(PRICE), "volume": np.array(VOLUME)}),
        CUBE,
        strided_read_only(),
        list(CUBE),
        CUBE.tolist(),
        [pd.DataFrame(history, columns=["price", "volume"])[["volume", "price"]] for history in CUBE],
        [pl.DataFrame(history, schema=["price", "volume"]) for history in CUBE],
    ],
)
def test_every_form_gives_the_same_result(X):
    pd.testing.assert_frame_equal(infer(X), infer(pd.DataFrame({"price": PRICE, "volume": VOLUME})), check_exact=True)


def test_the_index_is_kept_and_the_input_is_unchanged():
    X = pd.DataFrame({"price": list(np.array([[0, 0.5, 1], [1, 1, 0.2]])), "volume": [[1, 1]] * 2}, index=["b", "a"])
    assert list(infer(X).index) == ["b", "a"]
    assert X.price["b"].tolist() == [0, 0.5, 1]


def test_log_odds_win_over_price():
    log_odds = [[0, 20, 45, 44.5]]
    both = infer(pd.DataFrame({"price": [[0.5, 1, 1, 1]], "log_odds": log_odds, "volume": [[1, 2, 3]]}))
    assert both.equals(infer(pd.DataFrame({"log_odds": log_odds, "volume": [[1, 2, 3]]})))


def test_prices_of_zero_and_one_are_clipped_to_the_documented_bound():
    exact, clipped = (infer([np.c_[[0.5, low, 1 - low], [1, 1, 1]]]) for low in (0, 1e-6))
    assert exact.log_bf[0] == clipped.log_bf[0]
    assert exact.last_price[0] == 1


@pytest.mark.parametrize(
    ("price", "volume", "message"),
    [
        ([0.5, np.nan, 0.4], [1, 1], "period 1 has price nan"),
        ([0.5, None, 0.4], [1, 1], "period 1 has price nan"),
        ([0.5, 0.4, np.inf], [1, 1], "period 2 has price inf"),
        ([57, 0.4, 0.4], [1, 1], "period 0 has price 57"),
        ([0.5, -0.1, 0.4], [1, 1], "period 1 has price -0.1"),
        ([0.5, 0.6, 0.4], [1, -3], "period 2 has volume -3"),
        ([0.5, 0.6, 0.4], [1, np.nan, 1], "period 1 has volume nan"),
        ([0.5, 0.6, 0.4], [np.inf, 1], "period 1 has volume inf"),
        ([0.5, 0.6, 0.4], [1], "3 prices need 2 or 3 volumes, not 1"),
        ([], [], "the history has no prices"),
        (None, None, "the history has no prices"),
    ],
)
def test_faults_name_the_market_and_the_period(price, volume, message):
    X = pd.DataFrame({"price": [PRICE[0], price], "volume": [VOLUME[0], volume]}, index=["fine", "faulty"])
    with pytest.raises(ValueError, match=f"market 'faulty': {message}"):
        infer(X)
    table = infer(X, on_error="status")
    assert table.status["faulty"].startswith(f"invalid: {message}")
    assert np.isnan(table.posterior["faulty"])
    assert table.posterior["fine"] == infer(X[:1]).posterior["fine"]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pd.DataFrame({"price": [0.5, 0.6], "volume": [1, 2]}), ValueError, "read_histories"),
        (pd.DataFrame({"close": PRICE}), ValueError, "'price' or 'log_odds'"),
        (pd.DataFrame({"price": [["high", "low"]]}), ValueError, "market 0: price must be a list of numbers"),
        (CUBE[0], ValueError, r"\[history\]"),
        ("bars.csv", TypeError, "read_histories"),
    ],
)
def test_other_things_than_histories_are_refused(X, error, message):
    with pytest.raises(error, match=message):
        infer(X)


def test_no_markets_give_an_empty_table():
    assert infer([]).empty
    assert infer([]).columns.equals(infer({"price": [[0.5]]}).columns)


def test_a_dict_of_columns_is_a_frame_and_one_row_is_not():
    X = {"price": [[0.5, 0.6, 0.7], [0.2, 0.1]]}
    pd.testing.assert_frame_equal(pmbip.infer(X), pmbip.infer(pd.DataFrame(X)))
    with pytest.raises(ValueError, match=r"X.iloc\[\[0\]\]"):
        pmbip.infer(pd.DataFrame(X).iloc[0])


def test_pandas_reads_back_the_parquet_that_it_wrote(tmp_path):
    X, _ = pmbip.simulate(4, [3, 5, 0, 8], random_state=0)
    X = pd.concat([X[2:], X.iloc[[1, 0]]])
    X.to_parquet(tmp_path / "X.parquet")
    pd.testing.assert_frame_equal(pmbip.infer(pd.read_parquet(tmp_path / "X.parquet")), pmbip.infer(X))
    assert X["price"].list.len().tolist() == [1, 9, 6, 4]


def test_one_markets_history_can_be_replaced():
    X, _ = pmbip.simulate(3, 2, random_state=0)
    edited = X.copy()
    edited.at[1, "log_odds"] = np.array([0.0, 1.0, 0.0])
    edited.at[1, "volume"] = [0, 5, 7]
    assert edited["log_odds"].tolist() == [X.at[0, "log_odds"], [0, 1, 0], X.at[2, "log_odds"]]
    assert edited.at[1, "volume"] == [0, 5, 7] != X.at[1, "volume"]


def test_a_column_transformers_array_is_read_by_position():
    X = pd.DataFrame({"title": ["a", "b"], "price": PRICE, "volume": VOLUME})

    def passed(*columns):
        return make_column_transformer(("passthrough", list(columns))).fit_transform(X)

    pd.testing.assert_frame_equal(infer(passed("price", "volume")), infer(X))
    pd.testing.assert_frame_equal(infer(passed("price")), infer(X[["price"]]))
    with pytest.raises(ValueError, match="lost the names of its 3 columns"):
        infer(passed("price", "volume", "title"))


def test_the_pair_of_histories_and_outcomes_is_named_as_such():
    pair = pmbip.simulate(3, 2, random_state=0)
    with pytest.raises(TypeError, match="unpack it"):
        pmbip.infer(pair)
    with pytest.raises(TypeError, match=r"or None, not Series$"):
        pmbip.infer(*pair)


def test_the_likelihood_refuses_outcomes_in_another_order():
    X, y = pmbip.simulate(3, 2, random_state=0)
    with pytest.raises(ValueError, match="in another order"):
        LatentTypeModel.paper().log_likelihood(X, pmbip.PAPER_THETA, y[::-1])
