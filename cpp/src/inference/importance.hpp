// Drawing from a proposal, and evaluating the draws for importance sampling.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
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
  std::uint64_t evaluations = 0;                      ///< Draws times observations times outcomes.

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

/// Sources whose draws are weighed against their joint density.
struct Mixture {
  std::vector<Source> sources;
  std::optional<int> outcome{};  ///< If set, its draws serve this outcome alone, and have no weight under the other.
};

/// Appends about `count` draws (whole groups of blocks), and evaluates them. Blocks are dealt to the mixtures and their
/// sources by weight, and the densities use the shares dealt, so weights are exact.
void extend(Batch& batch, const Problem& problem, std::span<const Mixture> proposal, std::size_t count,
            std::uint64_t key);

/// The draws from `first` (a multiple of kLanes) on, with each outcome's weights.
Sample to_sample(const Batch& batch, std::size_t first);

}  // namespace pmbip::detail
