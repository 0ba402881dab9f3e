#include "pmbip/infer.hpp"

#include "market/markets.hpp"

namespace pmbip {

using namespace detail;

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
