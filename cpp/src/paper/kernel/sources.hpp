// What feeds paper/model/density.hpp in the kernels: lanes of draws, with or without a direction to differentiate in.
#pragma once

#include "paper/kernel/periods.hpp"
#include "paper/model/density.hpp"
#include "simd/simd.hpp"

namespace pmbip::detail {
namespace {

struct LaneSource {
  using Number = Floats;
  const Lanes* theta;
  std::size_t lane;
  const FastPeriod* periods;

  [[nodiscard]] Floats parameter(std::size_t row) const { return load(theta[row], lane); }
  [[nodiscard]] Covariates<Floats> period(std::size_t t) const { return convert<Floats>(periods[t]); }
  [[nodiscard]] Floats named(std::size_t t, std::size_t j) const { return periods[t].named[j]; }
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
    return map_covariates<Number>([&](auto covariate) {
      return Number(Floats(covariate(values.periods[t])), Floats(covariate(rates[t * rate_stride])));
    });
  }
  [[nodiscard]] Number named(std::size_t t, std::size_t j) const {
    return {values.named(t, j), Floats(rates[t * rate_stride].named[j])};
  }
};

/// Calls use(source, first period, count) for each vector of a block and each chunk of the periods.
template <class Use>
void for_each_chunk(std::size_t length, const Lanes* theta, Periods periods, const Use& use) {
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    for (std::size_t first = 0; first < periods.size(); first += length) {
      const std::size_t left = periods.size() - first;
      use(LaneSource{theta, lane, periods.data() + first}, first, left < length ? left : length);
    }
  }
}

}  // namespace
}  // namespace pmbip::detail
