// The estimates of both marginal likelihoods (6), and their errors, from rounds of importance sampling.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "inference/importance.hpp"

namespace pmbip::detail {

class Tally {
 public:
  /// Takes the batch's draws from `first` on, as one round. Later rounds have better proposals and count for more; that
  /// credit is folded into their log_ratio.
  void add(Batch& batch, std::size_t first);

  /// log m_y as the mean weight, with standard errors by the delta method. Sets neither pareto_k nor the status.
  [[nodiscard]] Marginals estimate() const;
  /// Of the outcome that has less.
  [[nodiscard]] double effective_size() const;
  /// The largest share of an outcome's sum of squared weights that one draw holds.
  [[nodiscard]] double dominance() const;
  [[nodiscard]] std::size_t draws() const { return draws_; }

 private:
  std::array<WeightSums, 2> sums_{};
  std::array<double, 2> variance_{};  ///< Of each sum of weights.
  double covariance_ = 0;
  std::size_t draws_ = 0;
  double credit_ = 0;
  std::array<std::vector<float>, 2> weights_;
};

}  // namespace pmbip::detail
