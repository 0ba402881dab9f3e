#include "pmbip/exclusive.hpp"

#include "data/groups.hpp"
#include "events/shift.hpp"
#include "support/check.hpp"

namespace pmbip {

std::vector<std::int64_t> implausible_totals(std::span<const double> probabilities,
                                             std::span<const std::int64_t> events) {
  detail::require(probabilities.size() == events.size(), "there must be one event for each probability");
  std::vector<std::int64_t> found;
  for (const auto& members : detail::Groups(events)) {
    double total = 0;
    for (const std::size_t i : members) total += probabilities[i];
    if (total < 0.5 || detail::is_overfull(members, [&](std::size_t i) { return probabilities[i]; })) {
      found.push_back(events[members.front()]);
    }
  }
  std::ranges::sort(found);
  return found;
}

std::vector<double> normalize_exclusive(std::span<const double> probabilities, std::span<const std::int64_t> events) {
  const std::vector<std::int64_t> implausible = implausible_totals(probabilities, events);
  for (std::size_t i = 0; i < events.size(); ++i) {
    detail::require(probabilities[i] >= 0 && probabilities[i] <= 1, "contract ", i,
                    ": a probability must lie in [0, 1], not ", probabilities[i]);
  }
  std::vector<double> result(events.size());
  for (const auto& members : detail::Groups(events)) {
    const std::int64_t event = events[members.front()];
    detail::require(members.size() > 1, "contract ", members[0], " is alone in its event, which would make it certain");
    detail::require(!std::ranges::binary_search(implausible, event), "the probabilities of event ", event,
                    " sum too far from 1 for exactly one of its contracts to win");
    std::vector<detail::Shifted> shifted;
    for (const std::size_t i : members) shifted.push_back({price_to_log_odds(probabilities[i])});
    detail::shift_to_total(shifted, 1);
    for (std::size_t j = 0; j < members.size(); ++j) result[members[j]] = shifted[j].probability;
  }
  return result;
}

}  // namespace pmbip
