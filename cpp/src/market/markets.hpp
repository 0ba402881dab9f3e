// The loop over a batch of histories.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "market/solve.hpp"

namespace pmbip::detail {

using MarketWork = std::function<void(Team&, std::size_t market, const Prepared&)>;

/// Checks the options and the histories, then prepares each and runs `work` on it. Under OnError::status, those with a
/// fault are skipped. `blocks` is roughly the least that the work costs, in blocks of draws; it keeps threads out of
/// small jobs.
void for_each_market(const Model& model, std::span<const History> histories, const Options& options,
                     const Execution& execution, const MarketWork& work, std::size_t blocks = 64);

/// For results that have no way to say that a history is invalid.
inline Options raising(Options options) {
  options.on_error = OnError::raise;
  return options;
}

}  // namespace pmbip::detail
