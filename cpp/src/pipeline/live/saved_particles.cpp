#include "pipeline/live/saved_particles.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "paper/market/target.hpp"
#include "paper/model/layout.hpp"
#include "pipeline/live/saved.hpp"

namespace pmbip::detail {
namespace {

/// No log-likelihood comes near this, and sums of such numbers stay finite.
constexpr double kLargestLog = 1e60;

template <class Values>
bool all_within(const Values& values, double bound) {
  return std::ranges::all_of(values, [bound](double value) { return std::abs(value) <= bound; });
}

void check(const SavedParticles& saved, std::size_t count, std::size_t dimension) {
  const Particles::Counters& counters = saved.counters;
  expect_saved(saved.log_weight.size() == count && saved.log_likelihood.size() == count &&
                   saved.points.size() == count * dimension,
               "the count of particles");
  expect_saved(all_within(saved.points, kLargest), "a particle");
  expect_saved(
      all_within(saved.log_weight, kLargestLog) && all_within(saved.log_likelihood, kLargestLog) &&
          all_within(std::array{counters.log_m, counters.settled_log_m, counters.settled_variance}, kLargestLog),
      "a likelihood");
  expect_saved(counters.step_size > 0 && counters.step_size <= 1, "the step size");
  expect_saved(
      !saved.ancestors.empty() && saved.ancestors.size() % count == 0 && std::ranges::max(saved.ancestors) < count,
      "the particles' ancestry");
}

std::vector<float> flatten(const Draws& points) {
  std::vector<float> values;
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t row = 0; row < points.rows(); ++row) values.push_back(points.at(row, i));
  }
  return values;
}

void fill(Draws& points, const std::vector<float>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) points.at(i % points.rows(), i / points.rows()) = values[i];
}

/// Binding every member by name makes this fail to compile once Particles gains one that is not saved.
SavedParticles save(const Particles& particles) {
  const auto& [counters, outcome, points, theta, log_likelihood, log_weight, ancestors] = particles;
  return {counters, flatten(points), log_likelihood, log_weight, ancestors};
}

}  // namespace

void restore(SavedParticles saved, const Model& model, std::uint64_t periods, Particles& particles) {
  auto& [counters, outcome, points, theta, log_likelihood, log_weight, ancestors] = particles;
  check(saved, points.size(), points.rows());
  counters = saved.counters;
  counters.observations = periods;
  fill(points, saved.points);
  theta = to_parameters(MarketTarget(model.layout()), points);
  log_likelihood = std::move(saved.log_likelihood);
  log_weight = std::move(saved.log_weight);
  ancestors = std::move(saved.ancestors);
}

void write_smc(Writer& write, const Smc& smc) {
  const auto& [particles, rivals, checked_observations, checked_rejuvenations, doubts] = smc;
  for (const int y : {0, 1}) {
    save(particles[y]).transfer(write);
    write("rivals", flatten(rivals[y].points));
    write("deficit", rivals[y].deficit);
    write("largest_deficit", rivals[y].largest_deficit);
  }
  write("checked_observations", checked_observations);
  write("checked_rejuvenations", checked_rejuvenations);
  write("doubts", doubts);
}

void read_smc(Reader& read, const Model& model, std::uint64_t periods, Smc& smc) {
  for (const int y : {0, 1}) {
    SavedParticles saved;
    saved.transfer(read);
    restore(std::move(saved), model, periods, smc.particles[y]);
    auto& [points, theta, deficit, largest_deficit] = smc.rivals[y];
    std::vector<float> values;
    read("rivals", values);
    read("deficit", deficit);
    read("largest_deficit", largest_deficit);
    points = Draws(model.dimension(), deficit.size());
    expect_saved(points.size() == deficit.size() && largest_deficit.size() == deficit.size() &&
                     values.size() == points.size() * points.rows() && all_within(values, kLargest),
                 "a rival of the particles");
    fill(points, values);
    theta = to_parameters(MarketTarget(model.layout()), points);
  }
  read("checked_observations", smc.checked_observations);
  read("checked_rejuvenations", smc.checked_rejuvenations);
  read("doubts", smc.doubts);
  expect_saved(smc.checked_observations <= periods && smc.doubts < std::uint64_t{2} * Doubt::restarted,
               "the last check");
}

}  // namespace pmbip::detail
