#include "paper/inference/proposal.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <numeric>

namespace pmbip::detail {
namespace {

/// Each half of a split cluster moves by this many standard deviations. It must be under 1.
constexpr double kSplitShift = 0.75;
constexpr double kLeastWeight = 1e-5;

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
  std::vector<double> factor = covariance;
  std::vector<double> column(dimension);
  for (std::size_t pivot = 0; pivot < dimension; ++pivot) {
    double& diagonal = factor[packed(pivot, pivot)];
    diagonal = std::sqrt(std::max({diagonal, 1e-5 * covariance[packed(pivot, pivot)], 1e-10}));
    const double inverse = 1 / diagonal;
    for (std::size_t row = pivot + 1; row < dimension; ++row) {
      double* const entries = &factor[packed(row)];
      column[row] = entries[pivot] *= inverse;
      for (std::size_t k = pivot + 1; k <= row; ++k) entries[k] -= column[row] * column[k];
    }
  }
  return factor;
}

Component from_factor(const Cluster& cluster, const std::vector<double>& factor, double log_peak) {
  const std::size_t dimension = cluster.mean.size();
  std::vector<double> inverse(factor.size(), 0.0);
  for (std::size_t row = 0; row < dimension; ++row) {
    const double scale = inverse[packed(row, row)] = 1 / factor[packed(row, row)];
    log_peak += std::log(scale);
    for (std::size_t k = 0; k < row; ++k) {
      const double multiple = scale * factor[packed(row, k)];
      for (std::size_t column = 0; column <= k; ++column)
        inverse[packed(row, column)] -= multiple * inverse[packed(k, column)];
    }
  }
  return {.mean = {cluster.mean.begin(), cluster.mean.end()},
          .factor = {factor.begin(), factor.end()},
          .whitener = {inverse.begin(), inverse.end()},
          .heavy = std::vector<char>(dimension, 0),
          .log_peak = static_cast<float>(log_peak + std::log(cluster.weight))};
}

/// Replaces `covariance` by an estimate from `observed`, the covariance of `size` effective points. Most parameters
/// are next to independent, and fitted noise in all their entries costs a proposal more than the few real correlations
/// gain. So weak entries of the correlation's Cholesky factor are shrunk, which always leaves a valid matrix.
void regularise(std::vector<double>& covariance, std::vector<double> observed, double size, std::size_t dimension,
                const Tuning& tuning) {
  std::vector<double> sd(dimension);
  std::vector<double> per_sd(dimension);
  std::vector<double> per_former_sd(dimension);
  for (std::size_t row = 0; row < dimension; ++row) {
    const double variance = std::max(observed[packed(row, row)], 1e-12);
    per_sd[row] = 1 / std::sqrt(variance);
    per_former_sd[row] = 1 / std::sqrt(covariance[packed(row, row)]);
    sd[row] = std::sqrt((size * variance + tuning.memory * covariance[packed(row, row)]) / (size + tuning.memory));
  }
  const double keep = size / (size + tuning.memory);
  for_each_entry(dimension, [&](std::size_t entry, std::size_t row, std::size_t column) {
    const double seen = std::clamp(observed[entry] * per_sd[row] * per_sd[column], -1.0, 1.0);
    const double former = covariance[entry] * per_former_sd[row] * per_former_sd[column];
    observed[entry] = row == column ? 1 : keep * seen + (1 - keep) * former;
  });
  std::vector<double> factor = floored_cholesky(observed, dimension);
  for (std::size_t row = 0; row < dimension; ++row) {
    double& pivot = factor[packed(row, row)];
    const double noise = tuning.shrinkage * pivot * pivot / size;
    double unexplained = 1;
    for (double& entry : std::span(factor).subspan(packed(row), row)) {
      entry *= entry * entry / (entry * entry + noise);
      unexplained -= entry * entry;
    }
    // Only rounding in the sums can leave a correlation that is not positive definite.
    if (unexplained < 1e-5) std::ranges::fill(std::span(factor).subspan(packed(row), row), 0);
    pivot = unexplained < 1e-5 ? 1 : std::sqrt(unexplained);
  }
  for_each_entry(dimension, [&](std::size_t entry, std::size_t row, std::size_t column) {
    double correlation = 0;
    for (std::size_t k = 0; k <= column; ++k) correlation += factor[packed(row, k)] * factor[packed(column, k)];
    covariance[entry] = correlation * sd[row] * sd[column];
  });
}

}  // namespace

Cluster Cluster::standard(std::size_t dimension) {
  Cluster cluster{1, std::vector(dimension, 0.0), std::vector(packed(dimension), 0.0)};
  for (std::size_t row = 0; row < dimension; ++row) cluster.covariance[packed(row, row)] = 1;
  return cluster;
}

