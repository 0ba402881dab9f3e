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

/// Whether the types read the fair price with Gaussian noise and tilts alone.
bool has_plain_tilts(const Layout& model, std::span<const double> theta) {
  const auto is_plain = [](const TypeLayout& type) {
    return type.drift.kind == Drifts::position<TiltDrift>() && type.drift.terms == 0 && !type.has_common_drift &&
           type.noise.kind == Noises::position<GaussianNoise>();
  };
  return model.spec.preparation.fair_price && theta[model.bounce] == 0 && std::ranges::all_of(model.types, is_plain);
}

std::optional<double> find_common_tilt(const Layout& model, std::span<const double> theta) {
  if (!has_plain_tilts(model, theta)) return std::nullopt;
  const auto tilt_of = [&](const TypeLayout& type) { return type.direction * theta[type.drift.rows[0]]; };
  const double tilt = tilt_of(model.types.front());
  const auto agrees = [&](const TypeLayout& type) {
    return std::abs(tilt_of(type) - tilt) <= kRounding && std::abs(theta[type.drift.rows[1]]) <= kRounding;
  };
  if (!std::ranges::all_of(model.types, agrees)) return std::nullopt;
  return std::abs(tilt - 1) <= kRounding ? 1 : tilt;
}

/// The types as the kernel add_tilts reads them, or none if it cannot.
std::vector<TiltType> find_tilt_types(const Layout& model, std::span<const double> theta) {
  if (!has_plain_tilts(model, theta) || model.types.size() > kMostTiltTypes || !model.spec.covariates.empty() ||
      !model.spec.preparation.relative_volume) {
    return {};
  }
  std::vector<TiltType> types;
  for (const TypeLayout& type : model.types) {
    const double omega = theta[types.size()];
    if (type.scale.kind != Scales::position<ConstantScale>() || type.gate.kind != Gates::position<LogVolumeGate>() ||
        type.activation != kNoRow || omega == 0) {
      return {};
    }
    const double sigma = theta[type.scale.rows[0]];
    types.push_back({.b = static_cast<float>(type.direction * theta[type.drift.rows[0]]),
                     .c = static_cast<float>(type.direction * theta[type.drift.rows[1]]),
                     .variance = static_cast<float>(sigma * sigma),
                     .gamma = static_cast<float>(theta[type.gate.rows[1]]),
                     .log2_weight = static_cast<float>(std::log2(omega / sigma) + theta[type.gate.rows[0]] * kLog2E)});
  }
  return types;
}

StateOf fair_states(std::span<MarketState> states) {
  return [states](std::size_t market) -> FairState& { return states[market].fair; };
}

}  // namespace

KnownModel::KnownModel(Model model, Use use)
    : model_(std::move(model)),
      use_(use),
      theta_(model_.parameters_at({}, 1)),
      common_tilt_(find_common_tilt(model_.layout(), theta_)),
      tilt_types_(find_tilt_types(model_.layout(), theta_)) {}

void KnownModel::take_bars(std::span<const History> histories, std::span<MarketState> states, Team& team) const {
  if (common_tilt_) {
    take_with_common_tilt(*common_tilt_, histories, states, team);
  } else if (!tilt_types_.empty()) {
    take_with_tilts(histories, states, team);
  } else {
    take_with_any_types(histories, states, team);
  }
}

void KnownModel::take_with_common_tilt(double tilt, std::span<const History> histories, std::span<MarketState> states,
                                       Team& team) const {
  const FairPriceFilter& filter = model_.spec().filter;
  const auto is_long = [&](const History& history) { return use_ == Use::batch && history.bars() >= kLongHistory; };
  std::vector<History> others;
  if (std::ranges::any_of(histories, is_long)) {
    others.assign(histories.begin(), histories.end());
    for (std::size_t market = 0; market < others.size(); ++market) {
      if (is_long(others[market]))
        states[market].fair = filter_in_segments(filter, std::exchange(others[market], {}), team);
    }
  }
  run_filter(filter, others.empty() ? histories : others, fair_states(states), team);
  for (std::size_t market = 0; market < histories.size(); ++market) {
    note_ends(model_.spec(), histories[market], states[market]);
    states[market].log_likelihood[1] = tilt * states[market].fair.filter.fair;
  }
}

void KnownModel::take_with_tilts(std::span<const History> histories, std::span<MarketState> states, Team& team) const {
  const ModelSpec& spec = model_.spec();
  const TiltModel tilts{tilt_types_, static_cast<float>(theta_[model_.layout().clustering]),
                        static_cast<float>(theta_[model_.layout().level]),
                        static_cast<float>(spec.preparation.initial_volatility),
                        static_cast<float>(1 - spec.preparation.volatility_memory)};
  // Each market's state as the kernel holds it. Single precision survives the round trip through Preparer::State.
  std::vector<TiltState<float>> running;
  for (const MarketState& state : states) {
    const Preparer::State& kept = state.preparer;
    const double volatility = state.periods == 0 ? spec.preparation.initial_volatility : kept.volatility;
    running.push_back(convert_record<float>(TiltState<double>{
        state.fair.filter.fair, volatility, kept.volume_total / std::max(kept.traded_bars, 1.0), kept.traded_bars}));
  }
  const auto add = [&](const FilterWindow& window, std::span<const std::size_t, kLanes> markets) {
    RecordLanes<TiltState> lanes{};
    LaneValues log_bf{};
    const auto for_each_used = [&](const auto& use) {
      for (std::size_t lane = 0; lane < window.markets; ++lane) {
        if (window.counts[lane] > 0) use(lane, running[markets[lane]], states[markets[lane]].log_likelihood[1]);
      }
    };
    for_each_used([&](std::size_t lane, const TiltState<float>& state, double sum) {
      lanes.set(lane, state);
      log_bf[lane] = sum;
    });
    filter_kernels().add_tilts(tilts, window, lanes, log_bf.data());
    for_each_used([&](std::size_t lane, TiltState<float>& state, double& sum) {
      state = lanes.get(lane);
      sum = log_bf[lane];
    });
  };
  run_filter_by_window(spec.filter, histories, fair_states(states), team, add);
  for (std::size_t market = 0; market < histories.size(); ++market) {
    const auto [fair, volatility, mean_volume, traded_bars] = convert_record<double>(running[market]);
    states[market].preparer = {states[market].fair.log_odds(), 0, volatility, mean_volume * traded_bars, traded_bars};
    note_ends(spec, histories[market], states[market]);
  }
}

void KnownModel::take_with_any_types(std::span<const History> histories, std::span<MarketState> states,
                                     Team& team) const {
  const std::size_t periods_at_once = use_ == Use::batch ? 128 : 1;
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
    if (waiting.market != next.market || waiting.periods.size() == periods_at_once) add(waiting);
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
