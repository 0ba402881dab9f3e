// From a posterior to a forecast.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

namespace pmbip {

/// What the slope may vary with: the logarithms of the time left, of the recent volatility and of the spread. NaN is
/// unknown.
using Conditions = std::array<double, 3>;

/// How the slope varies with one condition.
struct SlopeTerm {
  double centre = 0;  ///< The condition's mean in the training markets, which an unknown one is taken for.
  double reach = 0;   ///< Beyond this distance from it the slope is level, as the fit saw little there.
  double coefficient = 0;

  [[nodiscard]] double feature(double condition) const {
    return std::isnan(condition) ? 0 : std::clamp(condition - centre, -reach, reach);
  }
};

/// How far to trust the last price against the posterior. In log-odds,
///   forecast = intercept + slope * last + trust * (posterior - last) + extra_slope(conditions) * posterior.
/// The defaults give equation (7) exactly.
struct Anchor {
  double intercept = 0;
  double slope = 1;  ///< Above 1, prices were too timid; below 1, too bold.
  double trust = 1;  ///< At 0, the history adds nothing to the last price.
  std::array<SlopeTerm, 3> terms{};
  /// The fit saw no bar after a market's event_time. Its intercept and slopes then do not apply to such bars.
  bool until_event_time = true;

  /// In typical conditions.
  [[nodiscard]] double operator()(double posterior_log_odds, double last_log_odds) const {
    return intercept + (slope - trust) * last_log_odds + trust * posterior_log_odds;
  }
  /// With no intercept and a slope of 1.
  [[nodiscard]] double uncalibrated(double posterior_log_odds, double last_log_odds) const {
    return std::lerp(last_log_odds, posterior_log_odds, trust == slope ? 1 : std::clamp(trust, 0.0, 1.0));
  }
  [[nodiscard]] bool varies() const {
    return std::ranges::any_of(terms, [](const SlopeTerm& term) { return term.coefficient != 0; });
  }
  [[nodiscard]] double extra_slope(const Conditions& conditions) const {
    double extra = 0;
    for (std::size_t i = 0; i < terms.size(); ++i) extra += terms[i].coefficient * terms[i].feature(conditions[i]);
    return extra;
  }
};

}  // namespace pmbip
