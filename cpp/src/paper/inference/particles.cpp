#include "paper/inference/particles.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "paper/inference/rejuvenate.hpp"
#include "paper/inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// The resamplings over which a particle's line is followed for the variance.
constexpr std::size_t kLag = 12;

/// With W_a the weight that descends from particle a of a generation, sum_a (W_a - 1/N)^2 estimates the
/// variance that log m has gained since that generation (Chan and Lai 2013).
double line_variance(std::span<const std::uint32_t> ancestors, std::span<const float> weights) {
  std::vector<double> line(weights.size(), 0.0);
  double total = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    line[ancestors[i]] += weights[i];
    total += weights[i];
  }
  const double squares = std::inner_product(line.begin(), line.end(), line.begin(), 0.0) / (total * total);
  // Lines are centred on their own total, which hides a share `squares` of the variance.
  return std::max(squares - 1 / static_cast<double>(weights.size()), 0.0) / std::max(1 - squares, 0.1);
}

/// The same estimator for the variance of a coordinate's weighted mean, over that of one draw. This is the largest
/// among the coordinates.
double relative_variance_of_mean(const WeightedDraws& draws, std::span<const std::uint32_t> ancestors) {
  double largest = 0;
  for (std::size_t row = 0; row < draws.points.rows(); ++row) {
    double mean = 0;
    for (std::size_t i = 0; i < ancestors.size(); ++i) mean += draws.weights[i] * draws.points.at(row, i);
    std::vector<double> line(ancestors.size(), 0.0);
    double variance = 0;
    for (std::size_t i = 0; i < ancestors.size(); ++i) {
      const double deviation = draws.points.at(row, i) - mean;
      line[ancestors[i]] += draws.weights[i] * deviation;
      variance += draws.weights[i] * deviation * deviation;
    }
    if (variance > 0)
      largest = std::max(largest, std::inner_product(line.begin(), line.end(), line.begin(), 0.0) / variance);
  }
  return largest;
}

WeightSums current_weights(const Particles& particles, std::vector<float>& weights) {
  weights.resize(particles.log_weight.size());
  return sampler_kernels().weigh(particles.log_weight.data(), nullptr, 1, weights.size(), weights.data());
}

void start_generation(Particles& particles) {
  const std::size_t count = particles.points.size();
  particles.ancestors.resize(particles.ancestors.size() + count);
  std::iota(particles.ancestors.end() - static_cast<std::ptrdiff_t>(count), particles.ancestors.end(), 0);
}

/// Lines 10 and 11.
void resample(Particles& particles, std::span<const float> weights) {
  Particles::Counters& counters = particles.counters;
  const std::size_t count = weights.size();
  std::vector<std::uint32_t>& ancestors = particles.ancestors;
  // Lines die out, so the oldest generation's own share of the variance is banked and its lines are
  // forgotten.
  if (ancestors.size() == kLag * count) {
    counters.settled_variance +=
        line_variance(ancestors, weights) - line_variance(std::span(ancestors).subspan(count), weights);
    ancestors.erase(ancestors.begin(), ancestors.begin() + static_cast<std::ptrdiff_t>(count));
  }

  const std::vector<std::size_t> picks = systematic_picks(weights, count, counters.random.uniform());
  const Draws points = particles.points;
  const std::vector<double> log_likelihood = particles.log_likelihood;
  const std::vector<std::uint32_t> lines = ancestors;
  for (std::size_t i = 0; i < count; ++i) {
    particles.points.copy_draw(i, points, picks[i]);
    particles.log_likelihood[i] = log_likelihood[picks[i]] + particles.log_weight[picks[i]];
    for (std::size_t first = 0; first < lines.size(); first += count) ancestors[first + i] = lines[first + picks[i]];
  }
  std::ranges::fill(particles.log_weight, 0);
  start_generation(particles);
  counters.settled_log_m = counters.log_m;
}

}  // namespace

Particles::Particles(const Target& target, int given_hypothesis, std::size_t count, std::uint64_t seed)
    : counters{Random(derive(seed, static_cast<std::uint64_t>(given_hypothesis)))},
      hypothesis(given_hypothesis),
      points(prior_draws(target.dimension(), target.dimension() == 0 ? 1 : count, counters.random)),
      theta(to_parameters(target, points)),
      log_likelihood(points.size(), 0.0),
      log_weight(points.size(), 0.0) {
  start_generation(*this);
}

double Particles::take(const Target& target, const Draws& log_densities, std::size_t row, Team& team) {
  for (std::size_t block = 0; block < points.blocks(); ++block) {
    const Lanes& density = log_densities.block(block)[row];
    std::transform(density.begin(), density.end(), block_of(log_weight, block), block_of(log_weight, block),
                   std::plus{});
  }
  std::vector<float> weights;
  const WeightSums sums = current_weights(*this, weights);
  const auto count = static_cast<double>(points.size());
  counters.log_m = counters.settled_log_m + sums.top + std::log(sums.sum / count);
  counters.observations += 1;
  counters.evaluations += points.size();
  const double share = sums.effective_size() / count;
  if (share < kResamplingShare) {
    resample(*this, weights);
    rejuvenate(*this, target, team);
  }
  return share;
}

void Particles::restart(const Target& target, const WeightedDraws& draws, double log_m, double log_m_se, Team& team) {
  const std::vector<std::size_t> picks = systematic_picks(draws.weights, points.size(), counters.random.uniform());
  for (std::size_t i = 0; i < picks.size(); ++i) points.copy_draw(i, draws.points, picks[i]);
  log_likelihood = log_likelihood_of_each(target, to_parameters(target, points), target.all(), hypothesis, team);
  std::ranges::fill(log_weight, 0);
  ancestors.clear();
  start_generation(*this);
  counters.log_m = counters.settled_log_m = log_m;
  counters.settled_variance = log_m_se * log_m_se;
  rejuvenate(*this, target, team);
}

double Particles::log_m_variance() const {
  std::vector<float> weights;
  current_weights(*this, weights);
  return std::max(counters.settled_variance, 0.0) + line_variance(ancestors, weights);
}

WeightedDraws Particles::draws() const {
  WeightedDraws sample{points, {}};
  const auto scale = static_cast<float>(1 / current_weights(*this, sample.weights).sum);
  for (float& weight : sample.weights) weight *= scale;
  const double variance = relative_variance_of_mean(sample, std::span(ancestors).first(points.size()));
  sample.dependence = std::max(variance - 1 / effective_size(sample.weights), 0.0);
  return sample;
}

}  // namespace pmbip::detail
