// Whether an event's prices are too far from coherent for noise to explain.
#include <algorithm>
#include <cmath>

#include "events/event.hpp"
#include "events/shift.hpp"

namespace pmbip::detail {
namespace {

/// The most that a ladder may go the wrong way.
constexpr double kLargestReversal = 0.1;
/// The least that brackets which cover every value may sum to.
constexpr double kLeastBook = 0.25;

double slack(const Member& m) {
  return kTicks + m.missed + std::sqrt(m.variance) * m.probability * (1 - m.probability);
}

}  // namespace

bool Event::prices_contradict_kind() const {
  if (is_exclusive()) {
    double most = 0;
    for (const Member& member : members) most += member.probability + member.missed;
    return (is_complete() && most < kLeastBook) ||
           is_overfull(members, [](const Member& m) { return (1 - m.missed) * m.probability; });
  }
  // Strikes that lie below an earlier one, and strikes that lie above a later one. One stray makes one of the two
  // counts 1, whereas a ladder that is upside down, or is really brackets, makes both large.
  std::size_t strikes = 0;
  const auto reversals = [&](auto first, const auto& last, double direction) {
    std::size_t count = 0;
    strikes = 0;
    for (double highest = -HUGE_VAL; first != last; ++first) {
      if (!is_one_sided(*first)) continue;
      const double value = direction * first->sign() * (first->probability - 0.5);
      count += static_cast<std::size_t>(value + slack(*first) + kLargestReversal < highest);
      highest = std::max(highest, value - slack(*first));
      ++strikes;
    }
    return count;
  };
  const std::size_t fewer =
      std::min(reversals(members.begin(), members.end(), 1), reversals(members.rbegin(), members.rend(), -1));
  return 4 * fewer > strikes;
}

}  // namespace pmbip::detail
