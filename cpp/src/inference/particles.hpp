// Algorithm 1 for one outcome, fed as the observations come. The batch method, the path and the stream all run this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "inference/method.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

/// The whole state, in plain numbers. It does not depend on how the observations were divided among calls.
struct Particles {
  /// What grows with neither the particles nor the observations.
  struct Tally {
    Random random;
    std::uint64_t observations = 0;
    std::uint64_t evaluations = 0;
    std::uint64_t rejuvenations = 0;
    std::uint64_t stalls = 0;  ///< Rejuvenations that ran out of moves before they had mixed.
    double log_m = 0;
    double settled_log_m = 0;     ///< At the last resampling.
    double settled_variance = 0;  ///< Of that.
    double jump = 1;  ///< The size of the MCMC moves: the share of coordinates moved times the squared step.
  };

  Tally tally;
  int outcome = 0;
  Draws points;
  Draws theta;
  std::vector<double> log_likelihood;  ///< Of the observations up to the last resampling.
  std::vector<double> log_weight;      ///< The log-likelihood of the observations since.
  /// For each of the last few resamplings, oldest first, the particle that each one descends from.
  std::vector<std::uint32_t> ancestors;

  Particles() = default;
  Particles(const Target& target, int given_outcome, std::size_t count, std::uint64_t seed);

  /// Takes those of the target's observations that are new. Writes log m after each to `path`, if
  /// given.
  void advance(const Target& target, Team& team, double* path = nullptr);
  /// A mode that early observations spoke against has no particle left, and no move finds it when later observations
  /// favour it. So an optimiser looks for one in the target, all of whose observations they must have taken. If it
  /// succeeds, the particles start again from "auto".
  void recover_lost_modes(const Target& target, Team& team);

  [[nodiscard]] double log_m_variance() const;
  [[nodiscard]] WeightedDraws draws() const;
};

/// The two runs are independent, so their variances add.
Marginals combine(const std::array<Particles, 2>& by_outcome);

}  // namespace pmbip::detail
