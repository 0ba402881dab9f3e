// The information that a volume design is expected to give (Lemma 4.1). The realised gain (19) is in infer.hpp.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "pmbip/infer.hpp"

namespace pmbip {

struct VolumeDesign {
  std::span<const double> volume;  ///< One for each period.
  double outcome_prior = 0.5;      ///< P(Y = 1), and the first price.
};

/// In nats.
struct ExpectedGain {
  double gain = 0;
  double gain_se = 0;
  double prior_entropy = 0;  ///< The most that any design can give.
};

/// Simulates `n_simulations` histories from the prior for each design, half under each outcome. All designs meet the
/// same parameters and random numbers, so the difference between two is more precise than either.
std::vector<ExpectedGain> expected_information_gain(const Model& model, std::span<const VolumeDesign> designs,
                                                    std::size_t n_simulations, const Options& options = {},
                                                    const Execution& execution = {});

/// The same for the design that each market had: its prior, its first price and its periods' volumes.
std::vector<ExpectedGain> expected_information_gain(const Model& model, std::span<const History> histories,
                                                    std::size_t n_simulations, const Options& options = {},
                                                    const Execution& execution = {});

}  // namespace pmbip
