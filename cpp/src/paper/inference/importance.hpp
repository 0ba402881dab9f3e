// Drawing from a proposal, and evaluating the draws for importance sampling.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "paper/inference/method.hpp"
#include "paper/inference/proposal.hpp"

namespace pmbip::detail {

/// Points, with what their importance weights need.
struct Batch {
  Draws points;
  std::array<std::vector<double>, 2> log_likelihood;  ///< By hypothesis.
  std::vector<float> log_ratio;                       ///< log(prior / proposal)
  std::vector<std::size_t> part_ends;  ///< The draws between two of these come from one lattice sequence.
  std::uint64_t evaluations = 0;       ///< Draws times observations times hypotheses.

  explicit Batch(std::size_t dimension) : points(dimension, 0) {}

  [[nodiscard]] std::size_t size() const { return log_ratio.size(); }
  void resize(std::size_t count);
  /// The weights of draws [first, size()) for the likelihood to the power beta, relative to the largest.
  WeightSums weigh(int hypothesis, double beta, std::vector<float>& weights, std::size_t first = 0) const;
};

/// A cluster and the law to draw from it.
struct MixturePart {
  Cluster cluster;
  bool is_defensive = false;  ///< A multivariate Student-t(4).
  double narrow = 0;          ///< Otherwise, as make_component takes it.
};

/// Parts whose draws are weighed against their joint density.
struct Mixture {
  std::vector<MixturePart> parts;
  std::optional<int>
      hypothesis{};  ///< If set, its draws serve this hypothesis alone, and have no weight under the other.

  [[nodiscard]] bool serves(int other) const { return hypothesis.value_or(other) == other; }
};

/// By hypothesis, the target to evaluate. They share their parameters, and are often one and the same.
using Targets = std::array<const Target*, 2>;

/// Appends about `count` draws (whole groups of blocks), and evaluates them. Blocks are dealt to the mixtures and their
/// parts by weight, and the densities use the shares dealt, so weights are exact. A proposal of one part
/// can carry on its lattice: give the same `key`, and the draws already `taken` from it.
void extend(Batch& batch, const Targets& targets, std::span<const Mixture> proposal, std::size_t count,
            std::uint64_t key, Team& team, std::size_t taken = 0);

/// The draws from `first` (a multiple of kLanes) on, with each hypothesis's weights.
Sample to_sample(const Batch& batch, std::size_t first);

}  // namespace pmbip::detail
