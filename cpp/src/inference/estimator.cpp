#include "inference/estimator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// Takes each block's mean from its weights. A block comes from one part, and parts are dealt without chance, so
/// only the spread within blocks is error.
void centre_blocks(std::span<float> weights) {
  for (std::size_t start = 0; start < weights.size(); start += kLanes) {
    const std::span<float, kLanes> block = weights.subspan(start).first<kLanes>();
    const float mean = std::reduce(block.begin(), block.end()) / kLanes;
    for (float& weight : block) weight -= mean;
  }
}

/// The covariance of the sums of two sets of weights, from their centred blocks.
double covariance(const std::vector<float>& a, const std::vector<float>& b) {
  return dot(a, b) * kLanes / (kLanes - 1);
}

}  // namespace

Estimator::Estimator(Batch& batch, std::size_t first, double credit_power) : draws_(batch.size() - first) {
  const auto count = static_cast<double>(draws_);
  const double credit = std::pow(static_cast<double>(first) + count / 2, credit_power);
  const auto log_credit = static_cast<float>(std::log(credit));
  for (float& ratio : std::span(batch.log_ratio).subspan(first)) ratio += log_credit;
  credit_ = count * credit;

  std::array<std::vector<float>, 2> weights;
  for (const int y : {0, 1}) {
    sums_[y] = batch.weigh(y, 1, weights[y], first);
    centre_blocks(weights[y]);
    variance_[y] = covariance(weights[y], weights[y]);
  }
  covariance_ = covariance(weights[0], weights[1]);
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
