// One step of the fair-price filter, for any number type. docs/fair-price.md states the model.
//
// It is a switching Kalman filter on the state vector, collapsed to one Gaussian after each reading (GPB1; Bar-Shalom
// and Li 1993). Given its kind k, the surprise e has a symmetric density s_k, and moves the fair log-odds by g_k e.
// Under outcome y its density is 2 s_k(e) sigmoid((2y - 1) g_k e). That integrates to 1, and its likelihood ratio is
// exp(g_k e), so the new fair log-odds follow from Bayes' rule and the fair price is exactly a martingale.
#pragma once

#include <array>
#include <cstddef>

#include "fair/state.hpp"
#include "simd/lanes.hpp"

namespace pmbip::detail {

/// What a reading may be. A push is new pressure.
enum Kind : unsigned char { kCalm, kStep, kPush, kJump, kStray, kKinds };

/// Every kind's surprise is Student-t. Under Gaussian tails a kind would give way to the next so abruptly, as the
/// surprise grows, that the fair price could fall while the print rises.
constexpr int degrees_of_freedom(std::size_t kind) { return kind < kJump ? 7 : 5; }

template <class T>
using ByKind = std::array<T, kKinds>;

// Limits that keep the arithmetic finite. None is fitted.
inline constexpr double kLeastScale = 0.001;
inline constexpr double kLargestScale = 3.7;
inline constexpr double kLevelFloor = 0.04;  ///< Added to 4 p (1 - p).
inline constexpr double kMemory = 100;       ///< The most readings that a running mean spans.
inline constexpr double kWholeMove = 0.02;   ///< A move this large is a new reading even with no trade reported.

/// A reading beside what is usual for its market. Volume and time count only relative to the market's own means, so
/// their units do not matter.
template <class T>
struct Context {
  T mean_gap, trades, mean_volume;  ///< With this reading counted.
  T log2_volume;                    ///< Relative to the mean.
  T time_factor;                    ///< By which the time since the last reading multiplies lasting variance.
  T odds_of_less_likely;            ///< exp(-|fair log-odds|)
  T level;                          ///< 4 p (1 - p) at the fair price.
  T level_factor;                   ///< The market's scale at this price, over that at one half.
  T scale_square;
};

/// The law of the next reading.
template <class T>
struct Prediction {
  Context<T> context;
  StateVector<T> persistence;    ///< The share of each component that is left from the reading before.
  Gaussian<T> faded;             ///< The state before the reading adds to it.
  StateVector<T> with_sum;       ///< The covariance of each of its components with their sum.
  ByKind<T> odds;                ///< Of each kind, against a calm reading.
  ByKind<StateVector<T>> added;  ///< The variance that it adds to each component.
  ByKind<T> noise;               ///< The variance that it adds to this print alone.

  [[nodiscard]] T total_odds() const { return sum(odds); }
  [[nodiscard]] T mean() const { return sum(faded.mean); }
  /// The covariance of a component with the reading.
  [[nodiscard]] T with_reading(std::size_t kind, std::size_t i) const { return with_sum[i] + added[kind][i]; }
  /// The square of the surprise's Student-t scale. Rounding could make that of the faded components' sum negative.
  [[nodiscard]] T variance(std::size_t kind) const {
    return larger(sum(with_sum), T(0.0)) + sum(added[kind]) + noise[kind];
  }

