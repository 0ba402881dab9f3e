// Several vectors that take each step of a formula together. A density is one long chain of dependent
// instructions, and the processor fills its pipelines only when independent chains stand side by side.
#pragma once

#include <array>
#include <functional>

#include "simd/simd.hpp"

namespace pmbip::detail {

template <class Vector, std::size_t N>
struct Interleaved {
  std::array<Vector, N> at;

  Interleaved() = default;
  Interleaved(const Vector& value) {
    each([&](std::size_t i) { at[i] = value; });
  }
  Interleaved(double constant) : Interleaved(Vector(constant)) {}

  template <class Use>
  static void each(const Use& use) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < N; ++i) use(i);
  }

  template <class Operation, class... Operands>
  static Interleaved map(const Operation& operation, const Operands&... operands) {
    Interleaved result;
    each([&](std::size_t i) { result.at[i] = operation(operands.at[i]...); });
    return result;
  }

  using Self = Interleaved;
  friend Self operator-(const Self& a) { return map(std::negate{}, a); }
  friend Self operator+(const Self& a, const Self& b) { return map(std::plus{}, a, b); }
  friend Self operator-(const Self& a, const Self& b) { return map(std::minus{}, a, b); }
  friend Self operator*(const Self& a, const Self& b) { return map(std::multiplies{}, a, b); }
  friend Self operator/(const Self& a, const Self& b) { return map(std::divides{}, a, b); }
};

template <class Vector, std::size_t N>
struct Math<Interleaved<Vector, N>> {
  using T = Interleaved<Vector, N>;

  /// The function itself as a template argument, so that it is inlined.
  template <auto Function, class... Operands>
  static T map(const Operands&... operands) {
    return T::map([](const auto&... values) { return Function(values...); }, operands...);
  }

  static T exp_2(const T& x) { return Math<Vector>::exp_steps(x); }
  static T log_2(const T& x) { return Math<Vector>::log_steps(x); }
  static T root(const T& x) { return map<Math<Vector>::root>(x); }
  static T larger(const T& a, const T& b) { return map<Math<Vector>::larger>(a, b); }
  static T smaller(const T& a, const T& b) { return map<Math<Vector>::smaller>(a, b); }
  static T if_above(const T& a, const T& b, const T& then, const T& otherwise) {
    return map<Math<Vector>::if_above>(a, b, then, otherwise);
  }
};

}  // namespace pmbip::detail
