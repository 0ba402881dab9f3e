#include "diagnostics/stability/splice.hpp"

namespace pmbip::detail {

std::vector<Preparer> preparers_before(const Preparation& preparation, const History& history,
                                       const Prepared& prepared) {
  std::vector<Preparer> preparers;
  preparers.reserve(prepared.bar.size());
  const Bars bars(history, {});
  const double first = preparation.fair_price ? prepared.summary.first_log_odds : history.log_odds_at(0);
  Preparation skipping = preparation;
  skipping.skip_flat = true;
  Preparer preparer(skipping, Bar{.log_odds = first});
  for (std::size_t bar = 1; preparers.size() < prepared.bar.size(); ++bar) {
    const std::size_t t = preparers.size();
    if (bar == prepared.bar[t]) {
      preparers.push_back(preparer);
      preparer.push_every(bars.at(bar, preparer.state().log_odds + prepared.periods[t].move));
    } else {
      preparer.push(bars.at(bar, preparer.state().log_odds));
    }
  }
  return preparers;
}

Period spliced(std::span<const Period> periods, std::size_t first, std::size_t next) {
  Period period = periods[next];
  period.previous_move = periods[first].previous_move;
  return period;
}

}  // namespace pmbip::detail
