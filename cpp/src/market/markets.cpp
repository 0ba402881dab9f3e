#include "market/markets.hpp"

#include <algorithm>

namespace pmbip::detail {

void for_each_market(const Model& model, std::span<const History> histories, const Options& options,
                     const Execution& execution, const MarketWork& work, std::size_t blocks) {
  validate(options);
  const bool skips = options.on_error == OnError::status;
  if (!skips) validate(histories, model.spec().covariates);
  std::size_t bars = 0;
  for (const History& history : histories) bars += history.bars();
  const double one_block = block_nanoseconds(bars / std::max<std::size_t>(histories.size(), 1));
  Team team(execution);
  team.for_each(histories.size(), static_cast<double>(blocks) * one_block, [&](std::size_t market) {
    if (skips && !find_fault(histories[market], model.spec().covariates).empty()) return;
    work(team, market, prepare(model, histories[market], team));
  });
}

}  // namespace pmbip::detail
