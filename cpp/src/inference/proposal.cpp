#include "inference/proposal.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace pmbip::detail {
namespace {

constexpr std::size_t packed(std::size_t row, std::size_t column = 0) { return row * (row + 1) / 2 + column; }

/// Calls use(position in the packed triangle, row, column).
template <class Use>
void for_each_entry(std::size_t dimension, const Use& use) {
  for (std::size_t row = 0, entry = 0; row < dimension; ++row) {
    for (std::size_t column = 0; column <= row; ++column) use(entry++, row, column);
  }
}

/// Cholesky's factor, with a floor under each pivot: a covariance from few points, summed in single
/// precision, can be singular, and a proposal only has to be positive definite.
std::vector<double> floored_cholesky(const std::vector<double>& covariance, std::size_t dimension) {
  std::vector<double> factor(covariance.size());
  for_each_entry(dimension, [&](std::size_t entry, std::size_t row, std::size_t column) {
    double rest = covariance[entry];
    for (std::size_t k = 0; k < column; ++k) rest -= factor[packed(row, k)] * factor[packed(column, k)];
    factor[entry] = row == column ? std::sqrt(std::max({rest, 1e-5 * covariance[entry], 1e-10}))
                                  : rest / factor[packed(column, column)];
  });
  return factor;
}

}  // namespace

Cluster Cluster::standard(std::size_t dimension) {
  Cluster cluster{1, std::vector(dimension, 0.0), std::vector(packed(dimension), 0.0)};
  for (std::size_t row = 0; row < dimension; ++row) cluster.covariance[packed(row, row)] = 1;
  return cluster;
}

Component make_component(const Cluster& cluster, int half_degrees, double inflation) {
  const std::size_t dimension = cluster.mean.size();
  std::vector<double> factor = floored_cholesky(cluster.covariance, dimension);
  for (double& entry : factor) entry *= std::sqrt(inflation);

  std::vector<double> inverse(factor.size(), 0.0);
  double log_peak = std::log(cluster.weight);
  for (std::size_t row = 0; row < dimension; ++row) {
    const double scale = inverse[packed(row, row)] = 1 / factor[packed(row, row)];
    log_peak += std::log(scale);
    for (std::size_t k = 0; k < row; ++k) {
      const double multiple = scale * factor[packed(row, k)];
      for (std::size_t column = 0; column <= k; ++column)
        inverse[packed(row, column)] -= multiple * inverse[packed(k, column)];
    }
  }
  // A Student-t's peak over the Gaussian's is Gamma(h + d/2) / (Gamma(h) h^(d/2)), with h = nu / 2 a whole
  // number.
  if (half_degrees > 0) {
    const double half = 0.5 * static_cast<double>(dimension);
    log_peak += std::log(std::tgamma(half + 1)) - half * std::log(half_degrees);
    for (int i = 1; i < half_degrees; ++i) log_peak += std::log(1 + half / i);
  }
  return {{cluster.mean.begin(), cluster.mean.end()},
          {factor.begin(), factor.end()},
          {inverse.begin(), inverse.end()},
          static_cast<float>(log_peak),
          half_degrees};
}

void refit(std::vector<Cluster>& clusters, const Draws& points, std::span<const float> weights,
           double memory) {
  const std::size_t dimension = points.rows();
  const std::size_t stride = 2 + dimension + packed(dimension);
  std::vector<Component> components;
  components.reserve(clusters.size());
  for (const Cluster& cluster : clusters) components.push_back(make_component(cluster));
  std::vector<double> sums(clusters.size() * stride);
  kernels().mixture_moments(components, points.block(0), weights.data(), points.blocks(), sums.data());

  double total = 0;
  for (std::size_t c = 0; c < clusters.size(); ++c) total += sums[c * stride];
  for (std::size_t c = 0; c < clusters.size(); ++c) {
    Cluster& cluster = clusters[c];
    const double* const sum = &sums[c * stride];
    const double* const first = sum + 2;
    const double* const second = first + dimension;
    cluster.weight = sum[0] / total;
    if (cluster.weight < 1e-4) continue;
    const double size = sum[0] * sum[0] / sum[1];
    const double fresh = size / (size + memory);
    const double per_weight = 1 / sum[0];
    for_each_entry(dimension, [&](std::size_t entry, std::size_t row, std::size_t column) {
      const double observed = (second[entry] - first[row] * first[column] * per_weight) * per_weight;
      cluster.covariance[entry] += fresh * (observed - cluster.covariance[entry]);
    });
    for (std::size_t row = 0; row < dimension; ++row) cluster.mean[row] += first[row] * per_weight;
  }
  std::erase_if(clusters, [](const Cluster& cluster) { return cluster.weight < 1e-4; });
}

void split_heaviest(std::vector<Cluster>& clusters, Random& random) {
  Cluster& heaviest = *std::ranges::max_element(clusters, {}, &Cluster::weight);
  const std::size_t dimension = heaviest.mean.size();
  const std::vector<double> factor = floored_cholesky(heaviest.covariance, dimension);
  std::vector<double> direction(dimension);
  for (double& value : direction) value = (random.uniform() < 0.5 ? -0.7 : 0.7) / std::sqrt(dimension);
  heaviest.weight /= 2;
  Cluster twin = heaviest;
  for_each_entry(dimension, [&](std::size_t entry, std::size_t row, std::size_t column) {
    heaviest.mean[row] += factor[entry] * direction[column];
    twin.mean[row] -= factor[entry] * direction[column];
  });
  clusters.push_back(std::move(twin));
}

Cluster merged(std::span<const Cluster> clusters) {
  const std::size_t dimension = clusters.front().mean.size();
  Cluster whole{0, std::vector(dimension, 0.0), std::vector(packed(dimension), 0.0)};
  for (const Cluster& cluster : clusters) whole.weight += cluster.weight;
  for (const Cluster& cluster : clusters) {
    for (std::size_t row = 0; row < dimension; ++row)
      whole.mean[row] += cluster.weight / whole.weight * cluster.mean[row];
  }
  for (const Cluster& cluster : clusters) {
    for_each_entry(dimension, [&](std::size_t entry, std::size_t row, std::size_t column) {
      const double between =
          (cluster.mean[row] - whole.mean[row]) * (cluster.mean[column] - whole.mean[column]);
      whole.covariance[entry] += cluster.weight / whole.weight * (cluster.covariance[entry] + between);
    });
  }
  return whole;
}

}  // namespace pmbip::detail
