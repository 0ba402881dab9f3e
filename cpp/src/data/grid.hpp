// The values that an event's quantity can take.
#pragma once

#include <cmath>

namespace pmbip::detail {

/// The values origin + k * step, or every number if the step is 0. On a grid, ranges are divided halfway between two
/// values, so a range's width is in proportion to the count of its values and its middle is their mean.
struct Grid {
  double step = 0;
  double origin = 0;

  /// A number this many steps from a value is that value. Single precision leaves such errors.
  static constexpr double kTolerance = 1e-4;

  /// Divides the values that are at most x from the rest.
  [[nodiscard]] double edge_above(double x) const {
    return step > 0 ? at(std::floor((x - origin) / step + kTolerance) + 0.5) : x;
  }
  /// Divides the values that are under x from the rest.
  [[nodiscard]] double edge_below(double x) const {
    return step > 0 ? at(std::ceil((x - origin) / step - kTolerance) - 0.5) : std::nextafter(x, -HUGE_VAL);
  }
  [[nodiscard]] double nearest(double x) const { return step > 0 ? at(std::round((x - origin) / step)) : x; }
  [[nodiscard]] bool holds_one_value(double lower_edge, double upper_edge) const {
    return step > 0 ? upper_edge - lower_edge < 1.5 * step : std::nextafter(lower_edge, HUGE_VAL) >= upper_edge;
  }

 private:
  /// Dividing by the reciprocal gives 4.1 for 41 steps of 0.1, where the product is 4.1000000000000005.
  [[nodiscard]] double at(double steps) const { return origin + (step < 1 ? steps / (1 / step) : steps * step); }
};

}  // namespace pmbip::detail
