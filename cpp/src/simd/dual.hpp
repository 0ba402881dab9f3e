// Forward-mode derivatives: a formula run on Dual<T> gives its exact derivative along one direction.
#pragma once

#include "simd/number.hpp"

namespace pmbip::detail {

template <class T>
struct Dual {
  T value;
  T slope;

  Dual() = default;
  Dual(const T& at, const T& rate) : value(at), slope(rate) {}
  explicit Dual(double constant) : value(constant), slope(0.0) {}

  friend Dual operator-(const Dual& a) { return {-a.value, -a.slope}; }
  friend Dual operator+(const Dual& a, const Dual& b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Dual operator-(const Dual& a, const Dual& b) { return {a.value - b.value, a.slope - b.slope}; }
  friend Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend Dual operator/(const Dual& a, const Dual& b) {
    const T inverse = T(1.0) / b.value;
    const T quotient = a.value * inverse;
    return {quotient, (a.slope - quotient * b.slope) * inverse};
  }

  friend Dual operator+(const Dual& a, double b) { return {a.value + b, a.slope}; }
  friend Dual operator+(double a, const Dual& b) { return b + a; }
  friend Dual operator-(const Dual& a, double b) { return {a.value - b, a.slope}; }
  friend Dual operator-(double a, const Dual& b) { return {a - b.value, -b.slope}; }
  friend Dual operator*(const Dual& a, double b) { return {a.value * b, a.slope * b}; }
  friend Dual operator*(double a, const Dual& b) { return b * a; }
  friend Dual operator/(double a, const Dual& b) { return Dual(a) / b; }
};

template <class T>
struct Math<Dual<T>> {
  using D = Dual<T>;

  static D exp_2(const D& x) {
    const T power = detail::exp_2(x.value);
    return {power, power * kLn2 * x.slope};
  }
  static D log_2(const D& x) { return {detail::log_2(x.value), x.slope * kLog2E / x.value}; }
  /// A step has no slope of its own: thresholds need other means than the gradient.
  static D if_above(const D& a, const D& b, const D& then, const D& otherwise) {
    return {detail::if_above(a.value, b.value, then.value, otherwise.value),
            detail::if_above(a.value, b.value, then.slope, otherwise.slope)};
  }
  static D larger(const D& a, const D& b) { return if_above(a, b, a, b); }
  static D smaller(const D& a, const D& b) { return if_above(a, b, b, a); }
};

}  // namespace pmbip::detail
