// Where histories are cut to be matched with their outcomes. Fits, backtests and calibration studies all ask here.
//
// A right price is calibrated only at moments that could have been chosen at the time (the optional stopping theorem).
// A share of a market's life is no such moment: "by this date" markets end early exactly when they resolve YES. So all
// events are cut at the same ages, and an event that has ended by then is left out of that cut.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "data/groups.hpp"
#include "pmbip/history.hpp"

namespace pmbip::detail {

/// Which bars a calendar covers, by their place relative to the event's earliest event_time.
enum class Phase : unsigned char { before, after, whole };

/// One market at one cut.
struct CutPoint {
  double moment = kUnknown;
  std::int64_t bars = 0;  ///< By that moment; 0 if its event was not open then.
  /// It has a bar, and has not been silent since for as long as it ever was before.
  bool is_open = false;
  /// Every contract of its event is priced next to 0 or 1. Such prices cannot go the last tick to the result, so a
  /// fit to them learns to be overconfident. Where few events end so, they are taken for favourites and longshots.
  bool is_decided = false;
};

/// A value for each market.
using Cut = std::vector<CutPoint>;

/// The times of a market's event, in seconds or, without times, in bars. They are NaN where there is none.
struct Lifetime {
  double start = kUnknown;  ///< Its first bar, or its event_time for the phase after that.
  double last = kUnknown;   ///< Its last bar within the phase.
  double event = kUnknown;  ///< Its earliest event_time.
  double close = kUnknown;  ///< Its scheduled close, as known at its first bar.
  std::int64_t clock = 0;   ///< A code that it shares with its siblings.
  bool is_timed = false;
};

class Calendar {
 public:
  /// Markets with one code in `events` share a clock; without codes, the contracts of an event do. Expects histories
  /// without a fault, which must outlive it.
  Calendar(std::span<const History> histories, std::span<const std::int64_t> events, Phase phase);

  /// Cuts at `count` ages, counted in shares of the scheduled life where there is one, and else in time. Events
  /// with one code in `pools` share their ages, which are the quantiles of even steps along all their lives. So lives
  /// of one length are cut evenly up to their ends. Each cut is taken at the event's next bar.
  [[nodiscard]] std::vector<Cut> spread(std::size_t count, std::span<const std::int64_t> pools = {}) const;
  /// The cuts that a fit learns from. Those that it may not match with outcomes are not open.
  [[nodiscard]] std::vector<Cut> for_fitting(bool prefers_ends, bool keeps_decided) const;
  /// The cut at one moment for each market, which its siblings share.
  [[nodiscard]] Cut at(std::span<const double> moments) const;

  [[nodiscard]] const std::vector<Lifetime>& lifetimes() const { return lifetimes_; }
  /// The bars of a market up to the end of the phase.
  [[nodiscard]] std::span<const double> times(std::size_t market) const { return times_[market]; }

 private:
  [[nodiscard]] double next_bar(std::span<const std::size_t> event, double moment) const;

  std::span<const History> histories_;
  Phase phase_;
  Groups events_;
  std::vector<std::vector<double>> times_;
  std::vector<Lifetime> lifetimes_;
  bool shows_results_ = true;
};

}  // namespace pmbip::detail