  template <std::size_t Count>
  static T sum(const std::array<T, Count>& terms) {
    T total = terms[0];
    for_each_index<Count - 1>([&](std::size_t i) { total = total + terms[i + 1]; });
    return total;
  }
};

/// What one reading showed.
template <class T>
struct Update {
  T log_density;       ///< The mean of its log densities under the two outcomes, as far as the bar was a new reading.
  T log_size_density;  ///< The same for s(e), which ignores its direction.
  ByKind<T> probability;
};

template <class T>
Context<T> context_of(const FilterSettings<T>& venue, const FilterState<T>& state, const Reading<T>& bar) {
  const T zero(0.0);
  const T one(1.0);
  Context<T> now;
  const T elapsed = state.elapsed + bar.elapsed;
  now.mean_gap = state.mean_gap + (elapsed - state.mean_gap) / (state.count + one);
  const T gap = within((elapsed + T(1e-20)) / (now.mean_gap + T(1e-20)), 0.02, 50);
  now.time_factor = exp_2(venue.time_exponent * log_2(gap));

  now.trades = if_above(bar.volume, zero, smaller(state.trades + one, T(kMemory)), state.trades);
  now.mean_volume =
      state.mean_volume + if_above(bar.volume, zero, bar.volume - state.mean_volume, zero) / larger(now.trades, one);
  const T volume = if_above(smaller(now.mean_volume, bar.volume + one), zero,
                            smaller(bar.volume / larger(now.mean_volume, T(1e-30)), T(20.0)), one);
  now.log2_volume = log_2((volume + T(0.05)) * T(1 / 1.05));

  now.odds_of_less_likely = exp_2(smaller(magnitude(state.origin + state.fair()), T(30.0)) * T(-kLog2E));
  now.level = T(4.0) * now.odds_of_less_likely / square(one + now.odds_of_less_likely) + T(kLevelFloor);
  now.level_factor = exp_2(-venue.level_exponent * log_2(now.level));
  now.scale_square =
      square((state.recent_scale + venue.long_run_share * state.mean_scale + T(kLeastScale)) * now.level_factor);
  return now;
}

template <class T>
Prediction<T> predict(const FilterSettings<T>& venue, const FilterState<T>& state, const Reading<T>& bar) {
  const T zero(0.0);
  const T one(1.0);
  Prediction<T> next;
  const Context<T>& now = next.context = context_of(venue, state, bar);
  next.persistence = {one, venue.persistence};
  for_each_index<kComponents>([&](std::size_t i) { next.faded.mean[i] = next.persistence[i] * state.belief.mean[i]; });
  for_each_pair([&](std::size_t i, std::size_t j) {
    next.faded.covariance(i, j) = next.persistence[i] * next.persistence[j] * state.belief.covariance(i, j);
  });
  for_each_index<kComponents>([&](std::size_t i) {
    StateVector<T> row;
    for_each_index<kComponents>([&](std::size_t j) { row[j] = next.faded.covariance(i, j); });
    next.with_sum[i] = next.sum(row);
  });

  const T log2_ratio = venue.log2_noise_ratio + state.log_noise * T(kLog2E) + venue.log2_quote_noise * bar.quoted;
  const T ratio = exp_2(log2_ratio);
  const T share = now.scale_square / (one + ratio);
  const T lasting = share * now.time_factor;
  const T passing = share * ratio;
  // An error uniform over w in price has variance (4 w / level)^2 / 12 in log-odds. A tight quote's mid is finer than
  // the tick.
  const T rounding =
      (square(venue.tick) * (one - T(0.9) * bar.quoted) + square(bar.spread)) * T(16.0 / 12) / square(now.level);
  const T noise = rounding + square(venue.print_scale) * passing;
  const T calm = square(venue.calm_scale) * lasting;
  // A jump and a stray print have one law, so that the fair price rises with the print however far it goes.
  const T shock = square(venue.least_shock) + square(venue.shock_scale) * now.scale_square * now.time_factor;

  const auto define = [&](Kind kind, const T& odds, const StateVector<T>& added, const T& in_print) {
    next.odds[kind] = odds;
    next.added[kind] = added;
    next.noise[kind] = in_print;
  };
  const auto gate = [&](const T& by_volume, const T& by_noise) {
    return exp_2(by_volume * now.log2_volume + by_noise * log2_ratio);
  };
  define(kCalm, one, {calm, zero}, noise);
  define(kStep, venue.step_odds * gate(venue.step_by_volume, zero), {square(venue.step_scale) * lasting, zero}, noise);
  define(kPush, venue.pressure_odds * gate(venue.pressure_by_volume, venue.pressure_by_noise),
         {calm, square(venue.pressure_scale) * passing}, noise);
  define(kJump, venue.jump_odds * gate(venue.jump_by_volume, zero), {shock, zero}, noise);
  define(kStray, venue.stray_odds * gate(venue.stray_by_volume, venue.stray_by_noise), {calm, zero}, noise + shock);
  return next;
}

/// A Kalman update for each kind.
template <class T>
struct KalmanUpdates {
  ByKind<StateVector<T>> gain;
  ByKind<T> density;  ///< Of the surprise, times the kind's odds.

