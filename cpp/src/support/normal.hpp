// The standard normal law, in double precision.
#pragma once

#include <cmath>
#include <numbers>

namespace pmbip::detail {

inline double normal_density(double z) {
  return std::exp(-0.5 * z * z) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}
inline double normal_cdf(double z) { return 0.5 * std::erfc(z * (-1 / std::numbers::sqrt2)); }
double normal_quantile(double probability);

}  // namespace pmbip::detail
