#include "paper/inference/smc.hpp"

#include <algorithm>
#include <cmath>

#include "paper/inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// A check is due after this many rejuvenations, which keeps its share of the time level. It is also due whenever the
/// observations have grown by half, from this many on.
constexpr std::uint64_t kRejuvenationsPerCheck = 8;
constexpr std::uint64_t kFirstCheck = 32;
/// It is due at once if one observation leaves less than this share of the particles effective.
constexpr double kCollapse = 0.05;
/// A check's tol is this over the root of the number of particles, and its budget this many draws for each of them.
constexpr double kCheckTol = 8;
constexpr std::size_t kCheckDraws = 256;
constexpr double kCheckSizePerDimension = 8;
/// Particles restart if their log m is this many standard errors below the check's, or surely this many nats.
constexpr double kRestartErrors = 4;
constexpr double kRestartNats = 1;

std::uint64_t rejuvenations(const Smc& smc) {
  return smc.particles[0].counters.rejuvenations + smc.particles[1].counters.rejuvenations;
}

bool is_check_due(const Smc& smc) {
  return rejuvenations(smc) >= smc.checked_rejuvenations + kRejuvenationsPerCheck ||
         smc.observations() >= std::max(3 * smc.checked_observations / 2, kFirstCheck) ||
         std::ranges::any_of(smc.rivals, &Rivals::is_one_gaining);
}

}  // namespace

Smc::Smc(const Target& target, std::size_t count, std::uint64_t seed)
    : particles{Particles(target, 0, count, seed), Particles(target, 1, count, seed)} {}

void Smc::advance(const Target& target, Team& team, const std::function<void(bool)>& observer, Checks checks) {
  while (observations() < target.observations()) {
    // Densities come several observations ahead, to spread the kernel's set-up. A renewal voids the rest, and renewals
    // grow rarer.
    const std::size_t seen = observations();
    const Range ahead{seen, std::min(seen + std::min<std::size_t>(2 + seen / 24, 32), target.observations())};
    std::array<Draws, 2> of_particles;
    std::array<Draws, 2> of_rivals;
    for (const int y : {0, 1}) {
      of_particles[y] = log_densities_of_each(target, particles[y].theta, ahead, y, team);
      of_rivals[y] = log_densities_of_each(target, rivals[y].theta, ahead, y, team);
    }
    bool renewed = false;
    for (std::size_t row = 0; row < ahead.size() && !renewed; ++row) {
      double share = 1;
      for (const int y : {0, 1}) {
        const double former = particles[y].counters.log_m;
        share = std::min(share, particles[y].take(target, of_particles[y], row, team));
        rivals[y].take(of_rivals[y], row, particles[y].counters.log_m - former);
      }
      renewed = share < kResamplingShare;
      if (checks == Checks::when_due && target.dimension() > 0 && (share < kCollapse || is_check_due(*this))) {
        check(*target.first(observations()), team);
        renewed = true;
      }
      if (observer) observer(renewed);
    }
  }
}

void Smc::check(const Target& target, Team& team) {
  const std::size_t count = particles[0].points.size();
  const Options options{.tol = kCheckTol / std::sqrt(count), .max_draws = kCheckDraws * count};
  Problem problem{
      target, options, particles[0].counters.random(), team, {.size_per_dimension = kCheckSizePerDimension}};
  for (const int y : {0, 1}) problem.suspected_modes[y] = rivals[y].renew(target, particles[y], particles[1 - y], team);
  Sample sample;
  const Marginals fresh = adaptive_importance(problem, &sample);
  particles[0].counters.evaluations += fresh.evaluations;

  // A check that reached its tol confirms the particles, and so ends the doubts of the checks before it.
  doubts = (fresh.status & Doubt::budget) != 0 ? doubts | Doubt::unreliable : doubts & Doubt::restarted;
  for (const int y : {0, 1}) {
    const double shortfall = fresh.log_m[y] - particles[y].counters.log_m;
    const double variance = particles[y].log_m_variance();
    if (shortfall > std::min(kRestartErrors * std::hypot(std::sqrt(variance), fresh.log_m_se[y]),
                             kRestartNats + 2 * fresh.log_m_se[y])) {
      particles[y].restart(target, sample[y], fresh.log_m[y], fresh.log_m_se[y], team);
      doubts |= Doubt::restarted | fresh.status;
    } else if (const double error = std::abs(shortfall) - fresh.log_m_se[y]; error > std::sqrt(variance)) {
      particles[y].counters.settled_variance += error * error - variance;
    }
  }
  checked_observations = observations();
  checked_rejuvenations = rejuvenations(*this);
}

// The two sets of particles are independent, so their variances add.
double Smc::log_bf_se() const { return std::sqrt(particles[0].log_m_variance() + particles[1].log_m_variance()); }

unsigned Smc::status() const {
  const auto is_stuck = [](const Particles& one) { return 4 * one.counters.unmixed > one.counters.rejuvenations; };
  return static_cast<unsigned>(doubts) | (std::ranges::any_of(particles, is_stuck) ? Doubt::unreliable : 0);
}

Marginals Smc::marginals() const {
  Marginals result{.log_bf_se = log_bf_se(), .pareto_k = -HUGE_VAL, .status = status(), .effective_size = HUGE_VAL};
  for (const int y : {0, 1}) {
    const WeightedDraws draws = particles[y].draws();
    result.log_m[y] = particles[y].counters.log_m;
    result.log_m_se[y] = std::sqrt(particles[y].log_m_variance());
    result.pareto_k = std::max(result.pareto_k, pareto_k(draws.weights));
    result.effective_size = std::min(result.effective_size, draws.effective_size());
    result.evaluations += particles[y].counters.evaluations;
  }
  return result;
}

Marginals sequential_monte_carlo(const Problem& problem, Sample* sample) {
  Smc smc(problem.target, problem.options.n_particles, problem.seed);
  // A batch reports only the last answer, and so checks only that.
  smc.advance(problem.target, problem.team, {}, Smc::Checks::never);
  if (rejuvenations(smc) > 0) smc.check(problem.target, problem.team);
  if (sample != nullptr) *sample = {smc.particles[0].draws(), smc.particles[1].draws()};
  return smc.marginals();
}

}  // namespace pmbip::detail
