// The density in double precision, with lanes over periods.
#pragma once

#include <array>
#include <span>

#include "kernel/simd.hpp"
#include "model/density.hpp"

namespace pmbip::detail {

template <>
struct Math<Doubles> {
  static Doubles exp_2(const Doubles& x) { return xsimd::exp2(x); }
  static Doubles log_2(const Doubles& x) { return xsimd::log2(x); }
  static Doubles larger(const Doubles& a, const Doubles& b) { return xsimd::max(a, b); }
  static Doubles smaller(const Doubles& a, const Doubles& b) { return xsimd::min(a, b); }
  static Doubles if_above(const Doubles& a, const Doubles& b, const Doubles& then, const Doubles& otherwise) {
    return xsimd::select(a > b, then, otherwise);
  }
};

namespace {

struct PeriodLaneSource {
  using Number = Doubles;
  const double* theta;
  const Covariates<Doubles>* periods;

  [[nodiscard]] Doubles parameter(std::size_t row) const { return theta[row]; }
  [[nodiscard]] const Covariates<Doubles>& period(std::size_t t) const { return periods[t]; }
};

[[gnu::flatten]] inline void exact_log_densities(const Layout& model, const double* theta,
                                                 std::span<const Period> periods, int outcome, double* out) {
  constexpr std::size_t kSize = Doubles::size;
  alignas(64) std::array<double, kSize> values;
  std::array<Covariates<Doubles>, kChunkPeriods> packed;
  for (std::size_t first = 0; first < periods.size(); first += chunk_length(model) * kSize) {
    const std::size_t left = periods.size() - first;
    std::size_t count = 0;
    for (; count < chunk_length(model) && count * kSize < left; ++count) {
      packed[count] = map_covariates<Doubles>([&](auto covariate) {
        for (std::size_t i = 0, t = count * kSize; i < kSize; ++i, ++t)
          values[i] = covariate(periods[first + (t < left ? t : 0)]);
        return Doubles::load_aligned(values.data());
      });
    }
    const Chunk<Doubles> chunk(model, PeriodLaneSource{theta, packed.data()}, count, outcome);
    for (std::size_t vector = 0; vector < count; ++vector) {
      chunk.log_density(vector, chunk.mixture(vector)).store_aligned(values.data());
      for (std::size_t i = 0, t = vector * kSize; i < kSize && t < left; ++i, ++t) out[first + t] = values[i];
    }
  }
}

}  // namespace
}  // namespace pmbip::detail
