// Sampling on a target's surrogates, and the exact evaluations that correct it.
#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "paper/inference/importance.hpp"

namespace pmbip::detail {

/// For a target without surrogates, this evaluates the target and corrects nothing. In each function, the draws are the
/// batch's from `first` on.
class Surrogates {
 public:
  explicit Surrogates(const Problem& problem);

  [[nodiscard]] Targets targets() const;

  /// Surrogate::refine, at these points. Expects that the hypothesis still has a surrogate.
  SurrogateError refine(int hypothesis, const Draws& points, double tolerance);
  /// For draws just evaluated on targets(). Refines the surrogates at the heaviest, as weighed for the likelihood to
  /// the power beta, and takes the mean error out of their log-likelihoods. Returns false if they were too wrong to
  /// use.
  bool calibrate(Batch& batch, std::size_t first, double beta);

  /// Multiplies each m by the posterior mean of exact / stored likelihood, which is unbiased whatever the surrogate's
  /// error. The error of that mean joins the standard errors.
  void correct(Marginals& marginals, const Batch& batch, std::size_t first);
  /// Replaces approximate draws by a resample that is weighted for the exact likelihood.
  void correct(Sample& sample, const Batch& batch, std::size_t first);

 private:
  WeightSums reweigh(const Batch& batch, std::size_t first, int hypothesis, WeightedDraws& resample);

  const Problem& problem_;
  Random random_;
  std::array<std::unique_ptr<Surrogate>, 2> surrogates_;
  std::array<std::size_t, 2> approximate_until_{};  ///< The draws from this one on were evaluated exactly.
};

}  // namespace pmbip::detail
