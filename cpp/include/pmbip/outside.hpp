// Forecasts from outside the market, and how they are pooled with its own.
#pragma once

#include <cstddef>
#include <string>

namespace pmbip {

inline constexpr std::size_t kMaxOutsideForecasts = 8;

/// With m the log-odds of the forecast from the market alone, and x those of an outside forecast, pooling adds
///   weight * (x - intercept - slope * m) + sharpening * m.
/// intercept + slope * m is the x that the market leads one to expect, so only the surprise in x counts.
struct OutsideWeight {
  double weight = 0;
  double intercept = 0;
  double slope = 1;
  double sharpening = 0;  ///< A forecast that knows more may be bolder, even where the two agree.
};

/// What a fit learnt about one outside forecast. Its age is the count of bars since its value last changed.
struct OutsideForecast {
  std::string name;  ///< Of its column in History::outside.
  double limit = 0;  ///< Its log-odds are clipped to [-limit, limit], which makes 0 and 1 finite.
  /// `fresh` holds up to the first of these ages and `old` from the second, with a line in log(1 + age) between them.
  double fresh_age = 0;
  double old_age = 0;
  OutsideWeight fresh{};
  OutsideWeight old{};

  double weight = 0;  ///< At its typical age in the fit.
  double weight_se = 0;
  std::size_t n_events = 0;  ///< The events in which the fit saw it.
};

}  // namespace pmbip
