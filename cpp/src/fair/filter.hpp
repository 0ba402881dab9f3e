// One step of the fair-price filter, for any number type. docs/fair-price.md states the model.
//
// It is a switching Kalman filter on the state vector, collapsed to one Gaussian after each reading (GPB1; Bar-Shalom
// and Li 1993). Given its kind, the size of the surprise e is Student-t. Its sign leans so that the price it points to,
// q = sigmoid(fair + e), is a martingale: e has the density 2 s(e) (p sigmoid(e) + (1 - p) sigmoid(-e)) at a fair price
// p. The new fair price is p + g (q - p), with g the mean of the kinds' Kalman gains, so it is exactly a martingale
// too. Every kind leans alike. A leap from near 0 or 1 is therefore no likelier to be a stray print than any other.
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
inline constexpr double kLevelFloor = 0.04;     ///< Added to 4 p (1 - p).
inline constexpr double kHeaviestVolume = 1e4;  ///< Relative to the mean.
inline constexpr double kUnbounded = 1e9;       ///< In log-odds.
inline constexpr double kTellingSurprise = 2;
inline constexpr double kMemory = 100;      ///< The most readings that a running mean spans.
inline constexpr double kWholeMove = 0.02;  ///< A move this large is a new reading even with no trade reported.

/// A reading beside what is usual for its market. Volume and time count only relative to the market's own means, so
/// their units do not matter.
template <class T>
struct Context {
  T mean_gap, trades, mean_volume;  ///< With this reading counted.
  T log2_volume;                    ///< Relative to the mean.
  T log2_gap, log2_level;
  T below, above;         ///< How far the quote lets the fair log-odds lie from the reading.
  T time_factor;          ///< By which the time since the last reading multiplies lasting variance.
  T odds_of_less_likely;  ///< exp(-|fair log-odds|)
  T level;                ///< 4 p (1 - p) at the fair price.
  T level_factor;         ///< The market's scale at this price, over that at one half.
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
  now.log2_gap = log_2(gap);
  now.time_factor = exp_2(venue.time_exponent * now.log2_gap);

  now.trades = if_above(bar.volume, zero, smaller(state.trades + one, T(kMemory)), state.trades);
  now.mean_volume =
      state.mean_volume + if_above(bar.volume, zero, bar.volume - state.mean_volume, zero) / larger(now.trades, one);
  const T volume = if_above(smaller(state.mean_volume, bar.volume + one), zero,
                            smaller(bar.volume / larger(state.mean_volume, T(1e-30)), T(kHeaviestVolume)), one);
  now.log2_volume = log_2((volume + T(0.02)) * T(1 / 1.02));

  const auto room = [&](const T& ratio) {
    return if_above(ratio, T(1e-30), log_2(larger(ratio, T(1e-30))) * T(-kLn2), T(kUnbounded));
  };
  now.below = room(bar.bid_ratio);
  now.above = room(bar.ask_ratio);

  now.odds_of_less_likely = exp_2(smaller(magnitude(state.origin + state.fair()), T(30.0)) * T(-kLog2E));
  now.level = T(4.0) * now.odds_of_less_likely / square(one + now.odds_of_less_likely) + T(kLevelFloor);
  now.log2_level = log_2(now.level);
  now.level_factor = exp_2(-venue.level_exponent * now.log2_level);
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

