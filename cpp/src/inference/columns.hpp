// Draws as the columns of a matrix.
#pragma once

#include "kernel/draws.hpp"
#include "support/linear_algebra.hpp"

namespace pmbip::detail {

/// The columns that make one block, and so cost no more to evaluate than a single one.
inline constexpr Index kBlockColumns = kLanes;

/// The last block is filled with copies of the last column.
Draws to_draws(const MatrixXd& columns);
/// The first `count` draws.
MatrixXd to_columns(const Draws& draws, Index count);

}  // namespace pmbip::detail
