// What feeds model/density.hpp in the kernels: lanes of draws, with or without a direction to differentiate
// in.
#pragma once

#include "kernel/simd.hpp"
#include "model/density.hpp"

namespace pmbip::detail {
namespace {

struct LaneSource {
  using Number = Floats;
  const Lanes* theta;
  std::size_t lane;
  const FastPeriod* periods;

  [[nodiscard]] Floats parameter(std::size_t row) const { return load(theta[row], lane); }
  [[nodiscard]] Covariates<Floats> period(std::size_t t) const { return convert<Floats>(periods[t]); }
};

/// Differentiates by one parameter, or by the covariates at rates that may differ from period to period.
struct SlopeSource {
  using Number = Dual<Floats>;
  LaneSource values;
  std::size_t seed_row;
  const FastPeriod* rates;
  std::size_t rate_stride;

  [[nodiscard]] Number parameter(std::size_t row) const {
    return {values.parameter(row), Floats(row == seed_row ? 1.0F : 0.0F)};
  }
  [[nodiscard]] Covariates<Number> period(std::size_t t) const {
    const Covariates<Floats> at = values.period(t);
    const Covariates<Floats> rate = convert<Floats>(rates[t * rate_stride]);
    return {{at.move, rate.move},
            {at.volume, rate.volume},
            {at.log_volume, rate.log_volume},
            {at.previous_move, rate.previous_move},
            {at.log_volatility, rate.log_volatility},
            {at.log_level, rate.log_level},
            {at.stall, rate.stall}};
  }
};

/// Calls use(source, first period, count) for each vector of a block and each chunk of the periods.
template <class Use>
void for_each_chunk(const Layout& model, const Lanes* theta, Periods periods, const Use& use) {
  const std::size_t length = chunk_length(model);
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    for (std::size_t first = 0; first < periods.size(); first += length) {
      const std::size_t left = periods.size() - first;
      use(LaneSource{theta, lane, periods.data() + first}, first, left < length ? left : length);
    }
  }
}

}  // namespace
}  // namespace pmbip::detail
