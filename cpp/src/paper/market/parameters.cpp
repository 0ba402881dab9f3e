// A model's parameters at given points, and equation (3) at given parameters.
#include <algorithm>
#include <cmath>

#include "paper/market/target.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

std::vector<double> Model::parameters_at(std::span<const double> points, std::size_t count) const {
  require(points.size() == count * dimension(), count, " points need ", count * dimension(), " values, not ",
          points.size());
  require(std::ranges::all_of(points, [](double value) { return std::abs(value) <= kLargest; }),
          "points must be finite and at most ", kLargest, " in size");
  Draws latent(dimension(), count);
  for (std::size_t draw = 0, i = 0; draw < count; ++draw) {
    for (std::size_t row = 0; row < latent.rows(); ++row) latent.at(row, draw) = static_cast<float>(points[i++]);
  }
  const Draws theta = to_parameters(*layout_, latent);
  std::vector<double> values(count * theta.rows());
  for (std::size_t draw = 0, i = 0; draw < count; ++draw) {
    for (std::size_t row = 0; const Prior& prior : priors()) {
      // Clamping undoes single precision's rounding of the bounds and of the fixed values.
      values[i++] = std::clamp<double>(theta.at(row++, draw), prior.lower, prior.upper);
    }
  }
  return values;
}

std::vector<double> Model::log_density(std::span<const Period> periods, std::span<const double> theta,
                                       int outcome) const {
  check_parameters(theta);
  require_outcome(outcome);
  std::vector<double> values(periods.size());
  kernels().exact_log_densities(*layout_, theta.data(), periods, outcome, values.data());
  return values;
}

}  // namespace pmbip
