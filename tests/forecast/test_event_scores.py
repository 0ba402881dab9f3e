"""A backtest's scores of whole events, against the definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

from pmbip import backtest

EVENTS, STRIKES = 30, np.array([10.0, 12, 14])
RANDOM = np.random.default_rng(0)
MASSES = RANDOM.dirichlet(np.full(4, 4.0), EVENTS)
CELLS = np.array([RANDOM.choice(4, p=masses) for masses in MASSES])
LOG_SCORE = -np.log(MASSES[np.arange(EVENTS), CELLS]).mean()
CRPS = trapezoid((MASSES.cumsum(axis=1)[:, :3] - (CELLS[:, None] <= np.arange(3))) ** 2, STRIKES).mean()


def scores(prices, outcomes, kind, **bounds):
    columns = {name: np.tile(values, EVENTS) for name, values in bounds.items()}
    events = np.repeat(np.arange(EVENTS), prices.shape[1])
    X = pd.DataFrame({"price": list(prices.reshape(-1, 1)), "event_id": events, "event_kind": kind, **columns})
    order = np.random.default_rng(0).permutation(len(X))
    result = backtest(None, X.iloc[order], outcomes.ravel()[order], horizons=1, n_splits=2)
    assert "multi-outcome log score" in str(result)
    return result.event_scores.xs("price", level="forecast")["score"].droplevel("horizon").to_dict()


def test_brackets_and_strikes_on_one_quantity_score_alike():
    expected = pytest.approx({"log_score": LOG_SCORE, "crps": CRPS, "scaled_crps": CRPS / 2}, rel=1e-6)
    brackets = {"lower": [np.nan, *STRIKES], "upper": [*STRIKES, np.nan]}
    assert scores(MASSES, CELLS[:, None] == np.arange(4), "exclusive", **brackets) == expected
    below, was_below = MASSES.cumsum(axis=1)[:, :3], CELLS[:, None] <= np.arange(3)
    assert scores(below, was_below, "nested", upper=STRIKES) == expected
    assert scores(1 - below, ~was_below, "nested", lower=STRIKES) == expected


def test_a_field_that_lacks_contracts_leaves_room_for_another():
    listed = np.minimum(MASSES[:, :2], 0.44)
    masses = np.column_stack([listed, 1 - listed.sum(axis=1)])
    expected = -np.log(masses[np.arange(EVENTS), np.minimum(CELLS, 2)]).mean()
    assert scores(listed, CELLS[:, None] == np.arange(2), "exclusive") == pytest.approx({"log_score": expected})


@pytest.mark.filterwarnings("ignore:the prices of event")
def test_prices_that_sum_far_past_one_are_scored_too():
    found = scores(np.full((EVENTS, 4), 0.6), CELLS[:, None] == np.arange(4), "exclusive")
    assert found == pytest.approx({"log_score": np.log(4)}, rel=1e-5)
