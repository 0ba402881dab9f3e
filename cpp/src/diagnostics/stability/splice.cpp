#include "diagnostics/stability/splice.hpp"

namespace pmbip::detail {

std::vector<Preparer> preparers_before(const Preparation& preparation, const History& history,
                                       const Prepared& prepared) {
  std::vector<Preparer> preparers;
  preparers.reserve(prepared.bar.size());
  const Bars bars(history, {});
  Preparer preparer(preparation, bars[0]);
  for (std::size_t bar = 1; preparers.size() < prepared.bar.size(); ++bar) {
    if (bar == prepared.bar[preparers.size()]) preparers.push_back(preparer);
    preparer.push(bars[bar]);
  }
  return preparers;
}

Period spliced(std::span<const Period> periods, std::span<const Preparer> preparers, std::size_t first,
               std::size_t next) {
  // After a jump, previous_move also holds a part of the period's own move, which stays.
  Period period = periods[next];
  period.previous_move += preparers[first].upcoming({}).previous_move - preparers[next].upcoming({}).previous_move;
  return period;
}

}  // namespace pmbip::detail
