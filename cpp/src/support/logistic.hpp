// Probabilities and their log-odds. The way back, `sigmoid`, is public.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace pmbip::detail {

inline double logit(double probability) { return std::log(probability / (1 - probability)); }

/// log P(Y = y), by outcome.
inline std::array<double, 2> log_probabilities(double log_odds) {
  const double tail = std::log1p(std::exp(-std::abs(log_odds)));
  return {std::min(-log_odds, 0.0) - tail, std::min(log_odds, 0.0) - tail};
}

}  // namespace pmbip::detail
