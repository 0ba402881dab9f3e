// Proven ranges of each type's density over boxes of parameters and covariates, from the model's own formulas.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "diagnostics/fields.hpp"
#include "diagnostics/ranges/support.hpp"
#include "simd/dual.hpp"

namespace pmbip::detail {

/// A range for each field of a period, then for each parameter. The log-volume follows from the volume.
struct Cell {
  std::vector<Interval> ranges;

  /// The least cell that holds these periods, or a quiet one if there are none. Moves and previous moves take both
  /// signs, so that without a common drift what holds under one outcome holds under the other: f_0(dx) = f_1(-dx).
  Cell(const Box& parameters, std::span<const Period> periods);

  void include(std::span<const Period> periods);
  Interval& field(std::size_t index) { return ranges[index]; }
  Interval& parameter(std::size_t row) { return ranges[kFields + row]; }
};

/// One type's law in natural logarithms. Slopes are by the field that was asked for, between thresholds.
struct Enclosure {
  Interval log_density, log_density_slope;
  Interval drift;  ///< Under outcome 1.
  Interval precision;
};

Enclosure enclose(const Layout& model, std::size_t type, const Cell& cell, int outcome = 1,
                  std::size_t field = kMoveField);

/// One type's gate logit, without omega, and its slope by the field.
Dual<Interval> enclose_logit(const Layout& model, std::size_t type, const Cell& cell, std::size_t field = kMoveField);
bool can_be_active(const Layout& model, std::size_t type, const Cell& cell);

/// The types to which the box can give weight.
std::vector<std::size_t> weighted_types(const Layout& model, const Box& box);

/// An upper bound on something, for one type and any part of a cell.
using Bound = std::function<double(std::size_t type, const Cell&)>;

/// An upper bound on the same over those types and the whole cell.
/// Ranges are tighter on smaller cells, so it halves the worst part up to so many times.
double refine(const Layout& model, std::span<const std::size_t> types, const Cell& cell, std::size_t halvings,
              const Bound& bound);

}  // namespace pmbip::detail
