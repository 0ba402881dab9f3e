import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import expit, logit

from pmbip import normalize_exclusive


@pytest.mark.parametrize("size", [2, 3, 50])
@pytest.mark.parametrize("total", [0.55, 1, 1.35])
def test_each_event_gets_one_common_shift(size, total):
    log_odds = np.random.default_rng(size).normal(0, 3, size)
    log_odds += brentq(lambda c: expit(log_odds + c).sum() - total, -40, 40)
    log_odds = log_odds.clip(-13, 13)
    shift = brentq(lambda c: expit(log_odds + c).sum() - 1, -40, 40, xtol=1e-14)
    result = normalize_exclusive(expit(log_odds))
    assert_allclose(logit(result), log_odds + shift, atol=1e-7)
    assert result.sum() == pytest.approx(1, abs=1e-12)


def test_events_may_interleave_and_the_index_is_kept():
    probability = pd.Series([0.6, 1.0, 0.6, 0.3, 0.0], index=list("abcde"))
    result = normalize_exclusive(probability, ["x", "y", "x", None, "y"])
    assert result.to_dict() == pytest.approx({"a": 0.5, "b": 1, "c": 0.5, "d": 0.3, "e": 0}, abs=2e-6)
    assert probability["a"] == 0.6


@pytest.mark.parametrize(
    ("probability", "event", "message"),
    [
        ([0.5, np.nan], None, "market 1.* not nan"),
        ([0.5, 55], None, "not 55"),
        ([0.5, 0.4, 0.3], [1, 1, 2], "market 2 is the only contract"),
        ([0.5, 0.5, 0.9, 0.6, 0.3], list("aabbb"), "event 'b' sum to 1.80, so several can win"),
        ([0.2, 0.1], None, "the event sum to 0.30, so some of its outcomes are missing"),
        ([0.5, 0.4], [1], "2 markets but event has 1"),
        (pd.Series([0.5, 0.4], ["a", "b"]), pd.Series([1, 1], ["b", "a"]), "another order"),
    ],
)
def test_bad_input_is_named(probability, event, message):
    with pytest.raises(ValueError, match=message):
        normalize_exclusive(probability, event)
