// The fair price and its interval, from the filter's state.
#include "pmbip/fair_price.hpp"

#include <algorithm>
#include <cmath>

#include "fair/markets.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// The 95th percentile of Student's t with 7 degrees of freedom, the law of ordinary surprises.
constexpr double kZ90 = 1.8946;

/// Before there is a gap between readings to measure by, a bar stands for one.
double idle_gaps(const BarReader& reader, const FilterState<float>& filter) {
  return filter.count > 0 && filter.mean_gap > 0 ? (reader.idle_time + filter.elapsed) / filter.mean_gap
                                                 : reader.idle_bars;
}

}  // namespace

void validate(const FairPriceFilter& filter) {
  for (const FilterParameter& parameter : kFilterParameters) {
    const auto [least, greatest] = parameter.allowed;
    const double value = filter.*parameter.member;
    require(value >= least && value <= greatest, parameter.name, " must lie in [", least, ", ", greatest, "], not ",
            value);
  }
}

// Given y the fair log-odds have the mean log_odds + (y - 1/2) variance, so their own mean lies farther from 0 than
// log_odds does.
std::pair<double, double> FairPrice::interval() const {
  const double reach = kZ90 * std::sqrt(variance);
  const double centre = log_odds + std::min(std::max((price() - 0.5) * variance, -0.5 * reach), 0.5 * reach);
  return {sigmoid(centre - reach), sigmoid(centre + reach)};
}

// In each idle gap, the fair log-odds gain the variance that they have shown in a typical one.
Belief FairState::belief() const {
  const double idle = idle_gaps(reader, filter);
  return {{log_odds(), filter.variance(kFair) + idle * filter.mean_square_move, idle},
          filter.reading - filter.fair(),
          filter.doubt,
          filter.recent_scale,
          filter.latest_news,
          filter.origin,
          static_cast<float>(reader.still_bars),
          static_cast<float>(reader.bid),
          static_cast<float>(reader.ask)};
}

std::vector<std::vector<Belief>> detail::trace_beliefs(const FairPriceFilter& venue, std::span<const History> histories,
                                                       Team& team) {
  // A second reader for each market follows the filter's, to learn how long the bars between readings were idle.
  struct Follower {
    FairState state;
    std::size_t bar = 1;
  };
  std::vector<Follower> followers(histories.size());
  std::vector<std::vector<Belief>> paths(histories.size());
  const auto follow_until = [&](std::size_t market, std::size_t end) {
    auto& [state, bar] = followers[market];
    while (bar < end) {
      state.reader.skip(venue, histories[market], bar);
      paths[market].push_back(state.belief());
    }
  };
  for (std::size_t market = 0; market < histories.size(); ++market) {
    FairState& state = followers[market].state;
    state.start(venue, histories[market]);
    paths[market].reserve(histories[market].bars());
    paths[market].push_back(state.belief());
  }
  std::vector<FairState> states(histories.size());
  const StateOf state_of = [&](std::size_t market) -> FairState& { return states[market]; };
  run_filter(venue, histories, state_of, team, [&](const ObservedStep& seen) {
    follow_until(seen.market, seen.bar);
    auto& [state, bar] = followers[seen.market];
    state.reader.skip(venue, histories[seen.market], bar);
    state.filter = seen.state();
    paths[seen.market].push_back(state.belief());
  });
  for (std::size_t market = 0; market < histories.size(); ++market) follow_until(market, histories[market].bars());
  return paths;
}

std::vector<FairPrice> fair_prices(const FairPriceFilter& filter, std::span<const History> histories,
                                   const Execution& execution) {
  validate(filter);
  validate(histories);
  std::vector<FairPrice> prices(histories.size());
  for_each_run(histories, execution, [&](Team& team, std::size_t first, std::size_t last) {
    std::vector<FairState> states(last - first);
    run_filter(
        filter, histories.subspan(first, last - first),
        [&](std::size_t market) -> FairState& { return states[market]; }, team);
    for (const FairState& state : states) {
      const FairPrice& price = state.belief();
      prices[first++] = price;
    }
  });
  return prices;
}

std::vector<std::vector<FairPrice>> fair_paths(const FairPriceFilter& filter, std::span<const History> histories,
                                               const Execution& execution) {
  validate(filter);
  validate(histories);
  std::vector<std::vector<FairPrice>> paths(histories.size());
  for_each_run(histories, execution, [&](Team& team, std::size_t first, std::size_t last) {
    for (auto& path : trace_beliefs(filter, histories.subspan(first, last - first), team)) {
      paths[first++].assign(path.begin(), path.end());
    }
  });
  return paths;
}

}  // namespace pmbip
