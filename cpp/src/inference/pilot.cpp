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
/// A fit learns from this many of the latest rounds.
constexpr std::size_t kWindow = 3;
/// A step along the path keeps this many effective draws, for each dimension and each cluster that the fit may have.
constexpr double kSizePerCoordinate = 2.3;
/// A round is large enough to bring this many times that size, unless next to none of its draws are effective. A fit
/// that is short of points loses its light clusters, and modes with them.
constexpr double kSizesPerRound = 1.8;
constexpr double kLeastEffectiveShare = 0.04;
/// A cluster is worth having for this many effective points in each dimension.
constexpr double kPointsPerDimension = 2.8;
/// The share of draws from one wide Student-t for each outcome, which finds what the clusters have missed.
constexpr double kDefensiveShare = 0.14;
constexpr double kDefensiveInflation = 1.25;
/// A draw with this share of its round's squared weights is such a find. A round may have this many.
constexpr double kFindShare = 0.25;
constexpr int kMostFinds = 2;
/// The temperature rises by at least this factor, so that the path always ends.
constexpr double kLeastRise = 1.1;
/// Posteriors that have less than this in common gain too little from each other's draws.
constexpr double kLeastOverlap = 0.1;

}  // namespace

// The dearer a draw's likelihood, the more a better fit repays its cost: 5 clusters at 25 observations, and 11 at 500.
// A posterior of few dimensions has less shape to fit.
Pilot::Pilot(std::size_t dimension, std::size_t observations)
    : most_clusters_(std::min({2.35 * std::pow(observations, 0.25), static_cast<double>(dimension) + 3, 16.0})),
      em_steps_(observations < 300 ? 1 : 3) {
  clusters_.fill({Cluster::standard(dimension)});
}

Pilot::Pilot(Clusters clusters, std::size_t observations) : Pilot(clusters[0].front().mean.size(), observations) {
  clusters_ = std::move(clusters);
  beta_ = 1;
}

double Pilot::least_size() const { return kSizePerCoordinate * most_clusters_ * static_cast<double>(dimension()); }

double Pilot::least_round() const {
  return std::max(kLeastDraws, kDrawsPerDimension * static_cast<double>(dimension()));
}

double Pilot::round_to_advance() const {
  return std::max(least_round(), kSizesPerRound * least_size() / std::max(effective_share_, kLeastEffectiveShare));
}

