#include "diagnostics/sampled_posterior.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "diagnostics/fields.hpp"
#include "pipeline/posterior/thin.hpp"
#include "pipeline/price_model.hpp"
#include "support/linear_algebra.hpp"

namespace pmbip::detail {
namespace {

/// Past this error the reweighted draws are too few for their own standard error to be believed.
constexpr double kLargestReweightingError = 0.1;
/// The draws that are kept at this tol. A lower one keeps more, in step with the run's own.
constexpr double kRoughTol = 0.1;
constexpr double kFewDraws = 64;
constexpr double kManyDraws = 1024;
constexpr double kMostDraws = 262144;

/// Tilts the weights so that the draws have this mean again. That removes the error of thinning from whatever is
/// linear in the point, as most things nearly are under a tight prior.
void restore_mean(WeightedDraws& draws, const std::vector<double>& wanted) {
  const auto dimension = std::ssize(wanted);
  const std::vector<double> mean = mean_point(draws);
  Eigen::MatrixXd offsets(dimension, std::ssize(draws.weights));
  for (Eigen::Index i = 0; i < offsets.cols(); ++i) {
    for (Eigen::Index row = 0; row < dimension; ++row) offsets(row, i) = draws.points.at(row, i) - mean[row];
  }
  auto weights = Eigen::VectorXf::Map(draws.weights.data(), offsets.cols());
  Eigen::MatrixXd covariance =
      product(offsets * weights.cast<double>().asDiagonal(), offsets.transpose()) / weights.sum();
  covariance.diagonal().array() += 1e-9;
  const Eigen::VectorXd tilt = solve_positive(
      covariance, Eigen::VectorXd::Map(wanted.data(), dimension) - Eigen::VectorXd::Map(mean.data(), dimension));
  weights.array() *= (1 + product(offsets.transpose(), tilt).array()).max(0.1).cast<float>();
  weights /= static_cast<float>(weights.cast<double>().sum());
}

WeightedParameters thinned_parameters(const Layout& model, const WeightedDraws& draws, std::size_t size) {
  WeightedDraws kept = thin(draws, size, 0.5);
  // The lanes that fill the last block must not set the scale of a sum of exponentials.
  for (std::size_t i = 0; i < kept.weights.size(); ++i) {
    if (kept.weights[i] == 0) kept.points.copy_draw(i, kept.points, 0);
  }
  restore_mean(kept, mean_point(draws));
  return {to_parameters(model, kept.points), std::move(kept.weights)};
}

/// The log of the weighted mean of exp(after - before), and its variance.
std::array<double, 2> log_mean_ratio(std::span<const float> weights, std::span<const double> before,
                                     std::vector<double> after) {
  std::ranges::transform(after, before, after.begin(), std::minus{});
  const double top = std::ranges::max(after);
  double sum = 0;
  for (std::size_t i = 0; i < after.size(); ++i) sum += after[i] = weights[i] * std::exp(after[i] - top);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  double variance = 0;
  for (std::size_t i = 0; i < after.size(); ++i) variance += std::pow(after[i] / sum - weights[i] / total, 2);
  return {top + std::log(sum / total), variance};
}

double total_move(std::span<const Period> periods) {
  return std::transform_reduce(periods.begin(), periods.end(), 0.0, std::plus{}, std::mem_fn(&Period::move));
}

}  // namespace

std::vector<double> mean_point(const WeightedDraws& draws) {
  const double total = std::accumulate(draws.weights.begin(), draws.weights.end(), 0.0);
  std::vector<double> mean(draws.points.rows(), 0);
  for (std::size_t block = 0; block < draws.points.blocks(); ++block) {
    for (std::size_t row = 0; row < mean.size(); ++row) {
      const Lanes& values = draws.points.block(block)[row];
      mean[row] += std::transform_reduce(values.begin(), values.end(), &draws.weights[block * kLanes], 0.0F) / total;
    }
  }
  return mean;
}

SampledPosterior::SampledPosterior(const Model& of, std::span<const Period> given, const Options& options, Size size,
                                   Team& workers)
    : model(of), periods(given), team(workers), tilt(price_model(of).common_tilt(of)), options_(options) {
  if (tilt) {
    marginals.log_m[1] = *tilt * total_move(periods);
    return;
  }
  Sample sample;
  marginals = solve(model, periods, options, team, &sample);
  // With the mean restored, the error of thinning lies in the squares and products of the coordinates.
  const auto dimension = static_cast<double>(model.dimension());
  const double at_rough_tol =
      size == Size::few ? std::clamp(7 * dimension * dimension, kFewDraws, kManyDraws) : kManyDraws;
  const double count = std::clamp(at_rough_tol * std::pow(kRoughTol / options.tol, 2), at_rough_tol, kMostDraws);
  for (const int y : {0, 1}) draws[y] = thinned_parameters(model.layout(), sample[y], static_cast<std::size_t>(count));
}

std::vector<double> SampledPosterior::log_likelihoods(std::span<const Period> part, int outcome) const {
  const std::vector<FastPeriod> fast = narrow(part);
  const MarketTarget target(model.layout(), fast);
  return log_likelihood_of_each(target, draws[outcome].theta, target.all(), outcome, team);
}

Shift SampledPosterior::shift_to(std::span<const Period> other) {
  if (tilt) return {*tilt * total_move(other) - marginals.log_m[1]};
  // What the two share at either end cancels.
  std::span<const Period> removed = periods;
  std::span<const Period> added = other;
  const auto same = [](const Period& a, const Period& b) { return to_fields(a) == to_fields(b); };
  while (!removed.empty() && !added.empty() && same(removed.front(), added.front())) {
    removed = removed.subspan(1);
    added = added.subspan(1);
  }
  while (!removed.empty() && !added.empty() && same(removed.back(), added.back())) {
    removed = removed.first(removed.size() - 1);
    added = added.first(added.size() - 1);
  }
  if (removed.empty() && added.empty()) return {};

  if (!other.empty() && model.dimension() > 0) {
    const auto reweigh = [&](int y) {
      if (removed.size() < periods.size()) {
        return log_mean_ratio(draws[y].weights, log_likelihoods(removed, y), log_likelihoods(added, y));
      }
      if (whole_[y].empty()) whole_[y] = log_likelihoods(periods, y);
      return log_mean_ratio(draws[y].weights, whole_[y], log_likelihoods(added, y));
    };
    const auto [yes, yes_variance] = reweigh(1);
    const auto [no, no_variance] = reweigh(0);
    const double se = std::sqrt(yes_variance + no_variance);
    const double two_runs = std::numbers::sqrt2 * std::max(marginals.log_bf_se, options_.tol);
    if (se <= std::min(two_runs, kLargestReweightingError)) return {yes - no, se, 0};
  }
  const Marginals second = solve(model, other, options_, team);
  return {second.log_m[1] - second.log_m[0] - (marginals.log_m[1] - marginals.log_m[0]),
          std::hypot(marginals.log_bf_se, second.log_bf_se), second.status};
}

// By Jensen's inequality, the change in log m_y lies between the means of the change in log f_y under the first
// history's posterior and under the second's.
double SampledPosterior::bound_to(std::span<const Period> other) const {
  const auto apart = [](const Period& a, const Period& b) { return std::abs(a.move - b.move); };
  if (tilt)
    return std::abs(*tilt) *
           std::transform_reduce(other.begin(), other.end(), periods.begin(), 0.0, std::plus{}, apart);
  const std::vector<FastPeriod> from = narrow(periods);
  const std::vector<FastPeriod> to = narrow(other);
  const auto count = std::ssize(from);
  std::vector<Lanes> before(from.size());
  std::vector<Lanes> after(from.size());
  std::array<Eigen::ArrayXd, 2> least;
  std::array<Eigen::ArrayXd, 2> most;
  for (const int y : {0, 1}) {
    least[y] = most[y] = Eigen::ArrayXd::Zero(count);
    double top = -HUGE_VAL;  // The second posterior's weights are held in units of exp(top).
    double total = 0;
    for (std::size_t block = 0; block < draws[y].theta.blocks() && count > 0; ++block) {
      kernels().log_densities(model.layout(), draws[y].theta.block(block), from, y, before.data());
      kernels().log_densities(model.layout(), draws[y].theta.block(block), to, y, after.data());
      auto changes = Eigen::Matrix<float, kLanes, Eigen::Dynamic>::Map(after[0].data(), kLanes, count);
      changes -= Eigen::Matrix<float, kLanes, Eigen::Dynamic>::Map(before[0].data(), kLanes, count);
      using Vector = Eigen::Array<float, kLanes, 1>;
      const Vector weights = Vector::Map(&draws[y].weights[block * kLanes]);
      const Vector log_ratios = changes.rowwise().sum();
      const double former = std::exchange(top, std::max<double>(top, log_ratios.maxCoeff()));
      const Vector reweighted = weights * (log_ratios - static_cast<float>(top)).max(-60.0F).exp();
      const double decay = std::exp(former - top);
      total = decay * total + reweighted.sum();
      for (Eigen::Index t = 0; t < count; ++t) {
        least[y][t] += (weights * changes.col(t).array()).sum();
        most[y][t] = decay * most[y][t] + (reweighted * changes.col(t).array()).sum();
      }
      team.check();
    }
    most[y] /= total;
  }
  return (most[1] - least[0]).abs().max((least[1] - most[0]).abs()).sum();
}

}  // namespace pmbip::detail
