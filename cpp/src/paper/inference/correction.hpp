// Importance sampling from an approximate posterior: the correction of Remark 5.1, and Laplace's check.
#pragma once

#include "paper/inference/method.hpp"
#include "paper/inference/proposal.hpp"

namespace pmbip::detail {

/// Estimates both marginal likelihoods by rounds of sampling that start at the clusters, on a small budget. Sets
/// Doubt::unreliable if the weights are too uneven to support the estimate.
Marginals correct(const Problem& problem, Clusters clusters, Sample* sample);

/// An approximation is unreliable once the error figure of its log_bf passes this many times Options::tol.
inline constexpr double kTolerableError = 4;

}  // namespace pmbip::detail
