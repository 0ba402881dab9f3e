// Prices drawn from the filter's own law.
#pragma once

#include <functional>

#include "fair/filter.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

class PriceSimulator {
 public:
  PriceSimulator(const FairPriceFilter& filter, double first_log_odds);

  /// Draws the log-odds of the next print. The size of its surprise comes from the filter, and does not depend on the
  /// outcome. `log_likelihood_ratio` gives that of a move of the fair log-odds, for the true outcome against the other.
  double next(double volume, const std::function<double(double fair_move)>& log_likelihood_ratio, Random& random);
  [[nodiscard]] double fair_log_odds() const { return state_.origin + state_.fair(); }

 private:
  FilterSettings<double> settings_;
  FilterState<double> state_;
};

}  // namespace pmbip::detail
