// log BF under Gaussian types with tilts, on the filter's moves, with a market in each lane.
//
// This is equation (3) and the Preparer's covariates for that one family, which a fitted default model belongs to. The
// general code takes one market at a time.
#pragma once

#include "kernel/records.hpp"
#include "model/fields.hpp"

namespace pmbip::detail {
namespace {

/// log2(f_1 / f_0) of a move, where `log2_factor` is that of the dynamics on every type's scale.
inline Floats log2_likelihood_ratio(std::span<const TiltType> types, const Floats& move, const Floats& log2_volume,
                                    const Floats& log2_factor) {
  constexpr auto kToBase2 = static_cast<float>(kLog2E);
  const Floats variance_factor = exp_2(2.0F * log2_factor);
  const Floats square_over_factor = move * move / variance_factor;
  std::array<Floats, kMostTiltTypes> even, odd;
  even[0] = odd[0] = Floats(0.0F);
  Floats top(-HUGE_VALF);
  for (std::size_t k = 0; k < types.size(); ++k) {
    const TiltType& type = types[k];
    const Floats tilt = type.b + type.c * static_cast<float>(kLn2) * (log2_volume - 1.0F);
    even[k] = type.log2_weight + type.gamma * log2_volume - (0.5F * kToBase2 / type.variance) * square_over_factor -
              (0.125F * kToBase2 * type.variance) * tilt * tilt * variance_factor;
    odd[k] = 0.5F * kToBase2 * tilt * move;
    top = larger(top, even[k]);
  }
  // The largest even part is taken out first, or it would swallow the digits of the odd ones.
  LogSum<Floats> yes{even[0] - top + odd[0], Floats(1.0F)};
  LogSum<Floats> no{even[0] - top - odd[0], Floats(1.0F)};
  for (std::size_t k = 1; k < types.size(); ++k) {
    yes.add(even[k] - top + odd[k]);
    no.add(even[k] - top - odd[k]);
  }
  return yes.log2() - no.log2();
}

[[gnu::flatten]] inline void add_tilts(const TiltModel& model, const FilterWindow& window,
                                       RecordLanes<TiltState>& states, double* log_bf) {
  const FlushSubnormals flush;
  const Floats zero(0.0F);
  const Floats one(1.0F);
  for (std::size_t lane = 0; lane < window.markets; lane += kWidth) {
    TiltState<Floats> state = load_record(states, lane);
    for (std::size_t t = 0; t < window.readings.size(); ++t) {
      const auto real = load(window.counts, lane) > Floats(static_cast<float>(t));
      const FilterState<Floats> after = load_record(window.steps[t], lane).state;
      const Floats given = xsimd::select(real, load_record(window.readings[t], lane).volume, zero);
      const Floats move = after.fair - state.fair;

      state.traded_bars += if_above(given, zero, one, zero);
      state.mean_volume += if_above(given, zero, given - state.mean_volume, zero) / larger(state.traded_bars, one);
      const Floats volume = if_above(smaller(state.mean_volume, given + one), zero,
                                     given / larger(state.mean_volume, Floats(1e-30F)), one);
      const Floats odds =
          exp_2(smaller(xsimd::abs(after.origin + state.fair), Floats(30.0F)) * static_cast<float>(-kLog2E));
      const Floats level = larger(4.0F * odds / square(one + odds), Floats(static_cast<float>(kLeastLevel)));
      const Floats volatility =
          within(state.volatility / model.initial_volatility, 1 / kVolatilityRange, kVolatilityRange);
      const Floats log2_factor = model.clustering * log_2(volatility) - model.level * log_2(level);

      const Floats ratio = log2_likelihood_ratio(model.types, move, log_2(one + volume), log2_factor);
      accumulate(xsimd::select(real, ratio, zero), kLn2, log_bf + lane);
      state.volatility += xsimd::select(real, model.volatility_rate * (xsimd::abs(move) - state.volatility), zero);
      state.fair = after.fair;
    }
    store_record(state, states, lane);
  }
}

}  // namespace
}  // namespace pmbip::detail
