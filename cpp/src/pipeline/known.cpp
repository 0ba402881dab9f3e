#include "pipeline/known.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pmbip::detail {

KnownModel::KnownModel(Model model, Use use)
    : model_(std::move(model)),
      use_(use),
      theta_(model_.parameters_at({}, 1)),
      common_tilt_(price_model(model_).common_tilt(model_)) {}

void KnownModel::take_without_types(double tilt, std::span<const History> histories, std::span<MarketState> states,
                                    Team& team) const {
  std::vector<History> rest;
  for (std::size_t market = 0; use_ == Use::batch && market < histories.size(); ++market) {
    if (histories[market].bars() < kLongHistory) continue;
    if (rest.empty()) rest.assign(histories.begin(), histories.end());
    // The last bar is left, so that the market ends as any other does.
    const std::size_t last = histories[market].bars() - 1;
    states[market].fair = filter_in_segments(model_.spec().filter, histories[market].slice(0, last), team);
    rest[market] = histories[market].slice(last, last + 1);
  }
  price_model(model_).take_bars(model_, rest.empty() ? histories : rest, states, team, {});
  for (MarketState& state : states) state.log_likelihood[1] = tilt * state.fair.filter.fair();
}

void KnownModel::take_bars(std::span<const History> histories, std::span<MarketState> states, Team& team) const {
  if (common_tilt_) return take_without_types(*common_tilt_, histories, states, team);
  constexpr std::size_t kPeriodsAtOnce = 128;
  struct Waiting {
    std::size_t market = 0;
    std::vector<Period> periods;
  };
  std::array<Waiting, kLanes> slots;
  const auto add = [&](Waiting& waiting) {
    if (waiting.periods.empty()) return;
    // The periods are added one by one, so that rounding does not depend on how the bars are divided among calls.
    std::array<double, kPeriodsAtOnce> densities;
    for (const int y : {0, 1}) {
      kernels().exact_log_densities(model_.layout(), theta_.data(), waiting.periods, y, densities.data());
      for (std::size_t t = 0; t < waiting.periods.size(); ++t) states[waiting.market].log_likelihood[y] += densities[t];
    }
    waiting.periods.clear();
  };
  price_model(model_).take_bars(model_, histories, states, team, [&](const MarketPeriod& next) {
    Waiting& waiting = slots[next.slot];
    if (waiting.market != next.market || waiting.periods.size() == kPeriodsAtOnce) add(waiting);
    waiting.market = next.market;
    waiting.periods.push_back(next.period);
  });
  std::ranges::for_each(slots, add);
}

Alone KnownModel::alone(const MarketState& state, const Contract& contract) const {
  return {price_model(model_).summarise(state, contract),
          {.log_m = state.log_likelihood,
           .elbo = state.log_likelihood,
           .evaluations = 2 * static_cast<std::uint64_t>(state.periods)}};
}

std::vector<double> KnownModel::running_log_bf(std::span<const Period> periods) const {
  std::vector<double> yes = model_.log_density(periods, theta_, 1);
  const std::vector<double> no = model_.log_density(periods, theta_, 0);
  std::ranges::transform(yes, no, yes.begin(), std::minus{});
  std::partial_sum(yes.begin(), yes.end(), yes.begin());
  return yes;
}

}  // namespace pmbip::detail
