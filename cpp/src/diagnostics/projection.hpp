// The search of Definition 4.1: the wrong outcome's parameters that come closest to the truth.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "diagnostics/quadrature.hpp"
#include "diagnostics/support.hpp"

namespace pmbip::detail {

/// Where to search.
struct Region {
  Region(const Model& model, Box ranges) : box(std::move(ranges)), spread(spread_over(model, box)) {}

  Box box;
  Model spread;
};

/// The best parameter vector found from so many starts, for at least one period.
std::vector<double> project(const Truth& truth, std::span<const Period> periods, const Region& region,
                            std::size_t starts, std::uint64_t seed, Team& team);

}  // namespace pmbip::detail
