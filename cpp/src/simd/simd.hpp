// Single-precision vectors as a number type, with the elementary functions that the kernels need.
// The polynomials are minimax fits from tools/fit_polynomials.py; each comment gives the fit's own error.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <xsimd/xsimd.hpp>

#include "simd/dual.hpp"
#include "simd/lanes.hpp"
#include "simd/number.hpp"

namespace pmbip::detail {

using Arch = xsimd::PMBIP_ARCH;
using Floats = xsimd::batch<float, Arch>;
using Doubles = xsimd::batch<double, Arch>;
using Words = xsimd::batch<std::uint32_t, Arch>;
using Integers = xsimd::batch<std::int32_t, Arch>;

/// Horner's rule. The build contracts each step into one fused instruction where there is one.
template <class T, std::size_t N>
T polynomial(const T& x, const std::array<float, N>& coefficients) {
  T total(coefficients[N - 1]);
#pragma GCC unroll 16
  for (std::size_t i = 2; i <= N; ++i) total = total * x + T(coefficients[N - i]);
  return total;
}

// exp_2 gives 0 or infinity past single precision's range. For positive normal x, x = mantissa * 2^exponent with
// the mantissa in [1, 2). The steps are written for any T, so that simd/interleaved.hpp can share them.
template <>
struct Math<Floats> {
  template <auto Function, class... Operands>
  static Floats map(const Operands&... operands) {
    return Function(operands...);
  }

#if XSIMD_WITH_AVX512DQ
  /// Adding this rounds down to sixteenths and leaves them in the low bits, which pick 2^(j / 16) from a table.
  static constexpr float kShift = 0x1.8p19F;
  /// 2^f on [0, 1/16], with relative error 5e-7.
  static constexpr std::array kExpFit{1.0F, 0.693052988F, 0.245101443F};

