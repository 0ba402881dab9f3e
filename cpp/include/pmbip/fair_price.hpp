// The fair price behind the last print.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"

namespace pmbip {

/// A venue's noise. The price is read as log-odds = fair + pressure + noise, where the fair log-odds are those of a
/// martingale and pressure decays. docs/fair-price.md gives the model. The defaults suit a venue that is not yet known.
struct FairPriceFilter {
  double tick = 0.01;           ///< The grid that prices are rounded to.
  double noise_ratio = 1.3;     ///< Passing variance over lasting variance. Each market adjusts it as its bars arrive.
  double calm_scale = 0.2;      ///< Of a calm bar's lasting move, over the market's lasting scale. A step's is 1.37.
  double pressure_odds = 0.35;  ///< The odds of pressure against a calm bar, at typical volume.
  double jump_odds = 0.085;     ///< Those of a large lasting move.
  double stray_odds = 0.05;     ///< Those of a large move that does not last.
  double persistence = 0.4;     ///< The share of pressure that is left at the next reading.
  double quote_noise = 0.07;    ///< Multiplies noise_ratio where a tight quote backs the reading.
  double time_exponent = 0.25;  ///< Lasting variance grows as (time since the last reading)^time_exponent.
  bool learn = true;            ///< Whether a fit learns all of the above, starting from these values.

  friend bool operator==(const FairPriceFilter&, const FairPriceFilter&) = default;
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

/// After each history's last bar. Both functions throw InvalidHistory for a faulty history.
std::vector<FairPrice> fair_prices(const FairPriceFilter& filter, std::span<const History> histories,
                                   const Execution& execution = {});
/// After every bar, from that bar and earlier ones alone.
std::vector<std::vector<FairPrice>> fair_paths(const FairPriceFilter& filter, std::span<const History> histories,
                                               const Execution& execution = {});

}  // namespace pmbip
