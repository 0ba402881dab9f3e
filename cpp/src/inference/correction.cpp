#include "inference/correction.hpp"

#include <algorithm>
#include <cmath>

#include "inference/importance.hpp"
#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// The size of a round.
constexpr std::size_t kDrawsPerDimension = 160;
/// Rounds that only refit the mixture. An approximation taken as it is keeps about 1% of its draws.
constexpr int kPilots = 3;
constexpr int kMostRounds = 6;
/// Of the first mixture's covariances: both approximations are too narrow.
constexpr double kFirstInflation = 2.5;
constexpr int kHalfDegrees = 4;
constexpr double kLeastEffectiveSize = 100;

/// The clusters as Student-t laws, with a broad one behind them that keeps the weights bounded.
std::vector<Source> defended(std::span<const Cluster> clusters, double inflation) {
  std::vector<Source> sources;
  double total = 0;
  for (const Cluster& cluster : clusters) {
    sources.push_back({cluster, kHalfDegrees, inflation});
    total += sources.back().cluster.weight = std::sqrt(cluster.weight);  // light modes get more than their share
  }
  sources.push_back({merged(clusters), 2, 1.5 * inflation});
  sources.back().cluster.weight = 0.15 * total;
  return sources;
}

/// Both outcomes' weights, each clipped so that its `top` largest are equal. That keeps a fit to them from
/// collapsing onto a few draws (Koblents and Miguez 2015).
std::vector<float> clipped(const std::array<std::vector<float>, 2>& by_outcome, std::size_t top) {
  std::vector<float> both(by_outcome[0].size(), 0);
  for (const std::vector<float>& weights : by_outcome) {
    std::vector<float> sorted = weights;
    const auto nth = sorted.begin() + static_cast<std::ptrdiff_t>(top);
    std::ranges::nth_element(sorted, nth, std::greater{});
    const float cap = std::max(*nth, 1e-12F);
    double total = 0;
    for (const float weight : weights) total += std::min(weight, cap);
    for (std::size_t i = 0; i < both.size(); ++i) both[i] += static_cast<float>(std::min(weights[i], cap) / total);
  }
  return both;
}

}  // namespace

Marginals correct(const Problem& problem, std::vector<Cluster> clusters, Sample* sample) {
  const std::size_t dimension = problem.model.dimension;
  const std::size_t count = std::max<std::size_t>(512, kDrawsPerDimension * dimension);
  Random random(derive(problem.seed, 2));
  Batch batch(dimension);
  std::array<std::vector<float>, 2> weights;

  std::size_t first = 0;
  for (int pilot = 0; pilot < kPilots; ++pilot) {
    extend(batch, problem, defended(clusters, pilot == 0 ? kFirstInflation : 1), count, random());
    average(batch, first, weights);
    const Draws points = to_sample(batch, first, weights)[0].points;
    refit(clusters, points, clipped(weights, 4 * dimension));
    first = batch.size();
  }

  const std::vector<Source> sources = defended(clusters, 1);
  Marginals result;
  for (int round = 0; round < kMostRounds; ++round) {
    extend(batch, problem, sources, count, random());
    result = average(batch, first, weights);
    if (std::max({result.log_bf_se, result.log_m_se[0], result.log_m_se[1]}) <= problem.options.tol) break;
  }
  result.pareto_k = std::max(pareto_k(weights[0]), pareto_k(weights[1]));
  const double worst = std::max(result.log_m_se[0], result.log_m_se[1]);
  if (!(worst * worst * kLeastEffectiveSize < 1)) result.status |= Doubt::unreliable;
  // The delta method understates the error when few draws carry the weight; `worst` is about 1 / sqrt(that many).
  for (double* error : {&result.log_bf_se, &result.log_m_se[0], &result.log_m_se[1]}) *error *= 1 + 2 * worst;
  result.evaluations = batch.size() * problem.periods.size();
  if (sample != nullptr) *sample = to_sample(batch, first, weights);
  return result;
}

}  // namespace pmbip::detail
