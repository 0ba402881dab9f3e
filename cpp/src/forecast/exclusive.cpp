#include "pmbip/exclusive.hpp"

#include <cmath>
#include <unordered_map>

#include "pmbip/history.hpp"
#include "support/check.hpp"

namespace pmbip {
namespace {

/// The factor c with sum_i c o_i / (1 + c o_i) = 1, for at least two odds o_i. The sum is concave in c, so
/// Newton's method rises to the root from c = 0 and never passes it.
double common_factor(std::span<const double> odds) {
  double factor = 0;
  for (int step = 0; step < 200; ++step) {
    double shortfall = 1;
    double slope = 0;
    for (const double value : odds) {
      const double against = 1 / (1 + factor * value);
      shortfall -= factor * value * against;
      slope += value * against * against;
    }
    if (shortfall < 1e-15) break;
    factor += shortfall / slope;
  }
  return factor;
}

}  // namespace

std::vector<double> normalize_exclusive(std::span<const double> probabilities, std::span<const std::int64_t> events) {
  detail::require(probabilities.size() == events.size(), "there must be one event for each probability");
  std::unordered_map<std::int64_t, std::vector<std::size_t>> contracts;
  for (std::size_t i = 0; i < events.size(); ++i) {
    detail::require(probabilities[i] >= 0 && probabilities[i] <= 1, "contract ", i,
                    ": a probability must lie in [0, 1], not ", probabilities[i]);
    contracts[events[i]].push_back(i);
  }
  std::vector<double> result(events.size());
  std::vector<double> odds;
  for (const auto& [event, members] : contracts) {
    detail::require(members.size() > 1, "contract ", members[0], " is alone in its event, which would make it certain");
    odds.clear();
    for (const std::size_t i : members) odds.push_back(std::exp(price_to_log_odds(probabilities[i])));
    const double factor = common_factor(odds);
    for (std::size_t j = 0; j < members.size(); ++j) result[members[j]] = factor * odds[j] / (1 + factor * odds[j]);
  }
  return result;
}

}  // namespace pmbip
