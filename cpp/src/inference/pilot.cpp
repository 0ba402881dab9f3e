#include "inference/pilot.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

constexpr double kDrawsPerDimension = 80;
constexpr double kLeastDraws = 256;
/// A cluster is worth having for this many effective points in each dimension.
constexpr double kPointsPerDimension = 3.5;
/// The share of draws from one wide Student-t for each outcome, which finds what the clusters have missed.
constexpr double kDefensiveShare = 0.17;
constexpr double kDefensiveInflation = 1.2;
/// The temperature rises by at least this factor, so that the path always ends.
constexpr double kLeastRise = 1.05;

}  // namespace

// The dearer a draw's likelihood, the more a better fit repays its cost: 5 clusters at 25 periods, and 11 at 500.
Pilot::Pilot(std::size_t dimension, std::size_t periods)
    : care_(dimension > 6 ? std::clamp(std::sqrt(static_cast<double>(periods) / 100), 1.0, 4.0) : 1),
      most_clusters_(std::min(2.35 * std::pow(periods, 0.25), 16.0)),
      em_steps_(periods < 300 ? 1 : 3) {
  clusters_.fill({Cluster::standard(dimension)});
}

double Pilot::round_size() const {
  return std::max(kLeastDraws, kDrawsPerDimension * care_ * static_cast<double>(clusters_[0].front().mean.size()));
}

void Pilot::learn(const Batch& batch, std::size_t first, double size, std::size_t points, Random& random) {
  raise_temperature(batch, first, size);
  for (const int y : {0, 1}) fit(y, batch, first, points, random);
}

/// Leaves weights truncated at sqrt(n) times their mean (Ionides 2008), so that one draw cannot capture a fit.
/// Returns the harmonic mean of the two outcomes' effective sizes.
double Pilot::weigh(const Batch& batch, std::size_t first, double beta) {
  double inverse_sizes = 0;
  for (const int y : {0, 1}) {
    std::vector<float>& weights = weights_[y];
    const double total = batch.weigh(y, beta, weights, first).sum;
    const auto cap = static_cast<float>(total / std::sqrt(weights.size()));
    Lanes sum{};
    Lanes square_sum{};
    for (std::size_t start = 0; start < weights.size(); start += kLanes) {
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const float weight = weights[start + lane] = std::min(weights[start + lane], cap);
        sum[lane] += weight;
        square_sum[lane] += weight * weight;
      }
    }
    const double kept = std::accumulate(sum.begin(), sum.end(), 0.0);
    inverse_sizes += std::accumulate(square_sum.begin(), square_sum.end(), 0.0) / (kept * kept);
  }
  return 2 / inverse_sizes;
}

void Pilot::raise_temperature(const Batch& batch, std::size_t first, double size) {
  if (weigh(batch, first, 1) >= size || arrived()) {
    beta_ = 1;
    return;
  }
  // Steps down by factors of 4 to a temperature that will do, then bisects the last step.
  const double least = beta_ * kLeastRise;
  double high = beta_ > 0 ? std::min(1.0, 16 * beta_) : 1;
  double low = high / 4;
  while (low > least && weigh(batch, first, low) < size && low > 1e-40) high = std::exchange(low, low / 4);
  low = std::max(low, least);
  while (high > 1.15 * low) {
    const double middle = std::sqrt(low * high);
    (weigh(batch, first, middle) >= size ? low : high) = middle;
  }
  beta_ = std::min(low, 1.0);
  weigh(batch, first, beta_);
}

void Pilot::fit(int outcome, const Batch& batch, std::size_t first, std::size_t points, Random& random) {
  // Resampling first spares EM the many draws whose weight is next to nothing.
  const std::size_t dimension = batch.points.rows();
  std::vector<std::size_t> picks = systematic_picks(weights_[outcome], points, random.uniform());
  std::vector<float> copies(picks.size(), 0);
  std::size_t last = 0;
  for (const std::size_t pick : picks) {
    last += pick != picks[last] ? 1 : 0;
    picks[last] = pick;
    copies[last] += 1;
  }
  copies.resize(in_whole_groups(last + 1), 0);
  Draws kept(dimension, copies.size());
  for (std::size_t i = 0; i <= last; ++i) kept.copy_draw(i, batch.points, first + picks[i]);

  const double size = std::pow(points, 2) / std::inner_product(copies.begin(), copies.end(), copies.begin(), 0.0);
  std::vector<Cluster>& clusters = clusters_[outcome];
  if (clusters.size() == 1) refit(clusters, kept, copies);
  const double worth = std::min({size / (kPointsPerDimension * static_cast<double>(dimension)), most_clusters_,
                                 2.0 * static_cast<double>(clusters.size())});
  while (static_cast<double>(clusters.size() + 1) <= worth) split_heaviest(clusters, random);
  for (int step = 0; step < em_steps_ && clusters.size() > 1; ++step) refit(clusters, kept, copies);
}

std::vector<Source> Pilot::mixture(double share_of_yes) const {
  std::vector<Source> sources;
  for (const int y : {0, 1}) {
    const double share = y == 1 ? share_of_yes : 1 - share_of_yes;
    // With more care, light clusters get more than their share: they may be the start of a mode.
    const auto flattened = [&](const Cluster& cluster) { return std::pow(cluster.weight, 1 / std::sqrt(care_)); };
    const double total = std::transform_reduce(clusters_[y].begin(), clusters_[y].end(), 0.0, std::plus{}, flattened);
    for (const Cluster& cluster : clusters_[y]) {
      sources.push_back({.cluster = cluster, .guarded = true});
      sources.back().cluster.weight = flattened(cluster) / total * share * (1 - kDefensiveShare);
    }
    sources.push_back({.cluster = merged(clusters_[y]), .half_degrees = 2, .inflation = kDefensiveInflation});
    sources.back().cluster.weight *= share * kDefensiveShare;
  }
  return sources;
}

}  // namespace pmbip::detail
