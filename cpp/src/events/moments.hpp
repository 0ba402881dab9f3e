// An event's clock: which bar of each sibling stands at each moment, and how long ago it ended.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "events/event.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// Both throw std::invalid_argument unless there is a result for each contract. The second returns the mean count of
/// bars.
void require_results(const Events& events, std::span<const Clock> clocks, std::span<const Evidence> evidence);
double require_results(const Events& events, std::span<const History> histories, Events::Paths paths);

/// Shares the events among threads: work(team, the event's position, an Event to work in). Returns a market of each
/// event that `work` leaves contradicted. `readings` is about how many times each contract is read.
std::vector<std::size_t> for_each_event(const Events& events, double readings, const Execution& execution,
                                        const std::function<void(Team&, std::size_t, Event&)>& work);

/// Makes the valid ones of these markets the event's members, as of their latest bar.
void take_latest(Event& event, std::span<const Contract> contracts, std::span<const std::size_t> markets,
                 std::span<const Clock> clocks, std::span<const Evidence> evidence);

/// Steps through the moments at which an event's bars end.
///
/// A bar with no time has that of the bar before. Bars of one market with one time are taken in turn, each with the
/// siblings' bars of that time and turn. So without times, the clock is the count of bars.
class Moments {
 public:
  Moments(std::span<const Contract> contracts, std::span<const std::size_t> markets, std::span<const History> histories,
          Events::Paths paths);

  /// Makes the siblings that have begun by the next moment the event's members. Returns false after the last.
  bool next(Event& event);

  /// The bar of this member that stands now, and whether it ended at this moment.
  [[nodiscard]] std::size_t bar(const Member& member) const { return tracks_[member.place].clock.bars - 1; }
  [[nodiscard]] bool is_new(const Member& member) const { return tracks_[member.place].is_new; }

 private:
  struct Track {
    std::size_t market;
    std::span<const double> time;
    std::pair<double, std::size_t> upcoming;  ///< The next bar's time and turn.
    Clock clock{};
    PathPoint point{};  ///< A copy, as the caller may overwrite the path.
    bool is_new = false;
  };

  std::span<const Contract> contracts_;
  Events::Paths paths_;
  std::vector<Track> tracks_;
};

/// How many bars each of these markets had when `share` of their event's time had passed.
std::vector<std::size_t> bars_until(std::span<const History> histories, std::span<const std::size_t> markets,
                                    double share);

}  // namespace pmbip::detail
