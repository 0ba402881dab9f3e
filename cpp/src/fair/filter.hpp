// One step of the fair-price filter, for any number type. docs/fair-price.md states the model.
//
// It is a switching Kalman filter on (fair, pressure), collapsed to one Gaussian after each reading (GPB1; Bar-Shalom
// and Li 1993). Given its kind k, the surprise e has a symmetric density s_k, and moves the fair log-odds by g_k e.
// Under outcome y its density is 2 s_k(e) sigmoid((2y - 1) g_k e). That integrates to 1, and its likelihood ratio is
// exp(g_k e), so the new fair log-odds follow from Bayes' rule and the fair price is exactly a martingale.
#pragma once

#include <array>
#include <cstddef>

#include "model/number.hpp"
#include "pmbip/fair_price.hpp"

namespace pmbip::detail {

/// What a reading may be.
enum Kind : unsigned char { kCalm, kStep, kPressure, kJump, kStray, kKinds };

/// Every kind's surprise is Student-t. Under Gaussian tails a kind would give way to the next so abruptly, as the
/// surprise grows, that the fair price could fall while the print rises.
constexpr int degrees_of_freedom(std::size_t kind) { return kind < kJump ? 7 : 5; }

/// What is the same on every venue. The values were fitted to the bars and later prices of eleven real sets at once.
namespace shape {
// Scales, as multiples of the market's lasting, passing and whole scale.
inline constexpr double kNoiseScale = 0.75;
inline constexpr double kStepScale = 1.37;
inline constexpr double kPressureScale = 1.56;
inline constexpr double kShockScale = 2.6;
inline constexpr double kLeastShock = 0.11;  ///< In log-odds, so that a market that has stood still can jump.
// The gate: each kind's odds against kCalm are multiplied by (relative volume)^a (noise ratio)^b.
inline constexpr double kStepOdds = 0.88;
inline constexpr std::array<double, kKinds> kOddsByVolume{0, 0.35, 0.15, 0.5, 0.35};
inline constexpr std::array<double, kKinds> kOddsByNoise{0, 0, 0.35, 0, 0.3};
// The market's scale follows the sizes of its surprises.
inline constexpr double kFirstScale = 0.09;
inline constexpr double kLeastScale = 0.001;
inline constexpr double kLargestScale = 3.7;
inline constexpr double kRecentRate = 0.25;
inline constexpr double kLongRunShare = 0.16;
inline constexpr double kLevelExponent = 0.35;  ///< Scales grow as (4 p (1 - p))^-kLevelExponent toward 0 and 1.
inline constexpr double kLevelFloor = 0.04;
// The market's noise ratio follows the lag-one correlation of its surprises, by stochastic approximation.
inline constexpr double kNoiseRate = 0.6;
inline constexpr double kNoiseRateDecay = 0.025;
inline constexpr double kNoisePull = 0.025;
inline constexpr double kMemory = 100;  ///< The most readings that a running mean spans.

inline constexpr double kFirstDeviation = 0.3;  ///< Of the fair log-odds from the first print.
inline constexpr double kWholeMove = 0.02;      ///< A move this large is a new reading even with no trade reported.
}  // namespace shape

/// One bar as the filter reads it. Its log-odds, less the market's first, are log_odds + log(odds).
template <class T>
struct Reading {
  T odds, log_odds;
  T volume;   ///< Negative if unknown.
  T elapsed;  ///< Since the bar that was last read.
  T quoted;   ///< 1 if a tight quote backs it, 0 if none does.
  T spread;   ///< The width, in price, over which the reading itself is uncertain.
  T fresh;    ///< The probability that it is new even if it has not moved. At 0 and with no move, nothing changes.
};

template <class T>
struct FilterState {
  T origin;         ///< The first reading's log-odds. The next two are measured from it.
  T fair, reading;  ///< The fair log-odds, and those of the last reading.
  T pressure;       ///< Its mean.
  T fair_variance, covariance, pressure_variance;
  T recent_scale, mean_scale;
  T mean_square_move;  ///< Of the fair log-odds, for each reading.
  T log_noise;         ///< The log of the market's noise ratio over the venue's.
  T last_surprise;     ///< Scaled into (-1, 1).
  T count;             ///< Of readings, up to kMemory.
  T elapsed, mean_gap;
  T trades, mean_volume;
};

/// FairPriceFilter in the form that the formulas use.
template <class T>
struct FilterSettings {
  T tick_square, calm_square, persistence, time_exponent;
  T log2_noise_ratio, log2_quote_noise;
  std::array<T, kKinds> log2_odds;
};

inline FilterSettings<double> settings_of(const FairPriceFilter& filter) {
  return {filter.tick * filter.tick,
          filter.calm_scale * filter.calm_scale,
          filter.persistence,
          filter.time_exponent,
          std::log2(filter.noise_ratio),
          std::log2(filter.quote_noise),
          {0, std::log2(shape::kStepOdds), std::log2(filter.pressure_odds), std::log2(filter.jump_odds),
           std::log2(filter.stray_odds)}};
}

/// The law of the next reading: by kind, its odds and the variance that it adds to each part of the price.
template <class T>
struct Prediction {
  std::array<T, kKinds> odds, lasting, pressure, noise;
  T total_odds;
  T pressure_mean, fair_variance, covariance, pressure_variance;  ///< Of the state, once pressure has decayed.
  T odds_of_less_likely;                                          ///< exp(-|fair log-odds|)
  T level_factor;  ///< The market's scale at this price, over that at one half.
  T scale_square;
  T mean_gap, trades, mean_volume;  ///< With this reading counted.

