// Importance sampling from an approximate posterior: the correction of Remark 5.1, and Laplace's check.
#pragma once

#include <vector>

#include "inference/method.hpp"
#include "inference/proposal.hpp"

namespace pmbip::detail {

/// Estimates both marginal likelihoods from a heavy-tailed mixture that starts at the clusters. Sets
/// Doubt::unreliable if the weights are too uneven to support the estimate.
Marginals correct(const Problem& problem, std::vector<Cluster> clusters, Sample* sample);

/// An approximation is unreliable once the error figure of its log_bf passes this many times Options::tol.
inline constexpr double kTolerableError = 4;

}  // namespace pmbip::detail
