// The episodes that stand out in the prices and volumes of a venue's markets. docs/moves.md gives the method.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/infer.hpp"

namespace pmbip {

enum class EpisodeKind : std::uint8_t {
  kRoundTrip,   ///< The price leaves and comes back, over two trades or many.
  kChurn,       ///< Heavy volume that the moves do not account for.
  kNews,        ///< A jump that later trades keep.
  kStrayPrint,  ///< One print away from both of its neighbours, and not on heavy volume.
  kJump         ///< A jump at either end of the history, where too few trades tell news from a stray print.
};

/// It describes prices and volumes, and says nothing about anyone's conduct.
struct Episode {
  std::size_t market = 0;  ///< The position among the histories of the contract in which it matters most.
  EpisodeKind kind = EpisodeKind::kRoundTrip;
  std::size_t start = 0, peak = 0, end = 0;  ///< The bars of its first trade, its farthest print and its last trade.
  double price_from = 0, price_peak = 0, price_to = 0;  ///< Before it, at its peak and at its end.
  double size = 0;  ///< From `price_from` to the peak of a round trip or a stray print, and otherwise to the end.
  double volume = kUnknown;
  double relative_volume = kUnknown;  ///< Its mean volume a trade, over that of the market's other trades.
  double money = kUnknown;            ///< The sum of price times volume.
  double event_money = kUnknown;      ///< The same over all the event's contracts.
  std::int64_t sibling = -1;          ///< The position of the sibling that moved farthest meanwhile, if any moved.
  double sibling_from = kUnknown, sibling_peak = kUnknown;
  double importance = 0;        ///< How far the price travelled, discounted if little was at stake or it is ordinary.
  double score = 0;             ///< -log10 of how many such episodes, as strong, an ordinary market of this length has.
  double p_value = 1;           ///< The probability that such a market has at least one.
  double posterior_peak = 0;    ///< The posterior's farthest departure, during the episode, from its value before.
  double posterior_change = 0;  ///< What is left of that at its end.
};

/// Markets with fewer trades than this after their first bar have no episodes.
inline constexpr std::size_t kLeastTradesToScan = 10;

/// Which episodes to list.
struct Listing {
  /// All with a p-value of at most this. At 1, each market's top episode of each kind, with none merged.
  double level = 0.01;
  /// And this many of the most important, whatever their p-values, if a plain random walk would seldom have them.
  std::size_t top = 10;
};

/// The most important first. What happens at one time in one event is one episode, with the least of the p-values.
///
/// `events` is empty, or has a code for each market: siblings share one, and a negative code means none. The pattern of
/// the hours of the day and the usual stake are learnt from all the histories, in whatever order they come.
std::vector<Episode> scan(const Model& model, std::span<const History> histories,
                          std::span<const std::int64_t> events = {}, const Listing& listing = {},
                          const Options& options = {}, const Execution& execution = {});

}  // namespace pmbip
