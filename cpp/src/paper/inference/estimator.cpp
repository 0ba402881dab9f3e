#include "paper/inference/estimator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace pmbip::detail {
namespace {

/// A part with fewer blocks than this shows too little of their spread, and its draws count as independent.
constexpr std::size_t kLeastBlocks = 4;

/// Numbers whose products, summed, estimate the covariances of the sums of weights. Blocks are dealt to parts without
/// chance, so only the spread within a part is error. Each block is a small lattice, and the spread among the blocks'
/// sums shows what that gains. It still overstates the error, as the blocks also complement one another.
std::vector<double> deviations(std::span<const float> weights, const Batch& batch, std::size_t first) {
  std::vector<double> all;
  std::size_t begin = 0;
  for (const std::size_t end : batch.part_ends) {
    if (end <= first) continue;
    const std::span<const float> part = weights.subspan(begin, end - first - begin);
    const std::size_t group = part.size() < kLeastBlocks * kLanes ? 1 : kLanes;
    const std::size_t count = part.size() / group;
    const std::size_t start = all.size();
    for (auto at = part.begin(); at != part.end(); at += static_cast<std::ptrdiff_t>(group)) {
      all.push_back(std::reduce(at, at + static_cast<std::ptrdiff_t>(group)));
    }
    const std::span<double> sums = std::span(all).subspan(start);
    const double mean = std::reduce(sums.begin(), sums.end()) / static_cast<double>(count);
    const double correction = std::sqrt(static_cast<double>(count) / static_cast<double>(count - 1));
    for (double& sum : sums) sum = (sum - mean) * correction;
    begin = end - first;
  }
  return all;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

Estimator::Estimator(Batch& batch, std::size_t first, double credit) : draws_(batch.size() - first) {
  const auto count = static_cast<double>(draws_);
  const auto log_credit = static_cast<float>(std::log(credit));
  for (float& ratio : std::span(batch.log_ratio).subspan(first)) ratio += log_credit;
  credit_ = count * credit;

  std::vector<float> weights;
  std::array<std::vector<double>, 2> errors;
  for (const int y : {0, 1}) {
    sums_[y] = batch.weigh(y, 1, weights, first);
    errors[y] = deviations(weights, batch, first);
    variance_[y] = dot(errors[y], errors[y]);
  }
  covariance_ = dot(errors[0], errors[1]);
}

void Estimator::add(const Estimator& later) {
  double later_covariance = later.covariance_;
  for (const int y : {0, 1}) {
    const WeightSums& other = later.sums_[y];
    WeightSums& sums = sums_[y];
    const double top = std::max(sums.top, other.top);
    const double scale = std::exp(sums.top - top);
    const double later_scale = std::exp(other.top - top);
    sums = {top, scale * sums.sum + later_scale * other.sum,
            scale * scale * sums.square_sum + later_scale * later_scale * other.square_sum};
    variance_[y] = scale * scale * variance_[y] + later_scale * later_scale * later.variance_[y];
    covariance_ *= scale;
    later_covariance *= later_scale;
  }
  covariance_ += later_covariance;
  draws_ += later.draws_;
  credit_ += later.credit_;
}

double Estimator::excess_over(const Estimator& other) const {
  const Marginals own = estimate();
  const Marginals others = other.estimate();
  const auto excess = [&](int y) {
    const double ratio = std::exp(others.log_m[y] - own.log_m[y]);
    return (1 - ratio) / std::hypot(own.log_m_se[y], ratio * others.log_m_se[y]);
  };
  return std::max(excess(0), excess(1));
}

Marginals Estimator::estimate() const {
  Marginals marginals;
  // Where the two hypotheses share draws, their errors partly cancel.
  double variance = -2 * covariance_ / (sums_[0].sum * sums_[1].sum);
  for (const int y : {0, 1}) {
    marginals.log_m[y] = sums_[y].top + std::log(sums_[y].sum / credit_);
    marginals.log_m_se[y] = std::sqrt(variance_[y]) / sums_[y].sum;
    variance += marginals.log_m_se[y] * marginals.log_m_se[y];
  }
  marginals.log_bf_se = std::sqrt(std::max(variance, 0.0));
  return marginals;
}

double Estimator::effective_size() const { return std::min(sums_[0].effective_size(), sums_[1].effective_size()); }

double Estimator::dominance() const { return 1 / std::min(sums_[0].square_sum, sums_[1].square_sum); }

}  // namespace pmbip::detail
