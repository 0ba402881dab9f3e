#include "inference/particles.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "inference/modes.hpp"
#include "inference/rejuvenate.hpp"
#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// The resamplings over which a particle's line is followed for the variance.
constexpr std::size_t kLag = 12;
/// The particles have lost a mode if Laplace's log m exceeds theirs by this, on top of their standard error.
constexpr double kLostLogMass = 0.5;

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
  Particles::Tally& tally = particles.tally;
  const std::size_t count = weights.size();
  std::vector<std::uint32_t>& ancestors = particles.ancestors;
  // Lines die out, so the oldest generation's own share of the variance is banked and its lines are
  // forgotten.
  if (ancestors.size() == kLag * count) {
    tally.settled_variance +=
        line_variance(ancestors, weights) - line_variance(std::span(ancestors).subspan(count), weights);
    ancestors.erase(ancestors.begin(), ancestors.begin() + static_cast<std::ptrdiff_t>(count));
  }

  const std::vector<std::size_t> picks = systematic_picks(weights, count, tally.random.uniform());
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
  tally.settled_log_m = tally.log_m;
}

}  // namespace

Particles::Particles(const Target& target, int given_outcome, std::size_t count, std::uint64_t seed)
    : tally{Random(derive(seed, static_cast<std::uint64_t>(given_outcome)))},
      outcome(given_outcome),
      points(target.dimension(), target.dimension() == 0 ? 1 : count),
      log_likelihood(points.size(), 0.0),
      log_weight(points.size(), 0.0) {
  for (std::size_t block = 0; block < points.blocks(); ++block) {
    sampler_kernels().normals(tally.random(), points.rows(), points.block(block));
  }
  theta = to_parameters(target, points);
  start_generation(*this);
}

void Particles::advance(const Target& target, Team& team, double* path) {
  const std::size_t count = points.size();
  std::vector<float> weights;
  while (tally.observations < target.observations()) {
    // Densities come several observations ahead, to spread the kernel's set-up. Resampling voids the rest, and
    // grows rarer.
    const std::size_t ahead =
        std::min({target.observations() - tally.observations, 2 + tally.observations / 12, std::uint64_t{32}});
    Draws densities(ahead, count);
    team.split(points.blocks(), block_nanoseconds(ahead) / 2, [&](std::size_t begin, std::size_t end) {
      for (std::size_t block = begin; block < end; ++block) {
        target.log_densities(theta.block(block), {tally.observations, tally.observations + ahead}, outcome,
                             densities.block(block));
      }
    });

    for (std::size_t t = 0; t < ahead; ++t) {
      for (std::size_t block = 0; block < points.blocks(); ++block) {
        const Lanes& density = densities.block(block)[t];
        for (std::size_t lane = 0; lane < kLanes; ++lane) log_weight[block * kLanes + lane] += density[lane];
      }
      const WeightSums sums = current_weights(*this, weights);
      tally.log_m = tally.settled_log_m + sums.top + std::log(sums.sum / static_cast<double>(count));
      tally.observations += 1;
      tally.evaluations += count;
      if (path != nullptr) *path++ = tally.log_m;
      if (sums.effective_size() < 0.5 * static_cast<double>(count)) {
        resample(*this, weights);
        rejuvenate(*this, target, team);
        break;
      }
    }
  }
}

void Particles::recover_lost_modes(const Target& target, Team& team) {
  if (target.dimension() == 0) return;
  const Options options;
  const Problem problem{target, options, tally.random(), team};
  const Modes modes = find_modes(problem, outcome);
  tally.evaluations += modes.evaluations;
  if (!(modes.log_m > tally.log_m + kLostLogMass + std::sqrt(log_m_variance()))) return;

  Sample sample;
  const Marginals fresh = adaptive_importance(problem, &sample);
  const std::vector<std::size_t> picks =
      systematic_picks(sample[outcome].weights, points.size(), tally.random.uniform());
  for (std::size_t i = 0; i < picks.size(); ++i) points.copy_draw(i, sample[outcome].points, picks[i]);
  theta = to_parameters(target, points);
  log_likelihood = log_likelihood_of_each(target, theta, target.all(), outcome, team);
  std::ranges::fill(log_weight, 0);
  ancestors.clear();
  start_generation(*this);
  tally.log_m = tally.settled_log_m = fresh.log_m[outcome];
  tally.settled_variance = fresh.log_m_se[outcome] * fresh.log_m_se[outcome];
  tally.evaluations += fresh.evaluations;
}

double Particles::log_m_variance() const {
  std::vector<float> weights;
  current_weights(*this, weights);
  return std::max(tally.settled_variance, 0.0) + line_variance(ancestors, weights);
}

WeightedDraws Particles::draws() const {
  WeightedDraws sample{points, {}};
  const auto scale = static_cast<float>(1 / current_weights(*this, sample.weights).sum);
  for (float& weight : sample.weights) weight *= scale;
  return sample;
}

Marginals combine(const std::array<Particles, 2>& by_outcome) {
  Marginals marginals;
  for (const Particles& particles : by_outcome) {
    marginals.log_m[particles.outcome] = particles.tally.log_m;
    marginals.log_m_se[particles.outcome] = std::sqrt(particles.log_m_variance());
    marginals.evaluations += particles.tally.evaluations;
    if (4 * particles.tally.stalls > particles.tally.rejuvenations) marginals.status |= Doubt::unreliable;
  }
  marginals.log_bf_se = std::hypot(marginals.log_m_se[0], marginals.log_m_se[1]);
  return marginals;
}

Marginals sequential_monte_carlo(const Problem& problem, Sample* sample) {
  std::array<Particles, 2> by_outcome;
  for (const int y : {0, 1}) {
    by_outcome[y] = Particles(problem.target, y, problem.options.n_particles, problem.seed);
    by_outcome[y].advance(problem.target, problem.team);
    by_outcome[y].recover_lost_modes(problem.target, problem.team);
    if (sample != nullptr) (*sample)[y] = by_outcome[y].draws();
  }
  return combine(by_outcome);
}

}  // namespace pmbip::detail
