#include "diagnostics/stability/summary.hpp"

#include <algorithm>
#include <cmath>

namespace pmbip::detail {

Stability summarise(std::span<const Sensitivity> periods) {
  Stability result;
  for (const Sensitivity& period : periods) {
    result.move_sensitivity = std::max(result.move_sensitivity, std::abs(period.by_move));
    result.noise_sensitivity += period.by_move * period.by_move;
    result.price_sensitivity += period.by_price * period.by_price;
    result.volume_sensitivity = std::max(result.volume_sensitivity, std::abs(period.volume * period.by_volume));
    result.largest_influence = std::max(result.largest_influence, std::abs(period.influence));
    // In this order a NaN is kept.
    result.largest_print_influence = std::max(std::abs(period.print_influence), result.largest_print_influence);
  }
  result.noise_sensitivity = std::sqrt(result.noise_sensitivity);
  result.price_sensitivity = std::sqrt(result.price_sensitivity);
  return result;
}

Comparison observe(const Evidence& evidence, const Shift& shift) {
  Comparison comparison = kInvalidComparison;
  comparison.log_bf = evidence.log_bf;
  comparison.posterior = evidence.posterior;
  comparison.change = shift.change;
  comparison.change_se = shift.se;
  comparison.posterior_change = sigmoid(evidence.posterior_log_odds + shift.change) - evidence.posterior;
  comparison.posterior_bound = std::abs(shift.change) / 4;
  comparison.status = evidence.status | shift.status;
  return comparison;
}

void add_share(Comparison& mean, const Comparison& one, double share) {
  for (const auto member :
       {&Comparison::change, &Comparison::change_se, &Comparison::posterior_change, &Comparison::posterior_bound}) {
    mean.*member += share * std::abs(one.*member);
  }
  mean.status |= one.status;
}

}  // namespace pmbip::detail
