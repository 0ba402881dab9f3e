import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pmbip


@pytest.fixture(scope="session")
def simulated():
    """The paper's markets, with text ids and two contracts an event."""
    X, y = pmbip.simulate(120, horizon=30, random_state=0)
    X.index = y.index = pd.Index([f"m{i:03}" for i in range(len(X))], name="market_id")
    return X.assign(event_id=[f"e{i // 2}" for i in range(len(X))]), y


@pytest.fixture(scope="session")
def venue():
    """Makes daily random walks whose outcomes have the log-odds intercept + slope * the last price's."""

    def venue(n, seed, slope=1.0, intercept=0.0, bars=12):
        random = np.random.default_rng(seed)
        log_odds = random.normal(0, 1.3, (n, 1)) + random.normal(0, 0.2, (n, bars)).cumsum(axis=1)
        days = pd.date_range("2025-01-01", periods=n + bars, tz="UTC")
        X = pd.DataFrame(
            {
                "price": list(expit(log_odds)),
                "volume": list(random.gamma(1, 50, (n, bars))),
                "time": [list(days[i : i + bars]) for i in range(n)],
                "event_time": days[bars - 1 : -1],
            }
        )
        return X, (random.random(n) < expit(intercept + slope * log_odds[:, -1])).astype(int)

    return venue
