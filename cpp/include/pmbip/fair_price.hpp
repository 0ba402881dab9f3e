// The fair price behind the last print.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"

namespace pmbip {

/// The fair-price model. A price's log-odds are fair + pressure + noise, where the fair log-odds are those of a
/// martingale and pressure decays. docs/fair-price.md gives the model, and filter_parameters.inc lists its parameters.
/// The defaults suit a venue that is not yet known.
struct FairPriceFilter {
#define PMBIP_PARAMETER(name, value, ...) double name = value;
#include "pmbip/filter_parameters.inc"
#undef PMBIP_PARAMETER
  bool learn = true;     ///< Whether a fit learns the venue's parameters, starting from these values.
  bool siblings = true;  ///< Whether the contracts of an event inform each other.

  friend bool operator==(const FairPriceFilter&, const FairPriceFilter&) = default;
};

/// What a fit learns a parameter from.
enum class Learner : unsigned char {
  none,      ///< It is the same on every venue.
  grid,      ///< The grid that the prices lie on.
  bars,      ///< Each market's own bars.
  siblings,  ///< The prices of the contracts of each event.
};

struct FilterParameter {
  struct Range {
    double least, greatest;
  };
  std::string_view name;
  double FairPriceFilter::* member;
  std::string_view meaning;
  Range allowed;
  Learner learner = Learner::none;
  Range learnable = allowed;
};

inline constexpr std::array kFilterParameters{
#define PMBIP_PARAMETER(name, value, ...) FilterParameter{#name, &FairPriceFilter::name, __VA_ARGS__},
#include "pmbip/filter_parameters.inc"
#undef PMBIP_PARAMETER
};

/// Throws std::invalid_argument for a value out of range.
void validate(const FairPriceFilter& filter);

/// What is known of the fair price after one bar.
struct FairPrice {
  double log_odds = 0;  ///< Of the fair price's mean, which is the probability of YES if the market is calibrated.
  double variance = 0;  ///< The squared scale of the fair log-odds' error. It grows while the market is idle.
  double idle = 0;      ///< The time since the last trade or quote, in units of the market's typical gap.

  [[nodiscard]] double price() const { return sigmoid(log_odds); }
  /// The ends of a 90% interval, as prices.
  [[nodiscard]] std::pair<double, double> interval() const;
  [[nodiscard]] bool is_stale() const { return idle > kStaleGaps; }

  static constexpr double kStaleGaps = 10;
};

/// The filter alone, which reads no contract's siblings: after each history's last bar. Both functions throw
/// InvalidHistory for a faulty history.
std::vector<FairPrice> fair_prices(const FairPriceFilter& filter, std::span<const History> histories,
                                   const Execution& execution = {});
/// After every bar, from that bar and earlier ones alone.
std::vector<std::vector<FairPrice>> fair_paths(const FairPriceFilter& filter, std::span<const History> histories,
                                               const Execution& execution = {});

}  // namespace pmbip
