#include "paper/inference/rivals.hpp"

#include <algorithm>
#include <cmath>

#include "paper/inference/optimise.hpp"

namespace pmbip::detail {
namespace {

constexpr Index kMaxima = kBlockColumns;
constexpr Index kKept = 4;
constexpr Index kPriorDraws = 3 * kBlockColumns;
/// The maximum of the particles' own mode can gain about this many nats on them by chance.
constexpr double kChanceGain = 3;

}  // namespace

Draws Rivals::renew(const Target& target, Particles& particles, const Particles& others, Team& team) {
  const Index count = kMaxima + kPriorDraws;
  MatrixXd columns = to_columns(prior_draws(target.dimension(), count, particles.counters.random), count);
  MatrixXd maxima = columns.leftCols(kMaxima);
  maxima.col(0) = to_columns(particles.points, 1);
  maxima.col(1) = to_columns(others.points, 1);
  if (!deficit.empty()) {
    const MatrixXd former = to_columns(points, std::ssize(deficit));
    double floor = -HUGE_VAL;  // Deficits within kChanceGain of one another are taken for the same mode's.
    for (Index column = 2; column < 2 + kKept; ++column) {
      const auto next =
          std::ranges::min_element(deficit, {}, [&](double value) { return value > floor ? value : HUGE_VAL; });
      maxima.col(column) = former.col(next - deficit.begin());
      floor = *next + kChanceGain;
    }
  }
  LogPosterior posterior(target, particles.hypothesis, team);
  maximise_smooth(posterior, maxima);
  columns.leftCols(kMaxima) = maxima;
  const VectorXd heights = posterior(columns);
  particles.counters.evaluations += posterior.evaluations;

  points = to_draws(columns);
  theta = to_parameters(target, points);
  deficit.clear();
  for (const double height : heights) deficit.push_back(heights.maxCoeff() - height);
  largest_deficit = deficit;
  return to_draws(maxima);
}

void Rivals::take(const Draws& log_densities, std::size_t row, double log_predictive) {
  for (std::size_t i = 0; i < deficit.size(); ++i) {
    deficit[i] += log_predictive - log_densities.at(row, i);
    largest_deficit[i] = std::max(largest_deficit[i], deficit[i]);
  }
}

bool Rivals::is_one_gaining() const {
  for (std::size_t i = 0; i < deficit.size(); ++i) {
    if (deficit[i] < largest_deficit[i] / 2 - kChanceGain) return true;
  }
  return false;
}

}  // namespace pmbip::detail
