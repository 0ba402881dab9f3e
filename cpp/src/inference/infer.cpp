#include "pmbip/infer.hpp"

#include <algorithm>

#include "inference/markets.hpp"
#include "support/check.hpp"
#include "support/method_names.hpp"

namespace pmbip {

using namespace detail;

namespace {

constexpr std::size_t kMostDraws = std::size_t{1} << 24U;
constexpr std::size_t kMostParticles = std::size_t{1} << 22U;

}  // namespace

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

std::vector<Evidence> infer(const Model& model, std::span<const History> histories, const Options& options,
                            const Execution& execution) {
  // For a short history, finding a fixed model's parameters again would cost as much as using them.
  const std::vector<double> fixed = model.parameters_at({}, model.dimension() == 0 ? 1 : 0);
  std::vector<Evidence> results(histories.size(), invalid_evidence());
  const auto infer_one = [&](Team& team, std::size_t market, const Prepared& prepared) {
    results[market] = conclude(histories[market], prepared,
                               fixed.empty() ? solve(model, prepared.periods, options, team)
                                             : solve_at(model.layout(), fixed, prepared.periods));
  };
  for_each_market(model, histories, options, execution, infer_one, /*blocks=*/fixed.empty() ? 16 : 4);
  return results;
}

Evidence infer(const Model& model, const History& history, const Options& options, const Execution& execution) {
  return infer(model, std::span(&history, 1), options, execution).front();
}

}  // namespace pmbip
