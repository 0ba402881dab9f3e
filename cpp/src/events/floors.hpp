// What the brackets that rest at the lowest tick are worth.
#pragma once

#include <vector>

#include "events/event.hpp"

namespace pmbip::detail {

/// No dearer price is taken for a bound.
inline constexpr double kCheap = 0.055;

/// Whether the bracket's price says only "at most this". Its siblings may have shown it to be worth more.
inline bool is_bounded_by_floor(const Member& member) { return member.at_floor && member.probability < kCheap; }

/// For each cell, what its bracket is worth if that is at the floor, and otherwise 0. It is at most what rounds to the
/// bracket's price. The result is empty unless the brackets span three cells, and some but not all are at the floor.
std::vector<double> floor_masses(const Event& event);

}  // namespace pmbip::detail