  KalmanUpdates(const Prediction<T>& next, const T& surprise) {
    for_each_index<kKinds>([&](std::size_t k) {
      const T precision = T(1.0) / next.variance(k);
      for_each_index<kComponents>([&](std::size_t i) { gain[k][i] = next.with_reading(k, i) * precision; });
      const T base = T(1.0) + smaller(square(surprise) * precision, T(1e8)) * T(1.0 / degrees_of_freedom(k));
      // The Student-t densities with 7 and 5 degrees of freedom.
      density[k] = next.odds[k] * root(precision) *
                   (k < kJump ? T(0.3849914508) / square(square(base)) : T(0.3796066898) / (base * square(base)));
    });
  }
};

/// Bayes' rule over the outcome and the kind.
template <class T>
struct OutcomeUpdate {
  T move;  ///< Of the fair log-odds: the log likelihood ratio of the outcomes.
  Update<T> update;

  OutcomeUpdate(const Prediction<T>& next, const KalmanUpdates<T>& kinds, const T& log_odds, const T& surprise) {
    const T zero(0.0);
    const T one(1.0);
    const T size = magnitude(surprise);
    // The likelihood of the outcome that the surprise points toward, and of the other. The smallest of the kinds' log
    // likelihood ratios is taken out of the second, which could otherwise underflow.
    const T least = smaller(kinds.gain[kPush][kFair], kinds.gain[kStray][kFair]) * size;
    const T least_odds = exp_2(within(least * T(-kLog2E), -60, 60));
    const T prior_toward = if_above(log_odds * surprise, zero, one, next.context.odds_of_less_likely);
    const T prior_against = if_above(log_odds * surprise, zero, next.context.odds_of_less_likely, one);
    const T total_density = next.sum(kinds.density);
    const T per_density = one / total_density;
    T toward = zero;
    T against = zero;
    for_each_index<kKinds>([&](std::size_t k) {
      const T excess_odds = exp_2(within((least - kinds.gain[k][kFair] * size) * T(kLog2E), -60, 20));
      const T odds = excess_odds * least_odds;
      const T share = kinds.density[k] * per_density / (one + odds);
      toward = toward + share;
      against = against + share * excess_odds;
      update.probability[k] = share * (prior_toward + prior_against * odds);
    });
    const T per_total = one / next.sum(update.probability);
    for_each_index<kKinds>([&](std::size_t k) { update.probability[k] = update.probability[k] * per_total; });

    const T distance = if_above(size, zero, least + log_2(toward / against) * T(kLn2), zero);
    move = if_above(surprise, zero, distance, -distance);
    const T size_density = total_density / next.total_odds();
    update.log_density = log_2(T(2.0) * size_density * toward) * T(kLn2) - T(0.5) * distance;
    update.log_size_density = log_2(size_density) * T(kLn2);
  }
};

/// The kinds as one Gaussian, by matching moments.
template <class T>
Gaussian<T> collapse(const Prediction<T>& next, const KalmanUpdates<T>& kinds, const OutcomeUpdate<T>& outcome,
                     const T& surprise) {
  const auto expected = [&](const auto& of_kind) {
    ByKind<T> terms;
    for_each_index<kKinds>([&](std::size_t k) { terms[k] = outcome.update.probability[k] * of_kind(k); });
    return next.sum(terms);
  };
  StateVector<T> gain;
  Gaussian<T> after;
  for_each_index<kComponents>([&](std::size_t i) {
    gain[i] = expected([&](std::size_t k) { return kinds.gain[k][i]; });
    after.mean[i] = next.faded.mean[i] + (i == kFair ? outcome.move : gain[i] * surprise);
  });
  for_each_pair([&](std::size_t i, std::size_t j) {
    after.covariance(i, j) = expected([&](std::size_t k) {
      const T prior = i == j ? next.faded.covariance(i, i) + next.added[k][i] : next.faded.covariance(i, j);
      const T between_kinds = (kinds.gain[k][i] - gain[i]) * surprise * ((kinds.gain[k][j] - gain[j]) * surprise);
      return prior - kinds.gain[k][j] * next.with_reading(k, i) + between_kinds;
    });
  });
  // Rounding must not take the covariance matrix out of the positive definite ones.
  T& fair_variance = after.covariance(kFair, kFair) = larger(after.covariance(kFair, kFair), T(1e-10));
  for_each_index<kComponents - 1>([&](std::size_t other) {
    T& variance = after.covariance(other + 1, other + 1);
    variance = larger(variance, square(after.covariance(other + 1, kFair)) / fair_variance);
  });
  return after;
}

/// The market's scale follows the sizes of its surprises. Its noise ratio follows their lag-one correlation, by
/// stochastic approximation: surprises that alternate in sign show more noise than the filter allowed for.
template <class T>
void adapt(const FilterSettings<T>& venue, const Prediction<T>& next, const T& surprise, const T& move,
           FilterState<T>& state) {
  const T one(1.0);
  const Context<T>& now = next.context;
  const T scale = magnitude(surprise) / (now.level_factor + magnitude(surprise) * T(1 / kLargestScale));
  const T long_run_rate = one / (state.count + T(4.0));
  state.recent_scale = state.recent_scale + (scale - state.recent_scale) * venue.recent_rate;
  state.mean_scale = state.mean_scale + (scale - state.mean_scale) * long_run_rate;
  state.mean_square_move =
      state.mean_square_move + (smaller(square(move), one) - state.mean_square_move) * long_run_rate;

  const T scaled = surprise / root(square(surprise) + T(1.2) * now.scale_square + next.noise[kCalm]);
  const T rate = venue.noise_rate / (one + venue.noise_rate_decay * state.count);
  state.log_noise =
      within(state.log_noise - rate * (scaled * state.last_surprise + venue.noise_pull * state.log_noise), -8, 8);
  state.last_surprise = scaled;

  state.count = smaller(state.count + one, T(kMemory));
  state.mean_gap = now.mean_gap;
  state.elapsed = T(0.0);
}

/// The state that lies this share of the way from one to another.
template <class T>
FilterState<T> interpolate(const FilterState<T>& from, const FilterState<T>& to, const T& share) {
  auto values = std::bit_cast<Members<FilterState, T>>(from);
  const auto targets = std::bit_cast<Members<FilterState, T>>(to);
#pragma GCC unroll 64
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = values[i] + share * (targets[i] - values[i]);
  return std::bit_cast<FilterState<T>>(values);
}

/// Takes one reading into `state`.
template <class T>
Update<T> update(const FilterSettings<T>& venue, FilterState<T>& state, const Reading<T>& bar) {
  const T reading = bar.log_odds + log_2(bar.odds) * T(kLn2);
  const Prediction<T> next = predict(venue, state, bar);
  const T surprise = reading - next.mean();
  const KalmanUpdates<T> kinds(next, surprise);
  const OutcomeUpdate<T> outcome(next, kinds, state.origin + state.fair(), surprise);

  // A bar that may only repeat the last reading moves the state in proportion, which keeps it continuous in the price.
  const T fresh = smaller(bar.fresh + magnitude(reading - state.reading) * T(1 / kWholeMove), T(1.0));
  state.reading = reading;
  state.elapsed = state.elapsed + bar.elapsed;
  state.trades = next.context.trades;
  state.mean_volume = next.context.mean_volume;
  FilterState<T> after = state;
  after.belief = collapse(next, kinds, outcome, surprise);
  adapt(venue, next, surprise, outcome.move, after);
  state = interpolate(state, after, fresh);
  return {fresh * outcome.update.log_density, fresh * outcome.update.log_size_density, outcome.update.probability};
}

/// A bar with no trade and no move, in which only time passes.
template <class T>
Reading<T> idle_reading(const FilterState<T>& state, const T& elapsed) {
  Reading<T> bar = convert_record<T>(Reading<float>{.odds = 1});
  bar.log_odds = state.reading;
  bar.elapsed = elapsed;
  return bar;
}

}  // namespace pmbip::detail