  /// The covariance of the fair log-odds with the reading, and that of the pressure.
  [[nodiscard]] T with_fair(std::size_t k) const { return fair_variance + lasting[k] + covariance; }
  [[nodiscard]] T with_pressure(std::size_t k) const { return pressure_variance + pressure[k] + covariance; }
  /// The square of its Student-t scale.
  [[nodiscard]] T variance_of_surprise(std::size_t k) const { return with_fair(k) + with_pressure(k) + noise[k]; }
};

/// What one reading showed.
template <class T>
struct Update {
  T fresh;             ///< How far the bar counted as a new reading.
  T surprise;          ///< The reading less its prediction.
  T log_density;       ///< The mean of its log densities under the two outcomes, times `fresh`.
  T log_size_density;  ///< That of s(e), which ignores its direction, times `fresh`.
  std::array<T, kKinds> probability;
};

template <class T>
T magnitude(const T& x) {
  return larger(x, -x);
}

template <class T>
T square(const T& x) {
  return x * x;
}

template <class T>
T within(const T& x, double lowest, double highest) {
  return smaller(larger(x, T(lowest)), T(highest));
}

/// Calls use(k) for each kind, with k a constant, so that the arrays stay in registers.
template <class Use>
void for_each_kind(const Use& use) {
#pragma GCC unroll 5
  for (std::size_t k = 0; k < kKinds; ++k) use(k);
}

template <class T>
Prediction<T> predict(const FilterSettings<T>& venue, const FilterState<T>& state, const Reading<T>& bar) {
  using namespace shape;
  const T zero(0.0);
  const T one(1.0);
  Prediction<T> next;
  next.pressure_mean = venue.persistence * state.pressure;
  next.fair_variance = state.fair_variance;
  next.covariance = venue.persistence * state.covariance;
  next.pressure_variance = square(venue.persistence) * state.pressure_variance;

  // Volume and time count only relative to the market's own means, so their units do not matter.
  const T elapsed = state.elapsed + bar.elapsed;
  next.mean_gap = state.mean_gap + (elapsed - state.mean_gap) / (state.count + one);
  const T gap = within((elapsed + T(1e-20)) / (next.mean_gap + T(1e-20)), 0.02, 50);
  next.trades = if_above(bar.volume, zero, smaller(state.trades + one, T(kMemory)), state.trades);
  next.mean_volume =
      state.mean_volume + if_above(bar.volume, zero, bar.volume - state.mean_volume, zero) / larger(next.trades, one);
  const T volume = if_above(smaller(next.mean_volume, bar.volume + one), zero,
                            smaller(bar.volume / larger(next.mean_volume, T(1e-30)), T(20.0)), one);
  const T log2_volume = log_2((volume + T(0.05)) * T(1 / 1.05));
  const T time_factor = exp_2(venue.time_exponent * log_2(gap));

  next.odds_of_less_likely = exp_2(smaller(magnitude(state.origin + state.fair), T(30.0)) * T(-kLog2E));
  const T level = T(4.0) * next.odds_of_less_likely / square(one + next.odds_of_less_likely) + T(kLevelFloor);
  next.level_factor = exp_2(T(-kLevelExponent) * log_2(level));
  next.scale_square =
      square((state.recent_scale + T(kLongRunShare) * state.mean_scale + T(kLeastScale)) * next.level_factor);

  const T log2_ratio = venue.log2_noise_ratio + state.log_noise * T(kLog2E) + venue.log2_quote_noise * bar.quoted;
  const T ratio = exp_2(log2_ratio);
  const T share = next.scale_square / (one + ratio);
  const T lasting = share * time_factor;
  const T passing = share * ratio;
  // An error uniform over w in price has variance (4 w / level)^2 / 12 in log-odds. A tight quote's mid is finer than
  // the tick.
  const T rounding =
      (venue.tick_square * (one - T(0.9) * bar.quoted) + square(bar.spread)) * T(16.0 / 12) / square(level);
  const T noise = rounding + T(kNoiseScale * kNoiseScale) * passing;
  const T calm = venue.calm_square * lasting;
  // A jump and a stray print have one law, so that the fair price rises with the print however far it goes.
  const T shock = T(kLeastShock * kLeastShock) + T(kShockScale * kShockScale) * next.scale_square * time_factor;

  next.lasting = {calm, T(kStepScale * kStepScale) * lasting, calm, shock, calm};
  next.pressure = {zero, zero, T(kPressureScale * kPressureScale) * passing, zero, zero};
  next.noise = {noise, noise, noise, noise, noise + shock};
  next.odds[kCalm] = next.total_odds = one;
  for_each_kind([&](std::size_t k) {
    if (k == kCalm) return;
    next.odds[k] = exp_2(venue.log2_odds[k] + T(kOddsByVolume[k]) * log2_volume + T(kOddsByNoise[k]) * log2_ratio);
    next.total_odds = next.total_odds + next.odds[k];
  });
  return next;
}

/// Takes one reading into `state`.
template <class T>
Update<T> update(const FilterSettings<T>& venue, FilterState<T>& state, const Reading<T>& bar) {
  using namespace shape;
  const T zero(0.0);
  const T one(1.0);
  const Prediction<T> next = predict(venue, state, bar);
  const T reading = bar.log_odds + log_2(bar.odds) * T(kLn2);

  Update<T> found;
  const T error = found.surprise = reading - state.fair - next.pressure_mean;
  const T size = magnitude(error);
  const T error_square = square(error);

  // A Kalman update for each kind.
  std::array<T, kKinds> fair_gain, pressure_gain, density;
  T total_density = zero;
  for_each_kind([&](std::size_t k) {
    const T precision = one / next.variance_of_surprise(k);
    fair_gain[k] = next.with_fair(k) * precision;
    pressure_gain[k] = next.with_pressure(k) * precision;
    const T base = one + smaller(error_square * precision, T(1e8)) * T(1.0 / degrees_of_freedom(k));
    // The Student-t densities with 7 and 5 degrees of freedom.
    density[k] = next.odds[k] * root(precision) *
                 (k < kJump ? T(0.3849914508) / square(square(base)) : T(0.3796066898) / (base * square(base)));
    total_density = total_density + density[k];
  });

  // The likelihood of the outcome that the surprise points toward, and of the other. The smallest of the kinds' log
  // likelihood ratios is taken out of the second, which could otherwise underflow.
  const T least = smaller(fair_gain[kPressure], fair_gain[kStray]) * size;
  const T least_odds = exp_2(within(least * T(-kLog2E), -60, 60));
  const T favourite_agrees = (state.origin + state.fair) * error;
  const T prior_toward = if_above(favourite_agrees, zero, one, next.odds_of_less_likely);
  const T prior_against = if_above(favourite_agrees, zero, next.odds_of_less_likely, one);
  const T per_density = one / total_density;
  T toward = zero;
  T against = zero;
  T total = zero;
  for_each_kind([&](std::size_t k) {
    const T excess_odds = exp_2(within((least - fair_gain[k] * size) * T(kLog2E), -60, 20));
    const T odds = excess_odds * least_odds;
    const T share = density[k] * per_density / (one + odds);
    toward = toward + share;
    against = against + share * excess_odds;
    found.probability[k] = share * (prior_toward + prior_against * odds);
    total = total + found.probability[k];
  });
  const T distance = if_above(size, zero, least + log_2(toward / against) * T(kLn2), zero);

  // Collapse the kinds to one Gaussian, by matching moments.
  const T per_total = one / total;
  T mean_fair_gain = zero;
  T mean_pressure_gain = zero;
  for_each_kind([&](std::size_t k) {
    found.probability[k] = found.probability[k] * per_total;
    mean_fair_gain = mean_fair_gain + found.probability[k] * fair_gain[k];
    mean_pressure_gain = mean_pressure_gain + found.probability[k] * pressure_gain[k];
  });
  T new_fair_variance = zero;
  T new_covariance = zero;
  T new_pressure_variance = zero;
  for_each_kind([&](std::size_t k) {
    const T& weight = found.probability[k];
    const T fair_off = (fair_gain[k] - mean_fair_gain) * error;
    const T pressure_off = (pressure_gain[k] - mean_pressure_gain) * error;
    new_fair_variance = new_fair_variance + weight * (state.fair_variance + next.lasting[k] -
                                                      fair_gain[k] * next.with_fair(k) + fair_off * fair_off);
    new_covariance =
        new_covariance + weight * (next.covariance - fair_gain[k] * next.with_pressure(k) + fair_off * pressure_off);
    new_pressure_variance =
        new_pressure_variance + weight * (next.pressure_variance + next.pressure[k] -
                                          pressure_gain[k] * next.with_pressure(k) + pressure_off * pressure_off);
  });

  // Surprises that alternate in sign show more noise than the filter allowed for, and runs of one sign show less.
  const T surprise = error / root(error_square + T(1.2) * next.scale_square + next.noise[kCalm]);
  const T noise_step = T(kNoiseRate) * (surprise * state.last_surprise + T(kNoisePull) * state.log_noise) /
                       (one + T(kNoiseRateDecay) * state.count);
  const T scale = size / (next.level_factor + size * T(1 / kLargestScale));

  // A bar that may only repeat the last reading moves the state in proportion, which keeps it continuous in the price.
  const T fresh = found.fresh = smaller(bar.fresh + magnitude(reading - state.reading) * T(1 / kWholeMove), one);
  const auto approach = [&](T& value, const T& target) { value = value + fresh * (target - value); };
  found.log_density = fresh * (log_2(T(2.0) * total_density * toward / next.total_odds) * T(kLn2) - T(0.5) * distance);
  found.log_size_density = fresh * log_2(total_density / next.total_odds) * T(kLn2);
  state.fair = state.fair + fresh * if_above(error, zero, distance, -distance);
  state.reading = reading;
  approach(state.pressure, next.pressure_mean + mean_pressure_gain * error);
  approach(state.fair_variance, new_fair_variance);
  approach(state.covariance, new_covariance);
  approach(state.pressure_variance, new_pressure_variance);
  // Rounding must not take the covariance matrix out of the positive definite ones.
  state.fair_variance = larger(state.fair_variance, T(1e-10));
  state.pressure_variance = larger(state.pressure_variance, square(state.covariance) / state.fair_variance);
  approach(state.recent_scale, state.recent_scale + T(kRecentRate) * (scale - state.recent_scale));
  const T long_run_rate = one / (state.count + T(4.0));
  approach(state.mean_scale, state.mean_scale + (scale - state.mean_scale) * long_run_rate);
  approach(state.mean_square_move,
           state.mean_square_move + (smaller(square(distance), one) - state.mean_square_move) * long_run_rate);
  approach(state.log_noise, within(state.log_noise - noise_step, -8, 8));
  approach(state.last_surprise, surprise);
  approach(state.count, smaller(state.count + one, T(kMemory)));
  approach(state.mean_gap, next.mean_gap);
  state.elapsed = (one - fresh) * (state.elapsed + bar.elapsed);
  state.trades = next.trades;
  state.mean_volume = next.mean_volume;
  return found;
}

}  // namespace pmbip::detail
