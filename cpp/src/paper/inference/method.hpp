// What every inference method takes and gives. A method is one function from a Problem to Marginals.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "paper/inference/target.hpp"
#include "paper/inference/tuning.hpp"
#include "paper/kernel/sampler_kernels.hpp"
#include "pmbip/options.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// The target has at least one observation and one dimension.
struct Problem {
  const Target& target;
  const Options& options;
  std::uint64_t seed;
  Team& team;
  Tuning tuning{};
  /// By hypothesis, points near which modes are suspected. If there are any, "auto" searches from them.
  std::array<Draws, 2> suspected_modes{};
};

/// Points in the samplers' space that stand for one hypothesis's posterior.
struct WeightedDraws {
  Draws points;
  std::vector<float> weights;  ///< One for each of points.size(); they sum to 1.
  /// What dependence among the draws, as after resampling, adds to the variance of a mean, over that of one draw.
  double dependence = 0;

  /// The number of independent draws that these are worth.
  [[nodiscard]] double effective_size() const;
};
using Sample = std::array<WeightedDraws, 2>;  ///< By hypothesis.

struct Marginals {
  std::array<double, 2> log_m{};  ///< By hypothesis, as are the next two.
  std::array<double, 2> log_m_se{};
  std::array<double, 2> elbo{};
  double log_bf_se = 0;
  double pareto_k = 0;
  std::uint64_t evaluations = 0;
  unsigned status = 0;
  double effective_size = 0;  ///< Of the draws, under the hypothesis that has less.
};

// Each also fills `sample`, unless that is null.
Marginals adaptive_importance(const Problem& problem, Sample* sample);
Marginals sequential_monte_carlo(const Problem& problem, Sample* sample);
Marginals laplace(const Problem& problem, Sample* sample);
Marginals variational(const Problem& problem, Sample* sample);

/// Runs the one that options.method names.
Marginals run_method(const Problem& problem, Sample* sample);

}  // namespace pmbip::detail
