// Leaving periods out. Under a model with bounce, a share of each move counts in the period after it, and goes too.
#pragma once

#include <span>
#include <vector>

#include "market/state.hpp"

namespace pmbip::detail {

/// The preparer as each period found it.
std::vector<Preparer> preparers_before(const Preparation& preparation, const History& history,
                                       const Prepared& prepared);

/// Period `next`, as it is if it comes in the place of period `first`. Only its previous move changes.
Period spliced(std::span<const Period> periods, std::size_t first, std::size_t next);

}  // namespace pmbip::detail
