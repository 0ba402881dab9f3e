// From a posterior to a forecast.
#pragma once

namespace pmbip {

/// How far to trust the last price against the posterior. In log-odds,
///   forecast = intercept + slope * last + trust * (posterior - last).
/// The defaults give equation (7) exactly.
struct Anchor {
  double intercept = 0;
  double slope = 1;  ///< Above 1, prices were too timid; below 1, too bold.
  double trust = 1;  ///< At 0, the history adds nothing to the last price.

  [[nodiscard]] double operator()(double posterior_log_odds, double last_log_odds) const {
    return intercept + (slope - trust) * last_log_odds + trust * posterior_log_odds;
  }
};

}  // namespace pmbip
