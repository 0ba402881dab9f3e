// Single-precision vectors as a number type, with the elementary functions that the kernels need.
// The polynomials are minimax fits; each comment gives the fit's own error.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <xsimd/xsimd.hpp>

#include "kernel/draws.hpp"
#include "model/dual.hpp"
#include "model/number.hpp"

namespace pmbip::detail {

using Arch = xsimd::PMBIP_ARCH;
using Floats = xsimd::batch<float, Arch>;
using Doubles = xsimd::batch<double, Arch>;
using Words = xsimd::batch<std::uint32_t, Arch>;
using Integers = xsimd::batch<std::int32_t, Arch>;

template <>
struct Math<Floats> {
  template <std::size_t N>
  static Floats polynomial(const Floats& x, const std::array<float, N>& coefficients) {
    Floats total(coefficients[N - 1]);
#pragma GCC unroll 16
    for (std::size_t i = 2; i <= N; ++i) total = xsimd::fma(total, x, Floats(coefficients[N - i]));
    return total;
  }

  /// Relative error 9e-8, for x below 127.
  static Floats exp_2(const Floats& x) {
    constexpr std::array kFit{1.0F,          0.693146978F,   0.240222421F,
                              0.0555073375F, 0.00967151287F, 0.00132647239F};
#if XSIMD_WITH_AVX512DQ
    const Floats fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(polynomial(fraction, kFit), x - fraction);
#else
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
    const Floats bounded = xsimd::max(x, Floats(-125.0F));
    const Floats shifted = bounded + 0x1.8p23F;
    const Floats power = polynomial(bounded - (shifted - 0x1.8p23F), kFit);
    return xsimd::bitwise_cast<float>(xsimd::bitwise_cast<std::uint32_t>(power) +
                                      (xsimd::bitwise_cast<std::uint32_t>(shifted) << 23));
#endif
  }

  /// Absolute error 1e-7, for positive normal x. The mantissa is taken in [3/4, 3/2), so log_2(1) is exactly
  /// 0.
  static Floats log_2(const Floats& x) {
    constexpr std::array kFit{1.44269534F,  -0.721351636F, 0.480845699F, -0.360287069F,
                              0.289972407F, -0.251101945F, 0.205953503F, -0.097875803F};
    const Integers bits = xsimd::bitwise_cast<std::int32_t>(x);
    const Integers exponent = (bits - 0x3F400000) >> 23;
#if XSIMD_WITH_AVX512DQ
    const Floats mantissa = _mm512_getmant_ps(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_src);
#else
    const Floats mantissa = xsimd::bitwise_cast<float>(bits - (exponent << 23));
#endif
    const Floats excess = mantissa - 1.0F;
    return xsimd::fma(excess, polynomial(excess, kFit), xsimd::to_float(exponent));
  }

  static Floats larger(const Floats& a, const Floats& b) { return xsimd::max(a, b); }
  static Floats smaller(const Floats& a, const Floats& b) { return xsimd::min(a, b); }
  static Floats if_above(const Floats& a, const Floats& b, const Floats& then, const Floats& otherwise) {
    return xsimd::select(a > b, then, otherwise);
  }
};

// Internal linkage from here on: no copy built for one instruction set may stand in for another's.
namespace {

constexpr std::size_t kWidth = Floats::size;

inline Floats load(const Lanes& lanes, std::size_t lane) { return Floats::load_aligned(&lanes[lane]); }
inline void store(const Floats& values, Lanes& lanes, std::size_t lane) {
  values.store_aligned(&lanes[lane]);
}

/// out[i] += scale * values[i], in double precision.
inline void accumulate(const Floats& values, double scale, double* out) {
  alignas(64) std::array<float, kWidth> stored;
  values.store_aligned(stored.data());
  for (std::size_t i = 0; i < kWidth; ++i) out[i] += scale * stored[i];
}

/// Past this many standard deviations a normal tail leaves single precision.
constexpr float kFarthest = 12;

/// Phi(-|z|), with relative error 2e-7 before rounding.
inline Floats normal_tail(const Floats& z) {
  constexpr std::array kFit{-2.83972628F, 1.43031444F, 0.652691719F,  -0.388149449F, 1.34489019F,
                            -2.66803942F, 2.14967046F, -0.790707677F, 0.109055761F};
  const Floats size = xsimd::min(xsimd::abs(z), Floats(kFarthest));
  const Floats t = 1.0F / (1.0F + 0.35F * size);
  return t * exp_2(Math<Floats>::polynomial(t, kFit) - size * size * static_cast<float>(0.5 * kLog2E));
}

/// The z >= 0 with Phi(-z) = tail, for a tail of at most 1/2, with absolute error 6e-7 before rounding.
inline Floats normal_tail_quantile(const Floats& tail) {
  constexpr std::array kFit{0.0171416145F, 1.91923037F, -2.91623317F, 9.94455923F,
                            -20.362547F,   28.6881645F, -23.1203424F, 8.61959144F};
  const Floats root = xsimd::sqrt(-log_2(xsimd::max(tail, Floats(1e-37F))));
  return root * 1.17741002F - Math<Floats>::polynomial(1.0F / (1.0F + 0.5F * root), kFit);  // sqrt(2 ln 2)
}

}  // namespace
}  // namespace pmbip::detail
