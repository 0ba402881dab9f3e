// The one clock by which the bars of an event's contracts are lined up.
//
// A bar with no time has that of the bar before. Unless the first bar of every sibling has a time, the clock counts
// bars from each sibling's first.
#pragma once

#include <cmath>
#include <cstddef>
#include <queue>
#include <span>
#include <tuple>
#include <vector>

#include "pmbip/history.hpp"

namespace pmbip::detail {

/// When a market's first and latest bars ended, and their count. Times are NaN where they are unknown.
struct Clock {
  double first = kUnknown;
  double last = kUnknown;
  std::size_t bars = 0;
};

/// The times that a market has been given, on the clock of its bars. They are NaN where they are unknown.
struct Schedule {
  double close = kUnknown, event = kUnknown, withdrawn = kUnknown;

  /// Takes those that the history gives.
  Schedule& note(const History& history) {
    const auto take = [](double& kept, std::optional<double> given) {
      kept = given && !std::isnan(*given) ? *given : kept;
    };
    take(close, history.close_time);
    take(event, history.event_time);
    take(withdrawn, history.withdrawn_time);
    return *this;
  }
};

inline bool has_times(const History& history) { return !history.time.empty() && !std::isnan(history.time[0]); }
bool have_times(std::span<const History> histories, std::span<const std::size_t> markets);

/// The time of each bar or, unless `timed`, its number.
std::vector<double> bar_times(const History& history, bool timed);

/// Steps through the moments at which an event's bars end. Bars of one market with one time are taken in turn, each
/// with the siblings' bars of that time and turn. A sibling's place is its position among `markets`.
class EventClock {
 public:
  EventClock(std::span<const History> histories, std::span<const std::size_t> markets);

  /// Goes to the next moment, and returns the places of the siblings that have a bar then; none after the last.
  std::span<const std::size_t> advance();
  [[nodiscard]] bool has_ended() const { return upcoming_.empty(); }
  [[nodiscard]] const Clock& operator[](std::size_t place) const { return clocks_[place]; }

  /// How many bars each sibling had when this share of the event's time had passed.
  [[nodiscard]] std::vector<std::size_t> bars_until(double share) const;

 private:
  /// A bar's time, its turn and its market's place.
  using Tick = std::tuple<double, std::size_t, std::size_t>;

  std::vector<std::vector<double>> times_;
  std::vector<Clock> clocks_;
  std::priority_queue<Tick, std::vector<Tick>, std::greater<>> upcoming_;
  std::vector<std::size_t> moved_;
};

}  // namespace pmbip::detail
