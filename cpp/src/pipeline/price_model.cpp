#include "pipeline/price_model.hpp"

#include <cmath>

namespace pmbip::detail {

void PriceModel::note_ends(const History& history, double first_log_odds, MarketState& state) {
  state.schedule.note(history);
  state.last_price = history.price_at(history.bars() - 1);
  state.last_log_odds = history.log_odds_at(history.bars() - 1);
  if (std::isnan(state.prior_log_odds))
    state.prior_log_odds = history.prior ? history.prior_log_odds() : first_log_odds;
}

Summary PriceModel::common_summary(const MarketState& state, const Contract& contract, bool has_moved) {
  Summary summary{.clock = {state.fair.reader.first_time, state.fair.reader.time, state.bars()},
                  .contract = contract,
                  .schedule = state.schedule,
                  .prior_log_odds = state.prior_log_odds,
                  .last_price = state.last_price,
                  .last_log_odds = state.last_log_odds,
                  .fair = state.fair.belief(),
                  .periods = static_cast<std::size_t>(state.periods),
                  .status = 0};
  if (has_moved && state.fair.filter.trades == 0) summary.status |= Doubt::no_volume;
  if (summary.fair.is_stale()) summary.status |= Doubt::stale;
  return summary;
}

Prepared prepare(const Model& model, const History& history, Team& team) {
  Prepared prepared;
  prepared.periods.reserve(history.bars());
  prepared.bar.reserve(history.bars());
  MarketState state;
  price_model(model).take_bars(model, {&history, 1}, {&state, 1}, team, [&](const MarketPeriod& next) {
    prepared.periods.push_back(next.period);
    prepared.bar.push_back(next.bar);
  });
  prepared.summary = price_model(model).summarise(state, history.contract);
  prepared.first_log_odds =
      std::isnan(prepared.summary.first_log_odds) ? history.log_odds_at(0) : prepared.summary.first_log_odds;
  return prepared;
}

}  // namespace pmbip::detail