  // The market's noise ratio under this quote. Noise is a larger part near 0 and 1, and a smaller in a bar of many
  // trades.
  const T log2_ratio = venue.log2_noise_ratio + state.log_noise * T(kLog2E) + venue.log2_quote_noise * bar.quoted;
  const T ratio = exp_2(log2_ratio - venue.noise_by_level * now.log2_level - venue.noise_by_volume * now.log2_volume);
  const T share = now.scale_square / (one + ratio);
  const T lasting = share * now.time_factor;
  const T passing = share * ratio;
  // The mid of a wide quote says more than the width suggests, but that of an empty book says nothing.
  const T spread = bar.spread * (venue.spread_scale + (one - venue.spread_scale) * square(bar.spread));
  // An error uniform over w in price has variance (4 w / level)^2 / 12 in log-odds. A tight quote's mid is finer than
  // the tick.
  const T rounding =
      (square(venue.tick) * (one - T(0.9) * bar.quoted) + square(spread)) * T(16.0 / 12) / square(now.level);
  const T noise = rounding + square(venue.print_scale) * passing;
  const T calm = square(venue.calm_scale) * lasting;
  // A jump and a stray print have one law, so that the fair price rises with the print however far it goes.
  const T shock = square(venue.least_shock) + square(venue.shock_scale) * now.scale_square * now.time_factor;

  const auto define = [&](Kind kind, const T& odds, const StateVector<T>& added, const T& in_print) {
    next.odds[kind] = odds;
    next.added[kind] = added;
    next.noise[kind] = in_print;
  };
  const T step = exp_2(venue.step_by_volume * now.log2_volume);
  const T push = exp_2(venue.pressure_by_volume * now.log2_volume + venue.pressure_by_noise * log2_ratio);
  const T log2_jump = venue.jump_by_volume * now.log2_volume;
  const T stray = exp_2(log2_jump - venue.volume_trust * now.log2_volume + venue.stray_by_noise * log2_ratio -
                        venue.stray_by_gap * now.log2_gap);
  define(kCalm, one, {calm, zero}, noise);
  define(kStep, venue.step_odds * step, {square(venue.step_scale) * lasting, zero}, noise);
  define(kPush, venue.pressure_odds * push, {calm, square(venue.pressure_scale) * passing}, noise);
  define(kJump, venue.jump_odds * exp_2(log2_jump), {shock, zero}, noise);
  // No print that the quote admits can be farther from the fair price than the quote is wide.
  define(kStray, venue.stray_odds * stray, {calm, zero}, noise + smaller(shock, square(now.below + now.above)));
  return next;
}

/// A Kalman update for each kind, and the kinds' probabilities.
template <class T>
struct KalmanUpdates {
  ByKind<T> probability;
  T size_density;
  Prediction<T>& law;  ///< The prediction, which now allows for the size of the surprise.
  T odds;              ///< exp(-|surprise|)
  ByKind<StateVector<T>> gain;
  StateVector<T> mean_gain;

  KalmanUpdates(const FilterSettings<T>& venue, Prediction<T>& next, const T& surprise)
      : law(next), odds(exp_2(smaller(magnitude(surprise), T(40.0)) * T(-kLog2E))) {
    // The price that a surprise points to hardly moves past this size. If its gain still fell there, the fair price
    // would fall as the print rose.
    const T telling = smaller(square(surprise), T(kTellingSurprise * kTellingSurprise));
    ByKind<T> weight;
    for_each_index<kKinds>([&](std::size_t k) {
      const T precision = T(1.0) / next.variance(k);
      const T height = next.odds[k] * root(precision);
      // The Student-t densities with 7 and 5 degrees of freedom.
      const auto student = [&](const T& size_square) {
        const T base = T(1.0) + smaller(size_square * precision, T(1e8)) * T(1.0 / degrees_of_freedom(k));
        return height * (k < kJump ? T(0.3849914508) / square(square(base)) : T(0.3796066898) / (base * square(base)));
      };
      probability[k] = student(square(surprise));
      weight[k] = student(telling);
    });
    const T total = next.sum(probability);
    const T per_total = T(1.0) / total;
    for_each_index<kKinds>([&](std::size_t k) { probability[k] = probability[k] * per_total; });
    size_density = total / next.total_odds();

    // A Student-t shock is a Gaussian whose variance is random, and a large surprise shows it to have been large.
    const T per_freedom(1.0 / (degrees_of_freedom(kJump) + 1));
    law.added[kJump][kFair] = law.added[kJump][kFair] + square(surprise) * per_freedom;
    law.noise[kStray] = law.noise[kStray] + telling * per_freedom;
    for_each_index<kKinds>([&](std::size_t k) {
      const T precision = T(1.0) / law.variance(k);
      for_each_index<kComponents>([&](std::size_t i) { gain[k][i] = law.with_reading(k, i) * precision; });
    });
    // A stray print still shows the direction of an ordinary step, as in Huber's estimator. Without that, a move that
    // was large enough to be doubted would count for less than a smaller one.
    const T reach = square(venue.stray_reach) * next.variance(kStep);
    const T least_gain = gain[kStep][kFair] * root(reach / (reach + square(T(1.0) - odds)));
    gain[kStray][kFair] = larger(gain[kStray][kFair], least_gain);

    for_each_index<kComponents>(
        [&](std::size_t i) { mean_gain[i] = expected([&](std::size_t k) { return gain[k][i]; }); });
    const T total_weight = next.sum(weight);
    for_each_index<kKinds>([&](std::size_t k) { weight[k] = weight[k] * gain[k][kFair]; });
    mean_gain[kFair] = next.sum(weight) / total_weight;
  }

