// Exclusive contracts' total: whether it is plausible, and the shift in log-odds that brings it to a given one.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "pmbip/history.hpp"
#include "support/logistic.hpp"

namespace pmbip::detail {

/// What a price may be off by: a few ticks, which add up over a field of long shots.
inline constexpr double kTicks = 0.03;

/// Whether the prices sum to too much for at most one of the contracts to pay.
template <class Contracts, class PriceOf>
bool is_overfull(const Contracts& contracts, const PriceOf& price_of) {
  constexpr double kLargestBook = 1.4;
  double least = 0;
  for (const auto& contract : contracts) least += std::max(std::invoke(price_of, contract) - kTicks, 0.0);
  return least > kLargestBook;
}

/// Adds s * weights[i] to each log_odds[i], with s such that the probabilities sum to `total`, and sets
/// `probabilities`. Halley's method finds s. A step that would leave the bounds known for s gives way to bisection.
inline void shift_to_total(std::span<double> log_odds, std::span<const double> weights, double total,
                           std::span<double> probabilities) {
  const double even = logit(total / static_cast<double>(log_odds.size()));
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (std::size_t i = 0; i < log_odds.size(); ++i) {
    low = std::min(low, (even - log_odds[i]) / weights[i]);
    high = std::max(high, (even - log_odds[i]) / weights[i]);
  }
  double shift = std::clamp(0.0, low, high);
  for (int round = 0; round < 200; ++round) {
    double excess = -total;
    double slope = 0;
    double bend = 0;
    for (std::size_t i = 0; i < log_odds.size(); ++i) {
      const double p = probabilities[i] = sigmoid(log_odds[i] + shift * weights[i]);
      excess += p;
      slope += weights[i] * p * (1 - p);
      bend += weights[i] * weights[i] * p * (1 - p) * (0.5 - p);
    }
    (excess > 0 ? high : low) = shift;
    const double step = shift - excess * slope / (slope * slope - excess * bend);
    const double next = step > low && step < high ? step : 0.5 * (low + high);
    if (std::abs(excess) < 1e-13 || next == shift) break;
    shift = next;
  }
  for (std::size_t i = 0; i < log_odds.size(); ++i) log_odds[i] += shift * weights[i];
}

}  // namespace pmbip::detail
