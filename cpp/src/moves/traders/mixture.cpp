#include "moves/traders/mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace pmbip::detail {
namespace {

/// A few weights need no more traders than this, so a larger sample is thinned evenly.
constexpr std::size_t kMostTraders = 50'000;
constexpr int kMostSteps = 2000;
/// EM stops when no weight changes by more than this share of itself.
constexpr double kTolerance = 1e-3;

void normalise(std::span<double> values) {
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  for (double& value : values) value /= total;
}

}  // namespace

EmpiricalPrior::EmpiricalPrior(LogLikelihood log_likelihood, std::span<const std::size_t> sample,
                               std::span<const double> prior_counts)
    : log_likelihood_(std::move(log_likelihood)),
      weights_(prior_counts.begin(), prior_counts.end()),
      row_(prior_counts.size()) {
  std::vector<double> likelihoods;
  for (std::size_t i = 0; i < sample.size(); i += 1 + sample.size() / kMostTraders) {
    find_likelihoods(sample[i]);
    likelihoods.insert(likelihoods.end(), row_.begin(), row_.end());
  }
  normalise(weights_);
  const std::size_t width = weights_.size();
  double change = HUGE_VAL;
  for (int step = 0; step < kMostSteps && change > kTolerance; ++step) {
    std::vector<double> counts(prior_counts.begin(), prior_counts.end());
    for (std::size_t start = 0; start < likelihoods.size(); start += width) {
      const double* row = &likelihoods[start];
      const double inverse = 1 / std::inner_product(weights_.begin(), weights_.end(), row, 0.0);
      for (std::size_t k = 0; k < width; ++k) counts[k] += weights_[k] * row[k] * inverse;
    }
    normalise(counts);
    change = 0;
    for (std::size_t k = 0; k < width; ++k) change = std::max(change, std::abs(counts[k] / weights_[k] - 1));
    weights_ = std::move(counts);
  }
}

void EmpiricalPrior::find_likelihoods(std::size_t trader) {
  log_likelihood_(trader, row_);
  const double largest = std::ranges::max(row_);
  for (double& value : row_) value = std::exp(value - largest);
}

std::span<const double> EmpiricalPrior::posterior(std::size_t trader) {
  find_likelihoods(trader);
  for (std::size_t k = 0; k < row_.size(); ++k) row_[k] *= weights_[k];
  normalise(row_);
  return row_;
}

}  // namespace pmbip::detail
