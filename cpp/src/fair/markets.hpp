// The filter over many markets at once, with a market in each SIMD lane.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "fair/belief.hpp"
#include "fair/kernels.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// All that the filter remembers of one market, whatever its age.
struct FairState {
  BarReader reader;
  FilterState<float> filter{};
  double log_density = 0;  ///< The mean of its readings' log likelihoods under the two outcomes.
  double readings = 0;     ///< After the first bar.

  /// Takes the history's first bar, as the market's first.
  void start(const FairPriceFilter& venue, const History& history) {
    const Reading<float> first = reader.start(venue, history);
    filter = first_state(venue, reader.first_log_odds, first);
  }
  [[nodiscard]] double log_odds() const { return reader.first_log_odds + filter.fair(); }
  /// Expects at least one bar.
  [[nodiscard]] Belief belief() const;
};

/// The filter just after one of a market's readings. It is valid only during the call that it is passed to.
struct ObservedStep {
  std::size_t market;  ///< Position among the histories.
  std::size_t bar;     ///< Position in its history.
  const RecordLanes<FilterState>& lanes;
  std::size_t lane;

  [[nodiscard]] FilterState<float> state() const { return lanes.get(lane); }
};
using StateOf = std::function<FairState&(std::size_t market)>;
using Observer = std::function<void(const ObservedStep&)>;

/// Takes each history's bars into its state, on the calling thread. Expects histories without a fault. A market's
/// result depends neither on the others nor on how its bars are divided among calls.
void run_filter(const FairPriceFilter& venue, std::span<const History> histories, const StateOf& state_of, Team& team,
                const Observer& observe = {});

/// All of one market's readings after the first, kept so that the filter can be run over them again.
struct Readings {
  /// Expects a history without a fault.
  Readings(const FairPriceFilter& filter, const History& history);

  [[nodiscard]] std::size_t size() const { return values.size(); }
  /// In log-odds, from the reading before.
  [[nodiscard]] double move(std::size_t t) const { return values[t].log_odds - (t > 0 ? values[t - 1].log_odds : 0); }

  FairState start;
  std::vector<Reading<float>> values;  ///< Each holds its whole level in `log_odds`.
  std::vector<std::size_t> bar;
};

/// A history this long fills the lanes by itself.
inline constexpr std::size_t kLongHistory = 8192;
/// The state after a whole history, as run_filter leaves it to within about 1e-4.
FairState filter_in_segments(const FairPriceFilter& venue, const History& history, Team& team);

/// Shares a batch among threads in runs of markets that fill the lanes: work(team, first market, one past the last).
/// Progress is counted in markets.
void for_each_run(std::span<const History> histories, const Execution& execution,
                  const std::function<void(Team&, std::size_t, std::size_t)>& work);

/// The fair price after each bar of each history, on the calling thread.
std::vector<std::vector<Belief>> trace_beliefs(const FairPriceFilter& venue, std::span<const History> histories,
                                               Team& team);

}  // namespace pmbip::detail
