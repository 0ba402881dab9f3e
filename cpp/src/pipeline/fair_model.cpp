// The fair-price model. Each reading is a period, whose move is that of the fair log-odds.
#include <algorithm>
#include <cmath>

#include "fair/simulate.hpp"
#include "paper/market/solve.hpp"
#include "pipeline/price_model.hpp"

namespace pmbip::detail {
namespace {

/// Learnt parameters come from a single-precision transform, so equal ones may differ by this much.
constexpr double kRounding = 2e-6;

class FairModel final : public PriceModel {
  void take_bars(const Model& model, std::span<const History> histories, std::span<MarketState> states, Team& team,
                 const PeriodUse& use) const override {
    const ModelSpec& spec = model.spec();
    const auto push = [&](const ObservedStep& seen) {
      MarketState& state = states[seen.market];
      const double first = state.fair.reader.first_log_odds;
      if (state.periods == 0) state.preparer = Preparer(spec.preparation, Bar{.log_odds = first}).state();
      Preparer preparer(spec.preparation, state.preparer);
      const Bar bar = Bars(histories[seen.market], spec.covariates).at(seen.bar, first + seen.state().fair());
      const Period period = preparer.push_every(bar);
      state.preparer = preparer.state();
      state.periods += 1;
      use({seen.market, seen.bar, seen.lane, period});
    };
    run_filter(
        spec.filter, histories, [&](std::size_t market) -> FairState& { return states[market].fair; }, team,
        use ? Observer(push) : Observer());
    for (std::size_t market = 0; market < histories.size(); ++market) {
      MarketState& state = states[market];
      state.periods = state.fair.readings;
      if (histories[market].bars() > 0) note_ends(histories[market], state.fair.reader.first_log_odds, state);
    }
  }

  [[nodiscard]] Summary summarise(const MarketState& state, const Contract& contract) const override {
    const double first = state.fair.reader.first_log_odds;
    const double move = state.fair.filter.fair();
    Summary summary = common_summary(state, contract, move != 0);
    if (move == 0) summary.status |= Doubt::no_moves;
    summary.first_log_odds = first;
    summary.log_m1 = state.fair.log_density + 0.5 * move;
    summary.log_bf = move;
    return summary;
  }

  [[nodiscard]] std::optional<double> common_tilt(const Model& model) const override {
    if (model.dimension() > 0) return std::nullopt;
    const Layout& layout = model.layout();
    const std::vector<double> theta = model.parameters_at({}, 1);
    const auto is_plain = [](const TypeLayout& type) {
      return type.drift.kind == Drifts::position<TiltDrift>() && type.drift.terms == 0 && !type.has_common_drift &&
             type.noise.kind == Noises::position<GaussianNoise>();
    };
    if (theta[layout.bounce] != 0 || !std::ranges::all_of(layout.types, is_plain)) return std::nullopt;
    const auto tilt_of = [&](const TypeLayout& type) { return type.direction * theta[type.drift.rows[0]]; };
    const double tilt = tilt_of(layout.types.front());
    const auto agrees = [&](const TypeLayout& type) {
      return std::abs(tilt_of(type) - tilt) <= kRounding && std::abs(theta[type.drift.rows[1]]) <= kRounding;
    };
    if (!std::ranges::all_of(layout.types, agrees)) return std::nullopt;
    return std::abs(tilt - 1) <= kRounding ? 1 : tilt;
  }

  // The filter gives the size of each surprise. Its direction has the likelihood ratio that the types give the fair
  // move.
  void simulate(const Model& model, const Simulation& market, Random& random, std::span<double> path) const override {
    Preparer preparer(model.spec().preparation, Bar{.log_odds = path[0]});
    PriceSimulator prices(model.spec().filter, path[0]);
    for (std::size_t t = 0; t < market.bars.size(); ++t) {
      Bar bar = market.bars[t];
      const auto log_likelihood_ratio = [&](double fair_move) {
        Period period = preparer.upcoming(bar);
        period.move = fair_move;
        const auto [no, yes] = solve_at(model.layout(), market.theta, {&period, 1}).log_m;
        return market.outcome == 1 ? yes - no : no - yes;
      };
      if (is_settled(prices.fair_log_odds())) {
        path[t + 1] = path[t];
        continue;
      }
      path[t + 1] = prices.next(bar.volume.value_or(-1), log_likelihood_ratio, random);
      bar.log_odds = prices.fair_log_odds();
      preparer.push(bar);
    }
  }

  // The filter skips no trade, and needs the volumes as they were given.
  [[nodiscard]] Replica replica(const Model& model, const History& history, const Prepared& prepared) const override {
    Replica replica{model};
    for (const std::size_t bar : prepared.bar) replica.volume.push_back(history.volume_at(bar).value_or(1));
    return replica;
  }

  [[nodiscard]] bool filters_prices() const override { return true; }
};

}  // namespace

const PriceModel& fair_price_model() {
  static constexpr FairModel kModel;
  return kModel;
}

}  // namespace pmbip::detail