  static Floats bound(const Floats& x) { return x; }
  static Floats shift(const Floats& x) {
    return _mm512_add_round_ps(x, Floats(kShift), _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  }
  static Floats scale(const Floats& power, const Floats& x, const Floats& shifted) {
    alignas(64) static constexpr std::array<float, 16> kTable{
        1.00000000F, 1.04427378F, 1.09050773F, 1.13878863F, 1.18920712F, 1.24185781F, 1.29683955F, 1.35425555F,
        1.41421356F, 1.47682615F, 1.54221083F, 1.61049033F, 1.68179283F, 1.75625216F, 1.83400809F, 1.91520656F};
    const Floats step = _mm512_permutexvar_ps(_mm512_castps_si512(shifted), Floats::load_aligned(kTable.data()));
    return _mm512_scalef_ps(step * power, x);
  }
  static Floats exponent(const Floats& x) { return _mm512_getexp_ps(x); }
  static Floats mantissa(const Floats& x) { return _mm512_getmant_ps(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_src); }
#else
  /// Adding this rounds to an integer and leaves it in the low bits.
  static constexpr float kShift = 0x1.8p23F;
  /// 2^f on [-1/2, 1/2], with relative error 9e-8.
  static constexpr std::array kExpFit{1.0F, 0.693146978F, 0.240222421F, 0.0555073373F, 0.00967151250F, 0.00132647304F};

  static Floats bound(const Floats& x) { return xsimd::clip(x, Floats(-127.0F), Floats(128.0F)); }
  static Floats shift(const Floats& x) { return x + kShift; }
  static Floats scale(const Floats& power, const Floats& /*x*/, const Floats& shifted) {
    return xsimd::bitwise_cast<float>(xsimd::bitwise_cast<std::uint32_t>(power) +
                                      (xsimd::bitwise_cast<std::uint32_t>(shifted) << 23));
  }
  static Floats exponent(const Floats& x) {
    return xsimd::to_float((xsimd::bitwise_cast<std::int32_t>(x) >> 23) - 127);
  }
  static Floats mantissa(const Floats& x) {
    return (x & xsimd::bitwise_cast<float>(Integers(0x7FFFFF))) | Floats(1.0F);
  }
#endif

  template <class T>
  static T exp_steps(const T& x) {
    const T bounded = Math<T>::template map<bound>(x);
    const T shifted = Math<T>::template map<shift>(bounded);
    return Math<T>::template map<scale>(polynomial(bounded - (shifted - T(kShift)), kExpFit), bounded, shifted);
  }

  /// For positive normal x. The error is 7e-8, and relative just above 1, so log_2(1) is 0.
  template <class T>
  static T log_steps(const T& x) {
    constexpr std::array kFit{1.44269379F,  -0.721246968F, 0.479295734F,  -0.349575622F,
                              0.246494420F, -0.142782384F, 0.0551918236F, -0.0100708559F};
    const T excess = Math<T>::template map<mantissa>(x) - T(1.0F);
    return excess * polynomial(excess, kFit) + Math<T>::template map<exponent>(x);
  }

  static Floats exp_2(const Floats& x) { return exp_steps(x); }
  static Floats log_2(const Floats& x) { return log_steps(x); }
  static Floats root(const Floats& x) { return xsimd::sqrt(x); }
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
inline void store(const Floats& values, Lanes& lanes, std::size_t lane) { values.store_aligned(&lanes[lane]); }

template <template <class> class Record>
Record<Floats> load(const RecordLanes<Record>& lanes, std::size_t lane) {
  return make_record<Record, Floats>([&](std::size_t i) { return load(lanes.members[i], lane); });
}

template <template <class> class Record>
void store(const Record<Floats>& record, RecordLanes<Record>& lanes, std::size_t lane) {
#pragma GCC unroll 64
  for (std::size_t i = 0; i < lanes.members.size(); ++i) store(member(record, i), lanes.members[i], lane);
}

/// In each lane, the first record where the mask is set and the second elsewhere.
template <template <class> class Record>
Record<Floats> select(const Floats::batch_bool_type& mask, const Record<Floats>& set, const Record<Floats>& unset) {
  return make_record<Record, Floats>(
      [&](std::size_t i) { return xsimd::select(mask, member(set, i), member(unset, i)); });
}

/// out[i] += scale * values[i], in double precision.
inline void accumulate(const Floats& values, double scale, double* out) {
  alignas(64) std::array<float, kWidth> stored;
  values.store_aligned(stored.data());
  for (std::size_t i = 0; i < kWidth; ++i) out[i] += scale * stored[i];
}

/// Subnormal numbers cost some processors a hundred cycles each. While this lives, the thread takes them for 0.
class [[maybe_unused]] FlushSubnormals {
#if XSIMD_WITH_SSE2
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

/// Past this many standard deviations a normal tail leaves single precision.
constexpr float kFarthest = 12;

/// Phi(-|z|), with relative error 2e-7 before rounding.
inline Floats normal_tail(const Floats& z) {
  constexpr std::array kFit{-2.83967353F, 1.42941773F, 0.659049810F,  -0.412772447F, 1.40203811F,
                            -2.74971313F, 2.22009904F, -0.824317690F, 0.115871869F};
  const Floats size = xsimd::min(xsimd::abs(z), Floats(kFarthest));
  const Floats t = 1.0F / (1.0F + 0.35F * size);
  return t * exp_2(polynomial(t, kFit) - size * size * static_cast<float>(0.5 * kLog2E));
}

/// The z >= 0 with Phi(-z) = tail, for a tail of at most 1/2, with absolute error 6e-7 before rounding.
inline Floats normal_tail_quantile(const Floats& tail) {
  constexpr std::array kFit{0.0172207357F, 1.91754945F, -2.90154873F, 9.87606074F,
                            -20.1778555F,  28.3995632F, -22.8776853F, 8.53467693F};
  const Floats root = xsimd::sqrt(-log_2(xsimd::max(tail, Floats(1e-37F))));
  return root * 1.17741002F - polynomial(1.0F / (1.0F + 0.5F * root), kFit);  // sqrt(2 ln 2)
}

}  // namespace
}  // namespace pmbip::detail
