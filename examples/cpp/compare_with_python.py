"""Check that the C++ programs give Python's numbers, one of them from a model that Python fitted.

python examples/cpp/compare_with_python.py build/follow_market
"""

import re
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

ladder = {
    "price": [[0.90, 0.91, 0.93], [0.70, 0.73, 0.74], [0.45, 0.48, 0.85], [0.20, 0.22, 0.24], [0.07, 0.07, 0.08]],
    "volume": [[80, 60], [120, 90], [150, 2], [70, 110], [30, 40]],
    "lower": [4.0, 4.1, 4.2, 4.3, 4.4],
    "event_id": [0] * 5,
    "event_kind": ["nested"] * 5,
}
before = pmbip.event_distribution(ladder)["probability"]
ladder["price"][2].append(0.50)
ladder["volume"][2].append(200)
after = pmbip.event_distribution(ladder)["probability"]
printed = subprocess.check_output([Path(sys.argv[1]).with_name("follow_event")], text=True)
np.testing.assert_allclose(list(map(float, re.findall(r": (\S+)", printed))), [*before, *after], atol=1e-3)
print("They agree on the event's distribution, before and after its live update")
