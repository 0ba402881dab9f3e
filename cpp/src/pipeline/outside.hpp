// From the columns of outside forecasts to the change that they make in a market's forecast.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "events/event.hpp"
#include "pmbip/history.hpp"
#include "pmbip/outside.hpp"

namespace pmbip::detail {

/// The latest value of one outside forecast in one market.
struct OutsideValue {
  double probability = kUnknown;
  double bar = 0;  ///< At which it took that value.

  /// Takes the forecast's values at these bars, of which the first is the market's bar number `first`.
  OutsideValue& take(const History& bars, std::string_view name, std::size_t first = 0);
  [[nodiscard]] bool is_known() const { return !std::isnan(probability); }
  /// Once the market has so many bars.
  [[nodiscard]] double age(std::size_t bars) const { return static_cast<double>(bars) - 1 - bar; }
};

double clipped_log_odds(const OutsideForecast& forecast, double probability);
/// 0 where the forecast's `fresh` weights hold, and 1 where its `old` ones do.
double oldness(const OutsideForecast& forecast, double age);

/// Adds a forecast's part to the adjustment of a market that has so many bars.
void add_outside(const OutsideForecast& forecast, const OutsideValue& value, std::size_t bars, Adjustment& adjustment);

/// As of the history's last bar.
Adjustment outside_adjustment(std::span<const OutsideForecast> forecasts, const History& history);
/// After each bar. It is empty if there is no forecast.
std::vector<Adjustment> outside_path(std::span<const OutsideForecast> forecasts, const History& history);

/// Throws std::invalid_argument if there are too many, if two share a name, or if a number cannot be right.
void validate(std::span<const OutsideForecast> forecasts);

}  // namespace pmbip::detail
