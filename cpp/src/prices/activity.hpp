// How a market's printed price has behaved lately. The filter reads only trades and quotes, whereas a forecast of the
// print must also know how often nothing happens, and on what grid.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "pmbip/history.hpp"

namespace pmbip::detail {

/// Prices that differ by less are the same.
inline constexpr double kSamePrice = 1e-9;

/// The size of a move is measured against this, as it is on the arcsine scale.
inline double usual_spread(double price) { return std::sqrt(price * (1 - price) + 0.002); }

struct Activity {
  /// What is summed over the bars. A move's size is relative to usual_spread, and volumes are square roots.
  enum Sum : unsigned char { kBars, kTime, kMoves, kSize, kVolume, kTrades, kUndone, kSums };
  static constexpr std::array<std::string_view, kSums> kSumNames{"bars",   "time",   "moves", "size",
                                                                 "volume", "trades", "undone"};
  /// The share of each sum that is left after a bar: half-lives of 1, 5, 34 and 2,300 bars.
  enum Memory : unsigned char { kShort, kMedium, kLong, kLongest, kMemories };
  static constexpr std::array<float, kMemories> kKept{0.5F, 0.87F, 0.98F, 0.9997F};
  /// Ticks for each unit of price. Prices on none of these grids are given the tick kFinestTick.
  static constexpr std::array<double, 3> kGrids{100.0, 200.0, 1000.0};
  static constexpr double kFinestTick = 1e-4;

  double bars = 0;
  double price = 0, previous = 0;  ///< The last price, and the one before the last move.
  double time = kUnknown;
  float still_time = 0;  ///< Since the last move.
  std::array<std::array<float, kSums>, kMemories> sums{};
  /// For each grid, the fading count of prices on it less three times that of prices off it.
  std::array<float, kGrids.size()> on_grid{};

  /// Takes bars [first, last) of a history without a fault.
  void take(const History& history, std::size_t first, std::size_t last) {
    for (std::size_t bar = first; bar < last; ++bar) {
      const double stamp = history.time.empty() ? kUnknown : history.time[bar];
      if (bars == 0) {
        start(history.price_at(bar), stamp);
      } else {
        const std::size_t unlisted = history.bars() - history.volume.size();
        take(history.log_odds.empty() ? history.price[bar] : history.price_at(bar), stamp,
             bar < unlisted ? 0 : history.volume[bar - unlisted]);
      }
    }
  }

  void start(double first_price, double stamp) {
    bars = 1;
    price = previous = first_price;
    time = stamp;
    note_grid();
  }

  /// The usual time between bars, or 0 if there has been none.
  [[nodiscard]] double gap() const {
    return bars > 1 && sums[kLong][kTime] > 1e-9F ? sums[kLong][kTime] / sums[kLong][kBars] : 0;
  }

  /// The same in seconds, or unknown.
  [[nodiscard]] double timed_gap() const { return std::isnan(time) || gap() == 0 ? kUnknown : gap(); }

  /// The moves in a time of this length.
  [[nodiscard]] double rate(Memory memory, double length) const {
    return (sums[memory][kMoves] + 0.2) / (sums[memory][kTime] / length + 0.5);
  }

  /// The coarsest grid that three quarters of the recent prices lie on.
  [[nodiscard]] double tick() const {
    const auto found = std::ranges::find_if(on_grid, [](float count) { return count > 0; });
    return found == on_grid.end() ? kFinestTick : 1 / kGrids[static_cast<std::size_t>(found - on_grid.begin())];
  }

 private:
  void take(double next, double stamp, double volume) {
    std::array<float, kSums> added{1, static_cast<float>(stamp >= time ? std::min(stamp - time, 1e15) : 1)};
    still_time += added[kTime];
    if (volume > 0) {
      added[kVolume] = std::sqrt(static_cast<float>(volume));
      added[kTrades] = 1;
    }
    if (std::abs(next - price) > kSamePrice) {
      added[kMoves] = 1;
      added[kSize] = static_cast<float>(std::abs(next - price) / usual_spread(0.5 * (next + price)));
      added[kUndone] = std::abs(next - previous) > kSamePrice ? 0 : 1;
      previous = price;
      price = next;
      still_time = 0;
      note_grid();
    }
    // The small term keeps a fading sum out of the subnormal numbers, which are slow.
    for (std::size_t memory = 0; memory < kMemories; ++memory) {
      for (std::size_t i = 0; i < kSums; ++i) sums[memory][i] = kKept[memory] * sums[memory][i] + (added[i] + 1e-30F);
    }
    time = std::isnan(stamp) ? time : stamp;
    bars += 1;
  }

  void note_grid() {
    for (std::size_t i = 0; i < kGrids.size(); ++i) {
      const double ticks = price * kGrids[i];
      const bool is_on = ticks - static_cast<int>(ticks + 1e-3) < 1e-3;
      on_grid[i] = 0.9F * on_grid[i] + (is_on ? 1.0F : -3.0F);
    }
  }
};

}  // namespace pmbip::detail
