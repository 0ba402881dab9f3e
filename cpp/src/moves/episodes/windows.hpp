// How unusual each window of a market's trades is, as an episode of each kind.
#pragma once

#include <array>

#include "moves/episodes/constants.hpp"
#include "moves/episodes/exposure.hpp"

namespace pmbip::detail {

inline constexpr float kNoWindow = -1e9F;

/// For each trade, the strongest window that begins with the move from it. Both are empty if the kind cannot occur.
struct Windows {
  Eigen::ArrayXf strength;  ///< On a logarithmic scale. kNoWindow where none begins.
  Eigen::ArrayXf width;     ///< In moves.
};

/// In the order of EpisodeKind. Expects at least kLeastTradesToScan moves.
std::array<Windows, kEpisodeKinds> strongest_windows(const ScanConstants& constants, const Trades& trades,
                                                     const Exposure& exposure, double tick);

}  // namespace pmbip::detail
