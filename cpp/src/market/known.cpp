#include "market/known.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernel/kernels.hpp"
#include "model/layout.hpp"

namespace pmbip::detail {
namespace {

/// Learnt parameters come from a single-precision transform, so equal ones may differ by this much.
constexpr double kRounding = 2e-6;

std::optional<double> find_common_tilt(const Layout& model, std::span<const double> theta) {
  if (!model.spec.preparation.fair_price || theta[model.bounce] != 0) return std::nullopt;
  const auto is_plain_tilt = [](const TypeLayout& type) {
    return type.drift.kind == Drifts::position<TiltDrift>() && type.drift.terms == 0 && !type.has_common_drift &&
           type.noise.kind == Noises::position<GaussianNoise>();
  };
  if (!std::ranges::all_of(model.types, is_plain_tilt)) return std::nullopt;
  const auto tilt_of = [&](const TypeLayout& type) { return type.direction * theta[type.drift.rows[0]]; };
  const double tilt = tilt_of(model.types.front());
  const auto agrees = [&](const TypeLayout& type) {
    return std::abs(tilt_of(type) - tilt) <= kRounding && std::abs(theta[type.drift.rows[1]]) <= kRounding;
  };
  if (!std::ranges::all_of(model.types, agrees)) return std::nullopt;
  return std::abs(tilt - 1) <= kRounding ? 1 : tilt;
}

}  // namespace

KnownModel::KnownModel(Model model, std::size_t periods_at_once)
    : model_(std::move(model)),
      periods_at_once_(periods_at_once),
      theta_(model_.parameters_at({}, 1)),
      common_tilt_(find_common_tilt(model_.layout(), theta_)) {}

void KnownModel::take_bars(std::span<const History> histories, std::span<MarketState> states, Team& team) const {
  if (common_tilt_) {
    detail::take_bars(model_, histories, states, team, {});
    for (MarketState& state : states) state.log_likelihood[1] = *common_tilt_ * state.fair.filter.fair;
    return;
  }
  struct Waiting {
    std::size_t market = 0;
    std::vector<Period> periods;
  };
  std::array<Waiting, kLanes> slots;
  const auto add = [&](Waiting& waiting) {
    if (waiting.periods.empty()) return;
    const Marginals part = solve_at(model_.layout(), theta_, waiting.periods);
    for (const int y : {0, 1}) states[waiting.market].log_likelihood[y] += part.log_m[y];
    waiting.periods.clear();
  };
  detail::take_bars(model_, histories, states, team, [&](const MarketPeriod& next) {
    Waiting& waiting = slots[next.slot];
    if (waiting.market != next.market || waiting.periods.size() == periods_at_once_) add(waiting);
    waiting.market = next.market;
    waiting.periods.push_back(next.period);
  });
  std::ranges::for_each(slots, add);
}

Evidence KnownModel::evidence(const MarketState& state) const {
  return conclude(summarise(model_, state), {.log_m = state.log_likelihood,
                                             .elbo = state.log_likelihood,
                                             .evaluations = 2 * static_cast<std::uint64_t>(state.periods)});
}

std::vector<double> KnownModel::running_log_bf(std::span<const Period> periods) const {
  std::vector<double> yes = model_.log_density(periods, theta_, 1);
  const std::vector<double> no = model_.log_density(periods, theta_, 0);
  std::ranges::transform(yes, no, yes.begin(), std::minus{});
  std::partial_sum(yes.begin(), yes.end(), yes.begin());
  return yes;
}

}  // namespace pmbip::detail
