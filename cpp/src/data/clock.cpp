#include "data/clock.hpp"

#include <algorithm>
#include <numeric>

namespace pmbip::detail {

bool have_times(std::span<const History> histories, std::span<const std::size_t> markets) {
  return std::ranges::all_of(markets, [&](std::size_t market) { return has_times(histories[market]); });
}

std::vector<double> bar_times(const History& history, bool timed) {
  std::vector<double> times(history.bars());
  if (timed) {
    const auto latest = [](double before, double time) { return std::isnan(time) ? before : time; };
    std::partial_sum(history.time.begin(), history.time.end(), times.begin(), latest);
  } else {
    std::iota(times.begin(), times.end(), 0.0);
  }
  return times;
}

EventClock::EventClock(std::span<const History> histories, std::span<const std::size_t> markets) {
  const bool timed = have_times(histories, markets);
  for (const std::size_t market : markets) {
    const double first = times_.emplace_back(bar_times(histories[market], timed)).front();
    upcoming_.emplace(first, 0, clocks_.size());
    clocks_.push_back({.first = timed ? first : kUnknown});
  }
}

std::span<const std::size_t> EventClock::advance() {
  moved_.clear();
  if (has_ended()) return moved_;
  const auto [time, turn, first_place] = upcoming_.top();
  while (!has_ended() && upcoming_.top() < Tick(time, turn + 1, 0)) {
    moved_.push_back(std::get<2>(upcoming_.top()));
    upcoming_.pop();
  }
  for (const std::size_t place : moved_) {
    clocks_[place].last = time;
    const std::size_t next = ++clocks_[place].bars;
    if (next < times_[place].size())
      upcoming_.emplace(times_[place][next], times_[place][next] > time ? 0 : turn + 1, place);
  }
  return moved_;
}

std::vector<std::size_t> EventClock::bars_until(double share) const {
  double first = HUGE_VAL;
  double last = -HUGE_VAL;
  for (const std::vector<double>& times : times_) {
    first = std::min(first, times.front());
    last = std::max(last, times.back());
  }
  std::vector<std::size_t> counts;
  for (const std::vector<double>& times : times_) {
    counts.push_back(std::ranges::upper_bound(times, last - (1 - share) * (last - first)) - times.begin());
  }
  return counts;
}

}  // namespace pmbip::detail
