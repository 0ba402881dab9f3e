#include "pmbip/exclusive.hpp"

#include <map>
#include <unordered_map>

#include "events/shift.hpp"
#include "support/check.hpp"

namespace pmbip {

std::vector<std::int64_t> implausible_totals(std::span<const double> probabilities,
                                             std::span<const std::int64_t> events) {
  detail::require(probabilities.size() == events.size(), "there must be one event for each probability");
  std::map<std::int64_t, std::pair<double, double>> totals;
  for (std::size_t i = 0; i < events.size(); ++i) {
    auto& [total, least] = totals[events[i]];
    total += probabilities[i];
    least += std::max(probabilities[i] - 0.03, 0.0);
  }
  std::vector<std::int64_t> found;
  for (const auto& [event, sums] : totals) {
    if (sums.first < 0.5 || sums.second > 1.4) found.push_back(event);
  }
  return found;
}

std::vector<double> normalize_exclusive(std::span<const double> probabilities, std::span<const std::int64_t> events) {
  const std::vector<std::int64_t> implausible = implausible_totals(probabilities, events);
  std::unordered_map<std::int64_t, std::vector<std::size_t>> contracts;
  for (std::size_t i = 0; i < events.size(); ++i) {
    detail::require(probabilities[i] >= 0 && probabilities[i] <= 1, "contract ", i,
                    ": a probability must lie in [0, 1], not ", probabilities[i]);
    contracts[events[i]].push_back(i);
  }
  std::vector<double> result(events.size());
  for (const auto& [event, members] : contracts) {
    detail::require(members.size() > 1, "contract ", members[0], " is alone in its event, which would make it certain");
    detail::require(!std::ranges::binary_search(implausible, event), "the probabilities of event ", event,
                    " sum too far from 1 for exactly one of its contracts to win");
    std::vector<double> log_odds;
    std::vector<double> shifted(members.size());
    for (const std::size_t i : members) log_odds.push_back(price_to_log_odds(probabilities[i]));
    detail::shift_to_total(log_odds, std::vector<double>(members.size(), 1), 1, shifted);
    for (std::size_t j = 0; j < members.size(); ++j) result[members[j]] = shifted[j];
  }
  return result;
}

}  // namespace pmbip
