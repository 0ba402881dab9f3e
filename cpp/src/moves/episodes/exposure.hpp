// What a venue's clock and a market's siblings lead one to expect of each of its moves.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/trades.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// The factors by which each move's square and its volume are expected to exceed what is usual for their market.
struct Exposure {
  Eigen::ArrayXf variance, volume;
};

/// Allows for the time since the last trade, the hour of the day and the siblings. `events` is as for `scan`.
std::vector<Exposure> exposures_of(std::span<const History> histories, std::span<const Trades> trades,
                                   std::span<const std::int64_t> events, double time_exponent, Team& team);

}  // namespace pmbip::detail
