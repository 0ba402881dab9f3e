// The windows of one market's trades that stand out, as episodes of each kind.
#pragma once

#include <vector>

#include "moves/episodes/constants.hpp"
#include "moves/episodes/exposure.hpp"

namespace pmbip::detail {

/// Whether the price comes back.
inline bool returns(EpisodeKind kind) { return kind == EpisodeKind::kRoundTrip || kind == EpisodeKind::kStrayPrint; }

struct Window {
  EpisodeKind kind;
  Eigen::Index first, width;  ///< It holds the moves [first, first + width).
  double score;               ///< As an Episode's.
};

/// Those with a p-value of at most `level` or beyond a plain random walk, if they overlap no stronger one of their
/// kind. At level 1, the strongest of each kind. Expects at least kLeastTradesToScan moves.
std::vector<Window> windows_of(const ScanConstants& constants, const Trades& trades, const Exposure& exposure,
                               double tick, double level);

}  // namespace pmbip::detail
