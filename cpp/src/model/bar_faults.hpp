// What a bar may hold, for batches and streams alike. `level` is a price if `priced`, else log-odds.
#pragma once

#include <cmath>
#include <cstddef>
#include <string>

#include "pmbip/history.hpp"
#include "support/check.hpp"

namespace pmbip::detail {

inline bool is_level(double level, bool priced) {
  return priced ? level >= 0 && level <= 1 : std::abs(level) <= kMaxLogOdds;
}

inline bool is_bar(double level, bool priced, double volume) {
  return is_level(level, priced) && volume >= 0 && volume <= kMaxVolume;
}

inline std::string bar_fault(std::size_t bar, double level, bool priced, double volume) {
  if (is_level(level, priced)) {
    return concatenate("period ", bar, " has volume ", volume, "; volumes must lie in [0, ", kMaxVolume, "]");
  }
  if (priced) return concatenate("period ", bar, " has price ", level, "; prices must lie in [0, 1]");
  return concatenate("period ", bar, " has log_odds ", level, "; log-odds must be within ", kMaxLogOdds, " of 0");
}

inline bool is_prior(double prior) { return prior > 0 && prior < 1; }

inline std::string prior_fault(double prior) {
  return concatenate("the outcome's prior is ", prior, "; it must lie strictly between 0 and 1");
}

}  // namespace pmbip::detail
