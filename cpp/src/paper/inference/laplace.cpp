// method="laplace": the sum of Laplace's formula over the modes, checked by importance sampling.
#include <cmath>

#include "paper/inference/correction.hpp"
#include "paper/inference/modes.hpp"

namespace pmbip::detail {

// The formula has no Monte Carlo error to speak of, but it is biased. So its error figure is the root mean
// square distance from the truth, as the importance-sampling estimate and its own error place the truth.
Marginals laplace(const Problem& problem, Sample* sample) {
  const std::array modes{find_modes(problem, 0, random_starts(problem, 0)),
                         find_modes(problem, 1, random_starts(problem, 1))};
  Clusters clusters;
  for (const int y : {0, 1}) modes[y].append_clusters(clusters[y]);
  Marginals result = correct(problem, std::move(clusters), sample);

  std::array<double, 2> bias{};
  for (const int y : {0, 1}) {
    bias[y] = modes[y].log_m - result.log_m[y];
    result.log_m[y] = modes[y].log_m;
    result.log_m_se[y] = std::hypot(bias[y], result.log_m_se[y]);
    result.evaluations += modes[y].evaluations;
  }
  result.log_bf_se = std::hypot(bias[1] - bias[0], result.log_bf_se);
  if (!(result.log_bf_se <= kTolerableError * problem.options.tol)) result.status |= Doubt::unreliable;
  return result;
}

}  // namespace pmbip::detail
