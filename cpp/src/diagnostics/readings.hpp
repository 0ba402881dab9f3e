// All of one market's readings, kept so that the filter can be run over them again.
#pragma once

#include <cstddef>
#include <vector>

#include "fair/filter.hpp"
#include "pmbip/history.hpp"

namespace pmbip::detail {

struct Readings {
  /// Expects a history without a fault, or one with no bar.
  Readings(const FairPriceFilter& filter, const History& history);

  [[nodiscard]] std::size_t size() const { return values.size(); }
  /// In log-odds, from the reading before.
  [[nodiscard]] double move(std::size_t t) const { return values[t].log_odds - (t > 0 ? values[t - 1].log_odds : 0); }

  double first_log_odds = 0;
  FilterState<float> start{};
  std::vector<Reading<float>> values;  ///< After the first. Each holds its whole level in `log_odds`.
  std::vector<std::size_t> bar;
};

}  // namespace pmbip::detail
