#include "paper/inference/method.hpp"

#include "paper/inference/weights.hpp"

namespace pmbip::detail {

double WeightedDraws::effective_size() const { return 1 / (1 / detail::effective_size(weights) + dependence); }

Marginals run_method(const Problem& problem, Sample* sample) {
  switch (problem.options.method) {
    case Method::automatic:
      return adaptive_importance(problem, sample);
    case Method::smc:
      return sequential_monte_carlo(problem, sample);
    case Method::laplace:
      return laplace(problem, sample);
    case Method::vi:
      break;
  }
  return variational(problem, sample);
}

}  // namespace pmbip::detail
