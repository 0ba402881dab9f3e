#include "market/state.hpp"

#include <cmath>

#include "pmbip/options.hpp"

namespace pmbip::detail {
namespace {

using PeriodUse = std::function<void(const MarketPeriod&)>;

/// Each reading is a period, whose move is that of the fair log-odds.
void take_fair_moves(const ModelSpec& spec, std::span<const History> histories, std::span<MarketState> states,
                     Team& team, const PeriodUse& use) {
  const auto push = [&](const ObservedStep& seen) {
    MarketState& state = states[seen.market];
    const double first = state.fair.reader.first_log_odds;
    if (state.periods == 0) state.preparer = Preparer(spec.preparation, Bar{.log_odds = first}).state();
    Preparer preparer(spec.preparation, state.preparer);
    const Bar bar = Bars(histories[seen.market], spec.covariates).at(seen.bar, first + seen.fair());
    const Period period = preparer.push_every(bar);
    state.preparer = preparer.state();
    state.periods += 1;
    use({seen.market, seen.bar, seen.lane, period});
  };
  run_filter(
      spec.filter, histories, [&](std::size_t market) -> FairState& { return states[market].fair; }, team,
      use ? Observer(push) : Observer());
}

[[gnu::flatten]] void take_printed_moves(const ModelSpec& spec, const History& history, std::size_t market,
                                         MarketState& state, const PeriodUse& use) {
  const Bars bars(history, spec.covariates);
  const bool is_new = state.bars() == 0;
  Preparer preparer = is_new ? Preparer(spec.preparation, bars[0]) : Preparer(spec.preparation, state.preparer);
  for (std::size_t bar = is_new ? 1 : 0; bar < history.bars(); ++bar) {
    if (const auto period = preparer.push(bars[bar])) {
      state.periods += 1;
      state.moves += period->move != 0 ? 1 : 0;
      use({market, bar, 0, *period});
    }
  }
  state.preparer = preparer.state();
}

}  // namespace

void take_bars(const Model& model, std::span<const History> histories, std::span<MarketState> states, Team& team,
               const PeriodUse& use) {
  const ModelSpec& spec = model.spec();
  if (spec.preparation.fair_price) {
    take_fair_moves(spec, histories, states, team, use);
  } else {
    for (std::size_t market = 0; market < histories.size(); ++market) {
      if (histories[market].bars() > 0) take_printed_moves(spec, histories[market], market, states[market], use);
    }
    run_filter(spec.filter, histories, [&](std::size_t market) -> FairState& { return states[market].fair; }, team);
  }
  for (std::size_t market = 0; market < histories.size(); ++market) note_ends(spec, histories[market], states[market]);
}

void note_ends(const ModelSpec& spec, const History& history, MarketState& state) {
  if (history.bars() == 0) return;
  state.last_price = history.price_at(history.bars() - 1);
  state.last_log_odds = history.log_odds_at(history.bars() - 1);
  if (spec.preparation.fair_price) state.periods = state.fair.readings;
  if (!std::isnan(state.prior_log_odds)) return;
  state.prior_log_odds =
      spec.preparation.fair_price && !history.prior ? state.fair.reader.first_log_odds : history.prior_log_odds();
}

Summary summarise(const Model& model, const MarketState& state) {
  const ModelSpec& spec = model.spec();
  const FairState& fair = state.fair;
  Summary summary{.prior_log_odds = state.prior_log_odds,
                  .last_price = state.last_price,
                  .last_log_odds = state.last_log_odds,
                  .fair = fair.fair_price(),
                  .periods = static_cast<std::size_t>(state.periods)};
  const bool moved = spec.preparation.fair_price ? fair.filter.fair != 0 : state.moves > 0;
  if (spec.preparation.fair_price ? !moved : state.periods == 0) summary.status |= Doubt::no_moves;
  if (moved && fair.filter.trades == 0) summary.status |= Doubt::no_volume;
  if (summary.fair.is_stale()) summary.status |= Doubt::stale;
  if (spec.preparation.fair_price) {
    summary.first_log_odds = fair.reader.first_log_odds;
    summary.fair_move = fair.filter.fair;
    summary.calibrated_log_m1 = fair.log_density + 0.5 * fair.filter.fair;
  }
  return summary;
}

Prepared prepare(const Model& model, const History& history, Team& team) {
  Prepared prepared;
  prepared.periods.reserve(history.bars());
  prepared.bar.reserve(history.bars());
  MarketState state;
  take_bars(model, {&history, 1}, {&state, 1}, team, [&](const MarketPeriod& next) {
    prepared.periods.push_back(next.period);
    prepared.bar.push_back(next.bar);
  });
  prepared.summary = summarise(model, state);
  return prepared;
}

}  // namespace pmbip::detail
