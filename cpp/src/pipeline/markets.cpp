#include "pipeline/markets.hpp"

#include <algorithm>

#include "data/trades.hpp"
#include "pipeline/known.hpp"
#include "pipeline/stages.hpp"

namespace pmbip::detail {
namespace {

std::map<std::size_t, std::string> skipped(const Model& model, std::span<const History> histories,
                                           const Options& options) {
  validate(options);
  if (options.on_error == OnError::status) return find_faults(histories, model.spec().covariates);
  validate(histories, model.spec().covariates);
  return {};
}

}  // namespace

void for_each_market(const Model& model, std::span<const History> histories, const Options& options,
                     const Execution& execution, const MarketWork& work, std::size_t blocks) {
  const auto faults = skipped(model, histories, options);
  const double one_block = block_nanoseconds(static_cast<std::size_t>(mean_bars(histories)));
  Team team(execution);
  team.for_each(histories.size(), static_cast<double>(blocks) * one_block, [&](std::size_t market) {
    if (!faults.contains(market)) work(team, market, prepare(model, histories[market], team));
  });
}

void for_each_valid_run(const Model& model, std::span<const History> histories, const Options& options,
                        const Execution& execution,
                        const std::function<void(Team&, std::size_t, std::span<const History>)>& work) {
  std::vector<History> valid;
  for (const auto& [market, fault] : skipped(model, histories, options)) {
    if (valid.empty()) valid.assign(histories.begin(), histories.end());
    valid[market] = {};
    histories = valid;
  }
  for_each_run(histories, execution, [&](Team& team, std::size_t first, std::size_t last) {
    work(team, first, histories.subspan(first, last - first));
  });
}

void read_alone(const Model& model, std::span<const History> histories, const Options& options,
                const Execution& execution, const AloneUse& use) {
  if (model.dimension() > 0) {
    const auto integrate = [&](Team& team, std::size_t market, const Prepared& prepared) {
      use(market, {prepared.summary, solve(model, prepared.periods, options, team)});
    };
    return for_each_market(model, histories, options, execution, integrate, /*blocks=*/16);
  }
  const KnownModel known(model);
  for_each_valid_run(model, histories, options, execution, [&](Team& team, std::size_t first, auto run) {
    std::vector<MarketState> states(run.size());
    known.take_bars(run, states, team);
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (run[i].bars() > 0) use(first + i, known.alone(states[i], run[i].contract));
    }
  });
}

Answers::Answers(const Model& model, std::span<const History> histories, const Options& options,
                 const Execution& execution) {
  if (sibling_events(model, histories, &History::contract).size() > 0)
    together_ = infer(model, histories, options, execution);
}

Evidence Answers::operator()(std::size_t market, const Alone& own) const {
  return together_.empty() ? evidence_alone(own) : together_[market];
}

}  // namespace pmbip::detail
