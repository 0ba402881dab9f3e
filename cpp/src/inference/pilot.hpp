// Learns a proposal from the draws so far, along a tempering path from the prior.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "inference/importance.hpp"

namespace pmbip::detail {

class Pilot {
 public:
  /// Starts at the prior.
  Pilot(std::size_t dimension, std::size_t observations);
  /// Starts at the end of the path, from a fit to each outcome's posterior.
  Pilot(Clusters clusters, std::size_t observations);

  /// Call after each round. Raises the temperature as far as the latest rounds allow, and refits to them.
  void learn(const Batch& batch, Random& random);

  /// Whether the fit is to the posteriors themselves, and no longer to tempered ones.
  [[nodiscard]] bool arrived() const { return beta_ == 1; }
  /// The fewest draws that a round should have.
  [[nodiscard]] double least_round() const;
  /// The draws that the next step along the path needs.
  [[nodiscard]] double round_to_advance() const;
  [[nodiscard]] std::vector<Mixture> proposal(double share_of_yes) const;

 private:
  [[nodiscard]] std::size_t dimension() const { return clusters_[0].front().mean.size(); }
  [[nodiscard]] double least_size() const;
  double weigh(const Batch& batch, std::size_t first, double beta);
  double raise_temperature(const Batch& batch, std::size_t first);
  [[nodiscard]] double overlap() const;
  void fit(int outcome, const Batch& batch, std::size_t first, std::size_t points, Random& random);
  void follow_up_finds(int outcome, const Batch& batch, std::size_t first);

  double most_clusters_;
  int em_steps_;
  double beta_ = 0;                     ///< The power of the likelihood.
  double effective_share_ = 1;          ///< Of the latest draws, at the temperature that they were aimed at.
  bool apart_ = false;                  ///< Whether the two posteriors no longer share draws.
  std::vector<std::size_t> starts_{0};  ///< Of the rounds in the batch.
  Clusters clusters_;
  std::array<std::vector<float>, 2> weights_;  ///< By outcome.
};

}  // namespace pmbip::detail
