// The paper's model, whose periods are the printed moves. The filter runs beside it, only to report a fair price.
#include <algorithm>

#include "paper/model/laws.hpp"
#include "paper/model/layout.hpp"
#include "pipeline/price_model.hpp"

namespace pmbip::detail {
namespace {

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

class PrintedModel final : public PriceModel {
  void take_bars(const Model& model, std::span<const History> histories, std::span<MarketState> states, Team& team,
                 const PeriodUse& use) const override {
    for (std::size_t market = 0; market < histories.size(); ++market) {
      if (histories[market].bars() == 0) continue;
      take_printed_moves(model.spec(), histories[market], market, states[market], use);
      note_ends(histories[market], histories[market].log_odds_at(0), states[market]);
    }
    run_filter(
        model.spec().filter, histories, [&](std::size_t market) -> FairState& { return states[market].fair; }, team);
  }

  [[nodiscard]] Summary summarise(const MarketState& state, const Contract& contract) const override {
    Summary summary = common_summary(state, contract, state.moves > 0);
    if (state.periods == 0) summary.status |= Doubt::no_moves;
    return summary;
  }

  [[nodiscard]] std::optional<double> common_tilt(const Model& /*model*/) const override { return std::nullopt; }

  void simulate(const Model& model, const Simulation& market, Random& random, std::span<double> path) const override {
    const bool can_settle = model.spec().preparation.skip_flat && model.layout().dynamic;
    Preparer preparer(model.spec().preparation, Bar{.log_odds = path[0]});
    std::vector<TypeLaw> laws(model.layout().types.size());
    for (std::size_t t = 0; t < market.bars.size(); ++t) {
      if (can_settle && is_settled(path[t])) {
        path[t + 1] = path[t];
        continue;
      }
      Bar bar = market.bars[t];
      type_laws_at(model.layout(), market.theta, preparer.upcoming(bar), laws);
      const double move = draw_move(model.layout(), market.theta, laws, market.outcome, random);
      bar.log_odds = path[t + 1] = std::clamp(path[t] + move, -kMaxLogOdds, kMaxLogOdds);
      preparer.push(bar);
    }
  }

  // The periods' volumes are relative already, and count the bars that were skipped.
  [[nodiscard]] Replica replica(const Model& model, const History& /*history*/,
                                const Prepared& prepared) const override {
    Preparation as_given = model.spec().preparation;
    as_given.relative_volume = false;
    Replica replica{model.with_preparation(as_given)};
    for (const Period& period : prepared.periods) replica.volume.push_back(period.volume);
    return replica;
  }

  [[nodiscard]] bool filters_prices() const override { return false; }
};

}  // namespace

const PriceModel& printed_price_model() {
  static constexpr PrintedModel kModel;
  return kModel;
}

}  // namespace pmbip::detail
