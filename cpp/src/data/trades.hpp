// A market's printed prices, without the bars in which nothing happened.
#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <span>
#include <vector>

#include "pmbip/history.hpp"

namespace pmbip::detail {

/// The first bar, and each later one that is a trade.
struct Trades {
  std::vector<std::size_t> bar;
  /// 2 asin(sqrt(price)) - pi / 2. On this scale a share of the price's variance p (1 - p) is the same size at every
  /// price, and a tick near 0 or 1 does not dwarf all other moves as it does in log-odds.
  Eigen::ArrayXf level;
  Eigen::ArrayXf volume;     ///< With each move, over the mean. Empty if the market has no volume.
  double smallest_move = 1;  ///< In price, of those that are not 0.

  /// The number of moves, flat or not. Move i leads from trade i to trade i + 1.
  [[nodiscard]] Eigen::Index size() const { return level.size() - 1; }
  [[nodiscard]] Eigen::ArrayXf moves() const { return level.tail(size()) - level.head(size()); }
};

/// Expects a history without a fault.
Trades trades_of(const History& history);

/// For the cost of a market, which a Team asks for.
double mean_bars(std::span<const History> histories);

}  // namespace pmbip::detail
