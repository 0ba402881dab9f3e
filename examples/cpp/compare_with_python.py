"""Fit a model in Python, hand it to the C++ program, and check that both give the same numbers.

python examples/cpp/compare_with_python.py build/follow_market
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import pmbip

X, y = pmbip.simulate(300, horizon=60, random_state=0)
estimator = pmbip.MarketOutcomeEstimator().fit(X, y)
bars = np.column_stack([X["price"].iloc[0], X["volume"].iloc[0]])

with tempfile.TemporaryDirectory() as folder:
    estimator.save(model := Path(folder) / "model.json")
    feed = "".join(f"{price} {volume}\n" for price, volume in bars)
    lines = subprocess.check_output([sys.argv[1], model], input=feed, text=True).splitlines()
*live, final = (float(line.split()[1]) for line in lines)

stream = pmbip.OnlinePosterior(estimator)
# The log-odds are the same bits; each language takes its own sigmoid of them.
np.testing.assert_allclose(live, [stream.update(*bar).probability for bar in bars], rtol=1e-14)
np.testing.assert_allclose(final, estimator.predict_proba([bars])[0, 1], rtol=1e-14)
print(f"C++ and Python agree on {len(live)} live forecasts, and on the final {final:.6f}")
