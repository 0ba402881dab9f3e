// What the fair-price filter remembers of a market, and the form in which its formulas read the parameters.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <string_view>

#include "data/readings.hpp"
#include "pmbip/fair_price.hpp"

namespace pmbip::detail {

/// The state vector. A price's log-odds are the sum of its components, plus noise. All but the first fade.
enum StateComponent : unsigned char { kFair, kPressure, kComponents };
inline constexpr std::array<std::string_view, kComponents> kComponentNames{"fair", "pressure"};

template <class T>
using StateVector = std::array<T, kComponents>;

/// Calls use(i) for each i below Count. The loop is unrolled, so that arrays stay in registers.
template <std::size_t Count, class Use>
void for_each_index(const Use& use) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < Count; ++i) use(i);
}

/// Calls use(i, j) for each pair of components with j <= i.
template <class Use>
void for_each_pair(const Use& use) {
  for_each_index<kComponents>([&](std::size_t i) {
    for_each_index<kComponents>([&](std::size_t j) {
      if (j <= i) use(i, j);
    });
  });
}

/// A Gaussian law of the state vector.
template <class T>
struct Gaussian {
  StateVector<T> mean;
  std::array<T, kComponents*(kComponents + 1) / 2> lower_triangle;

  T& covariance(std::size_t i, std::size_t j) { return lower_triangle[place(i, j)]; }
  [[nodiscard]] const T& covariance(std::size_t i, std::size_t j) const { return lower_triangle[place(i, j)]; }

 private:
  static constexpr std::size_t place(std::size_t i, std::size_t j) { return i < j ? place(j, i) : i * (i + 1) / 2 + j; }
};

template <class T>
struct FilterState {
  Gaussian<T> belief;
  T origin;   ///< The first reading's log-odds. The fair log-odds and the readings are measured from it.
  T reading;  ///< The last one.
  T doubt;    ///< The part of the fair log-odds' variance that lies between the kinds that it may have been.
  T recent_scale, mean_scale;
  T mean_square_move;  ///< Of the fair log-odds, for each reading.
  T latest_news;       ///< The largest of the recent squared moves, as they fade.
  T log_noise;         ///< The log of the market's noise ratio over the venue's.
  T last_surprise;     ///< Scaled into (-1, 1).
  T count;             ///< Of readings, up to kMemory.
  T elapsed, mean_gap;
  T trades, mean_volume;

  [[nodiscard]] const T& fair() const { return belief.mean[kFair]; }
  [[nodiscard]] const T& variance(StateComponent component) const { return belief.covariance(component, component); }
};

/// The name that a member of the state is saved under, and the values that bars can lead it to. A member that a saved
/// state lacks starts as in a new market, so the state can grow without a new format.
struct StateMember {
  std::string_view name;
  float FilterState<float>::* member;
  double least, greatest;
};

inline constexpr auto kStateMembers = std::to_array<StateMember>({
    {"origin", &FilterState<float>::origin, -4 * kMaxLogOdds, 4 * kMaxLogOdds},
    {"reading", &FilterState<float>::reading, -4 * kMaxLogOdds, 4 * kMaxLogOdds},
    {"doubt", &FilterState<float>::doubt, 0, 1e30},
    {"latest_news", &FilterState<float>::latest_news, 0, 101},
    {"recent_scale", &FilterState<float>::recent_scale, 0, 10},
    {"mean_scale", &FilterState<float>::mean_scale, 0, 10},
    {"mean_square_move", &FilterState<float>::mean_square_move, 0, 10},
    {"log_noise", &FilterState<float>::log_noise, -10, 10},
    {"last_surprise", &FilterState<float>::last_surprise, -2, 2},
    {"count", &FilterState<float>::count, 0, kMaxPeriods},
    {"elapsed", &FilterState<float>::elapsed, 0, 1e30},
    {"mean_gap", &FilterState<float>::mean_gap, 0, 1e30},
    {"trades", &FilterState<float>::trades, 0, kMaxPeriods},
    {"mean_volume", &FilterState<float>::mean_volume, 0, 1e30},
});
static_assert(sizeof(FilterState<float>) == sizeof(Gaussian<float>) + kStateMembers.size() * sizeof(float));

template <class T>
struct FilterSettings {
#define PMBIP_PARAMETER(name, ...) T name;
#include "pmbip/filter_parameters.inc"
#undef PMBIP_PARAMETER
  T log2_noise_ratio, log2_quote_noise;
};

inline FilterSettings<double> settings_of(const FairPriceFilter& filter) {
  return {
#define PMBIP_PARAMETER(name, ...) filter.name,
#include "pmbip/filter_parameters.inc"
#undef PMBIP_PARAMETER
      std::log2(filter.noise_ratio), std::log2(filter.quote_noise)};
}

/// The state after a market's first reading.
inline FilterState<float> first_state(const FairPriceFilter& filter, double log_odds, const Reading<float>& first) {
  double variance = square(filter.first_deviation);
  if (first.quoted > 0) variance *= std::pow(filter.quote_noise, first.quoted);
  FilterState<float> state{};
  state.origin = static_cast<float>(log_odds);
  state.belief.covariance(kFair, kFair) = static_cast<float>(variance + square(first.spread) * (16.0 / 12));
  state.recent_scale = state.mean_scale = static_cast<float>(filter.first_scale);
  state.mean_square_move = static_cast<float>(square(filter.first_scale));
  return state;
}

}  // namespace pmbip::detail
