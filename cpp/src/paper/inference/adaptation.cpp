#include "paper/inference/adaptation.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "paper/inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// The likelihood's power rises by at least this factor, so that the path always ends.
constexpr double kLeastRise = 1.1;
constexpr double kMostClusters = 16;
/// A cluster needs this many effective points in each dimension.
constexpr double kPointsPerDimension = 2;
/// An added cluster gets enough draws to be explored, but not so many that the others starve.
constexpr double kLeastAddedWeight = 0.03;
constexpr double kMostAddedWeight = 0.15;

}  // namespace

AdaptiveProposal::AdaptiveProposal(const Problem& problem)
    : tuning_(problem.tuning),
      dimension_(static_cast<double>(problem.target.dimension())),
      observations_(static_cast<double>(problem.target.observations())),
      most_clusters_(
          std::min({tuning_.cluster_factor * std::pow(observations_, 0.25), dimension_ + 3, kMostClusters})) {
  clusters_.fill({Cluster::standard(problem.target.dimension())});
}

AdaptiveProposal::AdaptiveProposal(const Problem& problem, Clusters clusters) : AdaptiveProposal(problem) {
  clusters_ = std::move(clusters);
  beta_ = 1;
}

// The prior's draws serve for the worth of a few dozen observations, and each step about doubles that.
double AdaptiveProposal::next_beta() const { return std::min(std::max(2 * beta_, 32 / observations_), 1.0); }

double AdaptiveProposal::least_size() const { return tuning_.size_per_coordinate * most_clusters_ * dimension_; }

double AdaptiveProposal::least_round() const { return tuning_.draws_per_dimension * std::max(dimension_, 3.0); }

double AdaptiveProposal::tempering_round() const {
  return std::max(least_round(), std::min(tuning_.sizes_per_round / efficiency_, tuning_.largest_round) * least_size());
}

void AdaptiveProposal::adapt(const Batch& batch, Random& random) {
  const std::size_t first =
      starts_[starts_.size() - std::min(starts_.size(), static_cast<std::size_t>(tuning_.window))];
  const double size = raise_beta(batch, first);
  apart_ = apart_ || overlap() < tuning_.least_overlap;
  for (const int y : {0, 1}) {
    fit(y, batch, first, static_cast<std::size_t>(2 * std::max(size, 2 * least_size())), random);
    add_outlier(y, batch, starts_.back());
  }
  starts_.push_back(batch.size());
}

void AdaptiveProposal::add(int hypothesis, Cluster cluster) {
  cluster.weight = std::clamp(cluster.weight, kLeastAddedWeight, kMostAddedWeight);
  clusters_[hypothesis].push_back(std::move(cluster));
}

/// Leaves weights truncated at sqrt(n) times their mean (Ionides 2008), so that one draw cannot capture a fit.
/// Returns the harmonic mean of the two hypotheses' effective sizes.
double AdaptiveProposal::weigh(const Batch& batch, std::size_t first, double beta) {
  double inverse_sizes = 0;
  for (const int y : {0, 1}) {
    std::vector<float>& weights = weights_[y];
    const double total = batch.weigh(y, beta, weights, first).sum;
    const auto cap = static_cast<float>(total / std::sqrt(weights.size()));
    for (float& weight : weights) weight = std::min(weight, cap);
    inverse_sizes += 1 / effective_size(weights);
  }
  return 2 / inverse_sizes;
}

