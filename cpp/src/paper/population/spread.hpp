// How much the parameters vary between markets.
#pragma once

#include <vector>

#include "paper/population/sites.hpp"

namespace pmbip::detail {

/// From the estimate that gives all markets one point, to one with a spread in those of `may_vary` (positions among
/// the smooth coordinates) where it is significant.
void learn_spread(Training& training, std::vector<Index> may_vary, Estimate& estimate);

}  // namespace pmbip::detail
