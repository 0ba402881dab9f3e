// How much of a price's movement lasted, and how much was noise or pressure. docs/moves.md gives the method.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "pmbip/fair_price.hpp"

namespace pmbip {

/// An estimate, and a 90% interval.
struct Share {
  double estimate = kUnknown, lower = kUnknown, upper = kUnknown;
};

/// The shares of the variance of a market's moves. Their estimates sum to 1. They are unknown if the price never moved.
struct Attribution {
  Share lasting;   ///< Moves that stay.
  Share noise;     ///< Moves that are gone by the next trade, and their undoing.
  Share pressure;  ///< Moves that fade over several trades, and their fading.
  std::size_t n_trades = 0;
};

/// Each market on its own. `venue` centres the prior on how fast pressure fades.
std::vector<Attribution> attribute(const FairPriceFilter& venue, std::span<const History> histories,
                                   const Execution& execution = {});

/// The expected parts of one move, in price. They sum to the move.
struct MoveParts {
  double lasting = 0, noise = 0, pressure = 0;
  double reversal = 0;  ///< The undoing of earlier noise and pressure.
};

struct AttributedMove {
  std::size_t market = 0;  ///< Position among the histories.
  std::size_t bar = 0;     ///< At which the move ends.
  double move = 0;         ///< In the price that the filter reads, which heeds the quotes.
  MoveParts at_the_time;   ///< From this bar and earlier ones alone.
  MoveParts in_hindsight;  ///< From the whole history.
};

/// Every move that is not 0, market by market.
std::vector<AttributedMove> attribute_moves(const FairPriceFilter& venue, std::span<const History> histories,
                                            const Execution& execution = {});

}  // namespace pmbip
