"""Cross-validate a pipeline with each event kept on one side, and choose its pooling by grid search."""

from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import pmbip

# With your own files: X, y = pmbip.read_markets("bars.csv", "markets.csv")
X, y = pmbip.simulate(400, horizon=50, random_state=0)
X["event_id"] = X.index // 2


def keep_inputs(markets):
    return markets[["log_odds", "volume", "event_id"]]


pipeline = Pipeline([("inputs", FunctionTransformer(keep_inputs)), ("forecast", pmbip.MarketOutcomeEstimator())])
folds = GroupKFold(5)
scores = cross_val_score(pipeline, X, y, groups=X["event_id"], cv=folds, scoring="neg_log_loss")
print(f"Log loss of the pipeline:   {-scores.mean():.3f}")
print(f"Log loss of the last price: {log_loss(y, pmbip.infer(X)['last_price']):.3f}")

search = GridSearchCV(
    pipeline, {"forecast__pooling": ["none", "complete", "partial"]}, cv=folds, scoring="neg_log_loss"
)
search.fit(X, y, groups=X["event_id"])
print(f"Best: {search.best_params_}, with log loss {-search.best_score_:.3f}")
