#include "pmbip/infer.hpp"

#include "market/known.hpp"
#include "market/markets.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// With nothing to integrate, many markets share the SIMD lanes.
void infer_known(const Model& model, std::span<const History> histories, const Options& options,
                 const Execution& execution, std::span<Evidence> results) {
  const KnownModel known(model);
  const auto& covariates = model.spec().covariates;
  validate(options);
  if (options.on_error == OnError::raise) validate(histories, covariates);
  for_each_run(histories, execution, [&](Team& team, std::size_t first, std::size_t last) {
    std::vector<History> run(histories.begin() + static_cast<std::ptrdiff_t>(first),
                             histories.begin() + static_cast<std::ptrdiff_t>(last));
    for (History& history : run) {
      if (options.on_error == OnError::status && !find_fault(history, covariates).empty()) history = {};
    }
    std::vector<MarketState> states(run.size());
    known.take_bars(run, states, team);
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (states[i].bars() > 0) results[first + i] = known.evidence(states[i]);
    }
  });
}

}  // namespace

std::vector<Evidence> infer(const Model& model, std::span<const History> histories, const Options& options,
                            const Execution& execution) {
  std::vector<Evidence> results(histories.size(), invalid_evidence());
  if (model.dimension() == 0) {
    infer_known(model, histories, options, execution, results);
    return results;
  }
  const auto infer_one = [&](Team& team, std::size_t market, const Prepared& prepared) {
    results[market] = conclude(prepared.summary, solve(model, prepared.periods, options, team));
  };
  for_each_market(model, histories, options, execution, infer_one, /*blocks=*/16);
  return results;
}

Evidence infer(const Model& model, const History& history, const Options& options, const Execution& execution) {
  return infer(model, std::span(&history, 1), options, execution).front();
}

}  // namespace pmbip
