// One long history, cut into segments that fill the lanes.
//
// The filter forgets: every running mean in its state spans at most a few hundred readings. So a segment that starts
// early enough reaches the state that the one before it ends with. That is checked, and not assumed.
#include <algorithm>
#include <cmath>

#include "fair/markets.hpp"

namespace pmbip::detail {
namespace {

constexpr std::size_t kRunIn = 1024;  ///< The bars that a segment takes before its own.

/// Near enough that the difference is gone long before the segment ends, and adds next to nothing to its likelihood.
bool agree(const FilterState<float>& one, const FilterState<float>& other) {
  const auto within_a_percent = [](double a, double b) { return std::abs(a - b) <= 0.01 * a; };
  return std::abs(one.fair() - other.fair()) <= 0.1 * std::sqrt(one.variance(kFair)) &&
         std::abs(one.log_noise - other.log_noise) <= 0.3 && within_a_percent(one.mean_scale, other.mean_scale) &&
         within_a_percent(one.mean_gap, other.mean_gap) && within_a_percent(one.mean_volume, other.mean_volume);
}

}  // namespace

FairState filter_in_segments(const FairPriceFilter& venue, const History& history, Team& team) {
  const std::size_t bars = history.bars();
  const std::size_t count = std::clamp<std::size_t>(bars / (2 * kRunIn), 1, kLanes);
  const auto start = [&](std::size_t segment) { return 1 + (bars - 1) * segment / count; };
  FairState first;
  first.start(venue, history);
  std::vector<FairState> states(count, first);
  const StateOf state_of = [&](std::size_t segment) -> FairState& { return states[segment]; };

  std::vector<History> parts(count);
  for (std::size_t i = 1; i < count; ++i) {
    parts[i] = history.slice(start(i) - kRunIn, start(i));
    states[i].reader.time = kUnknown;
    // A leap from the first price would take the run-in long to forget.
    FilterState<float>& filter = states[i].filter;
    filter.belief.mean[kFair] = filter.reading =
        static_cast<float>(parts[i].log_odds_at(0) - first.reader.first_log_odds);
  }
  run_filter(venue, parts, state_of, team);
  const std::vector<FairState> run_in = states;
  for (std::size_t i = 0; i < count; ++i) parts[i] = history.slice(start(i), start(i + 1));
  run_filter(venue, parts, state_of, team);

  FairState whole = states.front();
  for (std::size_t i = 1; i < count; ++i) {
    if (agree(whole.filter, run_in[i].filter) && whole.reader.idle_bars == run_in[i].reader.idle_bars) {
      states[i].log_density += whole.log_density - run_in[i].log_density;
      states[i].readings += whole.readings - run_in[i].readings;
      whole = states[i];
    } else {
      run_filter(venue, {&parts[i], 1}, [&](std::size_t /*market*/) -> FairState& { return whole; }, team);
    }
  }
  whole.reader.bars = static_cast<double>(bars);
  return whole;
}

}  // namespace pmbip::detail
