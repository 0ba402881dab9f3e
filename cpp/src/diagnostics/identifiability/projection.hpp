// The search of Definition 4.1: the wrong outcome's parameters that come closest to the truth.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "diagnostics/identifiability/quadrature.hpp"
#include "diagnostics/ranges/support.hpp"

namespace pmbip::detail {

/// The best parameter vector of the box that is found from so many starts, for at least one period.
/// A `hint`, the answer to a like problem, takes the place of three quarters of them.
std::vector<double> project(const Truth& truth, std::span<const Period> periods, const Box& box, std::size_t starts,
                            std::span<const double> hint, std::uint64_t seed, Team& team);

}  // namespace pmbip::detail
