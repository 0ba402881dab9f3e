// Importance sampling of both marginal likelihoods (6) from one set of draws.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "inference/method.hpp"
#include "inference/proposal.hpp"

namespace pmbip::detail {

/// Points, with what their importance weights need.
struct Batch {
  Draws points;
  std::array<std::vector<double>, 2> log_likelihood;  ///< By outcome.
  std::vector<float> log_ratio;                       ///< log(prior / proposal)

  explicit Batch(std::size_t dimension) : points(dimension, 0) {}

  [[nodiscard]] std::size_t size() const { return log_ratio.size(); }
  void resize(std::size_t count);
  /// The weights of draws [first, size()) for the likelihood to the power beta, relative to the largest.
  WeightSums weigh(int outcome, double beta, std::vector<float>& weights, std::size_t first = 0) const;
};

/// A cluster and the law to draw from it.
struct Source {
  Cluster cluster;
  int half_degrees = 0;
  double inflation = 1;
  bool guarded = false;  ///< As make_guarded_component has it, in place of the two above.
};

/// Appends about `count` draws (whole groups of blocks) from the mixture, and evaluates them under both
/// outcomes. Blocks are dealt to the sources by weight, and the density uses the shares dealt, so weights are
/// exact.
void extend(Batch& batch, const Problem& problem, std::span<const Source> mixture, std::size_t count,
            std::uint64_t key);

/// log m_y as the mean weight of draws [first, size()), with standard errors by the delta method.
/// Leaves the weights, which sum to 1, in `weights`; sets neither pareto_k nor the status.
Marginals average(const Batch& batch, std::size_t first, std::array<std::vector<float>, 2>& weights);

/// The draws from `first` (a multiple of kLanes) on, with the weights that `average` left.
Sample to_sample(const Batch& batch, std::size_t first, const std::array<std::vector<float>, 2>& weights);

}  // namespace pmbip::detail
