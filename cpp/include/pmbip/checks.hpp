// Predictive checks: whether histories look like what a model would produce. docs/moves.md gives the method.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "pmbip/forecaster.hpp"

namespace pmbip {

inline constexpr std::size_t kRankBins = 20;

struct Check {
  double observed = kUnknown, expected = kUnknown;
  double p_value = 1;
  /// False if the departure is both significant, at the level over the number of checks, and large enough to matter: a
  /// gap of 0.05, a correlation of 0.1, or a share that is out by a factor of 2.
  bool fits = true;
};

struct CheckTable {
  /// A period's rank is the probability, under the model's law for it, of a move nearer to that law's median. If the
  /// model is right, ranks are independent and uniform: the probability integral transform of the surprise's size.
  enum Kind : unsigned char {
    kUniformity,  ///< The largest gap between the ranks' distribution function and the uniform one.
    kTails,       ///< The share of ranks above 0.99.
    kDirection,   ///< The correlation of each signed rank with the one before.
    kClustering,  ///< The correlation of each rank with the one before.
    kReversals,   ///< The share of moves that the next period undoes, to the tick.
    kChecks
  };

  std::size_t n_periods = 0;  ///< That were checked. Those that start within 2 points of 0 or 1 are not.
  std::array<Check, kChecks> checks{};
  std::array<double, kRankBins> rank_counts{};
};

struct ModelCheck {
  CheckTable set;
  std::vector<CheckTable> markets;
};

/// A model that reads the fair price is checked by its price forecast for each next bar. Any other is checked by its
/// types' mixture, with the outcome and the parameters integrated over their posterior given the earlier periods, by
/// options.n_particles particles.
ModelCheck check_model(const Model& model, std::span<const History> histories, double level = 0.01,
                       const Options& options = {}, const Execution& execution = {});
/// With the price forecast that a fit has learnt.
ModelCheck check_model(const Forecaster& forecaster, std::span<const History> histories, double level = 0.01,
                       const Execution& execution = {});

}  // namespace pmbip
