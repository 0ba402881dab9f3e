// Mixture proposals over the samplers' space, and fitting them to weighted points.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "kernel/sampler_kernels.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

/// A weighted location and scale. `covariance` is a packed lower triangle.
struct Cluster {
  double weight = 1;
  std::vector<double> mean;
  std::vector<double> covariance;

  static Cluster standard(std::size_t dimension);
};

using Clusters = std::array<std::vector<Cluster>, 2>;  ///< By outcome.

/// The kernels' form of a cluster, with its covariance times `inflation` as the scale matrix.
Component make_component(const Cluster& cluster, int half_degrees = 0, double inflation = 1);

/// A Gaussian in which each whitened coordinate that the data have narrowed is a Student-t(4) instead. The
/// posterior has funnels: a scale that is sharp while its type has weight is as free as its prior when it has none.
Component make_guarded_component(const Cluster& cluster);

/// One step of weighted EM for Gaussian clusters. Correlations are shrunk as far as the points leave them in doubt.
/// Clusters left with next to nothing are dropped. `points` holds whole groups of blocks.
void refit(std::vector<Cluster>& clusters, const Draws& points, std::span<const float> weights);

/// Splits the heaviest cluster in two along a random coordinate, keeping its mean and covariance.
void split_heaviest(std::vector<Cluster>& clusters, Random& random);

/// A cluster at `point`, shaped like the one that is likeliest to have made it.
Cluster cluster_at(std::span<const Cluster> clusters, std::vector<double> point, double weight);

/// The mean and covariance of the whole mixture.
Cluster merged(std::span<const Cluster> clusters);

}  // namespace pmbip::detail
