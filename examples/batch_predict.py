"""Fit on resolved markets, save the model, and forecast a large batch with it."""

import tempfile
from pathlib import Path

from sklearn.metrics import log_loss

import pmbip

resolved, outcomes = pmbip.simulate(1000, horizon=100, random_state=0)
batch, later_outcomes = pmbip.simulate(10_000, horizon=100, random_state=1)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "model.json"
    pmbip.MarketOutcomeEstimator().fit(resolved, outcomes).save(path)
    estimator = pmbip.MarketOutcomeEstimator.load(path)

probabilities = estimator.predict_proba(batch)  # One call, on every core.
table = estimator.evidence(batch)
print(table[["probability", "last_price", "log_bf", "status"]].head())
print(f"Log loss of the forecasts:  {log_loss(later_outcomes, probabilities):.3f}")
print(f"Log loss of the last price: {log_loss(later_outcomes, table['last_price']):.3f}")
