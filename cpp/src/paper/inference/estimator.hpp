// The estimates of both marginal likelihoods (6), and their errors, from rounds of importance sampling.
#pragma once

#include <array>
#include <cstddef>

#include "paper/inference/importance.hpp"

namespace pmbip::detail {

class Estimator {
 public:
  Estimator() = default;
  /// From the batch's draws from `first` on, as one round. Each counts as `credit`, which is folded into its log_ratio.
  Estimator(Batch& batch, std::size_t first, double credit);

  /// Pools the rounds that follow these.
  void add(const Estimator& later);
  /// By how many standard errors either m is higher here than in `other`.
  [[nodiscard]] double excess_over(const Estimator& other) const;

  /// log m as the mean weight, with standard errors by the delta method. Sets neither pareto_k nor the status.
  [[nodiscard]] Marginals estimate() const;
  /// Of the hypothesis that has less.
  [[nodiscard]] double effective_size() const;
  /// The largest share of a hypothesis's sum of squared weights that one draw holds.
  [[nodiscard]] double dominance() const;
  [[nodiscard]] std::size_t draws() const { return draws_; }

 private:
  std::array<WeightSums, 2> sums_{};
  std::array<double, 2> variance_{};  ///< Of each sum of weights.
  double covariance_ = 0;
  std::size_t draws_ = 0;
  double credit_ = 0;
};

}  // namespace pmbip::detail
