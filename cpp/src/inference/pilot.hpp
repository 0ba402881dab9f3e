// Learns the proposal of method="auto" from the draws so far, along a tempering path from the prior.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "inference/importance.hpp"

namespace pmbip::detail {

class Pilot {
 public:
  Pilot(std::size_t dimension, std::size_t periods);

  /// Raises the temperature as far as keeps an effective `size` among draws [first, end), then refits to at most
  /// `points` of them for each outcome.
  void learn(const Batch& batch, std::size_t first, double size, std::size_t points, Random& random);

  /// The draws of a round along the path.
  [[nodiscard]] double round_size() const;
  /// Whether the fit is to the posteriors themselves, and no longer to tempered ones.
  [[nodiscard]] bool arrived() const { return beta_ == 1; }
  [[nodiscard]] std::vector<Source> mixture(double share_of_yes) const;

 private:
  void raise_temperature(const Batch& batch, std::size_t first, double size);
  double weigh(const Batch& batch, std::size_t first, double beta);
  void fit(int outcome, const Batch& batch, std::size_t first, std::size_t points, Random& random);

  /// From 1 to 4. Long histories split a posterior of many parameters into modes, which a hasty path loses.
  double care_;
  double most_clusters_;
  int em_steps_;
  double beta_ = 0;  ///< The power of the likelihood.
  // By outcome.
  std::array<std::vector<Cluster>, 2> clusters_;
  std::array<std::vector<float>, 2> weights_;
};

}  // namespace pmbip::detail
