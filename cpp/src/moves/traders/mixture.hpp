// Empirical Bayes: a prior that is a mixture of fixed components, whose weights are learnt from all the traders
// (Stephens 2017, "False discovery rates: a new deal").
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace pmbip::detail {

class EmpiricalPrior {
 public:
  /// Writes a trader's log likelihood under each component, up to a constant.
  using LogLikelihood = std::function<void(std::size_t trader, std::span<double> values)>;

  /// The weights are learnt from `sample`, as if it held `prior_counts` more traders of each component.
  EmpiricalPrior(LogLikelihood log_likelihood, std::span<const std::size_t> sample,
                 std::span<const double> prior_counts);

  /// The probability of each component. The view lasts until the next call.
  std::span<const double> posterior(std::size_t trader);

 private:
  void find_likelihoods(std::size_t trader);

  LogLikelihood log_likelihood_;
  std::vector<double> weights_, row_;
};

}  // namespace pmbip::detail
