// Draws as the columns of a matrix.
#pragma once

#include "paper/kernel/draws.hpp"
#include "support/newton.hpp"

namespace pmbip::detail {

/// The last block is filled with copies of the last column.
Draws to_draws(const MatrixXd& columns);
/// The first `count` draws.
MatrixXd to_columns(const Draws& draws, Index count);

}  // namespace pmbip::detail
