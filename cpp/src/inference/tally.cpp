#include "inference/tally.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// A draw counts as its position to this power. A schedule that is fixed in advance adds no bias, unlike weighing
/// rounds by their own variance.
constexpr double kCreditPower = 1.8;

/// Takes each block's mean from its weights. A block comes from one source, and sources are dealt without chance, so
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

void Tally::add(Batch& batch, std::size_t first) {
  const auto count = static_cast<double>(batch.size() - first);
  const double credit = std::pow(static_cast<double>(first) + count / 2, kCreditPower);
  const auto log_credit = static_cast<float>(std::log(credit));
  for (float& ratio : std::span(batch.log_ratio).subspan(first)) ratio += log_credit;

  std::array<double, 2> fresh{};
  for (const int y : {0, 1}) {
    const WeightSums round = batch.weigh(y, 1, weights_[y], first);
    WeightSums& sums = sums_[y];
    const double top = draws_ == 0 ? round.top : std::max(sums.top, round.top);
    const double former = draws_ == 0 ? 0 : std::exp(sums.top - top);
    fresh[y] = std::exp(round.top - top);
    sums = {top, former * sums.sum + fresh[y] * round.sum,
            former * former * sums.square_sum + fresh[y] * fresh[y] * round.square_sum};
    centre_blocks(weights_[y]);
    variance_[y] = former * former * variance_[y] + fresh[y] * fresh[y] * covariance(weights_[y], weights_[y]);
    covariance_ *= former;
  }
  covariance_ += fresh[0] * fresh[1] * covariance(weights_[0], weights_[1]);
  draws_ += batch.size() - first;
  credit_ += count * credit;
}

Marginals Tally::estimate() const {
  Marginals marginals;
  // Where the two outcomes share draws, their errors partly cancel.
  double variance = -2 * covariance_ / (sums_[0].sum * sums_[1].sum);
  for (const int y : {0, 1}) {
    marginals.log_m[y] = sums_[y].top + std::log(sums_[y].sum / credit_);
    marginals.log_m_se[y] = std::sqrt(variance_[y]) / sums_[y].sum;
    variance += marginals.log_m_se[y] * marginals.log_m_se[y];
  }
  marginals.log_bf_se = std::sqrt(std::max(variance, 0.0));
  return marginals;
}

double Tally::effective_size() const { return std::min(sums_[0].effective_size(), sums_[1].effective_size()); }

double Tally::dominance() const { return 1 / std::min(sums_[0].square_sum, sums_[1].square_sum); }

}  // namespace pmbip::detail
