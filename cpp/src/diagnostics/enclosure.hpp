// Proven ranges of each type's density over boxes of parameters and covariates, from the model's own formulas.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "diagnostics/fields.hpp"
#include "diagnostics/support.hpp"

namespace pmbip::detail {

/// A range for each field of a period, then for each parameter. The log-volume follows from the volume.
struct Cell {
  std::vector<Interval> ranges;

  /// The least cell that holds these periods. Moves and previous moves take both signs, so that what holds under one
  /// outcome holds under the other: f_0(dx) = f_1(-dx).
  Cell(const Box& parameters, std::span<const Period> periods);

  void include(std::span<const Period> periods);
  Interval& field(std::size_t index) { return ranges[index]; }
  Interval& parameter(std::size_t row) { return ranges[kFields + row]; }
};

/// One type's law in natural logarithms. Slopes are by the field that was asked for, between thresholds.
struct Enclosure {
  Interval log_density, log_density_slope;
  Interval logit, logit_slope;  ///< Without omega.
  Interval drift;               ///< Under outcome 1.
  Interval precision;

  [[nodiscard]] bool can_be_active() const;
};

Enclosure enclose(const Layout& model, std::size_t type, const Cell& cell, int outcome = 1,
                  std::size_t field = kMoveField);

/// The types to which the box can give weight.
std::vector<std::size_t> weighted_types(const Layout& model, const Box& box);

/// An upper bound, over those types and the cell, on what `bound` bounds for one type and any part of the cell.
/// It halves the worst part so many times, since ranges are tighter on smaller cells.
double refine(const Layout& model, std::span<const std::size_t> types, const Cell& cell, int halvings,
              const std::function<double(std::size_t type, const Cell&)>& bound);

}  // namespace pmbip::detail
