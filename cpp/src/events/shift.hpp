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

/// A contract that takes part in a shift.
struct Shifted {
  double log_odds = 0;
  double weight = 1;
  double least = -HUGE_VAL, most = HUGE_VAL;  ///< It all but stops at these log-odds.
  double probability = 0;
};

/// Adds s * weight to each contract's log-odds, with s such that the probabilities sum to `total`. Past its bound a
/// contract moves at a tiny share of that rate, so bounds give way only if the total cannot be met within them.
/// Halley's method finds s. A step that would leave the range known for s gives way to bisection.
inline void shift_to_total(std::span<Shifted> contracts, double total) {
  constexpr double kPastBound = 1e-4;
  const double even = logit(total / static_cast<double>(contracts.size()));
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  const auto at = [](const Shifted& one, double shift) {
    const double free = one.log_odds + shift * one.weight;
    const double held = std::clamp(free, one.least, one.most);
    return std::pair(held + kPastBound * (free - held), free == held ? one.weight : kPastBound * one.weight);
  };
  for (const Shifted& one : contracts) {
    const double held = std::clamp(even, one.least, one.most);
    const double to_even = (held + (even - held) / kPastBound - one.log_odds) / one.weight;
    low = std::min(low, to_even);
    high = std::max(high, to_even);
  }
  double shift = std::clamp(0.0, low, high);
  for (int round = 0; round < 300; ++round) {
    double excess = -total;
    double slope = 0;
    double bend = 0;
    for (Shifted& one : contracts) {
      const auto [log_odds, rate] = at(one, shift);
      const double p = one.probability = sigmoid(log_odds);
      excess += p;
      slope += rate * p * (1 - p);
      bend += rate * rate * p * (1 - p) * (0.5 - p);
    }
    (excess > 0 ? high : low) = shift;
    const double step = shift - excess * slope / (slope * slope - excess * bend);
    // The range can span many orders of magnitude, so it is halved on a scale that is logarithmic far from 0.
    const double middle = step > low && step < high ? step : std::sinh(0.5 * (std::asinh(low) + std::asinh(high)));
    if (std::abs(excess) < 1e-13 || !(middle > low && middle < high)) break;
    shift = middle;
  }
  for (Shifted& one : contracts) one.log_odds = at(one, shift).first;
}

}  // namespace pmbip::detail
