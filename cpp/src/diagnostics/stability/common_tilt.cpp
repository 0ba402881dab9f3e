#include "diagnostics/stability/common_tilt.hpp"

#include <algorithm>
#include <cmath>

#include "diagnostics/runs.hpp"
#include "diagnostics/stability/bounds.hpp"
#include "diagnostics/stability/summary.hpp"
#include "diagnostics/stability/through_filter.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

/// Returns the markets' readings.
std::vector<Readings> find_sensitivities(const Model& model, double tilt, std::span<const History> histories,
                                         std::span<std::vector<Sensitivity>> out, Team& team) {
  std::vector<Readings> markets;
  for (std::size_t i = 0; i < histories.size(); ++i) {
    const Readings& readings = markets.emplace_back(model.spec().filter, histories[i]);
    out[i].reserve(readings.size());
    for (const std::size_t bar : readings.bar) {
      out[i].push_back({.bar = bar, .volume = histories[i].volume_at(bar).value_or(0), .by_move = tilt});
    }
  }
  chain_filter(model.spec().filter, markets, out, team);
  return markets;
}

Comparison perturb(const Model& model, double tilt, const Readings& readings, const Evidence& evidence,
                   const StabilityOptions& options, std::uint64_t seed, Team& team) {
  const double share = 1 / static_cast<double>(options.n_perturbations);
  Comparison mean{.log_bf = evidence.log_bf, .posterior = evidence.posterior};
  for (std::size_t done = 0; done < options.n_perturbations; done += NoisyCopies::kMost) {
    const std::size_t count = std::min(NoisyCopies::kMost, options.n_perturbations - done);
    const auto [offset, apart] =
        NoisyCopies(model.spec().filter, readings, options, count, derive(seed, done)).changes();
    for (std::size_t lane = 1; lane <= count; ++lane) {
      add_share(mean, observe(evidence, {.change = tilt * offset[lane]}), share);
      mean.distance += share * options.move_weight * apart[lane];
      mean.bound += share * std::abs(tilt) * apart[lane];
    }
    team.check();
  }
  mean.plausible_bound = mean.bound;
  return mean;
}

}  // namespace

std::vector<std::vector<Sensitivity>> sensitivity_at_tilt(const Model& model, double tilt,
                                                          std::span<const History> histories, const Options& options,
                                                          const Execution& execution) {
  std::vector<std::vector<Sensitivity>> results(histories.size());
  for_each_valid_run(model, histories, options, execution, [&](Team& team, std::size_t first, auto run) {
    find_sensitivities(model, tilt, run, std::span(results).subspan(first, run.size()), team);
  });
  return results;
}

void stability_at_tilt(const Model& model, double tilt, std::span<const History> histories,
                       const StabilityOptions& stability_options, const Options& options, const Execution& execution,
                       std::span<Stability> results) {
  const KnownModel known(model);
  for_each_valid_run(model, histories, options, execution, [&](Team& team, std::size_t first, auto run) {
    std::vector<MarketState> states(run.size());
    known.take_bars(run, states, team);
    std::vector<std::vector<Sensitivity>> periods(run.size());
    const std::vector<Readings> markets = find_sensitivities(model, tilt, run, periods, team);
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (run[i].bars() == 0) continue;
      Stability& result = results[first + i] = summarise(periods[i]);
      result.constants = constants_at_tilt(tilt);
      result.perturbed =
          perturb(model, tilt, markets[i], known.evidence(states[i]), stability_options, options.seed, team);
    }
  });
}

}  // namespace pmbip::detail
