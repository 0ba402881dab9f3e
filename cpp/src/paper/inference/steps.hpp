// A coordinate of which the likelihood is a step function has no gradient. It is handled by quadrature instead.
#pragma once

#include <functional>

#include "paper/inference/columns.hpp"

namespace pmbip::detail {

/// The posterior of one coordinate z whose prior is N(0, 1).
struct StepPosterior {
  double log_mass;  ///< The log of the likelihood's mean under the prior.
  double mean, variance;
  double mode;
  double log_height;  ///< The log-likelihood less z^2 / 2, at the mode.
};

/// The midpoint rule over the prior's quantiles. The heaviest cells are cut in three, up to `refinements` times, until
/// none holds much of the mass. `log_likelihood` takes several values of z.
StepPosterior integrate_step(const std::function<VectorXd(const VectorXd&)>& log_likelihood, int refinements = 6);

}  // namespace pmbip::detail
