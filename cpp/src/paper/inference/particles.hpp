// The particles of Algorithm 1 under one hypothesis. smc.hpp runs them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "paper/inference/method.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

inline constexpr double kResamplingShare = 0.5;

/// The whole state, in plain numbers.
struct Particles {
  /// What grows with neither the particles nor the observations.
  struct Counters {
    Random random;
    std::uint64_t observations = 0;
    std::uint64_t evaluations = 0;
    std::uint64_t rejuvenations = 0;
    std::uint64_t unmixed = 0;  ///< Rejuvenations that ran out of moves before they had mixed.
    double log_m = 0;
    double settled_log_m = 0;     ///< At the last resampling.
    double settled_variance = 0;  ///< The part of log m's variance that `ancestors` does not show.
    double step_size = 1;         ///< Of the MCMC moves: the share of coordinates moved times the squared step.
  };

  Counters counters;
  int hypothesis = 0;
  Draws points;
  Draws theta;
  std::vector<double> log_likelihood;  ///< Of the observations up to the last resampling.
  std::vector<double> log_weight;      ///< The log-likelihood of the observations since.
  /// For each of the last few resamplings, oldest first, the particle that each one descends from.
  std::vector<std::uint32_t> ancestors;

  Particles() = default;
  Particles(const Target& target, int given_hypothesis, std::size_t count, std::uint64_t seed);

  /// Takes the next observation, given in row `row` its log density under each particle. Returns the effective share of
  /// the weights. Under kResamplingShare the particles were resampled and moved, which voids the other rows.
  double take(const Target& target, const Draws& log_densities, std::size_t row, Team& team);
  /// Starts again from another estimate of the same posterior and its log m.
  void restart(const Target& target, const WeightedDraws& draws, double log_m, double log_m_se, Team& team);

  [[nodiscard]] double log_m_variance() const;
  [[nodiscard]] WeightedDraws draws() const;
};

}  // namespace pmbip::detail