Component make_component(const Cluster& cluster, double narrow) {
  const std::size_t dimension = cluster.mean.size();
  const std::vector<double> factor = floored_cholesky(cluster.covariance, dimension);
  std::vector<char> heavy(dimension);
  for (std::size_t row = 0; row < dimension; ++row) heavy[row] = factor[packed(row, row)] < narrow ? 1 : 0;
  const double peak_ratio = 0.375 * std::sqrt(2 * std::numbers::pi);  // t(4) has 3/8 at 0
  Component component =
      from_factor(cluster, factor, static_cast<double>(std::ranges::count(heavy, 1)) * std::log(peak_ratio));
  component.heavy = std::move(heavy);
  return component;
}

Component make_student_component(const Cluster& cluster) {
  // Its peak over the Gaussian's is Gamma(2 + d/2) / 2^(d/2).
  const double half = 0.5 * static_cast<double>(cluster.mean.size());
  const double log_peak = std::log(std::tgamma(2 + half)) - half * std::numbers::ln2;
  Component component = from_factor(cluster, floored_cholesky(cluster.covariance, cluster.mean.size()), log_peak);
  component.half_degrees = 2;
  return component;
}

void refit(std::vector<Cluster>& clusters, const Draws& points, std::span<const float> weights, const Tuning& tuning) {
  const std::size_t dimension = points.rows();
  const std::size_t stride = 2 + dimension + packed(dimension);
  std::vector<Component> components;
  components.reserve(clusters.size());
  for (const Cluster& cluster : clusters) components.push_back(make_component(cluster));
  std::vector<double> sums(clusters.size() * stride);
  sampler_kernels().mixture_moments(components, points.block(0), weights.data(), points.blocks(), sums.data());

  double total = 0;
  for (std::size_t c = 0; c < clusters.size(); ++c) total += sums[c * stride];
  for (std::size_t c = 0; c < clusters.size(); ++c) {
    Cluster& cluster = clusters[c];
    const double* const sum = &sums[c * stride];
    const double* const first = sum + 2;
    const double* const second = first + dimension;
    cluster.weight = sum[0] / total;
    if (cluster.weight < kLeastWeight) continue;
    const double per_weight = 1 / sum[0];
    std::vector<double> observed(packed(dimension));
    for_each_entry(dimension, [&](std::size_t entry, std::size_t row, std::size_t column) {
      observed[entry] = (second[entry] - first[row] * first[column] * per_weight) * per_weight;
    });
    regularise(cluster.covariance, std::move(observed), sum[0] * sum[0] / sum[1], dimension, tuning);
    for (std::size_t row = 0; row < dimension; ++row) cluster.mean[row] += first[row] * per_weight;
  }
  std::erase_if(clusters, [](const Cluster& cluster) { return cluster.weight < kLeastWeight; });
}

void split_heaviest(std::vector<Cluster>& clusters, Random& random) {
  Cluster& heaviest = *std::ranges::max_element(clusters, {}, &Cluster::weight);
  const std::size_t dimension = heaviest.mean.size();
  const std::size_t axis = random() % dimension;
  std::vector<double> shift(dimension);
  for (std::size_t row = 0; row < dimension; ++row) {
    shift[row] = kSplitShift * heaviest.covariance[packed(std::max(row, axis), std::min(row, axis))] /
                 std::sqrt(heaviest.covariance[packed(axis, axis)]);
  }
  for_each_entry(dimension, [&](std::size_t entry, std::size_t row, std::size_t column) {
    heaviest.covariance[entry] -= shift[row] * shift[column];
  });
  heaviest.weight /= 2;
  Cluster twin = heaviest;
  for (std::size_t row = 0; row < dimension; ++row) {
    heaviest.mean[row] += shift[row];
    twin.mean[row] -= shift[row];
  }
  clusters.push_back(std::move(twin));
}

Cluster cluster_at(std::span<const Cluster> clusters, std::vector<double> point, double weight) {
  const auto log_density = [&](const Cluster& cluster) {
    const Component component = make_component(cluster);
    std::vector<double> white(point.size(), 0.0);
    for_each_entry(point.size(), [&](std::size_t entry, std::size_t row, std::size_t column) {
      white[row] += component.whitener[entry] * (point[column] - cluster.mean[column]);
    });
    return component.log_peak - 0.5 * std::inner_product(white.begin(), white.end(), white.begin(), 0.0);
  };
  std::vector<double> fits;
  std::ranges::transform(clusters, std::back_inserter(fits), log_density);
  return {weight, std::move(point), clusters[std::ranges::max_element(fits) - fits.begin()].covariance};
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
      const double between = (cluster.mean[row] - whole.mean[row]) * (cluster.mean[column] - whole.mean[column]);
      whole.covariance[entry] += cluster.weight / whole.weight * (cluster.covariance[entry] + between);
    });
  }
  return whole;
}

}  // namespace pmbip::detail
