// Fits a mixture proposal to the draws so far, along a tempering path from the prior.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "paper/inference/importance.hpp"

namespace pmbip::detail {

class AdaptiveProposal {
 public:
  /// Starts at the prior.
  explicit AdaptiveProposal(const Problem& problem);
  /// Starts at the end of the path, from a fit to each hypothesis's posterior.
  AdaptiveProposal(const Problem& problem, Clusters clusters);

  /// Call after each round. Raises the likelihood's power as far as the latest rounds allow, and refits to them.
  void adapt(const Batch& batch, Random& random);

  /// Adds a cluster that was found by other means. Its weight is a guess at its share of the posterior.
  void add(int hypothesis, Cluster cluster);

  [[nodiscard]] bool is_prior() const { return beta_ == 0; }
  /// Whether the fit is to the posteriors themselves, and no longer to tempered ones.
  [[nodiscard]] bool fits_posterior() const { return beta_ == 1; }
  /// About the power that the next fit will be for.
  [[nodiscard]] double next_beta() const;
  /// The fewest draws that a round should have.
  [[nodiscard]] double least_round() const;
  /// The draws that the next step along the path needs.
  [[nodiscard]] double tempering_round() const;
  [[nodiscard]] std::vector<Mixture> mixtures(double share_of_1) const;

 private:
  [[nodiscard]] double least_size() const;
  double weigh(const Batch& batch, std::size_t first, double beta);
  double raise_beta(const Batch& batch, std::size_t first);
  [[nodiscard]] double overlap() const;
  void fit(int hypothesis, const Batch& batch, std::size_t first, std::size_t points, Random& random);
  void add_outlier(int hypothesis, const Batch& batch, std::size_t first);

  const Tuning& tuning_;
  double dimension_;
  double observations_;
  double most_clusters_;
  double beta_ = 0;                     ///< The power of the likelihood.
  double efficiency_ = 1;               ///< The effective share of the latest draws, at the power that they aimed at.
  bool apart_ = false;                  ///< Whether the two posteriors no longer share draws.
  std::vector<std::size_t> starts_{0};  ///< Of the rounds in the batch.
  Clusters clusters_;
  std::array<std::vector<float>, 2> weights_;  ///< By hypothesis.
};

}  // namespace pmbip::detail
