#include "data/trades.hpp"

#include <algorithm>
#include <cmath>

#include "data/readings.hpp"

namespace pmbip::detail {
namespace {

/// A smaller change in price is rounding in the arithmetic, and no move.
constexpr double kLeastMove = 1e-7;

}  // namespace

Trades trades_of(const History& history) {
  const std::size_t bars = history.bars();
  const auto volumes = history.volume.empty() ? history.volume : history.volume.last(bars - 1);
  Trades trades;
  trades.bar.resize(bars);
  Eigen::ArrayXf centred(bars);
  Eigen::ArrayXd volume(bars);
  double last = history.price_at(0);
  centred[0] = static_cast<float>(2 * last - 1);
  Eigen::Index count = 1;
  // Every bar is written, and the next overwrites one that was no trade. That avoids an unpredictable branch.
  for (std::size_t bar = 1; bar < bars; ++bar) {
    const double price = history.log_odds.empty() ? history.price[bar] : history.price_at(bar);
    const double move = std::abs(price - last);
    const bool moved = move > kLeastMove;
    last = moved ? price : last;
    trades.smallest_move = std::min(trades.smallest_move, moved ? move : 1);
    trades.bar[static_cast<std::size_t>(count)] = bar;
    centred[count] = static_cast<float>(2 * last - 1);
    volume[count] = volumes.empty() ? -1 : volumes[bar - 1];
    count += is_trade(volume[count], moved) ? 1 : 0;
  }
  trades.bar.resize(static_cast<std::size_t>(count));
  trades.level = centred.head(count).asin();
  const auto traded = volume.segment(1, count - 1);
  if (traded.sum() > 0) trades.volume = (traded / traded.mean()).cast<float>();
  return trades;
}

double mean_bars(std::span<const History> histories) {
  std::size_t bars = 0;
  for (const History& history : histories) bars += history.bars();
  return static_cast<double>(bars) / static_cast<double>(std::max<std::size_t>(histories.size(), 1));
}

}  // namespace pmbip::detail
