#include "paper/inference/surrogate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "paper/inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// The exact evaluations that a refinement rests on, and those from which a correction chooses its own count.
constexpr std::size_t kTestDraws = 48;
constexpr std::size_t kTrialDraws = 128;

/// Weighted sampling without replacement (Efraimidis and Spirakis 2006), so the draws differ however uneven the
/// weights.
Draws pick_distinct(const Batch& batch, std::size_t first, int hypothesis, double beta, Random& random) {
  std::vector<std::pair<double, std::size_t>> keys;
  for (std::size_t i = first; i < batch.size(); ++i) {
    const double log_weight = beta * batch.log_likelihood[hypothesis][i] + batch.log_ratio[i];
    if (std::isfinite(log_weight)) keys.emplace_back(std::log(-std::log(random.uniform())) - log_weight, i);
  }
  keys.resize(std::max(keys.size(), kTestDraws), {HUGE_VAL, first});
  std::ranges::partial_sort(keys, keys.begin() + kTestDraws);
  Draws points(batch.points.rows(), kTestDraws);
  for (std::size_t i = 0; i < kTestDraws; ++i) points.copy_draw(i, batch.points, keys[i].second);
  return points;
}

/// The variance of the log of the mean of `count` weights.
double log_mean_variance(const WeightSums& sums, std::size_t count) {
  return std::max(1 / sums.effective_size() - 1 / static_cast<double>(count), 0.0);
}

}  // namespace

Surrogates::Surrogates(const Problem& problem)
    : problem_(problem),
      random_(derive(problem.seed, 4)),
      surrogates_{problem.target.surrogate(0), problem.target.surrogate(1)} {}

Targets Surrogates::targets() const {
  const auto of = [&](int y) { return surrogates_[y] ? surrogates_[y]->target() : &problem_.target; };
  return {of(0), of(1)};
}

SurrogateError Surrogates::refine(int hypothesis, const Draws& points, double tolerance) {
  std::unique_ptr<Surrogate>& surrogate = surrogates_[hypothesis];
  const SurrogateError error = surrogate->refine(to_parameters(problem_.target, points), tolerance, problem_.team);
  if (surrogate->target() == nullptr) surrogate.reset();
  return error;
}

bool Surrogates::calibrate(Batch& batch, std::size_t first, double beta) {
  const double tolerance = problem_.tuning.surrogate_error / beta;
  bool usable = true;
  for (const int y : {0, 1}) {
    approximate_until_[y] = surrogates_[y] ? batch.size() : std::min(approximate_until_[y], first);
    if (!surrogates_[y]) continue;
    const SurrogateError error = refine(y, pick_distinct(batch, first, y, beta, random_), tolerance);
    batch.evaluations += kTestDraws * problem_.target.observations();
    for (double& value : std::span(batch.log_likelihood[y]).subspan(first)) value -= error.mean;
    usable = usable && error.sd <= 4 * tolerance;
  }
  return usable;
}

void Surrogates::correct(Marginals& marginals, const Batch& batch, std::size_t first) {
  const std::size_t observations = problem_.target.observations();
  for (const int y : {0, 1}) {
    if (approximate_until_[y] <= first) continue;
    WeightedDraws resample{Draws(batch.points.rows(), kTrialDraws), {}};
    const double spread = kTrialDraws * log_mean_variance(reweigh(batch, first, y, resample), kTrialDraws);
    // The count that minimises variance times cost, but enough to add no more variance than the sampling has.
    const double cost = static_cast<double>(batch.evaluations) / static_cast<double>(2 * observations);
    const double matching = spread / std::pow(std::max(marginals.log_m_se[y], problem_.options.tol / 4), 2);
    const double count = std::max({std::sqrt(matching * cost), matching, double{kTrialDraws}});
    resample.points.resize(std::min(static_cast<std::size_t>(count), batch.size() - first));

    const WeightSums sums = reweigh(batch, first, y, resample);
    const double error = std::sqrt(log_mean_variance(sums, resample.points.size()));
    marginals.log_m[y] += sums.top + std::log(sums.sum / static_cast<double>(resample.points.size()));
    marginals.log_m_se[y] = std::hypot(marginals.log_m_se[y], error);
    marginals.log_bf_se = std::hypot(marginals.log_bf_se, error);
    marginals.evaluations += (kTrialDraws + resample.points.size()) * observations;
  }
}

void Surrogates::correct(Sample& sample, const Batch& batch, std::size_t first) {
  for (const int y : {0, 1}) {
    if (approximate_until_[y] <= first) continue;
    const double size = sample[y].effective_size();
    sample[y] = {Draws(batch.points.rows(), static_cast<std::size_t>(std::ceil(size))), {}, 1 / size};
    const auto total = static_cast<float>(reweigh(batch, first, y, sample[y]).sum);
    for (float& weight : sample[y].weights) weight /= total;
  }
}

/// Fills `resample` systematically, and gives it the weights exact / stored likelihood.
WeightSums Surrogates::reweigh(const Batch& batch, std::size_t first, int hypothesis, WeightedDraws& resample) {
  auto& [points, weights, dependence] = resample;
  batch.weigh(hypothesis, 1, weights, first);
  const std::vector<std::size_t> picks = systematic_picks(weights, points.size(), random_.uniform());
  for (std::size_t i = 0; i < picks.size(); ++i) points.copy_draw(i, batch.points, first + picks[i]);
  const Target& target = problem_.target;
  std::vector<double> log_ratios =
      log_likelihood_of_each(target, to_parameters(target, points), target.all(), hypothesis, problem_.team);
  for (std::size_t i = 0; i < picks.size(); ++i) log_ratios[i] -= batch.log_likelihood[hypothesis][first + picks[i]];
  weights.resize(picks.size());
  return sampler_kernels().weigh(log_ratios.data(), nullptr, 1, picks.size(), weights.data());
}

}  // namespace pmbip::detail
