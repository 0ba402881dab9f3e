#include "live/saved_particles.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "live/saved.hpp"
#include "market/target.hpp"
#include "model/layout.hpp"

namespace pmbip::detail {
namespace {

/// No log-likelihood comes near this, and sums of such numbers stay finite.
constexpr double kLargestLog = 1e60;

template <class Values>
bool all_within(const Values& values, double bound) {
  return std::ranges::all_of(values, [bound](double value) { return std::abs(value) <= bound; });
}

void check(const SavedParticles& saved, std::size_t count, std::size_t dimension) {
  expect_saved(saved.log_weight.size() == count && saved.log_likelihood.size() == count &&
                   saved.points.size() == count * dimension,
               "the count of particles");
  expect_saved(all_within(saved.points, kLargest), "a particle");
  expect_saved(all_within(saved.log_weight, kLargestLog) && all_within(saved.log_likelihood, kLargestLog) &&
                   all_within(std::array{saved.log_m, saved.settled_log_m, saved.settled_variance}, kLargestLog),
               "a likelihood");
  expect_saved(saved.step_size > 0 && saved.step_size <= 1, "the step size");
  expect_saved(
      !saved.ancestors.empty() && saved.ancestors.size() % count == 0 && std::ranges::max(saved.ancestors) < count,
      "the particles' ancestry");
}

}  // namespace

/// Binding every member by name makes this fail to compile once Particles gains one that is not saved.
SavedParticles save(const Particles& particles) {
  const auto& [counters, outcome, points, theta, log_likelihood, log_weight, ancestors] = particles;
  const auto& [random, observations, evaluations, rejuvenations, unmixed, log_m, settled_log_m, settled_variance,
               step_size] = counters;
  SavedParticles saved{std::bit_cast<std::array<std::uint64_t, 2>>(random),
                       evaluations,
                       rejuvenations,
                       unmixed,
                       log_m,
                       settled_log_m,
                       settled_variance,
                       step_size,
                       {},
                       log_likelihood,
                       log_weight,
                       ancestors};
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t row = 0; row < points.rows(); ++row) saved.points.push_back(points.at(row, i));
  }
  return saved;
}

void restore(SavedParticles saved, const Model& model, std::uint64_t periods, Particles& particles) {
  auto& [counters, outcome, points, theta, log_likelihood, log_weight, ancestors] = particles;
  check(saved, points.size(), points.rows());
  counters = {std::bit_cast<Random>(saved.random),
              periods,
              saved.evaluations,
              saved.rejuvenations,
              saved.unmixed,
              saved.log_m,
              saved.settled_log_m,
              saved.settled_variance,
              saved.step_size};
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t row = 0; row < points.rows(); ++row) points.at(row, i) = saved.points[i * points.rows() + row];
  }
  theta = to_parameters(MarketTarget(model.layout()), points);
  log_likelihood = std::move(saved.log_likelihood);
  log_weight = std::move(saved.log_weight);
  ancestors = std::move(saved.ancestors);
}

}  // namespace pmbip::detail
