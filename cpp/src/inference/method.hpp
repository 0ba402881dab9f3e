// What every inference method takes and gives. A method is one function from a Problem to Marginals.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernel/kernels.hpp"
#include "model/layout.hpp"
#include "pmbip/infer.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// One prepared history, with at least one period, under a model with at least one free dimension.
struct Problem {
  const Layout& model;
  Periods periods;
  const Options& options;
  std::uint64_t seed;
  Team& team;
};

/// Points in the samplers' space that stand for one outcome's posterior.
struct WeightedDraws {
  Draws points;
  std::vector<float> weights;  ///< One for each of points.size(); they sum to 1.
};
using Sample = std::array<WeightedDraws, 2>;  ///< By outcome.

struct Marginals {
  std::array<double, 2> log_m{};  ///< By outcome, as are the next two.
  std::array<double, 2> log_m_se{};
  std::array<double, 2> elbo{};
  double log_bf_se = 0;
  double pareto_k = 0;
  std::uint64_t evaluations = 0;
  unsigned status = 0;
};

// Each also fills `sample`, unless that is null.
Marginals adaptive_importance(const Problem& problem, Sample* sample);
Marginals sequential_monte_carlo(const Problem& problem, Sample* sample);
Marginals laplace(const Problem& problem, Sample* sample);
Marginals variational(const Problem& problem, Sample* sample);

/// Runs options.method. Copes with no periods and with no free parameters, where the answer is exact.
/// The random stream depends on options.seed and on the periods.
Marginals solve(const Model& model, std::span<const Period> periods, const Options& options, Team& team,
                Sample* sample = nullptr);
/// At known parameters, the marginal likelihood is the likelihood.
Marginals solve_at(const Layout& model, std::span<const double> theta, std::span<const Period> periods);

/// Equation (7) and what goes with it.
Evidence conclude(double prior_log_odds, double last_log_odds, std::size_t periods, bool lacks_volume,
                  const Marginals& marginals);
Evidence conclude(const History& history, const Prepared& prepared, const Marginals& marginals);
/// That of a history with a fault.
Evidence invalid_evidence();

}  // namespace pmbip::detail
