#include "inference/method.hpp"

namespace pmbip::detail {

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
