// Contracts that pass from account to account and come back, among accounts that deal largely with one another.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "moves/traders/bets.hpp"

namespace pmbip::detail {

/// All that one account sold to another in one market.
struct Flow {
  std::int32_t seller, buyer;
  double volume, trades;
  double circular = 0;  ///< The part of the volume that went round.
};

/// The flows of one market's fills whose side and two accounts are known.
std::vector<Flow> flows_of(std::span<const Fill> fills);

}  // namespace pmbip::detail