  template <class OfKind>
  [[nodiscard]] T expected(const OfKind& of_kind) const {
    ByKind<T> terms;
    for_each_index<kKinds>([&](std::size_t k) { terms[k] = probability[k] * of_kind(k); });
    return Prediction<T>::sum(terms);
  }
};

/// The kinds as one Gaussian, by matching moments. The fair log-odds are left for FairMove.
template <class T>
void collapse(const KalmanUpdates<T>& kinds, const T& surprise, FilterState<T>& state) {
  const StateVector<T>& gain = kinds.mean_gain;
  const Prediction<T>& next = kinds.law;
  Gaussian<T>& after = state.belief;
  for_each_index<kComponents>([&](std::size_t i) {
    if (i != kFair) after.mean[i] = next.faded.mean[i] + gain[i] * surprise;
  });
  for_each_pair([&](std::size_t i, std::size_t j) {
    const T within_kinds = kinds.expected([&](std::size_t k) {
      const T prior = i == j ? next.faded.covariance(i, i) + next.added[k][i] : next.faded.covariance(i, j);
      return prior - kinds.gain[k][j] * next.with_reading(k, i);
    });
    const T between_kinds = square(surprise) * kinds.expected([&](std::size_t k) {
      return (kinds.gain[k][i] - gain[i]) * (kinds.gain[k][j] - gain[j]);
    });
    after.covariance(i, j) = within_kinds + between_kinds;
    if (i == kFair) state.doubt = between_kinds;
  });
  // Rounding must not take the covariance matrix out of the positive definite ones.
  const T fair_variance = after.covariance(kFair, kFair) = larger(after.covariance(kFair, kFair), T(1e-10));
  for_each_index<kComponents - 1>([&](std::size_t other) {
    const T variance = after.covariance(other + 1, other + 1) = larger(after.covariance(other + 1, other + 1), T(0.0));
    const T most = root(variance * fair_variance);
    T& covariance = after.covariance(other + 1, kFair);
    covariance = larger(smaller(covariance, most), -most);
  });
}

/// The move from p to p + gain (q - p), in log-odds.
template <class T>
struct FairMove {
  T move;
  T log_density_ratio;  ///< The mean of the surprise's log densities under the two outcomes, less that of its size.

  FairMove(const Context<T>& now, const T& log_odds, const T& surprise, const T& odds, const T& any_gain) {
    const T zero(0.0);
    const T one(1.0);
    const T gain = within(any_gain, 0, 1);
    // q over p, for the outcome that the surprise points toward, is 1 / lean. For the other outcome it is odds / lean.
    const T toward =
        if_above(log_odds * surprise, zero, one, now.odds_of_less_likely) / (one + now.odds_of_less_likely);
    const T against =
        if_above(log_odds * surprise, zero, now.odds_of_less_likely, one) / (one + now.odds_of_less_likely);
    const T kept = (one - gain) * (toward + against * odds);
    const T rise = kept + gain;
    const T distance = if_above(magnitude(surprise), zero, log_2(rise / (kept + gain * odds)) * T(kLn2), zero);
    move = if_above(surprise, zero, distance, -distance);
    log_density_ratio = log_2(T(2.0) * rise / (one + odds)) * T(kLn2) - T(0.5) * distance;
  }
};

