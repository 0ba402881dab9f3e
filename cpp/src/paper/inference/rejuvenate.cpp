#include "paper/inference/rejuvenate.hpp"

#include <algorithm>
#include <cmath>

#include "paper/inference/proposal.hpp"

namespace pmbip::detail {
namespace {

constexpr double kTargetAcceptance = 0.45;
/// Moves go on until a particle's expected correlation with its starting point is down to this.
constexpr double kMixed = 0.55;
/// Particles in the tails move less readily than the average one, and the next observations may favour them.
constexpr int kLeastMoves = 4;
constexpr int kMostMoves = 30;

/// The Gaussian that fits the particles in blocks [begin, end).
Component fit_gaussian(const Draws& points, std::size_t begin, std::size_t end) {
  Draws part(points.rows(), in_whole_groups((end - begin) * kLanes));
  std::copy(points.block(begin), points.block(end), part.block(0));
  std::vector<float> weights(part.size(), 0);
  std::fill_n(weights.begin(), (end - begin) * kLanes, 1);
  std::vector clusters{Cluster::standard(points.rows())};
  // Moments are summed about a particle, where single precision suffices, and owe nothing to a former variance.
  for (std::size_t row = 0; row < points.rows(); ++row) clusters[0].mean[row] = part.at(row, 0);
  for (double& entry : clusters[0].covariance) entry *= 1e-6;
  refit(clusters, part, weights, {.memory = 4});
  return make_component(clusters[0]);
}

}  // namespace

// Each half of the particles moves about a Gaussian fitted to the other half. A Gaussian fitted to the very
// particles that it moves drives them out of their own tails, and biases log m.
void rejuvenate(Particles& particles, const Target& target, Team& team) {
  Particles::Counters& counters = particles.counters;
  Draws& points = particles.points;
  const std::size_t half = points.blocks() / 2;
  const std::array gaussians{fit_gaussian(points, half, points.blocks()), fit_gaussian(points, 0, half)};
  const SamplerKernels& kernel = sampler_kernels();
  const Range seen{0, counters.observations};
  std::vector<int> accepted(points.blocks());

  double correlation = 1;
  for (int move = 0; move < kLeastMoves || (move < kMostMoves && correlation > kMixed); ++move) {
    const std::uint64_t key = counters.random();
    // The posterior has funnels, where long moves of a few coordinates do about twice as well as short moves of all.
    const double share = std::min(std::max(counters.step_size, 2 / static_cast<double>(points.rows())), 1.0);
    const double step = std::sqrt(counters.step_size / share);
    team.split(points.blocks(), block_nanoseconds(seen.size()), [&](std::size_t begin, std::size_t end) {
      Draws proposal(points.rows(), kLanes);
      Draws theta(target.parameters(), kLanes);
      Lanes threshold;
      LaneValues proposed;
      for (std::size_t block = begin; block < end; ++block) {
        kernel.propose(gaussians[block < half ? 0 : 1], static_cast<float>(share), static_cast<float>(step),
                       derive(key, block), points.block(block), proposal.block(0), &threshold);
        target.transform(proposal.block(0), theta.block(0));
        target.log_likelihood(theta.block(0), seen, particles.hypothesis, proposed.data());
        double* const current = block_of(particles.log_likelihood, block);
        std::array<std::size_t, kLanes> taken;
        std::size_t count = 0;
        for (std::size_t lane = 0; lane < kLanes; ++lane) {
          taken[count] = lane;
          count += proposed[lane] - current[lane] > threshold[lane] ? 1 : 0;
        }
        for (const std::size_t lane : std::span(taken).first(count)) {
          current[lane] = proposed[lane];
          points.copy_draw(block * kLanes + lane, proposal, lane);
        }
        accepted[block] = static_cast<int>(count);
      }
    });
    double rate = 0;
    for (const int count : accepted) rate += count;
    rate /= static_cast<double>(points.size());
    // A coordinate that moves keeps sqrt(1 - step^2) of its distance from the centre.
    correlation *= 1 - rate * share * (1 - std::sqrt(1 - counters.step_size / share));
    counters.step_size = std::clamp(counters.step_size * std::exp(2 * (rate - kTargetAcceptance)), 1e-6, 1.0);
    counters.evaluations += points.size() * seen.size();
  }
  counters.rejuvenations += 1;
  counters.unmixed += correlation > 0.97 ? 1 : 0;
  particles.theta = to_parameters(target, points);
}

}  // namespace pmbip::detail
