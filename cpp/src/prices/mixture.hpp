// From the four regressions to the mixture for a later price, for any number type.
#pragma once

#include <array>

#include "simd/number.hpp"

namespace pmbip::detail {

/// What the regressions give, as logarithms.
enum Predictor : unsigned char {
  kMoveOdds,    ///< The odds of a move against no change.
  kReturnOdds,  ///< The odds of a return to the price before the last move, against no change.
  kScale,       ///< Of an ordinary move, in probits.
  kJumpOdds,    ///< The odds of a jump against an ordinary move. A small move is as likely as an ordinary one.
  kPredictors
};

/// A price whose probit is normal with the mean z sqrt(1 + s^2) and the deviation s has the mean Phi(z), whatever s is.
/// As s grows, it tends to an outcome with that probability. Here Phi(z) is the fair price.
template <class T>
struct PriceMixture {
  static constexpr std::array<double, 3> kRelativeScales{0.46, 1.0, 4.0};
  /// The odds of a jump lie between this and 1 more. Without these bounds a fit may let jumps stand in for ordinary
  /// moves, which leaves no heavy tail.
  static constexpr double kLeastJumpOdds = 0.05;
  /// The fair price is itself in doubt, so this share of the squared gap to it is added to each move's variance.
  static constexpr double kGapVariance = 0.5;

  T stays, returns;
  std::array<T, 3> weight, centre, scale;

  /// `can_return` is 1 if the price has moved before, or else 0.
  PriceMixture(const std::array<T, kPredictors>& predictors, const T& fair_probit, const T& gap_to_fair,
               const T& can_return) {
    const auto exponential = [&](Predictor which, double bound) {
      return exp_2(within(predictors[which], -bound, bound) * kLog2E);
    };
    const T one(1.0);
    const T move_odds = exponential(kMoveOdds, 30);
    const T return_odds = exponential(kReturnOdds, 25) * can_return;
    const T jump_odds = one / (one + one / exponential(kJumpOdds, 10)) + kLeastJumpOdds;
    stays = one / (one + move_odds + return_odds);
    returns = stays * return_odds;
    const T ordinary = stays * move_odds / (jump_odds + 2.0);
    weight = {ordinary, ordinary, ordinary * jump_odds};
    const T ordinary_scale = exponential(kScale, 9);
    for (std::size_t k = 0; k < scale.size(); ++k) {
      const T variance = square(ordinary_scale * kRelativeScales[k]) + square(gap_to_fair) * kGapVariance;
      scale[k] = exp_2(log_2(variance) * 0.5);
      centre[k] = fair_probit * exp_2(log_2(one + variance) * 0.5);
    }
  }
};

}  // namespace pmbip::detail
