#include "support/random.hpp"

#include <cmath>
#include <numbers>

namespace pmbip::detail {

// Box and Muller (1958).
double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

// Marsaglia and Tsang (2000). A shape below 1 uses Gamma(a) = Gamma(a + 1) U^(1 / a).
double Random::gamma(double shape) {
  const double factor = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (;;) {
    const double z = normal();
    const double root = 1 + (z / std::sqrt(9 * d));
    const double v = root * root * root;
    if (v <= 0 || std::log(uniform()) >= (z * z / 2) + (d * (1 - v + std::log(v)))) continue;
    return factor * d * v;
  }
}

double Random::student_t(double degrees_of_freedom) {
  const double chi_squared = 2 * gamma(degrees_of_freedom / 2);
  return normal() * std::sqrt(degrees_of_freedom / chi_squared);
}

}  // namespace pmbip::detail