/// A quote is an offer to trade, so the fair price lies within it: pressure and noise together have bounded support.
/// Their posterior mean follows the Kalman filter's over the first half of the room that the quote leaves, and then
/// levels off toward the bound, as it does under any such law (Masreliez 1975). So does their variance.
template <class T>
void confine_to_quote(const Context<T>& now, FilterState<T>& state) {
  Gaussian<T>& belief = state.belief;
  const T passing = state.reading - state.fair();
  const T half = T(0.5) * if_above(passing, T(0.0), now.below, now.above);
  const T excess = larger(magnitude(passing) - half, T(0.0));
  const T cut = square(excess) / (half + excess + T(1e-20));
  const T share = cut / (magnitude(passing) + T(1e-20));
  belief.mean[kFair] = belief.mean[kFair] + share * passing;
  for_each_index<kComponents - 1>(
      [&](std::size_t other) { belief.mean[other + 1] = belief.mean[other + 1] * (T(1.0) - share); });

  const T kept = smaller((T(0.25) * square(now.below + now.above) + T(1e-4)) / state.variance(kFair), T(1.0));
  for_each_pair([&](std::size_t i, std::size_t j) { belief.covariance(i, j) = kept * belief.covariance(i, j); });
  state.doubt = kept * state.doubt;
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
  state.latest_news = larger(smaller(square(move), T(100.0)), venue.news_memory * state.latest_news);

  const T scaled = surprise / root(square(surprise) + T(1.2) * now.scale_square + next.noise[kCalm]);
  const T rate = venue.noise_rate / (one + venue.noise_rate_decay * state.count);
  state.log_noise =
      within(state.log_noise - rate * (scaled * state.last_surprise + venue.noise_pull * state.log_noise), -8, 8);
  state.last_surprise = scaled;

  state.count = smaller(state.count + one, T(kMemory));
  state.mean_gap = now.mean_gap;
  state.elapsed = T(0.0);
}

/// Takes one reading into `state`.
template <class T>
Update<T> update(const FilterSettings<T>& venue, FilterState<T>& state, const Reading<T>& bar) {
  const T reading = bar.log_odds + log_2(bar.odds) * T(kLn2);
  Prediction<T> next = predict(venue, state, bar);
  const T surprise = reading - next.mean();
  const KalmanUpdates<T> kinds(venue, next, surprise);
  const FairMove<T> fair(next.context, state.origin + state.fair(), surprise, kinds.odds, kinds.mean_gain[kFair]);

  // A bar that may only repeat the last reading moves the state in proportion, which keeps it continuous in the price.
  const T fresh = smaller(bar.fresh + magnitude(reading - state.reading) * T(1 / kWholeMove), T(1.0));
  state.reading = reading;
  state.elapsed = state.elapsed + bar.elapsed;
  state.trades = next.context.trades;
  state.mean_volume = next.context.mean_volume;
  FilterState<T> after = state;
  collapse(kinds, surprise, after);
  after.belief.mean[kFair] = state.fair() + fair.move;
  adapt(venue, next, surprise, fair.move, after);
  state = make_record<FilterState, T>(
      [&](std::size_t i) { return member(state, i) + fresh * (member(after, i) - member(state, i)); });
  confine_to_quote(next.context, state);
  const T log_size_density = log_2(kinds.size_density) * T(kLn2);
  return {fresh * (log_size_density + fair.log_density_ratio), fresh * log_size_density, kinds.probability};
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
