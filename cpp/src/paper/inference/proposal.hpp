// Mixture proposals over the samplers' space, and fitting them to weighted points.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "paper/inference/tuning.hpp"
#include "paper/kernel/sampler_kernels.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

/// A weighted location and scale. `covariance` is a packed lower triangle.
struct Cluster {
  double weight = 1;
  std::vector<double> mean;
  std::vector<double> covariance;

  static Cluster standard(std::size_t dimension);
};

using Clusters = std::array<std::vector<Cluster>, 2>;  ///< By hypothesis.

/// The kernels' form of a cluster: a Gaussian, in which each whitened coordinate whose sd is under `narrow` is a
/// Student-t(4) instead. Posteriors have funnels: a scale that is sharp while its type has weight is as free as its
/// prior when it has none.
Component make_component(const Cluster& cluster, double narrow = 0);
/// A multivariate Student-t(4), with the cluster's covariance as its scale matrix.
Component make_student_component(const Cluster& cluster);

/// One step of weighted EM for Gaussian clusters. Correlations are shrunk as far as the points leave them in doubt.
/// Clusters left with next to nothing are dropped. `points` holds whole groups of blocks.
void refit(std::vector<Cluster>& clusters, const Draws& points, std::span<const float> weights,
           const Tuning& tuning = {});

/// Splits the heaviest cluster in two along a random coordinate, keeping its mean and covariance.
void split_heaviest(std::vector<Cluster>& clusters, Random& random);

/// A cluster at `point`, shaped like the one that is likeliest to have made it.
Cluster cluster_at(std::span<const Cluster> clusters, std::vector<double> point, double weight);

/// The mean and covariance of the whole mixture.
Cluster merged(std::span<const Cluster> clusters);

}  // namespace pmbip::detail
