// A long history's likelihood, condensed to a weighted sum over far fewer periods.
//
// The log density is a function of the few fields that the model reads. A k-d tree divides their space into cells.
// Within a cell that function is interpolated on a grid of Gauss nodes, so the sum over the cell's periods is a
// weighted sum over its nodes. Cells are split where exact evaluations show an error, which closes in on volume
// thresholds too.
#pragma once

#include <memory>

#include "paper/market/target.hpp"

namespace pmbip::detail {

/// Null if the history is too short to gain.
std::unique_ptr<Surrogate> condense(const Layout& model, Periods periods, int outcome);

}  // namespace pmbip::detail
