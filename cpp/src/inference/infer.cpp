#include "pmbip/infer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "inference/method.hpp"
#include "support/check.hpp"
#include "support/method_names.hpp"
#include "support/random.hpp"

namespace pmbip {

using namespace detail;

namespace {

constexpr std::array<std::string_view, 6> kDoubtNames{"invalid", "no_moves",    "no_volume",
                                                      "budget",  "heavy_tails", "unreliable"};
constexpr std::size_t kMostDraws = std::size_t{1} << 24U;
constexpr std::size_t kMostParticles = std::size_t{1} << 22U;

/// Markets get independent streams, wherever they stand in a batch.
std::uint64_t history_seed(std::uint64_t seed, Periods periods) {
  for (const FastPeriod& period : periods) {
    const std::uint64_t size = std::bit_cast<std::uint32_t>(std::abs(period.move));
    seed = derive(seed, size << 32U | std::bit_cast<std::uint32_t>(period.volume));
  }
  return seed;
}

Marginals run_method(const Problem& problem, Sample* sample) {
  switch (problem.options.method) {
    case Method::automatic:
      return adaptive_importance(problem, sample);
    case Method::smc:
      return sequential_monte_carlo(problem, sample);
    case Method::laplace:
      return laplace(problem, sample);
    case Method::vi:
      break;
  }
  return variational(problem, sample);
}

/// With no free parameter, the marginal likelihood is the likelihood at the model's one parameter vector.
Marginals solve_at(const Layout& model, std::span<const double> theta, std::span<const Period> periods) {
  Marginals marginals{.evaluations = periods.size()};
  std::vector<double> densities(periods.size());
  for (const int y : {0, 1}) {
    kernels().exact_log_densities(model, theta.data(), periods, y, densities.data());
    marginals.elbo[y] = marginals.log_m[y] = std::accumulate(densities.begin(), densities.end(), 0.0);
  }
  return marginals;
}

/// With no period the posterior is the prior; with no free parameter it is one point.
Marginals solve_exactly(const Model& model, std::span<const Period> periods, const Options& options, Sample* sample) {
  if (sample != nullptr) {
    Draws points(model.dimension(), model.dimension() == 0 ? 1 : options.n_particles);
    for (std::size_t block = 0; block < points.blocks(); ++block) {
      kernels().normals(derive(options.seed, block), points.rows(), points.block(block));
    }
    sample->fill({points, std::vector(points.size(), 1 / static_cast<float>(points.size()))});
  }
  return periods.empty() ? Marginals{} : solve_at(model.layout(), model.parameters_at({}, 1), periods);
}

Evidence invalid_evidence() {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  return conclude(nan, nan, 0, false, {{nan, nan}, {nan, nan}, {nan, nan}, nan, nan, 0, Doubt::invalid});
}

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

}  // namespace

Marginals detail::solve(const Model& model, std::span<const Period> periods, const Options& options, Team& team,
                        Sample* sample) {
  if (periods.empty() || model.dimension() == 0) return solve_exactly(model, periods, options, sample);
  // f_0(dx) = f_1(-dx). Of a history and its mirror image, the one that first moves up is solved, so that the two
  // get exactly opposite answers.
  std::vector<FastPeriod> fast = narrow(periods);
  const auto first_move = std::ranges::find_if(fast, [](const FastPeriod& period) { return period.move != 0; });
  const bool flat = first_move == fast.end();
  const bool mirrored = !flat && first_move->move < 0;
  if (mirrored) {
    for (FastPeriod& period : fast) {
      period.move = -period.move;
      period.previous_move = -period.previous_move;
    }
  }
  Marginals marginals = run_method({model.layout(), fast, options, history_seed(options.seed, fast), team}, sample);
  if (mirrored) {
    for (auto* pair : {&marginals.log_m, &marginals.log_m_se, &marginals.elbo}) std::ranges::reverse(*pair);
    if (sample != nullptr) std::ranges::reverse(*sample);
  }
  if (flat && std::ranges::all_of(fast, [](const FastPeriod& period) { return period.previous_move == 0; })) {
    marginals.log_m[0] = marginals.log_m[1];
    marginals.log_bf_se = 0;
  }
  return marginals;
}

Evidence detail::conclude(double prior_log_odds, double last_log_odds, std::size_t periods, bool lacks_volume,
                          const Marginals& marginals) {
  const double log_bf = marginals.log_m[1] - marginals.log_m[0];
  unsigned status = marginals.status;
  if (periods == 0 && status != Doubt::invalid) status |= Doubt::no_moves;
  if (lacks_volume) status |= Doubt::no_volume;
  return {.posterior = sigmoid(prior_log_odds + log_bf),
          .posterior_log_odds = prior_log_odds + log_bf,
          .prior = sigmoid(prior_log_odds),
          .prior_log_odds = prior_log_odds,
          .last_price = sigmoid(last_log_odds),
          .last_log_odds = last_log_odds,
          .log_bf = log_bf,
          .log_bf_se = marginals.log_bf_se,
          .log_m1 = marginals.log_m[1],
          .log_m0 = marginals.log_m[0],
          .log_m1_se = marginals.log_m_se[1],
          .log_m0_se = marginals.log_m_se[0],
          .information_gain = information_gain(prior_log_odds + log_bf, prior_log_odds),
          .pareto_k = marginals.pareto_k,
          .elbo1 = marginals.elbo[1],
          .elbo0 = marginals.elbo[0],
          .evaluations = marginals.evaluations,
          .n_periods = periods,
          .status = status};
}

Evidence detail::conclude(const History& history, const Prepared& prepared, const Marginals& marginals) {
  Evidence evidence = conclude(history.prior_log_odds(), history.log_odds_at(history.bars() - 1),
                               prepared.periods.size(), prepared.lacks_volume, marginals);
  if (history.log_odds.empty()) evidence.last_price = history.price.back();
  return evidence;
}

double detail::market_nanoseconds(std::span<const History> histories) {
  std::size_t bars = 0;
  for (const History& history : histories) bars += history.bars();
  return 16 * block_nanoseconds(bars / std::max<std::size_t>(histories.size(), 1));
}

Method parse_method(std::string_view name) {
  const auto position = std::ranges::find(kMethodNames, name) - kMethodNames.begin();
  require(position < std::ssize(kMethodNames), "method must be 'auto', 'smc', 'laplace' or 'vi', not '", name, "'");
  return static_cast<Method>(position);
}

void validate(const Options& options) {
  require(options.tol > 0, "tol must be positive, not ", options.tol);
  require(options.max_draws >= 1024 && options.max_draws <= kMostDraws, "max_draws must lie in [1024, ", kMostDraws,
          "], not ", options.max_draws);
  require(options.n_particles >= 64 && options.n_particles <= kMostParticles, "n_particles must lie in [64, ",
          kMostParticles, "], not ", options.n_particles);
}

std::string describe_status(unsigned status) {
  std::string text;
  for (std::size_t bit = 0; bit < kDoubtNames.size(); ++bit) {
    if ((status >> bit & 1U) != 0) text.append(text.empty() ? "" : "+").append(kDoubtNames[bit]);
  }
  return text.empty() ? "ok" : text;
}

double information_gain(double posterior_log_odds, double prior_log_odds) {
  const double yes = sigmoid(posterior_log_odds) * (softplus(-prior_log_odds) - softplus(-posterior_log_odds));
  const double no = sigmoid(-posterior_log_odds) * (softplus(prior_log_odds) - softplus(posterior_log_odds));
  return std::max(yes + no, 0.0);
}

std::vector<Evidence> infer(const Model& model, std::span<const History> histories, const Options& options,
                            const Execution& execution) {
  validate(options);
  if (!options.skip_invalid) validate(histories);
  // For a short history, finding a fixed model's parameters again would cost as much as using them.
  const std::vector<double> fixed = model.parameters_at({}, model.dimension() == 0 ? 1 : 0);
  std::vector<Evidence> results(histories.size());
  Team team(execution);
  team.for_each(histories.size(), market_nanoseconds(histories), [&](std::size_t market) {
    const History& history = histories[market];
    if (options.skip_invalid && !find_fault(history).empty()) {
      results[market] = invalid_evidence();
      return;
    }
    const Prepared prepared = prepare(model.spec().preparation, history);
    results[market] = conclude(history, prepared,
                               fixed.empty() ? solve(model, prepared.periods, options, team)
                                             : solve_at(model.layout(), fixed, prepared.periods));
  });
  return results;
}

Evidence infer(const Model& model, const History& history, const Options& options, const Execution& execution) {
  return infer(model, std::span(&history, 1), options, execution).front();
}

}  // namespace pmbip
