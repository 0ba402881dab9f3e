// From derivatives by the periods' covariates to derivatives by the history that they were prepared from.
#pragma once

#include <span>

#include "diagnostics/fields.hpp"
#include "pipeline/state.hpp"
#include "pmbip/stability.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// Sets each period's by_move. A larger move lifts every later price.
void chain_moves(const Layout& model, const History& history, const Prepared& prepared,
                 std::span<const Fields<double>> slopes, std::span<Sensitivity> out, Team& team);

/// Sets each period's by_volume.
void chain_volumes(const Layout& model, const History& history, const Prepared& prepared,
                   std::span<const Fields<double>> slopes, std::span<Sensitivity> out);

}  // namespace pmbip::detail
