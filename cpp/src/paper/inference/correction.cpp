#include "paper/inference/correction.hpp"

#include <algorithm>
#include <utility>

#include "paper/inference/adaptive.hpp"

namespace pmbip::detail {
namespace {

/// The budget, in the least rounds.
constexpr double kRounds = 18;
/// Of the covariances: both approximations are too narrow.
constexpr double kInflation = 2;
constexpr double kLeastEffectiveSize = 100;

}  // namespace

Marginals correct(const Problem& problem, Clusters clusters, Sample* sample) {
  for (std::vector<Cluster>& side : clusters) {
    for (Cluster& cluster : side) {
      for (double& entry : cluster.covariance) entry *= kInflation;
    }
  }
  const AdaptiveProposal proposal(problem, std::move(clusters));
  Marginals result =
      sample_in_rounds(problem, proposal, static_cast<std::size_t>(kRounds * proposal.least_round()), sample);
  // A standard error of log m is about 1 / sqrt(the effective size).
  const double worst = std::ranges::max(result.log_m_se);
  result.status &= ~unsigned{Doubt::budget};  // The caller judges the error against its own limit.
  if (!(worst * worst * kLeastEffectiveSize < 1)) result.status |= Doubt::unreliable;
  return result;
}

}  // namespace pmbip::detail
