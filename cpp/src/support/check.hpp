// Argument checks.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace pmbip::detail {

template <class... Pieces>
std::string concatenate(const Pieces&... pieces) {
  std::ostringstream text;
  text.precision(12);
  (text << ... << pieces);
  return text.str();
}

/// Throws std::invalid_argument with the pieces as its message. Write conditions so that NaN fails them.
template <class... Pieces>
void require(bool condition, const Pieces&... pieces) {
  if (!condition) throw std::invalid_argument(concatenate(pieces...));
}

inline void require_outcome(int outcome) {
  require(outcome == 0 || outcome == 1, "outcome must be 0 or 1, not ", outcome);
}

}  // namespace pmbip::detail
