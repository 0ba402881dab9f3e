// What the model's formulas may ask of a number type, besides + - * / and construction from a double.
#pragma once

#include <cmath>
#include <numbers>

namespace pmbip::detail {

inline constexpr double kLn2 = std::numbers::ln2;
inline constexpr double kLog2E = std::numbers::log2e;

/// Specialised for double here, for SIMD floats in simd/simd.hpp and for derivatives in simd/dual.hpp.
template <class T>
struct Math;

template <>
struct Math<double> {
  static double exp_2(double x) { return std::exp2(x); }
  static double log_2(double x) { return std::log2(x); }
  static double root(double x) { return std::sqrt(x); }
  static double larger(double a, double b) { return a > b ? a : b; }
  static double smaller(double a, double b) { return a < b ? a : b; }
  static double if_above(double a, double b, double then, double otherwise) { return a > b ? then : otherwise; }
};

// Everything is in base 2, which is what the hardware's exponent field gives for free.
template <class T>
T exp_2(const T& x) {
  return Math<T>::exp_2(x);
}

template <class T>
T log_2(const T& x) {
  return Math<T>::log_2(x);
}

template <class T>
T root(const T& x) {
  return Math<T>::root(x);
}

template <class T>
T larger(const T& a, const T& b) {
  return Math<T>::larger(a, b);
}

template <class T>
T smaller(const T& a, const T& b) {
  return Math<T>::smaller(a, b);
}

/// a > b ? then : otherwise
template <class T>
T if_above(const T& a, const T& b, const T& then, const T& otherwise) {
  return Math<T>::if_above(a, b, then, otherwise);
}

template <class T>
T magnitude(const T& x) {
  return larger(x, -x);
}

template <class T>
T square(const T& x) {
  return x * x;
}

template <class T>
T within(const T& x, double lowest, double highest) {
  return smaller(larger(x, T(lowest)), T(highest));
}

/// The sum of 2^term over the terms so far, held as 2^top * sum with sum >= 1, so that it cannot underflow.
template <class T>
struct LogSum {
  T top;
  T sum;

  void add(const T& term) {
    const T high = larger(term, top);
    // The floor keeps subnormal numbers, which are slow, out of the arithmetic.
    const T ratio = exp_2(larger(smaller(term, top) - high, T(-80.0)));
    sum = if_above(term, top, sum * ratio + 1.0, sum + ratio);
    top = high;
  }

  [[nodiscard]] T log2() const { return top + log_2(sum); }
  [[nodiscard]] T share(const T& term) const { return exp_2(term - top) / sum; }
};

}  // namespace pmbip::detail
