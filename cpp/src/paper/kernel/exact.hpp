// The density in double precision, with lanes over periods.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "paper/kernel/periods.hpp"
#include "paper/model/density.hpp"
#include "simd/simd.hpp"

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

constexpr std::size_t kDoubles = Doubles::size;

struct PeriodLaneSource {
  using Number = Doubles;
  const double* theta;
  const Covariates<Doubles>* periods;
  std::span<const Period> given;  ///< The same periods, and any later ones, one by one.

  [[nodiscard]] Doubles parameter(std::size_t row) const { return theta[row]; }
  [[nodiscard]] const Covariates<Doubles>& period(std::size_t t) const { return periods[t]; }
  [[nodiscard]] Doubles named(std::size_t t, std::size_t j) const {
    alignas(64) std::array<double, kDoubles> values;
    for (std::size_t lane = 0, first = t * kDoubles; lane < kDoubles; ++lane) {
      values[lane] = given[first + (first + lane < given.size() ? lane : 0)].named[j];
    }
    return Doubles::load_aligned(values.data());
  }
};

/// A period in each lane. Lanes past the `left` that there are repeat the first.
template <std::size_t... Lane>
Covariates<Doubles> side_by_side(const Period* periods, std::size_t left, std::index_sequence<Lane...> /*lanes*/) {
  const std::array at{periods + (Lane < left ? Lane : 0)...};
  return map_covariates<Doubles>([&](auto covariate) { return Doubles(covariate(*at[Lane])...); });
}

/// Calls use(source, first period, count of vectors) for each chunk of the periods.
template <class Use>
void for_each_exact_chunk(const Layout& model, const double* theta, std::span<const Period> periods, const Use& use) {
  std::array<Covariates<Doubles>, kChunkPeriods> packed;
  const std::size_t length = chunk_length(model);
  for (std::size_t first = 0; first < periods.size(); first += length * kDoubles) {
    std::size_t count = 0;
    for (std::size_t t = first; count < length && t < periods.size(); t += kDoubles) {
      packed[count++] = side_by_side(&periods[t], periods.size() - t, std::make_index_sequence<kDoubles>{});
    }
    use(PeriodLaneSource{theta, packed.data(), periods.subspan(first)}, first, count);
  }
}

[[gnu::flatten]] inline void exact_log_densities(const Layout& model, const double* theta,
                                                 std::span<const Period> periods, int outcome, double* out) {
  for_each_exact_chunk(model, theta, periods, [&](const PeriodLaneSource& source, std::size_t t, std::size_t count) {
    const Chunk<Doubles> chunk(model, source, count, outcome);
    alignas(64) std::array<double, kDoubles> values;
    for (std::size_t vector = 0; vector < count; ++vector) {
      chunk.log_density(vector, chunk.mixture(vector)).store_aligned(values.data());
      for (std::size_t lane = 0; lane < kDoubles && t < periods.size(); ++lane) out[t++] = values[lane];
    }
  });
}

/// The sum of log f over a chunk's first `periods`, with one logarithm. Each factor lies between 1 and the number of
/// types, and a chunk of many types is short, so the products cannot overflow.
[[gnu::flatten, gnu::noinline]] inline double chunk_total(const Chunk<Doubles>& chunk, std::size_t count,
                                                          std::size_t periods) {
  Doubles exponent(0.0);
  Doubles above(1.0);
  Doubles below(1.0);
  for (std::size_t vector = 0; vector < count; ++vector, periods -= kDoubles) {
    const auto real = Doubles::batch_bool_type::from_mask((1ULL << (periods < kDoubles ? periods : kDoubles)) - 1);
    const LogSum<Doubles> mixture = chunk.mixture(vector);
    exponent = xsimd::select(real, exponent + mixture.top, exponent);
    above = xsimd::select(real, above * mixture.sum, above);
    below = xsimd::select(real, below * chunk.normaliser(vector), below);
  }
  return xsimd::reduce_add(exponent + log_2(above / below)) * kLn2;
}

[[gnu::flatten]] inline void exact_log_likelihoods(const Layout& model, const double* theta,
                                                   std::span<const Period> periods, double* out1, double* out0) {
  *out1 = *out0 = 0;
  for_each_exact_chunk(model, theta, periods, [&](const PeriodLaneSource& source, std::size_t t, std::size_t count) {
    Chunk<Doubles> chunk(model, source, count, 1);
    *out1 += chunk_total(chunk, count, periods.size() - t);
    chunk.set_outcome(model, source, 0);
    *out0 += chunk_total(chunk, count, periods.size() - t);
  });
}

}  // namespace
}  // namespace pmbip::detail
