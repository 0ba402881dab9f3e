// What a venue's clock leads one to expect of each of a market's moves.
#pragma once

#include <span>
#include <vector>

#include "data/trades.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// A row for each move. Its columns are the factors by which the move's square and its volume are expected to exceed
/// what is usual for the market.
using Exposure = Eigen::ArrayX2f;

/// Allows for the time since the last trade and for the hour of the day.
std::vector<Exposure> exposures_of(std::span<const History> histories, std::span<const Trades> trades,
                                   double time_exponent, Team& team);

}  // namespace pmbip::detail
