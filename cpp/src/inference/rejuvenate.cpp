#include "inference/rejuvenate.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "inference/proposal.hpp"

namespace pmbip::detail {
namespace {

double knob(const char* name, double fallback) {
  const char* text = std::getenv(name);
  return text ? std::atof(text) : fallback;
}
const double kTargetAcceptance = knob("S_ACC", 0.3);
const double kMixed = knob("S_MIX", 0.5);
const int kMostMoves = knob("S_MAX", 50);

/// The Gaussian that fits the particles in blocks [begin, end).
Component fit_gaussian(const Draws& points, std::size_t begin, std::size_t end) {
  Draws part(points.rows(), (end - begin + kGroup - 1) / kGroup * kGroup * kLanes);
  std::copy(points.block(begin), points.block(end), part.block(0));
  std::vector<float> weights(part.size(), 0);
  std::fill_n(weights.begin(), (end - begin) * kLanes, 1);
  std::vector clusters{Cluster::standard(points.rows())};
  for (std::size_t row = 0; row < points.rows(); ++row) clusters[0].mean[row] = part.at(row, 0);
  refit(clusters, part, weights, 1e-4);
  return make_component(clusters[0]);
}

}  // namespace

// Each half of the particles moves about a Gaussian fitted to the other half. A Gaussian fitted to the very
// particles that it moves drives them out of their own tails, and biases log m.
void rejuvenate(Particles& particles, const Layout& model, Periods periods, Team& team) {
  Particles::Tally& tally = particles.tally;
  Draws& points = particles.points;
  const std::size_t half = points.blocks() / 2;
  const std::array gaussians{fit_gaussian(points, half, points.blocks()), fit_gaussian(points, 0, half)};
  const Kernels& kernel = kernels();
  std::vector<int> accepted(points.blocks());

  double correlation = 1;
  for (int move = 0; move < kMostMoves && correlation > kMixed; ++move) {
    const std::uint64_t key = tally.random();
    team.split(points.blocks(), block_nanoseconds(periods.size()), [&](std::size_t begin, std::size_t end) {
      Draws proposal(points.rows(), kLanes);
      Draws theta(model.rows(), kLanes);
      Lanes threshold;
      std::array<double, kLanes> proposed;
      for (std::size_t block = begin; block < end; ++block) {
        kernel.propose(gaussians[block < half ? 0 : 1], static_cast<float>(tally.step), derive(key, block),
                       points.block(block), proposal.block(0), &threshold);
        kernel.transform(model, proposal.block(0), theta.block(0));
        kernel.log_likelihood(model, theta.block(0), periods, particles.outcome, proposed.data());
        double* const current = &particles.log_likelihood[block * kLanes];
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
    // An accepted move keeps sqrt(1 - step^2) of a particle's distance from the centre.
    correlation *= 1 - rate * (1 - std::sqrt(1 - tally.step * tally.step));
    tally.step = std::clamp(tally.step * std::exp(rate - kTargetAcceptance), 1e-3, 1.0);
    tally.evaluations += points.size() * periods.size();
  }
  tally.rejuvenations += 1;
  tally.stalls += correlation > 0.9 ? 1 : 0;
  particles.theta = to_parameters(model, points);
}

}  // namespace pmbip::detail
