#include "diagnostics/interval.hpp"

namespace pmbip::detail {
namespace {

/// An infinite end stands for finite numbers, so 0 times it is 0.
double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

}  // namespace

Interval operator*(const Interval& a, const Interval& b) {
  const double p = times(a.lower, b.lower);
  const double q = times(a.lower, b.upper);
  const double r = times(a.upper, b.lower);
  const double s = times(a.upper, b.upper);
  if (&a == &b) return {a.contains(0) ? 0 : std::min(p, s), std::max(p, s)};
  return {std::min(std::min(p, q), std::min(r, s)), std::max(std::max(p, q), std::max(r, s))};
}

Interval operator/(const Interval& a, const Interval& b) {
  return a * (b.contains(0) ? Interval(-HUGE_VAL, HUGE_VAL) : Interval(1 / b.upper, 1 / b.lower));
}

Interval Math<Interval>::exp_2(const I& x) { return {std::exp2(x.lower), std::exp2(x.upper)}; }

Interval Math<Interval>::log_2(const I& x) { return {std::log2(std::max(x.lower, 0.0)), std::log2(x.upper)}; }

Interval Math<Interval>::if_above(const I& a, const I& b, const I& then, const I& otherwise) {
  if (a.lower > b.upper) return then;
  return a.upper <= b.lower ? otherwise : hull(then, otherwise);
}

}  // namespace pmbip::detail
