// A model and a market's periods, as the Target of inference. Its hypotheses are the outcomes.
#pragma once

#include "paper/inference/target.hpp"
#include "paper/kernel/kernels.hpp"
#include "paper/model/layout.hpp"

namespace pmbip::detail {

/// A view: the caller keeps the model and the periods alive.
class MarketTarget final : public Target {
 public:
  /// `weights`, if given, holds one for each period, and multiplies its term of the log-likelihood.
  explicit MarketTarget(const Layout& model, Periods periods = {}, const float* weights = nullptr)
      : model_(model), periods_(periods), weights_(weights) {}

  [[nodiscard]] std::size_t dimension() const override { return model_.dimension; }
  [[nodiscard]] std::size_t parameters() const override { return model_.rows(); }
  [[nodiscard]] std::size_t observations() const override { return periods_.size(); }
  /// Those that move a volume threshold.
  [[nodiscard]] std::vector<std::size_t> step_coordinates() const override;
  [[nodiscard]] std::span<const double> dirichlet_prior() const override;
  [[nodiscard]] std::unique_ptr<Target> first(std::size_t count) const override;
  [[nodiscard]] std::unique_ptr<Surrogate> surrogate(int outcome) const override;

  void transform(const Lanes* point, Lanes* theta) const override;
  void pull_back(const Lanes* point, const Lanes* by_theta, Lanes* by_point) const override;
  void log_likelihood(const Lanes* theta, Range range, int outcome, double* out) const override;
  void log_likelihoods(const Lanes* theta, Range range, double* out1, double* out0) const override;
  void log_densities(const Lanes* theta, Range range, int outcome, Lanes* out) const override;
  void gradient(const Lanes* theta, Range range, int outcome, double* value, Lanes* by_theta) const override;

 private:
  [[nodiscard]] Periods periods(Range range) const { return periods_.subspan(range.begin, range.size()); }
  [[nodiscard]] const float* weights(Range range) const {
    return weights_ == nullptr ? nullptr : weights_ + range.begin;
  }

  const Layout& model_;
  Periods periods_;
  const float* weights_;
};

/// Target::transform, for every block.
inline Draws to_parameters(const Layout& model, const Draws& points) {
  return to_parameters(MarketTarget(model), points);
}

}  // namespace pmbip::detail
