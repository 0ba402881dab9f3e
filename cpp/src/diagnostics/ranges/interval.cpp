#include "diagnostics/ranges/interval.hpp"

#include <array>

namespace pmbip::detail {

Interval operator*(const Interval& a, const Interval& b) {
  std::array products{a.lower * b.lower, a.lower * b.upper, a.upper * b.lower, a.upper * b.upper};
  const auto& [p, q, r, s] = products;
  // An infinite end stands for finite numbers, so 0 times it is 0.
  if (std::isnan(p + q + r + s)) [[unlikely]] {
    for (double& product : products) product = std::isnan(product) ? 0 : product;
  }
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
