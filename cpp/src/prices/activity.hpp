// How a market's printed price has behaved lately. The filter reads only trades and quotes, whereas a forecast of the
// print must also know how often nothing happens, and on what grid.
#pragma once

#include <Eigen/Core>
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
  std::array<std::array<float, kMemories>, kSums> sums{};
  /// For each grid, the fading count of prices on it less three times that of prices off it.
  std::array<float, kGrids.size()> on_grid{};

  /// Takes bars [first, last) of a history without a fault.
  void take(const History& history, std::size_t first, std::size_t last) {
    const auto stamp = [&](std::size_t bar) { return history.time.empty() ? kUnknown : history.time[bar]; };
    if (first < last && bars == 0) {
      start(history.price_at(first), stamp(first));
      ++first;
    }
    // A copy can stay in registers, since no write to it can be taken to change the history.
    Activity now = *this;
    const std::size_t unlisted = history.bars() - history.volume.size();
    for (std::size_t bar = first; bar < last; ++bar) {
      now.take(history.price_at(bar), stamp(bar), bar < unlisted ? 0 : history.volume[bar - unlisted]);
    }
    *this = now;
  }

  void start(double first_price, double stamp) {
    bars = 1;
    price = previous = first_price;
    time = stamp;
    note_grid();
  }

  /// The usual time between bars, or 0 if there has been none.
  [[nodiscard]] double gap() const {
    return bars > 1 && sums[kTime][kLong] > 1e-9F ? sums[kTime][kLong] / sums[kBars][kLong] : 0;
  }

  /// The same in seconds, or unknown.
  [[nodiscard]] double timed_gap() const { return std::isnan(time) || gap() == 0 ? kUnknown : gap(); }

  /// The moves in a time of this length.
  [[nodiscard]] double rate(Memory memory, double length) const {
    return (sums[kMoves][memory] + 0.2) / (sums[kTime][memory] / length + 0.5);
  }

  /// The coarsest grid that three quarters of the recent prices lie on.
  [[nodiscard]] double tick() const {
    const auto found = std::ranges::find_if(on_grid, [](float count) { return count > 0; });
    return found == on_grid.end() ? kFinestTick : 1 / kGrids[static_cast<std::size_t>(found - on_grid.begin())];
  }

 private:
  void take(double next, double stamp, double volume) {
    const auto elapsed = static_cast<float>(stamp >= time ? std::min(stamp - time, 1e15) : 1);
    const bool has_moved = std::abs(next - price) > kSamePrice;
    const bool is_undone = has_moved && std::abs(next - previous) <= kSamePrice;
    float size = 0;
    still_time += elapsed;
    if (has_moved) {
      size = static_cast<float>(std::abs(next - price) / usual_spread(0.5 * (next + price)));
      previous = price;
      price = next;
      still_time = 0;
      note_grid();
    }
    // The small term keeps a fading sum out of the subnormal numbers, which are slow.
    const auto add = [&](Sum sum, float value) {
      auto fading = Eigen::Array4f::Map(sums[sum].data());
      fading = Eigen::Array4f::Map(kKept.data()) * fading + (value + 1e-30F);
    };
    add(kBars, 1);
    add(kTime, elapsed);
    add(kMoves, has_moved ? 1 : 0);
    add(kSize, size);
    add(kVolume, std::sqrt(std::max(0.0F, static_cast<float>(volume))));
    add(kTrades, volume > 0 ? 1 : 0);
    add(kUndone, is_undone ? 1 : 0);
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
