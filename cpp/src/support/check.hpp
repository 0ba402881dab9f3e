// Argument checks.
#pragma once

#include <cstddef>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>

namespace pmbip::detail {

/// Marked cold, as it only builds messages: the compiler then spends little time on its many instances.
template <class... Pieces>
[[gnu::cold]] std::string concatenate(const Pieces&... pieces) {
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

/// For a value that each history has, unless none is given at all.
inline void require_each_or_none(std::size_t given, std::size_t histories, const char* what) {
  require(given == 0 || given == histories, histories, " histories need one ", what, " each, or none, not ", given);
}

inline void require_outcomes(std::span<const int> outcomes, std::size_t histories) {
  require(outcomes.size() == histories, histories, " histories have ", outcomes.size(), " outcomes");
  for (const int outcome : outcomes) require_outcome(outcome);
}

}  // namespace pmbip::detail