void Pilot::learn(const Batch& batch, Random& random) {
  const std::size_t first = starts_[starts_.size() - std::min(starts_.size(), kWindow)];
  const double size = raise_temperature(batch, first);
  apart_ = apart_ || overlap() < kLeastOverlap;
  for (const int y : {0, 1}) {
    fit(y, batch, first, static_cast<std::size_t>(2 * std::max(size, 2 * least_size())), random);
    follow_up_finds(y, batch, starts_.back());
  }
  starts_.push_back(batch.size());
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

/// Leaves the weights at the new temperature, and returns their effective size.
double Pilot::raise_temperature(const Batch& batch, std::size_t first) {
  const double wanted = least_size();
  if (const double size = weigh(batch, first, 1.0); size >= wanted || arrived()) {
    beta_ = 1.0;
    return size;
  }
  if (beta_ > 0) effective_share_ = weigh(batch, first, beta_) / static_cast<double>(batch.size() - first);
  // Steps down by factors of 4 to a temperature that will do, then bisects the last step.
  const double least = beta_ * kLeastRise;
  double high = beta_ > 0 ? std::min(1.0, 16 * beta_) : 1.0;
  double low = high / 4;
  while (low > least && weigh(batch, first, low) < wanted && low > 1e-40) high = std::exchange(low, low / 4);
  low = std::max(low, least);
  while (high > 1.15 * low) {
    const double middle = std::sqrt(low * high);
    (weigh(batch, first, middle) >= wanted ? low : high) = middle;
  }
  beta_ = std::min(low, 1.0);
  return weigh(batch, first, beta_);
}

/// The mass that the two posteriors have in common, from 0 to 1.
double Pilot::overlap() const {
  const auto& [no, yes] = weights_;
  const float total = std::reduce(no.begin(), no.end());
  const float scale = total / std::reduce(yes.begin(), yes.end());
  const auto common = [scale](float a, float b) { return std::min(a, scale * b); };
  return std::transform_reduce(no.begin(), no.end(), yes.begin(), 0.0F, std::plus{}, common) / total;
}

void Pilot::fit(int outcome, const Batch& batch, std::size_t first, std::size_t points, Random& random) {
  // Resampling first spares EM the many draws whose weight is next to nothing.
  std::vector<std::size_t> picks = systematic_picks(weights_[outcome], points, random.uniform());
  std::vector<float> copies(picks.size(), 0);
  std::size_t last = 0;
  for (const std::size_t pick : picks) {
    last += pick != picks[last] ? 1 : 0;
    picks[last] = pick;
    copies[last] += 1;
  }
  copies.resize(in_whole_groups(last + 1), 0);
  Draws kept(dimension(), copies.size());
  for (std::size_t i = 0; i <= last; ++i) kept.copy_draw(i, batch.points, first + picks[i]);

  const double size = std::pow(points, 2) / std::inner_product(copies.begin(), copies.end(), copies.begin(), 0.0);
  std::vector<Cluster>& clusters = clusters_[outcome];
  if (clusters.size() == 1) refit(clusters, kept, copies);
  const double worth = std::min({size / (kPointsPerDimension * static_cast<double>(dimension())), most_clusters_,
                                 3 * static_cast<double>(clusters.size())});
  while (static_cast<double>(clusters.size() + 1) <= worth) split_heaviest(clusters, random);
  for (int step = 0; step < em_steps_ && clusters.size() > 1; ++step) refit(clusters, kept, copies);
}

/// A draw of outsize weight has found mass that the clusters miss, often a narrow mode. EM would hardly move for one
/// truncated weight, so the draw gets a cluster of its own, which the next round explores.
void Pilot::follow_up_finds(int outcome, const Batch& batch, std::size_t first) {
  std::vector<float>& weights = weights_[outcome];
  std::vector<Cluster>& clusters = clusters_[outcome];
  WeightSums sums = batch.weigh(outcome, beta_, weights, first);
  if (kFindShare * sums.square_sum > 1) return;  // the largest weight is 1
  for (int find = 0; find < kMostFinds && static_cast<double>(clusters.size()) < 2 * most_clusters_; ++find) {
    const auto heaviest = std::ranges::max_element(weights);
    const double weight = std::exchange(*heaviest, 0);
    if (weight * weight <= kFindShare * sums.square_sum || weight == 0) return;
    sums.square_sum -= weight * weight;
    const std::size_t draw = first + static_cast<std::size_t>(heaviest - weights.begin());
    std::vector<double> point(dimension());
    for (std::size_t row = 0; row < point.size(); ++row) point[row] = batch.points.at(row, draw);
    clusters.push_back(cluster_at(clusters, std::move(point), std::clamp(weight / sums.sum, 0.03, 0.12)));
  }
}

std::vector<Mixture> Pilot::proposal(double share_of_yes) const {
  if (beta_ == 0) return {{{{clusters_[0].front()}}}};
  std::vector<Mixture> mixtures = apart_ ? std::vector<Mixture>{{{}, 0}, {{}, 1}} : std::vector<Mixture>(1);
  // Among many clusters, light ones get more than their share: they may be the start of a mode.
  const auto flattened = [power = std::min(5.5 / most_clusters_, 1.0)](const Cluster& cluster) {
    return std::pow(cluster.weight, power);
  };
  for (const int y : {0, 1}) {
    std::vector<Source>& sources = mixtures[apart_ ? y : 0].sources;
    const double share = y == 1 ? share_of_yes : 1 - share_of_yes;
    const double total = std::transform_reduce(clusters_[y].begin(), clusters_[y].end(), 0.0, std::plus{}, flattened);
    for (const Cluster& cluster : clusters_[y]) {
      sources.push_back({.cluster = cluster, .guarded = true});
      sources.back().cluster.weight = flattened(cluster) / total * share * (1 - kDefensiveShare);
    }
    sources.push_back({.cluster = merged(clusters_[y]), .half_degrees = 2, .inflation = kDefensiveInflation});
    sources.back().cluster.weight = share * kDefensiveShare;
  }
  return mixtures;
}

}  // namespace pmbip::detail
