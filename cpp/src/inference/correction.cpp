#include "inference/correction.hpp"

#include <algorithm>
#include <utility>

#include "inference/adaptive.hpp"

namespace pmbip::detail {
namespace {

/// The budget, in the pilot's least rounds.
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
  const Pilot pilot(std::move(clusters), problem.target.observations());
  Marginals result = sample_in_rounds(problem, pilot, static_cast<std::size_t>(kRounds * pilot.least_round()), sample);
  // A standard error of log m is about 1 / sqrt(the effective size).
  const double worst = std::ranges::max(result.log_m_se);
  result.status = worst * worst * kLeastEffectiveSize < 1 ? 0 : Doubt::unreliable;
  return result;
}

}  // namespace pmbip::detail
