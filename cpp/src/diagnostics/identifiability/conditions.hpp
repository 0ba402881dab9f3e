// The hypotheses and the printed bounds of sections 4.3 and 4.4. Each function expects the gap to be set.
#pragma once

#include <span>

#include "diagnostics/identifiability/quadrature.hpp"
#include "diagnostics/ranges/support.hpp"
#include "pmbip/identifiability.hpp"

namespace pmbip::detail {

/// Theorem 4.1, two-sided separation and the mean informativeness.
void check_conditions(const Truth& truth, std::span<const Period> periods, const Box& support, Separation& separation,
                      Team& team);

/// Proposition 4.2 and Corollary 4.1.
void bound_error(const Truth& truth, std::span<const Period> periods, const Box& support, Separation& separation);

/// The same, once `radius` and `ratio_bound` are set. `outside` bounds the chance of a move past the radius.
void set_printed_bounds(std::size_t periods, double outside, Separation& separation);

}  // namespace pmbip::detail
