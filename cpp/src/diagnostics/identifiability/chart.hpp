// The coordinates in which the projection is searched for.
#pragma once

#include <span>
#include <vector>

#include "diagnostics/ranges/support.hpp"

namespace pmbip::detail {

/// The box as a unit cube: omega's sticks, then each free parameter, on a log scale if its prior is.
/// Unlike the samplers' space it reaches the bounds, where the closest law usually lies.
class Chart {
 public:
  Chart(const Layout& model, Box box);

  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] std::size_t dimension() const { return sticks_ + rows_.size(); }
  /// The row that a coordinate sets, if that is a threshold; else kNoRow.
  [[nodiscard]] std::size_t threshold_row(std::size_t coordinate) const;
  [[nodiscard]] bool has_threshold() const;
  [[nodiscard]] std::vector<double> parameters(std::span<const double> point) const;
  /// The nearest point, if `theta` lies outside.
  [[nodiscard]] std::vector<double> point(std::span<const double> theta) const;

 private:
  [[nodiscard]] bool is_logarithmic(std::size_t row) const;

  const Layout& model_;
  Box box_;
  std::size_t sticks_ = 0;
  std::vector<std::size_t> rows_;
  std::vector<double> log_ratios_;  ///< Of each one's bounds.
};

}  // namespace pmbip::detail
