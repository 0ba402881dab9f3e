// Unusual episodes in the prices and volumes of a venue's markets. docs/moves.md gives the method.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/infer.hpp"

namespace pmbip {

enum class EpisodeKind : std::uint8_t {
  kRoundTrip,  ///< The price leaves and comes back, over two bars or many.
  kChurn,      ///< Heavy volume that the moves do not account for.
  kNews,       ///< A jump that lasts, on heavy volume.
  kStrayPrint  ///< One print away from both of its neighbours.
};

/// It describes prices and volumes, and says nothing about anyone's conduct.
struct Episode {
  std::size_t market = 0;  ///< Position among the histories.
  EpisodeKind kind = EpisodeKind::kRoundTrip;
  std::size_t start = 0, end = 0;  ///< The bars of its first and last trades.
  /// In price, from the trade before it: to its farthest print, or for news and churn to its last.
  double size = 0;
  double volume = kUnknown;
  double relative_volume = kUnknown;  ///< Its mean volume a trade, over that of the market's other trades.
  double score = 0;    ///< -log10 of how many episodes of its kind, as strong, an ordinary market of this length has.
  double p_value = 1;  ///< The probability that such a market has at least one.
  double posterior_peak = 0;    ///< The posterior's farthest departure, during the episode, from its value before.
  double posterior_change = 0;  ///< What is left of that at its end.
};

/// Markets with fewer trades than this after their first bar have no episodes.
inline constexpr std::size_t kLeastTradesToScan = 10;

/// The episodes with a p-value of at most `level`, rarest first. At level 1, each market's top episode of each kind.
///
/// `events` is empty, or has a code for each market: siblings share one, and a negative code means none. The pattern of
/// the hours of the day is learnt from all the histories that have times. Neither their order nor the threads matter.
std::vector<Episode> scan(const Model& model, std::span<const History> histories,
                          std::span<const std::int64_t> events = {}, double level = 0.01, const Options& options = {},
                          const Execution& execution = {});

}  // namespace pmbip
