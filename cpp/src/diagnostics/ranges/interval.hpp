// Interval arithmetic: a formula run on Interval encloses every value that it takes on the inputs' ranges.
//
// Rounding is to nearest, so those who report a bound widen it by kRoundingMargin.
#pragma once

#include <algorithm>
#include <cmath>

#include "simd/number.hpp"

namespace pmbip::detail {

inline constexpr double kRoundingMargin = 1 + 1e-9;

struct Interval {
  double lower;
  double upper;

  Interval() = default;
  Interval(double from, double to) : lower(from), upper(to) {}
  Interval(double value) : lower(value), upper(value) {}

  [[nodiscard]] double size() const { return std::max(-lower, upper); }  ///< The largest absolute value.
  [[nodiscard]] bool contains(double value) const { return lower <= value && value <= upper; }
  friend bool operator==(const Interval&, const Interval&) = default;

  friend Interval operator-(const Interval& a) { return {-a.upper, -a.lower}; }
  friend Interval operator+(const Interval& a, const Interval& b) { return {a.lower + b.lower, a.upper + b.upper}; }
  friend Interval operator-(const Interval& a, const Interval& b) { return a + -b; }
  /// One object on both sides is one number, so `x * x` is a square and never negative.
  friend Interval operator*(const Interval& a, const Interval& b);
  friend Interval operator*(const Interval& a, double b) {
    if (b == 0) return 0.0;
    return b > 0 ? Interval(a.lower * b, a.upper * b) : Interval(a.upper * b, a.lower * b);
  }
  friend Interval operator*(double a, const Interval& b) { return b * a; }
  friend Interval operator/(const Interval& a, const Interval& b);
};

inline Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.lower, b.lower), std::max(a.upper, b.upper)};
}

template <>
struct Math<Interval> {
  using I = Interval;

  static I exp_2(const I& x);
  static I log_2(const I& x);
  static I larger(const I& a, const I& b) { return {std::max(a.lower, b.lower), std::max(a.upper, b.upper)}; }
  static I smaller(const I& a, const I& b) { return -larger(-a, -b); }
  static I if_above(const I& a, const I& b, const I& then, const I& otherwise);
};

}  // namespace pmbip::detail
