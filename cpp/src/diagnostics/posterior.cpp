#include "diagnostics/posterior.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "diagnostics/fields.hpp"
#include "posterior/thin.hpp"

namespace pmbip::detail {
namespace {

/// Past this error the reweighted draws are too few for their own standard error to be believed.
constexpr double kLargestReweightingError = 0.1;

Cloud to_cloud(const Layout& model, const WeightedDraws& draws, std::size_t size) {
  WeightedDraws kept = thin(draws, size, 0.5);
  const auto total = static_cast<float>(std::accumulate(kept.weights.begin(), kept.weights.end(), 0.0));
  std::vector<double> mean(model.dimension, 0);
  for (std::size_t i = 0; i < kept.weights.size(); ++i) {
    // The lanes that fill the last block must not set the scale of a sum of exponentials.
    if ((kept.weights[i] /= total) == 0) kept.points.copy_draw(i, kept.points, 0);
    for (std::size_t row = 0; row < mean.size(); ++row) mean[row] += kept.weights[i] * kept.points.at(row, i);
  }
  return {to_parameters(model, kept.points), std::move(kept.weights), std::move(mean)};
}

/// The log posterior mean of the likelihood of `added` over that of `removed`, and its variance.
std::array<double, 2> log_mean_ratio(const Layout& model, const Cloud& cloud, Periods removed, Periods added,
                                     int outcome, Team& team) {
  std::vector<double> log_weights(cloud.weights.size());
  team.split(cloud.theta.blocks(), block_nanoseconds(removed.size() + added.size()),
             [&](std::size_t begin, std::size_t end) {
               std::array<double, kLanes> before{};
               for (std::size_t block = begin; block < end; ++block) {
                 double* const after = &log_weights[block * kLanes];
                 kernels().log_likelihood(model, cloud.theta.block(block), removed, outcome, before.data());
                 kernels().log_likelihood(model, cloud.theta.block(block), added, outcome, after);
                 for (std::size_t lane = 0; lane < kLanes; ++lane) {
                   after[lane] += std::log(double{cloud.weights[block * kLanes + lane]}) - before[lane];
                 }
               }
             });
  const double top = std::ranges::max(log_weights);
  double sum = 0;
  for (double& weight : log_weights) sum += weight = std::exp(weight - top);
  const double total = std::accumulate(cloud.weights.begin(), cloud.weights.end(), 0.0);
  double variance = 0;
  for (std::size_t i = 0; i < log_weights.size(); ++i) {
    variance += std::pow(log_weights[i] / sum - cloud.weights[i] / total, 2);
  }
  return {top + std::log(sum / total), variance};
}

}  // namespace

SampledPosterior::SampledPosterior(const Model& of, std::span<const Period> given, const Options& options,
                                   Team& workers)
    : model(of), periods(given), team(workers), options_(options) {
  Sample sample;
  marginals = solve(model, periods, options, team, &sample);
  // Thinning to this many adds a fifth to a variance of tol^2.
  const double size = std::clamp(5 / (options.tol * options.tol), 1024.0, 262144.0);
  for (const int y : {0, 1}) clouds[y] = to_cloud(model.layout(), sample[y], static_cast<std::size_t>(size));
}

std::vector<double> SampledPosterior::centre(int outcome) const {
  return model.parameters_at(clouds[outcome].mean_point, 1);
}

Shift SampledPosterior::shift_to(std::span<const Period> other) const {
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

  if (!other.empty()) {
    const std::vector<FastPeriod> from = narrow(removed);
    const std::vector<FastPeriod> to = narrow(added);
    const auto [yes, yes_variance] = log_mean_ratio(model.layout(), clouds[1], from, to, 1, team);
    const auto [no, no_variance] = log_mean_ratio(model.layout(), clouds[0], from, to, 0, team);
    const double se = std::sqrt(yes_variance + no_variance);
    const double two_runs = std::numbers::sqrt2 * std::max(marginals.log_bf_se, options_.tol);
    if (se <= std::min(two_runs, kLargestReweightingError)) return {yes - no, se, 0};
  }
  const Marginals second = solve(model, other, options_, team);
  return {second.log_m[1] - second.log_m[0] - (marginals.log_m[1] - marginals.log_m[0]),
          std::hypot(marginals.log_bf_se, second.log_bf_se), second.status};
}

void for_each_market(const Model& model, std::span<const History> histories, const Options& options,
                     const Execution& execution, const std::function<void(Team&, std::size_t, const Prepared&)>& body) {
  validate(options);
  if (!options.skip_invalid) validate(histories);
  Team team(execution);
  team.for_each(histories.size(), 4 * market_nanoseconds(histories), [&](std::size_t market) {
    if (options.skip_invalid && !find_fault(histories[market]).empty()) return;
    body(team, market, prepare(model.spec().preparation, histories[market]));
  });
}

}  // namespace pmbip::detail