/// Leaves the weights at the new power, and returns their effective size.
double AdaptiveProposal::raise_beta(const Batch& batch, std::size_t first) {
  const double wanted = least_size();
  if (const double size = weigh(batch, first, 1.0); size >= wanted || fits_posterior()) {
    beta_ = 1.0;
    return size;
  }
  if (beta_ > 0) efficiency_ = weigh(batch, first, beta_) / static_cast<double>(batch.size() - first);
  // Steps down by factors of 4 to a power that will do, then bisects the last step.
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
double AdaptiveProposal::overlap() const {
  const auto& [under_0, under_1] = weights_;
  const float total = std::reduce(under_0.begin(), under_0.end());
  const float scale = total / std::reduce(under_1.begin(), under_1.end());
  const auto common = [scale](float a, float b) { return std::min(a, scale * b); };
  return std::transform_reduce(under_0.begin(), under_0.end(), under_1.begin(), 0.0F, std::plus{}, common) / total;
}

void AdaptiveProposal::fit(int hypothesis, const Batch& batch, std::size_t first, std::size_t points, Random& random) {
  // Resampling first spares EM the many draws whose weight is next to nothing.
  std::vector<std::size_t> picks = systematic_picks(weights_[hypothesis], points, random.uniform());
  std::vector<float> copies(picks.size(), 0);
  std::size_t last = 0;
  for (const std::size_t pick : picks) {
    last += pick != picks[last] ? 1 : 0;
    picks[last] = pick;
    copies[last] += 1;
  }
  copies.resize(in_whole_groups(last + 1), 0);
  Draws kept(batch.points.rows(), copies.size());
  for (std::size_t i = 0; i <= last; ++i) kept.copy_draw(i, batch.points, first + picks[i]);

  std::vector<Cluster>& clusters = clusters_[hypothesis];
  if (clusters.size() == 1) refit(clusters, kept, copies, tuning_);
  const auto wanted =
      static_cast<std::size_t>(std::min(effective_size(copies) / (kPointsPerDimension * dimension_), most_clusters_));
  while (clusters.size() < wanted) split_heaviest(clusters, random);
  const long steps = std::max(std::lround(tuning_.em_steps_per_cluster * most_clusters_), 1L);
  for (long step = 0; step < steps && clusters.size() > 1; ++step) refit(clusters, kept, copies, tuning_);
}

/// A draw of outsize weight has found mass that the clusters miss, often a narrow mode. EM would hardly move for one
/// truncated weight, so the draw gets a cluster of its own, which the next round explores.
void AdaptiveProposal::add_outlier(int hypothesis, const Batch& batch, std::size_t first) {
  std::vector<float>& weights = weights_[hypothesis];
  std::vector<Cluster>& clusters = clusters_[hypothesis];
  const WeightSums sums = batch.weigh(hypothesis, beta_, weights, first);  // The largest weight is 1.
  if (tuning_.outlier_share * sums.square_sum >= 1 || static_cast<double>(clusters.size()) >= 2 * most_clusters_)
    return;
  const std::size_t draw = first + static_cast<std::size_t>(std::ranges::max_element(weights) - weights.begin());
  std::vector<double> point(batch.points.rows());
  for (std::size_t row = 0; row < point.size(); ++row) point[row] = batch.points.at(row, draw);
  add(hypothesis, cluster_at(clusters, std::move(point), 1 / sums.sum));
}

std::vector<Mixture> AdaptiveProposal::mixtures(double share_of_1) const {
  if (is_prior()) return {{{{clusters_[0].front()}}}};
  std::vector<Mixture> mixtures = apart_ ? std::vector<Mixture>{{{}, 0}, {{}, 1}} : std::vector<Mixture>(1);
  // Among many clusters, light ones get more than their share: they may be the start of a mode.
  const auto flattened = [power = std::min(tuning_.flattening / most_clusters_, 1.0)](const Cluster& cluster) {
    return std::pow(cluster.weight, power);
  };
  for (const int y : {0, 1}) {
    std::vector<MixturePart>& parts = mixtures[apart_ ? y : 0].parts;
    const double share = y == 1 ? share_of_1 : 1 - share_of_1;
    const double total = std::transform_reduce(clusters_[y].begin(), clusters_[y].end(), 0.0, std::plus{}, flattened);
    for (const Cluster& cluster : clusters_[y]) {
      parts.push_back({.cluster = cluster, .narrow = tuning_.narrow});
      parts.back().cluster.weight = flattened(cluster) / total * share * (1 - tuning_.defensive_share);
    }
    parts.push_back({.cluster = merged(clusters_[y]), .is_defensive = true});
    parts.back().cluster.weight = share * tuning_.defensive_share;
  }
  return mixtures;
}

}  // namespace pmbip::detail
