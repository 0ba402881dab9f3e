"""Cross-validate a pipeline of analyzers and the estimator, then look at what the analyzers found."""

from pathlib import Path

from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import pmbip
from pmbip import KLGapAnalyzer, MarketOutcomeEstimator, StabilityAnalyzer

here = Path(__file__).parent
X, y = pmbip.read_markets(here / "bars.csv", here / "markets.csv")

# With passthrough, each analyzer appends its features to the histories. The estimator reads only the histories.
pipeline = make_pipeline(KLGapAnalyzer(passthrough=True), StabilityAnalyzer(passthrough=True), MarketOutcomeEstimator())
losses = -cross_val_score(pipeline, X, y, groups=X["event_id"], cv=GroupKFold(3), scoring="neg_log_loss")
print(f"Held-out log loss: {losses.mean():.3f}\n")

table = pipeline.fit(X, y)[:-1].transform(X)
table["probability"] = pipeline[-1].predict_proba(table)[:, 1]
print("The forecasts that hang most on one move:")
print(table.nlargest(5, "largest_influence")[["probability", "largest_influence", "noise_sensitivity", "kl_gap"]])
